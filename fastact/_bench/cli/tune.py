"""The `tune` command."""

import os
from collections.abc import Sequence

from ..._functions import tuning
from ..._functions.report import show_config
from .progress import show_progress


def run(names: Sequence[str]) -> None:
    if not tuning.tune(*names, progress=show_progress):
        print("There is nothing to tune: without the C extension, Numba is the only backend.")
    elif not os.path.exists(tuning.cache_file()):
        print(f"Could not write {tuning.cache_file()}, so other processes stay untuned.")
    show_config()

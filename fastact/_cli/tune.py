"""The `tune` command."""

import os
from collections.abc import Sequence

from .. import _tuning
from .._catalogue import KERNELS, ROW_PROGRAMS
from .._report import show_config
from .progress import show_progress

TUNABLE = (*KERNELS, *ROW_PROGRAMS)


def run(names: Sequence[str]) -> None:
    if not _tuning.tune(*names, progress=show_progress):
        print("There is nothing to tune: without the C extension, Numba is the only backend.")
    elif not os.path.exists(_tuning.cache_file()):
        print(f"Could not write {_tuning.cache_file()}, so other processes stay untuned.")
    show_config()

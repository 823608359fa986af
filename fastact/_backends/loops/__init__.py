"""The irregular loops: scans, segments and sampling. Numba compiles each on its first use.

A loop takes pointers and integers, allocates nothing and returns an integer. Its machine code
therefore stands alone, and a later process loads it without importing Numba.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..compiling import no_fork


@functools.cache
def load(module: str, name: str, dtype: np.dtype[Any], *variant: str) -> Callable[..., int]:
    """Return the loop that `name(dtype, *variant)` in that module makes. It releases the GIL.

    Pass it an array for each pointer. Nothing checks their dtypes, lengths or layouts.
    """
    with no_fork():
        from .machine_code import load
    return load(module, name, dtype.name, *variant)

"""Every elementwise kernel as a bare `numpy.ufunc`, for `where=`, `dtype=` and `out=` tuples.

A ufunc takes each numeric parameter as a required input, and does not check its value.
"""

import numpy as np

from ._calls.operation import OPERATIONS
from ._catalogue import ALIASES

_KERNEL_NAMES = {name: name for name in OPERATIONS} | {
    alias + suffix: name + suffix
    for alias, name in ALIASES.items()
    for suffix in ("", "_grad", "_backward")
}
# The private ones are here so that they pickle.
__all__ = sorted(name for name in _KERNEL_NAMES if not name.startswith("_"))


def __getattr__(name: str) -> np.ufunc:
    """Ufuncs are made on first use, since without the C extension that means compiling."""
    if name not in _KERNEL_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    ufunc = globals()[name] = OPERATIONS[_KERNEL_NAMES[name]].ufunc
    return ufunc


def __dir__() -> list[str]:
    return __all__

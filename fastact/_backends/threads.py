"""How many threads the pool may use."""

import contextlib
import importlib
import operator
import os

from . import extension, system


def default_threads() -> tuple[int, str]:
    """Return the default count, and where it comes from."""
    own = os.environ.get("FASTACT_NUM_THREADS", "").strip()
    if own and not (own.isdecimal() and int(own)):
        raise ValueError(f"FASTACT_NUM_THREADS must be a positive integer, not {own!r}")
    if own:
        return int(own), "FASTACT_NUM_THREADS"
    # This one belongs to OpenMP: it may list a count for each level, and is not ours to refuse.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared):
        return int(shared), "OMP_NUM_THREADS"
    return system.usable_cpus(), "the CPUs that this process may use"


def get_num_threads() -> int:
    """Return the most threads that one call may use. It is 1 without the C extension.

    Examples
    --------
    >>> fastact.get_num_threads() >= 1
    True
    """
    return int(extension.lib.fastact_get_num_threads()) if extension.lib else 1


def set_num_threads(n: int) -> None:
    """Set the most threads that one call may use, for the whole process.

    Parameters
    ----------
    n : int
        At least 1. The default is ``FASTACT_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the
        number of CPUs that the process may use.

    Examples
    --------
    >>> before = fastact.get_num_threads()
    >>> fastact.set_num_threads(1)
    >>> fastact.get_num_threads()
    1
    >>> fastact.set_num_threads(before)
    """
    try:
        count = operator.index(n)
    except TypeError:
        raise TypeError(f"n, the number of threads, must be an integer, not {n!r}") from None
    if count < 1:
        raise ValueError(f"n, the number of threads, must be at least 1, not {n}")
    if extension.lib:
        extension.lib.fastact_set_num_threads(min(count, 1 << 30))


set_num_threads(default_threads()[0])

# This cannot wait: threadpoolctl remembers a loaded library that it once found no controller for.
# It may be missing, or older than 3.2, which has no LibController.
with contextlib.suppress(ImportError, AttributeError):
    importlib.import_module("fastact._backends.thread_limits")

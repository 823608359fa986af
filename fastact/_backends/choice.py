"""Which backend runs: what this machine has, the process's default, and a thread's pin."""

import contextlib
import os
from collections.abc import Iterator

from . import NAMES, extension

AUTO = -1


def available_backends() -> list[str]:
    """Return the names of the backends that run here, best first.

    They come from "c-avx512", "c-avx2", "c-neon", "c-portable" and "numba".

    Examples
    --------
    >>> fastact.available_backends()[-1]
    'numba'
    """
    if not extension.lib:
        return ["numba"]
    return [name for index, name in enumerate(NAMES) if extension.lib.fa_backend_runs(index)]


def _index(name: str, setting: str) -> int:
    choices = ["auto", *available_backends()]
    if name not in choices:
        known = "does not run here" if name in NAMES else "is unknown"
        raise ValueError(f"{setting} {name!r} {known}: choose from {', '.join(choices)}")
    return AUTO if name == "auto" else NAMES.index(name)


@contextlib.contextmanager
def _pinned(index: int) -> Iterator[None]:
    previous = extension.lib.fa_pin_backend(index)
    try:
        yield
    finally:
        extension.lib.fa_pin_backend(previous)


def use_backend(name: str) -> contextlib.AbstractContextManager[None]:
    """Return a context manager that pins a backend for the calling thread.

    Every backend gives the same bits. ``FASTACT_BACKEND`` sets the process's default.

    Parameters
    ----------
    name : str
        One of `available_backends`, or "auto".

    Examples
    --------
    >>> with fastact.use_backend(fastact.available_backends()[0]):
    ...     fastact.relu([-1.0, 2.0])
    array([0., 2.])
    """
    index = _index(name, "backend")
    return _pinned(index) if extension.lib else contextlib.nullcontext()


_default = _index(os.environ.get("FASTACT_BACKEND") or "auto", "FASTACT_BACKEND")
if extension.lib:
    extension.lib.fa_set_default_backend(_default)

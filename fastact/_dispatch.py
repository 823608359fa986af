"""Which backend runs: what this machine has, the process's default, and a thread's pin."""

import contextlib
import os
from collections.abc import Iterator

from ._backends import NAMES, c

AUTO = -1


def available_backends() -> list[str]:
    """Return the names of the backends that run here, best first."""
    if not c.lib:
        return ["numba"]
    return [name for index, name in enumerate(NAMES) if c.lib.fa_backend_runs(index)]


def _index(name: str, setting: str) -> int:
    choices = ["auto", *available_backends()]
    if name not in choices:
        known = "does not run here" if name in NAMES else "is unknown"
        raise ValueError(f"{setting} {name!r} {known}: choose from {', '.join(choices)}")
    return AUTO if name == "auto" else NAMES.index(name)


@contextlib.contextmanager
def _pinned(index: int) -> Iterator[None]:
    previous = c.lib.fa_pin_backend(index)
    try:
        yield
    finally:
        c.lib.fa_pin_backend(previous)


def use_backend(name: str) -> contextlib.AbstractContextManager[None]:
    """Return a context manager that pins a backend, or "auto", for the calling thread."""
    index = _index(name, "backend")
    return _pinned(index) if c.lib else contextlib.nullcontext()


_default = _index(os.environ.get("FASTACT_BACKEND") or "auto", "FASTACT_BACKEND")
if c.lib:
    c.lib.fa_set_default_backend(_default)

"""Keeps forks and compilations apart, or a child would inherit locks that are never released."""

# These two modules register fork handlers, and Numba may import them. Those registered last run
# first: logging's takes a lock that Numba needs in order to finish, so it must be the earlier one.
# And a pair that is registered while a fork waits would release a lock that it never took.
import concurrent.futures.thread  # noqa: F401
import contextlib
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from typing import Any

#: A lock of our own until Numba is imported, and from then on Numba's. Were the two ever held
#: together, a user's compilation that calls fastact would take them in the other order.
_lock: Any = threading.RLock()
_held_for_fork: list[Any] = []


def _acquire() -> Any:
    while True:
        lock = _lock
        lock.acquire()
        if lock is _lock:
            return lock
        lock.release()


@contextlib.contextmanager
def no_fork() -> Iterator[None]:
    """Make other threads' forks wait. An import needs this too, since it holds a lock."""
    lock = _acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """The same, by holding Numba's compiler lock. Put it round a compilation and its imports."""
    global _lock
    with no_fork():
        from numba.core.compiler_lock import global_compiler_lock

        _lock = global_compiler_lock
    with _lock:
        yield


def _release() -> None:
    _held_for_fork.pop().release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=lambda: _held_for_fork.append(_acquire()),
        after_in_parent=_release,
        after_in_child=_release,
    )

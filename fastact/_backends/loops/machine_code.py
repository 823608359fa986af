"""A loop's machine code: compiled, or else found in the cache folder."""

import ctypes
import functools
import importlib
from collections.abc import Callable
from typing import Any

from .. import object_files


@functools.cache
def _loaded(module: str, *recipe: str) -> tuple[str, list[int]]:
    """Return a letter for each argument, and the addresses of its two entries."""

    def make() -> bytes:
        from .compiler import compile_loop

        return compile_loop(importlib.import_module(f"{__package__}.{module}"), *recipe)

    letters, _, code = object_files.stored("-".join((module, *recipe)), make).partition(b"\n")
    return letters.decode(), object_files.link(code, "fastact_bare", "fastact_loop")


def bare_address(module: str, *recipe: str) -> int:
    return _loaded(module, *recipe)[1][0]


def load(module: str, *recipe: str) -> Callable[..., int]:
    letters, (_, address) = _loaded(module, *recipe)
    kinds: dict[str, Any] = {"p": ctypes.py_object, "i": ctypes.c_int64, "d": ctypes.c_double}
    return ctypes.CFUNCTYPE(ctypes.c_int64, *(kinds[letter] for letter in letters))(address)

"""A loop's machine code, kept in the cache folder.

Numba's own cache takes half a second to open, raises on a damaged file or where it cannot write,
and does not notice a change to a formula.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import binding

from ..._version import VERSION
from .. import cache_folder
from ..compiling import compiling

_SOURCES = ("_formulas/**/*.py", "_codegen/llvm.py", "_backends/loops/*.py")
_DIGEST = hashlib.sha256().digest_size


@functools.cache
def sources() -> bytes:
    """A digest of all that the loops are made from."""
    package = Path(__file__).parents[2]
    files = sorted(file for pattern in _SOURCES for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()


def _machine() -> str:
    """Machines of several kinds may share a home."""
    features = binding.get_host_cpu_features().flatten()
    chosen = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    about = VERSION, binding.get_process_triple(), binding.get_host_cpu_name(), features, chosen
    return hashlib.sha256(repr(about).encode()).hexdigest()[:16]


def _stored(module: str, *recipe: str) -> bytes:
    """Return a line with a letter for each argument, and then an object file."""
    name = "-".join((module, *recipe, _machine()))
    path = cache_folder.cache_path(os.path.join("loops", name))

    def seal(content: bytes) -> bytes:
        return hashlib.sha256(sources() + name.encode() + content).digest()

    if os.path.isabs(path):  # Otherwise there is no home.
        with contextlib.suppress(OSError):
            found = Path(path).read_bytes()
            if found[:_DIGEST] == seal(found[_DIGEST:]):
                return found[_DIGEST:]
    with compiling():
        from .compiler import compile_loop

        content = compile_loop(importlib.import_module(f"{__package__}.{module}"), *recipe)
    cache_folder.save(path, seal(content) + content)
    return content


@functools.cache
def _loaded(module: str, *recipe: str) -> tuple[str, Any]:
    """Return the arguments' letters, and the engine that owns the code's memory."""
    letters, _, code = _stored(module, *recipe).partition(b"\n")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return letters.decode(), engine


def bare_address(module: str, *recipe: str) -> int:
    return int(_loaded(module, *recipe)[1].get_function_address("fastact_bare"))


def load(module: str, *recipe: str) -> Callable[..., int]:
    letters, engine = _loaded(module, *recipe)
    kinds: dict[str, Any] = {"p": ctypes.py_object, "i": ctypes.c_int64, "d": ctypes.c_double}
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *(kinds[letter] for letter in letters))
    return prototype(engine.get_function_address("fastact_loop"))

"""Machine code that Numba has compiled, kept in the cache folder and loaded without Numba.

Numba's own cache takes half a second to open, raises on a damaged file or where it cannot write,
and does not notice a change to a formula.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import llvmlite
from llvmlite import binding

from .._version import VERSION
from . import cache_folder
from .compiling import compiling, no_fork

_SOURCES = ("_catalogue.py", "_formulas/**/*.py", "_codegen/*.py", "_backends/**/*.py")
_DIGEST = hashlib.sha256().digest_size
#: An engine owns the memory of the code that it has loaded.
_engines: list[object] = []


@functools.cache
def sources() -> bytes:
    """A digest of all that the code is made from."""
    package = Path(__file__).parents[1]
    files = sorted(file for pattern in _SOURCES for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()


@functools.cache
def _machine() -> str:
    """Machines and installations of several kinds may share a home."""
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    chosen = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    about = VERSION, llvmlite.__version__, binding.get_process_triple(), cpu, chosen
    return hashlib.sha256(repr(about).encode()).hexdigest()[:16]


def stored(name: str, make: Callable[[], bytes]) -> bytes:
    """Return what `make` gives, or gave an earlier process. The name must tell all that varies."""

    def seal(content: bytes) -> bytes:
        return hashlib.sha256(sources() + name.encode() + content).digest()

    with no_fork():
        name = f"{name}-{_machine()}"
    path = cache_folder.cache_path(os.path.join("loops", name))
    if os.path.isabs(path):  # Otherwise there is no home.
        with contextlib.suppress(OSError):
            found = Path(path).read_bytes()
            if found[:_DIGEST] == seal(found[_DIGEST:]):
                return found[_DIGEST:]
    with compiling():
        content = make()
        cache_folder.save(path, seal(content) + content)
    return content


@no_fork()
def link(code: bytes, *symbols: str) -> list[int]:
    """Load an object file for good, and return the addresses of these functions."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return [engine.get_function_address(symbol) for symbol in symbols]


def address_of(name: str, make: Callable[[], bytes]) -> int:
    """Return the function in a `Compiled.object_file`, or 0 if `make` gives nothing."""
    symbol, _, code = stored(name, make).partition(b"\n")
    return link(code, symbol.decode())[0] if code else 0

"""Timing the backends against each other, and the cache file that keeps the winners."""

import contextlib
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._backends import NAMES, cache_folder, extension
from .._backends.choice import available_backends, use_backend
from .._backends.system import cpu_name
from .._calls.operation import OPERATIONS
from .._catalogue import ALIASES, FUNCTIONS, LOOP_FUNCTIONS, ROW_KERNELS, kernels_of
from .._version import VERSION

#: Winners by kernel, then by dtype, then by size class.
Winners: TypeAlias = dict[str, dict[str, list[str]]]

#: One size in each class of size_class() in csrc/dispatch.c.
SIZES = (256, 1 << 15, 1 << 20)
#: A backend displaces a better-ranked one only if it takes less than this share of its time.
_MARGIN = 0.95

#: The kernel behind each public name that has none of its own.
_KERNEL_OF = {
    kernel.name.replace(function, name): kernel.name
    for name, function in (ALIASES | {"glu": "_sigmoid_gate"}).items()
    for kernel in kernels_of(FUNCTIONS[function])
}
TUNABLE = (*OPERATIONS, *_KERNEL_OF, *ROW_KERNELS, *LOOP_FUNCTIONS)

#: The choices in force.
winners: Winners = {}


def cache_file() -> str:
    return cache_folder.cache_path("tuning.json")


def _identity() -> list[str]:
    return [VERSION, cpu_name(), *available_backends()]


def _install(chosen: Winners) -> None:
    """Put choices into the dispatcher's table: all of them, or none if any is damaged."""
    indices = {name: NAMES.index(name) for name in available_backends()}
    entries = [
        (OPERATIONS[name].entry.choices[working], size, indices[backend])
        for name, by_dtype in chosen.items()
        for working, dtype in enumerate(extension.WORKING_TYPES)
        for size, backend in zip(range(len(SIZES)), by_dtype[dtype], strict=True)
    ]
    for choices, size, index in entries:
        choices[size] = index + 1
    for name, by_dtype in chosen.items():
        winners[name] = {dtype: list(by_dtype[dtype]) for dtype in extension.WORKING_TYPES}


def _load() -> None:
    damage = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
    with contextlib.suppress(*damage), open(cache_file()) as file:
        import json  # Most imports of fastact find no file, and need not pay for this.

        stored = json.load(file)
        if stored["identity"] == _identity():
            _install(stored["winners"])


def _save() -> None:
    import json

    stored = {"identity": _identity(), "winners": winners}
    cache_folder.save(cache_file(), json.dumps(stored).encode())


def _workload(name: str, dtype: str, size: int) -> Callable[[], Any]:
    operation = OPERATIONS[name]
    kernel = operation.kernel
    x = np.linspace(0.05, 0.95, size, dtype=dtype) * (1 if kernel.function.domain[1] > 0 else -1)
    out = np.empty_like(x)
    data = [x / (1 + k) for k in range(len(kernel.data))]  # A difference of two is not 0.
    inputs = data + [0.5] * len(kernel.parameters)
    return lambda: operation.call(out if kernel.outputs == 1 else None, *inputs)


def _fastest(workload: Callable[[], Any], candidates: list[str], size: int) -> str:
    best = dict.fromkeys(candidates, float("inf"))
    for _ in range(max(4, min(20, SIZES[-1] // size))):  # Interleaved, against drifting noise.
        for backend in candidates:
            with use_backend(backend):
                start = time.perf_counter()
                workload()
                best[backend] = min(best[backend], time.perf_counter() - start)
    return next(b for b in candidates if best[b] * _MARGIN <= min(best.values()))


def tune(*names: str, progress: Callable[[int, int], None] | None = None) -> Winners:
    """Time the backends for each function, dtype and size, and use and keep the winners.

    They are kept in the user's cache folder, where later processes find them.

    Parameters
    ----------
    *names : str
        The functions to time, such as "sigmoid" or "gelu_backward". The default is all. Those
        that have no choice may be named too: a row function always takes the widest C code,
        and a scan, product, segment function or draw takes Numba.
    progress : callable, optional
        Called after each kernel with how many are done, and of how many.

    Returns
    -------
    winners : dict
        By name and then by dtype, the backends for small, medium and large arrays.

    Examples
    --------
    >>> sorted(fastact.tune("relu")["relu"])
    ['float32', 'float64']
    """
    if unknown := set(names) - set(TUNABLE):
        raise ValueError(f"cannot tune {', '.join(sorted(unknown))}: no such function")
    if not extension.lib:
        return {}
    # Portable C is the last resort, and is far too slow to be worth timing beside vector code.
    best, *others = available_backends()
    backends = [best, *(name for name in others if name != "c-portable")]

    def winner(kernel: str, dtype: str, size: int) -> str:
        if kernel in OPERATIONS:
            return _fastest(_workload(kernel, dtype, size), backends, size)
        return "numba" if kernel in LOOP_FUNCTIONS else best

    kernels = {name: _KERNEL_OF.get(name, name) for name in names or OPERATIONS}
    chosen: Winners = {}
    for name, kernel in kernels.items():
        chosen[name] = {
            dtype: [winner(kernel, dtype, size) for size in SIZES]
            for dtype in extension.WORKING_TYPES
        }
        if progress:
            progress(len(chosen), len(kernels))
    _load()  # Keep what another process has tuned since this one started.
    _install({kernel: chosen[name] for name, kernel in kernels.items() if kernel in OPERATIONS})
    _save()
    return chosen


if extension.lib:
    _load()

"""Elementwise kernels on Numba, for the C driver and as ufuncs. Only compiling imports Numba."""

import ctypes
import hashlib
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._formulas.graph import Graph, schedule
from . import object_files

#: Elements that the fallback converts and computes at a time.
_BUFFER = 1 << 15
#: PyUFunc_FromFuncAndData and PyUFunc_clearfperr, by their places in NumPy's table.
_MAKE_UFUNC, _CLEAR_FLAGS = 1, 27
_NO_IDENTITY = -1
#: What the ufuncs keep by pointer.
_kept: list[object] = []


def _digest(graph: Graph) -> str:
    """A user's formula has no name that could stand for it."""
    nodes = dict.fromkeys([*graph.inputs, *schedule(graph.outputs)])
    places = {node: place for place, node in enumerate(nodes)}
    steps = [(n.op, n.kind, n.fmt.bits, n.value, [places[arg] for arg in n.args]) for n in nodes]
    text = repr((len(graph.inputs), steps, [places[output] for output in graph.outputs]))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def loop_address(graph: Graph, for_ufunc: bool = False) -> int:
    """Return an `fa_loop` of csrc/core.h, or else a ufunc's inner loop."""

    def make() -> bytes:
        from .numba_elementwise import compile_loop, compile_ufunc_loop

        return (compile_ufunc_loop if for_ufunc else compile_loop)(graph).object_file()

    return object_files.address_of(f"{'ufunc' if for_ufunc else 'kernel'}-{_digest(graph)}", make)


def _numpy_table() -> Any:
    capsule = importlib.import_module("numpy._core._multiarray_umath")._UFUNC_API
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    return unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)


def make_ufunc(name: str, doc: str, graphs: Sequence[Graph]) -> np.ufunc:
    """Return a ufunc with a loop for each graph, which needs no C extension."""
    table, count = _numpy_table(), len(graphs)
    inputs, outputs = map(len, graphs[0])
    loops = (ctypes.c_void_p * count)(*(loop_address(graph, for_ufunc=True) for graph in graphs))
    data = (ctypes.c_void_p * count)(*[table[_CLEAR_FLAGS]] * count)
    types = b"".join(bytes([g.inputs[0].fmt.dtype.num] * (inputs + outputs)) for g in graphs)
    texts = name.encode(), doc.encode()
    _kept.append(arguments := (loops, data, types, count, inputs, outputs, _NO_IDENTITY, *texts, 0))
    kinds = [ctypes.c_int if isinstance(each, int) else ctypes.c_void_p for each in arguments]
    ufunc: np.ufunc = ctypes.PYFUNCTYPE(ctypes.py_object, *kinds)(table[_MAKE_UFUNC])(*arguments)
    return ufunc


def apply_in_blocks(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    rounding: Sequence[np.dtype[Any]],
    outputs: Sequence[Any],
    working: np.dtype[Any],
) -> None:
    """Each input is rounded to its type in `rounding`, and then widened to the working type."""
    modes: Any = [["readonly", "aligned"]] * len(inputs) + [["writeonly", "aligned"]] * len(outputs)
    blocks = np.nditer(
        [*inputs, *outputs],
        flags=["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"],
        op_flags=modes,
        op_dtypes=[*rounding, *[working] * ufunc.nout],
        casting="unsafe",
        buffersize=_BUFFER,
    )
    with blocks:
        for block in blocks:
            wide = [np.asarray(part, working) for part in block[: ufunc.nin]]
            ufunc(*wide, out=block[ufunc.nin :])

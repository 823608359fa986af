"""A call of logcumsumexp or of its backward pass, on NumPy arrays."""

from typing import Any

import numpy as np

from .._backends import loops
from .._backends.loops.sizes import CHUNK, LINES, MOST_LANES, PIECE, SPAN
from . import arguments as _arguments
from .dense import Dense, deliver, fitted, take_data
from .dtypes import Array, DType


def _layout(x: Array, axis: Any, reverse: Any, dtype: DType) -> tuple[Dense, tuple[int, ...]]:
    """As in NumPy's scans, a number counts as a row of one."""
    if not isinstance(reverse, bool | np.bool_):
        raise TypeError(f"reverse must be True or False, not {reverse!r}")
    if isinstance(axis, tuple) and len(axis) == 1:
        (axis,) = axis
    dense = Dense(x, _arguments.one_axis(axis, x.ndim or 1), dtype)
    return dense, (*dense.extents(x.shape or (1,)), int(reverse))


# These two are compiled into jitted code as well.


def scan(loop: Any, x: Array, result: Array, extents: tuple[int, ...]) -> None:
    outer, length, inner, reverse = extents
    carried = np.empty(3 * outer * inner * (length > PIECE))
    scratch = np.empty((1 + LINES + 3 * PIECE) * MOST_LANES, x.dtype)
    starts = np.empty(2 * MOST_LANES, np.int64)
    loop(x, result, outer, length, inner, reverse, carried, scratch, starts)


def scan_back(loop: Any, grad: Array, x: Array, result: Array, extents: tuple[int, ...]) -> None:
    outer, length, inner, reverse = extents
    marks = np.empty(3 * (length // CHUNK + 1))
    loop(grad, x, result, outer, length, inner, reverse, marks, np.zeros(5 * SPAN))


def forward(x: Any, axis: Any, reverse: Any, dtype: Any, out: Any) -> Any:
    (x,), dtype = take_data(dtype, x=x)
    dense, extents = _layout(x, axis, reverse, dtype)
    result = dense.target(out, x.shape, x)
    if x.size:
        loop = loops.load("scan_loops", "forward", dense.working)
        scan(loop, dense.read(x, result), result, extents)
    return deliver(result, dtype, out)


def backward(grad: Any, x: Any, axis: Any, reverse: Any, out: Any) -> Any:
    (grad, x), dtype = take_data(grad=grad, x=x)
    dense, extents = _layout(x, axis, reverse, dtype)
    grad = fitted(grad, x.shape)
    result = dense.target(out, x.shape, grad, x)
    if x.size:
        loop = loops.load("scan_loops", "backward", dense.working)
        scan_back(loop, *dense.read_both(grad, x, result), result, extents)
    return deliver(result, dtype, out)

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


def forward(x: Any, axis: Any, reverse: Any, dtype: Any, out: Any) -> Any:
    (x,), dtype = take_data(dtype, x=x)
    dense, extents = _layout(x, axis, reverse, dtype)
    result = dense.target(out, x.shape, x)
    if x.size:
        outer, length, inner, _ = extents
        carried = np.zeros((outer * inner * (length > PIECE), 3))
        carried[:, 0] = -np.inf
        scratch = np.empty((1 + LINES + 3 * PIECE) * MOST_LANES, dense.working)
        loop = loops.load("scan_loops", "forward", dense.working)
        starts = np.empty(2 * MOST_LANES, np.int64)
        loop(dense.read(x, result), result, *extents, carried, scratch, starts)
    return deliver(result, dtype, out)


def backward(grad: Any, x: Any, axis: Any, reverse: Any, out: Any) -> Any:
    (grad, x), dtype = take_data(grad=grad, x=x)
    dense, extents = _layout(x, axis, reverse, dtype)
    grad = fitted(grad, x.shape)
    result = dense.target(out, x.shape, grad, x)
    if x.size:
        marks = np.empty(3 * (extents[1] // CHUNK + 1))
        loop = loops.load("scan_loops", "backward", dense.working)
        loop(*dense.read_both(grad, x, result), result, *extents, marks, np.zeros(5 * SPAN))
    return deliver(result, dtype, out)

"""A call of logmatmulexp or of its backward pass, on NumPy arrays."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import loops
from . import arguments as _arguments
from . import dtypes as _dtypes
from .dense import deliver, fitted, take_data
from .dtypes import Array, DType
from .sums import sum_to_shape

Shape: TypeAlias = tuple[int, ...]

#: The most terms that are redone at a time.
_BLOCK = 1 << 15
#: By the size of a number: a sum whose terms have this mean has lost no digit to their underflow.
_LEAST_MEAN = {4: 2.0**-99, 8: 2.0**-966}


class Shapes(NamedTuple):
    """Those of the operands and the product as stacks of matrices, and that of the result."""

    a: Shape
    b: Shape
    stacked: Shape
    result: Shape
    is_empty: bool


@functools.lru_cache(64)
def shapes_of(a: Shape, b: Shape) -> Shapes:
    for name, shape in ("a", a), ("b", b):
        if not shape:
            raise ValueError(f"{name} must have at least one axis, as in np.matmul")
    left, right = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
    unfit = ValueError(f"the shapes of a {a} and b {b} do not fit np.matmul")
    if left[-1] != right[-2]:
        raise unfit
    try:
        batch = np.broadcast_shapes(left[:-2], right[:-2])
    except ValueError:
        raise unfit from None
    stacked, result = (*batch, left[-2], right[-1]), (*batch, *a[-2:-1], *b[1:][-1:])
    return Shapes(left, right, stacked, result, 0 in (*stacked, left[-1]))


@functools.lru_cache(64)
def _about(shape: Shape, axis: int) -> tuple[Shape, tuple[int, int, int]]:
    """Return the shape of the peaks along an axis, and (outer, length, inner)."""
    before, after = shape[:axis], shape[axis:][1:]
    return (*before, 1, *after), (math.prod(before), shape[axis], math.prod(after))


def _exponentials(x: Array, axis: int, working: DType) -> tuple[Array, Array]:
    """Return e^(x - peaks), and the peaks along the last axis or the one before."""
    if not (x.flags.c_contiguous and x.flags.aligned and x.dtype == working):
        if x.mT.flags.c_contiguous and not x.flags.c_contiguous:
            terms, peaks = _exponentials(x.mT, -3 - axis, working)
            return terms.mT, peaks.mT
        x = np.array(x, working, order="C")
    shape, extents = _about(x.shape, axis)
    terms, peaks = np.empty(x.shape, working), np.empty(shape, working)
    loops.load("product_loops", "exponentials", working)(x, terms, peaks, *extents)
    return terms, peaks


def _in_steps(peaks: Array, batch: Shape) -> tuple[Array, int]:
    """Return contiguous peaks, and the step from one matrix's to the next one's."""
    if peaks.ndim == 2:
        return peaks, 0
    if peaks.shape[:-2] != batch:
        peaks = np.broadcast_to(peaks, (*batch, *peaks.shape[-2:])).copy()
    return peaks, peaks.shape[-2] * peaks.shape[-1]


def _is_void(doubtful: Array, a: Array, b: Array) -> Array:
    """Find sums of nothing but -inf by another product, if that is quicker than redoing them."""
    if 16 * np.count_nonzero(doubtful) > doubtful.size:
        left, right = ((x != -np.inf).astype(np.float32) for x in (a, b))
        if a.max() < np.inf > b.max():  # Otherwise some may be NaN.
            return np.asarray(left @ right == 0)
    return np.zeros_like(doubtful)


def _terms_where(
    doubtful: Array, a: Array, b: Array, working: DType
) -> Iterator[tuple[tuple[Array, ...], Array]]:
    """Yield the indices of some of these entries, and a row of a + b for each."""
    batch, places = doubtful.shape[:-2], np.flatnonzero(doubtful)
    a, b = (np.broadcast_to(stack, (*batch, *stack.shape[-2:])) for stack in (a, b.mT))
    step = max(1, _BLOCK // a.shape[-1])
    for start in range(0, len(places), step):
        *own, i, j = index = np.unravel_index(places[start : start + step], doubtful.shape)
        yield index, np.add(a[(*own, i)], b[(*own, j)], dtype=working, casting="unsafe")


@np.errstate(all="ignore")
def forward(a: Any, b: Any, dtype: Any, out: Any, sum_rows: Callable[..., Any]) -> Any:
    (a, b), dtype = take_data(dtype, a=a, b=b)
    shapes, working = shapes_of(a.shape, b.shape), _dtypes.working_type(dtype)
    if out is not None:
        _arguments.check_out(out, shapes.result, dtype)
    if shapes.is_empty:
        return deliver(np.full(shapes.result, -np.inf, dtype), dtype, out)
    a, b = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    left, row_peaks = _exponentials(a, -1, working)
    right, column_peaks = _exponentials(b, -2, working)
    length, batch = a.shape[-1], shapes.stacked[:-2]
    if a.ndim > b.ndim == 2 and left.flags.c_contiguous:  # One large product, and not many small.
        result = (left.reshape(-1, length) @ right).reshape(shapes.stacked)
    else:
        result = np.ascontiguousarray(left @ right)
    row_step = column_step = 0
    if batch:
        row_peaks, row_step = _in_steps(row_peaks, batch)
        column_peaks, column_step = _in_steps(column_peaks, batch)
    extents = row_step, column_step, *_about(shapes.stacked, -2)[1]
    loop, least = loops.load("product_loops", "logarithms", working), _LEAST_MEAN[working.itemsize]
    if loop(result, row_peaks, column_peaks, *extents, length * least):
        doubtful = ~(result < np.inf)
        void = _is_void(doubtful, a, b)
        result[void] = -np.inf
        for index, terms in _terms_where(doubtful & ~void, a, b, working):
            result[index] = sum_rows(terms, -1)
    return deliver(result.reshape(shapes.result), dtype, out)


@np.errstate(all="ignore")
def backward(
    grad: Any, a: Any, b: Any, out: Any, logsumexp_backward: Callable[..., Any]
) -> tuple[Any, Any]:
    (grad, a, b), dtype = take_data(grad=grad, a=a, b=b)
    shapes, working = shapes_of(a.shape, b.shape), _dtypes.working_type(dtype)
    grad = _arguments.clean(fitted(grad, shapes.result), working).reshape(shapes.stacked)
    outs = (None, None) if out is None else out
    if not isinstance(outs, tuple) or len(outs) != 2:
        raise TypeError("out must be a tuple of two arrays, for the gradients of a and b")
    for target, operand in zip(outs, (a, b), strict=True):
        if target is not None:
            _arguments.check_out(target, operand.shape, dtype)
    _arguments.check_apart(outs)
    if shapes.is_empty:
        by_a, by_b = np.zeros(shapes.a, dtype), np.zeros(shapes.b, dtype)
    else:
        by_a, by_b = _gradients(grad, a.reshape(shapes.a), b.reshape(shapes.b), logsumexp_backward)
    by_a = sum_to_shape(by_a, shapes.a, dtype).reshape(a.shape)
    by_b = sum_to_shape(by_b, shapes.b, dtype).reshape(b.shape)
    return deliver(by_a, dtype, outs[0]), deliver(by_b, dtype, outs[1])


def _usable(x: Array, axis: int, working: DType) -> Array:
    """The exponentials, with zeros for the lines that must not reach others through a product."""
    terms, peaks = _exponentials(x, axis, working)
    if not np.isfinite(peaks.sum() + terms.sum()):
        np.copyto(terms, 0, where=~np.isfinite(peaks + terms.sum(axis, keepdims=True)))
    return terms


def _gradients(
    grad: Array, a: Array, b: Array, logsumexp_backward: Callable[..., Any]
) -> tuple[Array, Array]:
    """Return them for each matrix of the stack."""
    working = grad.dtype
    left, right = _usable(a, -1, working), _usable(b, -2, working)
    sums = left @ right
    shares = grad / sums
    least = a.shape[-1] * _LEAST_MEAN[working.itemsize]
    doubtful = ~((sums >= least) & (abs(shares) < np.finfo(working).max / max(grad.shape[-2:])))
    shares[doubtful] = 0
    by_a, by_b = shares @ right.mT, left.mT @ shares
    by_a *= left
    by_b *= right
    doubtful &= grad != 0
    for index, terms in _terms_where(doubtful & ~_is_void(doubtful, a, b), a, b, working):
        *own, i, j = index
        gradients = logsumexp_backward(grad[index], terms, -1)
        np.add.at(by_a, (*own, i), gradients)
        np.add.at(by_b.mT, (*own, j), gradients)
    return by_a, by_b

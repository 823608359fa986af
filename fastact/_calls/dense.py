"""Arrays as the irregular loops take them: in the working type, with no gaps in memory."""

import math
from typing import Any

import numpy as np

from . import arguments as _arguments
from . import dtypes as _dtypes
from .dtypes import FLOAT32, FLOAT64, Array, DType


def take_data(dtype: Any = None, /, **given: Any) -> tuple[list[Array], DType]:
    """Return the operands as arrays, and the dtype of the result."""
    arrays = list(given.values())
    common = getattr(arrays[0], "dtype", None)
    for array in arrays:
        if type(array) is not np.ndarray or array.dtype is not common:
            break
    else:
        if dtype is None and (common is FLOAT64 or common is FLOAT32):
            return arrays, common
    arrays, promoted = _arguments.as_data(given)
    arrays = list(map(np.asarray, arrays))
    if dtype is None:
        return arrays, promoted
    dtype = _dtypes.requested(dtype)
    # The others are rounded as they are copied to the working type.
    return [_arguments.clean(a, dtype) for a in arrays] if dtype.itemsize == 2 else arrays, dtype


def fitted(grad: Array, shape: tuple[int, ...]) -> Array:
    """Return `grad` in the shape of the forward function's result."""
    try:
        return grad if grad.shape == shape else np.broadcast_to(grad, shape)
    except ValueError:
        raise ValueError(f"grad has shape {grad.shape}, but the result has shape {shape}") from None


def convert(source: Array, target: Array) -> Array:
    with np.errstate(all="ignore"):
        np.copyto(target, source, casting="unsafe")
    return target


class Dense:
    """The memory order of x, in which it has the shape (outer, length, inner) about an axis.

    Every array that a method returns has its axes in their usual order.
    """

    __slots__ = ("axis", "dtype", "order", "working")

    def __init__(self, x: Array, axis: int, dtype: DType) -> None:
        self.axis, self.dtype, self.working = axis, dtype, _dtypes.working_type(dtype)
        #: The axes from the slowest to the fastest, or None for C order.
        self.order: list[int] | None = None
        if not x.flags.c_contiguous and 0 not in x.strides:
            self.order = sorted(range(x.ndim), key=lambda k: -abs(x.strides[k]))

    def extents(self, shape: tuple[int, ...]) -> tuple[int, int, int]:
        axis = self.axis
        if self.order:
            shape, axis = tuple(shape[k] for k in self.order), self.order.index(axis)
        return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])

    def _is_ready(self, array: Array) -> bool:
        flags = (array.transpose(self.order) if self.order else array).flags
        return array.dtype == self.working and flags.c_contiguous and flags.aligned

    def empty(self, shape: tuple[int, ...]) -> Array:
        if not self.order:
            return np.empty(shape, self.working)
        ordered = np.empty([shape[k] for k in self.order], self.working)
        return ordered.transpose(np.argsort(self.order))

    def read(self, array: Array, spare: Array | None = None) -> Array:
        """Return it as it is or else a copy, which is made in `spare` if that is given."""
        if self._is_ready(array):
            return array
        return convert(array, self.empty(array.shape) if spare is None else spare)

    def read_both(self, first: Array, second: Array, result: Array) -> tuple[Array, Array]:
        """Read two arrays in the result's shape. One copy can wait there, if neither does."""
        spare = None if any(np.may_share_memory(result, a) for a in (first, second)) else result
        first = self.read(first, spare)
        return first, self.read(second, None if first is spare else spare)

    def target(self, out: Any, shape: tuple[int, ...], *inputs: Array, apart: Any = ()) -> Array:
        """Check `out`, and return where a loop is to write.

        That may be one of `inputs`, element for element. It shares nothing with those in `apart`.
        """
        if out is not None:
            _arguments.check_out(out, shape, self.dtype)
            others = [*apart, *(array for array in inputs if not _arguments.coincide(array, out))]
            fits = self.dtype == self.working and self._is_ready(out)
            if fits and not any(np.may_share_memory(out, array) for array in others):
                return np.asarray(out)
        return self.empty(shape)


def deliver(result: Array, dtype: DType, out: Any) -> Any:
    """Round a result in the working type, and put it in `out` unless it is there."""
    if result.dtype != dtype:
        result = convert(result, np.empty_like(result, dtype))
    if out is None:
        return result if result.ndim else result[()]
    if not np.may_share_memory(result, out):
        convert(result, out)
    return out

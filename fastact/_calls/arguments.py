"""Checks that name the argument at fault. They all run before any output is touched."""

import itertools
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import dtypes as _dtypes
from .dtypes import Array, DType


def read(value: Any, name: str) -> Array:
    """Return an array of any dtype. A subclass, such as a matrix, stays one."""
    try:
        # NumPy would make an object of an integer beyond 64 bits.
        return np.asanyarray(float(value) if type(value) is int and abs(value) >> 63 else value)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from None


def shape_of(value: Any, name: str) -> tuple[int, ...]:
    """Return its shape, without converting another library's array."""
    return tuple((value if hasattr(value, "shape") else read(value, name)).shape)


def as_array(value: Any, name: str) -> Array:
    """Return an array of real numbers."""
    if value is None:
        raise TypeError(f"{name} must be an array or a number, not None")
    array = read(value, name)
    _dtypes.check(array.dtype, name)
    return array


def as_data(given: Mapping[str, Any]) -> tuple[list[Array], DType]:
    """Return the data operands as arrays, and the dtype of their result."""
    arrays = [as_array(value, name) for name, value in given.items()]
    pairs = zip(arrays, given.values(), strict=True)
    return arrays, _dtypes.result_type(a.dtype for a, v in pairs if type(v) not in (int, float))


def common_shape(arrays: Mapping[str, Any]) -> tuple[int, ...]:
    shapes = {k: v.shape if type(v) is np.ndarray else np.shape(v) for k, v in arrays.items()}
    if len(distinct := set(shapes.values())) == 1:
        return tuple(distinct.pop())
    # np.broadcast_shapes is slower, and stops at 32 of an array's 64 axes.
    common = [1] * max(map(len, shapes.values()))
    for shape in shapes.values():
        for axis, length in enumerate(shape, -len(shape)):
            if common[axis] == 1:
                common[axis] = length
            elif length not in (1, common[axis]):
                listed = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
                raise ValueError(f"the shapes of {listed} do not broadcast together")
    return tuple(common)


def empty_like(array: Array, dtype: DType) -> Array:
    """Return room for a result, in the memory order that a ufunc would choose."""
    if 0 not in array.strides:
        return np.empty_like(array, dtype)
    # np.empty_like would make a broadcast axis the fastest one.
    flags: Any = [["readonly"], ["writeonly", "allocate", "no_subtype"]]
    return np.nditer([array, None], ["zerosize_ok"], flags, [array.dtype, dtype]).operands[1]


def is_moderate(number: float) -> bool:
    """Whether it is positive and finite in either working type, and so needs no closer look."""
    return 1e-30 < number < 1e30


def one_axis(axis: Any, ndim: int) -> int:
    """Return an axis counted from the front."""
    if isinstance(axis, bool) or not hasattr(axis, "__index__") or getattr(axis, "ndim", None):
        raise TypeError(f"an axis must be an integer, not {axis!r}")
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise np.exceptions.AxisError(index, ndim)
    return index % ndim


def check_out(out: Any, shape: tuple[int, ...], dtype: DType) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not _dtypes.is_float(out.dtype) and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"out has dtype {out.dtype}, which cannot hold a {dtype} result")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if _overlaps_itself(out):
        raise ValueError(
            f"out overlaps itself: its strides {out.strides} put elements in one place"
        )


def _overlaps_itself(array: Array) -> bool:
    """Two such elements differ first on some axis, and can be moved to index 0 up to there."""
    if array.flags.forc:
        return False
    rest = np.asarray(array)
    while rest.ndim:
        if np.shares_memory(rest[:1], rest[1:]):
            return True
        rest = rest[0, ...]
    return False


def coincide(a: Array, b: Array) -> bool:
    """Whether two arrays of one shape are the same elements."""
    return a is b or (a.ctypes.data, a.strides, a.dtype) == (b.ctypes.data, b.strides, b.dtype)


def check_apart(outs: Iterable[Any]) -> None:
    """Check that the arrays for a call's results share no element."""
    for pair in itertools.combinations((out for out in outs if out is not None), 2):
        if np.shares_memory(*pair):
            raise ValueError("the arrays in out overlap each other")


def must_be_positive(name: str, dtype: Any, or_zero: bool) -> str:
    return f"{name} must be {'0 or ' * or_zero}positive and finite in {dtype}"


def positive(given: Array, working: DType, name: str, or_zero: bool = False) -> Array:
    """Return a parameter rounded to the working type, where it has to be positive and finite."""
    rounded = clean(given, working)
    bad = given[~((rounded >= 0 if or_zero else rounded > 0) & (rounded < np.inf))]
    if bad.size:
        raise ValueError(f"{must_be_positive(name, rounded.dtype, or_zero)}, not {bad[0]}")
    return rounded


def compact(array: Array) -> Array:
    """Return a view in which each axis that is broadcast has length 1."""
    return array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]


def clean(array: Array, dtype: DType) -> Array:
    """Return it aligned and in this dtype, without expanding any axis that is broadcast."""
    if array.dtype == dtype and array.flags.aligned:
        return array
    with np.errstate(all="ignore"):
        converted = compact(array).astype(dtype)
    return converted if converted.shape == array.shape else np.broadcast_to(converted, array.shape)

"""Checks that name the argument at fault. They all run before any output is touched."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _dtypes
from ._dtypes import Array, DType


def as_array(value: Any, name: str) -> Array:
    """Return an array of real numbers. A subclass, such as a matrix, stays one."""
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from None
    _dtypes.check(array.dtype, name)
    return array


def common_shape(arrays: Mapping[str, Any]) -> tuple[int, ...]:
    shapes = {name: np.shape(array) for name, array in arrays.items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"the shapes of {listed} do not broadcast together") from None


def check_out(out: Any, shape: tuple[int, ...], dtype: DType) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not _dtypes.is_float(out.dtype) and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"out has dtype {out.dtype}, which cannot hold a {dtype} result")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def check_positive(rounded: Array, name: str) -> None:
    """Check a parameter that has been rounded to the working type."""
    bad = rounded[~((rounded > 0) & (rounded < np.inf))]
    if bad.size:
        raise ValueError(f"{name} must be positive and finite in {rounded.dtype}, not {bad[0]}")


def clean(array: Array, dtype: DType) -> Array:
    """Return it aligned and in this dtype, without expanding any axis that is broadcast."""
    if array.dtype == dtype and array.flags.aligned:
        return array
    compact = array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]
    with np.errstate(all="ignore"):
        converted = compact.astype(dtype)
    return converted if converted.shape == array.shape else np.broadcast_to(converted, array.shape)

"""A row function's options, each checked and rounded to the working type."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import arguments as _arguments
from . import dtypes as _dtypes
from .dtypes import Array, DType


def read_number(value: Any, name: str) -> float:
    if isinstance(value, float):
        return value
    given = _arguments.as_array(value, name)
    if given.ndim:
        raise TypeError(f"{name} must be one number, not an array of shape {given.shape}")
    return float(given)


def read_scale(value: Any, working: DType) -> float:
    number = read_number(value, "scale")
    if not (
        _arguments.is_moderate(abs(number))
        or 0 < abs(_arguments.clean(np.array(number), working)) < np.inf
    ):
        raise ValueError(f"scale must be finite and not 0 in {working}, not {number}")
    return number


def read_temperature(value: Any, working: DType) -> Array:
    given = np.asarray(_arguments.as_array(value, "temperature"))
    if isinstance(value, float) and _arguments.is_moderate(value):
        return given.astype(working)
    rounded = _arguments.positive(_arguments.compact(given), working, "temperature")
    return rounded if rounded.shape == given.shape else np.broadcast_to(rounded, given.shape)


def _rounded(array: Array, dtype: DType, mend: Callable[[Array, Array], None]) -> Array:
    """Return it in the working type, or in x's own, which is widened on the way.

    If it has been narrowed, `mend` gets the values before and after.
    """
    working = _dtypes.working_type(dtype)
    if array.dtype.itemsize <= working.itemsize or array.dtype.kind != "f":
        return _arguments.clean(array, dtype if array.dtype == dtype else working)
    before = _arguments.compact(array)
    after = _arguments.clean(before, working)
    mend(before, after)
    return np.broadcast_to(after, array.shape)


def _bias(value: Any, dtype: DType) -> Array:
    array = np.asarray(_arguments.as_array(value, "bias"))
    if array.dtype == np.bool_:
        raise TypeError("bias is boolean, and would add 0 or 1; to mask entries, pass it as where=")

    def keep_finite(before: Array, after: Array) -> None:
        if (infinite := np.isinf(after)).any():
            limit = np.finfo(after.dtype).max
            np.clip(after, -limit, limit, out=after, where=infinite & np.isfinite(before))

    return _rounded(array, dtype, keep_finite)


def _weights(value: Any, dtype: DType) -> Array:
    def refuse_lost(before: Array, after: Array) -> None:
        lost = ((after == 0) | np.isinf(after)) & (after != before)
        if lost.any():
            raise ValueError(
                f"b holds {before[lost][0]}, which {after.dtype} cannot: "
                "use float64, or pass its logarithm as bias"
            )

    return _rounded(np.asarray(_arguments.as_array(value, "b")), dtype, refuse_lost)


def _mask(value: Any, dtype: DType) -> Array:
    array = np.asarray(_arguments.read(value, "where"))
    if array.dtype != np.bool_:
        raise TypeError(f"where must be boolean, not {array.dtype}")
    return array


#: What reads each of the other arguments that have a value per entry, given the result's dtype.
COMPANIONS = {"b": _weights, "bias": _bias, "where": _mask}

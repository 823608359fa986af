"""Which types are accepted, and what they are computed in."""

import functools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = NDArray[Any]

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

_WAYS_OUT = {
    "c": "complex numbers; pass the real part if that is what you mean",
    "O": "Python objects; convert with np.asarray(..., dtype=float)",
    **dict.fromkeys("SUT", "text; convert with .astype(float)"),
}


def is_float(dtype: DType) -> bool:
    """Whether it is float16, bfloat16, float32 or float64, in either byte order."""
    return (dtype.kind == "f" and dtype.char in "efd") or dtype.type.__name__ == "bfloat16"


def check(dtype: DType, name: str) -> None:
    """Raise a TypeError unless an argument of this type holds real numbers that we can take."""
    if dtype.kind not in "biu" and not is_float(dtype):
        other = "extended precision" if dtype.type is np.longdouble else "this type"
        cause = _WAYS_OUT.get(dtype.kind, f"{other}; convert with .astype(np.float64)")
        raise TypeError(f"{name} has dtype {dtype}, and fastact does not take {cause}")


def requested(dtype: Any) -> DType:
    """Return the type that a `dtype` argument other than None names, in native byte order."""
    try:
        named: DType | None = np.dtype(dtype)
    except (TypeError, ValueError):
        named = None
    if named is None or not is_float(named):
        raise TypeError(
            "dtype must be NumPy's float16, float32 or float64, or ml_dtypes.bfloat16, "
            f"not {dtype!r}"
        )
    return np.dtype(named.type)


def result_type(dtypes: Iterable[DType]) -> DType:
    """NumPy's promotion of the data operands, and float64 for integers or for no operands."""
    kinds: list[Any] = [dtype.type for dtype in dtypes]
    return _promoted(*kinds)


@functools.cache
def _promoted(*kinds: Any) -> DType:
    distinct: set[DType] = set(map(np.dtype, kinds))
    if len(distinct) > 1:  # NumPy cannot promote bfloat16 with float16 or with wide integers.
        distinct = {FLOAT32 if d.type.__name__ == "bfloat16" else d for d in distinct}
    common = np.result_type(*distinct) if distinct else FLOAT64
    return common if is_float(common) else FLOAT64


def working_type(dtype: DType) -> DType:
    return FLOAT64 if dtype.itemsize == 8 else FLOAT32

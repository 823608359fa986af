"""Argument handling that several families need."""

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls import routes, sums

Approximate: TypeAlias = Literal["none", "tanh"]

#: How many chunks' sums one Dask task adds.
_FAN_IN = 32
#: The usual types that have no axes.
_NUMBERS = {float, int, np.float32, np.float64}


def by_tanh(approximate: Approximate) -> bool:
    """Whether a call of gelu or geglu asks for the tanh form."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return approximate == "tanh"


def _names_axes(value: Any) -> bool:
    """Whether it is xarray's. The type is asked, since pd.col("a") has every attribute."""
    return hasattr(type(value), "dims") and hasattr(type(value), "sizes")


def _has_no_shape(value: Any) -> bool:
    """Whether it is a Dataset, an expression, or something that its route will refuse."""
    kind = type(value)
    if hasattr(kind, "shape") or isinstance(value, routes.SEQUENCES) or not routes.find(value):
        return False
    return _names_axes(value) or not hasattr(kind, "__array__")


def checked_weight(x: Any, weight: Any) -> Any:
    """Refuse a 1-D weight that fits axis 1, where PyTorch puts it, unless that is the last axis."""
    if (type(x) is np.ndarray or hasattr(type(x), "ndim")) and x.ndim < 3:
        return weight
    if type(weight) in _NUMBERS or (type(weight) is np.ndarray and weight.ndim != 1):
        return weight
    if _names_axes(weight) or _has_no_shape(x) or _has_no_shape(weight):
        return weight
    shape = _arguments.shape_of(x, "x")
    if len(shape) > 2 and shape[1] > 1 and _arguments.shape_of(weight, "weight") == shape[1:2]:
        channels = (shape[1],) + (1,) * (len(shape) - 2)
        last = (1,) * (len(shape) - 2) + (shape[1],)
        raise ValueError(
            f"a 1-D weight goes on axis 1 in PyTorch and on the last axis in NumPy, and x has "
            f"shape {shape}: pass weight.reshape{channels} for axis 1"
            + (f", or weight.reshape{last} for the last axis" if shape[-1] in (1, shape[1]) else "")
        )
    return weight


def check_loss_shapes(logits: Any, targets: Any, pos_weight: Any) -> None:
    for given, name in (targets, "targets"), (pos_weight, "pos_weight"):
        if type(given) in _NUMBERS:
            continue
        plain = type(logits) is type(given) is np.ndarray
        if not (plain and logits.shape[-given.ndim :] == given.shape):
            _check_one_fits(logits, given, name)


def _check_one_fits(logits: Any, given: Any, name: str) -> None:
    """Refuse shapes such as (n, 1) and (n,), which would pair every logit with every target."""
    if named := _names_axes(logits) and _names_axes(given):
        lengths = [logits.sizes, given.sizes]
    elif _has_no_shape(logits) or _has_no_shape(given):
        return
    else:
        shapes = _arguments.shape_of(logits, "logits"), _arguments.shape_of(given, name)
        lengths = [dict(enumerate(shape, -len(shape))) for shape in shapes]
    own, other = ({axis for axis, n in each.items() if n != 1} for each in lengths)
    if own <= other or other <= own:
        return
    if named:
        problem = f"logits has dimensions {tuple(logits.sizes)} and {name} {tuple(given.sizes)}"
        remedy = "rename those that are the same"
    else:
        problem = f"logits has shape {shapes[0]} and {name} {shapes[1]}"
        alike = math.prod(shapes[0]) == math.prod(shapes[1])
        remedy = (
            f"pass np.reshape({name}, {shapes[0]})" if alike else "reshape one to fit the other"
        )
    raise ValueError(f"{problem}, so both would be stretched: {remedy}, or broadcast them yourself")


def halves(x: Any, axis: int) -> tuple[Any, Any]:
    """Return glu's (up, gate)."""
    axis = _arguments.one_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu halves axis {axis} of x, but its length is {x.shape[axis]}")
    before = (slice(None),) * axis
    return x[(*before, slice(half))], x[(*before, slice(half, None))]


def check_glu_grad(grad: Any, half: Any) -> None:
    if _arguments.common_shape({"grad": grad, "glu(x)": half}) != half.shape:
        raise ValueError(f"grad has shape {np.shape(grad)}, but glu(x) has shape {half.shape}")


def sum_to_shape(gradient: Any, shape: tuple[int, ...], dtype: _dtypes.DType) -> Any:
    """Sum a NumPy, masked or Dask array over the axes along which this shape was broadcast."""
    axes = sums.summed_axes(gradient.shape, shape)
    if not isinstance(gradient, np.ndarray | np.generic):
        for axis in axes:
            while gradient.shape[axis] != 1:
                chunks = (
                    *gradient.chunks[:axis],
                    (1,) * gradient.numblocks[axis],
                    *gradient.chunks[axis + 1 :],
                )
                meta = gradient._meta.astype(np.float64)
                gradient = gradient.map_blocks(_sum_chunk, axis, chunks=chunks, meta=meta)
                gradient = gradient.rechunk({axis: _FAN_IN})
        return gradient.reshape(shape).astype(dtype)
    if not np.ma.isMaskedArray(gradient):
        return sums.sum_to_shape(gradient, shape, dtype)
    if not axes:
        return gradient.reshape(shape).astype(dtype, copy=False)[()]
    mask = np.ma.getmaskarray(gradient)
    total = sums.sum_to_shape(gradient.data, shape, dtype, mask)
    return np.ma.array(total, mask=mask.all(axes).reshape(shape))[()]


def _sum_chunk(chunk: Any, axis: int) -> Any:
    return sum_to_shape(chunk, (*chunk.shape[:axis], 1, *chunk.shape[axis + 1 :]), _dtypes.FLOAT64)

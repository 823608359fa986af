"""Argument handling that several families need."""

from typing import Any, Literal, TypeAlias

import numpy as np

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls import routes
from .._calls.operation import OPERATIONS
from .._calls.row_call import deliver

Approximate: TypeAlias = Literal["none", "tanh"]

_TANH_FORMS = {name.replace("_tanh", ""): name for name in OPERATIONS if "lu_tanh" in name}


def gelu_form(kernel: str, approximate: Approximate) -> str:
    """Return the name of a gelu or geglu kernel, in the form asked for."""
    if approximate == "none":
        return kernel
    if approximate == "tanh":
        return _TANH_FORMS[kernel]
    raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")


def checked_weight(x: Any, weight: Any) -> Any:
    """Refuse a 1-D weight that fits axis 1, where PyTorch puts it, unless that is the last axis."""
    if type(x) is np.ndarray and x.ndim < 3:
        return weight
    if hasattr(weight, "dims") or type(x).__name__ == "Dataset":  # xarray's axes have names.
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
    """Sum over the axes along which an operand of this shape was broadcast."""
    extra = gradient.ndim - len(shape)
    axes = [
        *range(extra),
        *(extra + k for k, n in enumerate(shape) if n != gradient.shape[extra + k]),
    ]
    with np.errstate(all="ignore"):
        if axes:
            if isinstance(gradient, np.matrix):  # It would keep two axes.
                gradient = np.asarray(gradient)
            gradient = gradient.sum(tuple(axes), np.float64).reshape(shape)
        return gradient.astype(dtype, copy=False)[()]


def operand_gradients(kernel: str, out: Any, *inputs: Any) -> Any:
    """Run a backward pass of (grad, a, b), and return the gradients in the shapes of a and b."""
    operation = OPERATIONS[kernel]
    if route := routes.find(*inputs, out):
        return route.operand_gradients(operation, inputs, out)
    grad_shape, *shapes = map(_arguments.shape_of, inputs, operation.names)
    alike = shapes[0] == shapes[1] == grad_shape
    if alike and out is None:
        return operation.call(None, *inputs)
    arrays, dtype = operation.prepare(inputs)
    outs = operation.unpack(out)
    for target, shape in zip(outs, shapes, strict=True):
        if target is not None:
            _arguments.check_out(target, shape, dtype)
    if alike:
        return operation.call(out, *inputs)
    # The terms of a sum are kept in the working type.
    wide = [_arguments.clean(array, _dtypes.working_type(dtype)) for array in arrays]
    terms = operation.call(None, *wide)
    results = [sum_to_shape(*pair, dtype) for pair in zip(terms, shapes, strict=True)]
    return tuple(r if o is None else deliver(r, o) for r, o in zip(results, outs, strict=True))

"""The public functions in which one input gates another."""

from typing import Any

from numpy.typing import ArrayLike

from .. import _arguments, _integrations
from .._operation import CALLS
from .shared import Approximate, gelu_form, operand_gradients


def swiglu(gate: ArrayLike, up: ArrayLike, *, out: Any = None) -> Any:
    """silu(gate) * up."""
    return CALLS["swiglu"](out, gate, up)


def swiglu_backward(grad: ArrayLike, gate: ArrayLike, up: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `swiglu` with respect to both operands, each in its shape."""
    return operand_gradients("swiglu_backward", out, grad, gate, up)


def geglu(
    gate: ArrayLike, up: ArrayLike, approximate: Approximate = "none", *, out: Any = None
) -> Any:
    """gelu(gate) * up."""
    return CALLS[gelu_form("geglu", approximate)](out, gate, up)


def geglu_backward(
    grad: ArrayLike,
    gate: ArrayLike,
    up: ArrayLike,
    approximate: Approximate = "none",
    *,
    out: Any = None,
) -> Any:
    """The gradients of `geglu` with respect to both operands, each in its shape."""
    return operand_gradients(gelu_form("geglu_backward", approximate), out, grad, gate, up)


def _halves(x: Any, axis: int) -> tuple[Any, Any]:
    """Return (up, gate)."""
    axis = _arguments.one_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu halves axis {axis} of x, but its length is {x.shape[axis]}")
    before = (slice(None),) * axis
    return x[(*before, slice(half))], x[(*before, slice(half, None))]


def glu(x: ArrayLike, axis: int = -1, *, out: Any = None) -> Any:
    """The first half of the axis times the sigmoid of the second."""
    if integration := _integrations.find(x, out):
        return integration.rows(glu, {"x": x, "axis": axis, "out": out})
    up, gate = _halves(_arguments.as_array(x, "x"), axis)
    return CALLS["_sigmoid_gate"](out, gate, up)


def glu_backward(grad: ArrayLike, x: ArrayLike, axis: int = -1, *, out: Any = None) -> Any:
    """The gradient of `glu` with respect to x, given `grad` for its output."""
    if integration := _integrations.find(grad, x, out):
        return integration.rows(glu_backward, {"grad": grad, "x": x, "axis": axis, "out": out})
    (grad, x), dtype = _arguments.as_data({"grad": grad, "x": x})
    up, gate = _halves(x, axis)
    if _arguments.common_shape({"grad": grad, "glu(x)": up}) != up.shape:
        raise ValueError(f"grad has shape {grad.shape}, but glu(x) has shape {up.shape}")
    if out is None:
        out = _arguments.empty_like(x, dtype)
    _arguments.check_out(out, x.shape, dtype)
    CALLS["_sigmoid_gate_backward"](
        _halves(out, axis)[::-1], _arguments.clean(grad, dtype), gate, up
    )
    return out

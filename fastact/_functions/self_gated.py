"""The public functions that multiply x by a factor of its own."""

from typing import Any

from numpy.typing import ArrayLike

from .._operation import CALLS
from .shared import Approximate, gelu_form


def silu(x: ArrayLike, *, out: Any = None) -> Any:
    """x * sigmoid(x)."""
    return CALLS["silu"](out, x)


def silu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `silu`."""
    return CALLS["silu_grad"](out, x)


def silu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `silu` with respect to its input, given `grad` for its output."""
    return CALLS["silu_backward"](out, grad, x)


def mish(x: ArrayLike, *, out: Any = None) -> Any:
    """x * tanh(softplus(x))."""
    return CALLS["mish"](out, x)


def mish_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `mish`."""
    return CALLS["mish_grad"](out, x)


def mish_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `mish` with respect to its input, given `grad` for its output."""
    return CALLS["mish_backward"](out, grad, x)


def gelu(x: ArrayLike, approximate: Approximate = "none", *, out: Any = None) -> Any:
    """x * Phi(x), or its tanh form."""
    return CALLS[gelu_form("gelu", approximate)](out, x)


def gelu_grad(x: ArrayLike, approximate: Approximate = "none", *, out: Any = None) -> Any:
    """The derivative of `gelu`."""
    return CALLS[gelu_form("gelu_grad", approximate)](out, x)


def gelu_backward(
    grad: ArrayLike, x: ArrayLike, approximate: Approximate = "none", *, out: Any = None
) -> Any:
    """The gradient of `gelu` with respect to its input, given `grad` for its output."""
    return CALLS[gelu_form("gelu_backward", approximate)](out, grad, x)


swish = silu
swish_grad = silu_grad
swish_backward = silu_backward

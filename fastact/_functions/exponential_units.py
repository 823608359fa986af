"""The public exponential linear units."""

from typing import Any

from numpy.typing import ArrayLike

from .._operation import CALLS


def elu(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """x where x > 0, else alpha * (e^x - 1)."""
    return CALLS["elu"](out, x, alpha)


def elu_grad(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `elu`."""
    return CALLS["elu_grad"](out, x, alpha)


def elu_backward(grad: ArrayLike, x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The gradient of `elu` with respect to its input, given `grad` for its output."""
    return CALLS["elu_backward"](out, grad, x, alpha)


def celu(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """x where x > 0, else alpha * (e^(x / alpha) - 1)."""
    return CALLS["celu"](out, x, alpha)


def celu_grad(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `celu`."""
    return CALLS["celu_grad"](out, x, alpha)


def celu_backward(grad: ArrayLike, x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The gradient of `celu` with respect to its input, given `grad` for its output."""
    return CALLS["celu_backward"](out, grad, x, alpha)


def selu(x: ArrayLike, *, out: Any = None) -> Any:
    """1.0507... * elu(x, alpha=1.6732...)."""
    return CALLS["selu"](out, x)


def selu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `selu`."""
    return CALLS["selu_grad"](out, x)


def selu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `selu` with respect to its input, given `grad` for its output."""
    return CALLS["selu_backward"](out, grad, x)

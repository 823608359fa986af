"""The public S-shaped functions, their integrals and their inverse."""

from typing import Any

from numpy.typing import ArrayLike

from .._operation import CALLS


def sigmoid(x: ArrayLike, *, out: Any = None) -> Any:
    """1 / (1 + e^-x)."""
    return CALLS["sigmoid"](out, x)


def sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `sigmoid`."""
    return CALLS["sigmoid_grad"](out, x)


def sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `sigmoid` with respect to its input, given `grad` for its output."""
    return CALLS["sigmoid_backward"](out, grad, x)


def sigmoid_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`sigmoid_backward` from the output y = sigmoid(x)."""
    return CALLS["sigmoid_backward_from_output"](out, grad, y)


def tanh(x: ArrayLike, *, out: Any = None) -> Any:
    """The hyperbolic tangent."""
    return CALLS["tanh"](out, x)


def tanh_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `tanh`."""
    return CALLS["tanh_grad"](out, x)


def tanh_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `tanh` with respect to its input, given `grad` for its output."""
    return CALLS["tanh_backward"](out, grad, x)


def tanh_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`tanh_backward` from the output y = tanh(x)."""
    return CALLS["tanh_backward_from_output"](out, grad, y)


def softsign(x: ArrayLike, *, out: Any = None) -> Any:
    """x / (1 + |x|)."""
    return CALLS["softsign"](out, x)


def softsign_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `softsign`."""
    return CALLS["softsign_grad"](out, x)


def softsign_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `softsign` with respect to its input, given `grad` for its output."""
    return CALLS["softsign_backward"](out, grad, x)


def softplus(x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """log(1 + e^(beta * x)) / beta."""
    return CALLS["softplus"](out, x, beta)


def softplus_grad(x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `softplus`."""
    return CALLS["softplus_grad"](out, x, beta)


def softplus_backward(
    grad: ArrayLike, x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None
) -> Any:
    """The gradient of `softplus` with respect to its input, given `grad` for its output."""
    return CALLS["softplus_backward"](out, grad, x, beta)


def log_sigmoid(x: ArrayLike, *, out: Any = None) -> Any:
    """log(sigmoid(x))."""
    return CALLS["log_sigmoid"](out, x)


def log_sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `log_sigmoid`."""
    return CALLS["log_sigmoid_grad"](out, x)


def log_sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `log_sigmoid` with respect to its input, given `grad` for its output."""
    return CALLS["log_sigmoid_backward"](out, grad, x)


def logit(x: ArrayLike, *, out: Any = None) -> Any:
    """log(x / (1 - x))."""
    return CALLS["logit"](out, x)


def logit_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `logit`."""
    return CALLS["logit_grad"](out, x)


def logit_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `logit` with respect to its input, given `grad` for its output."""
    return CALLS["logit_backward"](out, grad, x)


def sigmoid_cross_entropy(logits: ArrayLike, targets: ArrayLike, *, out: Any = None) -> Any:
    """softplus(logits) - targets * logits, the loss for each element."""
    return CALLS["sigmoid_cross_entropy"](out, logits, targets)


def sigmoid_cross_entropy_backward(
    grad: ArrayLike, logits: ArrayLike, targets: ArrayLike, *, out: Any = None
) -> Any:
    """The gradient of `sigmoid_cross_entropy` with respect to its input, given `grad` for its output."""
    return CALLS["sigmoid_cross_entropy_backward"](out, grad, logits, targets)

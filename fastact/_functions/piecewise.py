"""The public piecewise functions: the ReLU family and the hard functions."""

from typing import Any

from numpy.typing import ArrayLike

from .._operation import CALLS
from .shared import checked_weight, operand_gradients


def identity(x: ArrayLike, *, out: Any = None) -> Any:
    """x, in a new array."""
    return CALLS["identity"](out, x)


def identity_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `identity`."""
    return CALLS["identity_grad"](out, x)


def identity_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `identity` with respect to its input, given `grad` for its output."""
    return CALLS["identity_backward"](out, grad, x)


def step(x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None) -> Any:
    """1 where x >= threshold, else 0."""
    return CALLS["step"](out, x, threshold)


def step_grad(x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None) -> Any:
    """The derivative of `step`."""
    return CALLS["step_grad"](out, x, threshold)


def step_backward(
    grad: ArrayLike, x: ArrayLike, threshold: ArrayLike = 0.0, *, out: Any = None
) -> Any:
    """The gradient of `step` with respect to its input, given `grad` for its output."""
    return CALLS["step_backward"](out, grad, x, threshold)


def relu(x: ArrayLike, *, out: Any = None) -> Any:
    """max(x, 0)."""
    return CALLS["relu"](out, x)


def relu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `relu`."""
    return CALLS["relu_grad"](out, x)


def relu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `relu` with respect to its input, given `grad` for its output."""
    return CALLS["relu_backward"](out, grad, x)


def relu_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`relu_backward` from the output y = relu(x)."""
    return CALLS["relu_backward_from_output"](out, grad, y)


def leaky_relu(x: ArrayLike, negative_slope: ArrayLike = 0.01, *, out: Any = None) -> Any:
    """x where x > 0, else negative_slope * x."""
    return CALLS["leaky_relu"](out, x, negative_slope)


def leaky_relu_grad(x: ArrayLike, negative_slope: ArrayLike = 0.01, *, out: Any = None) -> Any:
    """The derivative of `leaky_relu`."""
    return CALLS["leaky_relu_grad"](out, x, negative_slope)


def leaky_relu_backward(
    grad: ArrayLike, x: ArrayLike, negative_slope: ArrayLike = 0.01, *, out: Any = None
) -> Any:
    """The gradient of `leaky_relu` with respect to its input, given `grad` for its output."""
    return CALLS["leaky_relu_backward"](out, grad, x, negative_slope)


def prelu(x: ArrayLike, weight: ArrayLike, *, out: Any = None) -> Any:
    """x where x > 0, else weight * x."""
    return CALLS["prelu"](out, x, checked_weight(x, weight))


def prelu_grad(x: ArrayLike, weight: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `prelu`."""
    return CALLS["prelu_grad"](out, x, checked_weight(x, weight))


def prelu_backward(grad: ArrayLike, x: ArrayLike, weight: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `prelu` with respect to both operands, each in its shape."""
    return operand_gradients("prelu_backward", out, grad, x, checked_weight(x, weight))


def relu6(x: ArrayLike, *, out: Any = None) -> Any:
    """min(max(x, 0), 6)."""
    return CALLS["relu6"](out, x)


def relu6_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `relu6`."""
    return CALLS["relu6_grad"](out, x)


def relu6_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `relu6` with respect to its input, given `grad` for its output."""
    return CALLS["relu6_backward"](out, grad, x)


def hard_tanh(x: ArrayLike, *, out: Any = None) -> Any:
    """min(max(x, -1), 1)."""
    return CALLS["hard_tanh"](out, x)


def hard_tanh_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_tanh`."""
    return CALLS["hard_tanh_grad"](out, x)


def hard_tanh_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `hard_tanh` with respect to its input, given `grad` for its output."""
    return CALLS["hard_tanh_backward"](out, grad, x)


def hard_sigmoid(x: ArrayLike, *, out: Any = None) -> Any:
    """relu6(x + 3) / 6."""
    return CALLS["hard_sigmoid"](out, x)


def hard_sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_sigmoid`."""
    return CALLS["hard_sigmoid_grad"](out, x)


def hard_sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `hard_sigmoid` with respect to its input, given `grad` for its output."""
    return CALLS["hard_sigmoid_backward"](out, grad, x)


def hard_swish(x: ArrayLike, *, out: Any = None) -> Any:
    """x * hard_sigmoid(x)."""
    return CALLS["hard_swish"](out, x)


def hard_swish_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `hard_swish`."""
    return CALLS["hard_swish_grad"](out, x)


def hard_swish_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """The gradient of `hard_swish` with respect to its input, given `grad` for its output."""
    return CALLS["hard_swish_backward"](out, grad, x)


linear = identity
linear_grad = identity_grad
linear_backward = identity_backward

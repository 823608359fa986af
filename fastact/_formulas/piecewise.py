"""Activations made of straight pieces and parabolas. At a kink the derivative is PyTorch's."""

from .elementary import INF, NAN, clamp
from .graph import Expr, Operand, equal, fma, maximum, minimum, select


def zero_or_nan(x: Expr) -> Expr:
    """The derivative of a flat piece: 0, or NaN for NaN."""
    return select(equal(x, x), 0, NAN)


def times(x: Expr, factor: Expr) -> Expr:
    """x * factor, where a factor of 0 also takes an infinite x to 0, its limit."""
    bound = select(equal(factor, 0), 1, INF)
    return clamp(x, -bound, bound) * factor


def chain(grad: Expr, slope: Expr) -> Expr:
    """grad * slope, where a flat piece gives 0 for any grad."""
    return select(equal(slope, 0), 0, grad * slope)


def _between(x: Expr, low: float, high: float, inside: Operand) -> Expr:
    return select((x > low) & (x < high), inside, zero_or_nan(x))


def _switch(x: Expr, at: Expr, above: Expr, below: Operand) -> Expr:
    return select(x > at, above, select(x <= at, below, NAN))


def identity(x: Expr) -> Expr:
    return x


def identity_backward(grad: Expr, x: Expr) -> Expr:
    return select(equal(x, x), grad, x)


def step(x: Expr, threshold: Expr) -> Expr:
    return select(x >= threshold, 1, select(x < threshold, 0, NAN))


def step_backward(grad: Expr, x: Expr, threshold: Expr) -> Expr:
    return zero_or_nan(x) + zero_or_nan(threshold)


def relu(x: Expr) -> Expr:
    return select(x <= 0, 0, x)


def relu_backward(grad: Expr, x: Expr) -> Expr:
    return select(x > 0, grad, relu(x))


relu_backward_from_output = relu_backward


def leaky_relu(x: Expr, slope: Expr) -> Expr:
    floor = select(equal(slope, 0), -1, -INF)  # A slope of 0 takes -inf to 0, its limit.
    return select(x > 0, x, slope * maximum(floor, x))


def leaky_relu_backward(grad: Expr, x: Expr, slope: Expr) -> Expr:
    return select(x <= 0, chain(grad, slope), identity_backward(grad, x))


prelu = leaky_relu


def prelu_backward(grad: Expr, x: Expr, weight: Expr) -> tuple[Expr, Expr]:
    return leaky_relu_backward(grad, x, weight), select(x > 0, 0, grad * x)


def relu6(x: Expr) -> Expr:
    return minimum(6, relu(x))


def relu6_backward(grad: Expr, x: Expr) -> Expr:
    return _between(x, 0, 6, grad)


def hard_tanh(x: Expr) -> Expr:
    return clamp(x, -1, 1)


def hard_tanh_backward(grad: Expr, x: Expr) -> Expr:
    return _between(x, -1, 1, grad)


def hard_sigmoid(x: Expr) -> Expr:
    return clamp(x + 3, 0, 6) * (1 / 6)


def hard_sigmoid_backward(grad: Expr, x: Expr) -> Expr:
    return _between(x, -3, 3, grad * (1 / 6))


def hard_swish(x: Expr) -> Expr:
    return maximum(-3, x) * hard_sigmoid(x)


def hard_swish_backward(grad: Expr, x: Expr) -> Expr:
    return select(x <= -3, 0, grad * select(x >= 3, 1, fma(x, 1 / 3, 0.5)))


def hard_shrink(x: Expr, lambd: Expr) -> Expr:
    return hard_shrink_backward(x, x, lambd)


def hard_shrink_backward(grad: Expr, x: Expr, lambd: Expr) -> Expr:
    return _switch(abs(x), lambd, grad, 0)


def soft_shrink(x: Expr, lambd: Expr) -> Expr:
    return x - maximum(minimum(x, lambd), -lambd)  # In this order a NaN lambd is kept.


soft_shrink_backward = hard_shrink_backward


def threshold(x: Expr, at: Expr, value: Expr) -> Expr:
    return _switch(x, at, x, value)


def threshold_backward(grad: Expr, x: Expr, at: Expr, value: Expr) -> Expr:
    return _switch(x, at, grad, 0)


def sparse_sigmoid(x: Expr) -> Expr:
    return clamp(fma(x, 0.5, 0.5), 0, 1)


def sparse_sigmoid_backward(grad: Expr, x: Expr) -> Expr:
    return _between(x, -1, 1, grad * 0.5)


def sparse_plus(x: Expr) -> Expr:
    half = sparse_sigmoid(x)
    return maximum(half * half, x)


def sparse_plus_backward(grad: Expr, x: Expr) -> Expr:
    return chain(grad, sparse_sigmoid(x))


def squared_relu(x: Expr) -> Expr:
    return relu(x) * relu(x)


def squared_relu_backward(grad: Expr, x: Expr) -> Expr:
    return chain(grad, relu(x)) * 2


def reglu(gate: Expr, up: Expr) -> Expr:
    return select(gate <= 0, zero_or_nan(up), times(gate, up))


def reglu_backward(grad: Expr, gate: Expr, up: Expr) -> tuple[Expr, Expr]:
    return select(gate > 0, grad * up, relu(gate) + zero_or_nan(up)), chain(grad, relu(gate))

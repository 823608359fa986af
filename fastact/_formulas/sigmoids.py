"""The S-shaped functions, their integrals and their inverse."""

from collections.abc import Callable

from . import coefficients
from .elementary import (
    INF,
    LN2,
    LOG2E,
    NAN,
    clamp,
    copysign,
    exp_ratio,
    exponent_field,
    headroom,
    monic_polynomial,
    plus_ln2_times,
    polynomial,
    reduce,
    reduce_deeply,
    rounder,
    saturating,
    tiny_product,
    to_power,
    vanishing,
)
from .graph import Expr, bits, equal, fma, maximum, minimum, real, select
from .logistic import lift, logistic, split, stretched
from .piecewise import times


def sigmoid(x: Expr) -> Expr:
    """c / (c + c e^-x), for a c so small that nothing overflows. It never decreases.

    -x = (n - d) ln 2 + r, where d is over 1/2, so r > 0. No coefficient is negative either, so
    while n stays the same every step keeps the order of its operands, rounded or not. That leaves
    the points where n changes, and the tests try each of them.
    """
    fmt = x.fmt
    whole, part = coefficients.LN2_FACTORS[fmt.bits]
    added, start, unscaled = coefficients.SIGMOID[fmt.bits]
    offset = added % 2 ** (fmt.bits - fmt.mantissa) - fmt.bias
    c = unscaled * 2.0**offset
    # At the lower end the total is infinite, which gives 0 without a slow underflow.
    x = clamp(x, (offset - fmt.bias) * LN2, saturating(fmt))
    rounded = fma(x, -LOG2E, added)
    power = to_power(rounded)
    r = fma(fma(rounded, whole, -start), -part, -x)
    total = fma(monic_polynomial(r, coefficients.SIGMOID_EXP[fmt.bits]), power, c)
    return tiny_product(c * lift(fmt) / total, 1 / lift(fmt))  # A subnormal quotient is slow.


def sigmoid_factor(x: Expr) -> Expr:
    """The same for derivatives and gates, where order does not matter and a ratio is less work."""
    fmt, room = x.fmt, x.fmt.mantissa + 1
    reduced = reduce(-clamp(x, -vanishing(fmt) - LN2, saturating(fmt)), -room)
    above, below = exp_ratio(reduced.r)
    one = real(bits(below) - (room << fmt.mantissa))
    return one / fma(above, reduced.scale, one)


def _lesser(x: Expr, rate: float = 1.0, share: float = 1.0) -> Expr:
    """`logistic` of e^(-rate |x|)."""
    return logistic(split(minimum((vanishing(x.fmt) + 2) / rate, abs(x)), -rate), share)


def _bell(lesser: Expr, height: float) -> Expr:
    """height * s (1 - s), given lift * s."""
    lower = 1 / lift(lesser.fmt)
    return tiny_product(lesser, fma(lesser, -height * lower**2, height * lower))


def sigmoid_with_grad(x: Expr) -> tuple[Expr, Expr]:
    lifted = _lesser(x)
    lesser = tiny_product(lifted, 1 / lift(x.fmt))
    return select(x < 0, lesser, 1 - lesser), _bell(lifted, 1)


def sigmoid_grad(x: Expr) -> Expr:
    return sigmoid_with_grad(x)[1]


def sigmoid_backward_from_output(grad: Expr, y: Expr) -> Expr:
    return grad * fma(-y, y, y)


def tanh(x: Expr) -> Expr:
    """(e^2x - 1) / (e^2x + 1), where e^2x = s (c + r) / (c - r) and c = r coth r.

    It is exactly odd: -x has -r and 1 / s, which only scales both sides by a power of two.
    """
    fmt = x.fmt
    x = clamp(x, -saturating(fmt) / 2, saturating(fmt) / 2)
    rounded = fma(x, 2 * LOG2E, rounder(fmt))
    r, s = fma(rounded - rounder(fmt), -LN2 / 2, x), to_power(rounded)
    c = polynomial(r * r, stretched((2.0, *coefficients.COTH[fmt.bits]), 0.5, 4))
    less, more = 1 - s, 1 + s  # Not s - 1, which would lose the sign of a zero.
    return fma(-less, c, more * r) / fma(more, c, -(less * r))


def tanh_grad(x: Expr) -> Expr:
    return _bell(_lesser(x, rate=2), 4)


def tanh_backward_from_output(grad: Expr, y: Expr) -> Expr:
    return grad * fma(-y, y, 1)


def softsign(x: Expr) -> Expr:
    a = minimum(2.0**60, abs(x))
    return copysign(a / (a + 1), x)


def softsign_grad(x: Expr) -> Expr:
    root = 1 / (abs(x) + 1)
    return root * root


def _twice_atanh_half(s: Expr, table: dict[int, tuple[float, ...]]) -> Expr:
    """log((2 + s) / (2 - s)), in the range that `table` was fitted to."""
    z = fma(s, s, 2.0**-100)  # It never underflows.
    return fma(s, z * polynomial(z, stretched(table[s.fmt.bits], 1 / 8, 1 / 4)), s)


def _softplus_tail(x: Expr) -> Expr:
    """log(1 + e) for e = e^-|x|, which is 2 atanh(e / (2 + e))."""
    s = tiny_product(_lesser(x, share=0.5), 1 / lift(x.fmt))
    return _twice_atanh_half(s, coefficients.ATANH_THIRD)


def _plus_scaled_tail(base: Expr, u: Expr, scaled: Callable[[Expr], Expr]) -> Expr:
    """base + scaled(log(1 + e^-|u|)), where scaling may undo a deep underflow."""
    r, head, tail = reduce_deeply(-abs(u))
    above, below = exp_ratio(r)
    above = above * head
    logarithm = _twice_atanh_half(above / fma(above, 0.5, below), coefficients.ATANH_THIRD)
    return fma(tiny_product(scaled(logarithm), tail), tail, base)


def softplus(x: Expr, beta: Expr) -> Expr:
    return _plus_scaled_tail(maximum(0, x), beta * x, lambda logarithm: logarithm / beta)


def softplus_grad(x: Expr, beta: Expr) -> Expr:
    return sigmoid_factor(beta * x)


def log_sigmoid(x: Expr) -> Expr:
    return minimum(-0.0, x) - _softplus_tail(x)


def log_sigmoid_grad(x: Expr) -> Expr:
    return sigmoid_factor(-x)


def logit(x: Expr) -> Expr:
    """log(b / a) = k ln 2 + 2 atanh((b - 2^k a) / (b + 2^k a)), for a = min(x, 1 - x) = 1 - b.

    Subtracting bit patterns gives a k that keeps the fraction within 1/5. Both its sides are
    formed from `a` in one fma each, because b is rounded.

    It never decreases. While k stays the same, a step of `a` moves the upper side by more than the
    lower side can make up, and the series has no negative term. The tests try where k changes.
    """
    fmt, room = x.fmt, headroom(x.fmt)
    a = minimum(1 - x, x)
    lifted = a * 2.0**room  # Normal, even if a is not.
    quotient = (bits(1 - a) - bits(lifted)) + ((2 * fmt.bias + 1) << (fmt.mantissa - 1))
    k, scale = exponent_field(quotient, room), real(quotient & (-1 << fmt.mantissa))
    s = fma(-lifted, scale + 2.0**-room, 1) / fma(lifted, fma(scale, 0.5, -(2.0**-room) / 2), 0.5)
    size = plus_ln2_times(k, _twice_atanh_half(s, coefficients.ATANH_FIFTH))
    return copysign(select(a > 0, size, select(equal(a, 0), INF, NAN)), x - 0.5)


def logit_grad(x: Expr) -> Expr:
    product = fma(-x, x, x)
    return select(product < 0, NAN, 1 / abs(product))


def _slope(logits: Expr, targets: Expr, pos_weight: Expr | None) -> tuple[Expr, Expr | None]:
    """Return the loss's slope far out on the logit's side, and the sum of the classes' weights.

    The slope is NaN for a target outside [0, 1], and the sum is None where it is known to be 1.
    """
    no = 1 - targets
    valid = minimum(no, targets) >= 0
    if pos_weight is None:
        return select(valid, select(logits > 0, 1, 0) - targets, NAN), None
    yes = pos_weight * targets
    return select(logits > 0, select(valid, no, NAN), select(valid, -yes, NAN)), no + yes


def sigmoid_cross_entropy(logits: Expr, targets: Expr, pos_weight: Expr | None = None) -> Expr:
    """The part that is linear in the logit is formed first, so that a small loss survives."""
    slope, both = _slope(logits, targets, pos_weight)
    linear = times(logits, slope)
    if both is None:
        return linear + _softplus_tail(logits)
    return _plus_scaled_tail(linear, logits, both.__mul__)


def sigmoid_cross_entropy_backward(
    grad: Expr, logits: Expr, targets: Expr, pos_weight: Expr | None = None
) -> Expr:
    lower, lifted = 1 / lift(logits.fmt), _lesser(logits)
    step = select(logits > 0, -lower, lower)
    slope, both = _slope(logits, targets, pos_weight)
    return grad * (
        fma(lifted, step, slope) if both is None else fma(tiny_product(lifted, step), both, slope)
    )


_sigmoid_cross_entropy, _sigmoid_cross_entropy_backward = (
    sigmoid_cross_entropy,
    sigmoid_cross_entropy_backward,
)

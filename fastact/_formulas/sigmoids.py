"""The S-shaped functions, their integrals and their inverse."""

from . import coefficients
from .elementary import (
    INF,
    LN2,
    NAN,
    clamp,
    copysign,
    exp_ratio,
    exponent_field,
    headroom,
    plus_ln2_times,
    r_coth_half,
    reduce,
    reduce_deeply,
    reduce_roughly,
    saturating,
    tiny_product,
    twice_atanh,
    vanishing,
)
from .graph import Expr, bits, equal, fma, maximum, minimum, real, select
from .piecewise import times


def sigmoid(x: Expr) -> Expr:
    """1 / (1 + e^-x), with both sides of the fraction scaled down so that e^-x cannot overflow."""
    fmt, room = x.fmt, x.fmt.mantissa + 1
    # At the lower end the scale is infinite, which gives 0 without a slow underflow.
    reduced = reduce(-clamp(x, -vanishing(fmt) - LN2, saturating(fmt)), -room)
    above, below = exp_ratio(reduced.r)
    one = real(bits(below) - (room << fmt.mantissa))
    return one / fma(above, reduced.scale, one)


def _sigmoid_and_bell(x: Expr, height: float) -> tuple[Expr, Expr]:
    """sigmoid(x), and height * e^-a / (1 + e^-a)^2 for a = |x|."""
    fmt, room = x.fmt, headroom(x.fmt)
    reduced = reduce(-minimum(vanishing(fmt) + 2, abs(x)), room)
    above, below = exp_ratio(reduced.r)
    above = above * reduced.scale
    total = fma(above, 2.0**-room, below)
    lesser = tiny_product(above / total, 2.0**-room)
    bell = tiny_product((above * below) / (total * total), height * 2.0**-room)
    return select(x < 0, lesser, 1 - lesser), bell


def sigmoid_with_grad(x: Expr) -> tuple[Expr, Expr]:
    return _sigmoid_and_bell(x, 1)


def sigmoid_grad(x: Expr) -> Expr:
    return sigmoid_with_grad(x)[1]


def sigmoid_backward_from_output(grad: Expr, y: Expr) -> Expr:
    return grad * fma(-y, y, y)


def tanh(x: Expr) -> Expr:
    """(e^2a - 1) / (e^2a + 1) at a = |x|, where e^2a = s (c + r) / (c - r) and c = r coth(r/2)."""
    a = abs(x)
    reduced = reduce_roughly(minimum(saturating(x.fmt), a + a))
    r, s = reduced.r, reduced.scale
    c = r_coth_half(r)
    less, more = s - 1, s + 1
    return copysign(fma(less, c, more * r) / fma(more, c, less * r), x)


def tanh_grad(x: Expr) -> Expr:
    return _sigmoid_and_bell(x + x, 4)[1]


def tanh_backward_from_output(grad: Expr, y: Expr) -> Expr:
    return grad * fma(-y, y, 1)


def softsign(x: Expr) -> Expr:
    a = minimum(2.0**60, abs(x))
    return copysign(a / (a + 1), x)


def softsign_grad(x: Expr) -> Expr:
    root = 1 / (abs(x) + 1)
    return root * root


def _plus_softplus_tail(
    base: Expr, u: Expr, beta: Expr | None = None, weight: Expr | None = None
) -> Expr:
    """base + weight log(1 + e^-|u|) / beta, from log(1 + e) = 2 atanh(e / (2 + e))."""
    r, head, tail = reduce_deeply(-abs(u))
    above, below = exp_ratio(r)
    above = above * head
    logarithm = twice_atanh(above / (above + (below + below)), coefficients.ATANH_THIRD)
    logarithm = logarithm if weight is None else logarithm * weight
    return fma(tiny_product(logarithm if beta is None else logarithm / beta, tail), tail, base)


def softplus(x: Expr, beta: Expr) -> Expr:
    return _plus_softplus_tail(maximum(0, x), beta * x, beta)


def softplus_grad(x: Expr, beta: Expr) -> Expr:
    return sigmoid(beta * x)


def log_sigmoid(x: Expr) -> Expr:
    return -_plus_softplus_tail(maximum(0, -x), x)


def log_sigmoid_grad(x: Expr) -> Expr:
    return sigmoid(-x)


def logit(x: Expr) -> Expr:
    """log(b / a) = k ln 2 + 2 atanh((b - 2^k a) / (b + 2^k a)), for a = min(x, 1 - x) = 1 - b.

    Subtracting bit patterns gives a k that keeps the fraction within 1/5. Both its sides are
    formed from `a` in one fma each, because b is rounded.
    """
    fmt, room = x.fmt, headroom(x.fmt)
    a = minimum(1 - x, x)
    lifted = a * 2.0**room  # Normal, even if a is not.
    quotient = (bits(1 - a) - bits(lifted)) + ((2 * fmt.bias + 1) << (fmt.mantissa - 1))
    k, scale = exponent_field(quotient, room), real(quotient & (-1 << fmt.mantissa))
    s = fma(-lifted, scale + 2.0**-room, 1) / fma(lifted, scale - 2.0**-room, 1)
    size = plus_ln2_times(k, twice_atanh(s, coefficients.ATANH_FIFTH))
    return copysign(select(a > 0, size, select(equal(a, 0), INF, NAN)), x - 0.5)


def logit_grad(x: Expr) -> Expr:
    product = fma(-x, x, x)
    return select(product < 0, NAN, 1 / abs(product))


def _probability(p: Expr) -> Expr:
    return select((p >= 0) & (p <= 1), p, NAN)


def _weighted(targets: Expr, pos_weight: Expr | None) -> tuple[Expr, Expr, Expr | None]:
    """Return the weights of the two classes, and their sum unless that is known to be 1."""
    targets = _probability(targets)
    no = 1 - targets
    if pos_weight is None:
        return no, targets, None
    yes = pos_weight * targets
    return no, yes, no + yes


def sigmoid_cross_entropy(logits: Expr, targets: Expr, pos_weight: Expr | None = None) -> Expr:
    """The part that is linear in the logit is formed first, so that a small loss survives."""
    no, yes, both = _weighted(targets, pos_weight)
    return _plus_softplus_tail(times(logits, select(logits > 0, no, -yes)), logits, weight=both)


def sigmoid_cross_entropy_backward(
    grad: Expr, logits: Expr, targets: Expr, pos_weight: Expr | None = None
) -> Expr:
    no, yes, both = _weighted(targets, pos_weight)
    lesser = sigmoid(-abs(logits))
    lesser = lesser if both is None else tiny_product(lesser, both)
    return grad * select(logits > 0, no - lesser, lesser - yes)


_sigmoid_cross_entropy, _sigmoid_cross_entropy_backward = (
    sigmoid_cross_entropy,
    sigmoid_cross_entropy_backward,
)

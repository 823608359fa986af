"""Sums and differences of numbers that are kept as their logarithms.

Each is the larger operand plus log(1 + e^d) or log(1 - e^d), for their difference d <= 0.
Rounding d would cost |d| / 2 ULP of e^d, so it is carried in two parts. Below a floor, where
e^d rounds to 0, it is cut off.
"""

import math

from . import coefficients
from .elementary import (
    INF,
    LN2,
    NAN,
    exp_reduced,
    expm1_reduced,
    exponent_field,
    log1p_less_f,
    reduce,
    tiny_product,
    vanishing,
)
from .graph import Expr, Format, bits, constant, equal, fma, maximum, minimum, real, select

#: Below the low part of any difference but one that was cut off at the floor.
_LEAST_LOW = -(2.0**-10)


def _room(fmt: Format) -> int:
    """With this headroom e^d is exactly 0 at the floor, so that -inf meets no slow underflow."""
    return fmt.mantissa + 1


def _difference(smaller: Expr, larger: Expr) -> tuple[Expr, Expr]:
    """Return it in two parts, no lower than the floor."""
    d = maximum(-vanishing(larger.fmt), smaller - larger)
    moved = d - smaller
    return d, maximum((smaller - (d - moved)) - (larger + moved), _LEAST_LOW)


def _exp(d: Expr, low: Expr) -> Expr:
    room = _room(d.fmt)
    reduced = reduce(d, room, low)
    return tiny_product(exp_reduced(reduced.r, 2.0**-room), reduced.scale)


def _one_minus_exp(d: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """Return (k, f) with 1 - e^d = 2^k (1 + f), for floor <= d < 0.

    f is formed from the parts of e^d with one rounding, so one logarithm serves where e^d is
    close to 1 and where it is tiny. An estimate within 3% picks k, while the polynomial runs.
    """
    fmt, room = d.fmt, _room(d.fmt)
    reduced = reduce(d, room, low)
    r, power = reduced.r, reduced.scale
    estimate = fma(-power, fma(r * r, 0.5, r), 2.0**room - power)
    rest = tiny_product(power, expm1_reduced(r))
    moved = bits(estimate) + ((fmt.bias << fmt.mantissa) - bits(constant(math.sqrt(0.5), fmt)))
    down = real((2 * fmt.bias << fmt.mantissa) - (moved & (-1 << fmt.mantissa)))
    # k is below -2 only where the power is 2^room, and then `whole` is -1 for any k.
    held = minimum(2.0 ** (2 - room), down)
    whole = fma(-power, held, fma(held, 2.0**room, -1))
    return exponent_field(moved, -room), fma(-rest, down, whole)


def _slopes(d: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """1 / (1 - e^d) and -e^d / (1 - e^d), or NaN for d > 0."""
    room = _room(d.fmt)
    reduced = reduce(d, room, low)
    power, q = reduced.scale, expm1_reduced(reduced.r)
    below = select(d <= 0, fma(-power, q, 2.0**room - power), NAN)
    return 2.0**room / below, -fma(power, q, power) / below


def _gradients(grad: Expr, a: Expr, b: Expr, by_a: Expr, by_b: Expr) -> tuple[Expr, Expr]:
    """Two zeros, which are -inf here, have no gradient: just as a whole row of them has none."""
    nothing = equal(a, -INF) & equal(b, -INF)
    return grad * select(nothing, 0, by_a), grad * select(nothing, 0, by_b)


def logaddexp(a: Expr, b: Expr) -> Expr:
    """The result may cancel to half the logarithm, which therefore has to be within 2 ULP."""
    larger, smaller = maximum(a, b), minimum(b, a)
    d = maximum(smaller - larger, -vanishing(a.fmt))  # Equal infinities go to the floor too.
    # This is exact unless the larger operand is also the larger in magnitude, and hides the error.
    low = maximum((smaller - d) - larger, _LEAST_LOW)
    e = _exp(d, low)
    return select(equal(a, a), larger, a) + log1p_less_f(e, coefficients.ATANH_THIRD, plus=e)


def logaddexp_backward(grad: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    e = _exp(*_difference(minimum(b, a), maximum(a, b)))
    greater = 1 / (e + 1)
    lesser = tiny_product(e, greater)
    return _gradients(grad, a, b, select(a > b, greater, lesser), select(a > b, lesser, greater))


def logsubexp(a: Expr, b: Expr) -> Expr:
    """Where a cancels half the logarithm their sum is exact, and the correction comes after it."""
    k, f = _one_minus_exp(*_difference(b, a))
    high, low = coefficients.LN2[a.fmt.bits]
    inside = (fma(k, high, f) + a) + log1p_less_f(f, coefficients.ATANH_FIFTH, plus=k * low)
    return select(b < a, inside, select(equal(a, b), a - INF, NAN))


def logsubexp_backward(grad: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return _gradients(grad, a, b, *_slopes(*_difference(b, a)))


def log1mexp(x: Expr) -> Expr:
    """Nothing cancels, so one part of ln 2 is enough. Its product keeps k's infinity or NaN."""
    k, f = _one_minus_exp(maximum(-vanishing(x.fmt), x))
    small = log1p_less_f(f, coefficients.ATANH_FIFTH, plus=f)
    return fma(select(x < 0, k, select(equal(x, 0), -INF, NAN)), LN2, small)


def log1mexp_grad(x: Expr) -> Expr:
    return _slopes(maximum(-vanishing(x.fmt), x))[1]


def softplus_inverse(y: Expr) -> Expr:
    return y + log1mexp(-y)


def softplus_inverse_grad(y: Expr) -> Expr:
    return _slopes(maximum(-vanishing(y.fmt), -y))[0]

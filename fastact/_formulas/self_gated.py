"""x times a factor that rises from 0 to 1: SiLU, Mish and both forms of GELU.

Far to the left the product is still a normal number when the factor is not, so each formula
applies the last powers of two after multiplying by x.
"""

import math

from . import coefficients
from .elementary import (
    Reduced,
    exp_ratio,
    expm1_reduced,
    headroom,
    polynomial,
    reduce,
    rounder,
    saturating,
    times_exp,
    tiny_product,
    to_power,
    vanishing,
)
from .graph import Expr, Format, bits, fma, maximum, minimum, real, select


def _reach(fmt: Format) -> float:
    """From here on, x e^-x rounds to 0."""
    return vanishing(fmt) + 7


def _over_one_plus_exp(x: Expr, reduced: Reduced) -> Expr:
    """x / (1 + e^v), for v reduced. Powers of two that e^v has no room for are taken from x."""
    held = to_power(minimum(reduced.rounded, rounder(x.fmt, headroom(x.fmt))))
    lowered = real(bits(x) - (bits(reduced.scale) - bits(held)))
    above, below = exp_ratio(reduced.r)
    return tiny_product(lowered, below / fma(above, held, below))


def _mirrored(x: Expr, left: Expr) -> Expr:
    """f'(x), given f'(-|x|) * 2^headroom, for an f with f(x) - f(-x) = x."""
    left = tiny_product(left, 2.0 ** -headroom(x.fmt))
    return select(x < 0, left, 1 - left)


def _sigmoid_gated(x: Expr, reduced: Reduced, a: Expr, slope: Expr | None) -> tuple[Expr, Expr]:
    """x sigmoid(v(x)) and its derivative, given -v(a) reduced and v'(a) if not 1, for a = |x|."""
    lower = 2.0 ** -headroom(x.fmt)
    q = expm1_reduced(reduced.r)
    e = times_exp(lower, reduced, q)
    value = fma(times_exp(a / (e + 1), reduced, q), -lower, maximum(-0.0, x))
    rise = (e + 1) - a if slope is None else fma(-a, slope, e + 1)
    return value, _mirrored(x, times_exp(rise / fma(e, e + 2, 1), reduced, q))


def silu(x: Expr) -> Expr:
    x = maximum(-_reach(x.fmt), x)
    return _over_one_plus_exp(x, reduce(-minimum(saturating(x.fmt), x)))


def silu_with_grad(x: Expr) -> tuple[Expr, Expr]:
    a = minimum(_reach(x.fmt), abs(x))
    return _sigmoid_gated(x, reduce(-a, headroom(x.fmt)), a, None)


def silu_grad(x: Expr) -> Expr:
    return silu_with_grad(x)[1]


def _mish_parts(x: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (e, f, lost): e^x = e * 2^-lost and tanh(softplus(x)) = f * 2^-lost.

    tanh(softplus(x)) = e / (1 + e (1 - 1 / (e + 2))), a form that damps every rounding but two.
    `lost` is in place in an exponent field, and is 0 as long as e counts beside 1.
    """
    reduced = reduce(x)
    held = to_power(maximum(reduced.rounded, rounder(x.fmt, -x.fmt.mantissa - 12)))
    e = fma(held, expm1_reduced(reduced.r), held)
    return e, e / fma(e, 1 - 1 / (e + 2), 1), bits(held) - bits(reduced.scale)


def mish(x: Expr) -> Expr:
    x = maximum(-_reach(x.fmt), x)
    _, factor, lost = _mish_parts(minimum(saturating(x.fmt), x))
    return tiny_product(real(bits(x) - lost), factor)


def mish_grad(x: Expr) -> Expr:
    """f (1 + x m), where m = 4 (1 + e) / d and 1 - m = e (2 + 4e + e^2) / d: whichever is small."""
    fmt = x.fmt
    x = minimum(saturating(fmt), maximum(-_reach(fmt), x))
    e, factor, lost = _mish_parts(x)
    m, rest = fma(e, 4, 4), e * fma(e, e + 4, 2)
    left = x < 0
    bracket = fma(x, select(left, -rest, m) / (m + rest), select(left, x, 0) + 1)
    return tiny_product(real(bits(bracket) - lost), factor)


def _gaussian_tail(x: Expr) -> tuple[Expr, Reduced, Expr]:
    """Return (a, -a^2/2 reduced, d) with a = |x| and Phi(-a) = e^(-a^2/2) / d.

    d = 2 + a (sqrt(2 pi) - k(a)), where the fitted fraction k is only a correction.
    """
    fmt = x.fmt
    a = minimum(coefficients.GELU_REACH[fmt.bits][0], abs(x))
    half = a * -0.5
    high = half * a
    reduced = reduce(high, headroom(fmt), low=fma(half, a, -high))
    above = polynomial(a, coefficients.GELU_ABOVE[fmt.bits])
    below = polynomial(a, coefficients.GELU_BELOW[fmt.bits])
    return a, reduced, fma(a, coefficients.ROOT_TWO_PI[fmt.bits][0] - above / below, 2)


def gelu(x: Expr) -> Expr:
    """max(x, 0) - a Phi(-a)."""
    a, reduced, d = _gaussian_tail(x)
    return fma(times_exp(a, reduced) / d, -(2.0 ** -headroom(x.fmt)), maximum(-0.0, x))


def gelu_grad(x: Expr) -> Expr:
    a, reduced, d = _gaussian_tail(x)
    return _mirrored(x, times_exp(fma(a, -1 / math.sqrt(2 * math.pi), 1 / d), reduced))


def gelu_with_grad(x: Expr) -> tuple[Expr, Expr]:
    return gelu(x), gelu_grad(x)  # What these share is computed just once.


def _gelu_tanh_exponent(x: Expr, offset: int = 0) -> tuple[Reduced, Expr, Expr]:
    """Return -x w reduced, and w = c1 + c3 x^2 in two parts. The tanh form is x sigmoid(x w).

    x w reaches 800, so it needs ten more bits than the format has.
    """
    c1, c1_low = coefficients.GELU_TANH_LINEAR[x.fmt.bits]
    c3, c3_low = coefficients.GELU_TANH_CUBIC[x.fmt.bits]
    square = x * x
    w = fma(square, c3, c1)
    w_low = fma(square, c3, c1 - w)  # c1 is so short that c1 - w is exact.
    w_low = w_low + fma(fma(x, x, -square), c3, fma(square, c3_low, c1_low))
    v = x * w
    return reduce(-v, offset, low=fma(-x, w_low, fma(-x, w, v))), w, w_low


def gelu_tanh(x: Expr) -> Expr:
    x = maximum(x.fmt.pick(-11, -22), x)
    return _over_one_plus_exp(x, _gelu_tanh_exponent(minimum(x.fmt.pick(6, 7.5), x))[0])


def gelu_tanh_with_grad(x: Expr) -> tuple[Expr, Expr]:
    a = minimum(x.fmt.pick(11, 22), abs(x))
    reduced, w, w_low = _gelu_tanh_exponent(a, headroom(x.fmt))
    c1 = sum(coefficients.GELU_TANH_LINEAR[x.fmt.bits])
    return _sigmoid_gated(x, reduced, a, fma(w, 3, fma(w_low, 3, -2 * c1)))


def gelu_tanh_grad(x: Expr) -> Expr:
    return gelu_tanh_with_grad(x)[1]

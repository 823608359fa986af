"""x times a factor that rises from 0 to 1: SiLU, Mish and both forms of GELU.

Far to the left the product is still a normal number when the factor is not, so each formula
applies the last powers of two after multiplying by x.
"""

import math

from . import coefficients
from .elementary import (
    exp_reduced,
    expm1_reduced,
    monic_polynomial,
    polynomial,
    saturating,
    tiny_product,
    vanishing,
)
from .graph import Expr, Format, bits, constant, fma, maximum, minimum, real, select
from .logistic import Split, lift, logistic, split, split_product, split_square, stretched


def _reach(fmt: Format) -> float:
    """From here on, x e^-x rounds to 0."""
    return vanishing(fmt) + 7


def _mirrored(x: Expr, left: Expr) -> Expr:
    """f'(x), given f'(-|x|), for an f with f(x) - f(-x) = x."""
    return select(x < 0, left, 1 - left)


def _less_shortfall(x: Expr, lifted: Expr) -> Expr:
    """Such an f itself, given -f(-|x|) * lift."""
    return fma(lifted, -1 / lift(x.fmt), maximum(-0.0, x))


def silu_with_grad(x: Expr) -> tuple[Expr, Expr]:
    """At -a the derivative is s (1 - a (1 - s)), for s = sigmoid(-a)."""
    a, lower = minimum(_reach(x.fmt), abs(x)), 1 / lift(x.fmt)
    lesser = logistic(split(a, -1))
    bracket = fma(a, fma(lesser, lower**2, -lower), lower)
    return _less_shortfall(x, a * lesser), _mirrored(x, tiny_product(lesser, bracket))


def silu(x: Expr) -> Expr:
    return silu_with_grad(x)[0]


def silu_grad(x: Expr) -> Expr:
    return silu_with_grad(x)[1]


def _mish_parts(x: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (e, f, lost): e^x = e * 2^-lost and tanh(softplus(x)) = f * 2^-lost.

    tanh(softplus(x)) = e / (1 + e (1 - 1 / (e + 2))), a form that damps every rounding but two.
    `lost` is in place in an exponent field, and is 0 as long as e counts beside 1.
    """
    exponent = split(x, 1)
    held = exponent.held(-x.fmt.mantissa - 12)
    lost = (bits(held.rounded) - bits(exponent.rounded)) << x.fmt.mantissa
    e = held.times_power(exp_reduced(exponent.r))
    return e, e / fma(e, 1 - 1 / (e + 2), 1), lost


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


def _gaussian_tail(x: Expr) -> tuple[Expr, Split, Expr]:
    """Return (a, -a^2/2 split, d) with a = |x| and Phi(-a) = 2 e^(-a^2/2) / (lift * d).

    lift * d = 4 + 2a (sqrt(2 pi) - k(a)), where the fitted fraction k is only a correction.
    """
    fmt, lower = x.fmt, 2 / lift(x.fmt)
    a = minimum(coefficients.GELU_REACH[fmt.bits][0], abs(x))
    exponent = split_square(a)
    above = monic_polynomial(a, coefficients.GELU_ABOVE[fmt.bits])
    below = monic_polynomial(a, coefficients.GELU_BELOW[fmt.bits])
    root, factor = coefficients.GELU_FACTORS[fmt.bits]
    # No sweep can prove float64, so there most of the slope is kept out of its rounding.
    whole = fmt.pick(0, 2)
    d = fma(a, fma(above / below, -factor * lower, (root - whole) * lower), 2 * lower)
    return a, exponent, fma(a, whole * lower, d) if whole else d


def _fall(r: Expr) -> Expr:
    """2 - 2 e^(-r/2)."""
    return fma(r * r, polynomial(r, stretched(coefficients.EXPM1[r.fmt.bits], -0.5, -0.5)), r)


def gelu(x: Expr) -> Expr:
    """max(x, 0) - a Phi(-a)."""
    a, exponent, d = _gaussian_tail(x)
    below = exponent.over_power(d)
    return _less_shortfall(x, fma(-a, _fall(exponent.r), a + a) / below)


def gelu_grad(x: Expr) -> Expr:
    a, exponent, d = _gaussian_tail(x)
    lower = 1 / lift(x.fmt)
    gaussian = exponent.times_power(fma(_fall(exponent.r), -1 / lower, 2 / lower))
    bracket = fma(a, -0.5 / math.sqrt(2 * math.pi) * lower, lower**2 / d)
    return _mirrored(x, tiny_product(gaussian, bracket))


def gelu_with_grad(x: Expr) -> tuple[Expr, Expr]:
    return gelu(x), gelu_grad(x)  # What these share is computed just once.


def _gelu_tanh_exponent(x: Expr) -> tuple[Expr, Split, Expr]:
    """Return (a, -v split, dv/da), for a = |x| and v = c a (k + a^2). The form is x sigmoid(v).

    v reaches 800, so k + a^2 needs ten more bits than the format has.
    """
    fmt = x.fmt
    a = minimum(fmt.pick(11, 22), abs(x))
    k, k_low = coefficients.GELU_TANH_LINEAR[fmt.bits]
    rate, _, excess = rates = coefficients.GELU_TANH_RATE[fmt.bits]
    w = fma(a, a, k)
    lost = fma(a, a, k - w)  # k is so short that k - w is exact.
    rest = fma(lost, rate + excess, fma(w, excess, k_low * (rate + excess)))
    exponent = split_product(a, w, rest, rates)
    return a, exponent, fma(w, -3 * rate, fma(rest, -3, -4 * math.sqrt(2 / math.pi)))


def gelu_tanh(x: Expr) -> Expr:
    a, exponent, _ = _gelu_tanh_exponent(x)
    return _less_shortfall(x, a * logistic(exponent))


def gelu_tanh_with_grad(x: Expr) -> tuple[Expr, Expr]:
    """At -a the derivative is e (1 + e - a v') / (1 + e)^2. By `logistic` it would pass 6 ULP."""
    a, exponent, slope = _gelu_tanh_exponent(x)
    up, q = lift(x.fmt), expm1_reduced(exponent.r)
    power = exponent.times_power(constant(up, x.fmt))
    e = fma(power, q, power)
    total = fma(e, 1 / up, 1)
    bracket = fma(-a, slope, total) / fma(e, fma(e, 1 / up, 2), up)
    left = tiny_product(fma(bracket, q, bracket), power)
    return _less_shortfall(x, a * e / total), _mirrored(x, left)


def gelu_tanh_grad(x: Expr) -> Expr:
    return gelu_tanh_with_grad(x)[1]

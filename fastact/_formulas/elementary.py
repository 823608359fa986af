"""Exponentials and logarithms, in the pieces that the activations put together."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from . import coefficients
from .graph import (
    Expr,
    Format,
    Operand,
    bits,
    constant,
    equal,
    fma,
    maximum,
    minimum,
    real,
    select,
)

INF = math.inf
NAN = math.nan
LN2 = math.log(2)
LOG2E = 1 / LN2

#: A way to evaluate a polynomial.
Scheme: TypeAlias = Callable[[Expr, Sequence[float]], Expr]


def headroom(fmt: Format) -> int:
    """Tiny exponentials are carried times 2^headroom, so that only the last step is subnormal."""
    return fmt.pick(64, 128)


def vanishing(fmt: Format) -> float:
    """From here on, e^-x rounds to 0."""
    return (fmt.bias + fmt.mantissa + 1) * LN2


def saturating(fmt: Format) -> float:
    """From here on, 1 + e^-x and 1 - 2 e^-x round to 1."""
    return (fmt.mantissa + 4) * LN2


def rounder(fmt: Format, offset: int = 0) -> float:
    """Adding this rounds to an integer n, with the exponent of 2^(n+offset) in the low bits."""
    return 1.5 * 2.0**fmt.mantissa + fmt.bias + offset


def clamp(x: Expr, low: Operand, high: Operand) -> Expr:
    return minimum(high, maximum(low, x))


def tiny_product(a: Expr, b: Operand) -> Expr:
    """a * b, where that may underflow: AMD's cores stall on it in a multiply, but not in an fma."""
    return fma(a, b, -0.0)


def copysign(magnitude: Expr, sign: Expr) -> Expr:
    """`magnitude`, which must not be negative, with the sign of `sign`."""
    return real(bits(magnitude) | (bits(sign) & 2 ** (sign.fmt.bits - 1)))


def polynomial(x: Expr, rising: Sequence[float]) -> Expr:
    """Horner's rule, for coefficients in rising order."""
    total = constant(rising[-1], x.fmt)
    for coefficient in reversed(rising[:-1]):
        total = fma(total, x, coefficient)
    return total


def monic_polynomial(x: Expr, rising: Sequence[float]) -> Expr:
    """The same where the last is 1: an addition takes the place of the first fma."""
    assert rising[-1] == 1
    total = x + rising[-2]
    for coefficient in reversed(rising[:-2]):
        total = fma(total, x, coefficient)
    return total


def paired_polynomial(x: Expr, rising: Sequence[float]) -> Expr:
    """The same by even and odd powers: one operation more, in a chain of half the length."""
    square = x * x
    return fma(polynomial(square, rising[1::2]), x, polynomial(square, rising[::2]))


def to_power(rounded: Expr) -> Expr:
    """The power of two whose exponent `rounder` left in the low bits."""
    return real(bits(rounded) << rounded.fmt.mantissa)


def power_of_two(n: Expr) -> Expr:
    """2^n for an integer n in the normal range, and 0 for n = -bias."""
    return to_power(n + rounder(n.fmt))


def exponent_field(x: Expr, offset: int = 0) -> Expr:
    """All that lies above the mantissa in these bits, less the bias, plus `offset`, as a real."""
    fmt = x.fmt
    carrier = bits(constant(2.0**fmt.mantissa, fmt))
    return real((x >> fmt.mantissa) | carrier) - (2.0**fmt.mantissa + fmt.bias - offset)


class Reduced(NamedTuple):
    """x = n ln 2 + r, with |r| <= ln(2) / 2. `rounded` is n + rounder(offset)."""

    n: Expr
    r: Expr
    rounded: Expr

    @property
    def scale(self) -> Expr:
        """2^(n + offset)."""
        return to_power(self.rounded)


def reduce_roughly(x: Expr, offset: int = 0, magic: Expr | None = None) -> Reduced:
    """Reduce with a one-part ln 2: enough where e^x only counts beside 1 while n is small."""
    added = rounder(x.fmt, offset) if magic is None else magic
    rounded = fma(x, LOG2E, added)
    n = rounded - added
    return Reduced(n, fma(n, -LN2, x), rounded)  # The fma is exact.


def reduce(x: Expr, offset: int = 0, low: Expr | None = None, magic: Expr | None = None) -> Reduced:
    """Reduce x, or the two-part number x + low. `magic` is the rounder of an offset that varies."""
    n, r, rounded = reduce_roughly(x, offset, magic)
    rest = -coefficients.LN2[x.fmt.bits][1]
    return Reduced(n, fma(n, rest, r) if low is None else r + fma(n, rest, low), rounded)


def expm1_reduced(r: Expr, scheme: Scheme = polynomial) -> Expr:
    """e^r - 1."""
    tail = scheme(r, coefficients.EXPM1[r.fmt.bits])
    return fma(r * r, tail, r)


def exp_reduced(r: Expr, factor: float = 1.0) -> Expr:
    """factor * e^r."""
    return polynomial(r, [factor * c for c in (1.0, 1.0, *coefficients.EXPM1[r.fmt.bits])])


def exp_ratio(r: Expr) -> tuple[Expr, Expr]:
    """e^r as (above, below): half the work of a polynomial, for formulas that divide anyway.

    It is (c + r) / (c - r) for c = r coth(r / 2), which is even. `above` is made from the rounded
    `below`, so that most of that rounding cancels.
    """
    below = polynomial(r * r, (2.0, *coefficients.COTH[r.fmt.bits])) - r
    return fma(r, 2, below), below


def decay(x: Expr, factor: float = 1.0) -> Expr:
    """factor * e^x for x <= 0 and a factor near 1."""
    room = headroom(x.fmt)
    reduced = reduce(maximum(-vanishing(x.fmt) - 1, x), room)
    return tiny_product(exp_reduced(reduced.r, factor * 2.0**-room), reduced.scale)


def reduce_deeply(x: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (r, head, tail) with e^x = e^r * head * tail^2, for x <= 0.

    This reaches so far below the subnormals that not even dividing by one brings it back up.
    `tail` is 1 as long as e^x counts beside 1.
    """
    fmt = x.fmt
    reduced = reduce(maximum(-2 * (fmt.bias + fmt.mantissa + 1) * LN2, x), 2 * fmt.bias)
    half = fma(reduced.n, 0.5, rounder(fmt, fmt.mantissa + 3))
    tail = bits(to_power(minimum(half, rounder(fmt))))
    head = bits(reduced.scale) - (tail + tail)  # The offset stands for their two biases.
    return reduced.r, real(head), real(tail)


def expm1_negative(x: Expr, scheme: Scheme = polynomial) -> Expr:
    """e^x - 1 for x <= 0."""
    reduced = reduce_roughly(maximum(-saturating(x.fmt), x))
    scale = reduced.scale
    return fma(scale, expm1_reduced(reduced.r, scheme), scale - 1)


def plus_ln2_times(k: Expr, small: Expr) -> Expr:
    """k ln 2 + small."""
    high, low = coefficients.LN2[k.fmt.bits]
    return fma(k, high, fma(k, low, small))


def _split_exponent(x: Expr) -> tuple[Expr, Expr]:
    """Return (k, m) with x = 2^k m and sqrt(1/2) <= m < sqrt(2), for a normal x > 0."""
    fmt = x.fmt
    root_half = bits(constant(math.sqrt(0.5), fmt))
    moved = bits(x) + ((fmt.bias << fmt.mantissa) - root_half)
    return exponent_field(moved), real((moved & (2**fmt.mantissa - 1)) + root_half)


def log1p_less_f(f: Expr, table: dict[int, tuple[float, ...]], plus: Expr) -> Expr:
    """log(1 + f) - f + plus, from log(1 + f) = 2 atanh(s) in the range that `table` was fitted to.

    As 2s = f - s f, the rounding of s only reaches this correction to f.
    """
    s = f / (f + 2)
    z = tiny_product(s, s)
    return fma(-s, fma(-z, polynomial(z, table[f.fmt.bits]), f), plus)


def _log_reduced(k: Expr, f: Expr) -> Expr:
    """k ln 2 + log(1 + f)."""
    return plus_ln2_times(k, log1p_less_f(f, coefficients.ATANH_FIFTH, plus=f))


def log1p_finite(x: Expr) -> Expr:
    """log(1 + x) for finite x > -1, or NaN."""
    whole = x + 1
    k, m = _split_exponent(whole)
    lost = (x - (whole - 1)) * power_of_two(-minimum(k, 100))
    return _log_reduced(k, (m - 1) + lost)


def split_for_log(x: Expr) -> tuple[Expr, Expr]:
    """Return (k, s) with log x = k ln 2 + 2 atanh(s), for a normal x > 0. It loses a NaN."""
    k, m = _split_exponent(x)
    return k, (m - 1) / (m + 1)


def rough_log(k: Expr, s: Expr) -> Expr:
    """k ln 2 + 2 atanh(s), within an ULP of max(|result|, 1)."""
    series = polynomial(s * s, (2.0, *coefficients.ATANH_FIFTH[s.fmt.bits]))
    return fma(k, LN2, s * series)


def _log_limits(x: Expr, finite: Expr) -> Expr:
    """`finite` where 0 < x < inf, and elsewhere what log x is there."""
    return select(x > 0, select(x < INF, finite, INF), select(equal(x, 0), -INF, NAN))


def log(x: Expr, exponent: Operand = 0.0) -> Expr:
    """log(x * 2^exponent)."""
    room = headroom(x.fmt)
    small = x < 1
    k, m = _split_exponent(x * select(small, 2.0**room, 1))
    return _log_limits(x, _log_reduced(k + (select(small, -room, 0) + exponent), m - 1))


def log1p(x: Expr) -> Expr:
    return select(equal(x, 0), x, _log_limits(x + 1, log1p_finite(x)))


def exp(x: Expr, exponent: Expr | None = None) -> Expr:
    """e^x * 2^exponent, for a whole exponent that is 0, or at most the headroom where x < 0."""
    fmt = x.fmt
    n, r, _ = reduce(clamp(x, -vanishing(fmt) - headroom(fmt) * LN2, vanishing(fmt)))
    n = n if exponent is None else n + exponent
    half = fma(n, 0.5, rounder(fmt)) - rounder(fmt)
    return tiny_product(exp_reduced(r) * power_of_two(half), power_of_two(n - half))


def expm1(x: Expr) -> Expr:
    fmt = x.fmt
    reduced = reduce(clamp(x, -saturating(fmt), vanishing(fmt)))
    head = minimum(reduced.n, headroom(fmt))  # Beyond this the -1 is lost in any case.
    scale = power_of_two(head)
    value = fma(scale, expm1_reduced(reduced.r), scale - 1) * power_of_two(reduced.n - head)
    return select(equal(x, 0), x, value)

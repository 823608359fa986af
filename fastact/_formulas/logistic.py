"""Fractions with an exponential in them, whose power of two is applied to the exponent's bits.

That needs no bias in the rounder, which then is so short that its products are exact. So one fma
both takes it off and multiplies by ln 2. A NaN is only sure to survive in `r`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from . import coefficients
from .elementary import LOG2E, polynomial
from .graph import Expr, Format, bits, fma, maximum, real


def _rounder(fmt: Format) -> float:
    return 1.5 * 2.0**fmt.mantissa


class Split(NamedTuple):
    """e^(rate x) = 2^n e^(rate r), with |rate r| <= ln(2) / 2."""

    rate: float
    r: Expr
    #: n plus the rounder.
    rounded: Expr

    @property
    def octaves(self) -> Expr:
        """n, in place in an exponent field."""
        return bits(self.rounded) << self.r.fmt.mantissa

    def times_power(self, y: Expr) -> Expr:
        """y 2^n, where both that and y are normal numbers."""
        return real(bits(y) + self.octaves)

    def over_power(self, y: Expr) -> Expr:
        """y / 2^n, likewise."""
        return real(bits(y) - self.octaves)

    def held(self, least: int) -> "Split":
        """The same with an n of at least this."""
        return self._replace(rounded=maximum(_rounder(self.r.fmt) + least, self.rounded))


def _round(x: Expr, rate: float, factor: float) -> tuple[Expr, Expr]:
    """Return n plus the rounder, and n * factor, which must be exact."""
    rounded = fma(x, rate * LOG2E, _rounder(x.fmt))
    return rounded, fma(rounded, factor, -_rounder(x.fmt) * factor)


def split(x: Expr, rate: float) -> Split:
    """For a rate that is a power of two, of either sign."""
    whole, part = coefficients.LN2_FACTORS[x.fmt.bits]
    rounded, multiple = _round(x, rate, whole)
    return Split(rate, fma(multiple, -part / rate, x), rounded)


def split_square(a: Expr) -> Split:
    """Split e^(-a^2/2) without rounding the square."""
    octave, excess = coefficients.GELU_OCTAVE[a.fmt.bits]
    rounded, taken = _round(a * a, -0.5, -octave)
    return Split(-0.5, fma(taken, excess, fma(a, a, taken)), rounded)


def split_product(a: Expr, b: Expr, rest: Expr, rates: Sequence[float]) -> Split:
    """Split e^(a (t b + rest)) without rounding a b, for rates as in GELU_TANH_RATE."""
    rate, octave, excess = rates
    rounded, taken = _round(a * b, rate + excess, -octave)
    return Split(1, fma(fma(a, b, taken), rate, a * rest), rounded)


def stretched(rising: Sequence[float], first: float, step: float) -> list[float]:
    """The coefficients of first * p(step * x)."""
    return [c * first * step**k for k, c in enumerate(rising)]


def lift(fmt: Format) -> float:
    """`logistic` is this many times too large, so that only a caller's last step is subnormal."""
    return 2.0 ** fmt.pick(48, 160)


def logistic(exponent: Split, share: float = 1.0) -> Expr:
    """lift * e / (1 + share * e), for the exponential e.

    It takes e as `exp_ratio` does, but with `below` scaled down, to leave room for the power.
    """
    rate, r, _ = exponent
    small = 0.5 / lift(r.fmt)
    c = polynomial(r * r, stretched((2.0, *coefficients.COTH[r.fmt.bits]), small / rate, rate**2))
    below = fma(r, -small, c)
    above = fma(below, 0.5 / small, r)
    return above / fma(above, share / lift(r.fmt), exponent.over_power(below))

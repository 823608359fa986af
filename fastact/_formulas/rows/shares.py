"""Probabilities and their logarithms, as several functions need them."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import coefficients
from ..elementary import INF, LN2, NAN, exponent_field, polynomial
from ..graph import Expr, bits, equal, fma, maximum, minimum, real, select
from .frames import Frame, Heat, one_term, term
from .program import Row, Summariser
from .sums import Split, Sum, SumOfTerms


def _term_alone(heat: Heat, frame: Frame, z: Expr, w: Expr) -> Sequence[tuple[Expr, ...]]:
    return [(term(heat, frame, z),)]


TOTAL = Summariser((SumOfTerms.start,), _term_alone)
SPLIT = Summariser((Split.start,), _term_alone)


def defined(row: Row, total: Expr, value: Expr) -> Expr:
    """`value` if the row has probabilities, 0 if `where` empties it, and otherwise NaN.

    An infinite peak gives probabilities only if exactly one entry is at the top.
    """
    limit_exists = (abs(row.survey.peak) < INF) | equal(total, one_term(total.fmt))
    return select(row.survey.emptied, 0, select(limit_exists, value, NAN))


class Inverse(NamedTuple):
    """1 / total in two parts, so that a term that is the whole total has a share of exactly 1."""

    high: Expr
    low: Expr

    def times(self, factor: Expr | float) -> "Inverse":
        return Inverse(self.high * factor, self.low * factor)

    def share(self, term: Expr) -> Expr:
        return fma(term, self.high, term * self.low)


def inverse_of(row: Row, total: Sum) -> Inverse:
    value = total.value
    rest = total.low - (value - total.high)
    high = 1 / maximum(1, value)  # Only a row with no terms has less.
    return Inverse(defined(row, value, high), high * fma(-rest, high, fma(-value, high, 1)))


def log_over_top(split: Split) -> Sum:
    """log(total / top), as k ln 2 + 2 atanh(s), where s compares the total with top 2^k.

    It comes in two parts, since adding the peak may cancel half of it.
    """
    fmt, others = split.top.fmt, split.others.value
    top = maximum(1, split.top)  # Only a row with no terms has less.
    octaves = (bits(top + others) - bits(top) + 2 ** (fmt.mantissa - 1)) & -(2**fmt.mantissa)
    gap = real(bits(top) + octaves) - top
    twice = ((split.others.high - gap) + split.others.low) / fma(others + gap, 0.5, top)
    square = twice * twice
    series = [c / 2 ** (2 * k + 3) for k, c in enumerate(coefficients.ATANH_FIFTH[fmt.bits])]
    whole = exponent_field(octaves, fmt.bias)
    return Sum(fma(whole, LN2, twice), twice * square * polynomial(square, series))


def log_of_total(row: Row, over_top: Sum) -> Expr:
    peak = row.survey.peak / row.heat.temperature + row.log_weight
    return (peak + over_top.high) + over_top.low


class Logarithms(NamedTuple):
    """log p = (z down + below) cooling + shortfall, where `down` keeps each step in range."""

    down: Expr
    below: Expr
    cooling: Expr
    shortfall: Expr

    def of(self, z: Expr) -> Expr:
        """The minimum makes 0 of infinity less infinity."""
        return fma(minimum(fma(z, self.down, self.below), 0), self.cooling, self.shortfall)

    def of_usual(self, z: Expr) -> Expr:
        return fma(z + self.below, self.cooling, self.shortfall)


def logarithms(row: Row, split: Split, over_top: Sum) -> Logarithms:
    peak, temperature = row.survey.peak, row.heat.temperature
    fmt = peak.fmt
    huge, lift = 2.0 ** (fmt.bias - fmt.mantissa - 4), 2.0 ** (fmt.mantissa + 1)
    down = select(
        maximum(abs(peak), temperature) > huge, 0.25, select(row.heat.moderator > 1, lift, 1)
    )
    # Where the cooling overflows, the entries are so far apart that any large one does.
    cooling = minimum(2.0**fmt.bias, 1 / (temperature * down))
    below = select(peak > -INF, 0 - peak * down, 0)
    return Logarithms(
        down, below, cooling, 0 - defined(row, split.top + split.others.high, over_top.value)
    )

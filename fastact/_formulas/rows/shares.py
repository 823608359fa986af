"""Probabilities and their logarithms, as several functions need them."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import coefficients
from ..elementary import INF, LN2, NAN, exponent_field, polynomial
from ..graph import Expr, bits, equal, fma, maximum, minimum, real, select
from .frames import Frame, Heat, one_term, shift, term, term_error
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


def log_over_top(split: Split, top_error: Expr | None = None) -> Sum:
    """log(total / top), as k ln 2 + 2 atanh(s), where s compares the total with top 2^k.

    With the top's error it takes back its own roundings too.
    """
    fmt, others = split.top.fmt, split.others.value
    top = maximum(1, split.top)  # Only a row with no terms has less.
    octaves = (bits(top + others) - bits(top) + 2 ** (fmt.mantissa - 1)) & -(2**fmt.mantissa)
    nearest = real(bits(top) + octaves)
    excess = split.others.high - (nearest - top)
    half = (excess + split.others.low) * 0.5
    twice = (excess + split.others.low) / (nearest + half)
    square = twice * twice
    series = [c / 2 ** (2 * k + 3) for k, c in enumerate(coefficients.ATANH_FIFTH[fmt.bits])]
    whole, (ln2, ln2_low) = exponent_field(octaves, fmt.bias), coefficients.LN2[fmt.bits]
    high, low = fma(whole, LN2, twice), twice * square * polynomial(square, series)
    if top_error is None:
        return Sum(high, low)
    missed = fma(-twice, half, fma(-twice, nearest, excess)) + split.others.low
    low = low + fma(-top_error, others / top, missed) / (nearest + half)
    return Sum(high, low + fma(whole, ln2_low, fma(whole, ln2, -high) + twice))


def log_of_total(row: Row, split: Split) -> Expr:
    """A negative peak may cancel half of the logarithm, which doubles every error in it."""
    heat, peak = row.heat, row.survey.peak
    over_top = log_over_top(split, term_error(heat, row.frame, shift(heat, row.frame, peak)))
    return (peak / heat.temperature + row.log_weight + over_top.high) + over_top.low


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


def logarithms(row: Row, split: Split) -> Logarithms:
    peak, temperature = row.survey.peak, row.heat.temperature
    fmt = peak.fmt
    huge, lift = 2.0 ** (fmt.bias - fmt.mantissa - 4), 2.0 ** (fmt.mantissa + 1)
    down = select(
        maximum(abs(peak), temperature) > huge, 0.25, select(row.heat.moderator > 1, lift, 1)
    )
    # Where the cooling overflows, the entries are so far apart that any large one does.
    cooling = minimum(2.0**fmt.bias, 1 / (temperature * down))
    below = select(peak > -INF, 0 - peak * down, 0)
    shortfall = 0 - defined(row, split.top + split.others.high, log_over_top(split).value)
    return Logarithms(down, below, cooling, shortfall)

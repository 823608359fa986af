"""Σ b e^z, for weights of any sign and size.

A huge weight lifts a tiny exponential, so a term is carried as m 2^n, and the sum follows its
leading term.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..elementary import INF, NAN, expm1_reduced, headroom, log, power_of_two, rounder
from ..graph import Expr, Format, constant, equal, fma, maximum, minimum, select
from ..piecewise import zero_or_nan
from .frames import Frame, Heat, Ratio, exponent_of, one_term, remainder, shift
from .gradients import Spread, spread, spread_over
from .program import Conclusion, Program, Row, Summariser
from .shares import Inverse
from .sums import Sum, two_sum

Terms = Sequence[tuple[Expr, ...]]


def _below(n: Expr, leader: Expr) -> Expr:
    """2^(headroom + n - leader), and 0 beyond the range that is kept."""
    fmt = n.fmt
    # -inf less -inf would set a flag, which NumPy reports after a user's gufunc.
    gap = select(equal(n, leader), 0, n - maximum(-(2.0**fmt.bias), leader))
    return power_of_two(maximum(gap + headroom(fmt), -fmt.bias))


class _Leading(NamedTuple):
    """The term (m + error) 2^n with the largest n, and the rest in units of 2^(n - headroom)."""

    m: Expr
    error: Expr
    n: Expr
    others: Sum

    @staticmethod
    def start(fmt: Format) -> "_Leading":
        zero = constant(0, fmt)
        return _Leading(zero, zero, constant(-INF, fmt), Sum.start(fmt))

    @property
    def total(self) -> Sum:
        one = one_term(self.m.fmt)
        plain = self.m * one + self.others.high
        high, low = two_sum(*self.others.fold(Sum(self.m * one, self.error * one)))
        return Sum(select(abs(plain) < INF, high, plain), select(abs(plain) < INF, low, 0))

    def _take(self, m: Expr, error: Expr, n: Expr, more: Sum | None = None) -> "_Leading":
        n = select(equal(m, 0), -INF, n)
        leads, lowered = n > self.n, 1 / one_term(m.fmt)
        pairs = list(zip((m, error, n), self[:3], strict=True))
        first = [select(leads, new, old) for new, old in pairs]
        second = [select(leads, old, new) for new, old in pairs]
        factor = _below(second[2], first[2])

        def rescaled(others: Sum, trails: Expr) -> Sum:
            return Sum(*(select(trails, part * lowered * factor, part) for part in others))

        others = rescaled(self.others, leads).fold(Sum(second[0] * factor, second[1] * factor))
        others = others.fold(rescaled(more, ~leads)) if more else others
        return _Leading(first[0], first[1], first[2], others)

    def add(self, *columns: Sequence[Expr]) -> "_Leading":
        total = self
        for m, error, n in zip(*columns, strict=True):
            total = total._take(m, error, n)
        return total

    def fold(self, other: "_Leading") -> "_Leading":
        return self._take(*other)

    def close(self) -> "_Leading":
        return self

    def reframed(self, ratio: Ratio) -> "_Leading":
        others = self.others.times(lambda part: part * ratio.mantissa)
        m, error = self.m * ratio.mantissa, self.error * ratio.mantissa
        return _Leading(m, error, self.n + ratio.exponent, others)


def _height(z: Expr, b: Expr) -> Expr:
    return select(equal(b, 0), -INF, z)


def _wide_term(heat: Heat, frame: Frame, z: Expr, b: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (m, error, n) with b e^z = (m + error) 2^n in the frame, but for its headroom.

    A sum near 1 has a logarithm near 0, which needs more digits of the terms than the table gives.
    """
    fmt = z.fmt
    span, whole = 2 * fmt.bias + fmt.mantissa + 2, rounder(fmt)  # The weights span so many octaves.
    near = maximum(fma(heat.octave_high, span, frame.floor), z)
    n = fma(near, heat.per_octave, whole) - whole
    q = expm1_reduced(remainder(heat, near, n) / (heat.temperature * heat.moderator))
    lift = select(abs(b) < 1, headroom(fmt), 0)
    lifted = b * power_of_two(lift)
    octaves = minimum(exponent_of(lifted), fmt.bias - 1)
    weight, finite = lifted * power_of_two(-octaves), abs(b) < INF
    m, counts = fma(weight, q, weight), ~(equal(b, 0) | equal(z, -INF))
    return (
        select(counts, select(finite, m, b + q), 0),
        select(counts & finite, fma(weight, q, weight - m), 0),
        select(finite, (n - frame.octaves) + (octaves - lift), INF),
    )


def _weighted(heat: Heat, frame: Frame, z: Expr, b: Expr) -> Terms:
    return [_wide_term(heat, frame, z, b)]


def take_log(row: Row, sums: _Leading) -> Conclusion:
    total, rest = sums.total
    exponent = select(abs(sums.n) < INF, sums.n + (row.frame.octaves - headroom(total.fmt)), 0)
    size = log(abs(total), exponent) + select(equal(total, 0), 0, rest / total)
    result = row.frame.origin / row.heat.temperature + size
    sign = select(total > 0, 1, select(total < 0, -1, 0)) + zero_or_nan(result)
    return Conclusion(result=result, sign=sign)


WEIGHTED = Summariser((_Leading.start,), _weighted, "b", _height)


def _weighted_and_tops(heat: Heat, frame: Frame, z: Expr, b: Expr) -> Terms:
    """Under an infinite peak, the second sum counts the entries that are at it."""
    return [*_weighted(heat, frame, z, b), (select(equal(_height(z, b), 0), 1, 0),)]


def _spread(row: Row, sums: _Leading, tops: Sum) -> Conclusion:
    several = equal(row.survey.peak, INF) & (tops.high > 1)
    high = select(equal(sums.m, 0), sums.others.high, select(several, NAN, 1 / sums.total.high))
    state = spread(row, Inverse(high, constant(0, high.fmt)))
    return Conclusion((row.heat, row.frame, sums.n, state))


def _gradient(state: tuple[Heat, Frame, Expr, Spread], z: Expr, b: Expr) -> Expr:
    heat, frame, leader, shares = state
    m, _, n = _wide_term(heat, frame, shift(heat, frame, z), b)
    return spread_over(shares, select(equal(m, 0), 0, m * _below(n, leader)), b)


_COUNTED = Summariser((_Leading.start, Sum.start), _weighted_and_tops, "b", _height)
BACKWARD = (Program(_COUNTED, _spread, _gradient),)

"""Σ b e^z, for weights of any sign and size.

A huge weight lifts a tiny exponential, so a term is carried as m 2^n, and the sum follows its
leading term.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..elementary import INF, NAN, headroom, log, log1p_finite, power_of_two
from ..graph import Expr, Format, constant, equal, fma, maximum, minimum, select
from ..piecewise import zero_or_nan
from .frames import Frame, Heat, Ratio, exponent_of, one_term, shift, wide_exp
from .gradients import Spread, spread, spread_over
from .program import Conclusion, Program, Row, Summariser
from .shares import Inverse
from .sums import Sum

Terms = Sequence[tuple[Expr, ...]]


def _below(n: Expr, leader: Expr) -> Expr:
    """2^(headroom + n - leader), and 0 beyond the range that is kept."""
    fmt = n.fmt
    gap = select(equal(n, leader), 0, n - leader)
    return power_of_two(maximum(gap + headroom(fmt), -fmt.bias))


class _Leading(NamedTuple):
    """The term m 2^n with the largest n, its z and b, and the rest in units of 2^(n - headroom)."""

    m: Expr
    n: Expr
    z: Expr
    b: Expr
    others: Sum

    @staticmethod
    def start(fmt: Format) -> "_Leading":
        zero = constant(0, fmt)
        return _Leading(zero, constant(-INF, fmt), zero, zero, Sum.start(fmt))

    @property
    def total(self) -> Expr:
        leading = self.m * one_term(self.m.fmt)
        plain = leading + self.others.high
        return select(abs(plain) < INF, self.others.add([leading]).value, plain)

    def _take(self, new: Sequence[Expr], more: Sum | None = None) -> "_Leading":
        m, n, z, b = new
        n = select(equal(m, 0), -INF, n)
        leads = n > self.n
        first = [select(leads, *pair) for pair in zip((m, n, z, b), self[:4], strict=True)]
        factor, lowered = _below(select(leads, self.n, n), first[1]), 1 / one_term(m.fmt)

        def rescaled(others: Sum, trails: Expr) -> Sum:
            return Sum(*(select(trails, part * lowered * factor, part) for part in others))

        others = rescaled(self.others, leads)
        if more:
            others = others.fold(rescaled(more, ~leads))
        m, n, z, b = first
        return _Leading(m, n, z, b, others.add([select(leads, self.m, new[0]) * factor]))

    def add(self, *columns: Sequence[Expr]) -> "_Leading":
        total = self
        for new in zip(*columns, strict=True):
            total = total._take(new)
        return total

    def fold(self, other: "_Leading") -> "_Leading":
        return self._take(other[:4], other.others)

    def close(self) -> "_Leading":
        return self

    def reframed(self, ratio: Ratio) -> "_Leading":
        others = self.others.times(lambda part: part * ratio.mantissa)
        return _Leading(self.m * ratio.mantissa, self.n + ratio.exponent, self.z, self.b, others)


def _height(z: Expr, b: Expr) -> Expr:
    return select(equal(b, 0), -INF, z)


def _wide_term(heat: Heat, frame: Frame, z: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Return (m, n) with b e^z = m 2^n in the frame, but for its headroom."""
    fmt = z.fmt
    span = 2 * fmt.bias + fmt.mantissa + 2  # Of the weights, in octaves.
    m, n = wide_exp(heat, maximum(fma(heat.octave_high, span, frame.floor), z))
    lift = select(abs(b) < 1, headroom(fmt), 0)
    lifted = b * power_of_two(lift)
    octaves = minimum(exponent_of(lifted), fmt.bias - 1)
    m = select(equal(b, 0) | equal(z, -INF), 0, m * (lifted * power_of_two(-octaves)))
    return m, select(abs(b) < INF, (n - frame.octaves) + (octaves - lift), INF)


def _weighted(heat: Heat, frame: Frame, z: Expr, b: Expr) -> Terms:
    return [(*_wide_term(heat, frame, z, b), z, b)]


def take_log(row: Row, sums: _Leading) -> Conclusion:
    heat, total = row.heat, sums.total
    fmt = total.fmt
    exponent = select(abs(sums.n) < INF, sums.n + (row.frame.octaves - headroom(fmt)), 0)
    wide = row.frame.origin / heat.temperature + log(abs(total), exponent)
    # A result near 0 has digits that the rounding of the leading term would hide.
    z, rest = (
        sums.z / (heat.temperature * heat.moderator),
        sums.others.value / (sums.m * one_term(fmt)),
    )
    near = (z + log(abs(sums.b))) + log1p_finite(rest)
    result = select(
        equal(row.frame.origin, 0) & (abs(z) < 1) & (abs(rest - 0.75) < 1.25), near, wide
    )
    sign = select(total > 0, 1, select(total < 0, -1, 0)) + zero_or_nan(result)
    return Conclusion(result=result, sign=sign)


WEIGHTED = Summariser((_Leading.start,), _weighted, "b", _height)


def _weighted_and_tops(heat: Heat, frame: Frame, z: Expr, b: Expr) -> Terms:
    """Under an infinite peak, the second sum counts the entries that are at it."""
    return [*_weighted(heat, frame, z, b), (select(equal(_height(z, b), 0), 1, 0),)]


def _spread(row: Row, sums: _Leading, tops: Sum) -> Conclusion:
    several = equal(row.survey.peak, INF) & (tops.high > 1)
    high = select(equal(sums.m, 0), sums.others.high, select(several, NAN, 1 / sums.total))
    state = spread(row, Inverse(high, constant(0, high.fmt)))
    return Conclusion((row.heat, row.frame, sums.n, state))


def _gradient(state: tuple[Heat, Frame, Expr, Spread], z: Expr, b: Expr) -> Expr:
    heat, frame, leader, shares = state
    m, n = _wide_term(heat, frame, shift(heat, frame, z), b)
    return spread_over(shares, select(equal(m, 0), 0, m * _below(n, leader)), b)


_COUNTED = Summariser((_Leading.start, Sum.start), _weighted_and_tops, "b", _height)
BACKWARD = (Program(_COUNTED, _spread, _gradient),)

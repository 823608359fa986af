"""A row's mean and spread, and the norms and gradients that follow from them.

The sums are of d = x scale - pivot. The first try has d = x, and serves most rows. If its squares
are too near either end of the range, the next has a power of two as its scale. If the mean is more
than half the standard deviation, the next has the mean as its pivot, so that nothing cancels.

Errors, in units u of one rounding. A sum is off by 3u of its terms' magnitudes, and the squares add
one. With mean^2 <= variance / 4, the variance is then off by 4 (5/4) + 3 (9/8) + 3/4 < 9.2u, and
its inverse root, which is rounded once, by 5.6u. Where d is rounded the mean is near 0, and that
comes to 4u and d's own one. The last two steps add 2u, and the mean is off by 6u of the standard
deviation. So a centred norm is within 8u, and one with no mean within 5u.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..elementary import INF, NAN, clamp, power_of_two
from ..graph import Expr, Format, constant, equal, fma, maximum, minimum, select, sqrt
from .frames import Heat, exponent_of
from .program import Conclusion, Program, Refiner, Row, Summariser, Summary
from .sums import Sum, two_sum


class SumOfProducts(NamedTuple):
    """A quicker Sum. It loses a rounding of each group that is larger than the sum so far."""

    high: Expr
    low: Expr

    @staticmethod
    def start(fmt: Format) -> "SumOfProducts":
        return SumOfProducts(*Sum.start(fmt))

    def add(self, terms: Sequence[Expr], factors: Sequence[Expr] = ()) -> "SumOfProducts":
        if factors:
            a, b = terms, factors
            terms = [fma(a[k], b[k], a[k + 1] * b[k + 1]) for k in range(0, len(a), 2)]
        return SumOfProducts(*self.close().add_alike(terms))

    def fold(self, other: "SumOfProducts") -> "SumOfProducts":
        return SumOfProducts(*self.close().fold(other.close()))

    def close(self) -> Sum:
        return Sum(*self)


class _Frame(NamedTuple):
    #: It is 0 in a row with an infinity, which then counts as 1: that gives the limit.
    scale: Expr
    pivot: Expr
    #: Multiplies both grad and the weight, so that their sums cannot overflow.
    shrink: Expr
    length: Expr


class _Totals(NamedTuple):
    """Σ d^2, Σ d, Σ u d and Σ u, for u = grad weight. Those that a program lacks are None."""

    squares: Sum
    entries: Sum | None = None
    products: Sum | None = None
    grads: Sum | None = None


def _named(centred: bool, totals: Sequence[Sum]) -> _Totals:
    names = _Totals._fields[:: 1 if centred else 2]
    return _Totals(**dict(zip(names, totals, strict=False)))


def _power(fmt: Format, exponent: int) -> float:
    """2^exponent in float32, and as far into the range in float64."""
    return 2.0 ** (exponent * (fmt.bias + 1) // 128)


def _start(length: Expr) -> _Frame:
    one = constant(1, length.fmt)
    return _Frame(one, constant(0, length.fmt), one, length)


def _shift(frame: _Frame, z: Expr, w: Expr, *weight: Expr) -> Sequence[Expr]:
    d = fma(z, frame.scale, -frame.pivot)
    d = select(equal(d, d), d, clamp(z, -1, 1))
    return (d, w * frame.shrink, weight[0] * frame.shrink) if weight else (d, w)


def _terms(
    centred: bool, heat: Heat, frame: object, d: Expr, w: Expr, *weight: Expr
) -> list[tuple[Expr, ...]]:
    factors = [d, w * weight[0]] if weight else [d]
    return [term for a in factors for term in [(a, d), (a,)][: 1 + centred]]


def _is_blank(totals: _Totals) -> Expr:
    """Whether every d is 0, or too small to have a square."""
    none = equal(totals.squares.high, 0)
    return none & equal(totals.entries.value, 0) if totals.entries else none


def _rescaled(eps: Expr, frame: _Frame, totals: _Totals) -> Expr:
    """The scale is settled before there is a pivot. It never takes eps out of range."""
    fmt, squares, scale = eps.fmt, totals.squares.high, frame.scale
    least, whole = _power(fmt, -100), 1.5 * 2.0**fmt.mantissa

    def inverse_root(x: Expr) -> Expr:
        return power_of_two(fma(exponent_of(x), -0.5, whole) - whole)

    most = select(eps > 0, inverse_root(eps) * _power(fmt, 48), INF)
    better = clamp(scale * inverse_root(squares), least, clamp(most, 1, 2.0 ** (fmt.bias - 1)))
    better = select((squares < INF) | (scale > least), better, 0)
    serves = (squares > _power(fmt, -30)) & (squares < _power(fmt, 80))
    negligible = _is_blank(totals) & (eps > _power(fmt, -60))
    return select(serves | negligible | ~equal(frame.pivot, 0) | equal(scale, 0), scale, better)


def _refine(centred: bool, heat: Heat, frame: _Frame, *sums: Sum) -> _Frame:
    fmt, totals = frame.scale.fmt, _named(centred, sums)
    scale, pivot, shrink = _rescaled(heat.temperature, frame, totals), frame.pivot, frame.shrink
    settled, squares = equal(scale, frame.scale) & (scale > 0), totals.squares.high
    if totals.entries:
        total = totals.entries.value
        mean = total / frame.length
        far = (mean * total * 5 > squares) | (squares < _power(fmt, -100))
        pivot = select(settled & far, pivot + mean, pivot)
    if totals.products:
        size = abs(totals.products.value)
        size = fma(abs(totals.grads.value), _power(fmt, 26), size) if totals.grads else size
        large = ~(size < _power(fmt, 90)) & (shrink > _power(fmt, -96))
        shrink = select(large & equal(scale, frame.scale), shrink * _power(fmt, -32), shrink)
    return _Frame(scale, pivot, shrink, frame.length)


def _product(a: Sum, b: Sum) -> Sum:
    high = a.high * b.high
    return Sum(high, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -high))))


def _moved(summary: Summary, centred: bool, frame: _Frame, scale: Expr) -> list[Sum]:
    """Its sums in another frame. `scale` is the ratio of the two scales."""
    own, totals = _Frame._make(summary.survey), _named(centred, summary.totals)
    shrink = frame.shrink / own.shrink

    def scaled(total: Sum, *factors: Expr) -> Sum:
        for factor in factors:
            total = Sum(total.high * factor, total.low * factor)
        return total

    moved = [scaled(totals.squares, scale, scale)]
    if totals.entries:
        step, entries = two_sum(own.pivot * scale, -frame.pivot), scaled(totals.entries, scale)
        after = entries.fold(_product(step, Sum(own.length, constant(0, scale.fmt))))
        moved = [moved[0].fold(_product(step, entries.fold(after))), after]
    if totals.products:
        moved.append(scaled(totals.products, shrink, shrink, scale))
    if totals.grads:
        grads = scaled(totals.grads, shrink, shrink)
        moved[-1:] = moved[-1].fold(_product(step, grads)), grads
    return moved


def _merge(centred: bool, *summaries: Summary) -> tuple[_Frame, list[Sum]]:
    """The smaller scale, unless its piece is all zeros, and the mean of both as the pivot."""
    a, b = frames = [_Frame._make(summary.survey) for summary in summaries]
    totals = [_named(centred, summary.totals) for summary in summaries]
    blank = [_is_blank(t) & equal(f.pivot, 0) for f, t in zip(frames, totals, strict=True)]
    scale = minimum(
        select(blank[0], maximum(a.scale, b.scale), a.scale), select(blank[1], INF, b.scale)
    )
    ratios = [select(equal(own.scale, scale), 1, scale / own.scale) for own in frames]
    length, pivot = a.length + b.length, a.pivot
    if centred:
        first, second = (
            (own.pivot + total.entries.value / own.length) * ratio  # type: ignore[union-attr]
            for own, total, ratio in zip(frames, totals, ratios, strict=True)
        )
        pivot = select(scale > 0, fma(second - first, b.length / length, first), 0)
    frame = _Frame(scale, pivot, minimum(a.shrink, b.shrink), length)
    moved = [_moved(s, centred, frame, ratio) for s, ratio in zip(summaries, ratios, strict=True)]
    return frame, [two_sum(*x.fold(y)) for x, y in zip(*moved, strict=True)]


class _Standard(NamedTuple):
    """An entry's norm is d slope + offset."""

    frame: _Frame
    slope: Expr
    offset: Expr

    def of(self, d: Expr) -> Expr:
        return fma(d, self.slope, self.offset)


def _standard(row: Row, totals: _Totals) -> tuple[_Standard, Expr, Expr]:
    """Return it with the mean of d, and with what takes the slope to the units of x."""
    frame, (high, low) = _Frame._make(row.survey), totals.squares
    share, mean = 1 / frame.length, constant(0, high.fmt)
    if totals.entries:
        mean = totals.entries.value / frame.length
        low = fma(-mean, totals.entries.value, low)
    rough = (high + low) * share
    rest = (fma(-rough, frame.length, high) + low) * share
    # A constant row has only eps, which must not underflow.
    unit = select(equal(rough, 0), maximum(1, frame.scale), frame.scale)
    total, lost = two_sum(rough, row.heat.temperature * unit * unit)
    guess = 1 / sqrt(total)
    root = guess * total
    error = fma(-root, guess, 1) - fma(guess, rest + lost, fma(guess, total, -root)) * guess
    slope = fma(guess * 0.5, error, guess)
    slope = select((frame.scale > 0) | equal(high, 1), slope, NAN)  # Two infinities have no limit.
    offset = -mean * slope if totals.entries else constant(-0.0, high.fmt)
    return _Standard(frame, slope, offset), mean, unit


def _conclude(centred: bool, row: Row, *sums: Sum) -> Conclusion:
    return Conclusion(_standard(row, _named(centred, sums))[0])


def _conclude_factors(centred: bool, row: Row, *sums: Sum) -> Conclusion:
    """A mean of three standard deviations is rounded by 3u of one."""
    totals = _named(centred, sums)
    standard, mean, _ = _standard(row, totals)
    frame, spread = standard.frame, totals.squares.value
    centre = frame.pivot + mean
    near = (centre * centre * frame.length < 9 * spread) | (equal(spread, 0) & equal(mean, 0))
    slope = select(equal(frame.scale, 1) & near, standard.slope, NAN)
    return Conclusion(standard, slope, -centre if centred else None)


def _norm(state: _Standard, d: Expr, w: Expr, weight: Expr, bias: Expr | float = -0.0) -> Expr:
    return fma(state.of(d), weight, bias)


def _shifted_norm(state: _Standard, z: Expr, w: Expr, *extras: Expr) -> Expr:
    return _norm(state, *_shift(state.frame, z, w), *extras)


class _Slopes(NamedTuple):
    """An entry's gradient is (u - level - norm tilt) first second."""

    standard: _Standard
    level: Expr
    tilt: Expr
    first: Expr
    second: Expr


def _conclude_backward(centred: bool, row: Row, *sums: Sum) -> Conclusion:
    totals = _named(centred, sums)
    standard, mean, unit = _standard(row, totals)
    assert totals.products
    frame, slope, fmt = standard.frame, standard.slope, mean.fmt
    products, level = totals.products.value, constant(0, fmt)
    if totals.grads:
        products, level = (
            fma(-mean, totals.grads.value, products),
            totals.grads.value / frame.length,
        )
    # slope unit / shrink^2 may be out of range, where the gradient is not.
    own, limit = exponent_of(slope), fmt.bias - 1
    exponent = own + exponent_of(unit) - 2 * exponent_of(frame.shrink)
    head = clamp(exponent, -limit, limit)
    first = slope * power_of_two(-own) * power_of_two(head)
    second = select(unit > 0, power_of_two(minimum(exponent - head, limit)), 0)
    tilt = products / frame.length * slope
    return Conclusion(_Slopes(standard, level, tilt, first, second))


def _gradient(state: _Slopes, d: Expr, grad: Expr, weight: Expr) -> Expr:
    return fma(state.standard.of(d), -state.tilt, grad * weight - state.level) * state.first


def _shifted_gradient(state: _Slopes, *entry: Expr) -> Expr:
    return _gradient(state, *_shift(state.standard.frame, *entry)) * state.second


def programs(centred: bool) -> tuple[tuple[Program], tuple[Program]]:
    """Return a norm's FORWARD and BACKWARD. One that is not centred has no mean, and no bias."""
    refiner = Refiner(_start, partial(_refine, centred), _shift, partial(_merge, centred))
    sums = (SumOfProducts.start,) * (1 + centred)
    spread = Summariser(sums, partial(_terms, centred), height=None, refiner=refiner)
    forward = Program(
        spread,
        partial(_conclude, centred),
        _shifted_norm,
        finish_usual=_norm,
        extras=("b", "bias")[: 1 + centred],
    )
    backward = Program(
        spread._replace(sums=sums * 2, partner="grad", extras=("b",)),
        partial(_conclude_backward, centred),
        _shifted_gradient,
        finish_usual=_gradient,
        extras=("b",),
    )
    return (forward,), (backward,)


def factors(centred: bool) -> Program:
    """It has a finish only so as to share the forward pass's loops."""
    (forward,), _ = programs(centred)
    return forward._replace(conclude=partial(_conclude_factors, centred))

"""Exponentials relative to a peak, and sums of them."""

from .. import coefficients
from ..elementary import INF, LN2, LOG2E, Reduced, paired_polynomial, reduce, rounder
from ..graph import Expr, Format, equal, fma, maximum, select
from ..rows.sums import two_sum

#: Terms that must keep their digits below the normal range are carried times 2^ROOM. That leaves
#: float32 enough for the reciprocal of a sum of 2^36.
ROOM = 90
ONE = 2.0**ROOM


def power(reduced: Reduced) -> Expr:
    """The exponential, if it is normal. The loops around it wait on the length of its chain."""
    r, scale = reduced.r, reduced.scale
    tail = paired_polynomial(r, coefficients.EXPM1[r.fmt.bits])
    return fma(fma(r * r, tail, r), scale, scale)


def term(x: Expr, peak: Expr, room: int = 0) -> Expr:
    """e^(x - peak) 2^room, or 0 below the normal range. An infinite peak has a term of 2^room."""
    gap, low = two_sum(x, -peak)
    floor = -(x.fmt.bias + room) * LN2  # There the scale's bits are those of 0.
    low = select(gap > floor, low, 0)
    return power(reduce(select(equal(x, peak), 0, maximum(floor, gap)), room, low))


def plain_reach(fmt: Format) -> float:
    """Up to this |x|, e^x is normal, and a sum of 2^36 of them is finite."""
    return (fmt.bias - 40) * LN2


def plain_term(x: Expr, magic: Expr | None = None) -> Expr:
    return power(reduce(x, magic=magic))


def framed_term(x: Expr, peak: Expr) -> Expr:
    """`plain_term` times a power of two that brings the peak's near ONE, for any x.

    Only a peak so large that this is exact is subtracted. An infinite one has a term of ONE.
    """
    moderate, magic = abs(peak) < 2048, rounder(x.fmt)
    level = select(moderate, peak, 0)
    z = select(equal(x, peak), level, x - select(moderate, 0, peak))
    octaves = fma(level, LOG2E, magic) - magic
    floor = fma(octaves, LN2, -(x.fmt.bias + ROOM) * LN2)  # There the scale's bits are those of 0.
    return plain_term(maximum(floor, z), (magic + ROOM) - octaves)


def add(high: Expr, low: Expr, addend: Expr) -> tuple[Expr, Expr]:
    """Add to a sum that keeps its rounding errors in `low`."""
    total, error = two_sum(high, addend)
    return total, low + error


def scale_and_add(high: Expr, low: Expr, factor: Expr, addend: Expr) -> tuple[Expr, Expr]:
    total, error = two_sum(high * factor, addend)
    return total, fma(low, factor, error)


def value_of(high: Expr, low: Expr) -> Expr:
    """The error of an infinite sum is NaN."""
    return select(abs(high) < INF, high + low, high)

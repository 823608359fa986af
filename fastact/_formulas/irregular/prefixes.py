"""logcumsumexp. The sum of a prefix is e^base (high + low).

The base moves up to an entry that is more than 1 above it. So no term overflows, and the rounding
of each move has shrunk by a factor of e before the next, however slowly the row rises.
"""

from ..elementary import (
    INF,
    LN2,
    LOG2E,
    NAN,
    exp_ratio,
    power_of_two,
    reduce_roughly,
    rough_log,
    rounder,
    split_for_log,
    tiny_product,
)
from ..graph import Expr, constant, equal, fma, maximum, select
from .terms import ROOM, scale_and_add, term, value_of


def move(base: Expr, x: Expr) -> tuple[Expr]:
    return (select(x > base + 1, x, base),)


def _factors(base: Expr, x: Expr, room: int = 0) -> tuple[Expr, Expr, Expr]:
    """Return the new base, and the factors of the old sum and of x. One of the two is always 1."""
    moves = x > base + 1
    after = select(moves, x, base)
    other = term(select(moves, base, x), after, room)
    other = tiny_product(other, 2.0**-room) if room else other
    return after, select(moves, other, 1), select(moves, 1, other)


def take(base: Expr, high: Expr, low: Expr, x: Expr) -> tuple[Expr, ...]:
    after, old, new = _factors(base, x)
    return after, *scale_and_add(high, low, old, new)


def merge(base: Expr, high: Expr, low: Expr, its_base: Expr, its_sum: Expr) -> tuple[Expr, ...]:
    """Take a whole piece of the row."""
    after, old, new = _factors(base, its_base)
    return after, *scale_and_add(high, low, old, new * its_sum)


def logarithm(base: Expr, high: Expr, low: Expr) -> tuple[Expr]:
    return (fma(high, 0, base) + rough_log(*split_for_log(high + low)),)  # The product keeps a NaN.


# Most pieces of a row rise so little that one power of two, their frame, suits all their sums.
# That takes half the work, and the sums can be made before those of the earlier pieces are known.


def _frame(x: Expr) -> Expr:
    return fma(x, LOG2E, rounder(x.fmt)) - rounder(x.fmt)


def _is_moderate(x: Expr) -> Expr:
    return abs(x) < 2.0 ** (x.fmt.mantissa - 6)


def _reach(x: Expr) -> float:
    """How far an entry may lie from the frame, with room for a sum."""
    return (x.fmt.bias - 10) * LN2


def _growth(r: Expr) -> Expr:
    above, below = exp_ratio(r)
    return above / below


def _framed(x: Expr, magic: Expr) -> Expr:
    """e^x / 2^frame, where `magic` is the rounder less the frame.

    ln 2 has one part, as in the logarithm that follows, which takes its error back.
    """
    reduced = reduce_roughly(x, magic=magic)
    return _growth(reduced.r) * reduced.scale


def _magic_and_floor(x: Expr) -> tuple[Expr, Expr]:
    """Under the floor, an entry no longer counts beside x."""
    return rounder(x.fmt) - _frame(x), x - _reach(x) / 2


def open_piece(first: Expr) -> tuple[Expr, ...]:
    """Return its first entry, its magic number and floor, and two empty states."""
    empty = tuple(constant(value, first.fmt) for value in (-INF, 0, 0))
    return first, *_magic_and_floor(first), *empty, *empty


# The exponential and the logarithm each take two sweeps: a CPU overlaps only short chains.


def quick_reduce(peak: Expr, magic: Expr, floor: Expr, x: Expr) -> tuple[Expr, ...]:
    reduced = reduce_roughly(maximum(floor, x), magic=magic)
    return maximum(x, peak), reduced.r, reduced.scale


def quick_take(total: Expr, lost: Expr, r: Expr, scale: Expr) -> tuple[Expr, ...]:
    """A step of Kahan's sum. The last result is for `quick_split`."""
    addend = fma(_growth(r), scale, lost)
    after = total + addend
    return after, addend - (after - total), after


def _suits(first: Expr, peak: Expr) -> Expr:
    return _is_moderate(first) & (peak - first < _reach(first))


def close_piece(peak: Expr, total: Expr, magic: Expr, first: Expr) -> tuple[Expr]:
    """Return the piece's sum with its peak as the base, or NaN if the frame did not suit."""
    return (select(_suits(first, peak), total / _framed(peak, magic), NAN),)


def join(base: Expr, total: Expr, first: Expr, peak: Expr, closed: Expr) -> tuple[Expr, ...]:
    """Return a frame for a piece and all before it, the piece's factor, and the earlier sum.

    That sum is NaN if there is no such frame.
    """
    top = maximum(base, first)
    frame, (magic, floor) = _frame(top), _magic_and_floor(top)
    factor = power_of_two(maximum(_frame(first) - frame, -first.fmt.bias))
    earlier = total * _framed(maximum(floor - _reach(top) / 4, base), magic)
    suits = _is_moderate(top) & ((top - first < _reach(top)) | (peak < floor))
    return frame, factor, select(suits, fma(closed, 0, earlier), NAN)


def join_nothing(first: Expr, peak: Expr, total: Expr) -> tuple[Expr, ...]:
    """The same for a piece that is a whole row."""
    return _frame(first), constant(1, first.fmt), select(_suits(first, peak), total * 0, NAN)


def quick_split(frame: Expr, factor: Expr, earlier: Expr, total: Expr) -> tuple[Expr, Expr]:
    k, s = split_for_log(fma(total, factor, earlier))
    return k + frame, s


def quick_logarithm(k: Expr, s: Expr) -> tuple[Expr]:
    return (rough_log(k, s),)


# The gradient of entry i is its factor times the sum over j >= i of grad_j / total_j, which is
# carried back from base to base by the factors of the old sums.


def fine_factors(base: Expr, x: Expr) -> tuple[Expr, ...]:
    """They underflow gradually, as a gradient does."""
    return _factors(base, x, ROOM)[1:]


def per_total(grad: Expr, base: Expr, total: Expr) -> tuple[Expr]:
    """A prefix with two entries of +inf has no gradient."""
    share = select(equal(base, INF) & (total > 1), NAN, grad / total)
    return (select(equal(grad, 0), 0, share),)


def gradient(x: Expr, factor: Expr, high: Expr, low: Expr) -> tuple[Expr]:
    owed = value_of(high, low)
    return (select(equal(owed, 0), 0, tiny_product(owed, select(equal(x, -INF), 0, factor))),)

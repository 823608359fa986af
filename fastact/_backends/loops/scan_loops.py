"""logcumsumexp along the middle axis of a contiguous array of shape (outer, length, inner)."""

import functools
from typing import Any

from ..._codegen.llvm import lanes_of
from ..._formulas.elementary import INF
from ..._formulas.graph import F64
from ..._formulas.irregular import prefixes, terms
from .sizes import CHUNK, LINES, MOST_LANES, PIECE, SPAN
from .words import (
    Doubles,
    Int,
    Ints,
    Picked,
    Pointer,
    aligned,
    at,
    format_of,
    inlined,
    lesser,
    mapped,
    splitter,
)


def forward(real: Any) -> Any:
    """Each lane of a vector scans a row, or a piece of one.

    `carried` holds the state of each row between its pieces, if it has several. A piece that its
    frame does not suit is done again with a moving base, which leaves the other lanes as they are.
    """
    fmt = format_of(real)
    reals: Any = Pointer(real)
    lanes = lanes_of(fmt)
    apart = PIECE * lanes
    vector = functools.partial(mapped, fmt=fmt, tail=False)
    open_piece, close_piece = vector(prefixes.open_piece), vector(prefixes.close_piece)
    quick_take, quick_logarithm = vector(prefixes.quick_take), vector(prefixes.quick_logarithm)
    quick_reduce, quick_split = vector(prefixes.quick_reduce), vector(prefixes.quick_split)
    take, logarithm = vector(prefixes.take), vector(prefixes.logarithm)
    join, join_nothing = vector(prefixes.join), vector(prefixes.join_nothing)
    merge, in_two, in_three = inlined(prefixes.merge), splitter(2), splitter(3)

    def loop(
        x: reals,
        out: reals,
        outer: Int,
        length: Int,
        inner: Int,
        reverse: Int,
        carried: Doubles,
        scratch: reals,
        starts: Ints,
    ) -> int:
        scratch = aligned(scratch)
        quick, moving = in_three(scratch, lanes), in_three(at(scratch, 3 * lanes), lanes)
        opened = in_three(at(scratch, 6 * lanes), lanes)
        joined, closed = in_three(at(scratch, 9 * lanes), lanes), at(scratch, 12 * lanes)
        (peaks, totals, lost), (bases, highs, lows) = quick, moving
        (firsts, magics, floors), earlier = opened, joined[2]
        sums, redone = at(scratch, LINES * lanes), at(scratch, LINES * lanes + 2 * apart)
        rows = at(starts, MOST_LANES)
        origin, step = reverse * (length - 1) * inner, (1 - 2 * reverse) * inner
        last = (length - 1) // PIECE
        for k in range(0, 3 * outer * inner * (last > 0), 3):
            carried[k], carried[k + 1], carried[k + 2] = -INF, 0.0, 0.0
        # The lanes keep in step, so the rows' last pieces, which may be shorter, go together.
        for ends in range(last == 0, 2):
            begin, end = ends * last, last + ends
            steps = lesser(PIECE, length - begin * PIECE)
            block, piece, column = 0, begin, 0
            while block < outer:
                used = 0
                while used < lanes and block < outer:
                    starts[used] = block * length * inner + column + origin + piece * PIECE * step
                    rows[used] = block * inner + column
                    used, column = used + 1, column + 1
                    if column == inner:
                        column, piece = 0, piece + 1
                        if piece == end:
                            piece, block = begin, block + 1
                for lane in range(used, lanes):  # A spare lane repeats the first.
                    starts[lane] = starts[0]

                open_piece(lanes, Picked(x, starts), (opened, quick, moving))
                for t in range(steps):
                    given = peaks, magics, floors, Picked(at(x, t * step), starts)
                    quick_reduce(lanes, given, (peaks, in_two(at(sums, t * lanes), apart)))
                for t in range(steps):
                    line = at(sums, t * lanes)
                    quick_take(lanes, (totals, lost, in_two(line, apart)), (totals, lost, line))

                # With several pieces, the first visit is for their sums.
                for visit in range(last == 0, 2):
                    if not visit:
                        close_piece(lanes, (peaks, totals, magics, firsts), closed)
                    elif last:
                        join(lanes, (bases, highs, firsts, peaks, closed), joined)
                    else:
                        join_nothing(lanes, (firsts, peaks, totals), joined)
                    flags = earlier if visit else closed  # NaN asks for the moving base.
                    slow = 0
                    for lane in range(lanes):
                        slow += flags[lane] != flags[lane]
                    for t in range(steps * (slow > 0)):
                        take(lanes, (moving, Picked(at(x, t * step), starts)), moving)
                        if visit:
                            logarithm(lanes, moving, at(redone, t * lanes))
                    if visit:
                        break
                    for lane in range(used):
                        row = at(carried, 3 * rows[lane])
                        base, high, low = row[0], row[1], row[2]
                        its_base, its_sum = peaks[lane], closed[lane]
                        if its_sum != its_sum:
                            its_base, its_sum = bases[lane], highs[lane] + lows[lane]
                        row[0], row[1], row[2] = merge((base, high, low, its_base, its_sum))
                        bases[lane], highs[lane], lows[lane] = base, high + low, 0.0
                    for lane in range(used, lanes):
                        bases[lane], highs[lane], lows[lane] = bases[0], highs[0], 0.0

                for t in range(steps):
                    line = at(sums, t * lanes)
                    quick_split(lanes, (joined, line), in_two(line, apart))
                for t in range(steps):
                    split = in_two(at(sums, t * lanes), apart)
                    quick_logarithm(lanes, split, Picked(at(out, t * step), starts))
                for lane in range(used):
                    if earlier[lane] != earlier[lane]:
                        for t in range(steps):
                            out[starts[lane] + t * step] = redone[t * lanes + lane]
                    elif earlier[lane] == 0:  # The first prefix is exactly its entry.
                        out[starts[lane]] = firsts[lane]
        return 0

    return loop


def backward(real: Any) -> Any:
    """Go up a row and mark the state at each chunk. Then come down it, a chunk at a time."""
    reals: Any = Pointer(real)
    move, scale_and_add = inlined(prefixes.move), inlined(terms.scale_and_add)
    factors = mapped(prefixes.fine_factors, F64, tail=False)
    per_total, gradient = inlined(prefixes.per_total), inlined(prefixes.gradient)
    in_five = splitter(5)

    def loop(
        grad: reals,
        x: reals,
        out: reals,
        outer: Int,
        length: Int,
        inner: Int,
        reverse: Int,
        marks: Doubles,
        scratch: Doubles,
    ) -> int:
        entries, bases, olds, news, totals = in_five(aligned(scratch), SPAN)
        origin, step = reverse * (length - 1) * inner, (1 - 2 * reverse) * inner
        last = (length - 1) // CHUNK
        for row in range(outer * inner):
            marks[0], marks[1], marks[2] = -INF, 0.0, 0.0
            owed, owed_low, factor = 0.0, 0.0, 1.0
            for visit in range(2 * last + 1):
                chunk = lesser(visit, 2 * last - visit)
                start = row // inner * length * inner + row % inner + origin + chunk * CHUNK * step
                count, mark = lesser(CHUNK, length - chunk * CHUNK), at(marks, 3 * chunk)
                base, high, low = mark[0], mark[1], mark[2]
                for i in range(count):
                    entries[i], bases[i] = x[start + i * step], base
                    base = move((base, entries[i]))[0]
                bases[count] = base
                factors(count, (bases, entries), (olds, news))
                for i in range(count):
                    high, low = scale_and_add((high, low, olds[i], news[i]))
                    totals[i] = high + low
                if visit < last:
                    mark[3], mark[4], mark[5] = base, high, low
                    continue
                for i in range(count - 1, -1, -1):
                    share = per_total((grad[start + i * step], bases[i + 1], totals[i]))[0]
                    owed, owed_low = scale_and_add((owed, owed_low, factor, share))
                    out[start + i * step] = gradient((entries[i], news[i], owed, owed_low))[0]
                    factor = olds[i]
        return 0

    return loop

"""The segment functions, along the middle axis of a contiguous array (outer, length, inner).

Segments that lie in runs are finished a few at a time, in the cache. Scattered ones take three
sweeps over the whole array. Either way, the order of a segment's sums depends neither on the other
segments nor on the layout.
"""

from typing import Any, NamedTuple

from numba import types

from ..._formulas.elementary import INF
from ..._formulas.graph import F64, Expr, maximum, select
from ..._formulas.irregular import terms
from ..._formulas.irregular.groups import STEPS, Entry, Steps, Values
from .sizes import CHUNK, MOST_LANES, SPAN
from .words import (
    Double,
    Doubles,
    Int,
    Ints,
    Picked,
    Pointer,
    aligned,
    at,
    copy,
    fill,
    first_if,
    folded,
    format_of,
    greater,
    inlined,
    larger,
    lesser,
    mapped,
    plus,
    splitter,
    spread,
)

#: Sorted ids are passed over this many at a time while they stay the same.
_STRIDE = 32


class _Vectors(NamedTuple):
    """A function's formulas as vector code."""

    summarise: Any
    summarise_plain: Any
    settle: Any
    finish: Any


def _vectors(steps: Steps, working: Any, in_two_parts: bool, tail: bool) -> _Vectors:
    def settle(peak: Expr, grad: Expr, *parts: Expr) -> Values:
        highs, lows = parts[: steps.sums], parts[steps.sums :]
        return steps.settle(
            peak, grad, *(map(terms.value_of, highs, lows) if in_two_parts else highs)
        )

    def finish(*values: Expr) -> Values:
        return (steps.finish(Entry(*values[:4]), *values[4:]),) if steps.finish else ()

    fmt = format_of(working)
    summarise = mapped(lambda *entry: steps.summarise(Entry(*entry)), fmt, tail)
    plain = mapped(lambda *entry: steps.plain(Entry(*entry)) if steps.plain else (), fmt, tail)
    return _Vectors(summarise, plain, mapped(settle, F64, tail), mapped(finish, fmt, tail))


def _steeper(a: Expr, b: Expr) -> Values:
    return (maximum(abs(b), abs(a)),)


def _outlier(a: Expr, b: Expr) -> Values:
    """One that is beyond the plain reach, or NaN, if either is."""
    return (select(abs(b) < terms.plain_reach(b.fmt), a, b),)


def find_offsets(integer: Any) -> Any:
    """Return whether the ids are sorted. If so, `offsets` has gone from zeros to their offsets."""
    integers: Any = Pointer(integer)

    def loop(ids: integers, length: Int, offsets: Ints, segments: Int) -> int:
        for start in range(0, length, CHUNK):
            end = lesser(start + CHUNK, length)
            signs = 0
            for i in range(greater(start, 1), end):
                signs |= ids[i] | (ids[i] - ids[i - 1])
            if (signs < 0) | (ids[end - 1] >= segments):
                return 0
            for first in range(start, end, _STRIDE):
                stop = lesser(first + _STRIDE, end)
                for i in range(stop - 1 if ids[first] == ids[stop - 1] else first, stop):
                    offsets[ids[i] + 1] = i + 1
        end = 0
        for segment in range(1, segments + 1):
            offsets[segment] = end = greater(offsets[segment], end)
        return 1

    return loop


def in_runs(real: Any, name: str) -> Any:
    """A tile is as many whole segments as fit in a chunk, or else one segment of several chunks.

    Each line of `table` has a number for each segment of the tile, and each line of `scratch` one
    for each entry of the chunk. Sweep -1 looks whether the tile is plain, and so needs no peaks.
    """
    steps = STEPS[name]
    sums, states, keeps, steep = steps.sums, steps.states, steps.keeps, steps.steep
    finishes, has_grad = bool(steps.finish), steps.backward
    working = Double if steps.backward else real
    reals: Any = Pointer(real)
    workings: Any = Pointer(working)
    summarise, summarise_plain, settle, finish = _vectors(
        steps, working, in_two_parts=True, tail=False
    )
    fmt = format_of(real)
    move_vector = mapped(lambda x: (x,), fmt, tail=False)
    largest, steepest = folded(larger, fmt, -INF, each=True), folded(_steeper, fmt, 0, each=True)
    total = folded(plus, format_of(working), 0.0, compensated=True, each=True)
    outlier = folded(_outlier, fmt, 0.0)
    has_plain, reach = bool(steps.plain), terms.plain_reach(fmt)
    if_keeps = first_if(keeps)
    add, in_three = inlined(terms.add), splitter(3)
    in_sums, in_parts, in_states = splitter(sums), splitter(2 * sums), splitter(states)

    def loop(
        x: reals,
        grad: reals,
        out: reals,
        offsets: Ints,
        segments: Int,
        outer: Int,
        length: Int,
        inner: Int,
        table: Doubles,
        scratch: workings,
        staged: reals,
        starts: Ints,
    ) -> int:
        peaks, slopes, highs = in_three(aligned(table), SPAN)
        its_peak, its_slope, parts = in_three(aligned(scratch), SPAN)
        staged_x, staged_grad, staged_out = in_three(staged, SPAN)
        lows, following = at(highs, sums * SPAN), at(staged, 3 * SPAN)
        for block in range(outer):
            first = 0
            while first < segments:
                begin, last, limit = offsets[first], first + 1, lesser(first + CHUNK, segments)
                starts[0] = 0
                while last < limit and offsets[last + 1] - begin <= CHUNK:
                    starts[last - first] = offsets[last] - begin
                    last += 1
                tile, entries = last - first, offsets[last] - begin
                for column in range(inner):
                    per_segment = (block * segments + first) * inner + column
                    plain = has_plain
                    for sweep in range(-has_plain, 2 + finishes):
                        skipped = plain & (sweep == 0)
                        for done in range(0, greater(entries, 1) * (1 - skipped), CHUNK):
                            starts[tile] = count = lesser(CHUNK, entries - done)
                            start = (block * length + begin + done) * inner + column
                            own = at(out if keeps and sweep == 2 else x, start)
                            own_grad, own_out = at(grad, start), at(out, start)
                            # Whole vectors are read, which must not pass the array's end.
                            direct = inner == 1 and begin + done + count + MOST_LANES <= length
                            if not direct:
                                copy(count, own, inner, staged_x, 1)
                                copy(count * steep, own_grad, inner, staged_grad, 1)
                                own, own_grad, own_out = staged_x, staged_grad, staged_out
                            entry = own, own_grad, its_peak, its_slope
                            fresh = tile * (done == 0)  # Later chunks share what was spread.
                            # Whole vectors are written too, so what follows has to be put back.
                            writes = sweep >= 2 - keeps
                            move_vector(writes, at(own_out, count), following)

                            if sweep < 0:
                                plain &= abs(outlier(own, count)) < reach
                            elif sweep == 0:
                                peak, slope = peaks[0], slopes[0]
                                largest(own, tile, starts, peaks)
                                if steep:
                                    steepest(own_grad, tile, starts, slopes)
                                if done:
                                    peaks[0] = greater(peaks[0], peak)
                                    slopes[0] = greater(slopes[0], slope)
                            elif sweep == 1:
                                addends = if_keeps(own_out, parts)
                                if plain:
                                    summarise_plain(count, entry, in_sums(addends, SPAN))
                                else:
                                    spread(its_peak, fresh, starts, peaks)
                                    if steep:
                                        spread(its_slope, fresh, starts, slopes)
                                    summarise(count, entry, in_sums(addends, SPAN))
                                for line in range(0, sums * SPAN, SPAN):
                                    high, low = at(highs, line), at(lows, line)
                                    before = high[0], low[0]
                                    total(at(addends, line), tile, starts, high)
                                    fill(low, tile, 0.0)
                                    if done:
                                        high[0], low[0] = add((before[0], before[1], high[0]))
                            else:
                                for line in range(0, states * SPAN, SPAN):
                                    spread(at(parts, line), fresh, starts, at(highs, line))
                                finish(count, (entry, in_states(parts, SPAN)), own_out)
                            move_vector(writes, following, at(own_out, count))
                            if writes and not direct:
                                copy(count, staged_out, 1, at(out, start), inner)
                        if sweep == 1:
                            if has_grad and not steep:
                                copy(tile, at(grad, per_segment), inner, staged_grad, 1)
                            if plain:
                                fill(peaks, tile, 0.0)
                            given = peaks, staged_grad, in_parts(highs, SPAN)
                            settle(tile, given, in_states(highs, SPAN))
                            if not finishes:
                                copy(tile, highs, 1, at(out, per_segment), inner)
                first = last
        return 0

    return loop


def scattered(real: Any, name: str, integer: str) -> Any:
    """Each pair of a segment and an inner position has a slot in every line of `table`."""
    steps = STEPS[name]
    sums, keeps, steep, finishes = steps.sums, steps.keeps, steps.steep, bool(steps.finish)
    working = Double if steps.backward else real
    reals: Any = Pointer(real)
    workings: Any = Pointer(working)
    integers: Any = Pointer(getattr(types, integer))
    compensated = working == Double  # float64 has digits to spare for a sum of float32.
    summarise, summarise_plain, settle, finish = _vectors(steps, working, compensated, tail=True)
    has_plain, reach = bool(steps.plain), terms.plain_reach(format_of(real))
    add, in_two = inlined(terms.add), splitter(2)
    if_keeps, if_finishes = first_if(keeps), first_if(finishes)
    in_sums, in_parts, in_states = splitter(sums), splitter(2 * sums), splitter(steps.states)

    def loop(
        x: reals,
        grad: reals,
        out: reals,
        ids: integers,
        segments: Int,
        outer: Int,
        length: Int,
        inner: Int,
        table: Doubles,
        scratch: workings,
        widened: integers,
    ) -> int:
        size, entries = segments * inner, length * inner
        largest = in_two(table, size)
        peaks, slopes = largest
        highs = at(table, (1 + steep) * size)
        lows = at(highs, sums * size)
        for _ in range(outer):
            plain = has_plain
            for i in range(entries * has_plain):
                plain &= abs(x[i]) < reach
            for slot in range(size):
                peaks[slot] = 0.0 if plain else -INF
            for slot in range((steep + sums + sums * compensated) * size):
                slopes[slot] = 0.0
            for sweep in range(plain, 2 + finishes):
                for start in range(0, entries, CHUNK):
                    count, slots = lesser(CHUNK, entries - start), at(ids, start)
                    if inner > 1:
                        row, column, slots = start // inner, start % inner, widened
                        for i in range(count):
                            slots[i] = ids[row] * inner + column
                            column += 1
                            if column == inner:
                                row, column = row + 1, 0
                    own, own_grad, own_out = at(x, start), at(grad, start), at(out, start)
                    if sweep == 0:
                        for i in range(count):
                            slot = slots[i]
                            peaks[slot] = greater(own[i], peaks[slot])
                            if steep:
                                slopes[slot] = greater(
                                    greater(own_grad[i], -own_grad[i]), slopes[slot]
                                )
                    elif sweep == 1:
                        parts = if_keeps(own_out, scratch)
                        entry = own, own_grad, Picked(largest, slots)
                        if plain:
                            summarise_plain(count, entry, in_sums(parts, SPAN))
                        else:
                            summarise(count, entry, in_sums(parts, SPAN))
                        for i in range(count):
                            for k in range(sums):
                                slot, addend = k * size + slots[i], parts[k * SPAN + i]
                                if compensated:
                                    highs[slot], lows[slot] = add((highs[slot], lows[slot], addend))
                                else:
                                    highs[slot] += addend
                    else:
                        state = Picked((largest, in_states(highs, size)), slots)
                        finish(count, (own_out if keeps else own, own_grad, state), own_out)
                if sweep == 1:
                    given = peaks, grad, in_parts(highs, size)
                    settle(size, given, if_finishes(in_states(highs, size), out))
            x = at(x, entries)
            grad, out = at(grad, entries if steep else size), at(out, entries if finishes else size)
        return 0

    return loop

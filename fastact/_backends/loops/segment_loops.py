"""The segment functions, along the middle axis of a contiguous array (outer, length, inner).

Segments that lie in runs are finished a few at a time, in the cache. Scattered ones take three
sweeps over the whole array. Either way, the order of a segment's sums depends neither on the other
segments nor on the layout.
"""

from typing import Any, NamedTuple

from numba import types

from ..._formulas.elementary import INF
from ..._formulas.graph import F64, Expr, maximum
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
)

#: Sorted ids are passed over this many at a time while they stay the same.
_STRIDE = 32


class _Vectors(NamedTuple):
    """A function's formulas as vector code."""

    summarise: Any
    settle: Any
    finish: Any


def _vectors(steps: Steps, working: Any, in_two_parts: bool) -> _Vectors:
    def settle(peak: Expr, grad: Expr, *parts: Expr) -> Values:
        highs, lows = parts[: steps.sums], parts[steps.sums :]
        return steps.settle(
            peak, grad, *(map(terms.value_of, highs, lows) if in_two_parts else highs)
        )

    def finish(*values: Expr) -> Values:
        return (steps.finish(Entry(*values[:4]), *values[4:]),) if steps.finish else ()

    fmt = format_of(working)
    summarise = mapped(lambda *entry: steps.summarise(Entry(*entry)), fmt)
    return _Vectors(summarise, mapped(settle, F64), mapped(finish, fmt))


def _steeper(a: Expr, b: Expr) -> Values:
    return (maximum(abs(b), abs(a)),)


def find_offsets(integer: Any) -> Any:
    """Return whether the ids are sorted. If so, `offsets` has gone from zeros to their offsets."""
    integers: Any = Pointer(integer)

    def loop(ids: integers, length: Int, offsets: Ints, segments: Int) -> int:
        for start in range(0, length, CHUNK):
            end = lesser(start + CHUNK, length)
            falls = ids[end - 1] >= segments
            for i in range(greater(start, 1), end):
                falls |= ids[i] < ids[i - 1]
            if falls:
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
    for each entry of the chunk.
    """
    steps = STEPS[name]
    sums, states, keeps, steep = steps.sums, steps.states, steps.keeps, steps.steep
    finishes, has_grad = bool(steps.finish), steps.backward
    working = Double if steps.backward else real
    reals: Any = Pointer(real)
    workings: Any = Pointer(working)
    summarise, settle, finish = _vectors(steps, working, in_two_parts=True)
    largest, steepest = folded(larger, format_of(real), -INF), folded(_steeper, format_of(real), 0)
    total = folded(plus, format_of(working), 0.0, compensated=True)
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
        lows = at(highs, sums * SPAN)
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
                    for sweep in range(2 + finishes):
                        for done in range(0, greater(entries, 1), CHUNK):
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

                            if sweep == 0:
                                # A long segment's peak is known only at its last chunk.
                                ends = done + count == entries
                                spread = (CHUNK if ends else 1) * (entries > CHUNK)
                                for s in range(tile):
                                    i, n = starts[s], starts[s + 1] - starts[s]
                                    peak = largest(at(own, i), n)
                                    peaks[s] = peak = greater(peak, peaks[s]) if done else peak
                                    fill(at(its_peak, i), spread or n, peak)
                                    if steep:
                                        slope = steepest(at(own_grad, i), n)
                                        slopes[s] = greater(slope, slopes[s]) if done else slope
                                        fill(at(its_slope, i), spread or n, slopes[s])
                            elif sweep == 1:
                                addends = if_keeps(own_out, parts)
                                summarise(count, entry, in_sums(addends, SPAN))
                                for line in range(0, sums * SPAN, SPAN):
                                    high, low = at(highs, line), at(lows, line)
                                    if done:
                                        more = total(at(addends, line), count)
                                        high[0], low[0] = add((high[0], low[0], more))
                                        continue
                                    for s in range(tile):
                                        i, n = starts[s], starts[s + 1] - starts[s]
                                        high[s], low[s] = total(at(addends, line + i), n), 0.0
                            else:
                                for line in range(0, states * SPAN * (done == 0), SPAN):
                                    for s in range(tile):
                                        i, n = starts[s], starts[s + 1] - starts[s]
                                        fill(at(parts, line + i), n, highs[line + s])
                                finish(count, (entry, in_states(parts, SPAN)), own_out)
                            if not direct and sweep >= 2 - keeps:
                                copy(count, staged_out, 1, at(out, start), inner)
                        if sweep == 1:
                            if has_grad and not steep:
                                copy(tile, at(grad, per_segment), inner, staged_grad, 1)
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
    summarise, settle, finish = _vectors(steps, working, compensated)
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
        spread: integers,
    ) -> int:
        size, entries = segments * inner, length * inner
        largest = in_two(table, size)
        peaks, slopes = largest
        highs = at(table, (1 + steep) * size)
        lows = at(highs, sums * size)
        for _ in range(outer):
            for slot in range(size):
                peaks[slot] = -INF
            for slot in range((steep + sums + sums * compensated) * size):
                slopes[slot] = 0.0
            for sweep in range(2 + finishes):
                for start in range(0, entries, CHUNK):
                    count, slots = lesser(CHUNK, entries - start), at(ids, start)
                    if inner > 1:
                        row, column, slots = start // inner, start % inner, spread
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
                        summarise(
                            count, (own, own_grad, Picked(largest, slots)), in_sums(parts, SPAN)
                        )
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

"""One short row at a time, in a user's `@njit` loop."""

import functools
import math
import time
from collections.abc import Iterator

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import Problem, ordinary
from fastact._bench.peers.timing import Entry
from fastact._bench.reference import Array

from ..findings import Finding, Result, bound, each, ratio, table
from ..track import Track

_BY_HAND = "`math.exp` loop"
#: From some lengths of a row to the most time that it may take, over the loop's.
_GOALS = {(2, 3, 4, 5): 1.2, (8,): 1, (32,): 0.5, (64,): 0.4}


def _with_fastact(x: Array, out: Array) -> Array:
    for i in range(len(x)):
        fastact.softmax(x[i], out=out[i])
    return out


def _by_hand(x: Array, out: Array) -> Array:
    rows, length = x.shape
    for i in range(rows):
        peak, total = x[i, 0], x.dtype.type(0)
        for j in range(1, length):
            peak = max(peak, x[i, j])
        for j in range(length):
            out[i, j] = term = math.exp(x[i, j] - peak)
            total += term
        for j in range(length):
            out[i, j] /= total
    return out


def short_rows(track: Track) -> Iterator[Finding]:
    import numba

    numba.njit(lambda: 0)()  # Numba's own start-up.
    loops = {OURS: numba.njit(_with_fastact), _BY_HAND: numba.njit(_by_hand)}
    by_goal: dict[tuple[int, ...], list[Result]] = {lengths: [] for lengths in _GOALS}
    compiling = {}
    for name, dtype in track.pairs(["softmax"]):
        start = time.perf_counter()
        loops[OURS](np.ones((1, 1), dtype), np.ones((1, 1), dtype))
        compiling[dtype] = time.perf_counter() - start
        loops[_BY_HAND](np.ones((1, 1), dtype), np.ones((1, 1), dtype))
        for lengths, results in by_goal.items():
            for length in lengths:
                x = ordinary((track.draw(700, 1400), length), dtype)
                entries = [
                    Entry(label, functools.partial(loop, x, np.empty_like(x)))
                    for label, loop in loops.items()
                ]
                results.append(track.run(Problem(name, (x,)), f"rows of {length}", entries))
    over_loop = ratio(OURS, _BY_HAND)
    yield from table("A row at a time inside `@njit`", track.results, {"Over it": over_loop})
    for lengths, results in by_goal.items():
        claim = f"`softmax` in `@njit`, rows of {', '.join(map(str, lengths))}: time over a loop's"
        yield from each(claim, results, over_loop, "≤", _GOALS[lengths])
    yield from bound("Compiling that loop takes", compiling, "≤", 1, " s")

"""From one element to a gigabyte: the cost of a call, the speed of memory, and growth."""

import functools
from collections.abc import Iterator

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import (
    ELEMENTWISE,
    ONE_INPUT,
    ROW_FUNCTIONS,
    Problem,
    ordinary,
    ordinary_problem,
)
from fastact._bench.peers.tables import Table, figure
from fastact._bench.peers.timing import Entry, best_seconds
from fastact._catalogue import FUNCTIONS

from ..findings import LEAD, Chart, Finding, bound, each, of, ratio, table
from ..memory import extra_bytes
from ..track import Track, copy_of


def small_calls(track: Track) -> Iterator[Finding]:
    calls, rows = [], []
    for name, dtype in track.pairs(ELEMENTWISE):
        problem = ordinary_problem(name, 16, dtype)
        defaults = [p.usual for p in FUNCTIONS[name].parameters[len(problem.operands) - 1 :]]
        # A ufunc is called fastest with arrays, which it need not convert.
        inputs = [*problem.operands, *(np.array(default, dtype) for default in defaults)]
        bare = Entry("ufunc", functools.partial(getattr(fastact.ufuncs, name), *inputs))
        tanh = Entry("np.tanh", functools.partial(np.tanh, problem.x))
        calls.append(track.run(problem, "", [Entry(OURS, problem.call()), bare], [tanh]))
    for name, dtype in track.pairs(ROW_FUNCTIONS):
        problem = Problem(name, (ordinary((8, 8), dtype),), {"axis": -1})
        reduce = Entry("logaddexp", functools.partial(np.logaddexp.reduce, problem.x, axis=-1))
        rows.append(track.run(problem, yardsticks=[reduce]))
    for result in (*calls, *rows):
        result.outcome.size = 1
    public, ufunc = ratio(OURS, "np.tanh"), ratio("ufunc", "np.tanh")
    over_reduce = ratio(OURS, "logaddexp")
    ratios = {"Public over np.tanh": public, "Ufunc over np.tanh": ufunc}
    yield from table("16 elements, in ns per call", calls, ratios)
    yield from table("8x8, in ns per call", rows, {**LEAD, "Over logaddexp": over_reduce})
    yield from each("16 elements, public function: time over `np.tanh`'s", calls, public, "≤", 1.5)
    yield from each("16 elements, bare ufunc: time over `np.tanh`'s", calls, ufunc, "≤", 1.1)
    yield from each("8x8 rows: time over `np.logaddexp.reduce`'s", rows, over_reduce, "≤", 1)


def every_size(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(["sigmoid", "softmax"], ["float32"]):
        sizes = [1, *(track.draw(2 * 10**k, 8 * 10**k, name) for k in range(8)), 10**9 // 4]
        for size in sorted({track.fitting(size, dtype) for size in sizes}):
            problem = ordinary_problem(name, size, dtype)
            results.append(track.run(problem, f"{problem.x.size:,}", None, [copy_of(problem)]))
    yield from table("By size", results, LEAD)
    yield Chart("sizes", "float32, output allocation included", results, by_size=True)


def beyond_cache(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(ONE_INPUT):
        size = track.draw(100e6, 140e6, name, dtype) // np.dtype(dtype).itemsize
        problem = ordinary_problem(name, track.fitting(size, dtype), dtype)
        out = problem.x.copy()
        entries = [Entry(OURS, problem.call()), Entry("out=", problem.call(out=out))]
        yardsticks = [
            copy_of(problem),
            Entry("copyto", functools.partial(np.copyto, out, problem.x)),
        ]
        results.append(track.run(problem, f"{out.nbytes / 1e6:.0f} MB", entries, yardsticks))
    allocating, reusing = ratio(OURS, "copy"), ratio("out=", "copyto")
    yield from table("Large arrays", results, {"Over copy": allocating, "Over copyto": reusing})
    claim = "Beyond cache, float32, `out=`: time over `np.copyto`'s"
    yield from each(claim, of(results, dtype="float32"), reusing, "≤", 1.15)
    claim = "Beyond cache, allocating: time over `x.copy()`'s"
    yield from each(claim, results, allocating, "≤", 1.15)


def growth(track: Track) -> Iterator[Finding]:
    """Both sizes are beyond cache, so that the step from one to the other is only in size."""
    slowdowns, extras, rows = {}, {}, []
    cases = [("sigmoid", -1), ("gelu", -1), ("softmax", -1), ("softmax", 0), ("logsumexp", 0)]
    for name, axis in cases:
        for _, dtype in track.pairs([name], ["float32"]):
            large = track.fitting(track.draw(1e8, 1.2e8), dtype)
            label = f"{name}, axis {axis}" if name in ROW_FUNCTIONS else name
            entries, sizes = [], []
            for size in (large // 10, large):
                options = {"axis": axis} if name in ROW_FUNCTIONS else {}
                problem = Problem(name, (ordinary((size // 2000, 2000), dtype),), options)
                entries.append(Entry(label, problem.call(out=problem.call()())))
                sizes.append(problem.x.size)
            times = np.divide(best_seconds(entries, track.budget), sizes) * 1e9
            megabytes = [extra_bytes(entry.call) / 1e6 for entry in entries]
            slowdowns[label], extras[label] = times[1] / times[0], megabytes[1] - megabytes[0]
            rows.append([label, f"{sizes[0]:,}", *map(figure, (*times, *megabytes))])
    header = ["", "n", "ns per element at n", "at 10n", "Extra MB at n", "at 10n"]
    yield Table("float32, with `out=`", header, rows)
    yield from bound("Ten times the size: change in time per element", slowdowns, "≤", 1.15)
    yield from bound("Ten times the size: rise in extra memory", extras, "≤", 1, " MB")

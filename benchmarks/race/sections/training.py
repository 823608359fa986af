"""Backward passes against their forward functions, and 16-bit types against float32."""

import functools
import importlib
from collections.abc import Iterator

import numpy as np

from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import EVERY_FUNCTION, HALVES, ordinary_problem
from fastact._bench.peers.timing import Entry
from fastact._catalogue import KERNELS, ROW_KERNELS

from ..findings import LEAD, Finding, Measure, Result, each, ratio, table
from ..track import Track

_BACKWARD = [f"{name}_backward" for name in EVERY_FUNCTION]
_FROM_OUTPUT = [name for name in (*KERNELS, *ROW_KERNELS) if name.endswith("_from_output")]


def _over_the_dearer(result: Result) -> float:
    return min(result.over(OURS, "forward"), result.over(OURS, "multiply"))


def backward(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs([*_BACKWARD, *_FROM_OUTPUT]):
        size = track.in_cache(name, dtype)
        problem = ordinary_problem(name, size, dtype)
        forward = ordinary_problem(name.partition("_backward")[0], size, dtype)
        multiply = functools.partial(np.multiply, forward.x, forward.x.copy())
        yardsticks = [Entry("forward", forward.call()), Entry("multiply", multiply)]
        results.append(track.run(problem, f"{forward.x.size:,}", yardsticks=yardsticks))
    ratios = {f"Over {name}": ratio(OURS, name) for name in ("forward", "multiply")}
    yield from table("Backward passes", results, LEAD | ratios)
    claim = "Backward passes: time over the dearer of the forward function and `np.multiply`"
    yield from each(claim, results, _over_the_dearer, "≤", 1.5)


def half_precision(track: Track) -> Iterator[Finding]:
    importlib.import_module("ml_dtypes")  # It teaches NumPy the name "bfloat16".
    over_single: Measure = ratio(OURS, "float32")
    for title, names in ("Functions", EVERY_FUNCTION), ("Backward passes", _BACKWARD):
        # NumPy computes these types one element at a time, and sums them too coarsely to agree.
        peers = {k: v for k, v in track.peers.items() if k != "NumPy" and names is EVERY_FUNCTION}
        results = []
        for name, dtype in track.pairs(names, HALVES):
            size = track.in_cache(name, dtype)
            problem = ordinary_problem(name, size, dtype)
            single = Entry("float32", ordinary_problem(name, size, "float32").call())
            entries = entries_for(problem, peers)
            results.append(track.run(problem, f"{problem.x.size:,}", entries, [single]))
        yield from table(title, results, {**(LEAD if peers else {}), "Over float32": over_single})
        yield from each(f"{title} in 16 bits: time over float32's", results, over_single, "≤", 1.3)

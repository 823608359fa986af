"""The smooth functions against 0.1.0, users' own derivatives, and results that are subnormal."""

import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import FLOATS, Problem, ordinary_problem
from fastact._bench.peers.timing import Entry
from fastact._catalogue import KERNELS

from ..findings import Finding, each, mean_lead, of, ratio, table
from ..track import BASELINE, USUAL, Track, has_avx512

_GAIN = ratio(BASELINE, OURS)
_SMOOTH = [
    name
    for name, kernel in KERNELS.items()
    if kernel.function.family == "smooth" and kernel.role in ("forward", "grad")
]
#: Bodies with a quotient, by the built-in function that each is equal to.
_OWN: dict[str, Callable[[Any], Any]] = {
    "softsign": lambda x: x / (1 + abs(x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def _built_in(track: Track, baseline: ModuleType) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(name for name in _SMOOTH if hasattr(baseline.ufuncs, name)):
        problem = ordinary_problem(name, USUAL, dtype)
        parameters = [np.array(p.usual, dtype) for p in KERNELS[name].parameters]
        operands = (problem.x, *parameters, np.empty_like(problem.x))
        entries = [
            Entry(label, functools.partial(getattr(package.ufuncs, name), *operands))
            for label, package in ((OURS, fastact), (BASELINE, baseline))
        ]
        results.append(track.run(problem, "", entries))
    yield from table(f"{USUAL:,} elements, with `out`", results, {"Lead on the baseline": _GAIN})
    for dtype in FLOATS:
        claim = f"Smooth functions and derivatives in {dtype} against 0.1.0"
        yield from mean_lead(claim, of(results, dtype=dtype), 1.15 if has_avx512() else 1, _GAIN)
    yield from each("Smooth functions and derivatives: lead on 0.1.0", results, _GAIN, "≥", 1)


def _own(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(_OWN):
        problem = ordinary_problem(f"{name}_backward", USUAL, dtype)
        own = functools.partial(fastact.activation(_OWN[name]).backward, *problem.operands)
        results.append(track.run(problem, "", [Entry(OURS, problem.call()), Entry("own", own)]))
    yield from table("A user's quotient", results, {"Over the built-in": ratio("own", OURS)})


def _subnormal(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(["sigmoid"]):
        plain, info = ordinary_problem(name, USUAL, dtype), np.finfo(dtype)
        x = np.linspace(np.log(info.smallest_subnormal), np.log(info.tiny), USUAL, dtype=dtype)
        problem = Problem(name, (x,))
        entries, yardstick = [Entry(OURS, problem.call())], Entry("ordinary", plain.call())
        results.append(track.run(problem, "", entries, [yardstick]))
    over = ratio(OURS, "ordinary")
    yield from table("Subnormal results", results, {"Over ordinary": over})
    claim = "`sigmoid` where its results are subnormal: time over ordinary input's"
    yield from each(claim, results, over, "≤", 1.3)


def functions(track: Track) -> Iterator[Finding]:
    if track.baseline:
        yield from _built_in(track, track.baseline)
    yield from _own(track)
    yield from _subnormal(track)

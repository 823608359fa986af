"""The backends against each other, and pinned against code for the same instruction set."""

import functools
import importlib.util
from collections.abc import Iterator

import numpy as np

import fastact
from fastact._bench.peers import installed_peers
from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import ELEMENTWISE, FLOATS, ROW_FUNCTIONS, Call, ordinary_problem
from fastact._bench.peers.timing import Entry

from ..findings import LEAD, Finding, Result, each, mean_lead, of, ratio, table
from ..track import TRANSCENDENTAL, USUAL, Track, has_avx512


def _pinned(name: str, call: Call, backend: str) -> Entry:
    return Entry(name, call, functools.partial(fastact.use_backend, backend))


def _over_best_pin(result: Result) -> float:
    return max(result.over("auto", name) for name in result.outcome.seconds if name != "auto")


def dispatcher(track: Track) -> Iterator[Finding]:
    best, *others = fastact.available_backends()
    # Portable C cannot win beside vector code, and would take most of the time.
    backends = ["auto", best, *(name for name in others if name != "c-portable")]
    results, usual = [], []
    for name, dtype in track.pairs([*ELEMENTWISE, *ROW_FUNCTIONS]):
        for size in (track.draw(16, 2000, name), USUAL, track.draw(3e5, 1e6, name)):
            problem = ordinary_problem(name, size, dtype)
            entries = [_pinned(backend, problem.call(), backend) for backend in backends]
            results.append(track.run(problem, f"{problem.x.size:,}", entries))
            if size == USUAL and name in ELEMENTWISE:
                usual.append(results[-1])
    over_c = ratio("numba", best)
    ratios = {"Auto over the best pin": _over_best_pin, "Numba over C": over_c}
    yield from table("Backends", results, ratios)
    yield from each("Numba, elementwise: time over C's", usual, over_c, "≤", 1.5)
    claim = "The untuned dispatcher: time over the best pin's"
    yield from each(claim, results, _over_best_pin, "≤", 1.1)


def avx2(track: Track) -> Iterator[Finding]:
    peers = installed_peers("PyTorch")
    if not peers or "c-avx2" not in fastact.available_backends():
        return
    results = []
    for name, dtype in track.pairs(TRANSCENDENTAL):
        problem = ordinary_problem(name, track.in_cache(name, dtype), dtype)
        ours, *theirs = entries_for(problem, peers)
        entries = [_pinned(OURS, ours.call, "c-avx2"), *theirs]
        results.append(track.run(problem, f"{problem.x.size:,}", entries))
    yield from table("Both held to AVX2", results, LEAD)
    for dtype in FLOATS:
        yield from mean_lead(f"AVX2 against PyTorch in {dtype}", of(results, dtype=dtype), 2)


def xnnpack(track: Track) -> Iterator[Finding]:
    if not importlib.util.find_spec("ai_edge_litert"):
        return
    from ..xnnpack import OPERATORS, Model

    results = []
    for name, dtype in track.pairs(OPERATORS, ["float32"]):
        problem = ordinary_problem(name, USUAL, dtype)
        entries = [
            Entry(OURS, problem.call()),
            Entry("out=", problem.call(out=np.empty_like(problem.x))),
            Entry("XNNPACK", Model(name, problem.x).invoke),
        ]
        results.append(track.run(problem, "", entries))
    lead = ratio("XNNPACK", "out=")
    yield from table(f"{USUAL:,} elements", results, {"Lead with out=": lead})
    for result in results:
        goal = (1.4 if has_avx512() else 1.1) if result.function == "softmax" else 1
        yield from each(f"{result.label} with `out=`: lead on XNNPACK", [result], lead, "≥", goal)

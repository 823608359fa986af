"""The thread pool: what it gains, what it costs, and whether it rests."""

import contextlib
import functools
import itertools
import statistics
import time
from collections.abc import Iterator

import numpy as np

import fastact
from fastact._bench.peers.problem import Call, ordinary_problem
from fastact._bench.peers.timing import Entry, wait_for_idle_pools

from ..findings import LEAD, Finding, bound, each, ratio, table
from ..track import Track
from .applications import own_mish

_ARITHMETIC_BOUND = ("gelu", "softplus", "logsumexp")
_LARGE = 4_000_000


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    previous = fastact.get_num_threads()
    fastact.set_num_threads(count)
    try:
        yield
    finally:
        fastact.set_num_threads(previous)


def _one_and_two(call: Call) -> list[Entry]:
    names = {1: "one thread", 2: "two threads"}
    return [Entry(name, call, functools.partial(_threads, n)) for n, name in names.items()]


def _after_blas(entries: list[Entry]) -> dict[str, float]:
    """Time single calls while BLAS's workers still spin. The best time would hide collisions."""
    matrix = np.ones((256, 256))
    times: dict[str, list[float]] = {entry.name: [] for entry in entries}
    for entry in entries * 11:
        with entry.setting():
            np.matmul(matrix, matrix)
            start = time.perf_counter()
            entry.call()
            times[entry.name].append(time.perf_counter() - start)
    return {f"{name} after BLAS": statistics.median(turns) for name, turns in times.items()}


def _spin_seconds(call: Call) -> float:
    """Return the CPU time that a worker uses after a job has returned."""
    wait_for_idle_pools()
    with _threads(2):
        call()
    before = time.process_time() - time.thread_time()
    time.sleep(0.02)
    return time.process_time() - time.thread_time() - before


def scaling(track: Track) -> Iterator[Finding]:
    if fastact.get_num_threads() < 2:
        return
    results, large = [], []
    edges = [1e3, 2e4, 6e4, 2e5, 6e5, _LARGE, 2 * _LARGE]
    for name, dtype in track.pairs(["relu", "sigmoid", "softmax", *_ARITHMETIC_BOUND]):
        for low, high in itertools.pairwise(edges):
            size = track.fitting(track.draw(low, high, name, dtype), dtype)
            problem = ordinary_problem(name, size, dtype)
            entries = _one_and_two(problem.call())
            results.append(track.run(problem, f"{problem.x.size:,}", entries))
            results[-1].outcome.seconds |= _after_blas(entries)
            if size >= _LARGE and name in _ARITHMETIC_BOUND:
                large.append(results[-1])
    for name, dtype in track.pairs(["mish"]):
        problem = ordinary_problem(name, track.fitting(_LARGE, dtype), dtype)
        entries = _one_and_two(functools.partial(own_mish, problem.x))
        large.append(track.run(problem, f"{problem.x.size:,}, as a user's activation", entries))
        large[-1].outcome.seconds |= _after_blas(entries)
        results.append(large[-1])
    gain = ratio("one thread", "two threads")
    gain_after = ratio("one thread after BLAS", "two threads after BLAS")
    yield from table("Two threads", results, {"Gain": gain, "Gain after BLAS": gain_after})
    claim = "Two threads on arithmetic-bound work, from 4 million elements: gain"
    yield from each(claim, large, gain, "≥", 1.7)
    claim = "Two threads: time over one thread's"
    yield from each(claim, results, lambda r: 1 / gain(r), "≤", 1.1)
    yield from each(f"{claim}, after a BLAS call", results, lambda r: 1 / gain_after(r), "≤", 1.1)
    job = ordinary_problem("gelu", 10**6, "float32").call()
    spin = statistics.median(_spin_seconds(job) for _ in range(9))
    yield from bound("An idle worker sleeps after", {"": spin * 1e3}, "≤", 1, " ms")


def all_threads(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(["relu", "sigmoid", "tanh", "gelu", "softmax", "logsumexp"]):
        size = track.fitting(track.draw(1e6, _LARGE, name, dtype), dtype)
        problem = ordinary_problem(name, size, dtype)
        results.append(track.run(problem, f"{problem.x.size:,}"))
    yield from table(f"Every library on {fastact.get_num_threads()} threads", results, LEAD)

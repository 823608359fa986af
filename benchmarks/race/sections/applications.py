"""Code that users write: an activation of their own, and a Sinkhorn solver."""

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import ordinary_problem
from fastact._bench.peers.tables import Table, figure
from fastact._bench.peers.timing import Entry, best_seconds

from ..findings import Finding, Job, bound, each, ratio, table
from ..memory import extra_bytes
from ..track import BASELINE, Track


@fastact.activation
def own_mish(x: Any) -> Any:
    return x * fastact.tanh(fastact.softplus(x))


def own_activation(track: Track) -> Iterator[Finding]:
    import jax
    import numba

    from fastact._bench.peers.with_jax import jitted

    results = []
    for name, dtype in track.pairs(["mish"]):
        problem = ordinary_problem(name, track.in_cache(name, dtype), dtype)
        plain = numba.vectorize([f"{dtype}({dtype})"])(lambda x: x * np.tanh(np.log1p(np.exp(x))))
        entries = [
            Entry(OURS, functools.partial(own_mish, problem.x)),
            Entry("built-in", problem.call()),
            Entry("numba.vectorize", functools.partial(plain, problem.x)),
            Entry("JAX", jitted(lambda x: x * jax.numpy.tanh(jax.nn.softplus(x)), problem.x)),
        ]
        results.append(track.run(problem, f"{problem.x.size:,}", entries))
    goals = {"numba.vectorize": 10, "JAX": 1.5}
    leads = {f"Lead on {name}": ratio(name, OURS) for name in goals}
    yield from table("A user's x * tanh(softplus(x))", results, leads)
    for name, goal in goals.items():
        yield from each(
            f"A user's activation: lead on {name}", results, ratio(name, OURS), "≥", goal
        )


def sinkhorn(track: Track) -> Iterator[Finding]:
    example = importlib.import_module("examples.sinkhorn")
    gain, steps = example.gains(2000), 2
    reductions = {OURS: example.with_fastact, "SciPy": example.with_scipy}
    if baseline := track.baseline:
        reductions[BASELINE] = lambda gain, potential, axis: baseline.logsumexp(
            gain, axis, bias=potential, temperature=example.EPSILON
        )
    entries = [
        Entry(name, functools.partial(example.solve, gain, reduction, steps))
        for name, reduction in reductions.items()
    ]
    answers: list[Any] = []
    times = best_seconds(entries, track.budget, lambda _, answer: answers.append(answer))
    megabytes = [extra_bytes(entry.call) / 1e6 for entry in entries]
    rows = [
        [entry.name, figure(seconds / steps * 1e3), figure(extra)]
        for entry, seconds, extra in zip(entries, times, megabytes, strict=True)
    ]
    yield Table("examples/sinkhorn.py, 2000x2000, float64", ["", "ms a step", "Extra MB"], rows)
    np.testing.assert_allclose(answers[0], answers[1], rtol=0, atol=1e-12)
    job = "Optimal transport: a Sinkhorn step, 2,000 x 2,000"
    yield Job(job, "sinkhorn", times[0] / steps, "SciPy", times[1] / steps)
    yield from bound("Sinkhorn: lead on SciPy", {"": times[1] / times[0]}, "≥", 20)
    if baseline:
        yield from bound("Sinkhorn: lead on 0.1.0", {"": times[2] / times[0]}, "≥", 1.7)
    yield from bound("Sinkhorn: extra memory", {"": megabytes[0]}, "≤", 1, " MB")

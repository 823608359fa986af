"""The elementwise functions of the log domain, beside every peer and a plain jitted loop."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np

from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import ordinary_problem
from fastact._bench.peers.timing import Entry
from fastact._bench.reference import Array

from ..findings import Finding, Result, each, of, table
from ..track import Track


def _logaddexp(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    for i in range(a.size):
        out[i] = max(a[i], b[i]) + np.log1p(np.exp(-abs(a[i] - b[i])))
    return out


def _logsubexp(a: Array, b: Array) -> Array:
    out = np.empty_like(a)
    for i in range(a.size):
        out[i] = a[i] + np.log(-np.expm1(b[i] - a[i]))
    return out


def _log1mexp(x: Array) -> Array:
    out = np.empty_like(x)
    for i in range(x.size):
        out[i] = np.log(-np.expm1(x[i])) if x[i] > -0.693 else np.log1p(-np.exp(x[i]))
    return out


def _softplus_inverse(y: Array) -> Array:
    out = np.empty_like(y)
    for i in range(y.size):
        out[i] = np.log(np.expm1(y[i]))
    return out


_LOOPS: dict[str, Callable[..., Any]] = {
    "logaddexp": _logaddexp,
    "logsubexp": _logsubexp,
    "log1mexp": _log1mexp,
    "softplus_inverse": _softplus_inverse,
}


def _lead(result: Result) -> float:
    return min(result.over(name, OURS) for name in result.outcome.seconds if name != OURS)


def in_cache(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(_LOOPS):
        problem = ordinary_problem(name, track.in_cache(name, dtype), dtype)
        loop = functools.partial(numba.njit(_LOOPS[name]), *problem.operands)
        loop()  # It compiles here.
        entries = [*entries_for(problem, track.peers), Entry("@njit loop", loop)]
        results.append(track.run(problem, f"{problem.x.size:,}", entries))
    yield from table("Sums and differences in the log domain", results, {"Lead": _lead})
    yield from each(
        "logaddexp, log1mexp: lead", of(results, "logaddexp", "log1mexp"), _lead, "≥", 3
    )

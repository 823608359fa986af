"""Scans, products in the log domain, segments and sampling, and the examples that use them."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from threadpoolctl import threadpool_limits

import fastact
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.irregular_problems import CASES
from fastact._bench.peers.problem import FLOATS
from fastact._bench.peers.tables import Table, figure
from fastact._bench.peers.timing import Entry, best_seconds

from ..findings import Finding, Job, Result, bound, each, table
from ..track import Track

_FIRST_CALLS = [
    "logcumsumexp(x)",
    "logmatmulexp(x, x)",
    "segment_softmax(x, [0, 1])",
    "categorical(x, rng=0, top_p=0.9)",
]


def _lead(result: Result) -> float:
    return min(result.over(name, OURS) for name in result.outcome.seconds if name != OURS)


def functions(track: Track) -> Iterator[Finding]:
    from fastact._bench.peers.irregular_forms import FORMS

    return race_cases(track, "Irregular loops", CASES, FORMS)


def race_cases(
    track: Track, title: str, problems: Mapping[str, Any], forms_of: Mapping[str, Any]
) -> Iterator[Finding]:
    """Race each problem against its goal, beside the forms that each peer has for it."""
    from fastact._bench.peers.irregular_forms import LOOP

    peers = [name for name in forms_of if name in (*track.peers, "NumPy", LOOP)]
    by_goal: dict[tuple[str, float], list[Result]] = {}
    with threadpool_limits(fastact.get_num_threads()):
        for case, (make, goal) in problems.items():
            for _, dtype in track.pairs([make(FLOATS[0]).name]) if track.wants(case) else ():
                problem = make(dtype)
                ours = [Entry(OURS, problem.call())]
                forms = [Entry(name, call) for name in peers for call in forms_of[name](problem)]
                for entry in (*ours, *forms):
                    entry.call()  # Or compiling would use up its time.
                # Draws cannot be compared.
                entries = (ours, forms) if "rng" in problem.options else (ours + forms, [])
                by_goal.setdefault((problem.name, goal), []).append(
                    track.run(problem, case, *entries)
                )
    yield from table(title, track.results, {"Lead": _lead})
    for (name, goal), results in by_goal.items():
        cases = ", ".join(dict.fromkeys(result.case for result in results))
        yield from each(f"`{name}` ({cases}): lead", results, _lead, "≥", goal)


def models(track: Track) -> Iterator[Finding]:
    names = {
        "cox": ("Cox regression: a fit to 100,000 subjects", "NumPy"),
        "conditional_logit": ("Conditional logit: a fit to 50,000 choices", "pandas"),
        "crf": ("CRF: forward-backward on 256 sentences", "SciPy"),
    }
    cox, logit, crf = (importlib.import_module(f"examples.{name}") for name in names)
    jobs = [
        (functools.partial(cox.fit, *cox.simulate(100_000)), cox.with_fastact, cox.with_numpy),
        (
            functools.partial(logit.fit, logit.simulate(50_000)),
            fastact.segment_log_softmax,
            logit.with_groupby,
        ),
        (
            functools.partial(crf.marginals, *crf.simulate(256)),
            fastact.logmatmulexp,
            crf.with_scipy,
        ),
    ]
    rows, leads = [], {}
    for name, (job, *ways) in zip(names, jobs, strict=True):
        with threadpool_limits(fastact.get_num_threads()):
            job(ways[0])
            times = best_seconds(
                [Entry("", functools.partial(job, way)) for way in ways], track.budget
            )
        rows.append([f"examples/{name}.py", *(figure(seconds * 1e3) for seconds in times)])
        leads[name] = times[1] / times[0]
        title, usual_way = names[name]
        yield Job(title, name, times[0], usual_way, times[1])
    yield Table("End to end, ms", ["", OURS, "The usual way"], rows)
    yield from bound("Models: lead on the usual way", leads, "≥", 2)


def first_calls(track: Track) -> Iterator[Finding]:
    seconds = {}
    for call in _FIRST_CALLS:
        script = (
            "import time, numpy, fastact; x = numpy.ones(2); start = time.perf_counter(); "
            f"fastact.{call}; print(time.perf_counter() - start)"
        )
        with tempfile.TemporaryDirectory() as cache:
            command, variables = (
                [sys.executable, "-c", script],
                os.environ | {"XDG_CACHE_HOME": cache},
            )
            seconds[call] = [
                float(subprocess.check_output(command, env=variables)) for _ in range(2)
            ]
    rows = [[f"`{call}`", *map(figure, pair)] for call, pair in seconds.items()]
    yield Table("The first call, seconds", ["", "Ever", "In a later process"], rows)
    for k, (when, goal) in enumerate((("ever", 2), ("in a later process", 0.5))):
        figures = {call: pair[k] for call, pair in seconds.items()}
        yield from bound(f"An irregular loop's first call {when} takes", figures, "≤", goal, " s")

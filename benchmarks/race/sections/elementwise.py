"""Every function in cache on one thread, beside every peer."""

from collections.abc import Iterator

from fastact._backends.system import cpu_name
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import EVERY_FUNCTION, FLOATS, ordinary_problem
from fastact._bench.peers.tables import outcome_table
from fastact._bench.peers.timing import Entry

from ..findings import LEAD, Chart, Finding, Headline, each, lead, mean_lead, of, ratio, table
from ..track import PIECEWISE_LINEAR, TRANSCENDENTAL, USUAL, Track, copy_of

#: The least lead in float32 and in float64.
_LEADS = {
    ("sigmoid", "elu", "softmax"): (1.8, 1.5),
    ("tanh",): (1.3, 1.1),
    ("silu",): (1.8, 1.8),
    ("mish", "softplus", "log_sigmoid", "logit", "selu"): (2, 2),
    ("gelu",): (1, 2),
}
_HEADLINE = ("relu", "sigmoid", "tanh", "elu", "silu", "gelu", "softmax", "logsumexp")
_OVER_COPY = ratio(OURS, "copy")


def usual_size(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(EVERY_FUNCTION):
        problem = ordinary_problem(name, USUAL, dtype)
        results.append(track.run(problem, yardsticks=[copy_of(problem)]))
    for column, dtype in enumerate(FLOATS):
        yield from table(f"{dtype}, {USUAL:,} elements", of(results, dtype=dtype), LEAD)
        for names, goals in _LEADS.items():
            claim = f"{', '.join(names)} in {dtype}: lead"
            yield from each(claim, of(results, *names, dtype=dtype), lead, "≥", goals[column])
    rectifiers = of(results, "relu", "leaky_relu")
    yield from each("relu, leaky_relu: time over a copy's", rectifiers, _OVER_COPY, "≤", 1.25)
    yield Chart("speed", f"{USUAL:,} elements", of(results, *TRANSCENDENTAL))
    headline = [(r.function, r.outcome) for r in of(results, *_HEADLINE, dtype="float32")]
    title = f"float32, {USUAL:,} elements (rows of 1,024), one thread, {cpu_name()}"
    leads = {"Lead": [outcome.lead for _, outcome in headline]}
    yield Headline(*outcome_table(title, headline, leads, without=["copy"]))


def fresh_sizes(track: Track) -> Iterator[Finding]:
    smooth, linear = [], []
    for name, dtype in track.pairs(TRANSCENDENTAL):
        problem = ordinary_problem(name, track.in_cache(name, dtype), dtype)
        smooth.append(track.run(problem, f"{problem.x.size:,}"))
    for name, dtype in track.pairs(PIECEWISE_LINEAR):
        for size in (USUAL, track.draw(USUAL, 16 * USUAL, name, dtype)):
            problem = ordinary_problem(name, size, dtype)
            ours = [Entry(OURS, problem.call())]
            linear.append(track.run(problem, f"{problem.x.size:,}", ours, [copy_of(problem)]))
    yield from table("Functions with an exponential or a logarithm", smooth, LEAD)
    yield from table("Piecewise-linear functions", linear, {"Over a copy": _OVER_COPY})
    claim = "Functions with an exponential or a logarithm"
    for dtype in FLOATS:
        yield from mean_lead(f"{claim} in {dtype}", of(smooth, dtype=dtype), 3)
    yield from each(f"{claim}: lead", smooth, lead, "≥", 1.2)
    yield from each("Piecewise-linear functions: time over a copy's", linear, _OVER_COPY, "≤", 1.15)

"""What a section of the race reports: tables, and targets with their figures."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from fastact._bench.peers.contest import Outcome
from fastact._bench.peers.tables import Table, figure, outcome_table


@dataclass
class Result:
    """One contest, and the case that it was run on."""

    function: str
    dtype: str
    case: str
    outcome: Outcome

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (f"{self.function} {self.dtype}", self.case)))

    def over(self, name: str, other: str) -> float:
        """Return one contestant's time divided by another's."""
        return self.outcome.seconds[name] / self.outcome.seconds[other]


Measure: TypeAlias = Callable[[Result], float]


class Headline(Table):
    """The README's table of functions."""


class Target(NamedTuple):
    claim: str
    goal: str
    measured: str
    met: bool


class Chart(NamedTuple):
    """A picture of results, for docs/images/<name>.png."""

    name: str
    title: str
    results: list[Result]
    by_size: bool = False


class Job(NamedTuple):
    """A program of examples/, timed on fastact and in the usual way, for the README."""

    name: str
    example: str
    seconds: float
    usual_way: str
    usual_seconds: float


Finding: TypeAlias = Table | Target | Chart | Job


def lead(result: Result) -> float:
    return result.outcome.lead


LEAD: dict[str, Measure] = {"Lead": lead}


def ratio(name: str, other: str) -> Measure:
    return lambda result: result.over(name, other)


def of(results: Iterable[Result], *functions: str, dtype: str = "") -> list[Result]:
    """Return the results of some functions, or of all, in one dtype or in all."""
    return [
        r for r in results if r.function in (functions or [r.function]) and dtype in ("", r.dtype)
    ]


def table(title: str, results: Sequence[Result], ratios: dict[str, Measure]) -> Iterator[Table]:
    """Yield a table with a column for each contestant and each ratio, if there are results."""
    if results:
        columns = {name: [measure(r) for r in results] for name, measure in ratios.items()}
        yield outcome_table(title, [(r.label, r.outcome) for r in results], columns)


def bound(
    claim: str, figures: dict[str, float], sign: str, goal: float, unit: str = "x"
) -> Iterator[Target]:
    """Yield a target that each figure must meet (`sign` is ≥ or ≤), if there are any."""
    # A lead is NaN where no peer has the function.
    figures = {label: value for label, value in figures.items() if not math.isnan(value)}
    if not figures:
        return
    worst = (min if sign == "≥" else max)(figures, key=figures.__getitem__)
    misses = sum(not (v >= goal if sign == "≥" else v <= goal) for v in figures.values())
    measured = figure(figures[worst]) + unit
    if len(figures) > 1:
        measured += f" at worst ({worst})" + f"; {misses} of {len(figures)} miss" * bool(misses)
    yield Target(claim, f"{sign} {goal:g}{unit}", measured, not misses)


def each(
    claim: str, results: Iterable[Result], measure: Measure, sign: str, goal: float
) -> Iterator[Target]:
    """Yield a target that each result must meet."""
    return bound(claim, {result.label: measure(result) for result in results}, sign, goal)


def mean_lead(
    claim: str, results: Sequence[Result], goal: float, measure: Measure = lead
) -> Iterator[Target]:
    """Yield a target for the geometric mean of the leads."""
    if leads := [value for value in map(measure, results) if not math.isnan(value)]:
        mean = statistics.geometric_mean(leads)
        yield from bound(f"{claim}, geometric mean of the lead", {"": mean}, "≥", goal)

"""What a section of the race reports: tables, and targets with their figures."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from fastact._peers import PEER_NAMES
from fastact._peers.contest import OURS, Outcome, figure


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

    @property
    def lead(self) -> float:
        """How many times as fast as the fastest peer fastact is."""
        return min(self.over(name, OURS) for name in PEER_NAMES if name in self.outcome.seconds)

    def over(self, name: str, other: str) -> float:
        """Return one contestant's time divided by another's."""
        return self.outcome.seconds[name] / self.outcome.seconds[other]


Measure: TypeAlias = Callable[[Result], float]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [self.header, ["-" * width for width in widths], *self.rows]
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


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


Finding: TypeAlias = Table | Target | Chart
LEAD: dict[str, Measure] = {"Lead": lambda result: result.lead}


def ratio(name: str, other: str) -> Measure:
    return lambda result: result.over(name, other)


def of(results: Iterable[Result], *functions: str, dtype: str = "") -> list[Result]:
    """Return the results of some functions, or of all, in one dtype or in all."""
    return [
        r for r in results if r.function in (functions or [r.function]) and dtype in ("", r.dtype)
    ]


def table(title: str, results: Sequence[Result], ratios: dict[str, Measure]) -> Iterator[Table]:
    """Yield a table with a column for each contestant and each ratio, if there are results."""
    seen = dict.fromkeys(name for result in results for name in result.outcome.seconds)
    peers = [name for name in PEER_NAMES if name in seen]
    names = [*sorted(set(seen) - set(peers), key=lambda name: (name != OURS, name)), *peers]
    rows = [
        [r.label, *map(r.outcome.cell, names), *(f"{f(r):.2f}x" for f in ratios.values())]
        for r in results
    ]
    if rows:
        yield Table(title, ["Case", *names, *ratios], rows)


def bound(
    claim: str, figures: dict[str, float], sign: str, goal: float, unit: str = "x"
) -> Iterator[Target]:
    """Yield a target that each figure must meet (`sign` is ≥ or ≤), if there are any."""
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


def mean_lead(claim: str, results: Sequence[Result], goal: float) -> Iterator[Target]:
    """Yield a target for the geometric mean of the leads."""
    if results:
        mean = statistics.geometric_mean(result.lead for result in results)
        yield from bound(f"{claim}, geometric mean of the lead", {"": mean}, "≥", goal)


def targets_table(targets: Iterable[Target]) -> Table:
    rows = [["met" if t.met else "**missed**", t.claim, t.goal, t.measured] for t in targets]
    return Table("Targets", ["", "Target", "Goal", "Measured"], rows)

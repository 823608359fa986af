"""Outcomes as text tables that are also Markdown."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import PEER_NAMES
from .contest import OURS, Outcome

LEGEND = "ns per element (largest error in ULP)"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [self.header, ["-" * width for width in widths], *self.rows]
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def figure(value: float) -> str:
    """Return three significant digits, with no exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0
    return f"{value:,.{min(max(digits, 0), 3)}f}"


def _cell(outcome: Outcome, name: str) -> str:
    if name not in outcome.seconds:
        return "-"
    error = outcome.errors.get(name, math.nan)
    ulp = f"{error:.1f}" if error < 100 else f"{error:.0e}".replace("+0", "").replace("+", "")
    time = figure(outcome.seconds[name] / outcome.size * 1e9)
    return time + ("" if math.isnan(error) else f" ({ulp})") + "!" * (name in outcome.disagree)


def outcome_table(
    title: str,
    outcomes: Sequence[tuple[str, Outcome]],
    ratios: dict[str, list[float]],
    without: Sequence[str] = (),
) -> Table:
    """Return a row for each labelled outcome, and a column for each contestant and each ratio."""
    seen = {name for _, outcome in outcomes for name in outcome.seconds} - set(without)
    order = [OURS, *sorted(seen - {OURS, *PEER_NAMES}), *PEER_NAMES]
    names = [name for name in order if name in seen]
    rows = [
        [label, *(_cell(outcome, name) for name in names)]
        + ["-" if math.isnan(column[k]) else f"{column[k]:.2f}x" for column in ratios.values()]
        for k, (label, outcome) in enumerate(outcomes)
    ]
    return Table(title, ["", *names, *ratios], rows)

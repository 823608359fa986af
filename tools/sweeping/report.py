"""Keep the results of the sweep: as data that the tests replay, and as a table in the docs."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fastact._bench.reference import ulp_bound
from sweeping.check import NAMES, PORTABLE_STRIDE, Result

_ROOT = Path(__file__).resolve().parents[2]
DATA = _ROOT / "tests" / "accuracy" / "sweep.json"
PAGE = _ROOT / "docs" / "accuracy.md"
_BEGIN, _END = "<!-- tools/sweep.py: begin -->\n", "<!-- tools/sweep.py: end -->\n"

_HEADER = (
    "| Function | Bound | float32: error | At x | Range | Wrong-way steps (largest) |"
    " float64: error | At x | Range | Wrong-way steps (largest) | Same bits |\n"
    "|---|--:|--:|--:|---|--:|--:|--:|---|--:|---|"
)


def _cells(result: Result) -> list[str]:
    def shortest(x: float) -> str:
        """Python picks the notation, because NumPy's depends on its version."""
        return str(float(str(np.dtype(result.dtype).type(x))))

    differing = [f"{name}: {count:,} differ" for name, count in result.differences.items() if count]
    steps = f"{result.wrong_steps:,} ({result.largest_wrong_step:.2g})"
    return [
        f"`{result.name}`",
        f"{ulp_bound(result.name):g}",
        f"{result.error:.2f}",
        shortest(result.worst_input) if result.error else "",
        f"[{shortest(result.least + 0.0)}, {shortest(result.greatest + 0.0)}]",
        steps if result.wrong_steps else "0",
        ", ".join(differing) or "yes",
    ]


def describe(result: Result) -> str:
    """Format one result for the terminal."""
    _, bound, error, where, span, steps, same = _cells(result)
    return (
        f"{result.name:17} {result.dtype} {error:>5} of {bound:3} ULP at {where or 'any x'};"
        f" range {span}; wrong-way steps {steps}; same bits: {same}"
    )


def load() -> list[Result]:
    entries = json.loads(DATA.read_text(encoding="utf-8")) if DATA.exists() else []
    return [Result(**entry) for entry in entries]


def _coverage(result: Result) -> str:
    first, *others = result.differences
    whole = ", ".join(f"`{name}`" for name in [first, *(b for b in others if b != "c-portable")])
    part = f" `c-portable` is compared on 1/{PORTABLE_STRIDE} of them." * ("c-portable" in others)
    return f"{result.inputs:,} inputs each, on {whole}.{part}"


def table(results: list[Result]) -> str:
    """Return a row for each function, with both dtypes in it."""
    lines, cells = [""], {(result.name, result.dtype): _cells(result) for result in results}
    for dtype, result in {result.dtype: result for result in results}.items():
        lines.append(f"- {dtype}: {_coverage(result)}")
    lines += ["", _HEADER]
    for name in dict.fromkeys(result.name for result in results):
        single, double = (cells.get((name, dtype), [""] * 7) for dtype in ("float32", "float64"))
        same = single[6] if single[6] == double[6] else f"{single[6]}; {double[6]}"
        lines.append(f"| {' | '.join([*single[:6], *double[2:6], same])} |")
    return "\n".join([*lines, "", ""])


def record(result: Result) -> None:
    """Replace one result in the data file and in the docs."""
    kept = {(old.name, old.dtype): old for old in [*load(), result] if old.name in NAMES}
    results = sorted(kept.values(), key=lambda r: (r.dtype, NAMES.index(r.name)))
    entries = ",\n".join(json.dumps(asdict(entry)) for entry in results)
    DATA.write_text(f"[\n{entries}\n]\n", encoding="utf-8")
    before, rest = PAGE.read_text(encoding="utf-8").split(_BEGIN)
    PAGE.write_text(before + _BEGIN + table(results) + rest[rest.index(_END) :], encoding="utf-8")

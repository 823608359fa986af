"""softmax, log_softmax and logsumexp in every shape and layout, in cache and beyond."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import FLOATS, ROW_FUNCTIONS, Problem, ordinary
from fastact._bench.peers.timing import Entry

from ..findings import LEAD, Chart, Finding, Result, bound, each, lead, mean_lead, of, ratio, table
from ..track import Track, copy_of


class Shape(NamedTuple):
    shape: tuple[int, ...]
    axis: int = -1
    variant: str = ""

    def __str__(self) -> str:
        words = ("x".join(map(str, self.shape)), f"axis {self.axis}" * (self.axis != -1))
        return " ".join(filter(None, (*words, self.variant)))

    def problem(self, name: str, dtype: str) -> Problem:
        x = ordinary(self.shape, dtype)
        options: dict[str, Any] = {"axis": self.axis}
        match self.variant:
            case "Fortran":
                x = np.asfortranarray(x)
            case "transposed":
                x = np.ascontiguousarray(x.swapaxes(0, 1)).swapaxes(0, 1)
            case "sliced":
                x = np.pad(x, [(0, 0), (3, 30)])[:, 3:-30]
            case "read-only":
                x.flags.writeable = False
            case "causal":
                options |= {"where": np.tri(x.shape[-1], dtype=bool), "temperature": 8.0}
            case "row bias":
                options["bias"] = ordinary(x.shape[1], dtype, 1)
            case "column bias":
                options["bias"] = ordinary((x.shape[0], 1), dtype, 1)
        return Problem(name, (x,), options)


def _race(track: Track, shapes: list[Shape]) -> list[Result]:
    results = []
    for shape in shapes:
        for name, dtype in track.pairs(ROW_FUNCTIONS) if track.wants(str(shape)) else ():
            if np.prod(shape.shape) * np.dtype(dtype).itemsize > track.largest:
                continue
            problem = shape.problem(name, dtype)
            entries = entries_for(problem, track.peers)
            if shape.variant == "in place":
                if name == "logsumexp":
                    continue
                # The values drift from call to call, but stay finite and far from underflow.
                x = problem.x.copy()
                entries[0] = Entry(OURS, Problem(name, (x,), problem.options).call(out=x))
            results.append(track.run(problem, str(shape), entries, [copy_of(problem)]))
    return results


def in_cache(track: Track) -> Iterator[Finding]:
    def rows_of(low: int, high: int, variant: str = "", axis: int = -1) -> Shape:
        length = track.draw(low, high, variant)
        count = track.in_cache(str(low), variant) // length
        return Shape((count, length) if axis else (length, count), axis, variant)

    side, tokens = track.draw(24, 40), track.draw(80, 128)
    lengths = [(2, 2), (3, 9), (10, 10), (11, 32), (33, 128), (129, 1000), (1001, 4000)]
    variants = ["Fortran", "sliced", "read-only", "in place", "row bias", "column bias"]
    shapes = [
        *(rows_of(*bounds) for bounds in lengths),
        Shape((2, 50_257)),
        rows_of(150, 400, axis=0),
        Shape((4, 21, side, side), 1),
        Shape((side, 16, tokens), -1, "transposed"),
        *(rows_of(100, 600, variant) for variant in variants),
        Shape((8, tokens, tokens), -1, "causal"),
    ]
    results = _race(track, shapes)
    for dtype in FLOATS:
        yield from table(dtype, of(results, dtype=dtype), LEAD)
        yield from mean_lead(f"Rows in cache in {dtype}", of(results, dtype=dtype), 3)
    yield from each("Rows in cache: lead", results, lead, "≥", 1.5)
    yield Chart("rows", "softmax in cache", of(results, "softmax"))


def beyond_cache(track: Track) -> Iterator[Finding]:
    shapes = [
        Shape((2000, 2000), 0),
        Shape((8, 21, 256, 256), 1),
        Shape((track.draw(800_000, 1_000_000), 10)),
        Shape((track.draw(170, 200), 50_257)),
        Shape((10, 1024, 1024), -1, "causal"),
        Shape((1, 10**8)),
    ]
    results, over_copy = _race(track, shapes), ratio(OURS, "copy")
    yield from table("Large arrays", results, {**LEAD, "Over a copy": over_copy})
    margins = {r.label: max(1.4 / over_copy(r), lead(r) / 2) for r in results}
    claim = "Large rows: margin on the nearer of 1.4x a copy's time and a lead of 2x"
    yield from bound(claim, margins, "≥", 1)

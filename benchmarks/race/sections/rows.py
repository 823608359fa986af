"""softmax, log_softmax and logsumexp in every shape and layout, in cache and beyond."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import FLOATS, ROW_FUNCTIONS, Problem, ordinary
from fastact._bench.peers.timing import Entry

from ..findings import LEAD, Chart, Finding, Result, bound, each, lead, mean_lead, of, ratio, table
from ..track import BASELINE, Track, copy_of, has_avx512


class Shape(NamedTuple):
    shape: tuple[int, ...]
    axis: int = -1
    variant: str = ""

    @staticmethod
    def drawn(track: Track, low: int, high: int, variant: str = "", axis: int = -1) -> "Shape":
        """Return a matrix that fits in the cache, with a row length in this range."""
        length = track.draw(low, high, variant)
        count = max(2, track.in_cache(str(low), variant) // length)
        return Shape((count, length) if axis else (length, count), axis, variant)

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
            operands = problem.operands
            options = dict(problem.options)
            if shape.variant == "in place":
                if name == "logsumexp":
                    continue
                # The values drift from call to call, but stay finite and far from underflow.
                operands = (problem.x.copy(),)
                options["out"] = operands[0]
                entries[0] = Entry(OURS, Problem(name, operands, options).call())
            if track.baseline and "out" not in options:
                earlier = functools.partial(getattr(track.baseline, name), *operands, **options)
                entries.append(Entry(BASELINE, earlier))
            results.append(track.run(problem, str(shape), entries, [copy_of(problem)]))
    return results


def plain_shapes(track: Track) -> list[Shape]:
    """Rows of 2 to 50,000, columns and middle axes."""
    lengths = [(2, 2), (3, 9), (10, 10), (11, 32), (33, 128), (129, 1000), (1001, 4000)]
    lengths += [(4001, 20_000), (40_000, 50_000)]
    side, channels = track.draw(24, 40), track.draw(40, 200)
    return [
        *(Shape.drawn(track, *bounds) for bounds in lengths),
        *(Shape.drawn(track, *bounds, axis=0) for bounds in ((3, 30), (150, 400), (1000, 8000))),
        Shape((4, 21, side, side), 1),
        Shape((track.draw(8, 16), channels, track.draw(20, 70)), 1),
    ]


def in_cache(track: Track) -> Iterator[Finding]:
    side, tokens = track.draw(24, 40), track.draw(80, 128)
    variants = ["Fortran", "sliced", "read-only", "in place", "row bias", "column bias"]
    others = [
        Shape((side, 16, tokens), -1, "transposed"),
        *(Shape.drawn(track, 100, 600, variant) for variant in variants),
        Shape((8, tokens, tokens), -1, "causal"),
    ]
    plain = _race(track, plain_shapes(track))
    results, wide = plain + _race(track, others), has_avx512()

    def gain(result: Result) -> float:
        return result.outcome.seconds.get(BASELINE, np.nan) / result.outcome.seconds[OURS]

    ratios = LEAD | ({"Lead on the baseline": gain} if track.baseline else {})
    for dtype, goal in zip(FLOATS, (4, 3.3) if wide else (2, 2), strict=True):
        yield from table(dtype, of(results, dtype=dtype), ratios)
        yield from mean_lead(f"Rows in cache in {dtype}", of(plain, dtype=dtype), goal)
        claim = f"Rows in cache in {dtype} against 0.1.0"
        yield from mean_lead(claim, of(plain, dtype=dtype), 1.7 if wide else 1.35, gain)
    yield from each("Rows in cache: lead", results, lead, "≥", 1.8 if wide else 1.25)
    yield from each("Rows in cache: lead on 0.1.0", results, gain, "≥", 1)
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


def into_out(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(["softmax"]):
        for bounds in ((8, 30), (500, 2000), (40_000, 50_000)):
            length = track.draw(*bounds)
            shape = Shape((max(1, track.fitting(3 * 10**7, dtype) // length), length))
            problem = shape.problem(name, dtype)
            out = np.empty_like(problem.x)
            copy = Entry("copy", functools.partial(np.copyto, out, problem.x))
            ours = Entry(OURS, problem.call(out=out))
            results.append(track.run(problem, str(shape), [ours], [copy]))
    over_copy = ratio(OURS, "copy")
    yield from table("Large arrays with `out=`", results, {"Over a copy": over_copy})
    if has_avx512():
        yield from each("Large softmax with `out=`: over a copy", results, over_copy, "≤", 1.4)

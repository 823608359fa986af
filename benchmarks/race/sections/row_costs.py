"""What a row call pays for its options, its layout, Dask's chunks or Numba, beside a plain one."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastact
from fastact._bench.peers.contest import OURS, Outcome
from fastact._bench.peers.problem import ROW_FUNCTIONS, Call, ordinary
from fastact._bench.peers.timing import Entry, best_seconds
from fastact._bench.reference import Array
from fastact._catalogue import ROW_KERNELS

from ..findings import Finding, Result, each, ratio, table
from ..track import BASELINE, Track
from .rows import Shape, plain_shapes

_COPY_FIRST = "copy, then call"


def _timed(
    track: Track, name: str, x: Array, case: str, calls: dict[str, Call], same: bool = False
) -> Result:
    """Time the calls. With `same`, they must give one answer."""
    answers = []
    entries = [Entry(*pair) for pair in calls.items()]
    times = best_seconds(entries, track.budget, lambda _, got: answers.append(np.array(got)))
    for answer in answers[1:] if same else ():
        np.testing.assert_allclose(answer, answers[0], rtol=1e-4, atol=1e-6, err_msg=case)
    return Result(name, x.dtype.name, case, Outcome(x.size, dict(zip(calls, times, strict=True))))


def options(track: Track) -> Iterator[Finding]:
    goals = {"all four": 1.25, "one weight": 1.25, "confident": 1.2, "far peak": 1.2}
    shapes = [Shape.drawn(track, *bounds) for bounds in ((4, 30), (100, 500), (1000, 8000))]
    results = []
    for shape in [*shapes, Shape.drawn(track, 100, 500, axis=0)]:
        for name, dtype in track.pairs(ROW_FUNCTIONS) if track.wants(str(shape)) else ():
            x, confident = ordinary(shape.shape, dtype), ordinary(shape.shape, dtype)
            np.moveaxis(confident, shape.axis, 0)[1] += 40
            function = functools.partial(getattr(fastact, name), axis=shape.axis)
            fused = {"where": x > -3, "bias": ordinary(x.shape[1], dtype, 1)}
            calls: dict[str, Call] = {
                OURS: functools.partial(function, x),
                "all four": functools.partial(function, x, **fused, scale=0.3, temperature=0.7),
                "confident": functools.partial(function, confident),
                "far peak": functools.partial(function, x - 1000),
            }
            if "b" in ROW_KERNELS[name].arrays:
                calls["one weight"] = functools.partial(function, x, b=0.01)
            results.append(_timed(track, name, x, str(shape), calls))

    def over_plain(variant: str) -> Any:
        return lambda r: r.over(variant, OURS) if variant in r.outcome.seconds else math.nan

    title = "All four are a full mask, a bias for each column, a scale and a temperature"
    yield from table(title, results, {f"Cost of {word}": over_plain(word) for word in goals})
    for word, goal in goals.items():
        yield from each(f"Rows, {word}: over the plain call", results, over_plain(word), "≤", goal)


def _named_layouts(track: Track, dtype: str) -> Iterator[tuple[str, Any, dict[str, Array]]]:
    """Yield (a label, the axis, the arrays)."""
    count, side = track.draw(20_000, 60_000), track.draw(900, 1100)
    tall, square = ordinary((count, 3), dtype), ordinary((side // 3, side // 3), dtype)
    yield f"{count}x3 with a bias", None, {"x": tall, "bias": tall[0]}
    for axis in (0, 1):
        line = np.broadcast_to(ordinary(side, dtype), (side, side))
        yield f"{side}x{side} broadcast down", axis, {"x": line}
        yield f"{side}x{side} broadcast across", axis, {"x": line.T}
        yield "Fortran out", axis, {"x": square, "out": np.empty_like(square, order="F")}
    yield f"3 of {count}x8", None, {"x": ordinary((count, 8), dtype)[:, :3]}


def _drawn_layout(rng: np.random.Generator, dtype: str) -> tuple[str, Any, dict[str, Array]]:
    ndim = int(rng.integers(2, 5))
    shares = rng.dirichlet(np.ones(ndim))
    shape = tuple(max(2, round(n)) for n in rng.uniform(3e4, 2e5) ** shares)
    axes = tuple(sorted(rng.permutation(ndim)[: rng.choice([1, 1, 2, ndim])].tolist()))

    def view(broadcasts: float) -> Array:
        order = rng.permutation(ndim) if rng.random() < 0.5 else np.arange(ndim)
        lengths = [1 if rng.random() < broadcasts else shape[k] for k in order]
        steps, margins = rng.choice([1, 1, 1, 1, 2, -1], ndim), rng.choice([0, 0, 5], ndim)
        memory = ordinary(tuple(lengths * np.abs(steps) + margins), dtype)
        stepped = memory[tuple(slice(None, None, step) for step in steps)]
        return np.asarray(stepped[tuple(map(slice, lengths))].transpose(order.argsort()))

    arrays = {"x": np.broadcast_to(view(0.1), shape)}
    arrays |= {"bias": view(0.5)} if rng.random() < 0.3 else {}
    arrays |= {"out": view(0)} if rng.random() < 0.3 else {}
    strides = (
        f"{name} {[step // a.itemsize for step in np.broadcast_to(a, shape).strides]}"
        for name, a in arrays.items()
    )
    return " ".join(("x".join(map(str, shape)), *strides)), axes, arrays


def _copy_then_call(function: Any, axis: Any, out: Any = None, **arrays: Array) -> Any:
    shape = arrays["x"].shape
    dense = {key: np.ascontiguousarray(np.broadcast_to(a, shape)) for key, a in arrays.items()}
    result = function(**dense, axis=axis)
    if out is not None:
        out[...] = result
    return result


def _layout(track: Track, name: str, label: str, axis: Any, arrays: dict[str, Array]) -> Result:
    function = getattr(fastact, name)
    if ROW_KERNELS[name].results[0] != "out":
        arrays = {key: array for key, array in arrays.items() if key != "out"}
    calls: dict[str, Call] = {
        OURS: functools.partial(function, **arrays, axis=axis),
        _COPY_FIRST: functools.partial(_copy_then_call, function, axis, **arrays),
    }
    if track.baseline:
        calls[BASELINE] = functools.partial(getattr(track.baseline, name), **arrays, axis=axis)
    return _timed(track, name, arrays["x"], f"{label}, axis {axis}", calls, same=True)


def cliffs(track: Track) -> Iterator[Finding]:
    named, drawn, narrow = [], [], []
    for name, dtype in track.pairs(ROW_FUNCTIONS):
        named += [_layout(track, name, *layout) for layout in _named_layouts(track, dtype)]
        rng = np.random.default_rng([track.seed, *f"{name} {dtype}".encode()])
        drawn += [_layout(track, name, *_drawn_layout(rng, dtype)) for _ in range(16)]
        for width in (track.draw(2, 7), 8, track.draw(9, 20)):
            x, function = (
                ordinary((track.in_cache() // width, width), dtype),
                getattr(fastact, name),
            )
            calls: dict[str, Call] = {
                OURS: functools.partial(function, x, 0),
                "one row": functools.partial(function, x.ravel()),
            }
            narrow.append(_timed(track, name, x, str(Shape(x.shape, 0)), calls))
    over_copy, over_row = ratio(OURS, _COPY_FIRST), ratio(OURS, "one row")
    for title, results in (("Awkward layouts", named), ("Random strides, in elements", drawn)):
        yield from table(title, results, {"Over a copy first": over_copy})
        yield from each(f"{title}: over copying first", results, over_copy, "≤", 1.3)
    yield from table("Narrow columns", narrow, {"Over one row": over_row})
    yield from each("Narrow columns: over one long row", narrow, over_row, "≤", 2.5)


def _plain_formula(name: str, x: Any) -> Any:
    peak = x.max(-1, keepdims=True)
    exponentials = np.exp(x - peak)
    total = exponentials.sum(-1, keepdims=True)
    if name == "softmax":
        return exponentials / total
    return (x - peak) - np.log(total) if name == "log_softmax" else (peak + np.log(total))[:, 0]


def split_rows(track: Track) -> Iterator[Finding]:
    import dask.array as da

    def persisted(function: Any, x: Any) -> Any:
        return function(x).persist(scheduler="sync")

    results, rows = [], track.draw(48, 80)
    for name, dtype in track.pairs(ROW_FUNCTIONS):
        for width in (track.draw(3500, 5000), track.draw(12_000, 20_000)):
            x = ordinary((rows, 65_536), dtype)
            lazy = da.from_array(x, (rows, width)).persist(scheduler="sync")
            forms = {
                OURS: functools.partial(getattr(fastact, name), axis=-1),
                "plain formula": functools.partial(_plain_formula, name),
            }
            calls: dict[str, Call] = {
                label: functools.partial(persisted, form, lazy) for label, form in forms.items()
            }
            results.append(_timed(track, name, x, f"chunks of {rows}x{width}", calls, same=True))
    over_plain = ratio(OURS, "plain formula")
    yield from table("Dask rows of 65,536 that span chunks", results, {"Over it": over_plain})
    yield from each("Split Dask rows: over the plain formula", results, over_plain, "≤", 0.7)


def on_numba(track: Track) -> Iterator[Finding]:
    results = []
    for shape in plain_shapes(track):
        for name, dtype in track.pairs(ROW_FUNCTIONS) if track.wants(str(shape)) else ():
            problem = shape.problem(name, dtype)
            pin = functools.partial(fastact.use_backend, "numba")
            entries = [Entry(OURS, problem.call()), Entry("numba", problem.call(), pin)]
            results.append(track.run(problem, str(shape), entries))
    over_c = ratio("numba", OURS)
    yield from table("Rows on the Numba backend", results, {"Numba over C": over_c})
    yield from each("Numba, rows: time over C's", results, over_c, "≤", 2)

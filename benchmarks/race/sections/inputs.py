"""Awkward input: values that saturate, underflow or are masked, and arrays with gaps."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from fastact._bench.peers.contest import OURS, entries_for
from fastact._bench.peers.problem import (
    ONE_INPUT,
    ROW_FUNCTIONS,
    Problem,
    ordinary,
    ordinary_problem,
)
from fastact._bench.peers.timing import Entry
from fastact._bench.reference import Array
from fastact._catalogue import FUNCTIONS

from ..findings import LEAD, Finding, each, ratio, table
from ..track import TRANSCENDENTAL, Track

_OVER_ORDINARY = ratio(OURS, "ordinary")


def _underflow_point(x: Array) -> float:
    return float(np.log(np.finfo(x.dtype).tiny))


def _half_masked(x: Array, axis: int) -> Array:
    masked = ordinary(x.shape, x.dtype, 1) < 0
    np.moveaxis(masked, axis, 0)[0] = False
    return np.where(masked, -np.inf, x)


def _underflowing(x: Array, axis: int) -> Array:
    """Return rows of one peak and of terms that are tiny, subnormal or zero beside it."""
    z = _underflow_point(x) * (1.1 + x / 20)
    np.moveaxis(z, axis, 0)[0] = 0
    return z


def values(track: Track) -> Iterator[Finding]:
    saturated, rows = [], []
    smooth = [
        name for name in ONE_INPUT if name in TRANSCENDENTAL and 0 not in FUNCTIONS[name].domain
    ]
    for name, dtype in track.pairs(smooth):
        plain = ordinary_problem(name, track.in_cache(name, dtype), dtype)
        problem = Problem(name, (plain.x * _underflow_point(plain.x) / 2,))
        # The NumPy and ONNX forms are chosen for speed on ordinary input, and some overflow here.
        peers = {k: v for k, v in track.peers.items() if k in ("PyTorch", "JAX")}
        yardstick = Entry("ordinary", plain.call())
        saturated.append(track.run(problem, "", entries_for(problem, peers), [yardstick]))
    for name, dtype in track.pairs(ROW_FUNCTIONS):
        for length, axis in (10, -1), (track.draw(500, 2000), -1), (track.draw(100, 400), 0):
            count = track.in_cache(name, dtype) // length
            x = ordinary((count, length) if axis else (length, count), dtype)
            plain = Problem(name, (x,), {"axis": axis})
            for case, spoil in ("half -inf", _half_masked), ("underflowing", _underflowing):
                problem = dataclasses.replace(plain, operands=(spoil(x, axis),))
                label = f"{x.shape[0]}x{x.shape[1]} axis {axis} {case}"
                rows.append(track.run(problem, label, yardsticks=[Entry("ordinary", plain.call())]))
    ratios = {**LEAD, "Over ordinary": _OVER_ORDINARY}
    yield from table("Saturated values", saturated, ratios)
    yield from table("Masked and underflowing rows", rows, ratios)
    claim = "Rows that are half `-inf` or mostly underflow: time over ordinary rows'"
    yield from each(claim, rows, _OVER_ORDINARY, "≤", 1.2)


#: Each returns the same values in another layout.
_LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "every second": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "sliced": lambda x: np.pad(x, [(0, 0), (3, 30)])[:, 3:-30],
    "Fortran": np.asfortranarray,
}


def _in_place(track: Track, problem: Problem) -> list[Entry]:
    x = problem.x.copy()
    entries = entries_for(problem, track.peers)
    entries[0] = Entry(OURS, Problem(problem.name, (x,)).call(out=x))
    if "PyTorch" in track.peers:
        from fastact._bench.peers.with_torch import tensor

        entries.append(Entry("PyTorch", getattr(tensor(x), problem.name + "_")))
    return entries


def layouts(track: Track) -> Iterator[Finding]:
    results = []
    for name, dtype in track.pairs(["relu", "sigmoid", "tanh", "swiglu"]):
        width = track.draw(200, 800, name, dtype)
        x = ordinary((track.in_cache(name, dtype) // width, width), dtype)
        operands = (x, ordinary(x.shape, dtype, 1)) if name == "swiglu" else (x,)
        plain, shape = Problem(name, operands), f"{x.shape[0]}x{width}"
        yardsticks = [Entry("contiguous", plain.call())]
        cases = {case: tuple(map(lay, operands)) for case, lay in _LAYOUTS.items()}
        if name == "swiglu":
            cases |= {"broadcast row": (x, x[0].copy()), "broadcast column": (x, x[:, :1].copy())}
        for case, arrays in cases.items():
            results.append(track.run(Problem(name, arrays), f"{shape} {case}", None, yardsticks))
        if name != "swiglu":
            entries = _in_place(track, plain)
            results.append(track.run(plain, f"{shape} in place", entries, yardsticks))
    yield from table("Layouts", results, {**LEAD, "Over contiguous": ratio(OURS, "contiguous")})

"""A row call, driven from Python in blocks of bounded size.

This serves where the C core cannot: without the extension, and for input that NumPy has to
convert on the way. Rows that span chunks are summarised, merged and finished in separate calls.
"""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._catalogue import PER_ENTRY
from .._codegen.pieces import layout_of
from .._formulas.graph import F32
from .._formulas.rows.order import PIECE
from .._formulas.rows.program import every_program, programs_of
from . import row_core
from .cutting import cuts
from .row_blocks import Array, Block, Engine

#: By operand, each with every axis of the call. `picked` stands in for the labels, and the
#: shares and the summary have one axis more.
Arrays: TypeAlias = Mapping[str, Array]

#: Entries in a block, and the fewest rows in one that is walked across.
_BLOCK = 1 << 18
_STRIP = 64


def choose_program(kernel: str, operands: set[str]) -> int:
    """Return the number of the first program that has this partner and fills these outputs."""
    outputs = operands & {"out", "result", "sign"}
    fits = (
        program
        for program in programs_of(kernel)
        if operands & ({"grad", "b"} - {*program.extras}) == {program.summariser.partner} - {None}
        and operands & {"labels", "shares"} == {*program.labelled}
        and outputs <= layout_of(program, F32).writes
    )
    return every_program().index(next(fits))


def _whole_vectors_first(shape: tuple[int, ...], most: int, vector: int) -> Iterator[Any]:
    """Cut the rows into blocks. Those that fill whole vectors can be walked in place."""
    if len(shape) == 1 and shape[0] > most // 4:
        even, step = shape[0] // vector * vector, max(most // vector, 1) * vector
        starts = [*range(0, even, step), *{even} - {shape[0]}, shape[0]]
        yield from itertools.starmap(slice, itertools.pairwise(starts))
    elif math.prod(shape):
        yield from cuts(shape, most)


class _Rows(NamedTuple):
    """Some whole rows. Those arrays that have entries have them on their last axes."""

    engine: Engine
    shape: tuple[int, ...]
    arrays: dict[str, Array]
    length: int

    @property
    def last(self) -> int:
        """Where the last piece starts."""
        return (max(1, (self.length + PIECE // 2) // PIECE) - 1) * PIECE

    def _for_each(self, pieces: int, array: Array) -> Array:
        rank = len(self.shape)
        shape = (*self.shape, pieces, *array.shape[rank:])
        return np.broadcast_to(np.expand_dims(array, rank), shape) if pieces > 1 else array

    def batches(self, names: Iterable[str]) -> Iterator[Block]:
        """Yield the pieces in order. Several of few rows come at once, as one more axis of rows."""
        arrays = {name: self.arrays[name] for name in names if name not in ("result", "sign")}
        if not self.last:
            yield Block(self.engine, "piece", self.shape, arrays)
            return
        flat = {}
        for name in arrays.keys() & PER_ENTRY:
            with contextlib.suppress(ValueError):
                flat[name] = arrays[name].reshape((*self.shape, self.length), copy=False)
        # The others are gathered through indices, which take far more room than the entries.
        most = _BLOCK if len(flat) == len(arrays.keys() & PER_ENTRY) else _BLOCK // 8
        step = max(1, most // (math.prod(self.shape) * PIECE)) * PIECE
        for first in (*range(0, self.last, step), self.last):
            end = self.length if first == self.last else min(first + step, self.last)
            pieces = 1 if first == self.last else (end - first) // PIECE
            shape = (*self.shape, pieces) if pieces > 1 else self.shape
            parts, copied = {}, None
            for name, array in arrays.items():
                if name not in PER_ENTRY:
                    parts[name] = self._for_each(pieces, array)
                    continue
                if name in flat:
                    part = flat[name][..., first:end]
                else:
                    lengths = array.shape[len(self.shape) :]
                    index: Any = (..., *np.unravel_index(np.arange(first, end), lengths))
                    part = np.ascontiguousarray(array[index])
                    copied = (index, part) if name == "out" else copied
                parts[name] = part.reshape(*shape, -1)
            yield Block(self.engine, "piece", shape, parts)
            if copied:
                self.arrays["out"][copied[0]] = copied[1]

    def merge(self, summaries: Iterator[Array]) -> Array:
        whole, piece = (Block(self.engine, k, self.shape, self.arrays) for k in ("whole", "other"))
        whole.summary = next(summaries)
        for piece.summary in summaries:
            whole.run("merge", piece)
        return whole.summary

    def summarise(self) -> Array:
        def summaries() -> Iterator[Array]:
            for batch in self.batches(self.arrays.keys() - {"out"}):
                batch.survey()
                batch.sum()
                several = batch.shape != self.shape
                yield from np.moveaxis(batch.summary, -2, 0) if several else [batch.summary]

        return self.merge(summaries()) if self.last else next(summaries())

    def _concluded(
        self, role: str, shape: tuple[int, ...], arrays: Arrays, summary: Array
    ) -> Block:
        whole = Block(self.engine, role, shape, arrays)
        whole.summary = summary
        whole.run("locate")
        whole.conclude()
        return whole

    def finish(self, summary: Array) -> None:
        whole = self._concluded("whole", self.shape, self.arrays, summary)
        for batch in self.batches(self.arrays) if "out" in self.arrays else ():
            batch.survey()
            if self.engine.program.keeps_terms:
                batch.sum()
            if batch.shape == self.shape:
                batch.finish(whole)
            else:
                batch.finish(
                    self._concluded("other", batch.shape, batch.arrays, summary[..., None, :])
                )

    def run(self) -> None:
        if self.last:
            self.finish(self.summarise())
            return
        block = Block(self.engine, "piece", self.shape, self.arrays)
        block.survey()
        block.sum()
        block.conclude()
        if "out" in self.arrays:
            block.finish()


class Steps(row_core.Options):
    """Runs a program whole, or step by step. A summary has the rows' shape, and one more axis."""

    @property
    def slots(self) -> int:
        return layout_of(every_program()[self.program], F32).blocks["summary"].slots

    def _rows(self, arrays: Arrays) -> Iterator[_Rows]:
        """In the order of csrc/rows/plan.c, where that matters."""
        entries = [arrays[name] for name in PER_ENTRY if name in arrays]
        model = entries[0] if entries else arrays["summary"][..., 0]
        axes = [axis for axis in sorted(self.axes) if model.shape[axis] != 1]
        moving = (
            a for a in entries if a is not arrays.get("out") and all(a.strides[k] for k in axes)
        )
        if (numbering := next(moving, None)) is not None:
            axes.sort(key=lambda axis: -abs(numbering.strides[axis]))
        others = sorted(
            set(range(model.ndim)) - set(axes), key=lambda k: -(abs(model.strides[k]) or math.inf)
        )
        shape, length = (
            tuple(model.shape[k] for k in others),
            math.prod(model.shape[k] for k in axes),
        )
        steps = [abs(model.strides[k]) for k in others if model.shape[k] >= 8 and model.strides[k]]
        across = bool(axes and steps) and steps[-1] < abs(model.strides[axes[-1]])
        engine = Engine(self.program, self.dtype, length, across, (self.scale, self.weight))

        views = {}
        for name, array in arrays.items():
            view = array.transpose(*others, *axes, *range(model.ndim, array.ndim))
            views[name] = (
                view
                if name in PER_ENTRY
                else view[(slice(None),) * len(others) + (0,) * len(axes) + (...,)]
            )
        most = max(_BLOCK // max(min(length, PIECE), 64), _STRIP if across else 1)
        for cut in _whole_vectors_first(shape, most, engine.vector if engine.across else 1):
            parts = {name: view[cut] for name, view in views.items()}
            yield _Rows(engine, parts["temperature"].shape, parts, length)

    @np.errstate(all="ignore")
    def run(self, arrays: Arrays) -> None:
        for rows in () if row_core.run(self, arrays) else self._rows(arrays):
            rows.run()

    def _with_summary(self, arrays: Arrays) -> dict[str, Array]:
        working = np.float64 if self.dtype.itemsize == 8 else np.float32
        return {**arrays, "summary": np.empty((*arrays["temperature"].shape, self.slots), working)}

    @np.errstate(all="ignore")
    def summarise(self, arrays: Arrays) -> Array:
        arrays = self._with_summary(arrays)
        for rows in () if row_core.run(self, arrays) else self._rows(arrays):
            summary = rows.arrays.pop("summary")
            summary[...] = rows.summarise()
        return arrays["summary"]

    @np.errstate(all="ignore")
    def merge(self, summaries: Sequence[Array], temperature: Array) -> Array:
        arrays = self._with_summary({"temperature": temperature, "parts": np.stack(summaries, -1)})
        for rows in self._rows(arrays):
            parts = np.moveaxis(rows.arrays["parts"], -1, 0)
            rows.arrays["summary"][...] = rows.merge(iter(parts))
        return arrays["summary"]

    @np.errstate(all="ignore")
    def finish(self, arrays: Arrays, summary: Array) -> None:
        """Fill the outputs among the arrays. Only `out` needs the entries."""
        arrays = {**arrays, "summary": summary}
        for rows in () if row_core.run(self, arrays) else self._rows(arrays):
            rows.finish(rows.arrays.pop("summary"))

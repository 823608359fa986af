"""A row call, driven from Python in blocks of bounded size.

This serves where the C core cannot: without the extension, for input that NumPy has to convert on
the way, and for rows whose chunks are summarised, merged and finished in separate tasks.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._catalogue import PER_ENTRY
from .._codegen.pieces import layout_of
from .._formulas.graph import F32
from .._formulas.rows.order import PIECE
from .._formulas.rows.program import every_program, programs_of
from .cutting import cuts
from .row_blocks import Array, Block, Engine

#: By operand, each with every axis of the call. `picked` stands in for the labels.
Arrays: TypeAlias = Mapping[str, Array]

#: Entries in a block, and the fewest rows in one that is walked across.
_BLOCK = 1 << 17
_STRIP = 64


def choose_program(kernel: str, operands: set[str]) -> int:
    """Return the number of the first program that has this partner and fills these outputs."""
    partner = next(iter(operands & {"grad", "b"}), None)
    outputs = operands & {"out", "result", "sign"}
    fits = (
        program
        for program in programs_of(kernel)
        if program.summariser.partner == partner and outputs <= layout_of(program, F32).writes
    )
    return every_program().index(next(fits))


class _Rows(NamedTuple):
    """Some whole rows. Those arrays that have entries have them on their last axes."""

    engine: Engine
    shape: tuple[int, ...]
    arrays: dict[str, Array]
    length: int

    def batches(self) -> Iterator[Block]:
        """Yield the pieces in order, a few at a time: as one more axis of rows."""
        rank, last = len(self.shape), (max(1, (self.length + PIECE // 2) // PIECE) - 1) * PIECE
        step = max(1, _BLOCK // (math.prod(self.shape) * PIECE)) * PIECE
        for first in (*range(0, last, step), last):
            end = self.length if first == last else min(first + step, last)
            shape = (*self.shape, 1 if first == last else (end - first) // PIECE)
            parts, copied = {}, None
            for name, array in self.arrays.items():
                if name not in PER_ENTRY:
                    parts[name] = np.broadcast_to(array[..., None], shape)
                    continue
                try:
                    part = np.reshape(array, (*self.shape, self.length), copy=False)[..., first:end]
                except ValueError:
                    index: Any = (..., *np.unravel_index(np.arange(first, end), array.shape[rank:]))
                    part = np.ascontiguousarray(array[index])
                    copied = (index, part) if name == "out" else copied
                parts[name] = part.reshape(*shape, (end - first) // shape[-1])
            yield Block(
                self.engine, shape, {k: v for k, v in parts.items() if k not in ("result", "sign")}
            )
            if copied:
                self.arrays["out"][copied[0]] = copied[1]

    def merge(self, summaries: Iterator[Array]) -> Block:
        whole, piece = (Block(self.engine, self.shape, self.arrays) for _ in range(2))
        whole.summary = next(summaries)
        for piece.summary in summaries:
            whole.run("merge", piece)
        return whole

    def summarise(self) -> Block:
        def summaries() -> Iterator[Array]:
            for batch in self._replace(
                arrays={k: v for k, v in self.arrays.items() if k != "out"}
            ).batches():
                batch.survey()
                batch.run("sum")
                yield from np.moveaxis(batch.summary, -2, 0)

        return self.merge(summaries())

    def finish(self, summary: Array) -> None:
        def concluded(shape: tuple[int, ...], arrays: Arrays, summary: Array) -> Block:
            whole = Block(self.engine, shape, arrays)
            whole.summary = summary
            whole.run("locate")
            whole.conclude()
            return whole

        concluded(self.shape, self.arrays, summary)
        for batch in self.batches() if "out" in self.arrays else ():
            batch.survey()
            if self.engine.program.keeps_terms:
                batch.run("sum")
            batch.finish(concluded(batch.shape, batch.arrays, summary[..., None, :]))

    def run(self) -> None:
        if self.length >= PIECE * 3 // 2:
            self.finish(self.summarise().summary)
            return
        block = Block(self.engine, self.shape, self.arrays)
        block.survey()
        block.run("sum")
        block.conclude()
        if "out" in self.arrays:
            block.finish()


class Steps(NamedTuple):
    """A program with its options. A summary has the rows' shape, and one more axis."""

    program: int
    axes: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float = 1.0
    weight: float = 1.0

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
        most = max(_BLOCK // (length + 16), _STRIP if across else 1)
        for cut in cuts(shape, most) if math.prod(shape) else ():
            parts = {name: view[cut] for name, view in views.items()}
            yield _Rows(engine, parts["temperature"].shape, parts, length)

    @np.errstate(all="ignore")
    def run(self, arrays: Arrays) -> None:
        for rows in self._rows(arrays):
            rows.run()

    def _with_summary(self, arrays: Arrays) -> dict[str, Array]:
        working = np.float64 if self.dtype.itemsize == 8 else np.float32
        return {**arrays, "summary": np.empty((*arrays["temperature"].shape, self.slots), working)}

    @np.errstate(all="ignore")
    def summarise(self, arrays: Arrays) -> Array:
        arrays = self._with_summary(arrays)
        for rows in self._rows(arrays):
            summary = rows.arrays.pop("summary")
            summary[...] = rows.summarise().summary
        return arrays["summary"]

    @np.errstate(all="ignore")
    def merge(self, summaries: Sequence[Array], temperature: Array) -> Array:
        arrays = self._with_summary({"temperature": temperature, "parts": np.stack(summaries, -1)})
        for rows in self._rows(arrays):
            parts = np.moveaxis(rows.arrays["parts"], -1, 0)
            rows.arrays["summary"][...] = rows.merge(iter(parts)).summary
        return arrays["summary"]

    @np.errstate(all="ignore")
    def finish(self, arrays: Arrays, summary: Array) -> None:
        """Fill the outputs among the arrays. Only `out` needs the entries."""
        for rows in self._rows({**arrays, "summary": summary}):
            rows.finish(rows.arrays.pop("summary"))

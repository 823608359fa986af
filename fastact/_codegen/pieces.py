"""What a row kernel is told about a piece, and how a row's state is laid out in memory.

A piece is `count` entries of each of `rows` rows. Going **along**, a vector holds neighbouring
entries of one row, and a pitch leads to the next row. Going **across**, it holds one entry of
neighbouring rows, and a pitch leads to the next entry.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._formulas.graph import Expr, Format, constant, symbol
from .._formulas.rows.frames import Survey, heat_of, ratio_of
from .._formulas.rows.program import Program, Row, Shares, Summary
from .routines import Place, Routine, Word, word

#: Matrices of the working type, but for the bytes of `where`. Each has an address and a pitch.
PANELS = {
    "x": "what the survey reads",
    "partner": "likewise",
    "bias": "likewise, or 0",
    "where": "likewise, or 0",
    "b": "where it is no partner but an extra, or 0",
    "z": "the entries: x, or where the survey puts them if there is a bias or a mask",
    "w": "their partners: `partner`, or where the survey puts them if there is a mask",
    "terms": "where a program keeps them, which may be z",
    "out": "the output, which may be z, w or the terms",
    "warm_in": "to prefetch while summing, or 0",
    "warm_out": "to prefetch with it",
}
#: Every word of a piece. Going across, there is room for the rows to fill whole vectors.
FIELDS = {
    "rows": "0 if there is no such piece",
    "count": "entries",
    "lanes": "L, in the order of summation",
    **{
        name + part: text if not part else "in bytes"
        for name, text in PANELS.items()
        for part in ("", "_pitch")
    },
    "bias_step": "0 if a whole line of the panel is one element, else 1",
    "where_step": "likewise",
    "b_step": "likewise",
    "x_turned": "going across, whether its pitch leads from row to row, which are contiguous",
    "out_turned": "likewise",
    "numbers": "vectors of the scale, of one weight for all entries, and of its logarithm",
    "temperature": "one for each row",
    "row_grad": "likewise",
    "picked": "likewise",
    "result": "likewise",
    "sign": "likewise",
    "heat": "a block, with a vector for each slot of each vector of rows",
    "heat_step": "0 if all rows share the first vectors, else 1",
    "summary": "a block",
    "slots": "the summary's, for a survey by itself, which many programs can then share",
    "frame": "a block",
    "shares": "a block",
    "conclusion": "a block",
    "ratio": "a block, or 0 if the terms are in the frame of the whole row",
    "work": "room for L times the summary: going along, of one vector of rows",
    "shifted": "set by `locate`: whether any row is unusual enough to need shifting",
    "unsettled": "set by `refine`: whether any row has a new frame",
}
BLOCKS = ("heat", "summary", "frame", "shares", "conclusion", "ratio")
ADDRESSES = (*BLOCKS, "numbers", "temperature", "row_grad", "picked", "result", "sign", "work")


def leaves(record: Any) -> Iterator[Expr]:
    """The values in a nest of tuples."""
    if isinstance(record, Expr):
        yield record
    elif record is not None:
        for part in record:
            yield from leaves(part)


def refilled(record: Any, values: Iterable[Expr]) -> Any:
    """The same nest of tuples, with other values."""
    values = iter(values)
    if isinstance(record, Expr):
        return next(values)
    parts = [refilled(part, values) for part in record]
    return record._make(parts) if hasattr(record, "_make") else tuple(parts)


def blank(record: Any) -> Any:
    return refilled(record, (symbol(x.fmt) for x in leaves(record)))


class Block:
    """A slot for each value in a record, but for those that are constant."""

    def __init__(self, example: Any) -> None:
        self.example = example
        self._varies = [x.op != "const" for x in leaves(example)]
        self.slots = sum(self._varies)

    def read(self, routine: Routine, places: Iterable[Place]) -> Any:
        slots = iter(places)
        values = (x if x.op == "const" else routine.read(next(slots)) for x in leaves(self.example))
        return refilled(self.example, values)

    def values(self, record: Any) -> list[Expr]:
        return [x for x, varies in zip(leaves(record), self._varies, strict=True) if varies]

    def write(self, routine: Routine, places: Iterable[Place], record: Any) -> None:
        routine.write(dict(zip(places, self.values(record), strict=False)))


class Layout:
    """The blocks of one program."""

    def __init__(self, program: Program, fmt: Format) -> None:
        summariser = program.summariser
        self.program, self.fmt = program, fmt
        self.starts = tuple(start(fmt) for start in summariser.sums)
        heat = blank(heat_of(symbol(fmt)))
        frame: Any
        ratio: tuple[Expr, ...]
        if summariser.refiner:
            survey, frame, ratio = blank(summariser.refiner.start(symbol(fmt))), (), ()
        else:
            survey = Survey(
                symbol(fmt) if summariser.height else constant(0, fmt),
                symbol(fmt) if summariser.grad_limit else constant(0, fmt),
                symbol(fmt),
            )
            frame = summariser.frame(heat, survey)
            ratio = ratio_of(heat, frame, frame)[2:4]
        running = blank(self.starts)
        totals = blank(tuple(part.close() for part in running))
        entry = blank([heat[0]] * (2 + len(summariser.extras)))
        self.terms = summariser.terms(heat, frame, *entry)
        shares: Any = blank(Shares(*[heat[0]] * 3)) if "shares" in program.labelled else ()
        given = [*blank([heat[0]] * 5), shares]
        row = Row(heat, survey, frame, *given)
        self.outcome = program.conclude(row, *totals)
        written = (("out", program.finish), *zip(("result", "sign"), self.outcome[1:], strict=True))
        #: The outputs that the program can fill.
        self.writes = {name for name, value in written if value is not None}
        self.survey, self.running = Block(survey), Block(running)
        self.blocks = {
            "heat": Block(heat),
            "summary": Block(Summary(survey, totals)),
            "frame": Block(frame),
            "shares": Block(shares),
            "conclusion": Block(self.outcome.state if program.finish else ()),
            "ratio": Block(ratio),
        }


layout_of: Callable[[Program, Format], Layout] = functools.cache(Layout)


class Piece:
    """One argument of a routine."""

    def __init__(self, routine: Routine, layout: Layout, argument: int) -> None:
        self.routine, self.layout, self.argument = routine, layout, argument
        self.size = layout.fmt.bits // 8
        #: How far it is from one vector of rows to the next, in vectors.
        self.pitches = {name: word(block.slots) for name, block in layout.blocks.items()}

    def __getitem__(self, name: str) -> Word:
        return self.routine.field(self.argument, list(FIELDS).index(name))

    def places(self, name: str, row: Word, alone: bool = False) -> list[Place]:
        """A block's slots for the vector of rows from `row`, or for that row `alone`."""
        lanes, slots = self.routine.lanes, self.layout.blocks[name].slots
        row = row * self["heat_step"] if name == "heat" else row
        pitch = self.pitches[name]
        first = (row & -lanes) * pitch + (row & (lanes - 1)) if alone else row * pitch
        start = (self[name] + first * self.size).held
        kind: Any = "splat" if alone else "slot"
        return [Place(kind, start + k * lanes * self.size) for k in range(slots)]

    def read(self, name: str, row: Word, alone: bool = False) -> Any:
        return self.layout.blocks[name].read(self.routine, self.places(name, row, alone))

    def fill(self, name: str, row: Word, record: Any) -> dict[Place, Expr]:
        """Return the writes that put a record into a block."""
        values = self.layout.blocks[name].values(record) if self.layout.blocks[name].slots else []
        return dict(zip(self.places(name, row), values, strict=True))

    def line(self, name: str, row: Word) -> Place:
        return Place("vector", self[name] + row * self.size)

    @property
    def numbers(self) -> list[Place]:
        return [
            Place("vector", self["numbers"] + k * self.routine.lanes * self.size) for k in range(3)
        ]

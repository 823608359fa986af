"""The two walks over a piece, in the order that _formulas/rows/order.py lays down.

Going along, a walk can run three phases in one loop, each on a piece of its own and all of one
shape: it surveys the coming piece, sums this one, and finishes the one before. The exponentials
then hide the others' waits for memory.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._formulas.elementary import INF
from .._formulas.graph import Expr, constant, real
from .._formulas.rows.frames import Survey
from .._formulas.rows.order import GROUP, LANE_BYTES
from .phases import Finishing, Group, Spots, Summing, Surveying
from .pieces import Block, Layout, leaves, refilled
from .routines import Place, Routine, Word, word

#: A walk's arguments. It is named after the phase that it always runs; only "sum" runs others too.
PHASES = ("survey", "sum", "finish")


def fuses(layout: Layout, lanes: int) -> bool:
    """Whether going along is one loop. Otherwise there would be too few registers for it."""
    return lanes * layout.fmt.bits > 128 and layout.program.summariser.partner is None


def _fold_sums(a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
    return [x.fold(y) for x, y in zip(a, b, strict=True)]


class _Walk:
    along: bool

    def __init__(self, layout: Layout, lanes: int, main: str) -> None:
        self.layout, self.main, self.lanes = layout, main, lanes
        self.routine = routine = Routine(layout.fmt, lanes, len(PHASES))
        self.size = layout.fmt.bits // 8
        self.surveying = Surveying(routine, layout, 0, self.along)
        self.summing = Summing(routine, layout, 1, self.along)
        self.finishing = Finishing(routine, layout, 2, self.along)
        self.pieces = {"survey": self.surveying.piece, "sum": self.summing.piece}
        self.pieces["finish"] = self.finishing.piece
        self.piece = self.pieces[main]
        if main == "survey":
            self.piece.pitches["summary"] = self.piece["slots"]
        self.sums = main == "sum"
        fused = self.sums and self.along and fuses(layout, lanes)
        self.surveys = main == "survey" or (fused and not layout.program.summariser.refiner)
        self.finishes = main == "finish" or (fused and layout.program.finish is not None)

    def during(self, phase: str) -> contextlib.AbstractContextManager[None]:
        """What is written inside runs only if the phase has a piece."""
        if phase == self.main:
            return contextlib.nullcontext()
        return self.routine.when(self.pieces[phase]["rows"])

    def copies(self) -> Iterator[None]:
        """Of an inner loop. Where there is little arithmetic, tests would cost as much again."""
        program = self.layout.program
        if not program.summariser.refiner:
            return self.routine.cases()

        def case(phase: str, shifted: bool = False, given: bool = True) -> dict[Word, bool]:
            piece = self.pieces[phase]
            extras = program.summariser.extras if phase == "sum" else program.extras
            return (
                {piece["rows"]: True, piece["shifted"]: shifted}
                | {piece[name]: given for name in extras}
                | {piece[f"{name}_step"]: given and self.along for name in extras}
            )

        def cases(phase: str) -> list[dict[Word, bool]]:
            bare = phase == "finish" and not program.summariser.partner
            more = [case(phase, shifted=True), *[case(phase, given=False)] * bare]
            return [case(phase), *more * self.along]

        if not (self.sums and self.finishes):
            return self.routine.cases(*cases(self.main))
        alone = {self.pieces["finish"]["rows"]: False}
        fused = (case("sum") | finish for finish in cases("finish"))
        return self.routine.cases(*fused, *(own | alone for own in cases("sum")))

    def nothing_found(self) -> list[Expr]:
        """A survey's start. Without a mask, every entry is kept."""
        fmt = self.layout.fmt
        return self.layout.survey.values(Survey(*(constant(x, fmt) for x in (-INF, 0, 0))))

    def all_kept(self, place: Place) -> None:
        self.routine.write({place: real(constant(-1, self.layout.fmt, "bits"))})

    def others(self, spots: Spots, found: Sequence[Place]) -> None:
        """Run the phases that have no order."""
        if self.surveys:
            with self.during("survey"):
                self.surveying.take(spots, found)
        if self.finishes:
            with self.during("finish"):
                self.finishing.take(spots, whole_rows=self.sums)

    def sum(self, spots: Spots, group: Group, running: Sequence[Place] = ()) -> None:
        if self.sums:
            self.summing.take(spots, group, running)

    def warm(self, spots: Spots) -> None:
        if self.sums:
            self.summing.warm(spots)

    def work(self, position: Word, block: Block, first: int = 0) -> list[Place]:
        """A record of vectors in the work area. `position` counts elements."""
        slots = self.piece.pitches["summary"] if self.along else block.slots
        start = self.piece["work"] + position * self.size * slots
        return [
            Place("vector", start + (first + k) * self.lanes * self.size)
            for k in range(block.slots)
        ]

    def running_in_work(self, position: Word) -> list[Place]:
        return self.work(position, self.layout.running, self.layout.survey.slots * self.along)

    def deliver_sums(self, row: Word) -> None:
        """From the first lane in the work area to the summary."""
        sums = self.layout.running.read(
            self.routine, self.running_in_work(word(0) if self.along else row)
        )
        places = self.summing.piece.places("summary", row)[self.layout.survey.slots :]
        self.layout.running.write(self.routine, places, [part.close() for part in sums])


class _Along(_Walk):
    """For rows of at least L entries. A block of those is one or more vectors: its parts."""

    along = True

    def write(self) -> None:
        routine, lanes, rows = self.routine, self.lanes, self.piece["rows"]
        self.block = LANE_BYTES // self.size if self.sums else lanes
        parts = [word(part) for part in range(0, self.block, lanes)]
        with routine.loop(0, rows, lanes) as first:
            count = (rows - first).at_most(lanes)
            with routine.loop(0, count) as index:
                if self.surveys or self.finishes:
                    self._row(first + index, index * self.block, parts)
                else:  # One part at a time makes less code.
                    with routine.loop(0, self.block, lanes) as part:
                        self._row(first + index, index * self.block, [part])
            if self.surveys:
                with self.during("survey"):
                    self._deliver_survey(first, count)
            if self.sums:
                with routine.loop(0, count * self.block, self.block) as position:
                    places = [self.running_in_work(position + part) for part in parts]
                    totals = [self.layout.running.read(routine, each) for each in places]
                    while half := len(totals) // 2:
                        totals = list(map(_fold_sums, totals[:half], totals[half:]))
                    self.layout.running.write(routine, places[0], totals[0])
                self._fold(self.layout.running, self.running_in_work, _fold_sums, count)
                self.deliver_sums(first)

    def _row(self, row: Word, position: Word, parts: Sequence[Word]) -> None:
        routine, layout, lanes, block = self.routine, self.layout, self.lanes, self.block
        count, fills = self.piece["count"], len(parts) * lanes == block
        found = routine.variables(self.nothing_found()) if self.surveys else []
        running = [routine.variables(leaves(layout.starts)) if self.sums else [] for _ in parts]
        groups: list[Group] = [self.summing.nothing() if self.sums else [[]] * GROUP for _ in parts]

        # The last block overlaps the one before, and goes first because an output may be an input.
        for part, group in zip(parts, groups, strict=True):
            new = (count & (block - 1)) + part - block
            with routine.when(new > -lanes):
                fresh = routine.read(Place("count", new)) >= 0
                spots = Spots(row, count + part - block, fresh=fresh)
                self.sum(spots, group[-1:])
                self.others(spots, found)
        grouped = count & -(GROUP * block)
        for k in range(GROUP - 1):
            with routine.when(count - grouped > (k + 1) * block - 1):
                spots = Spots(row, grouped + k * block + parts[0], len(parts), lanes)
                self.sum(spots, [group[k] for group in groups])
                self.warm(spots._replace(vectors=1))
                self.others(spots, found)

        waiting = groups[-1]
        for group, sums in zip(groups[:-1], running, strict=False):
            with routine.when(count - grouped):
                routine.write(self.summing.add(group, sums))
        for _ in self.copies():
            with routine.loop(0, grouped, GROUP * block) as at:
                for k, part in enumerate(parts):
                    self.sum(Spots(row, at + part, GROUP, block), waiting, running[k - 1])
                    self.warm(Spots(row, at + part * GROUP * fills, GROUP // len(parts), block))
                    self.others(Spots(row, at + part * GROUP, GROUP, lanes), found)

        if self.surveys:
            routine.write(
                dict(zip(self.work(position, layout.survey), map(routine.read, found), strict=True))
            )
        if self.sums:
            routine.write(self.summing.add(waiting, running[-1]))
            for part, sums in zip(parts, running, strict=True):
                routine.write(
                    dict(
                        zip(
                            self.running_in_work(position + part),
                            map(routine.read, sums),
                            strict=True,
                        )
                    )
                )

    def _fold(
        self,
        block: Block,
        places: Callable[[Word], list[Place]],
        fold: Callable[[Any, Any], Any],
        count: Word,
        only: slice = slice(None),
    ) -> None:
        """Fold the lanes of `count` rows, two rows to a vector, until one vector has them all."""
        routine, apart = self.routine, self.lanes
        while apart := apart // 2:
            with routine.loop(0, count.at_most(apart)) as row:
                own = places(row * self.block)
                other = places((row + apart).at_most(count - 1) * self.block)
                a, b = (block.read(routine, each) for each in (own, other))
                pairs = list(zip(leaves(a), leaves(b), strict=True))
                lower, upper = (
                    refilled(a, (Expr(op, "real", x.fmt, (x, y), apart) for x, y in pairs))
                    for op in ("lower", "upper")
                )
                routine.write(
                    dict(zip(own[only], block.values(fold(lower, upper))[only], strict=True))
                )

    def _deliver_survey(self, row: Word, count: Word) -> None:
        routine, block, piece = self.routine, self.layout.survey, self.surveying.piece
        places = piece.places("summary", row)[: block.slots]

        def deliver(only: slice) -> None:
            self._fold(block, lambda at: self.work(at, block), Survey.fold, count, only)
            folded = map(routine.read, self.work(word(0), block)[only])
            routine.write(dict(zip(places[only], folded, strict=True)))

        deliver(slice(-1))
        with routine.when(piece["where"]):
            deliver(slice(-1, None))
        with routine.otherwise():
            self.all_kept(places[-1])


class _Across(_Walk):
    """Each phase is a loop of its own here: together they need more registers than there are."""

    along = False

    def write(self) -> None:
        self.width = (self.piece["rows"] + (self.lanes - 1)) & -self.lanes
        if self.sums:
            self._sum()
        else:
            self._in_any_order()

    def _columns(self, stop: Word | None = None) -> contextlib.AbstractContextManager[Word]:
        return self.routine.loop(0, stop or self.width, self.lanes)

    def _in_any_order(self) -> None:
        routine, piece, count = self.routine, self.piece, self.piece["count"]

        def found(column: Word) -> list[Place]:
            return piece.places("summary", column)[: self.layout.survey.slots]

        def begin(places: Sequence[Place]) -> None:
            routine.write(dict(zip(places, self.nothing_found(), strict=True)))
            with routine.when(piece["where"] < 1):
                self.all_kept(places[-1])

        def line_by_line() -> None:
            if self.surveys:
                with self._columns() as column:
                    begin(found(column))
            for _ in self.copies():
                with routine.loop(0, count & -GROUP, GROUP) as entry, self._columns() as column:
                    self.others(Spots(entry, column, GROUP, outer_step=word(1)), found(column))
            with routine.loop(count & -GROUP, count) as entry, self._columns() as column:
                self.others(Spots(entry, column), found(column))

        def turned() -> None:
            """The last group overlaps the one before, which is safe in a copy."""
            with self._columns() as column:
                so_far = routine.variables(self.nothing_found() if self.surveys else [])
                if self.surveys:
                    begin(so_far)
                for _ in self.copies():
                    with routine.loop(0, count, GROUP) as entry:
                        spots = Spots(entry.at_most(count - GROUP), column, GROUP, 0, word(1))
                        self.others(spots._replace(turned=True), so_far)
                if self.surveys:
                    routine.write(dict(zip(found(column), map(routine.read, so_far), strict=True)))

        def either() -> None:
            with routine.when(piece["x_turned" if self.surveys else "out_turned"]):
                turned()
            with routine.otherwise():
                line_by_line()

        light = self.surveys and not self.layout.program.summariser.partner
        for _ in routine.cases(*[{piece["bias"] | piece["where"]: False}] * light):
            either()

    def _sum(self) -> None:
        """The running sums are in the work area, lane after lane."""
        routine, layout, width = self.routine, self.layout, self.width
        count, block = self.piece["count"], self.piece["lanes"]
        grouped, whole, end = count & (block * -GROUP), count & (block * -1), block * width
        with (
            routine.when(count - grouped),
            routine.loop(0, block) as lane,
            self._columns() as column,
        ):
            group = self.summing.nothing()
            for k in range(GROUP - 1):
                with routine.when(whole - grouped > block * k):
                    self.sum(spots := Spots(grouped + block * k + lane, column), [group[k]])
                    self.warm(spots)
            with routine.when(count - whole + lane > block - 1):
                self.sum(Spots(count - block + lane, column), [group[-1]])
            layout.running.write(
                routine,
                self.running_in_work(lane * width + column),
                self.summing.added(group, layout.starts),
            )
        with routine.otherwise(), self._columns(end) as position:
            layout.running.write(routine, self.running_in_work(position), layout.starts)

        group = self.summing.nothing()
        for _ in self.copies():
            with (
                routine.loop(0, grouped, block * GROUP) as first,
                routine.loop(0, block) as lane,
                self._columns() as column,
            ):
                position = lane * width + column
                previous = position + (position < 1) * end - self.lanes
                self.sum(
                    Spots(first + lane, column, GROUP, outer_step=block),
                    group,
                    self.running_in_work(previous),
                )
                self.warm(Spots(first + lane * GROUP, column, GROUP, outer_step=word(1)))
        with routine.when(grouped):
            routine.write(self.summing.add(group, self.running_in_work(end - self.lanes)))

        with routine.halves(block) as half, self._columns(half * width) as position:
            own, other = (self.running_in_work(at) for at in (position, position + half * width))
            a, b = (layout.running.read(routine, places) for places in (own, other))
            layout.running.write(routine, own, _fold_sums(a, b))
        with self._columns() as column:
            self.deliver_sums(column)


def _only_turn(layout: Layout, lanes: int, along: bool) -> Routine:
    """What is left of the survey where frames are found by trial."""
    routine = Routine(layout.fmt, lanes, len(PHASES))
    if not along:
        phase = Surveying(routine, layout, 0, along)
        count = phase.piece["count"]
        with (
            routine.when(phase.piece["x_turned"]),
            routine.loop(0, phase.piece["rows"], lanes) as column,
            routine.loop(0, count, GROUP) as entry,
        ):
            phase.turn(Spots(entry.at_most(count - GROUP), column, GROUP, outer_step=word(1)))
    return routine


def walk(layout: Layout, lanes: int, along: bool, main: str) -> Routine:
    if main == "survey" and layout.program.summariser.refiner:
        return _only_turn(layout, lanes, along)
    walker = (_Along if along else _Across)(layout, lanes, main)
    walker.write()
    return walker.routine

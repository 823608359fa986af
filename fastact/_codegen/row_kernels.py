"""Every routine that a row program needs. Each takes three pieces, and may ignore the last two."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

from .._formulas.elementary import log
from .._formulas.graph import Expr, Format, bits, constant, equal, real, select
from .._formulas.rows.frames import frame_at, heat_of, ratio_of
from .._formulas.rows.program import Program, Row, merge
from .._formulas.rows.sums import tree
from .pieces import Layout, Piece, layout_of, leaves
from .routines import ROOMY, Place, Report, Routine, Word, word
from .walks import PHASES, walk

#: From (a piece, another, the first row of a vector) to what is written for those rows.
_RowStep: TypeAlias = Callable[[Piece, Piece, Word], dict[Place, Expr]]


def _each_vector(routine: Routine, layout: Layout, step: _RowStep, together: int = 1) -> None:
    """Take the step for the first piece's rows: so many vectors at once, and then the rest."""
    piece, other, lanes = Piece(routine, layout, 0), Piece(routine, layout, 1), routine.lanes
    done = (
        (piece["rows"] + (lanes - 1)) & (ROOMY * -(together * lanes)) if together > 1 else word(0)
    )
    if together > 1:
        with routine.loop(0, done, together * lanes) as row:
            routine.write(*(step(piece, other, row + k * lanes) for k in range(together)))
    with routine.loop(done, piece["rows"], lanes) as row:
        routine.write(step(piece, other, row))


def _on_rows(step: _RowStep, together: int = 1) -> Callable[[Layout, int], Routine]:
    def write(layout: Layout, lanes: int) -> Routine:
        routine = Routine(layout.fmt, lanes, len(PHASES))
        # More would take the stack frame past a page.
        summariser = layout.program.summariser
        large = summariser.partner or summariser.levelled or summariser.refiner
        most = 1 if large or layout.blocks["shares"].slots else 1024 // (lanes * layout.fmt.bits)
        _each_vector(routine, layout, step, min(together, most))
        return routine

    return write


def _weigh(layout: Layout, lanes: int) -> Routine:
    routine = Routine(layout.fmt, lanes, len(PHASES))
    _, weight, logarithm = Piece(routine, layout, 0).numbers
    routine.write({logarithm: log(abs(routine.read(weight)))})
    return routine


def _heat(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
    """From the temperatures."""
    return piece.fill("heat", row, heat_of(piece.routine.read(piece.line("temperature", row))))


def _counted(routine: Routine, first: Word) -> Expr:
    return routine.read(Place("count", first))


def _first_try(layout: Layout, lanes: int) -> Routine:
    """The whole of several pieces has no `count`. It keeps its merged frame, which may be any."""
    routine, refiner = Routine(layout.fmt, lanes, len(PHASES)), layout.program.summariser.refiner
    assert refiner
    own = Piece(routine, layout, 0)
    frame = refiner.start(_counted(routine, own["count"]) - _counted(routine, word(0)))

    def start(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
        return dict(zip(piece.places("summary", row), leaves(frame), strict=False))

    with routine.when(own["count"]):
        _each_vector(routine, layout, start)
    routine.add(Report(own["shifted"], own["count"] < 1))
    return routine


def _refine(layout: Layout, lanes: int) -> Routine:
    """From the sums to the frame for the next try."""
    routine, refiner = Routine(layout.fmt, lanes, len(PHASES)), layout.program.summariser.refiner
    assert refiner
    own, (changed,) = Piece(routine, layout, 0), routine.variables([constant(0, layout.fmt)])

    def step(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
        old, totals = piece.read("summary", row)
        new = list(leaves(refiner.refine(piece.read("heat", row), old, *totals)))
        change = tree(
            Expr.__or__, [bits(a) ^ bits(b) for a, b in zip(leaves(old), new, strict=True)]
        )
        counts = select(_counted(routine, row - piece["rows"]) < 0, real(change), 0)
        flag = real(bits(counts) | bits(routine.read(changed)))
        return dict(zip(piece.places("summary", row), new, strict=False)) | {changed: flag}

    _each_vector(routine, layout, step)
    routine.add(Report(own["unsettled"], routine.any(changed)))
    routine.add(Report(own["shifted"], own["shifted"] | routine.any(changed)))
    return routine


def _locate(layout: Layout, lanes: int) -> Routine:
    """From the survey to the frame. Usual peaks take a short way to the same one."""
    if layout.program.summariser.refiner:
        return _first_try(layout, lanes)
    routine, summariser = Routine(layout.fmt, lanes, len(PHASES)), layout.program.summariser
    piece, zero = Piece(routine, layout, 0), constant(0, layout.fmt)
    unusual, shifted = routine.variables([zero, zero])

    def usual(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
        heat, survey = piece.read("heat", row), piece.read("summary", row).survey
        frame = frame_at(heat, zero, survey.peak, summariser.shrink(heat, survey))
        flag = select(abs(survey.peak) < heat.plain_reach, routine.read(unusual), 1)
        return piece.fill("frame", row, frame) | {unusual: flag}

    def general(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
        heat = piece.read("heat", row)
        frame = summariser.frame(heat, piece.read("summary", row).survey)
        plain = equal(frame.origin, 0) & equal(heat.moderator, 1)
        return piece.fill("frame", row, frame) | {shifted: select(plain, routine.read(shifted), 1)}

    _each_vector(routine, layout, usual)
    with routine.when(routine.any(unusual)):
        _each_vector(routine, layout, general)
    routine.add(Report(piece["shifted"], routine.any(shifted)))
    return routine


def _merge(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
    """The first summary takes in the second."""
    summaries = (each.read("summary", row) for each in (piece, other))
    summariser = piece.layout.program.summariser
    return piece.fill("summary", row, merge(summariser, piece.read("heat", row), *summaries))


def _conclude(piece: Piece, other: Piece, row: Word) -> dict[Place, Expr]:
    routine, summary = piece.routine, piece.read("summary", row)
    places = [*(piece.line(name, row) for name in ("row_grad", "picked")), *piece.numbers]
    given: list[Any] = [*map(routine.read, places), piece.read("shares", row)]
    known = Row(
        piece.read("heat", row),
        summary.survey,
        piece.read("frame", row),
        *given,
    )
    state, result, sign = piece.layout.program.conclude(known, *summary.totals)
    outputs = {piece.line("result", row): result, piece.line("sign", row): sign}
    results = {place: x for place, x in outputs.items() if x is not None}
    return piece.fill("conclusion", row, state) | results


def _relate(piece: Piece, whole: Piece, row: Word) -> dict[Place, Expr]:
    """From the first piece's survey and the whole row's frame to the ratio."""
    heat = piece.read("heat", row)
    own = piece.layout.program.summariser.frame(heat, piece.read("summary", row).survey)
    ratio = ratio_of(heat, own, whole.read("frame", row))
    return piece.fill("ratio", row, (ratio.first, ratio.second))


#: In the order of fa_row_routines, whose members have these names.
ROUTINES: dict[str, Callable[[Layout, int], Routine]] = {
    "weigh": _weigh,
    "heat": _on_rows(_heat),
    "locate": _locate,
    "refine": _refine,
    "merge": _on_rows(_merge),
    "conclude": _on_rows(_conclude, 4),
    "relate": _on_rows(_relate),
    **{
        f"{phase}_{way}": functools.partial(walk, along=way == "along", main=phase)
        for way in ("across", "along")
        for phase in PHASES
    },
}


def routine_of(program: Program, fmt: Format, lanes: int, name: str) -> Routine | None:
    """None if the program has no use for it."""
    uses = {
        "finish": program.finish,
        "relate": program.keeps_terms,
        "refine": program.summariser.refiner,
    }
    if not uses.get(name.partition("_")[0], True):
        return None
    return ROUTINES[name](layout_of(program, fmt), lanes)

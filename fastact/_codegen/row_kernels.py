"""Every routine that a row program needs. Each takes three pieces, and may ignore the last two."""

import functools
from collections.abc import Callable

from .._formulas.elementary import log
from .._formulas.graph import Format, bits, constant, equal, real, select
from .._formulas.rows.frames import frame_at, heat_of, ratio_of
from .._formulas.rows.program import Program, Row, merge
from .pieces import Layout, Piece, layout_of
from .routines import Report, Routine, Word
from .walks import PHASES, walk


def _on_rows(step: Callable[..., None]) -> Callable[[Layout, int], Routine]:
    """Make a routine of what is done for each vector of the first piece's rows."""

    def write(layout: Layout, lanes: int) -> Routine:
        routine = Routine(layout.fmt, lanes, len(PHASES))
        piece, other = Piece(routine, layout, 0), Piece(routine, layout, 1)
        with routine.loop(0, piece["rows"], lanes) as row:
            step(piece, other, row)
        return routine

    return write


def _weigh(layout: Layout, lanes: int) -> Routine:
    routine = Routine(layout.fmt, lanes, len(PHASES))
    _, weight, logarithm = Piece(routine, layout, 0).numbers
    routine.write({logarithm: log(abs(routine.read(weight)))})
    return routine


def _heat(piece: Piece, other: Piece, row: Word) -> None:
    """From the temperatures."""
    piece.write("heat", row, heat_of(piece.routine.read(piece.line("temperature", row))))


def _locate(layout: Layout, lanes: int) -> Routine:
    """From the survey to the frame. Usual peaks take a short way to the same one."""
    routine, summariser = Routine(layout.fmt, lanes, len(PHASES)), layout.program.summariser
    piece, zero = Piece(routine, layout, 0), constant(0, layout.fmt)
    unusual, shifted = routine.variables([zero, zero])
    with routine.loop(0, piece["rows"], lanes) as row:
        heat, survey = piece.read("heat", row), piece.read("summary", row).survey
        piece.write(
            "frame", row, frame_at(heat, zero, survey.peak, summariser.shrink(heat, survey))
        )
        usual = (abs(survey.peak) < heat.reach) & equal(heat.moderator, 1)
        routine.write({unusual: real(bits(routine.read(unusual)) | bits(select(usual, 0, 1)))})
    with routine.when(routine.any(unusual)), routine.loop(0, piece["rows"], lanes) as row:
        heat, survey = piece.read("heat", row), piece.read("summary", row).survey
        piece.write("frame", row, summariser.frame(heat, survey))
        plain = equal(piece.read("frame", row).origin, 0) & equal(heat.moderator, 1)
        routine.write({shifted: select(plain, routine.read(shifted), 1)})
    routine.add(Report(piece["shifted"], routine.any(shifted)))
    return routine


def _merge(piece: Piece, other: Piece, row: Word) -> None:
    """The first summary takes in the second."""
    summaries = (each.read("summary", row) for each in (piece, other))
    summariser = piece.layout.program.summariser
    piece.write("summary", row, merge(summariser, piece.read("heat", row), *summaries))


def _conclude(piece: Piece, other: Piece, row: Word) -> None:
    routine, summary = piece.routine, piece.read("summary", row)
    given = [routine.read(piece.line(name, row)) for name in ("row_grad", "picked")]
    known = Row(
        piece.read("heat", row),
        summary.survey,
        piece.read("frame", row),
        *given,
        *map(routine.read, piece.numbers),
    )
    state, result, sign = piece.layout.program.conclude(known, *summary.totals)
    outputs = {piece.line("result", row): result, piece.line("sign", row): sign}
    block = piece.layout.blocks["conclusion"]
    values = dict(zip(piece.places("conclusion", row), block.values(state), strict=True))
    routine.write(values | {place: x for place, x in outputs.items() if x is not None})


def _relate(piece: Piece, whole: Piece, row: Word) -> None:
    """From the first piece's survey and the whole row's frame to the ratio."""
    heat = piece.read("heat", row)
    own = piece.layout.program.summariser.frame(heat, piece.read("summary", row).survey)
    ratio = ratio_of(heat, own, whole.read("frame", row))
    piece.write("ratio", row, (ratio.first, ratio.second))


#: In the order of fa_row_routines, whose members have these names.
ROUTINES: dict[str, Callable[[Layout, int], Routine]] = {
    "weigh": _weigh,
    "heat": _on_rows(_heat),
    "locate": _locate,
    "merge": _on_rows(_merge),
    "conclude": _on_rows(_conclude),
    "relate": _on_rows(_relate),
    **{
        f"{phase}_{way}": functools.partial(walk, along=way == "along", main=phase)
        for way in ("across", "along")
        for phase in PHASES
    },
}


def routine_of(program: Program, fmt: Format, lanes: int, name: str) -> Routine | None:
    """None if the program has no use for it."""
    if (name.startswith("finish") and not program.finish) or (
        name == "relate" and not program.keeps_terms
    ):
        return None
    return ROUTINES[name](layout_of(program, fmt), lanes)

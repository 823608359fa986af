"""A row program on one short row, as LLVM IR, with the bits that the walks give.

A vector holds neighbouring entries, and so makes their terms. Those are then summed in the one lane
that _formulas/rows/order.py gives a short row. The inputs are copied to the stack before any output
is written, so they may overlap it in any way.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._formulas.elementary import INF
from .._formulas.graph import Expr, bits, constant, equal, fma, minimum, real, select
from .._formulas.rows.frames import Survey, frame_at, heat_of
from .._formulas.rows.order import GROUP, RETRIES
from .._formulas.rows.program import EXTRAS, Row, Shares
from .._formulas.rows.sums import tree
from . import llvm
from .llvm import Value
from .llvm_routines import WORD
from .pieces import Layout, leaves, refilled
from .row_vectors import Line, RowVectors

#: The numbers of a row, and what stands in for one that is absent.
_NUMBERS = {"temperature": 1, "row_grad": 0, "picked": 0, "scale": 1, "weight": 1, "log_weight": 0}


class _ShortRow:
    def __init__(self, code: RowVectors, layout: Layout, numbers: Mapping[str, Value]) -> None:
        self.code, self.builder, self.layout = code, code.builder, layout
        self.program, self.summariser = layout.program, layout.program.summariser
        self.numbers = {
            name: code.spread(numbers[name]) if name in numbers else constant(absent, code.fmt)
            for name, absent in _NUMBERS.items()
        }
        shares = [code.spread(numbers[name]) for name in Shares._fields if name in numbers]
        self.shares = Shares(*shares) if shares else None
        self.heat = code.made(heat_of(self.numbers.pop("temperature")))
        #: z, w and the program's extras.
        self.entry = [self.heat[0]] * (2 + len(self.program.extras))
        self.entries, self.terms = code.rooms(self.entry), code.rooms(layout.terms)

    def survey(self, inputs: Mapping[str, Line]) -> Survey:
        """Copy the entries, with the scale, the bias and the mask applied."""
        code, summariser, scale = self.code, self.summariser, self.numbers["scale"]
        zero, every = (real(constant(x, code.fmt, "bits")) for x in (0, -1))
        nothing = Survey(constant(-INF, code.fmt) if summariser.height else zero, zero, zero)
        found = code.variables(nothing)
        with code.each_vector() as at:
            given = {name: code.load(line, at, name == "where") for name, line in inputs.items()}
            extras = [given.pop(k, constant(EXTRAS[k], code.fmt)) for k in self.program.extras]
            z = given["x"]
            if "bias" in given or scale.op != "const":
                z = fma(z, scale, given.get("bias", -0.0))
            w, kept = given.get(summariser.partner or "", z), given.get("where", every)
            dropped = equal(bits(kept), 0)
            z, w = code.made((select(dropped, summariser.dropped, z), select(dropped, 0, w)))
            code.put(self.entries, (z, w, *extras), at)
            peak = summariser.height(z, w) if summariser.height else zero
            own = Survey(peak, minimum(abs(w), INF) if summariser.grad_limit else zero, kept)
            code.put(found, code.get(found, own).fold(own) if code.vectors > 1 else own)
        survey: Survey = code.folded(code.get(found, nothing))
        return survey if "where" in inputs else survey._replace(kept=every)

    def _added(self, sums: Any, group: Sequence[Sequence[Expr]]) -> list[Any]:
        terms = (refilled(self.layout.terms, entry) for entry in group)
        columns = (zip(*each, strict=True) for each in zip(*terms, strict=True))
        return [part.add(*args) for part, args in zip(sums, columns, strict=True)]

    def _totals(self, frame: Any, shift: Callable[..., Sequence[Expr]]) -> Any:
        code, builder, starts = self.code, self.builder, self.layout.starts
        with code.each_vector() as at:
            z, w, *more = code.get(self.entries, self.entry, at)
            extras = dict(zip(self.program.extras, more, strict=True))
            entry = shift(z, w, *(extras[name] for name in self.summariser.extras))
            code.put(self.terms, self.summariser.terms(self.heat, frame, *entry), at)
        if code.cut.most <= GROUP:
            sums = self._added(starts, code.last_entries(self.terms, WORD(0), GROUP))
        else:
            running, grouped = code.variables(starts), builder.and_(code.count, WORD(-GROUP))
            with builder.if_then(builder.icmp_signed("<", grouped, code.count)):
                left_over = code.last_entries(self.terms, grouped, GROUP)
                code.put(running, self._added(starts, left_over))
            with llvm.counted(builder, WORD(0), grouped, GROUP) as first:
                group = code.entries(self.terms, first, GROUP)
                code.put(running, self._added(code.get(running, starts), group))
            sums = code.get(running, starts)
        return code.made([part.close() for part in sums])

    def by_survey(self, survey: Survey, decline: Callable[[], None]) -> tuple[Any, Any, Any]:
        """Return the survey, the frame and the totals, unless the entries need shifting."""
        code, heat = self.code, self.heat
        usual = code.first(abs(survey.peak) < heat.plain_reach)
        with self.builder.if_then(self.builder.not_(usual), likely=False):
            decline()
        shrink = self.summariser.shrink(heat, survey)
        frame = code.made(frame_at(heat, constant(0, code.fmt), survey.peak, shrink))
        return survey, frame, self._totals(frame, lambda *entry: entry)

    def by_trial(self) -> tuple[Any, Any, Any]:
        """The same, where a frame that is refined until it stays takes the survey's place."""
        code, builder, refiner = self.code, self.builder, self.summariser.refiner
        assert refiner
        start = refiner.start(code.spread(builder.sitofp(code.count, code.real)))
        tried, before, again = code.variables(start), builder.block, builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        left = builder.phi(WORD)
        left.add_incoming(WORD(RETRIES), before)
        frame = code.get(tried, start)
        totals = self._totals((), lambda *entry: refiner.shift(frame, *entry))
        code.put(tried, refined := code.made(refiner.refine(self.heat, frame, *totals)))
        pairs = zip(leaves(frame), leaves(refined), strict=True)
        stays = code.first(equal(tree(Expr.__or__, [bits(a) ^ bits(b) for a, b in pairs]), 0))
        ends = builder.or_(stays, builder.icmp_signed("==", left, WORD(0)))
        left.add_incoming(builder.sub(left, WORD(1)), builder.block)
        builder.cbranch(ends, after := builder.append_basic_block(), again)
        builder.position_at_end(after)
        return frame, (), totals

    def finish(self, state: Any, out: Line) -> None:
        code, program = self.code, self.program
        finish = (not self.summariser.refiner and program.finish_usual) or program.finish
        assert finish
        state = code.made(state)
        with code.each_vector() as at:
            z, *others = code.get(self.entries, self.entry, at)
            z = code.get(self.terms[:1], z, at) if program.keeps_terms else z
            code.store(out, at, finish(state, z, *others))


def emit(
    code: RowVectors,
    layout: Layout,
    lines: Mapping[str, Line],
    numbers: Mapping[str, Value],
    decline: Callable[[], None],
) -> dict[str, Value]:
    """Append the code for one row, and return its result and its sign, if the program has them.

    `lines` and `numbers` are by operand, with `picked` for the labels and the fields of Shares.
    `decline` must leave the function. It is for an unusual row, and comes before any write.
    """
    row = _ShortRow(code, layout, numbers)
    survey = row.survey({name: line for name, line in lines.items() if name != "out"})
    known, frame, totals = (
        row.by_trial() if row.summariser.refiner else row.by_survey(survey, decline)
    )
    given = Row(row.heat, known, frame, **row.numbers, shares=row.shares)
    state, *results = row.program.conclude(given, *totals)
    if "out" in lines:
        row.finish(state, lines["out"])
    named = zip(("result", "sign"), results, strict=True)
    return {name: code.first(value) for name, value in named if value is not None}

"""A call on one short row, for which jitted code holds the formulas themselves."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from .._backends.numba_elementwise import Compiled, compile_function
from .._backends.row_steps import choose_program
from .._catalogue import PER_ENTRY, RowKernel
from .._codegen import llvm, short_rows
from .._codegen.pieces import Layout, layout_of
from .._codegen.row_vectors import Cut, Line, RowVectors
from .._formulas.graph import FORMATS
from .._formulas.rows.order import GROUP, SHORT_ROW_BYTES
from .._formulas.rows.program import Shares, every_program
from .elementwise import is_positive
from .site import Site

_WORD = cgutils.intp_t
_VECTOR_BYTES = 32
_RESULTS = ("result", "sign")


class Operand(NamedTuple):
    """A pointer, and a stride in bytes for each axis of the call, or None for C order."""

    data: Any
    strides: Sequence[Any] | None = None
    #: Whether its type says that it is one contiguous row. It may still be broadcast.
    dense: bool = False


def _cuts(layout: Layout) -> list[Cut]:
    """A row takes the first that it fits. Each adds to the time that compiling takes, so only
    programs that are light enough to notice a loop have more than they need."""
    size, summariser = layout.fmt.bits // 8, layout.program.summariser
    few, many = Cut(1, GROUP, GROUP), Cut(GROUP, SHORT_ROW_BYTES // size - 1, _VECTOR_BYTES // size)
    if summariser.partner or summariser.refiner:
        return [few, many]
    return [Cut(2, 2, 2), few, Cut(GROUP, 8, 8), many]


@functools.cache
def _compiled(
    layout: Layout, cut: Cut, strided: tuple[tuple[str, bool], ...], numbers: tuple[str, ...]
) -> Compiled:
    """It takes the count, each line and number, and where to put the results and its success."""
    real = llvm.type_of(layout.fmt)

    def body(builder: Any, count: Any, *args: Any) -> None:
        given = iter(args)
        lines = {name: Line(next(given), next(given) if has else None) for name, has in strided}
        values = {name: next(given) for name in numbers}
        places = {name: next(given) for name in _RESULTS}
        code = RowVectors(builder, layout.fmt, cut, count)
        for name, value in short_rows.emit(code, layout, lines, values, builder.ret_void).items():
            builder.store(value, places[name])
        builder.store(cgutils.true_bit, next(given))

    inputs = [_WORD] * (1 + sum(1 + has for _, has in strided)) + [real] * len(numbers)
    outputs = [kind.as_pointer() for kind in (real, real, cgutils.bool_t)]
    return compile_function([*inputs, *outputs], body, inline=cut.most <= cut.lanes)


class _ShortCall:
    def __init__(self, site: Site, layout: Layout, count: Any, operands: Mapping[str, Operand]):
        self.site, self.builder, self.layout, self.count = site, site.builder, layout, count
        self.size = layout.fmt.bits // 8
        self.strides = {
            k: v.strides[0] for k, v in operands.items() if k in PER_ENTRY and v.strides
        }
        self.lines = {
            name: Line(
                self.builder.ptrtoint(operands[name].data, _WORD),
                None if operands[name].dense else stride,
            )
            for name, stride in self.strides.items()
        }
        self.label = self.builder.load(operands["labels"].data) if "labels" in operands else None

    def _within(self, value: Any, least: int, most: int) -> Any:
        above = self.builder.sub(value, _WORD(least))
        return self.builder.icmp_unsigned("<=", above, _WORD(most - least))

    def conditions(self, numbers: Mapping[str, Any]) -> Iterator[Any]:
        """What the core would refuse is left to it, and so is a dense row that is broadcast."""
        builder, fmt = self.builder, self.layout.fmt
        yield self._within(self.count, 1, _cuts(self.layout)[-1].most)
        for name, stride in self.strides.items():
            if name == "out" or self.lines[name].stride is None:
                size = 1 if name == "where" else self.size
                apart = builder.not_(self._within(stride, 1 - size, size - 1))
                yield builder.or_(apart, self._within(self.count, 1, 1))
        if "temperature" in numbers:
            or_zero = bool(self.layout.program.summariser.refiner)
            yield is_positive(builder, numbers["temperature"], or_zero)
        if scale := numbers.get("scale"):  # By its bits, which a caller's fastmath leaves alone.
            word = builder.bitcast(scale, llvm.type_of(fmt, kind="bits"))
            magnitude = builder.and_(word, word.type(2 ** (fmt.bits - 1) - 1))
            yield is_positive(builder, builder.bitcast(magnitude, scale.type), or_zero=False)
        if self.label:
            yield builder.icmp_unsigned("<", self.label, self.count)

    def _labelled(self, name: str) -> Any:
        offset = self.builder.mul(self.label, self.strides[name])
        return self.builder.add(self.lines[name].address, offset)

    def run(self, numbers: Mapping[str, Any], results: Sequence[Any], done: Any) -> None:
        builder, fmt = self.builder, self.layout.fmt
        if self.label:
            numbers = {**numbers, "picked": llvm.load(builder, self._labelled("x"), fmt)}
        words = [word for line in self.lines.values() for word in line if word is not None]
        strided = tuple((name, line.stride is not None) for name, line in self.lines.items())
        args = [self.count, *words, *numbers.values(), *results, done]
        with contextlib.ExitStack() as others:
            for cut in _cuts(self.layout):
                fits = self._within(self.count, cut.run, cut.most)
                then, otherwise = others.enter_context(builder.if_else(fits))
                with then:
                    compiled = _compiled(self.layout, cut, strided, tuple(numbers))
                    compiled.call(self.site.context, builder, args)
                others.enter_context(otherwise)
        if self.label and "out" in self.lines:  # The sign is then the labelled entry's output.
            with builder.if_then(builder.load(done)):
                llvm.store(builder, builder.load(results[1]), self._labelled("out"), fmt)


def try_short(
    site: Site,
    kernel: RowKernel,
    dtype: Any,
    count: Any,
    operands: Mapping[str, Operand],
    options: Mapping[str, Any],
) -> Any:
    """Return whether it made the call. If not, it has written nothing. `options` are float64."""
    builder, fmt = site.builder, FORMATS[dtype == types.float64]
    program = every_program()[choose_program(kernel.name, set(operands))]
    call = _ShortCall(site, layout_of(program, fmt), count, operands)
    numbers = {k: site.context.cast(builder, v, types.float64, dtype) for k, v in options.items()}
    for name in (name for name in ("temperature", "row_grad") if name in operands):
        numbers[name] = builder.load(operands[name].data)
    if "shares" in operands:
        shares = cgutils.unpack_tuple(builder, builder.load(operands["shares"].data))
        numbers |= dict(zip(Shares._fields, shares, strict=True))
    results = [
        operands[name].data if name in operands else cgutils.alloca_once(builder, llvm.type_of(fmt))
        for name in _RESULTS
    ]
    done = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with builder.if_then(functools.reduce(builder.and_, call.conditions(numbers)), likely=True):
        call.run(numbers, results, done)
    return builder.load(done)

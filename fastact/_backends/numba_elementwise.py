"""Elementwise kernels on Numba: as a loop for the C driver, for jitted callers, and for a ufunc."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from .._codegen import llvm
from .._formulas.graph import Graph
from .compiling import compiling

_WORD = cgutils.intp_t
_VOID = ir.VoidType()


class Compiled(NamedTuple):
    """A function in a library of its own, where a caller's `fastmath` does not reach it."""

    library: Any
    name: str
    kind: Any

    def object_file(self) -> bytes:
        """Return a line with its name, and then machine code that needs nothing of Numba's."""
        _, _, (code, _) = self.library.serialize_using_object_code()
        return f"{self.name}\n".encode() + bytes(code)

    def call(self, context: Any, builder: Any, args: Sequence[Any]) -> None:
        """Call it from code that Numba is generating."""
        context.add_linking_libs([self.library])
        builder.call(cgutils.get_or_insert_function(builder.module, self.kind, self.name), args)


@compiling()
def compile_function(
    args: Sequence[Any], body: Callable[..., None], inline: bool = False
) -> Compiled:
    """This skips Numba's front end, whose start-up takes longer than all the rest."""
    library = cpu_target.target_context.codegen().create_library("fastact")
    library.enable_object_caching()
    kind = ir.FunctionType(_VOID, args)
    draft = ir.Function(library.create_ir_module("fastact"), kind, "fastact_draft")
    draft.attributes.add("alwaysinline" if inline else "noinline")
    if not inline:  # Or spilled vectors straddle cache lines.
        draft.attributes.alignstack = 64
    builder = ir.IRBuilder(draft.append_basic_block())
    body(builder, *draft.args)
    builder.ret_void()
    # Cached code from other processes is linked by name, so the name must stand for the content.
    text = str(draft.module)
    name = f"fastact_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
    module = binding.parse_assembly(text.replace(draft.name, name))
    module.verify()
    library.add_llvm_module(module)
    library.finalize()
    return Compiled(library, name, kind)


def _emit_loop(
    builder: Any, graph: Graph, span: tuple[Any, Any], lanes: int, operands: Sequence[Any]
) -> None:
    """An operand is a pair of an address and a step in bytes, or one number for all elements."""
    fmt, inputs = graph.inputs[0].fmt, len(graph.inputs)
    with cgutils.for_range_slice(builder, *span, _WORD(lanes)) as (index, _):

        def address(operand: tuple[Any, Any]) -> Any:
            return builder.add(operand[0], builder.mul(index, operand[1]))

        values = [
            llvm.load(builder, address(operand), fmt, lanes)
            if isinstance(operand, tuple)
            else llvm.splat(builder, operand, lanes)
            for operand in operands[:inputs]
        ]
        results = llvm.emit(builder, graph, values, lanes)
        for value, operand in zip(results, operands[inputs:], strict=True):
            llvm.store(builder, value, address(operand), fmt, lanes)


def _operands(builder: Any, graph: Graph, starts: Any, steps: Any) -> list[tuple[Any, ...]]:
    return [
        tuple(builder.load(cgutils.gep(builder, table, k)) for table in (starts, steps))
        for k in range(len(graph.inputs) + len(graph.outputs))
    ]


def compile_loop(graph: Graph) -> Compiled:
    """Return an `fa_loop` of csrc/core.h for the working type."""

    def body(builder: Any, count: Any, starts: Any, steps: Any, layout: Any) -> None:
        operands = _operands(builder, graph, starts, steps)
        _emit_loop(builder, graph, (_WORD(0), count), llvm.lanes_of(graph.inputs[0].fmt), operands)

    words = _WORD.as_pointer()
    return compile_function([_WORD, words, words, ir.IntType(32)], body)


def compile_element(graph: Graph) -> Compiled:
    """Return a function of the inputs, and of a pointer for each output, to be inlined."""
    real, inputs = llvm.type_of(graph.inputs[0].fmt), len(graph.inputs)

    def body(builder: Any, *args: Any) -> None:
        for pair in zip(llvm.emit(builder, graph, args[:inputs]), args[inputs:], strict=True):
            builder.store(*pair)

    args = [real] * inputs + [real.as_pointer()] * len(graph.outputs)
    return compile_function(args, body, inline=True)


def compile_span(graph: Graph, arrays: Sequence[bool]) -> Compiled:
    """Return a function of any count, the inputs and one output, which may be one of them.

    `arrays` says which inputs are the address of contiguous elements. The others are numbers.
    """
    fmt = graph.inputs[0].fmt

    def body(builder: Any, count: Any, *args: Any) -> None:
        operands = [(a, _WORD(fmt.dtype.itemsize)) if a.type == _WORD else a for a in args]
        done = _WORD(0)
        for lanes in (llvm.lanes_of(fmt), 4, 1):
            start, done = done, builder.and_(count, _WORD(-lanes))
            _emit_loop(builder, graph, (start, done), lanes, operands)

    inputs = [_WORD if array else llvm.type_of(fmt) for array in arrays]
    return compile_function([_WORD, *inputs, _WORD], body)


def compile_ufunc_loop(graph: Graph) -> Compiled:
    """Return a ufunc's inner loop, whose data is a function that clears the floating-point flags.

    An operand that does not fill a vector where it lies goes through a room on the stack.
    """
    fmt, inputs = graph.inputs[0].fmt, len(graph.inputs)
    lanes, size = llvm.lanes_of(fmt), _WORD(fmt.dtype.itemsize)

    def body(builder: Any, starts: Any, counts: Any, steps: Any, clear_flags: Any) -> None:
        equal = functools.partial(builder.icmp_signed, "==")
        operands, count = _operands(builder, graph, starts, steps), builder.load(counts)
        vector = llvm.type_of(fmt, lanes)
        rooms = [
            builder.ptrtoint(cgutils.alloca_once_value(builder, vector(None)), _WORD)
            for _ in operands
        ]
        # In reduce and accumulate, each result is the next element of the first input.
        chained = equal(operands[inputs][0], builder.add(*operands[0]))
        most = builder.select(chained, _WORD(1), _WORD(lanes))

        def copy(source: Any, source_step: Any, target: Any, target_step: Any) -> None:
            with llvm.counted(builder, _WORD(0), some, 1) as k:
                value = llvm.load(builder, builder.add(source, builder.mul(k, source_step)), fmt)
                llvm.store(builder, value, builder.add(target, builder.mul(k, target_step)), fmt)

        with cgutils.for_range_slice(builder, _WORD(0), count, most) as (index, _):
            left = builder.sub(count, index)
            some = builder.select(builder.icmp_signed("<", left, most), left, most)
            full = equal(some, _WORD(lanes))
            repeats = builder.and_(builder.not_(chained), builder.not_(equal(index, _WORD(0))))
            values: list[Any] = []
            for k, ((start, step), room) in enumerate(zip(operands, rooms, strict=True)):
                own = builder.add(start, builder.mul(index, step))
                direct = builder.and_(full, equal(step, size))
                place = builder.select(direct, own, room)
                if k < inputs:
                    filled = builder.and_(repeats, equal(step, _WORD(0)))
                    with builder.if_then(builder.not_(builder.or_(direct, filled))):
                        copy(own, step, room, size)
                    values.append(llvm.load(builder, place, fmt, lanes))
                    continue
                if k == inputs:
                    values += llvm.emit(builder, graph, values, lanes)
                llvm.store(builder, values[k], place, fmt, lanes)
                with builder.if_then(builder.not_(direct)):
                    copy(room, size, own, step)
        builder.call(clear_flags, [])

    return compile_function(
        [*[_WORD.as_pointer()] * 3, ir.FunctionType(_VOID, []).as_pointer()], body
    )

"""Elementwise kernels on Numba: as a loop for the C driver, for jitted callers, and as a ufunc."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .._catalogue import Kernel
from .._codegen import llvm
from .._formulas.graph import FORMATS, Format, Graph
from .compiling import compiling

#: Elements that the fallback converts and computes at a time.
_BUFFER = 1 << 15
_WORD = cgutils.intp_t
_VOID = ir.VoidType()


def scalar_intrinsic(trace: Callable[[Format], Graph]) -> Any:
    """Return a Numba intrinsic from a tuple of float32 or of float64 to the tuple of outputs.

    It is inlined, so that LLVM can vectorise the caller's loop.
    """

    def formula(typing_context: Any, inputs: Any) -> Any:
        graph = trace(next(fmt for fmt in FORMATS if fmt.bits == inputs.dtype.bitwidth))
        outputs = types.UniTuple(inputs.dtype, len(graph.outputs))

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = llvm.emit(builder, graph, cgutils.unpack_tuple(builder, args[0]))
            return context.make_tuple(builder, outputs, values)

        return outputs(inputs), generate

    return intrinsic(formula)


class Compiled(NamedTuple):
    """A function in a library of its own, where a caller's `fastmath` does not reach it."""

    library: Any
    name: str
    kind: Any

    @property
    @compiling()
    def address(self) -> int:
        return int(self.library.get_pointer_to_function(self.name))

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


def vector_bytes() -> int:
    return 64 if binding.get_host_cpu_features().get("avx512f", False) else 32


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


def compile_loop(graph: Graph) -> Compiled:
    """Return an `fa_loop` of csrc/core.h for the working type."""

    def body(builder: Any, count: Any, starts: Any, steps: Any, layout: Any) -> None:
        operands = [
            tuple(builder.load(cgutils.gep(builder, table, k)) for table in (starts, steps))
            for k in range(len(graph.inputs) + len(graph.outputs))
        ]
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


def compile_ufunc(kernel: Kernel, trace: Callable[[Format], Graph]) -> np.ufunc:
    """Return a float32 and float64 ufunc that needs no C extension."""
    count = len(kernel.data) + len(kernel.parameters)
    inputs = "".join(f"x{k}, " for k in range(count))
    scope = {"formula": scalar_intrinsic(trace), "__name__": __name__}
    reals = (types.float32, types.float64)
    # Numba takes the number of operands and the ufunc's name from the function's definition.
    if kernel.outputs == 1:
        exec(f"def kernel({inputs}): return formula(({inputs}))[0]", scope)
        make = numba.vectorize([real(*[real] * count) for real in reals])
    else:
        exec(f"def kernel({inputs} a, b): a[0], b[0] = formula(({inputs}))", scope)
        signatures = [types.void(*[real] * count, real[:], real[:]) for real in reals]
        make = numba.guvectorize(signatures, ",".join(["()"] * count) + "->(),()")
    function: Any = scope["kernel"]
    function.__name__ = kernel.name
    ufunc: np.ufunc = make(function).ufunc
    return ufunc


def apply_in_blocks(
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    rounding: Sequence[np.dtype[Any]],
    outputs: Sequence[Any],
    working: np.dtype[Any],
) -> None:
    """Run such a ufunc on contiguous blocks, the only layout for which Numba vectorises it.

    Each input is rounded to its type in `rounding`, and then widened to the working type.
    """
    modes: Any = [["readonly", "aligned"]] * len(inputs) + [["writeonly", "aligned"]] * len(outputs)
    blocks = np.nditer(
        [*inputs, *outputs],
        flags=["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"],
        op_flags=modes,
        op_dtypes=[*rounding, *[working] * ufunc.nout],
        casting="unsafe",
        buffersize=_BUFFER,
    )
    with blocks:
        for block in blocks:
            dense = [np.ascontiguousarray(part, working) for part in block[: ufunc.nin]]
            ufunc(*dense, out=block[ufunc.nin :])

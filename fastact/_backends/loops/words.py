"""What the loops are written in, beside plain Python: pointers, and formulas as vector code."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._codegen import llvm
from ..._formulas.graph import (
    F32,
    F64,
    Expr,
    Format,
    Graph,
    maximum,
    schedule,
    symbol,
    without_repeats,
)
from ..._formulas.irregular import terms
from .sizes import FOLD

#: As annotations, these give a loop its signature.
Int: Any = types.int64
Double: Any = types.float64
Pointer: Any = types.CPointer
Ints: Any = Pointer(Int)
Doubles: Any = Pointer(Double)

_WORD, _INDEX = cgutils.intp_t, cgutils.int32_t
Formula = Callable[..., Sequence[Expr]]


class Picked(NamedTuple):
    """An operand whose element i is source[index[i]]. `source` may be a tuple of pointers."""

    source: Any
    index: Any


def format_of(real: Any) -> Format:
    return F32 if real == types.float32 else F64


def _word(generate: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: generate(builder, *args)


@intrinsic  # type: ignore[untyped-decorator]
def at(typing_context: Any, pointer: Any, offset: Any) -> Any:
    """pointer + offset."""
    return pointer(pointer, Int), _word(lambda builder, p, k: builder.gep(p, [k]))


@intrinsic  # type: ignore[untyped-decorator]
def aligned(typing_context: Any, pointer: Any) -> Any:
    """The start of the next cache line, so that no vector in scratch memory straddles two."""

    def generate(builder: Any, p: Any) -> Any:
        return cgutils.pointer_add(
            builder, p, builder.and_(builder.neg(builder.ptrtoint(p, _WORD)), _WORD(63))
        )

    return pointer(pointer), _word(generate)


def _chooser(sign: str) -> Any:
    def choose(typing_context: Any, a: Any, b: Any) -> Any:
        common = typing_context.unify_types(types.unliteral(a), types.unliteral(b))

        def generate(builder: Any, a: Any, b: Any) -> Any:
            compare = builder.fcmp_ordered if common in types.real_domain else builder.icmp_signed
            return builder.select(compare(sign, a, b), a, b)

        return common(common, common), _word(generate)

    return intrinsic(choose)


#: min and max, which pass over a NaN in their first argument. Numba's own are slow to compile.
lesser, greater = _chooser("<"), _chooser(">")


def first_if(condition: bool) -> Any:
    """Return a function that picks one of two values, which need not have the same type."""

    def pick(typing_context: Any, a: Any, b: Any) -> Any:
        return (a if condition else b)(a, b), _word(lambda builder, *pair: pair[not condition])

    return intrinsic(pick)


def splitter(count: int) -> Any:
    """Return a function from a pointer and a length to `count` pointers that far apart."""

    def split(typing_context: Any, pointer: Any, length: Any) -> Any:
        def generate(builder: Any, p: Any, n: Any) -> Any:
            parts = [builder.gep(p, [builder.mul(n, _WORD(k))]) for k in range(count)]
            return cgutils.pack_array(builder, parts)

        return types.UniTuple(pointer, count)(pointer, Int), _word(generate)

    return intrinsic(split)


def _masked(builder: Any, vector: Any, count: Any, rest: float) -> Any:
    """Keep the first `count` lanes."""
    words = ir.VectorType(ir.IntType(32 if vector.type.element == ir.FloatType() else 64), FOLD)
    limit = llvm.splat(builder, builder.trunc(count, words.element), FOLD)
    kept = builder.icmp_signed("<", words(list(range(FOLD))), limit)
    return builder.select(kept, vector, vector.type([rest] * FOLD))


def plus(a: Expr, b: Expr) -> tuple[Expr]:
    return (a + b,)


def larger(a: Expr, b: Expr) -> tuple[Expr]:
    """The result is arbitrary if there is a NaN."""
    return (maximum(b, a),)


@contextlib.contextmanager
def _segments(builder: Any, count: Any, starts: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Loop over segments: yield the number, start and length of one.

    The start is read a round early, because loads may have to wait for every store's address.
    """
    coming = cgutils.alloca_once_value(builder, builder.load(starts))
    with llvm.counted(builder, _WORD(0), count, 1) as s:
        start = builder.load(coming)
        end = builder.load(builder.gep(starts, [builder.add(s, _WORD(1))]))
        builder.store(end, coming)
        yield s, start, builder.sub(end, start)


def folded(
    pair: Formula, fmt: Format, empty: float, compensated: bool = False, each: bool = False
) -> Any:
    """Return a function that reduces `count` elements at a pointer, and reads up to FOLD beyond.

    Each of FOLD lanes takes its elements in turn, and then the lanes are paired. The order is the
    same on every machine, and a short count takes no branch. A sum may be `compensated`.
    With `each`, it takes (pointer, count, starts, results), and reduces `count` segments.
    """
    pairs, real = _trace(pair, 2, fmt), llvm.type_of(fmt)
    steps = _trace(terms.add, 3, fmt) if compensated else pairs
    value_of = _trace(lambda high, low: (terms.value_of(high, low),), 2, fmt)

    def generate(builder: Any, pointer: Any, count: Any) -> Any:
        source = _Operand(pointer)
        whole = builder.and_(
            builder.sub(count, builder.zext(cgutils.is_not_null(builder, count), _WORD)),
            _WORD(-FOLD),
        )
        end = _masked(builder, source.read(builder, whole, FOLD), builder.sub(count, whole), empty)
        end = _converted(builder, end, real)
        result = cgutils.alloca_once_value(builder, end)
        with builder.if_then(builder.icmp_signed(">", whole, _WORD(0))):
            state = [result, *[cgutils.alloca_once_value(builder, end.type(None))] * compensated]
            with llvm.counted(builder, _WORD(0), whole, FOLD) as start:
                vector = _converted(builder, source.read(builder, start, FOLD), real)
                after = llvm.emit(builder, steps, [*map(builder.load, state), vector], FOLD)
                for value, place in zip(after, state, strict=True):
                    builder.store(value, place)
            if compensated:
                (total,) = llvm.emit(builder, value_of, list(map(builder.load, state)), FOLD)
                builder.store(total, result)
        vector = builder.load(result)
        for lanes in (8, 4, 2):
            picks = (ir.VectorType(_INDEX, lanes)(list(range(k, k + lanes))) for k in (0, lanes))
            halves = [builder.shuffle_vector(vector, vector, pick) for pick in picks]
            (vector,) = llvm.emit(builder, pairs, halves, lanes)
        ends = [builder.extract_element(vector, _INDEX(k)) for k in (0, 1)]
        return llvm.emit(builder, pairs, ends)[0]

    def fold(typing_context: Any, pointer: Any, count: Any) -> Any:
        return fmt.pick(types.float32, Double)(pointer, Int), _word(generate)

    def generate_each(builder: Any, p: Any, count: Any, starts: Any, results: Any) -> None:
        with _segments(builder, count, starts) as (s, start, length):
            value = generate(builder, builder.gep(p, [start]), length)
            _Operand(results).write(builder, s, 1, value)

    def fold_each(typing_context: Any, pointer: Any, count: Any, starts: Any, results: Any) -> Any:
        return types.void(pointer, Int, Ints, results), _word(generate_each)

    return intrinsic(fold_each if each else fold)


@intrinsic  # type: ignore[untyped-decorator]
def holds(typing_context: Any, pointer: Any, value: Any) -> Any:
    """Whether an integer is among the FOLD at a pointer."""

    def generate(builder: Any, p: Any, v: Any) -> Any:
        vectors = (_Operand(each).read(builder, _WORD(0), FOLD) for each in (p, v))
        return cgutils.is_not_null(
            builder, builder.bitcast(builder.icmp_signed("==", *vectors), ir.IntType(FOLD))
        )

    return types.boolean(pointer, pointer.dtype), _word(generate)


def _fill(builder: Any, pointer: Any, count: Any, value: Any) -> None:
    target, vector = _Operand(pointer), llvm.splat(builder, value, FOLD)
    target.write(builder, _WORD(0), FOLD, vector)
    with llvm.counted(builder, _WORD(FOLD), count, FOLD) as start:
        target.write(builder, start, FOLD, vector)


@intrinsic  # type: ignore[untyped-decorator]
def fill(typing_context: Any, pointer: Any, count: Any, value: Any) -> Any:
    """Write a number `count` times, and up to FOLD more. A short count takes no branch."""
    return types.void(pointer, Int, pointer.dtype), _word(_fill)


@intrinsic  # type: ignore[untyped-decorator]
def spread(typing_context: Any, pointer: Any, count: Any, starts: Any, values: Any) -> Any:
    """`fill` each of `count` segments with its own value."""

    def generate(builder: Any, p: Any, n: Any, starts: Any, values: Any) -> None:
        with _segments(builder, n, starts) as (s, start, length):
            value = _converted(builder, _Operand(values).read(builder, s, 1), p.type.pointee)
            _fill(builder, builder.gep(p, [start]), length, value)

    return types.void(pointer, Int, Ints, values), _word(generate)


@intrinsic  # type: ignore[untyped-decorator]
def copy(
    typing_context: Any, count: Any, source: Any, step: Any, target: Any, its_step: Any
) -> Any:
    """Copy elements that lie `step` apart to places `its_step` apart."""

    def generate(builder: Any, n: Any, p: Any, p_step: Any, q: Any, q_step: Any) -> None:
        with llvm.counted(builder, _WORD(0), n, 1) as i:
            value = builder.load(builder.gep(p, [builder.mul(i, p_step)]))
            _Operand(q).write(builder, builder.mul(i, q_step), 1, value)

    return types.void(Int, source, Int, target, Int), _word(generate)


def _trace(formula: Formula, count: int, fmt: Format) -> Graph:
    inputs = [symbol(fmt) for _ in range(count)]
    return Graph(inputs, without_repeats(formula(*inputs)))


def inlined(formula: Formula) -> Any:
    """Return a formula as a function from a tuple of float64 to another."""
    graph = _trace(formula, len(inspect.signature(formula).parameters), F64)

    def apply(typing_context: Any, inputs: Any) -> Any:
        def generate(builder: Any, packed: Any) -> Any:
            values = llvm.emit(builder, graph, cgutils.unpack_tuple(builder, packed))
            return cgutils.pack_array(builder, values)

        given = types.UniTuple(Double, len(graph.inputs))
        return types.UniTuple(Double, len(graph.outputs))(given), _word(generate)

    return intrinsic(apply)


def _converted(builder: Any, value: Any, real: Any) -> Any:
    """An integer takes the lowest bits of a real."""
    given = getattr(value.type, "element", value.type)

    def like(scalar: Any) -> Any:
        return scalar if given is value.type else ir.VectorType(scalar, value.type.count)

    if isinstance(real, ir.IntType):
        bits = ir.IntType(32 if given == ir.FloatType() else 64)
        return builder.trunc(builder.bitcast(value, like(bits)), like(real))
    return (builder.fpext if real == ir.DoubleType() else builder.fptrunc)(value, like(real))


class _Operand(NamedTuple):
    """A number, or a pointer and perhaps the pointer to its indices."""

    value: Any
    picks: Any = None

    def _places(self, builder: Any, start: Any, lanes: int) -> Iterator[Any]:
        first = builder.gep(self.picks, [start])
        for lane in range(lanes):
            yield builder.gep(self.value, [builder.load(builder.gep(first, [_WORD(lane)]))])

    def _whole(self, builder: Any, start: Any, lanes: int) -> Any:
        vector = ir.VectorType(self.value.type.pointee, lanes)
        place = builder.gep(self.value, [start])
        return builder.bitcast(place, vector.as_pointer()) if lanes > 1 else place

    def read(self, builder: Any, start: Any, lanes: int) -> Any:
        if not self.value.type.is_pointer:
            return llvm.splat(builder, self.value, lanes)
        if self.picks is None:
            return builder.load(self._whole(builder, start, lanes), align=1)
        parts = list(map(builder.load, self._places(builder, start, lanes)))
        vector = ir.VectorType(parts[0].type, lanes)(ir.Undefined)
        for lane, part in enumerate(parts):
            vector = builder.insert_element(vector, part, _INDEX(lane))
        return vector if lanes > 1 else parts[0]

    def write(self, builder: Any, start: Any, lanes: int, value: Any) -> None:
        value = _converted(builder, value, self.value.type.pointee)
        if self.picks is None:
            builder.store(value, self._whole(builder, start, lanes), align=1)
            return
        for lane, place in enumerate(self._places(builder, start, lanes)):
            builder.store(
                builder.extract_element(value, _INDEX(lane)) if lanes > 1 else value, place
            )


def _operands(builder: Any, type_: Any, value: Any, picks: Any = None) -> list[_Operand]:
    if not isinstance(type_, types.BaseTuple):
        return [_Operand(value, picks)]
    parts = cgutils.unpack_tuple(builder, value, len(type_))
    if isinstance(type_, types.BaseNamedTuple):
        return _operands(builder, type_[0], *parts)
    pairs = zip(type_, parts, strict=True)
    return [each for pair in pairs for each in _operands(builder, *pair, picks)]


def mapped(formula: Formula, fmt: Format, tail: bool = True) -> Any:
    """Return a function of (count, inputs, outputs) that applies a formula as vector code.

    An operand is a pointer, a `Picked` or a number, and tuples of them are flattened. Each is
    converted to or from the format. Inputs that the formula ignores are not read, and outputs
    beyond its own are not written. Without `tail`, the count is rounded up to whole vectors.
    """
    lanes = llvm.lanes_of(fmt)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        inputs, outputs = (_operands(builder, signature.args[k], args[k]) for k in (1, 2))
        graph = _trace(formula, len(inputs), fmt)
        needed = set(schedule(graph.outputs))
        used = {x: operand for x, operand in zip(graph.inputs, inputs, strict=True) if x in needed}
        graph = Graph(list(used), graph.outputs)
        count, real = args[0], llvm.type_of(fmt)
        whole = builder.and_(count, _WORD(-lanes)) if tail else count
        for first, last, width in [(_WORD(0), whole, lanes), (whole, count, 1)][: 1 + tail]:
            with llvm.counted(builder, first, last, width) as start:
                read = [each.read(builder, start, width) for each in used.values()]
                values = [_converted(builder, value, real) for value in read]
                results = llvm.emit(builder, graph, values, width)
                for operand, result in zip(outputs[: len(results)], results, strict=True):
                    operand.write(builder, start, width, result)

    def apply(typing_context: Any, count: Any, inputs: Any, outputs: Any) -> Any:
        return types.void(Int, inputs, outputs), generate

    return intrinsic(apply)

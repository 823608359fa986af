"""Print a graph as LLVM IR, on scalars or on vectors of any width."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import binding, ir

from .._formulas.graph import Expr, Format, Graph, Kind, schedule

Value: TypeAlias = Any  # llvmlite has no type annotations.

_REAL = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_INTEGER = {"add": "add", "sub": "sub", "and": "and_", "or": "or_", "xor": "xor", "not": "not_"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "min": "<", "max": ">"}
_INDEX = ir.IntType(32)


def lanes_of(fmt: Format) -> int:
    """Each operation is on four machine vectors, which gives the same interleaving as in C."""
    wide = binding.get_host_cpu_features().get("avx512f", False)
    return (256 if wide else 128) // fmt.dtype.itemsize


def type_of(fmt: Format, lanes: int = 1, kind: Kind = "real") -> Value:
    scalar = fmt.pick(ir.FloatType(), ir.DoubleType()) if kind == "real" else ir.IntType(fmt.bits)
    return scalar if lanes == 1 else ir.VectorType(scalar, lanes)


def intrinsic(builder: Value, name: str, result: Value, args: Sequence[Value]) -> Value:
    module, signature = builder.module, ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(module.globals.get(name) or ir.Function(module, signature, name), args)


def shuffle(builder: Value, a: Value, b: Value, picks: Sequence[int]) -> Value:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(picks))(list(picks)))


def joined(builder: Value, parts: Sequence[Value]) -> Value:
    """One vector from a power of two of them."""
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _fenced(builder: Value, words: Value) -> Value:
    """LLVM must make every lane of these eight, or it would no longer see a permute in them."""
    singles = builder.bitcast(words, ir.VectorType(ir.FloatType(), 8))
    fenced = intrinsic(builder, "llvm.arithmetic.fence.v8f32", singles.type, [singles])
    return builder.bitcast(fenced, words.type)


def _lookup(builder: Value, table: Sequence[int], index: Value) -> Value:
    """Lane by lane, in the pattern that LLVM turns into one permute."""
    if isinstance(index.type, ir.IntType):
        entries = ir.VectorType(index.type, len(table))(list(table))
        return builder.extract_element(entries, builder.and_(index, index.type(len(table) - 1)))
    lanes, word = index.type.count, index.type.element
    if word.width == 64 and lanes == 4:  # AVX2 permutes eight halves, but not eight wholes.
        halves = builder.bitcast(index, ir.VectorType(_INDEX, 8))
        low, high = (_lookup(builder, [n >> k & 2**32 - 1 for n in table], halves) for k in (0, 32))
        low, high = (_fenced(builder, half) for half in (low, high))
        return builder.bitcast(shuffle(builder, low, high, [0, 8, 2, 10, 4, 12, 6, 14]), index.type)
    entries = ir.VectorType(word, max(lanes, 8))(list(table) * max(1, lanes // 8))
    found, index = index.type(ir.Undefined), builder.and_(index, index.type([7] * lanes))
    for lane in map(_INDEX, range(lanes)):
        entry = builder.extract_element(entries, builder.extract_element(index, lane))
        found = builder.insert_element(found, entry, lane)
    return found


def _instruction(builder: Value, node: Expr, args: list[Value], lanes: int) -> Value:
    op, result = node.op, type_of(node.fmt, lanes, node.kind)
    if op in ("const", "shl", "shr"):
        literal = ir.Constant(result, node.value if lanes == 1 else [node.value] * lanes)
        shift = builder.shl if op == "shl" else builder.lshr
        return literal if op == "const" else shift(args[0], literal)
    if op == "lookup":
        return _lookup(builder, node.value, args[0])
    if op in ("zip_low", "zip_high"):
        quad = 128 // node.fmt.bits
        start = quad // 2 * (op == "zip_high")
        picks = [i - i % quad + start + i % quad // 2 + i % 2 * lanes for i in range(lanes)]
        return shuffle(builder, args[0], args[1], picks)
    if op in ("lower", "upper"):
        apart = node.value
        moved = [lanes + i - apart if i & apart else i for i in range(lanes)]
        return shuffle(builder, args[0], args[1], [i + apart * (op == "upper") for i in moved])
    if op in _COMPARISONS:
        compare = builder.icmp_unsigned if node.args[0].kind == "bits" else builder.fcmp_ordered
        holds = compare(_COMPARISONS[op], *args)
        return holds if node.kind == "mask" else builder.select(holds, *args)
    if op == "select":
        return builder.select(*args)
    if op in ("bits", "real"):
        return builder.bitcast(args[0], result)
    if op in ("fma", "sqrt"):
        name = f"llvm.{op}.{f'v{lanes}' if lanes > 1 else ''}f{node.fmt.bits}"
        return intrinsic(builder, name, result, args)
    return getattr(builder, (_REAL if node.kind == "real" else _INTEGER)[op])(*args)


def _append(builder: Value, nodes: Sequence[Expr], values: dict[Expr, Value], lanes: int) -> None:
    for node in nodes:
        if node not in values:
            values[node] = (
                _instruction(builder, node, [values[arg] for arg in node.args], lanes)
                if all(arg in values for arg in node.args)
                else _behind_a_branch(builder, node, dict(values), lanes)
            )


def _behind_a_branch(builder: Value, node: Expr, values: dict[Expr, Value], lanes: int) -> Value:
    """A select whose rare side is still to be computed."""
    mask, usual, before = values[node.args[0]], values[node.args[2]], builder.block
    holds = builder.bitcast(mask, ir.IntType(lanes))
    with builder.if_then(builder.icmp_unsigned("!=", holds, holds.type(0)), likely=False):
        _append(builder, schedule([node]), values, lanes)
        inside = builder.block
    merged = builder.phi(usual.type)
    merged.add_incoming(usual, before)
    merged.add_incoming(values[node], inside)
    return merged


def emit(builder: Value, graph: Graph, inputs: Sequence[Value], lanes: int = 1) -> list[Value]:
    """Append the graph's instructions, and return its outputs. It may end in a new block."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    nodes, always = schedule(graph.outputs), set(graph.outputs)
    for node in reversed(nodes):
        if node in always:
            always.update(node.args[::2] if node.value == "rarely" else node.args)
    _append(builder, [node for node in nodes if node in always], values, lanes)
    return [values[output] for output in graph.outputs]


def _pointer(builder: Value, address: Value, fmt: Format, lanes: int) -> Value:
    return builder.inttoptr(address, type_of(fmt, lanes).as_pointer())


def load(builder: Value, address: Value, fmt: Format, lanes: int = 1) -> Value:
    return builder.load(_pointer(builder, address, fmt, lanes), align=fmt.bits // 8)


def store(builder: Value, value: Value, address: Value, fmt: Format, lanes: int = 1) -> None:
    builder.store(value, _pointer(builder, address, fmt, lanes), align=fmt.bits // 8)


def splat(builder: Value, scalar: Value, lanes: int) -> Value:
    if lanes == 1:
        return scalar
    first = builder.insert_element(
        ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, _INDEX(0)
    )
    return shuffle(builder, first, first, [0] * lanes)


@contextlib.contextmanager
def counted(builder: Value, start: Value, stop: Value, step: int) -> Iterator[Value]:
    """A loop that LLVM is told not to unroll or vectorise, which would only take time."""
    before, module = builder.block, builder.module
    test, inside, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(start.type)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), inside, after)
    builder.position_at_end(inside)
    yield index
    index.add_incoming(builder.add(index, start.type(step), flags=["nsw"]), builder.block)
    hints = ["llvm.loop.unroll.disable"], ["llvm.loop.isvectorized", _INDEX(1)]
    hints = tuple(map(module.add_metadata, hints))
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, *hints)  # LLVM wants it to start with itself.
    builder.branch(test).set_metadata("llvm.loop", loop)
    builder.position_at_end(after)

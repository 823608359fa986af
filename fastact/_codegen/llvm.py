"""Print a graph as LLVM IR, on scalars or on vectors of any width."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from llvmlite import ir

from .._formulas.graph import Expr, Format, Graph, Kind, schedule

Value: TypeAlias = Any  # llvmlite has no type annotations.

_REAL = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
_INTEGER = {"add": "add", "sub": "sub", "and": "and_", "or": "or_", "xor": "xor", "not": "not_"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "min": "<", "max": ">"}


def type_of(fmt: Format, lanes: int = 1, kind: Kind = "real") -> Value:
    scalar = fmt.pick(ir.FloatType(), ir.DoubleType()) if kind == "real" else ir.IntType(fmt.bits)
    return scalar if lanes == 1 else ir.VectorType(scalar, lanes)


def _instruction(builder: Value, node: Expr, args: list[Value], lanes: int) -> Value:
    op, result = node.op, type_of(node.fmt, lanes, node.kind)
    if op in ("const", "shl", "shr"):
        literal = ir.Constant(result, node.value if lanes == 1 else [node.value] * lanes)
        shift = builder.shl if op == "shl" else builder.lshr
        return literal if op == "const" else shift(args[0], literal)
    if op in _COMPARISONS:
        holds = builder.fcmp_ordered(_COMPARISONS[op], *args)
        return holds if node.kind == "mask" else builder.select(holds, *args)
    if op == "select":
        return builder.select(*args)
    if op in ("bits", "real"):
        return builder.bitcast(args[0], result)
    if op in ("fma", "sqrt"):
        name = f"llvm.{op}.{f'v{lanes}' if lanes > 1 else ''}f{node.fmt.bits}"
        signature = ir.FunctionType(result, [result] * len(args))
        module = builder.module
        return builder.call(module.globals.get(name) or ir.Function(module, signature, name), args)
    return getattr(builder, (_REAL if node.kind == "real" else _INTEGER)[op])(*args)


def emit(builder: Value, graph: Graph, inputs: Sequence[Value], lanes: int = 1) -> list[Value]:
    """Append the graph's instructions, and return its outputs."""
    values = dict(zip(graph.inputs, inputs, strict=True))
    for node in schedule(graph.outputs):
        if node not in values:
            values[node] = _instruction(builder, node, [values[arg] for arg in node.args], lanes)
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
    index = ir.IntType(32)
    first = builder.insert_element(
        ir.VectorType(scalar.type, lanes)(ir.Undefined), scalar, index(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)([0] * lanes))

"""The tracer. Calling a formula on symbols yields an expression graph, which the emitters print.

Every primitive is exactly rounded and has one rule for NaN, so a graph fixes the result's bits.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

_T = TypeVar("_T")
Kind: TypeAlias = Literal["real", "bits", "mask"]
Operand: TypeAlias = "Expr | float"


class Format(NamedTuple):
    """An IEEE 754 binary format."""

    bits: int
    mantissa: int
    bias: int

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return np.dtype(f"float{self.bits}")

    def pick(self, single: _T, double: _T) -> _T:
        return single if self.bits == 32 else double

    def round(self, value: float) -> float:
        with np.errstate(all="ignore"):
            return float(self.dtype.type(value))


F32 = Format(32, 23, 127)
F64 = Format(64, 52, 1023)
FORMATS = (F32, F64)

_serials = itertools.count()


class Expr:
    """A node: a real number, its bits as an unsigned integer, or the outcome of a comparison."""

    __slots__ = ("args", "fmt", "kind", "op", "serial", "value")

    def __init__(
        self, op: str, kind: Kind, fmt: Format, args: tuple[Expr, ...] = (), value: Any = 0
    ) -> None:
        self.op, self.kind, self.fmt, self.args, self.value = op, kind, fmt, args, value
        self.serial = next(_serials)

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return apply("div", other, self)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return real(bits(self) & (2 ** (self.fmt.bits - 1) - 1))

    def __lt__(self, other: Operand) -> Expr:
        return apply("lt", self, other, kind="mask")

    def __le__(self, other: Operand) -> Expr:
        return apply("le", self, other, kind="mask")

    def __gt__(self, other: Operand) -> Expr:
        return apply("lt", other, self, kind="mask")

    def __ge__(self, other: Operand) -> Expr:
        return apply("le", other, self, kind="mask")

    def __and__(self, other: Operand) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply("or", self, other)

    def __xor__(self, other: Operand) -> Expr:
        return apply("xor", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __lshift__(self, count: int) -> Expr:
        return Expr("shl", "bits", self.fmt, (self,), count)

    def __rshift__(self, count: int) -> Expr:
        return Expr("shr", "bits", self.fmt, (self,), count)

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth value: use select()")


def symbol(fmt: Format) -> Expr:
    """Return a new input."""
    return Expr("input", "real", fmt)


def constant(value: Operand, fmt: Format, kind: Kind = "real") -> Expr:
    """Return `value` as a node. Integers wrap around, and reals are rounded to the format."""
    if isinstance(value, Expr):
        return value
    exact = fmt.round(value) if kind == "real" else int(value) % 2**fmt.bits
    return Expr("const", kind, fmt, value=exact)


def apply(op: str, *operands: Operand, kind: Kind | None = None) -> Expr:
    """Return the node `op(*operands)`. Python numbers take the type of the other operands."""
    like = next(operand for operand in operands if isinstance(operand, Expr))
    args = tuple(constant(operand, like.fmt, like.kind) for operand in operands)
    return Expr(op, kind or like.kind, like.fmt, args)


def fma(a: Operand, b: Operand, c: Operand) -> Expr:
    """a * b + c, rounded once."""
    if isinstance(a, Expr) and a.op == "neg" and not isinstance(b, Expr):
        a, b = a.args[0], -b  # Compilers only do this for a negation that has no other use.
    return apply("fma", a, b, c)


def sqrt(a: Expr) -> Expr:
    return apply("sqrt", a)


def minimum(a: Operand, b: Operand) -> Expr:
    """a if a < b, else b: a NaN is kept in `b` and lost in `a`."""
    return apply("min", a, b)


def maximum(a: Operand, b: Operand) -> Expr:
    """a if a > b, else b: a NaN is kept in `b` and lost in `a`."""
    return apply("max", a, b)


def equal(a: Operand, b: Operand) -> Expr:
    return apply("eq", a, b, kind="mask")


def select(mask: Expr, a: Operand, b: Operand) -> Expr:
    """a where the mask holds, else b."""
    return Expr("select", "real", mask.fmt, (mask, constant(a, mask.fmt), constant(b, mask.fmt)))


def select_rarely(mask: Expr, a: Expr, b: Expr) -> Expr:
    """`select`, where an emitter may skip the work for `a` if the mask holds in no lane."""
    return Expr("select", "real", mask.fmt, (mask, a, b), "rarely")


def bits(a: Expr) -> Expr:
    """The bits of a real, as an unsigned integer."""
    return apply("bits", a, kind="bits")


def real(a: Expr) -> Expr:
    """The real that has these bits."""
    return apply("real", a, kind="real")


def lookup(table: Sequence[int], index: Expr) -> Expr:
    """The bits that a table of eight holds at the lowest three bits of `index`."""
    assert len(table) == 8
    return Expr("lookup", "bits", index.fmt, (index,), tuple(n % 2**index.fmt.bits for n in table))


def schedule(outputs: Iterable[Expr]) -> list[Expr]:
    """Return the nodes that `outputs` depend on, in the order in which they were made."""
    found: set[Expr] = set()
    pending = list(outputs)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending.extend(node.args)
    return sorted(found, key=lambda node: node.serial)


class Graph(NamedTuple):
    """A traced formula."""

    inputs: Sequence[Expr]
    outputs: Sequence[Expr]


def without_repeats(outputs: Sequence[Expr]) -> list[Expr]:
    """Return the same values from a graph that computes nothing twice."""
    first: dict[object, Expr] = {}
    kept: dict[Expr, Expr] = {}
    for node in schedule(outputs):
        args = tuple(kept[arg] for arg in node.args)
        same = tuple((a.kind, repr(a.value)) if a.op == "const" else a for a in args)
        if args and (node.op, node.value, same) not in first:
            first[node.op, node.value, same] = Expr(node.op, node.kind, node.fmt, args, node.value)
        kept[node] = first[node.op, node.value, same] if args else node
    return [kept[output] for output in outputs]


def weave(*strands: Sequence[Expr]) -> list[Expr]:
    """Return all their values, from a graph that takes the steps of each at an even pace."""
    steps = [[node for node in schedule(strand) if node.args] for strand in strands]
    paced = [(k / len(nodes), node) for nodes in steps for k, node in enumerate(nodes)]
    copies: dict[Expr, Expr] = {}
    for _, node in sorted(paced, key=lambda pair: pair[0]):
        args = tuple(copies.get(arg, arg) for arg in node.args)
        copies.setdefault(node, Expr(node.op, node.kind, node.fmt, args, node.value))
    return [copies.get(value, value) for strand in strands for value in strand]


def _steps(outputs: Sequence[Expr], bound: Iterable[Expr], thrifty: bool) -> Iterator[list[Expr]]:
    """Cut the nodes that depend on `bound` into steps: one node each, unless `thrifty`.

    Then a step goes on until at most three values are still needed, so that four copies and their
    constants fit in 16 registers. That only pays while the steps are short.
    """
    varying, nodes = set(bound), []
    for node in schedule(outputs):
        if varying.intersection(node.args):
            varying.add(node)
            nodes.append(node)
    last_user = {arg: node for node in nodes for arg in node.args}
    live: set[Expr] = set()
    run = []
    for node in nodes:
        run.append(node)
        live = {value for value in live if last_user.get(value) is not node} | {node}
        if len(live) <= 3 or not thrifty or node is nodes[-1]:
            yield run
            run = []


def interleave(
    outputs: Sequence[Expr], bindings: Sequence[Mapping[Expr, Expr]], thrifty: bool = False
) -> list[list[Expr]]:
    """Copy a graph once per binding of its inputs, step by step, and return each copy's outputs.

    A formula is one long chain of dependent steps. Issuing several chains side by side is what
    keeps the CPU's pipelines full. Nodes that depend on no bound input are shared.
    """
    outputs = without_repeats(outputs)
    copies = [dict(binding) for binding in bindings]
    for run in _steps(outputs, bindings[0], thrifty):
        for copy in copies:
            for node in run:
                args = tuple(copy.get(arg, arg) for arg in node.args)
                copy[node] = Expr(node.op, node.kind, node.fmt, args, node.value)
    return [[copy.get(output, output) for output in outputs] for copy in copies]

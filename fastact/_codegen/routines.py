"""Loops around graphs, as plain data that both emitters print.

A routine is a function of some pointers to words. It computes with words, which are integers and
addresses alike, and with vectors, which it reads from places and writes to places.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from .._formulas.graph import Expr, Format, Graph, schedule, symbol, weave, without_repeats


@dataclass(frozen=True)
class Word:
    """`op` is an operator of C, "min", "held", or a leaf: "const", "index", "field" and so on."""

    op: str
    args: tuple[Word, ...] = ()
    number: int = 0
    #: Of a field: its argument, and its place among that argument's words.
    position: tuple[int, int] = (0, 0)

    @property
    def parts(self) -> tuple[Word | None, int]:
        """(what varies, a constant), whose sum it is. The constant can be a displacement."""
        if self.op == "+" and self.args[1].op == "const":
            return self.args[0], self.args[1].number
        return (None, self.number) if self.op == "const" else (self, 0)

    def __add__(self, other: Word | int) -> Word:
        (a, m), (b, n) = self.parts, word(other).parts
        varying = Word("+", (a, b)) if a and b else a or b
        return Word("+", (varying, word(m + n))) if varying and m + n else varying or word(m + n)

    def __sub__(self, other: Word | int) -> Word:
        return self + -other if isinstance(other, int) else Word("-", (self, other))

    def __mul__(self, other: Word | int) -> Word:
        varying, constant = self.parts
        if not isinstance(other, int):
            return self * other.number if other.op == "const" else Word("*", (self, other))
        return (
            (varying if other == 1 else Word("*", (varying, word(other))))
            if varying and other
            else word(0)
        ) + constant * other

    def __and__(self, other: Word | int) -> Word:
        return Word("&", (self, word(other)))

    def __or__(self, other: Word | int) -> Word:
        return Word("|", (self, word(other)))

    def __rshift__(self, other: int) -> Word:
        return Word(">>", (self, word(other)))

    def __lt__(self, other: Word | int) -> Word:
        return Word("<", (self, word(other)))

    def __gt__(self, other: Word | int) -> Word:
        return Word("<", (word(other), self))

    @property
    def held(self) -> Word:
        """The same address, as one base for all its neighbours in a step. Left to itself, a C
        compiler gives each of those a register, and then runs out of them."""
        return Word("held", (self,))

    def at_most(self, other: Word | int) -> Word:
        return Word("min", (self, word(other)))


def word(value: Word | int) -> Word:
    return value if isinstance(value, Word) else Word("const", number=value)


#: 1, or 0 where a quicker copy of some code is not worth its room. The compiler knows which.
ROOMY = Word("roomy", number=1)

Kind: TypeAlias = Literal["vector", "slot", "splat", "quads", "bytes", "byte", "count", "variable"]


class Place(NamedTuple):
    """A vector in memory, one number for all lanes, the same from bytes, or a variable.

    A "slot" and a "splat" are read again each time, where registers are scarce. Bytes are widened
    to the bits of a real. "count" is not in memory: lane i holds `at` + i. "quads" are pieces of
    16 bytes that lie `apart`.
    """

    kind: Kind
    at: Word
    apart: Word = word(0)


class Step(NamedTuple):
    """All reads come before the first write."""

    graph: Graph
    sources: list[Place]
    targets: list[Place]


class Loop(NamedTuple):
    counter: Word
    start: Word
    condition: Word
    following: Word
    body: list[Statement]


class Branch(NamedTuple):
    condition: Word
    body: list[Statement]
    otherwise: list[Statement]


class Prefetch(NamedTuple):
    addresses: list[Word]


class Report(NamedTuple):
    """Sets a field."""

    field: Word
    value: Word


Statement: TypeAlias = Step | Loop | Branch | Prefetch | Report


class Routine:
    """Collects statements. Fields are read once, on entry."""

    def __init__(self, fmt: Format, lanes: int, arguments: int) -> None:
        self.fmt, self.lanes, self.arguments = fmt, lanes, arguments
        self.body: list[Statement] = []
        self.fields: dict[Word, None] = {}
        self.variable_count = 0
        self._open = [self.body]
        self._symbols: dict[Place, Expr] = {}
        self._known: Mapping[Word, bool] = {}

    def field(self, argument: int, position: int) -> Word:
        found = Word("field", position=(argument, position))
        self.fields[found] = None
        return found

    def read(self, place: Place) -> Expr:
        """The value that it will have in whichever step uses this."""
        return self._symbols.setdefault(place, symbol(self.fmt))

    def write(self, *strands: Mapping[Place, Expr]) -> None:
        """The steps of several strands are spread among each other, which hides their latency."""
        outputs = weave(*(without_repeats(list(strand.values())) for strand in strands))
        values = [place for strand in strands for place in strand]
        used = set(schedule(outputs))
        sources = {place: x for place, x in self._symbols.items() if x in used}
        self.add(Step(Graph(list(sources.values()), outputs), list(sources), values))

    def variables(self, values: Iterable[Expr]) -> list[Place]:
        assigned = {
            Place("variable", word(number)): value
            for number, value in enumerate(values, self.variable_count)
        }
        self.variable_count += len(assigned)
        self.write(assigned)
        return list(assigned)

    def any(self, variable: Place) -> Word:
        """Whether it has a bit set."""
        return Word("any", number=variable.at.number)

    def add(self, statement: Statement) -> None:
        self._open[-1].append(statement)

    @contextlib.contextmanager
    def _inside(self, body: list[Statement]) -> Iterator[None]:
        self._open.append(body)
        yield
        self._open.pop()

    @contextlib.contextmanager
    def loop(self, start: Word | int, stop: Word | int, step: Word | int = 1) -> Iterator[Word]:
        index = Word("index", number=len(self._open))
        self.add(loop := Loop(index, word(start), index < stop, index + step, []))
        with self._inside(loop.body):
            yield index

    @contextlib.contextmanager
    def halves(self, whole: Word) -> Iterator[Word]:
        """whole / 2, whole / 4, and so on down to 1."""
        index = Word("index", number=len(self._open))
        self.add(loop := Loop(index, whole >> 1, index, index >> 1, []))
        with self._inside(loop.body):
            yield index

    def when(self, condition: Word) -> contextlib.AbstractContextManager[None]:
        known = self._known.get(condition)
        self.add(branch := Branch(condition if known is None else word(int(known)), [], []))
        return self._inside(branch.body)

    def cases(self, *cases: Mapping[Word, bool]) -> Iterator[None]:
        """Have a copy written for each case, which says of some fields whether they are set, and
        one for all others. In the former, the compiler drops the tests for those fields."""
        with contextlib.ExitStack() as others:
            for case in cases:
                tests = (field > 0 if is_set else field < 1 for field, is_set in case.items())
                with self.when(functools.reduce(Word.__and__, tests, ROOMY)):
                    self._known = case
                    yield
                    self._known = {}
                others.enter_context(self.otherwise())
            yield

    def otherwise(self) -> contextlib.AbstractContextManager[None]:
        branch = self._open[-1][-1]
        assert isinstance(branch, Branch)
        return self._inside(branch.otherwise)

"""One short row as vectors in LLVM IR: how it is loaded, kept on the stack, and stored."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from .._formulas.graph import Expr, Format, Graph, symbol, without_repeats
from . import llvm
from .llvm import Value
from .llvm_routines import WORD
from .pieces import leaves, refilled

_START = WORD(0)


class Cut(NamedTuple):
    """Vectors for rows of `run` to `most` entries.

    A vector consists of runs of so many neighbours. One that would pass the end of the row is moved
    back, and repeats some entries. That takes no branch and no mask.
    """

    run: int
    most: int
    lanes: int


class Line(NamedTuple):
    """The entries of an operand. The stride is in bytes, and None if they are contiguous."""

    address: Value
    stride: Value | None


class RowVectors:
    """Emits formulas. A record is a nest of tuples of them, and a room is memory for one leaf.

    What belongs to the whole row is in every lane.
    """

    def __init__(self, builder: Value, fmt: Format, cut: Cut, count: Value) -> None:
        self.builder, self.fmt, self.cut = builder, fmt, cut
        self.count = WORD(cut.most) if cut.run == cut.most else count
        self.vectors = -(-cut.most // cut.lanes)
        self.real, self._vector = llvm.type_of(fmt), llvm.type_of(fmt, cut.lanes)
        self._values: dict[Expr, Value] = {}

    def _named(self, value: Value) -> Expr:
        self._values[name := symbol(self.fmt)] = value
        return name

    def _emit(self, record: Any) -> list[Value]:
        graph = Graph(list(self._values), without_repeats(list(leaves(record))))
        return llvm.emit(self.builder, graph, list(self._values.values()), self.cut.lanes)

    def spread(self, number: Value) -> Expr:
        return self._named(llvm.splat(self.builder, number, self.cut.lanes))

    def made(self, record: Any) -> Any:
        """Compute it here, once for all that follows."""
        return refilled(record, map(self._named, self._emit(record)))

    def first(self, value: Expr) -> Value:
        return self.builder.extract_element(self._emit(value)[0], _START)

    def folded(self, record: Any) -> Any:
        """Take all lanes into each by the record's `fold`, for which repeats must not matter."""
        apart = self.cut.lanes
        while apart := apart // 2:
            picks = [lane ^ apart for lane in range(self.cut.lanes)]
            swapped = [llvm.shuffle(self.builder, v, v, picks) for v in self._emit(record)]
            record = self.made(record.fold(refilled(record, map(self._named, swapped))))
        return record

    def each_vector(self) -> contextlib.AbstractContextManager[Value]:
        """Loop over the row, and give the place of each vector in the rooms."""
        if self.vectors == 1:
            return contextlib.nullcontext(_START)
        return llvm.counted(self.builder, _START, self.count, self.cut.lanes)

    def rooms(self, record: Any, vectors: int = 0) -> list[Value]:
        """For the whole row, by default."""
        builder, kind = self.builder, ir.ArrayType(self._vector, vectors or self.vectors)
        with builder.goto_entry_block():
            rooms = [builder.alloca(kind) for _ in leaves(record)]
            return [builder.bitcast(room, self.real.as_pointer()) for room in rooms]

    def variables(self, record: Any) -> list[Value]:
        self.put(rooms := self.rooms(record, 1), record)
        return rooms

    def _vector_at(self, room: Value, at: Value) -> Value:
        return self.builder.bitcast(self.builder.gep(room, [at]), self._vector.as_pointer())

    def put(self, rooms: Sequence[Value], record: Any, at: Value = _START) -> None:
        for room, value in zip(rooms, self._emit(record), strict=True):
            self.builder.store(value, self._vector_at(room, at))

    def get(self, rooms: Sequence[Value], like: Any, at: Value = _START) -> Any:
        values = (self.builder.load(self._vector_at(room, at)) for room in rooms)
        return refilled(like, list(map(self._named, values)))

    def entries(self, rooms: Sequence[Value], first: Value, count: int) -> list[list[Expr]]:
        """Return what each room has for each of some entries, which lie in whole runs."""
        builder = self.builder
        places = (builder.add(first, WORD(k)) for k in range(count))
        return [[self.spread(builder.load(builder.gep(r, [at]))) for r in rooms] for at in places]

    def last_entries(self, rooms: Sequence[Value], first: Value, count: int) -> list[list[Expr]]:
        """The same for the rest of the row, filled up with zeros."""
        builder, entries = self.builder, []
        with builder.goto_entry_block():
            builder.store(self.real(0), zero := builder.alloca(self.real))
        moved = builder.and_(builder.neg(self.count), WORD(self.cut.run - 1))
        for entry in (builder.add(first, WORD(k)) for k in range(count)):
            inside, at = builder.icmp_signed("<", entry, self.count), builder.add(entry, moved)
            places = (builder.select(inside, builder.gep(room, [at]), zero) for room in rooms)
            entries.append([self.spread(builder.load(place)) for place in places])
        return entries

    def _places(self, line: Line, at: Value, element: Value) -> Iterator[Value]:
        """Yield a pointer to each run of a vector or, if they are not contiguous, to each entry."""
        builder, run = self.builder, self.cut.run
        stride = line.stride or WORD(self.fmt.bits // 8 if element == self.real else 1)
        pointer = ir.VectorType(element, 1 if line.stride else run).as_pointer()
        last = builder.sub(self.count, WORD(run))
        for lane in range(0, self.cut.lanes, run):
            start = builder.add(at, WORD(lane))
            start = builder.select(builder.icmp_signed("<", start, last), start, last)
            for k in range(run if line.stride else 1):
                offset = builder.mul(builder.add(start, WORD(k)), stride)
                yield builder.inttoptr(builder.add(line.address, offset), pointer)

    def load(self, line: Line, at: Value, as_bytes: bool = False) -> Expr:
        """Bytes are widened to the bits of a real."""
        builder = self.builder
        places = self._places(line, at, ir.IntType(8) if as_bytes else self.real)
        value = llvm.joined(builder, [builder.load(place, align=1) for place in places])
        if as_bytes:
            value = builder.zext(value, llvm.type_of(self.fmt, self.cut.lanes, "bits"))
        return self._named(builder.bitcast(value, self._vector))

    def store(self, line: Line, at: Value, entries: Expr) -> None:
        (value,), width = self._emit(entries), 1 if line.stride else self.cut.run
        for k, place in enumerate(self._places(line, at, self.real)):
            part = llvm.shuffle(self.builder, value, value, range(k * width, (k + 1) * width))
            self.builder.store(part, place, align=1)

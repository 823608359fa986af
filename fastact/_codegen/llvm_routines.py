"""Print a routine as LLVM IR."""

from collections.abc import Sequence

from llvmlite import ir

from . import llvm
from .llvm import Value
from .routines import Branch, Loop, Place, Prefetch, Report, Routine, Statement, Step, Word

WORD = ir.IntType(64)
_BYTE, _INT = ir.IntType(8), ir.IntType(32)
_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", ">>": "ashr"}


class _Printer:
    def __init__(self, builder: Value, routine: Routine, pieces: Sequence[Value]) -> None:
        self.builder, self.pieces = builder, pieces
        self.fmt, self.lanes = routine.fmt, routine.lanes
        self.quad = 128 // self.fmt.bits
        self.vector = llvm.type_of(self.fmt, self.lanes)
        self.variables = [builder.alloca(self.vector) for _ in range(routine.variable_count)]
        self.words = {field: builder.load(self._field(field)) for field in routine.fields}

    def _field(self, field: Word) -> Value:
        argument, position = field.position
        return self.builder.gep(self.pieces[argument], [WORD(position)])

    def word(self, word: Word) -> Value:
        builder = self.builder
        if word.op in ("const", "roomy"):
            return WORD(word.number)
        if word.op == "any":
            whole = ir.IntType(self.lanes * self.fmt.bits)
            pattern = builder.bitcast(builder.load(self.variables[word.number]), whole)
            return builder.zext(builder.icmp_unsigned("!=", pattern, whole(0)), WORD)
        if word.op == "held":
            return self.word(word.args[0])
        if not word.args:
            return self.words[word]
        a, b = map(self.word, word.args)
        if word.op in _OPERATORS:
            return getattr(builder, _OPERATORS[word.op])(a, b)
        less = builder.icmp_signed("<", a, b)
        return builder.select(less, a, b) if word.op == "min" else builder.zext(less, WORD)

    def holds(self, condition: Word) -> Value:
        return self.builder.icmp_signed("!=", self.word(condition), WORD(0))

    def quads(self, place: Place) -> list[Value]:
        return [self.word(place.at + place.apart * k) for k in range(self.lanes // self.quad)]

    def write(self, place: Place, value: Value) -> None:
        if place.kind == "variable":
            self.builder.store(value, self.variables[place.at.number])
        elif place.kind == "quads":
            for k, at in enumerate(self.quads(place)):
                piece = llvm.shuffle(
                    self.builder, value, value, range(k * self.quad, (k + 1) * self.quad)
                )
                llvm.store(self.builder, piece, at, self.fmt, self.quad)
        else:
            llvm.store(self.builder, value, self.word(place.at), self.fmt, self.lanes)

    def read(self, place: Place) -> Value:
        builder, fmt, lanes = self.builder, self.fmt, self.lanes
        if place.kind == "variable":
            return builder.load(self.variables[place.at.number])
        at = self.word(place.at)
        if place.kind in ("vector", "slot"):
            return llvm.load(builder, at, fmt, lanes)
        if place.kind == "quads":
            pieces = [llvm.load(builder, at, fmt, self.quad) for at in self.quads(place)]
            return llvm.joined(builder, pieces)
        if place.kind == "splat":
            return llvm.splat(builder, llvm.load(builder, at, fmt), lanes)
        if place.kind == "count":
            first = llvm.splat(builder, builder.sitofp(at, llvm.type_of(fmt)), lanes)
            return builder.fadd(first, self.vector([float(k) for k in range(lanes)]))
        narrow = ir.VectorType(_BYTE, lanes) if place.kind == "bytes" else _BYTE
        loaded = builder.load(builder.inttoptr(at, narrow.as_pointer()), align=1)
        loaded = loaded if place.kind == "bytes" else llvm.splat(builder, loaded, lanes)
        return builder.bitcast(builder.zext(loaded, llvm.type_of(fmt, lanes, "bits")), self.vector)

    def loop(self, loop: Loop) -> None:
        builder, start = self.builder, self.word(loop.start)
        before, (test, inside, after) = (
            builder.block,
            (builder.append_basic_block() for _ in range(3)),
        )
        builder.branch(test)
        builder.position_at_end(test)
        index = self.words[loop.counter] = builder.phi(WORD)
        index.add_incoming(start, before)
        builder.cbranch(self.holds(loop.condition), inside, after)
        builder.position_at_end(inside)
        self.print(loop.body)
        index.add_incoming(self.word(loop.following), builder.block)
        builder.branch(test)
        builder.position_at_end(after)

    def print(self, body: Sequence[Statement]) -> None:
        builder = self.builder
        for statement in body:
            match statement:
                case Step(graph, sources, targets):
                    values = llvm.emit(builder, graph, list(map(self.read, sources)), self.lanes)
                    for place, value in zip(targets, values, strict=True):
                        self.write(place, value)
                case Loop():
                    self.loop(statement)
                case Branch(condition, inside, otherwise):
                    with builder.if_else(self.holds(condition)) as blocks:
                        for block, side in zip(blocks, (inside, otherwise), strict=True):
                            with block:
                                self.print(side)
                case Prefetch(addresses):
                    for at in addresses:
                        pointer = builder.inttoptr(self.word(at), _BYTE.as_pointer())
                        reading_data = [_INT(0), _INT(3), _INT(1)]
                        llvm.intrinsic(
                            builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, *reading_data]
                        )
                case Report(field, value):
                    builder.store(self.word(value), self._field(field))


def emit(builder: Value, routine: Routine, pieces: Sequence[Value]) -> None:
    """Append its body, given a pointer to the words of each argument."""
    _Printer(builder, routine, pieces).print(routine.body)

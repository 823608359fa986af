"""What each phase of a row kernel does to a few vectors. walks.py puts them into loops."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from .._formulas.elementary import INF
from .._formulas.graph import (
    Expr,
    apply,
    bits,
    constant,
    equal,
    fma,
    interleave,
    maximum,
    minimum,
    real,
    select,
    symbol,
)
from .._formulas.rows.frames import shift
from .._formulas.rows.order import GROUP
from .._formulas.rows.program import EXTRAS
from .._formulas.rows.sums import tree
from .pieces import Layout, Piece, leaves, refilled
from .routines import ROOMY, Kind, Place, Prefetch, Routine, Word, word

#: Variables that hold the terms of a few entries: a list for each.
Group: TypeAlias = Sequence[Sequence[Place]]


class Spots(NamedTuple):
    """Some vectors in a panel. `outer` counts pitches and `inner` elements, and so do the steps."""

    outer: Word
    inner: Word
    vectors: int = 1
    inner_step: int = 0
    outer_step: Word | None = None
    #: For a vector that overlaps others, where its lanes are new. The rest must stay as they are.
    fresh: Expr | None = None
    #: Going across: whether x, or the output, lies along its rows, and is transposed on the way.
    turned: bool = False


def _side_by_side(formula: Callable[..., Any], *columns: Sequence[Expr]) -> list[Any]:
    """Apply it to each vector, with the steps interleaved."""
    inputs = [symbol(column[0].fmt) for column in columns]
    example = formula(*inputs)
    bindings = [dict(zip(inputs, each, strict=True)) for each in zip(*columns, strict=True)]
    return [refilled(example, copy) for copy in interleave(list(leaves(example)), bindings)]


def _transposed(vectors: Sequence[Expr]) -> list[Expr]:
    """Transpose each 16 bytes of as many vectors as those hold numbers."""
    quad = 128 // vectors[0].fmt.bits
    result: list[Expr] = []
    for first in range(0, len(vectors), quad):
        square = vectors[first : first + quad]
        for _ in range(quad // 2):
            pairs = zip(square[: quad // 2], square[quad // 2 :], strict=True)
            square = [apply(op, *pair) for pair in pairs for op in ("zip_low", "zip_high")]
        result += square
    return result


class Phase:
    def __init__(self, routine: Routine, layout: Layout, argument: int, along: bool) -> None:
        self.routine, self.layout, self.along = routine, layout, along
        self.piece = Piece(routine, layout, argument)
        self.program, self.summariser = layout.program, layout.program.summariser
        #: Strips of columns can be as wide as memory likes them if nothing has to hold x + bias.
        self.adds_bias_again = not (along or self.program.finish or "bias" in self.program.extras)

    def _addresses(self, panel: str, spots: Spots, size: int) -> list[Word]:
        pitch = self.piece[f"{panel}_pitch"]
        first = self.piece[panel] + spots.outer * pitch + spots.inner * size
        if spots.outer_step:
            return [first.held + spots.outer_step * pitch * k for k in range(spots.vectors)]
        return [first + k * spots.inner_step * size for k in range(spots.vectors)]

    def _places(self, panel: str, spots: Spots, kind: Kind = "vector") -> list[Place]:
        size = {"vector": self.piece.size, "bytes": 1}.get(kind, 0)
        return [Place(kind, at) for at in self._addresses(panel, spots, size)]

    def _turned(self, panel: str, spots: Spots) -> list[Place]:
        """Where the vectors are before `_transposed`, if the pitch leads from row to row."""
        pitch, size = self.piece[f"{panel}_pitch"], self.piece.size
        first, quad = (
            (self.piece[panel] + spots.inner * pitch + spots.outer * size).held,
            16 // size,
        )
        rows = (first + pitch * (k % quad) + k // quad * 16 for k in range(spots.vectors))
        return [Place("quads", at, pitch * quad) for at in rows]

    def _read(self, places: Sequence[Place]) -> list[Expr]:
        return [self.routine.read(place) for place in places]

    def _write(self, places: Sequence[Place], values: Sequence[Expr]) -> None:
        self.routine.write(dict(zip(places, values, strict=True)))

    def _store(self, panel: str, spots: Spots, variables: Sequence[Place]) -> None:
        places, values = self._places(panel, spots), self._read(variables)
        if spots.fresh is not None:
            values = [select(spots.fresh, values[0], self.routine.read(places[0]))]
        self._write(places, values)

    def _block(self, name: str, spots: Spots) -> Any:
        return self.piece.read(name, spots.outer if self.along else spots.inner, self.along)

    def _partners(self, spots: Spots, instead: Sequence[Expr]) -> Sequence[Expr]:
        return self._read(self._places("w", spots)) if self.summariser.partner else instead

    def _extras(self, names: Sequence[str], spots: Spots) -> list[list[Place]]:
        """Return variables that hold these operands."""
        routine, held = self.routine, []
        for name in names:
            values = routine.variables([constant(EXTRAS[name], routine.fmt)] * spots.vectors)
            with routine.when(self.piece[f"{name}_step"]):
                self._write(values, self._read(self._places(name, spots)))
            with routine.otherwise(), routine.when(self.piece[name]):
                self._write(values, self._read(self._places(name, spots, "splat")))
            held.append(values)
        return held

    def _add_bias(self, spots: Spots, z: Sequence[Place], condition: Word) -> None:
        def add(kind: Kind) -> None:
            scale = self.routine.read(self.piece.numbers[0])
            pairs = zip(self._read(z), self._read(self._places("bias", spots, kind)), strict=True)
            self._write(z, [fma(x, scale, bias) for x, bias in pairs])

        with self.routine.when(condition):
            with self.routine.when(self.piece["bias_step"]):
                add("vector")
            with self.routine.otherwise():
                add("splat")

    def warm(self, spots: Spots) -> None:
        panels = ("warm_in", "warm_out")[: 1 + bool(self.program.finish)]
        with self.routine.when(self.piece["warm_in"] * ROOMY):
            self.routine.add(
                Prefetch([a for k in panels for a in self._addresses(k, spots, self.piece.size)])
            )


class Surveying(Phase):
    """Applies the scale, the bias and the mask, and finds the extremes."""

    def turn(self, spots: Spots) -> list[Place]:
        z = self.routine.variables(_transposed(self._read(self._turned("x", spots))))
        self._store("z", spots, z)
        return z

    def take(self, spots: Spots, found: Sequence[Place]) -> None:
        routine, piece, partnered = self.routine, self.piece, self.summariser.partner
        if spots.turned:
            z = self.turn(spots)
        else:
            z = routine.variables(self._read(self._places("x", spots)))
        w = routine.variables(self._read(self._places("partner", spots))) if partnered else z
        with routine.when(piece["bias"] | piece["where"]):
            self._add_bias(spots, z, piece["bias"])
            with routine.when(piece["where"]):
                with routine.when(piece["where_step"]):
                    masks = self._places("where", spots, "bytes")
                    self._drop(z, w, masks, found[-1])
                with routine.otherwise():
                    masks = self._places("where", spots, "byte")
                    self._drop(z, w, masks, found[-1])
                if partnered:
                    self._store("w", spots, w)
            with routine.when(piece["where"] if self.adds_bias_again else word(1)):
                self._store("z", spots, z)

        terms = []
        if self.summariser.height:
            terms.append(list(map(self.summariser.height, self._read(z), self._read(w))))
        if self.summariser.grad_limit:
            terms.append([minimum(abs(grad), INF) for grad in self._read(w)])
        pairs = zip(terms, self._read(found), strict=False)
        self._write(found[:-1], [maximum(tree(maximum, each), so_far) for each, so_far in pairs])

    def _drop(
        self, z: Sequence[Place], w: Sequence[Place], masks: Sequence[Place], kept: Place
    ) -> None:
        keeps = [bits(mask) for mask in self._read(masks)]
        whole = keeps
        if masks[0].kind == "bytes" and self.along and len(masks) == self.piece.size:
            whole = [bits(self.routine.read(Place("vector", masks[0].at)))]  # They fill one vector.
        changes = {kept: real(tree(Expr.__or__, whole) | bits(self.routine.read(kept)))}
        for places, dropped in ((w, 0.0), (z, self.summariser.dropped)):
            for place, keep in zip(places, keeps, strict=True):
                changes[place] = select(equal(keep, 0), dropped, self.routine.read(place))
        self.routine.write(changes)


class Summing(Phase):
    """Makes the terms, and adds them to the running sums.

    A group waits until the next is made. Adding it is a long chain of dependent steps, which then
    has other work beside it.
    """

    def nothing(self) -> list[list[Place]]:
        """Return a group of terms that are 0."""
        zeros = [constant(0, self.layout.fmt)] * len(list(leaves(self.layout.terms)))
        return [self.routine.variables(zeros) for _ in range(GROUP)]

    def added(self, group: Group, sums: Any) -> list[Expr]:
        terms = [refilled(self.layout.terms, self._read(entry)) for entry in group]
        columns = (zip(*(each[k] for each in terms), strict=True) for k in range(len(sums)))
        return self.layout.running.values(
            [part.add(*args) for part, args in zip(sums, columns, strict=True)]
        )

    def add(self, group: Group, running: Sequence[Place]) -> dict[Place, Expr]:
        sums = self.layout.running.read(self.routine, running)
        return dict(zip(running, self.added(group, sums), strict=True))

    def take(self, spots: Spots, group: Group, running: Sequence[Place] = ()) -> None:
        """Put the terms into `group`. What was there is added to `running`, if that is given."""
        routine = self.routine
        heat, frame = self._block("heat", spots), self._block("frame", spots)
        z = routine.variables(self._read(self._places("z", spots)))
        if self.adds_bias_again:
            self._add_bias(spots, z, self.piece["bias"] * (self.piece["where"] < 1))
        if self.summariser.height:
            with routine.when(self.piece["shifted"]):
                self._write(z, [shift(heat, frame, entry) for entry in self._read(z)])
        extras = map(self._read, self._extras(self.summariser.extras, spots))
        columns = [self._read(z), self._partners(spots, self._read(z)), *extras]
        if refiner := self.summariser.refiner:
            held, tried = list(map(routine.variables, columns)), self._block("summary", spots)
            columns = list(map(self._read, held))
            with routine.when(self.piece["shifted"]):
                entries = _side_by_side(partial(refiner.shift, tried.survey), *columns)
                routine.write(*map(dict, map(zip, zip(*held, strict=True), entries)))
        made = _side_by_side(partial(self.summariser.terms, heat, frame), *columns)
        terms = dict(zip((place for entry in group for place in entry), leaves(made), strict=True))
        added = self.add(group, running) if running else {}
        # Together they would spill: past a page of stack, or in the middle of a long polynomial.
        if len(group[0]) > 2 or (self.piece.size == 8 and routine.lanes == 4 and not self.along):
            routine.write(added)
            routine.write(terms)
        else:
            routine.write(terms, added)
        if self.program.keeps_terms:
            self._store("terms", spots, [entry[0] for entry in group])
        if spots.fresh is not None:
            routine.write({place: select(spots.fresh, routine.read(place), 0) for place in terms})


class Finishing(Phase):
    """Makes the output."""

    def take(self, spots: Spots, whole_rows: bool = False) -> None:
        routine, finish, keeps = self.routine, self.program.finish, self.program.keeps_terms
        assert finish
        z = routine.variables(self._read(self._places("terms" if keeps else "z", spots)))
        if keeps and not whole_rows:
            with routine.when(self.piece["ratio"]):
                first, second = self._block("ratio", spots)
                self._write(z, [term * first * second for term in self._read(z)])
        state, entries = self._block("conclusion", spots), self._read(z)
        extras = list(map(self._read, self._extras(self.program.extras, spots)))

        def use(formula: Callable[..., Expr]) -> None:
            partners = self._partners(spots, entries)
            self._write(z, _side_by_side(partial(formula, state), entries, partners, *extras))

        if quicker := self.program.finish_usual:
            with routine.when(self.piece["shifted"]):
                use(finish)
            with routine.otherwise():
                use(quicker)
        else:
            use(finish)
        if spots.turned:
            self._write(self._turned("out", spots), _transposed(self._read(z)))
        else:
            self._store("out", spots, z)

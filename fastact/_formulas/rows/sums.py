"""Ways to gather terms over a row. Terms that are all 0 change nothing."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ..elementary import INF
from ..graph import Expr, Format, bits, constant, maximum, minimum, real, select
from .frames import Ratio, one_term
from .order import GROUP


class Running(Protocol):
    """What a lane has gathered so far. It is a named tuple, like all of a row's state."""

    def add(self, *terms: Any) -> "Running":
        """Take in a group. Each argument lists one value for each of the group's entries."""

    def fold(self, other: Any) -> "Running":
        """Take in another lane."""

    def close(self) -> Any:
        """Return the piece's total. That has `fold`, to take in another piece, and `close` too."""


def tree(combine: Callable[[Expr, Expr], Expr], terms: Sequence[Expr]) -> Expr:
    half = len(terms) // 2
    return combine(tree(combine, terms[:half]), tree(combine, terms[half:])) if half else terms[0]


class Sum(NamedTuple):
    """high + low. A group is added as a tree, and the groups with compensation."""

    high: Expr
    low: Expr

    @staticmethod
    def start(fmt: Format) -> "Sum":
        return Sum(constant(0, fmt), constant(0, fmt))

    @property
    def value(self) -> Expr:
        return self.high + self.low

    def add(self, terms: Sequence[Expr]) -> "Sum":
        high, error = two_sum(self.high, tree(Expr.__add__, terms))
        return Sum(high, self.low + error)

    def add_alike(self, terms: Sequence[Expr]) -> "Sum":
        """For terms of one sign. It misses an error only where a group outweighs all before it."""
        group = tree(Expr.__add__, terms)
        high = self.high + group
        return Sum(high, self.low + (group - (high - self.high)))

    def fold(self, other: "Sum") -> "Sum":
        return Sum(self.high, self.low + other.low).add([other.high])

    def close(self) -> "Sum":
        return self

    def times(self, scale: Callable[[Expr], Expr]) -> "Sum":
        """The low part is made small again, or its own roundings would pile up over the pieces."""
        high, low = two_sum(self.high, select(abs(self.high) < INF, self.low, 0))
        return Sum(scale(high), scale(low))

    def reframed(self, ratio: Ratio) -> "Sum":
        return self.times(ratio.of)


def two_sum(a: Expr, b: Expr) -> Sum:
    """a + b, and its exact rounding error."""
    high = a + b
    taken = high - a
    return Sum(high, (a - (high - taken)) + (b - taken))


def _pedestal(fmt: Format) -> float:
    return 2 * GROUP * one_term(fmt)


class SumOfTerms(NamedTuple):
    """A Sum that starts above any group of terms, so that half the steps find its error."""

    high: Expr
    low: Expr

    @staticmethod
    def start(fmt: Format) -> "SumOfTerms":
        return SumOfTerms(constant(_pedestal(fmt), fmt), constant(0, fmt))

    def add(self, terms: Sequence[Expr]) -> "SumOfTerms":
        return SumOfTerms(*Sum(*self).add_alike(terms))

    def fold(self, other: "SumOfTerms") -> "SumOfTerms":
        return SumOfTerms(*self.close().fold(Sum(*other)))

    def close(self) -> Sum:
        return Sum(self.high - _pedestal(self.high.fmt), self.low)


class SumOfGrads(NamedTuple):
    """Every term is added with compensation, because they may cancel."""

    total: Sum

    @staticmethod
    def start(fmt: Format) -> "SumOfGrads":
        return SumOfGrads(Sum.start(fmt))

    def add(self, terms: Sequence[Expr], errors: Sequence[Expr] = ()) -> "SumOfGrads":
        """`errors` are what rounding took from the terms."""
        total = self.total
        for term in terms:
            total = total.add([term])
        low = total.low + tree(Expr.__add__, errors) if errors else total.low
        return SumOfGrads(Sum(total.high, low))

    def fold(self, other: "SumOfGrads") -> "SumOfGrads":
        return SumOfGrads(self.total.fold(other.total))

    def close(self) -> "SumOfGrads":
        return self

    def reframed(self, ratio: Ratio) -> "SumOfGrads":
        return SumOfGrads(self.total.times(lambda part: part * ratio.shrink))


def ordered(top: Expr, term: Expr) -> tuple[Expr, Expr]:
    """Return the smaller and the larger of two terms. A NaN in `term` ends up in one of them."""
    if top.fmt.bits == 32:  # Integers leave the multiply pipes free. AVX2 cannot do so in 64 bits.
        return real(minimum(bits(top), bits(term))), real(maximum(bits(term), bits(top)))
    return minimum(top, term), maximum(term, top)


class Split(NamedTuple):
    """The largest term, and apart from it the sum of the others, so that it hides no small one."""

    top: Expr
    others: Sum

    @staticmethod
    def start(fmt: Format) -> "Split":
        return Split(constant(0, fmt), Sum.start(fmt))

    @property
    def total(self) -> Sum:
        return self.others.add([self.top])

    def add(self, terms: Sequence[Expr]) -> "Split":
        """Terms are added in pairs: a second plain addition could take their log past 6 ULP."""
        top, others = self.top, []
        for term in terms:
            other, top = ordered(top, term)
            others.append(other)
        total = self.others
        for first in range(0, len(others), 2):
            total = total.add(others[first : first + 2])
        return Split(top, total)

    def fold(self, other: "Split") -> "Split":
        return Split(self.top, self.others.fold(other.others)).add([other.top])

    def close(self) -> "Split":
        return self

    def reframed(self, ratio: Ratio) -> "Split":
        return Split(ratio.of(self.top), self.others.reframed(ratio))

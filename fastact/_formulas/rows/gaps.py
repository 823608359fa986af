"""Σ a (peak - z), for amounts a. In -log p = (peak - z) / T + log(total / top) nothing cancels."""

from collections.abc import Sequence
from typing import NamedTuple

from ..graph import Expr, Format, equal, select
from .frames import Ratio
from .program import Row
from .sums import Sum


def product(amount: Expr, gap: Expr) -> Expr:
    """0 times infinity counts as 0."""
    return select(equal(amount, 0), 0, amount * gap)


def cooled(row: Row, gap: Expr) -> Expr:
    """From a difference of shifted entries to one of z / T."""
    return gap / (row.heat.temperature * row.heat.moderator)


def raised(gaps: Sum, amounts: Sum, ratio: Ratio) -> Sum:
    """Measure a piece's gaps from the peak of the whole row."""
    return gaps.add([product(amounts.value, ratio.rise)])


class Gaps(NamedTuple):
    """Σ a and Σ a (peak - z), for amounts that do not depend on the frame."""

    amounts: Sum
    gaps: Sum

    @staticmethod
    def start(fmt: Format) -> "Gaps":
        return Gaps(Sum.start(fmt), Sum.start(fmt))

    def add(self, amounts: Sequence[Expr], gaps: Sequence[Expr]) -> "Gaps":
        return Gaps(self.amounts.add_alike(amounts), self.gaps.add_alike(gaps))

    def fold(self, other: "Gaps") -> "Gaps":
        return Gaps(self.amounts.fold(other.amounts), self.gaps.fold(other.gaps))

    def close(self) -> "Gaps":
        return self

    def reframed(self, ratio: Ratio) -> "Gaps":
        sums = self.amounts, raised(self.gaps, self.amounts, ratio)
        return Gaps(*(each.times(lambda part: part) for each in sums))

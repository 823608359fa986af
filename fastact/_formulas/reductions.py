"""The one order in which a row is summed, whatever its layout, the backend or the thread count.

1. The row is cut into chunks of CHUNK entries.
2. Entry i of a chunk goes to lane i mod L. L is 1 if the row's entries fill at most
   SHORT_ROW_BYTES in the working type, and otherwise as many as fill LANE_BYTES.
3. While a whole GROUP * L entries remain, each lane takes GROUP at once, and then one at a time.
4. The lanes are folded by halves: lane i takes in lane i + L/2, and so on.
5. The chunks are merged from first to last.
"""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .elementary import INF
from .graph import Expr, maximum, select

CHUNK = 4096
SHORT_ROW_BYTES = 504
LANE_BYTES = 64
GROUP = 4


class Total(NamedTuple):
    """A running result, high + low."""

    high: Expr
    low: Expr

    @property
    def value(self) -> Expr:
        return self.high + self.low


def two_sum(a: Expr, b: Expr) -> Total:
    """a + b, and its exact rounding error."""
    high = a + b
    taken = high - a
    return Total(high, (a - (high - taken)) + (b - taken))


def _tree(combine: Callable[[Expr, Expr], Expr], terms: Sequence[Expr]) -> Expr:
    half = len(terms) // 2
    return combine(_tree(combine, terms[:half]), _tree(combine, terms[half:])) if half else terms[0]


class Reduction(enum.Enum):
    """How one quantity is gathered over a row."""

    #: The largest term. It is never NaN; in a row with a NaN it may miss other terms too.
    MAX = enum.auto()
    #: Terms that add up exactly within a chunk.
    COUNT = enum.auto()
    #: A group is added as a tree, and the groups with compensation.
    SUM = enum.auto()
    #: Every term is added with compensation, for sums that may cancel.
    SIGNED_SUM = enum.auto()

    @property
    def start(self) -> float:
        return -INF if self is Reduction.MAX else 0.0

    def add(self, total: Total, terms: Sequence[Expr]) -> Total:
        if self is Reduction.MAX:
            return Total(maximum(_tree(maximum, terms), total.high), total.low)
        if self is Reduction.COUNT:
            return Total(total.high + _tree(Expr.__add__, terms), total.low)
        for term in terms if self is Reduction.SIGNED_SUM else [_tree(Expr.__add__, terms)]:
            high, error = two_sum(total.high, term)
            total = Total(high, total.low + error)
        return total

    def fold(self, a: Total, b: Total) -> Total:
        """Join two lanes."""
        if self in (Reduction.MAX, Reduction.COUNT):
            return self.add(a, [b.high])
        return self.add(Total(a.high, a.low + b.low), [b.high])

    def merge(self, a: Total, b: Total) -> Total:
        """Join two chunks. The low part is kept small, or its own roundings would pile up."""
        if self is Reduction.MAX:
            return self.fold(a, b)
        high, low = Reduction.SUM.fold(a, b)
        return two_sum(high, select(abs(high) < INF, low, 0))

"""-Σ p log p, whose gradient is grad p (gap - Σ p gap), where gap = (peak - z) / T."""

from collections.abc import Sequence
from typing import NamedTuple

from ..graph import Expr, Format, constant, maximum
from .frames import Frame, Heat, Ratio, shift, term
from .gaps import cooled, raised
from .gradients import Spread, spread
from .program import Conclusion, Program, Row, Summariser
from .shares import defined, inverse_of, log_over_top
from .sums import Split, Sum


class _Sums(NamedTuple):
    """A Split, and the sum of term * (peak - z)."""

    split: Split
    gaps: Sum

    @staticmethod
    def start(fmt: Format) -> "_Sums":
        return _Sums(Split.start(fmt), Sum.start(fmt))

    def add(self, terms: Sequence[Expr], gaps: Sequence[Expr]) -> "_Sums":
        return _Sums(self.split.add(terms), self.gaps.add(gaps))

    def fold(self, other: "_Sums") -> "_Sums":
        return _Sums(self.split.fold(other.split), self.gaps.fold(other.gaps))

    def close(self) -> "_Sums":
        return self

    def reframed(self, ratio: Ratio) -> "_Sums":
        split = self.split.reframed(ratio)
        return _Sums(split, raised(self.gaps.reframed(ratio), split.total, ratio))


def _gap(frame: Frame, z: Expr) -> Expr:
    """It stays finite where the term is 0."""
    return frame.level - maximum(frame.floor, z)


def _terms(heat: Heat, frame: Frame, z: Expr, w: Expr) -> Sequence[tuple[Expr, ...]]:
    own = term(heat, frame, z)
    return [(own, own * _gap(frame, z))]


def _entropy(row: Row, sums: _Sums) -> Conclusion:
    total = sums.split.total.value
    entropy = cooled(row, sums.gaps.value) / total + log_over_top(sums.split).value
    return Conclusion(result=defined(row, total, entropy))


class _Centre(NamedTuple):
    heat: Heat
    frame: Frame
    mean: Expr
    cooling: Expr
    shares: Spread


def _centre(row: Row, sums: _Sums) -> Conclusion:
    inverse = inverse_of(row, sums.split.total)
    mean, cooling = inverse.share(sums.gaps.value), cooled(row, constant(1, row.scale.fmt))
    return Conclusion(_Centre(row.heat, row.frame, mean, cooling, spread(row, inverse)))


def _gradient(state: _Centre, z: Expr, w: Expr) -> Expr:
    heat, frame, mean, cooling, (weighing, amount) = state
    z = shift(heat, frame, z)
    return weighing.of(term(heat, frame, z), (_gap(frame, z) - mean) * cooling * amount, flat=True)


_GAPS = Summariser((_Sums.start,), _terms, levelled=True)
FORWARD = (Program(_GAPS, _entropy),)
BACKWARD = (Program(_GAPS, _centre, _gradient),)

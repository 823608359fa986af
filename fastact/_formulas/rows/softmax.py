"""p = e^z / Σ e^z, whose gradient is p (grad - Σ p grad)."""

from collections.abc import Sequence
from typing import NamedTuple

from ..graph import Expr, Format, constant, fma, select
from . import gradients
from .frames import Frame, Heat, Ratio, term
from .gradients import Regrowth, Weighing
from .program import Conclusion, Program, Row, Summariser, shrink_for
from .shares import TOTAL, Inverse, inverse_of, log_of_total
from .sums import Split, Sum, SumOfGrads, SumOfTerms, ordered

Terms = Sequence[tuple[Expr, ...]]


def _normalise(row: Row, total: Sum) -> Conclusion:
    return Conclusion(inverse_of(row, total))


def _normalise_and_log(row: Row, total: Sum, split: Split) -> Conclusion:
    return Conclusion(inverse_of(row, total), log_of_total(row, split))


def _probability(inverse: Inverse, term: Expr, w: Expr) -> Expr:
    return inverse.share(term)


def _term_twice(heat: Heat, frame: Frame, z: Expr, w: Expr) -> Terms:
    return [(term(heat, frame, z),)] * 2


_BOTH = Summariser((SumOfTerms.start, Split.start), _term_twice)
FORWARD = (
    Program(TOTAL, _normalise, _probability, keeps_terms=True),
    Program(_BOTH, _normalise_and_log, _probability, keeps_terms=True),
)


class _Products(NamedTuple):
    """A Split, with the top entry's grad, and the sum of term * grad over the others."""

    split: Split
    top_grad: Expr
    products: Sum

    @staticmethod
    def start(fmt: Format) -> "_Products":
        return _Products(Split.start(fmt), constant(0, fmt), Sum.start(fmt))

    def add(self, terms: Sequence[Expr], grads: Sequence[Expr]) -> "_Products":
        top, top_grad, products = self.split.top, self.top_grad, []
        for new, grad in zip(terms, grads, strict=True):
            higher = new > top
            other, top = ordered(top, new)
            products.append(other * select(higher, top_grad, grad))
            top_grad = select(higher, grad, top_grad)
        return _Products(self.split.add(terms), top_grad, self.products.add(products))

    def fold(self, other: "_Products") -> "_Products":
        split = Split(self.split.top, self.split.others.fold(other.split.others))
        rest = _Products(split, self.top_grad, self.products.fold(other.products))
        return rest.add([other.split.top], [other.top_grad])

    def close(self) -> "_Products":
        return self

    def reframed(self, ratio: Ratio) -> "_Products":
        products = self.products.times(lambda part: ratio.of(part) * ratio.shrink)
        return _Products(self.split.reframed(ratio), self.top_grad * ratio.shrink, products)


def _term_and_grad(heat: Heat, frame: Frame, z: Expr, grad: Expr) -> Terms:
    return [(term(heat, frame, z), grad * frame.shrink)]


class _Centre(NamedTuple):
    """The mean of the shrunk grad, in two parts, so that a difference from it is accurate."""

    shrink: Expr
    mean: Sum

    def distance(self, grad: Expr) -> Expr:
        return fma(grad, self.shrink, -self.mean.high) - self.mean.low


def _mean_gradient(row: Row, sums: _Products) -> Conclusion:
    (top, others), top_grad, products = sums
    inverse = inverse_of(row, sums.split.total)
    # In a confident row the share is exactly 1, and so this is exactly the top entry's grad.
    high = fma(top_grad, inverse.share(top), products.high * inverse.high)
    left = fma(-high, others.low, fma(-high, others.high, products.high) + products.low)
    # With the products done, there is room to undo most of the shrinking before `low` underflows.
    size = row.survey.size
    shrink = shrink_for(row.heat, size, gradients.alone(size.fmt))
    regrown = shrink / row.frame.shrink
    low = fma(top_grad - high, top, left) * (inverse.high * regrown)
    regrowth = gradients.regrowth(row, shrink, size)
    centre = _Centre(shrink, Sum(high * regrown, low))
    return Conclusion((centre, gradients.weighing(inverse, regrowth)))


def _gradient(state: tuple[_Centre, Weighing], term: Expr, grad: Expr) -> Expr:
    centre, weighing = state
    return weighing.of(term, centre.distance(grad))


_PRODUCTS = Summariser(
    (_Products.start,), _term_and_grad, "grad", grad_limit=gradients.beside_terms
)
BACKWARD = (Program(_PRODUCTS, _mean_gradient, _gradient, keeps_terms=True),)


def _exact_product(heat: Heat, frame: Frame, y: Expr, grad: Expr) -> Terms:
    shrunk = grad * frame.shrink
    product = y * shrunk
    return [(product, fma(y, shrunk, -product))]


def _given_mean(row: Row, mean: SumOfGrads) -> Conclusion:
    regrowth = gradients.regrowth(row, row.frame.shrink, row.survey.size)
    return Conclusion((_Centre(row.frame.shrink, mean.total), regrowth))


def _gradient_from_output(state: tuple[_Centre, Regrowth], y: Expr, grad: Expr) -> Expr:
    centre, regrowth = state
    return regrowth.of(y * centre.distance(grad))


_GIVEN = Summariser(
    (SumOfGrads.start,), _exact_product, "grad", height=None, grad_limit=gradients.alone, dropped=0
)
BACKWARD_FROM_OUTPUT = (Program(_GIVEN, _given_mean, _gradient_from_output),)

"""The segment functions, each as three formulas around the segments' peaks.

`summarise` gives an entry's addends, `settle` turns a segment's sums into its state, and `finish`
gives an entry's result. An entry that equals the peak is a "top". Tops are summed apart from the
others where a confident segment would otherwise lose its small logarithm or gradient.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..elementary import INF, NAN, log1p, tiny_product
from ..graph import Expr, equal, fma, select
from .terms import ONE, ROOM, framed_term, plain_term, term

Values: TypeAlias = tuple[Expr, ...]


class Entry(NamedTuple):
    x: Expr
    grad: Expr
    peak: Expr
    #: The largest |grad| in its segment.
    steepest: Expr

    @property
    def is_top(self) -> Expr:
        return equal(self.x, self.peak)

    @property
    def term(self) -> Expr:
        return term(self.x, self.peak, ROOM)

    @property
    def unit(self) -> Expr:
        """A factor of `grad` that keeps its sums finite."""
        return select(self.steepest > 2.0**800, 2.0**-200, 1)

    def apart(self, of_other: Expr, of_top: Expr | float) -> Values:
        return select(self.is_top, 0, of_other), select(self.is_top, of_top, 0)


class Steps(NamedTuple):
    #: How many sums a segment has, and how many numbers its state has.
    sums: int
    states: int
    summarise: Callable[[Entry], Values]
    #: From the peak, the segment's `grad` if it has one, and the sums.
    settle: Callable[..., Values]
    #: From an entry and the state. Without it, the state is the result.
    finish: Callable[..., Expr] | None = None
    #: Whether the first addend waits in the output, and takes the place of x in `finish`.
    keeps: bool = False
    #: Whether each entry has a `grad`.
    steep: bool = False
    #: A backward pass computes float32 in float64.
    backward: bool = False
    #: Addends that need no peak, for entries within `plain_reach`. They lead to the same bits.
    plain: Callable[[Entry], Values] | None = None


def _if_defined(peak: Expr, several: Expr, value: Expr) -> Expr:
    """There are no probabilities where all entries are -inf, or several are +inf."""
    return select(equal(peak, -INF) | (equal(peak, INF) & several), NAN, value)


def _terms(entry: Entry) -> Values:
    return (entry.term,)


def _framed_terms(entry: Entry) -> Values:
    return (framed_term(entry.x, entry.peak),)


def _plain_terms(entry: Entry) -> Values:
    return (plain_term(entry.x),)


def _total(peak: Expr, grad: Expr, total: Expr) -> Values:
    return (_if_defined(peak, total > ONE, total),)


def _probability(entry: Entry, total: Expr) -> Expr:
    return entry.x / total


def _others_and_tops(entry: Entry) -> Values:
    return entry.apart(entry.term, 1)


def _log_total(others: Expr, tops: Expr) -> Expr:
    return log1p(fma(others, 1 / ONE, tops - 1))


def _logsumexp(peak: Expr, grad: Expr, others: Expr, tops: Expr) -> Values:
    return (peak + _log_total(others, tops),)


def _normaliser(peak: Expr, grad: Expr, others: Expr, tops: Expr) -> Values:
    return (_if_defined(peak, tops > 1, _log_total(others, tops)),)


def _log_probability(entry: Entry, normaliser: Expr) -> Expr:
    return select(entry.is_top, 0, entry.x - entry.peak) - normaliser


def _inverse_and_grad(peak: Expr, grad: Expr, total: Expr) -> Values:
    """The state is two factors, of which the first goes with the term and cannot overflow."""
    inverse = 1 / _total(peak, grad, total)[0]
    large = abs(grad) > 1
    idle = equal(peak, -INF) & equal(total, total)
    first = select(idle, 0, inverse * select(large, ONE, 1))
    return first, grad * select(large, 1 / ONE, 1)


def _share_of_grad(entry: Entry, inverse: Expr, grad: Expr) -> Expr:
    share = entry.term * inverse
    return select(equal(grad, 0) | equal(share, 0), 0, tiny_product(share, grad))


def _with_weighted_grads(entry: Entry) -> Values:
    own, grad = entry.term, entry.grad * entry.unit
    return *entry.apart(own, 1), *entry.apart(select(equal(own, 0), 0, own * grad), grad)


def _with_grads(entry: Entry) -> Values:
    grad = entry.grad * entry.unit
    return *_others_and_tops(entry), *entry.apart(grad, grad)


def _with_total(peak: Expr, grad: Expr, others: Expr, tops: Expr, *grads: Expr) -> Values:
    """The first is the total over ONE."""
    return _if_defined(peak, tops > 1, fma(others, 1 / ONE, tops)), others, tops, *grads


def _softmax_gradient(
    entry: Entry, total: Expr, others: Expr, tops: Expr, of_others: Expr, of_tops: Expr
) -> Expr:
    """p (grad - mean), with the mean of grad under p."""
    own, grad = entry.term, entry.grad * entry.unit
    at_top = fma(fma(grad, tops, -of_tops), ONE, fma(grad, others, -of_others)) / total
    elsewhere = own * (grad - fma(of_others, 1 / ONE, of_tops) / total)
    scaled = select(entry.is_top, at_top, select(equal(own, 0), 0, elsewhere))
    return tiny_product(scaled / total, 1 / ONE / entry.unit)


def _log_softmax_gradient(
    entry: Entry, total: Expr, others: Expr, tops: Expr, of_others: Expr, of_tops: Expr
) -> Expr:
    """grad - p S, with S the sum of grad."""
    grad = entry.grad * entry.unit
    at_top = fma(grad * others, 1 / ONE, fma(grad, tops, -of_tops) - of_others) / total
    elsewhere = fma(entry.term / total * (of_others + of_tops), -1 / ONE, grad)
    return select(entry.is_top, at_top, elsewhere) / entry.unit


STEPS = {
    "segment_softmax": Steps(
        1, 1, _framed_terms, _total, _probability, keeps=True, plain=_plain_terms
    ),
    "segment_log_softmax": Steps(2, 1, _others_and_tops, _normaliser, _log_probability),
    "segment_logsumexp": Steps(2, 1, _others_and_tops, _logsumexp),
    "segment_softmax_backward": Steps(
        4, 5, _with_weighted_grads, _with_total, _softmax_gradient, steep=True, backward=True
    ),
    "segment_log_softmax_backward": Steps(
        4, 5, _with_grads, _with_total, _log_softmax_gradient, steep=True, backward=True
    ),
    "segment_logsumexp_backward": Steps(
        1, 2, _terms, _inverse_and_grad, _share_of_grad, backward=True
    ),
}

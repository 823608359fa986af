"""-Σ t log p for a target t at each entry, with its gradient grad (p Σ t - t) / T.

t is b, or else is made of a label's Shares and, for smoothing, b. Without labels, a row whose grad
is 0 has a loss of 0 too.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..elementary import INF, clamp, power_of_two
from ..graph import Expr, fma, select
from .frames import Frame, Heat, exponent_of, shift, term
from .gaps import Gaps, cooled, product
from .gradients import Regrowth, regrowth, spread_over
from .program import Conclusion, Program, Row, Summariser
from .shares import SPLIT, defined, inverse_of, log_over_top, logarithms
from .softmax_cross_entropy import gradient_at_label
from .sums import Split, Sum


def _terms(heat: Heat, frame: Frame, z: Expr, t: Expr) -> Sequence[tuple[Expr, ...]]:
    return [(term(heat, frame, z),), (t, product(t, frame.level - z))]


class _Pull(NamedTuple):
    inverse: Expr
    #: Σ t, and its product with 1 - p of the top entry, which is formed from the other terms.
    targets: Expr
    owed: Expr
    regrowth: Regrowth


def _times_grad(row: Row) -> Regrowth:
    """Multiplies by grad / T, which alone may overflow."""
    grad, bias = row.row_grad, row.row_grad.fmt.bias
    shrink = power_of_two(clamp(-exponent_of(grad), 1 - bias, bias - 1))
    regrown = regrowth(row, shrink, grad)
    return regrown._replace(early=regrown.early * (grad * shrink))


def _value(total: Sum) -> Expr:
    return total.high + select(abs(total.high) < INF, total.low, 0)


def _loss(row: Row, split: Split, targets: Expr, gaps: Expr) -> tuple[_Pull, Expr]:
    inverse = inverse_of(row, split.total).high
    loss = fma(targets, log_over_top(split).value, cooled(row, gaps))
    owed = split.others.value * inverse * targets
    return _Pull(inverse, targets, owed, _times_grad(row)), defined(row, split.total.value, loss)


def _gradient(state: _Pull, term: Expr, t: Expr) -> Expr:
    p = term * state.inverse
    pull = select(p > 0.75, (state.targets - t) - state.owed, fma(p, state.targets, -t))
    return state.regrowth.of(pull)


def _against_b(row: Row, split: Split, sums: Gaps) -> Conclusion:
    state, loss = _loss(row, split, sums.amounts.value, _value(sums.gaps))
    return Conclusion(state, state.regrowth.settle(loss))


def _unless_ignored(row: Row, value: Expr) -> Expr:
    assert row.shares
    return select(row.shares.even > 0, value, 0)


def _against_label(row: Row, split: Split) -> Conclusion:
    assert row.shares
    share, grad = row.shares.share, _unless_ignored(row, row.row_grad)
    gradient = gradient_at_label(row._replace(scale=share, row_grad=grad), split)
    loss = product(share, 0 - logarithms(row, split).of(row.picked))
    return gradient._replace(result=_unless_ignored(row, defined(row, split.total.value, loss)))


class _SmoothPull(NamedTuple):
    inverse: Expr
    targets: Expr
    less_even: Expr
    regrowth: Regrowth


def _against_both(row: Row, split: Split, sums: Gaps) -> Conclusion:
    assert row.shares
    (share, even, own), z = row.shares, shift(row.heat, row.frame, row.picked)
    state, loss = _loss(
        row._replace(row_grad=_unless_ignored(row, row.row_grad)),
        split,
        fma(even, sums.amounts.value, share),
        fma(even, _value(sums.gaps), product(share, row.frame.level - z)),
    )
    return Conclusion(
        _SmoothPull(state.inverse, state.targets, -even, state.regrowth),
        _unless_ignored(row, loss),
        _gradient(state, term(row.heat, row.frame, z), fma(even, own, share)),
    )


def _smooth_gradient(state: _SmoothPull, term: Expr, b: Expr) -> Expr:
    return state.regrowth.of(fma(term * state.inverse, state.targets, b * state.less_even))


_TARGETS = Summariser((Split.start, Gaps.start), _terms, "b", levelled=True)
_WEIGHED = ("labels", "shares")
FORWARD = (
    Program(_TARGETS, _against_b, _gradient, keeps_terms=True),
    Program(SPLIT, _against_label, spread_over, keeps_terms=True, labelled=_WEIGHED),
    Program(_TARGETS, _against_both, _smooth_gradient, keeps_terms=True, labelled=_WEIGHED),
)

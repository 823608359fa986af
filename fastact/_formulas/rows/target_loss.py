"""-Σ t log p for a target t at each entry, with its gradient grad (p Σ t - t) / T.

Every option of the cross entropy is a way to make t. A row whose grad is 0 has a loss of 0 too.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..elementary import INF, clamp, power_of_two
from ..graph import Expr, fma, select
from .frames import Frame, Heat, exponent_of, term
from .gaps import Gaps, cooled, product
from .gradients import Regrowth, regrowth
from .program import Conclusion, Program, Row, Summariser
from .shares import defined, inverse_of, log_over_top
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


def _loss(row: Row, split: Split, sums: Gaps) -> Conclusion:
    inverse, targets = inverse_of(row, split.total).high, sums.amounts.value
    gaps = Sum(sums.gaps.high, select(abs(sums.gaps.high) < INF, sums.gaps.low, 0)).value
    loss = fma(targets, log_over_top(split).value, cooled(row, gaps))
    owed = split.others.value * inverse * targets
    state = _Pull(inverse, targets, owed, _times_grad(row))
    return Conclusion(state, state.regrowth.settle(defined(row, split.total.value, loss)))


def _gradient(state: _Pull, term: Expr, t: Expr) -> Expr:
    p = term * state.inverse
    pull = select(p > 0.75, (state.targets - t) - state.owed, fma(p, state.targets, -t))
    return state.regrowth.of(pull)


_TARGETS = Summariser((Split.start, Gaps.start), _terms, "b", levelled=True)
FORWARD = (Program(_TARGETS, _loss, _gradient, keeps_terms=True),)

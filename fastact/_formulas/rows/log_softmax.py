"""log p = z - log Σ e^z, whose gradient is grad - p Σ grad."""

from collections.abc import Sequence
from typing import NamedTuple

from ..elementary import LN2, exp, expm1_negative, headroom, power_of_two, tiny_product
from ..graph import Expr, fma, minimum, select
from . import gradients
from .frames import Frame, Heat, one_term, term
from .gradients import Regrowth
from .program import Conclusion, Program, Row, Summariser
from .shares import SPLIT, Inverse, Logarithms, inverse_of, log_of_total, logarithms
from .sums import Split, Sum, SumOfGrads

Terms = Sequence[tuple[Expr, ...]]


def _take_log(row: Row, split: Split) -> Conclusion:
    return Conclusion(logarithms(row, split))


def _take_both_logs(row: Row, split: Split) -> Conclusion:
    return Conclusion(logarithms(row, split), log_of_total(row, split))


def _log_probability(state: Logarithms, z: Expr, w: Expr) -> Expr:
    return state.of(z)


def _usual_log_probability(state: Logarithms, z: Expr, w: Expr) -> Expr:
    return state.of_usual(z)


FORWARD = tuple(
    Program(SPLIT, conclude, _log_probability, finish_usual=_usual_log_probability)
    for conclude in (_take_log, _take_both_logs)
)


class _Grads(NamedTuple):
    """S, the sum of the shrunk grad."""

    shrink: Expr
    total: Sum
    regrowth: Regrowth

    def less_share(self, grad: Expr, p: Expr, drop: Expr, owed: Expr) -> Expr:
        """grad - p drop S. Where p drop > 1/2, `owed` is (1 - p drop) S."""
        shrunk = grad * self.shrink
        confident = ((shrunk - self.total.high) - self.total.low) + owed
        plain = fma(-(p * self.total.high), drop, shrunk)
        return self.regrowth.of(select(tiny_product(p, drop) > 0.5, confident, plain))


def _grads(row: Row, grads: SumOfGrads) -> _Grads:
    regrowth = gradients.regrowth(row, row.frame.shrink, row.survey.size)
    return _Grads(row.frame.shrink, grads.total.times(lambda part: part), regrowth)


def _term_and_grad(heat: Heat, frame: Frame, z: Expr, grad: Expr) -> Terms:
    return [(term(heat, frame, z),), (grad * frame.shrink,)]


def _share(lifted: Inverse, term: Expr) -> tuple[Expr, Expr]:
    return gradients.lift(lifted.share(term), 1, 1 / one_term(term.fmt))


def _total_gradient(row: Row, split: Split, sums: SumOfGrads) -> Conclusion:
    lifted, grads = inverse_of(row, split.total).times(one_term(split.top.fmt)), _grads(row, sums)
    rest, drop = _share(lifted, split.others.value)
    return Conclusion((grads, lifted, tiny_product(rest * grads.total.high, drop)))


def _gradient(state: tuple[_Grads, Inverse, Expr], term: Expr, grad: Expr) -> Expr:
    grads, lifted, owed = state
    return grads.less_share(grad, *_share(lifted, term), owed)


_WITH_GRADS = Summariser(
    (Split.start, SumOfGrads.start), _term_and_grad, "grad", grad_limit=gradients.alone
)
BACKWARD = (Program(_WITH_GRADS, _total_gradient, _gradient, keeps_terms=True),)


def _grad_alone(heat: Heat, frame: Frame, y: Expr, grad: Expr) -> Terms:
    return [(grad * frame.shrink,)]


def _given_total(row: Row, sums: SumOfGrads) -> Conclusion:
    return Conclusion(_grads(row, sums))


def _gradient_from_output(grads: _Grads, y: Expr, grad: Expr) -> Expr:
    room = headroom(y.fmt)
    lift = select(y < -room * LN2, room, 0)
    owed = -expm1_negative(minimum(0, y)) * grads.total.high
    return grads.less_share(grad, exp(y, lift), power_of_two(-lift), owed)


_GIVEN = Summariser((SumOfGrads.start,), _grad_alone, "grad", None, gradients.alone)
BACKWARD_FROM_OUTPUT = (Program(_GIVEN, _given_total, _gradient_from_output),)

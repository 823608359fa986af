"""-log p at the label, whose gradient is grad (p - 1) there and grad p elsewhere."""

from .frames import shift, term
from .gradients import spread, spread_over
from .program import Conclusion, Program, Row
from .shares import SPLIT, inverse_of, logarithms
from .sums import Split


def _loss(row: Row, split: Split) -> Conclusion:
    return Conclusion(result=0 - logarithms(row, split).of(row.picked))


def gradient_at_label(row: Row, split: Split) -> Conclusion:
    """1 - p is formed from the other terms, so a confident row keeps its small gradient."""
    state = spread(row, inverse_of(row, split.total))
    labelled = term(row.heat, row.frame, shift(row.heat, row.frame, row.picked))
    missing = split.others.value + (split.top - labelled)
    return Conclusion(state, sign=state.weighing.of(missing, -state.amount, flat=True))


FORWARD = (Program(SPLIT, _loss, labelled=("labels",)),)
BACKWARD = (Program(SPLIT, gradient_at_label, spread_over, keeps_terms=True, labelled=("labels",)),)

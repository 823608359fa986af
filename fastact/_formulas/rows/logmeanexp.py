"""log(Σ e^z / n), where n comes as the row's `grad`."""

from ..elementary import log
from ..graph import maximum
from .gradients import BY_SHARES
from .program import Conclusion, Program, Row
from .shares import SPLIT
from .sums import Split


def _log_of_mean(row: Row, split: Split) -> Conclusion:
    """Dividing first keeps the digits that log Σ e^z - log n would lose in a long row."""
    mean = split.total.value / maximum(1, split.top) / row.row_grad
    return Conclusion(result=row.survey.peak + log(mean))


FORWARD = (Program(SPLIT, _log_of_mean),)
BACKWARD = (BY_SHARES,)

"""log Σ b e^z, whose gradient is grad b e^z / Σ b e^z."""

from collections.abc import Callable
from typing import Any

from ..elementary import INF, NAN
from ..graph import equal, select
from ..piecewise import zero_or_nan
from . import weights
from .gradients import spread, spread_over
from .program import Conclusion, Program, Row
from .shares import SPLIT, TOTAL, inverse_of, log_of_total
from .sums import Split, Sum


def _take_log(row: Row, split: Split) -> Conclusion:
    result = log_of_total(row, split)
    return Conclusion(
        result=result,
        sign=select(result > -INF, select(row.weight < 0, -1, 1), zero_or_nan(result)),
    )


def _spread(row: Row, total: Sum) -> Conclusion:
    """Where the result is -inf, the gradient is 0."""
    inverse = inverse_of(row, total)
    high = select(equal(total.high, 0), 0, inverse.high)
    return Conclusion(spread(row, inverse._replace(high=high)))


def _unsigned(conclude: Callable[..., Conclusion]) -> Callable[..., Conclusion]:
    """Where nobody asks for the sign, a negative sum gives NaN."""

    def without_sign(row: Row, sums: Any) -> Conclusion:
        _, result, sign = conclude(row, sums)
        assert result is not None and sign is not None
        return Conclusion(result=select(sign < 0, NAN, result))

    return without_sign


FORWARD = tuple(
    Program(summariser, conclude)
    for summariser, signed in ((SPLIT, _take_log), (weights.WEIGHTED, weights.take_log))
    for conclude in (_unsigned(signed), signed)
)
BACKWARD = (Program(TOTAL, _spread, spread_over, keeps_terms=True), *weights.BACKWARD)

"""log Σ b e^z, whose gradient is grad b e^z / Σ b e^z."""

from collections.abc import Callable
from typing import Any

from ..elementary import INF, NAN
from ..graph import select
from ..piecewise import zero_or_nan
from . import weights
from .gradients import BY_SHARES
from .program import Conclusion, Program, Row
from .shares import SPLIT, log_of_total
from .sums import Split


def _take_log(row: Row, split: Split) -> Conclusion:
    result = log_of_total(row, split)
    return Conclusion(
        result=result,
        sign=select(result > -INF, select(row.weight < 0, -1, 1), zero_or_nan(result)),
    )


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
BACKWARD = (BY_SHARES, *weights.BACKWARD)

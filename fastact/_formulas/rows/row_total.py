"""The sum of a row, within three roundings of its entries' magnitudes, for summed gradients."""

from typing import Any

from ..elementary import INF
from ..graph import Expr, constant, minimum, select
from .frames import Heat
from .program import Conclusion, Program, Refiner, Summariser
from .sums import Sum


def _refine(heat: Heat, shrink: Expr, total: Sum) -> Expr:
    """The frame is one factor for all entries. It leaves room to merge any number of pieces."""
    return select(abs(total.value) < 2.0 ** (shrink.fmt.bias - 32), shrink, 2.0**-64)


def _merge(a: Any, b: Any) -> tuple[Expr, list[Sum]]:
    shrink = minimum(a.survey, b.survey)
    first, second = (s.totals[0].times((shrink / s.survey).__mul__) for s in (a, b))
    return shrink, [first.fold(second)]


def _total(row: Any, total: Sum) -> Conclusion:
    return Conclusion(result=select(abs(total.high) < INF, total.value, total.high) / row.survey)


_SHRUNK = Refiner(
    start=lambda length: constant(1, length.fmt),
    refine=_refine,
    shift=lambda shrink, z, w: (z * shrink, w),
    merge=_merge,
)
_SUM = Summariser((Sum.start,), lambda heat, frame, z, w: [(z,)], height=None, refiner=_SHRUNK)
FORWARD = (Program(_SUM, _total),)

"""Σ grad (x + bias) b and Σ grad: down a norm's columns, the gradients of its weight and bias."""

from typing import Any

from ..elementary import INF
from ..graph import Expr, constant, minimum, select
from .frames import Heat
from .moments import SumOfProducts
from .program import Conclusion, Program, Refiner, Summariser
from .sums import Sum


def _terms(heat: Heat, frame: object, x: Expr, grad: Expr, b: Expr, bias: Expr) -> Any:
    return [(grad, (x + bias) * b), (grad,)]


def _refine(heat: Heat, shrink: Expr, products: Sum, grads: Sum) -> Expr:
    """The frame is one factor for all of grad. It leaves room to merge any number of pieces."""
    size = abs(products.value) + abs(grads.value)
    return select(size < 2.0 ** (shrink.fmt.bias - 32), shrink, 2.0**-64)


def _merge(a: Any, b: Any) -> tuple[Expr, list[Sum]]:
    shrink = minimum(a.survey, b.survey)
    moved = ([total.times((shrink / s.survey).__mul__) for total in s.totals] for s in (a, b))
    return shrink, list(map(Sum.fold, *moved))


def _totals(row: Any, *sums: Sum) -> Conclusion:
    products, grads = (select(abs(s.high) < INF, s.value, s.high) / row.survey for s in sums)
    return Conclusion(result=products, sign=grads)


_SHRUNK = Refiner(
    start=lambda length: constant(1, length.fmt),
    refine=_refine,
    shift=lambda shrink, x, grad, *extras: (x, grad * shrink, *extras),
    merge=_merge,
)
_EXTRAS = ("b", "bias")
_SUMS = Summariser(
    (SumOfProducts.start,) * 2, _terms, "grad", height=None, extras=_EXTRAS, refiner=_SHRUNK
)
FORWARD = (Program(_SUMS, _totals, extras=_EXTRAS),)

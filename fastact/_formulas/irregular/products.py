"""The logarithm of a matrix product of exponentials, each taken relative to its line's peak."""

from ..elementary import NAN, rough_log, split_for_log
from ..graph import Expr, select


def logarithm(product: Expr, least: Expr) -> tuple[Expr]:
    """NaN asks for the entry to be redone."""
    return (select(product >= least, rough_log(*split_for_log(product)), NAN),)

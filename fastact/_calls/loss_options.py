"""The cross entropy's own options, each checked."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import arguments as _arguments
from .dtypes import Array, DType, is_float
from .geometry import Geometry
from .row_options import read_number

#: The value at which each option does nothing.
_IDLE = {
    **dict.fromkeys(("weight", "ignore_index", "where")),
    "label_smoothing": 0,
    "temperature": 1,
    "reduction": "none",
    "return_grad": False,
}


def are_probabilities(labels: Any, logits: Any) -> bool:
    """Where another library's dtype hides the answer, the number of axes gives it."""
    if isinstance(labels, list | tuple | int | float):
        labels = _arguments.read(labels, "labels")
    if isinstance(dtype := getattr(labels, "dtype", None), np.dtype) and not is_float(dtype):
        return False
    rank = len(getattr(labels, "shape", ()))
    return rank > 0 and rank == len(_arguments.shape_of(logits, "logits"))


def is_plain(given: Mapping[str, Any]) -> bool:
    """Whether the loss's own row kernels can make this call."""
    values = ((given.get(name, idle), idle) for name, idle in _IDLE.items())
    return all(
        value is idle or (isinstance(value, int | float | str) and value == idle)
        for value, idle in values
    ) and not are_probabilities(given["labels"], given["logits"])


def read_reduction(value: Any) -> str:
    if not (isinstance(value, str) and value in ("none", "sum", "mean")):
        raise ValueError(f'reduction must be "none", "sum" or "mean", not {value!r}')
    return value


def read_smoothing(value: Any) -> float:
    number = read_number(value, "label_smoothing")
    if not 0 <= number <= 1:
        raise ValueError(f"label_smoothing must lie in [0, 1], not {number}")
    return number


def read_ignored(value: Any) -> int | None:
    if value is not None and (isinstance(value, bool) or not hasattr(value, "__index__")):
        raise TypeError(f"ignore_index must be an integer or None, not {value!r}")
    return None if value is None else operator.index(value)


def read_weight(value: Any, rows: Geometry, working: DType) -> Array:
    """Return one for each class, in the order in which labels count."""
    if value is None:
        return np.ones(rows.length, working)
    given = rows.per_class(np.asarray(_arguments.as_array(value, "weight")))
    in_order = given.transpose(rows.classes_last).reshape(-1)
    return _arguments.positive(in_order, working, "weight", or_zero=True)

"""The cases on which the loss with its options, the entropy and logmeanexp are timed."""

import functools
from collections.abc import Callable

import numpy as np

from .problem import Problem, ordinary

_SIZE = 1 << 20


def _training(classes: int, dtype: str) -> Problem:
    rng, x = np.random.default_rng(0), ordinary((_SIZE // classes, classes), dtype)
    options = {
        "weight": rng.uniform(0.5, 2, classes).astype(dtype),
        "label_smoothing": 0.1,
        "reduction": "mean",
        "return_grad": True,
    }
    return Problem("softmax_cross_entropy", (x, rng.integers(classes, size=len(x))), options)


def _rows(name: str, dtype: str) -> Problem:
    return Problem(name, (ordinary((_SIZE // 1000, 1000), dtype),), {"axis": -1})


#: From a label to what makes the problem in a dtype, and the lead that is the goal.
CASES: dict[str, tuple[Callable[[str], Problem], float]] = {
    "loss and gradient, 17 classes": (functools.partial(_training, 17), 3),
    "loss and gradient, 1,000 classes": (functools.partial(_training, 1000), 3),
    "entropy of rows of 1,000": (functools.partial(_rows, "softmax_entropy"), 1),
    "mean of rows of 1,000": (functools.partial(_rows, "logmeanexp"), 1),
}

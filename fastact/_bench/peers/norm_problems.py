"""The cases on which the norms are timed."""

import functools
from collections.abc import Callable

import numpy as np

from .problem import Problem, ordinary


def _problem(name: str, shape: tuple[int, int], dtype: str) -> Problem:
    rng = np.random.default_rng(1)
    grads = [rng.standard_normal(shape).astype(dtype)] * name.endswith("_backward")
    learned = rng.uniform(0.5, 2, (1 + name.startswith("layer_norm"), shape[1])).astype(dtype)
    return Problem(name, (*grads, ordinary(shape, dtype), *learned), {"eps": 1e-5})


_FORWARD = [(128, 384), (2048, 384), (4096, 64), (128, 4096)]

#: From a label to what makes the problem in a dtype, and the lead that is the goal.
CASES: dict[str, tuple[Callable[[str], Problem], float]] = {
    f"{name} of {rows:,} by {length:,}": (functools.partial(_problem, name, (rows, length)), 2)
    for norm in ("layer_norm", "rms_norm")
    for name, shapes in ((norm, _FORWARD), (f"{norm}_backward", [(2048, 384)]))
    for rows, length in shapes
}

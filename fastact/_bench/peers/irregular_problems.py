"""The cases on which the irregular functions are timed."""

import functools
from collections.abc import Callable

import numpy as np

from .problem import Problem, ordinary


def _of_shapes(name: str, *shapes: tuple[int, ...]) -> Callable[[str], Problem]:
    return lambda dtype: Problem(name, tuple(ordinary(s, dtype, k) for k, s in enumerate(shapes)))


def _segments(dtype: str, skewed: bool = False, shuffled: bool = False) -> Problem:
    rng = np.random.default_rng(0)
    sizes = np.minimum(rng.zipf(1.5, 2000), 20_000) if skewed else rng.integers(2, 13, 50_000)
    ids = np.repeat(np.arange(len(sizes)), sizes)
    return Problem(
        "segment_softmax", (ordinary(len(ids), dtype), rng.permutation(ids) if shuffled else ids)
    )


def _nucleus(dtype: str) -> Problem:
    options = {"rng": np.random.default_rng(0), "top_p": 0.9}
    return Problem("categorical", (ordinary(50_257, dtype),), options)


#: From a label to what makes the problem in a dtype, and the lead that is the goal.
CASES: dict[str, tuple[Callable[[str], Problem], float]] = {
    "one row of 100,000": (_of_shapes("logcumsumexp", (100_000,)), 10),
    "rows of 20": (_of_shapes("logcumsumexp", (5000, 20)), 10),
    "256x17 by 17x17": (_of_shapes("logmatmulexp", (256, 17), (17, 17)), 1),
    "32 of 64x64 by 64x64": (_of_shapes("logmatmulexp", (32, 64, 64), (32, 64, 64)), 1),
    "512x512 by 512x512": (_of_shapes("logmatmulexp", (512, 512), (512, 512)), 1),
    "groups of 2 to 12": (_segments, 2),
    "skewed groups": (functools.partial(_segments, skewed=True), 2),
    "unsorted ids": (functools.partial(_segments, shuffled=True), 1),
    "top-p of 50,257": (_nucleus, 8),
}

"""Working through an array a part at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np


def cuts(shape: tuple[int, ...], most: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array of this shape into parts of at most so many elements."""
    for axis in range(len(shape)):
        if (inner := math.prod(shape[axis + 1 :])) <= most:
            step = most // inner
            for outer in np.ndindex(shape[:axis]):
                yield from ((*outer, slice(at, at + step)) for at in range(0, shape[axis], step))
            return
    yield (...,)

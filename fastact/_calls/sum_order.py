"""The order in which the terms of a gradient are summed. csrc/python/sums.c keeps the same.

The terms of one sum are numbered in memory order and dealt out to lanes. Each lane adds eight at a
time in pairs, in the working type, and adds those up in float64, with what each addition loses if
the terms are float64 too. The lanes are added last. So a term meets at most four roundings.
"""

from collections.abc import Iterable

import numpy as np

from .dtypes import FLOAT64, Array

GROUP = 8
#: The lanes of all the sums that lie side by side in memory, if there are few of those.
LINE = 64


def total(blocks: Iterable[Array], lanes: int, group: int) -> Array:
    """Return the sums in float64. A block has a line for each term, and a column for each sum."""
    rest, high, low = None, np.zeros(1), np.zeros(1)

    def take(groups: Array) -> None:
        nonlocal high, low
        while (count := groups.shape[1]) > 1:
            pairs = groups[:, : count - 1 : 2] + groups[:, 1::2]
            groups = np.concatenate([pairs, groups[:, -1:]], 1) if count % 2 else pairs
        parts = groups[:, 0]
        sums = _running(high, parts)
        high = sums[-1]
        if parts.dtype == FLOAT64:
            low = _running(low, _lost(sums, parts))[-1]

    for block in blocks:
        lines = block if rest is None or not len(rest) else np.concatenate([rest, block])
        whole = len(lines) - len(lines) % (group * lanes)
        take(lines[:whole].reshape(-1, group, lanes, lines.shape[1]))
        rest = lines[whole:].copy()  # The next block may be made in the same memory.
    assert rest is not None
    if len(rest):
        padding = np.zeros((-len(rest) % lanes, rest.shape[1]), rest.dtype)
        take(np.concatenate([rest, padding]).reshape(1, -1, lanes, rest.shape[1]))
    sums = _running(0, high)
    lost = _running(0, _lost(sums, high))[-1] + _running(0, low)[-1]
    return np.asarray(sums[-1] + np.where(np.isfinite(lost), lost, 0))


def _running(start: Array | int, parts: Array) -> Array:
    """Return the start, and the sum after each part in turn."""
    sums = np.empty((1 + len(parts), *parts.shape[1:]))
    sums[0], sums[1:] = start, parts
    if len(sums) > 16:
        return np.add.accumulate(sums)
    for k in range(len(parts)):  # `accumulate` is slow on few lines.
        sums[k + 1] += sums[k]
    return sums


def _lost(sums: Array, parts: Array) -> Array:
    """Return what each of those additions has lost."""
    before, after = sums[:-1], sums[1:]
    taken = after - before
    return np.asarray((before - (after - taken)) + (parts - taken))

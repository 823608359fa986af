"""Timing calls against each other, in turns, so that drifting noise reaches them all."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._backends.threads import get_num_threads
from .problem import Call

_TURNS = 12
#: Seconds that a slow call may use beyond the budget. With an aligned allocator, as in PyTorch and
#: JAX, the first several calls may each touch fresh pages.
_PATIENCE = 0.12


class Entry(NamedTuple):
    """A call, and a setting (a backend, a thread count) that is entered outside the timing."""

    name: str
    call: Call
    setting: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext


def wait_for_idle_pools(limit: float = 0.3) -> None:
    """Sleep until no thread of this process is spinning, as pools do after a job."""
    deadline = time.perf_counter() + limit
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(0.005)  # Another thread's time may be counted only at a scheduler tick.
        if time.process_time() - before < 0.001:
            return


def _seconds(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in itertools.repeat(None, repeats):
        call()
    return (time.perf_counter() - start) / repeats


def best_seconds(
    entries: Sequence[Entry],
    budget: float,
    inspect: Callable[[int, Any], None] = lambda index, result: None,
) -> list[float]:
    """Return each call's mean time in its best turn, after about `budget` seconds on each.

    `inspect` is shown each entry's first result. A call too slow for the budget still gets at least
    four turns, or two if they take over a second.
    """
    best, spent = [math.inf] * len(entries), [0.0] * len(entries)
    # With threads every turn starts with a wait, so there are fewer and longer ones.
    threaded = get_num_threads() > 1
    turns = _TURNS // 3 if threaded else _TURNS
    for turn, (index, entry) in itertools.product(range(turns), enumerate(entries)):
        if turn > 1 and spent[index] > (_PATIENCE if turn > 3 else 1.0) + 2 * budget:
            continue
        if threaded:
            wait_for_idle_pools()
        with entry.setting():
            # This call brings the data back into the cache and wakes any pool. It counts only
            # if it is too long to repeat.
            start = time.perf_counter()
            result = entry.call()
            seconds = time.perf_counter() - start
            spent[index] += seconds
            if not turn:
                inspect(index, result)
            del result
            if repeats := int(budget / turns / min(seconds, best[index])):
                seconds = _seconds(entry.call, repeats)
        best[index] = min(best[index], seconds)
        spent[index] += seconds * repeats
    return best

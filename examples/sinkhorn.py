"""Entropic optimal transport by Sinkhorn's iteration in the log domain, on fastact and on SciPy.

Run it with `python examples/sinkhorn.py [POINTS]`. A step is two calls of logsumexp on the
matrix of costs. With `bias=` and `temperature=`, neither makes an array of that size.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.spatial
import scipy.special
from numpy.typing import NDArray

import fastact

Array = NDArray[np.float64]
#: log(sum(exp((gain + potential) / EPSILON))) over an axis, given (gain, potential, axis).
Reduction = Callable[[Array, Array, int], Any]

EPSILON = 0.01
STEPS = 20


def with_fastact(gain: Array, potential: Array, axis: int) -> Any:
    return fastact.logsumexp(gain, axis, bias=potential, temperature=EPSILON)


def with_scipy(gain: Array, potential: Array, axis: int) -> Any:
    return scipy.special.logsumexp((gain + potential) / EPSILON, axis)


def gains(points: int) -> Array:
    """Return minus the squared distances between two clouds of points in the plane."""
    sources, targets = np.random.default_rng(0).random((2, points, 2))
    return np.asarray(-scipy.spatial.distance.cdist(sources, targets**2, "sqeuclidean"))


def solve(gain: Array, logsumexp: Reduction, steps: int = STEPS) -> tuple[Array, Array]:
    """Return f and g such that the plan exp((gain + f[:, None] + g) / EPSILON) has even margins."""
    rows, columns = gain.shape
    f, g = np.zeros(rows), np.zeros(columns)
    for _ in range(steps):
        f = -EPSILON * (np.log(rows) + logsumexp(gain, g, 1))
        g = -EPSILON * (np.log(columns) + logsumexp(gain, f[:, None], 0))
    return f, g


class _MallocTotals(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def peak_extra_bytes(job: Callable[[], object]) -> int | None:
    """Watch what malloc has handed out while a job runs. It is None without glibc.

    tracemalloc would see NumPy's arrays, but not the scratch memory of fastact's C code.
    """
    totals = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if totals is None:
        return None
    totals.restype = _MallocTotals

    def in_use() -> int:
        counts = totals().counts
        return int(counts[4] + counts[7])  # Mapped blocks, and those on the heap.

    with ThreadPoolExecutor(1) as pool:
        peak = before = in_use()
        running = pool.submit(job)
        while not running.done():
            peak = max(peak, in_use())
        running.result()
    return peak - before


def report(name: str, gain: Array, logsumexp: Reduction) -> tuple[float, Array]:
    """Print what a step costs, and return that time and the answer."""
    extra = peak_extra_bytes(lambda: solve(gain, logsumexp, steps=3))
    start = time.perf_counter()
    potentials = solve(gain, logsumexp)
    seconds = (time.perf_counter() - start) / STEPS
    memory = "not measured" if extra is None else f"{extra / 1e6:.2f} MB"
    print(f"{name}: {seconds * 1e3:.2f} ms a step, extra memory {memory}")
    return seconds, np.concatenate(potentials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=int, nargs="?", default=2000, help="in each cloud")
    points = parser.parse_args().points
    gain = gains(points)

    print(f"{points} x {points}, {STEPS} steps, {fastact.get_num_threads()} thread(s) for fastact")
    our_time, ours = report("fastact", gain, with_fastact)
    their_time, theirs = report("SciPy", gain, with_scipy)
    print(f"speed-up: {their_time / our_time:.1f}x")
    print(f"largest difference in a potential: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()

"""Choose inputs: every float32, or a sample weighted toward where kernels go wrong."""

import math
from typing import NamedTuple

import numpy as np

from fastact._bench.reference import Array
from fastact._catalogue import KERNELS


class Runs(NamedTuple):
    """Arithmetic progressions of bit patterns. Within a binade their values are evenly spaced."""

    starts: Array
    strides: Array
    length: int

    def take(self, index: slice | Array) -> "Runs":
        return Runs(self.starts[index], self.strides[index], self.length)

    def values(self, positions: Array | None = None) -> Array:
        """Return the inputs, one run to a row."""
        if positions is None:
            positions = np.arange(self.length)
        bits = self.strides[:, None] * positions.astype(self.strides.dtype)
        bits += self.starts[:, None]
        return np.asarray(bits.view(f"f{bits.itemsize}"))


def landmarks(dtype: str) -> Array:
    """Return kinks, range ends, and the points where some function saturates or underflows."""
    info = np.finfo(dtype)
    limits = [float(v) for v in (info.smallest_subnormal, info.tiny, info.eps, info.max)]
    points = [0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 6.0, limits[-1] / 1.0507009873554805]
    for limit in limits:
        exponent = abs(math.log(limit))
        points += [limit, math.sqrt(limit), limit ** (1 / 3), exponent, exponent / 2]
        # Where x e^x, the normal density and the tanh form of gelu get there.
        points += [exponent + math.log(exponent), math.sqrt(2 * exponent)]
        points += [float(np.roots([0.0713548, 0, 1.59577, -exponent]).real.max())]
    return np.array([*points, *(-point for point in points)], dtype)


def weighted(rng: np.random.Generator, count: int, dtype: str, name: str = "") -> Array:
    """Draw finite inputs for the kernel `name`, in random order."""
    info = np.finfo(dtype)
    n = -(-count // 12)
    reach = 10 - math.log(info.smallest_subnormal)

    def near(points: Array) -> Array:
        offsets = rng.choice([-1, 1], n) * 2 ** -rng.uniform(3, info.nmant + 1, n)
        return np.asarray(rng.choice(points, n) * (1 + offsets))

    # An exponential changes its power of two, or its table entry, at odd multiples of these.
    halves = np.rint(np.exp(rng.uniform(0, math.log(3 * reach), n))) - 0.5
    boundaries = halves * math.log(2) / rng.choice([1, 1, 2, 2, 16, 32], n)
    with np.errstate(all="ignore"):
        magnitudes = [
            2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, n),
            2 ** rng.uniform(-info.nmant - 8, 11, n),
            *(rng.uniform(0, end, n) for end in (1, 2, 4, 8, 40, reach)),
            near(boundaries),
            near(boundaries),
            near(np.sqrt(2 * boundaries)),
            near(landmarks(dtype)),
        ]
        x = rng.permutation(np.concatenate(magnitudes))[:count] * rng.choice([-1, 1], count)
        if name in KERNELS and 0 in (domain := KERNELS[name].function.domain):
            inside = 1 / (1 + np.exp(-x)) if domain == (0, 1) else np.copysign(x, sum(domain))
            x = np.where(rng.random(count) < 0.8, inside, x)
        return np.asarray(np.clip(x, -info.max, info.max), dtype)


def float32_runs() -> Runs:
    """Cover all 2^32 patterns. Runs share their ends, so that every neighbouring pair is seen."""
    starts = np.arange(0, 2**32, 4096, dtype=np.int64).astype(np.uint32)
    return Runs(starts, np.ones_like(starts), 4097)


def float64_runs(name: str, count: int) -> Runs:
    """Return at least `count` inputs, in short runs that begin at weighted points.

    A random stride scatters the rounding errors along a run. One run in eight is of
    neighbouring numbers instead, to look for steps against monotonicity.
    """
    length = 257
    rng = np.random.default_rng(64)
    starts = weighted(rng, -(-count // (length - 1)), "float64", name).view(np.uint64)
    strides = rng.integers(2**19, 2**20, starts.size, dtype=np.uint64) | np.uint64(1)
    strides[rng.random(starts.size) < 1 / 8] = 1
    return Runs(starts, strides, length)

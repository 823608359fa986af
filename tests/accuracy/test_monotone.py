"""`sigmoid` and `logit` never decrease. The sweep proves that in float32.

In float64 each formula keeps the order of its inputs between the joins at which its power of two
changes. So every join is tried here, with the neighbouring numbers on both sides.
"""

import numpy as np
import pytest
from sweeping.check import MONOTONE

import fastact
from fastact._formulas import coefficients

from . import samples
from .samples import FULL, HALF

#: Numbers on each side of a point. A rounded ln 2 moves a join by far fewer.
NEIGHBOURS = 300


def assert_never_decreases(name, x):
    """Along the last axis."""
    x = np.sort(x)
    y = getattr(fastact, name)(x)
    falls = y[..., 1:] < y[..., :-1]
    assert not falls.any(), f"{name} decreases after {x[..., :-1][falls][:5].tolist()}"


def around(points, dtype):
    patterns = np.asarray(points, dtype).view(f"i{np.dtype(dtype).itemsize}")
    steps = np.arange(-NEIGHBOURS, NEIGHBOURS + 1, dtype=patterns.dtype)
    x = (patterns[:, None] + steps).view(dtype)
    return np.where(np.isnan(x), 0, x)


@pytest.mark.parametrize("dtype", FULL)
def test_sigmoid_at_every_join(dtype):
    octaves = np.arange(np.finfo(dtype).minexp - 60, 60)
    assert_never_decreases("sigmoid", around((octaves + 0.5) * np.log(2), dtype))


@pytest.mark.parametrize("bits", [32, 64])
def test_sigmoid_between_the_joins(bits):
    """Horner's rule keeps the order of positive arguments if no coefficient is negative."""
    rounder, start, _ = coefficients.SIGMOID[bits]
    whole = int(coefficients.LN2_FACTORS[bits][0])
    assert int(start) - int(rounder) * whole > 0.5001 * whole
    assert min(coefficients.SIGMOID_EXP[bits]) > 0


@pytest.mark.parametrize("dtype", FULL)
def test_logit_at_every_join(dtype):
    """There the bit patterns of p and 1 - p differ by an odd number of half binades."""
    info = np.finfo(dtype)
    word, room = f"i{info.bits // 8}", -info.minexp // 2
    wanted = (2 * np.arange(info.nmant - info.minexp) + 1 - 2 * room) << (info.nmant - 1)
    low, high = (np.full(wanted.size, end, dtype).view(word) for end in (0, 0.5))
    for _ in range(info.bits):
        middle = low + (high - low) // 2
        p = middle.view(dtype)
        below = (1 - p).view(word) - np.ldexp(p, room).view(word) > wanted
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    joins = high.view(dtype)
    assert np.unique(joins).size > info.nmant - info.minexp - 3
    assert_never_decreases("logit", around([*joins, 0.5, *(1 - joins)], dtype))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", MONOTONE)
def test_runs_of_neighbours(name, dtype):
    (x,) = samples.data(name, dtype, 3000)
    assert_never_decreases(name, around(x[np.isfinite(x)], dtype))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", MONOTONE)
def test_sorted_inputs(name, dtype):
    x = samples.every_half(dtype) if dtype in HALF else samples.data(name, dtype, 200_000)[0]
    with np.errstate(invalid="ignore"):
        assert_never_decreases(name, x[~np.isnan(x)])


@pytest.mark.parametrize("dtype", FULL + HALF)
def test_sigmoid_is_a_half_at_zero(dtype):
    """So a threshold of 1/2 never takes a negative score for a positive one."""
    assert fastact.sigmoid(np.array([-0.0, 0.0], dtype)).tolist() == [0.5, 0.5]

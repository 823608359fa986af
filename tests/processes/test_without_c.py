"""The ufuncs of an install that has no C extension, and the cache of Numba's kernels."""

import functools
import itertools

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact import ufuncs

from .process import python
from .test_compiling import NO_EXTENSION, either_build


def leaky(x, slope):
    return np.where(x > 0, x, x * slope)


def check_where(x):
    mask, outs = np.arange(x.size) % 97 % 50 > 3, (np.full_like(x, 7), np.full_like(x, 7))
    ufuncs.sigmoid(x, out=outs[0], where=mask)
    assert_allclose(outs[0], np.where(mask, scipy.special.expit(x), 7), rtol=1e-6)
    ufuncs.prelu_backward(2, x, 0.5, out=outs, where=mask)
    assert_array_equal(outs, np.where(mask, [np.where(x > 0, 2, 1), 2 * np.minimum(x, 0)], 7))


def check_silence(x):
    hostile = np.resize([np.nan, np.inf, -np.inf, 0, 1, 1e-40, 3e38, -200], 99).astype(x.dtype)
    with np.errstate(all="raise"):
        results = ufuncs.sigmoid(hostile), *ufuncs.prelu_backward(hostile, hostile[::-1], 9)
        assert all(np.isnan(result).any() for result in results)
        with pytest.raises(FloatingPointError):
            np.divide(x, 0)


def check_layouts(x):
    for count, step in itertools.product([0, 1, 15, 16, 17, 32, 64, 65, 300], [1, -1, 3]):
        part, out = x[::step][:count], np.full_like(x, 7)
        for slope in (0.25, x[:count]):
            ufuncs.leaky_relu(part, slope, out=out[::step][:count])
            assert_array_equal(out[::step][:count], leaky(part, slope), strict=True)
            assert (out == 7).sum() == x.size - count
    for source, target in itertools.permutations([np.s_[:300], np.s_[1:301], np.s_[:600:2]], 2):
        memory = x.copy()
        assert_array_equal(
            ufuncs.leaky_relu(memory[source], 0.5, out=memory[target]), leaky(x[source], 0.5)
        )


def check_order(x):
    x = 1 + x / 1000
    x[0] = -1
    assert ufuncs.leaky_relu.reduce(x) == functools.reduce(leaky, x)
    assert_array_equal(ufuncs.leaky_relu.accumulate(x), list(itertools.accumulate(x, leaky)))


def check_ufuncs():
    assert fastact.available_backends() == ["numba"] and type(ufuncs.sigmoid) is np.ufunc
    for dtype in (np.float32, np.float64):
        for check in (check_where, check_silence, check_layouts, check_order):
            check(np.random.default_rng(0).normal(size=1000).astype(dtype))


def test_the_ufuncs():
    python(f"{NO_EXTENSION}from {__name__} import check_ufuncs; check_ufuncs()")


CALLS = """
import sys, fastact
own = fastact.activation(lambda x: x * {factor})
print(fastact.sigmoid([0.0]), fastact.softmax([1.0, 1.0]), own([1.0]), "numba" in sys.modules)
"""


@either_build
def test_only_the_first_process_compiles(prelude, cache):
    def run(factor):
        return python(prelude + CALLS.format(factor=factor), FASTACT_BACKEND="numba")

    assert run(2) == "[0.5] [0.5 0.5] [2.] True\n"
    assert run(2) == "[0.5] [0.5 0.5] [2.] False\n"
    assert run(3) == "[0.5] [0.5 0.5] [3.] True\n"
    for file in (cache.parent / "loops").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert run(2) == "[0.5] [0.5 0.5] [2.] True\n"

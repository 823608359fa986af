"""No floating-point warning or error, on the direct path or on one that converts."""

import numpy as np
import pytest

import fastact
from fastact._catalogue import KERNELS

from . import calls
from .calls import ELEMENTWISE, FLOATS, ROWS, public
from .layouts import swapped

HOSTILE = [np.nan, np.inf, -np.inf, 1e308, -1e308, 3e38, -3e38, 6e4, -745, -100, 1e-40, 5e-324, 0]


def hostile(dtype):
    """Every pair of hostile values meets in a square and its transpose."""
    with np.errstate(all="ignore"):
        return np.tile(np.array(HOSTILE).astype(dtype), (len(HOSTILE), 1))


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(name):
    kernel = KERNELS[name]
    parameters = [1e30 if parameter.positive else 1e300 for parameter in kernel.parameters]
    for x in map(hostile, FLOATS):
        data = [x.T, x.T, x][-len(kernel.data) :]
        narrow = tuple(np.empty(x.shape, np.float16) for _ in range(kernel.outputs))
        with np.errstate(all="raise"):
            direct = public(name)(*data, *parameters)
            converted = public(name)(*map(swapped, data), *([p] for p in parameters))
            if name != "prelu_backward":
                public(name)(*data, *parameters, out=narrow)
            assert np.geterr()["over"] == "raise"
        first = (result[0] if kernel.outputs > 1 else result for result in (direct, converted))
        np.testing.assert_array_equal(*(result.astype(np.float64) for result in first))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ROWS)
def test_rows(name, dtype):
    x = hostile(dtype)
    pairs = np.stack([x, x.T], -1)
    with np.errstate(all="ignore"):
        arguments = calls.row_arguments(name, pairs, -1)
    if "x" in arguments:
        arguments |= {"bias": hostile(np.float64)[..., None], "temperature": 1e-35}
    if name != "softmax_cross_entropy":
        arguments["out"] = np.empty(x.shape if name == "logsumexp" else pairs.shape, np.float16)
    with np.errstate(all="raise"):
        got = getattr(fastact, name)(**arguments, axis=-1)
    assert np.isnan(got[0].astype(np.float64)).all()


def test_python_numbers_that_overflow_the_dtype():
    x = np.ones(2, np.float16)
    with np.errstate(all="raise"):
        assert np.isinf(fastact.swiglu(x, 1e300)).all()
        assert np.isinf(fastact.glu_backward(1e300, x)).all()
        assert np.isinf(fastact.logsumexp_backward(1e300, x)).all()
        assert np.isinf(fastact.logsumexp(x, b=1e38, temperature=1e-10))
        assert fastact.special.expit([1e300], dtype=np.float32) == 1


def test_numpy_stays_silent_after_a_call_and_still_reports_its_own_faults():
    with np.errstate(all="raise"):
        fastact.ufuncs.logit(hostile(np.float32))
        np.add(np.ones(3), 1)
        with pytest.raises(FloatingPointError):
            np.divide(np.ones(3), 0)

"""No two elements of a call's results may have one place, but any other strides will do."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.testing import assert_allclose

import fastact

from . import calls


def is_refused(call):
    try:
        call()
    except ValueError as error:
        assert "overlap" in str(error)
        return True
    return False


@pytest.mark.parametrize("shape", [(3,), (3, 2), (2, 3, 2), (1, 3), (0, 3), (3, 50)])
def test_exactly_those_that_overlap_themselves(shape):
    x = calls.values(shape, np.float64)
    for strides in itertools.product([0, 4, 8, 16, -24, 400], repeat=len(shape)):
        out = as_strided(np.zeros(4000)[1000:], shape, strides)
        places = np.sort([np.dot(index, strides) for index in np.ndindex(shape)])
        overlaps = (np.diff(places) < 8).any()
        assert is_refused(lambda out=out: fastact.tanh(x, out=out)) == overlaps, strides
        assert_allclose(out, 0 if overlaps else np.tanh(x), rtol=1e-15)


def test_every_kind_of_function():
    out = sliding_window_view(np.ones(100), 64, writeable=True)
    assert is_refused(lambda: fastact.tanh(out, out=out))
    assert is_refused(lambda: fastact.glu(np.tile(out, 2), out=out))
    assert is_refused(lambda: fastact.glu_backward(1.0, out, out=out))
    assert is_refused(lambda: fastact.prelu_backward(1.0, out, 0.5, out=(out, None)))
    assert is_refused(lambda: fastact.softmax(out, out=out))
    assert (out == 1).all()


@pytest.mark.parametrize("shift", [0, 1, 63, 64, 65, 128, 384])
def test_two_results(shift):
    x, memory = calls.values((3, 64)), np.zeros(1000, np.float32)
    outs = tuple(memory[at : at + 384].reshape(3, 128)[:, :64] for at in (0, shift))
    overlap = shift not in (64, 384)
    assert is_refused(lambda: fastact.swiglu_backward(x, x, x, out=outs)) == overlap
    if not overlap:
        calls.assert_elementwise(outs, "swiglu_backward", x, x, x)
    assert is_refused(lambda: fastact.prelu_backward(x, x, x[0], out=(outs[0], outs[0][1])))

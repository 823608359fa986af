"""Parameters that may be 0 but not negative get the same answer by every route."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastact

X = np.array([-2.0, 0.0, 3.0])
#: Each call, and its value for a parameter of 0.
CALLS = {
    "lambd": (lambda x, value: fastact.soft_shrink(x, value), X),
    "b": (lambda x, value: fastact.squareplus(x, value), [0, 0, 3]),
    "pos_weight": (lambda x, value: fastact.sigmoid_cross_entropy(x, 1, pos_weight=value), [0] * 3),
}


@pytest.mark.parametrize("jit", [lambda f: f, numba.njit], ids=["python", "njit"])
@pytest.mark.parametrize("name", CALLS)
def test_zero_is_taken_and_less_is_refused(name, jit):
    call, wanted = jit(CALLS[name][0]), CALLS[name][1]
    for zero in (0.0, -0.0):
        assert_array_equal(call(X, zero), wanted)
        assert_array_equal([call(x, zero) for x in X], wanted)
    for bad in (-1e-300, np.inf, np.nan):
        for operands in ((X, bad), (1.0, bad), (X, np.array([1, 0, bad]))):
            with pytest.raises(ValueError, match=f"{name} must be 0 or positive and finite"):
                call(*operands)


def test_inside_an_activation():
    own = fastact.activation(lambda x, lambd: fastact.soft_shrink(x, lambd))
    assert_array_equal(own(X, [0, -1, 1]), [-2, np.nan, 2])
    with pytest.raises(ValueError, match="lambd must be 0 or positive"):
        fastact.activation(lambda x: fastact.soft_shrink(x, -1))

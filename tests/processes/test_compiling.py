"""Compilation, beside a fork and with Numba's JIT switched off."""

import pytest

from .process import python

NO_EXTENSION = "import sys; sys.modules['fastact._fastact_core'] = None\n"
either_build = pytest.mark.parametrize("prelude", ["", NO_EXTENSION], ids=["C", "no C"])


@either_build
def test_elementwise_functions_do_not_need_the_jit(prelude):
    code = """
import fastact, numpy as np
from numpy.testing import assert_allclose
x = np.linspace(-1, 1, 4)
own = fastact.activation(lambda x: fastact.math.exp(2 * x))
assert_allclose(fastact.tanh(x), np.tanh(x))
assert_allclose(own.grad(x), 2 * np.exp(2 * x))
assert_allclose(fastact.prelu_backward(1.0, x, x), [np.where(x > 0, 1, x), np.minimum(x, 0)])
"""
    python(prelude + code, NUMBA_DISABLE_JIT=1, FASTACT_BACKEND="numba")

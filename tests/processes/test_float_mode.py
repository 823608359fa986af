"""A caller's flush-to-zero or rounding mode changes no result, and is left as it was."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import fastact

from .process import alone, linux

pytestmark = [
    linux,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the x86 register MXCSR"),
]

#: Bits of MXCSR.
MODES = {"flush": 0x8040, "down": 0x2000, "up": 0x4000, "toward zero": 0x6000}


def environment():
    """A fenv_t, whose last word is MXCSR."""
    words = (ctypes.c_uint32 * 8)()
    ctypes.CDLL("libm.so.6").fegetenv(words)
    return words


@contextlib.contextmanager
def mode(bits):
    before, words = environment(), environment()
    words[-1] |= bits
    ctypes.CDLL("libm.so.6").fesetenv(words)
    yield
    after = environment()
    ctypes.CDLL("libm.so.6").fesetenv(before)
    assert after[-1] >> 6 == words[-1] >> 6  # NumPy itself clears the flags.


@alone
def test_results_and_mode():
    fastact.set_num_threads(3)
    x = np.linspace(-110, 10, 300_000, dtype=np.float32).reshape(-1, 1000)
    subnormal = np.full(100, 1e-40, np.float32)
    elementwise = [
        lambda: fastact.sigmoid(x),
        lambda: fastact.ufuncs.sigmoid(x[:, ::7]),
        lambda: fastact.leaky_relu(-subnormal, 0.3),
        lambda: fastact.leaky_relu(x[0], 0.1),
    ]
    rows = [lambda: fastact.softmax(x, 0), lambda: fastact.log_softmax(x[:9], temperature=0.3)]
    with mode(MODES["flush"]):  # The workers start now, and inherit it.
        assert not (subnormal * 1).view(np.uint32).any()
        flushed = fastact.sigmoid(x)
    np.testing.assert_allclose(flushed, 1 / (1 + np.exp(-x.astype(float))), rtol=4e-7, atol=5e-45)

    for backend in fastact.available_backends():
        with fastact.use_backend(backend):
            for call in elementwise if backend == "numba" else elementwise + rows:
                wanted = call().tobytes()
                for name, bits in MODES.items():
                    with mode(bits):
                        got = call()
                    assert got.tobytes() == wanted, (backend, name)

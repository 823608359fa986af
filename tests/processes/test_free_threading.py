"""Callers in many threads, which on a free-threaded Python really do run at once."""

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastact
from fastact._catalogue import KERNELS

from .process import alone, python

THREADS = 4


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="there is a GIL")
def test_the_gil_stays_off():
    code = """
import sys, fastact
fastact.ufuncs.sigmoid(0.0), fastact.softmax([0.0]), fastact.logcumsumexp([0.0])
print(sys._is_gil_enabled(), "c-portable" in fastact.available_backends())
"""
    assert python(code) == "False True\n"


def together(job):
    """Return what it gives in each of several threads that start it at the same moment."""
    barrier = threading.Barrier(THREADS)

    def run(_):
        barrier.wait()
        return job()

    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(run, range(THREADS)))


@alone
def test_a_ufunc_is_made_once_and_gains_bfloat16_once():
    x = np.linspace(0.1, 0.9, 9).astype(ml_dtypes.bfloat16)
    for name in fastact.ufuncs.__all__:
        (ufunc,) = set(together(lambda name=name: getattr(fastact.ufuncs, name)))
        kernel = KERNELS[ufunc.__name__]
        inputs = [x] * len(kernel.data) + [0.5] * len(kernel.parameters)
        wanted = ufunc(*inputs, dtype=np.float32)
        for got in together(lambda ufunc=ufunc, inputs=inputs: np.array(ufunc(*inputs))):
            assert got.dtype == x.dtype
            assert_allclose(np.float32(got), wanted, rtol=2**-8)


@alone
def test_first_calls_that_compile():
    x = np.random.default_rng(0).normal(size=(20, 100))
    wanted = [
        np.tanh(x),
        np.exp(x) / np.exp(x).sum(0),
        np.exp(2 * x),
        np.logaddexp.accumulate(x[0]),
    ]
    own = fastact.activation(lambda x: fastact.math.exp(2 * x))

    def job():
        with fastact.use_backend("numba"):
            return fastact.tanh(x), fastact.softmax(x, 0), own(x), fastact.logcumsumexp(x[0])

    for results in together(job):
        for pair in zip(results, wanted, strict=True):
            assert_allclose(*pair, rtol=1e-13)


@alone
def test_small_calls_on_shared_arguments():
    """These never release the GIL, where there is one."""
    x, listed = np.array([0.0, 0.0]), [0.0, 0.0]
    before = sys.getrefcount(x), sys.getrefcount(listed)

    def job():
        calls = fastact.sigmoid, fastact.softmax, fastact.ufuncs.sigmoid
        return {tuple(call(each)) for call in calls for each in (x, listed) * 1000}

    assert together(job) == [{(0.5, 0.5)}] * THREADS
    assert (sys.getrefcount(x), sys.getrefcount(listed)) == before

"""Guard pages, failed allocations, leaks and huge arrays."""

import ctypes
import gc
import mmap
import sys

import ml_dtypes
import numpy as np
import pytest

import fastact

from .process import allow_only, alone, linux, memory

pytestmark = linux


class Fenced:
    """Memory between two pages that may not be touched."""

    SIZE = 4 * 65536

    def __init__(self):
        page = mmap.PAGESIZE
        whole = np.frombuffer(mmap.mmap(-1, self.SIZE + 2 * page), np.uint8)
        for fence in (whole, whole[-page:]):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), page, 0) == 0
        self.bytes = whole[page:-page]

    def hold(self, array, at_end):
        start = self.SIZE - array.nbytes if at_end else 0
        held = self.bytes[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        held[...] = array
        return held


def assert_close(got, wanted):
    assert np.abs(got.astype(float) - wanted).max() <= 2 * float(ml_dtypes.finfo(got.dtype).eps)


@pytest.mark.parametrize("backend", fastact.available_backends())
@alone
def test_arrays_that_touch_a_guard_page(backend):
    fences, rng = [Fenced() for _ in range(4)], np.random.default_rng(0)

    def check(shape, dtype, at_end):
        x, other = rng.uniform(-1, 1, (2, *shape)).astype(dtype)
        where = rng.random(shape) < 0.8
        where[0] = where[:, 0] = True
        exact, added = x.astype(float), other.astype(float)
        arrays = zip(fences, (x, other, where, x), strict=True)
        x, other, where, out = (fence.hold(array, at_end) for fence, array in arrays)

        product = np.where(exact > 0, exact, exact * added)
        assert_close(fastact.leaky_relu(x, other, out=out), product)
        assert_close(fastact.tanh(x[0, ::-2], out=out[-1, ::-2]), np.tanh(exact[0, ::-2]))
        if backend == "numba":  # Its row loops index arrays one element at a time.
            return
        plain, fused = np.exp(exact), np.exp(exact + added) * where
        for axis in (0, 1):
            assert_close(fastact.softmax(x, axis, out=out), plain / plain.sum(axis, keepdims=True))
            fastact.softmax(x, axis, where=where, bias=other, out=out)
            assert_close(out, fused / fused.sum(axis, keepdims=True))

    with fastact.use_backend(backend):
        for dtype in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64):
            for n in range(1, 66):
                for shape in ((1, n), (1, 2048 + n), (17, n), (n, 3)):
                    check(shape, dtype, at_end=True)
                check((2, n), dtype, at_end=False)


@alone
def test_a_failed_allocation():
    fastact.set_num_threads(64)
    x = np.zeros((64, 50_000))
    out = np.full((64, 100_000), 7.0)[:, ::2]  # With this stride, each thread needs scratch.
    allow_only(1 << 20)
    with pytest.raises(MemoryError):
        fastact.sigmoid(x)
    with pytest.raises(MemoryError):
        fastact.swiglu_backward(x, x, x)
    with pytest.raises(MemoryError):
        fastact.softmax(x, out=out)
    allow_only(None)
    assert (out == 7).all()
    np.testing.assert_allclose(fastact.softmax(x, out=out), 2e-5, rtol=1e-15)


@alone
def test_a_million_calls_leak_nothing():
    x, out, slope = np.ones((2, 8)), np.ones((2, 8)), float("0.25")
    integers, where, labels = np.arange(4), x > 0, np.zeros(2, int)

    def refused():
        with pytest.raises(ValueError, match="beta"):
            fastact.softplus(x, -slope, out=out)

    shares = {
        lambda: fastact.sigmoid(x): 300,
        lambda: fastact.leaky_relu(x, slope, out=out): 300,
        lambda: fastact.swiglu_backward(x, x, x): 150,
        lambda: fastact.ufuncs.tanh(x): 130,
        lambda: fastact.softmax(x): 80,
        lambda: fastact.elu(integers, slope): 15,
        lambda: fastact.logsumexp(x, where=where, b=x): 15,
        lambda: fastact.softmax_cross_entropy(x, labels): 5,
        refused: 5,
    }
    assert sum(shares.values()) == 1000

    def after(rounds):
        for call, share in shares.items():
            for _ in range(rounds * share):
                call()
        gc.collect()
        return sys.getallocatedblocks(), memory("VmRSS")

    (blocks, resident), (later_blocks, later_resident) = after(20), after(1000)
    # The rarest call is made 5,000 times. Python's own caches account for a few.
    assert abs(later_blocks - blocks) < 1000
    assert later_resident - resident < 1 << 20


@pytest.mark.huge
@pytest.mark.parametrize("backend", [fastact.available_backends()[0], "numba"])
def test_more_than_2_to_the_31_elements(backend):
    count = 2**31 + 2**16
    x = np.full(count + 5, -2, np.float16)

    def assert_all(array, value):
        bits = array.view(np.uint16)
        assert bits.min() == bits.max() == np.float16(value).view(np.uint16)

    with fastact.use_backend(backend):
        x[-1] = 3
        assert_all(fastact.leaky_relu(x, 0.5, out=x)[:-1], -1)
        assert x[-1] == 3
    if backend == "numba":  # Its row loops widen a whole array first.
        return
    x[-1] = 20
    assert fastact.logsumexp(x) == np.float16(np.log((x.size - 1) / np.e + np.exp(20)))
    assert_all(fastact.softmax(x[:count].reshape(-1, 64), out=x[:count].reshape(-1, 64)), 1 / 64)
    assert_all(fastact.softmax(x[:count].reshape(8, -1), 0, out=x[:count].reshape(8, -1)), 1 / 8)
    assert x[count:].tolist() == [-1, -1, -1, -1, 20]

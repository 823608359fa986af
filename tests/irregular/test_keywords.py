"""Dtypes, `out`, silence and memory, which the irregular functions have in common."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from reference import assert_same_bits

import fastact

from .calls import X, every, forwards, in_floats


@every
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bits_are_computed_in_float32(call, dtype):
    wanted = call(lambda array: array.astype(dtype).astype(np.float32))
    for got, wide in zip(call(lambda array: array.astype(dtype)), wanted, strict=True):
        assert_same_bits(got, wide.astype(dtype) if wide.dtype.kind == "f" else wide)


@every
def test_integers_give_float64(call):
    assert_same_bits(call(lambda a: a.astype(np.int8).tolist()), call(lambda a: np.trunc(a) + 0))


@forwards
def test_dtype(call):
    assert_same_bits(call(dtype="float32"), call(np.float32))
    assert_same_bits(call(np.float32, dtype=float), call(lambda a: np.float64(np.float32(a))))
    assert_same_bits(call(dtype=np.float16), call(np.float16))


@in_floats
def test_out_may_be_anywhere(call):
    wanted = call()
    for place in range(len(call.data)):
        for view in (lambda a: a[:4], lambda a: a[1:], lambda a: a[:4].T, lambda a: a[:0:-1]):
            stores = [np.vstack([array, array[:1]]) for array in call.data.values()]
            operands, out = iter([store[:4] for store in stores]), view(stores[place])
            got = call(lambda _, own=operands: next(own), out=(out, None) if wanted[1:] else out)
            assert got[0] is out
            assert_same_bits(got, wanted)
    narrow = np.empty((4, 4), np.float32)
    call(out=(narrow, None) if wanted[1:] else narrow)
    assert_same_bits(narrow, np.float32(wanted[0]))
    with pytest.raises(ValueError, match="out has shape"):
        call(out=(X[0], None) if wanted[1:] else X[0])


@in_floats
def test_no_call_warns(call):
    with np.errstate(all="raise"):
        call(lambda array: np.where(array > 1, np.inf, array * 1e300))
        call(lambda array: np.float16(np.where(array > 0, 65504, -65504)))


@every
def test_complex_numbers_are_refused(call):
    with pytest.raises(TypeError, match="complex"):
        call(np.complex64)


def test_memory_is_the_result_and_a_little_for_each_row():
    x = np.zeros((200, 4000))
    ids, flat = np.arange(x.size) // 1000, x.ravel()
    mixed = np.arange(x.size) % 800
    for call, result in [
        (lambda: fastact.logcumsumexp(flat), x.nbytes),
        (lambda: fastact.logcumsumexp(x.T, out=x.T), 0),
        (lambda: fastact.logcumsumexp(x[:, ::2]), x.nbytes // 2),
        (lambda: fastact.logcumsumexp_backward(1.0, flat), x.nbytes),
        (lambda: fastact.segment_softmax(flat, ids), x.nbytes),
        (lambda: fastact.segment_softmax_backward(flat, flat, mixed), x.nbytes),
        (lambda: fastact.segment_logsumexp(flat, mixed), 0),
        (lambda: fastact.categorical(x, rng=0, top_p=0.9), 0),
    ]:
        call()
        tracemalloc.start()
        call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < result + 300_000

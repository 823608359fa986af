"""Row calls that could hang, run off a small stack or take memory without bound."""

import sys
import threading
import tracemalloc

import numpy as np
from api import calls

import fastact

from .process import alone, python


@alone
def test_very_many_empty_rows():
    for dtype in (np.float32, np.float64, np.int8):
        x = np.zeros((2**50, 0), dtype)
        for options in ({}, {"where": x > 0, "temperature": np.ones((1, 1))}, {"dtype": "f2"}):
            assert fastact.softmax(x, **options).shape == x.shape
            assert fastact.log_softmax(x.T, 0, **options | {"where": True}).shape == x.T.shape
            assert fastact.logsumexp(x, 0, **options).shape == (0,)
            assert fastact.logsumexp(x, **options) == -np.inf
        assert fastact.softmax_backward(x, x).shape == x.shape
        assert fastact.log_softmax_backward_from_output(x, x).shape == x.shape
        assert fastact.logsumexp_backward(1.0, x, 1).shape == x.shape
        assert fastact.softmax_cross_entropy(x, 0, 0).shape == (0,)


@alone
def test_threads_with_the_smallest_stack():
    jobs, results = [], []
    for shape, axis in (((100,), 0), ((64, 9), 1), ((300, 67), 0), ((2, 30_000), 1)):
        for dtype in (np.float16, np.float32, np.float64):
            x = calls.values(shape, dtype)
            jobs += [(name, axis, calls.row_arguments(name, x, axis)) for name in calls.ROWS]

    def work():
        for name, axis, arguments in jobs:
            results.append(getattr(fastact, name)(**arguments, axis=axis))

    threading.stack_size((52 if sys.version_info >= (3, 14) else 32) << 10)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    for got, job in zip(results, jobs, strict=True):
        calls.assert_rows(got, *job)


def check_scratch():
    assert fastact.available_backends() == ["numba"]
    base = np.ones((2000, 2000), np.float32)
    for x, axis in ((base, 0), (base, 1), (base[:, ::-1], None), (base.reshape(-1, 4), 1)):
        out = np.empty_like(x)
        fastact.softmax(x, axis, bias=x[0], out=out)  # It compiles.
        tracemalloc.start()
        fastact.softmax(x, axis, bias=x[0], out=out)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 5
        tracemalloc.stop()
        np.testing.assert_allclose(out.sum(axis, float), 1, 1e-6)


def test_scratch_is_bounded_without_the_extension():
    code = "import sys; sys.modules['fastact._fastact_core'] = None\n"
    python(f"{code}from {__name__} import check_scratch; check_scratch()")

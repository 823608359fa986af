"""Chunks with nothing in them, as indexing leaves behind, masked labels, and the two drivers."""

import dask.array as da
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from reference import assert_same_bits

import fastact
from fastact._backends import row_core

from .calls import every_call, repeat


def with_gaps(array):
    chunks = [(0, 1, 0, n - 1, 0) for n in array.shape]
    return da.from_array(array, chunks=tuple(chunks))


@every_call
def test_every_function(function, arrays, options):
    def compare(result, expected):
        assert_allclose(result, expected, rtol=1e-12, atol=1e-15)

    repeat(function, arrays, options, with_gaps, lambda x: x.compute(scheduler="sync"), compare)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_split_columns_with_a_bias_leave_their_chunks_alone(name):
    x, bias = np.random.default_rng(0).normal(size=(6, 16)), np.arange(6.0)[:, None]
    lazy = da.from_array(x, chunks=(2, -1)).persist()
    got = getattr(fastact, name)(lazy, 0, bias=bias).compute()
    assert_allclose(got, getattr(scipy.special, name)(x + bias, 0), 1e-12)
    assert_same_bits(lazy.compute(), x)


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_what_a_filter_leaves(kept):
    x = da.arange(6.0, chunks=2)
    x = x[x > 5 - kept].compute_chunk_sizes()
    terms = np.exp(np.arange(6.0 - kept, 6))
    assert_allclose(fastact.softmax(x), terms / terms.sum())
    assert_allclose(np.exp(fastact.logsumexp(x)), terms.sum())
    assert_allclose(fastact.prelu(-x, np.ones((2, 1))), [-np.log(terms)] * 2)


@pytest.mark.parametrize("chunks", [1, 2])
def test_a_masked_label_has_no_gradient(chunks):
    logits = da.from_array(np.array([[0, 0], [np.nan, 1]]), chunks)
    labels = np.ma.masked_equal([1, -100], -100)
    gradient = fastact.softmax_cross_entropy_backward(1.0, logits, labels).compute()
    assert gradient.data.tolist() == [[0.5, -0.5], [0, 0]]
    assert gradient.mask.tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(
    ("shape", "width"), [((45, 20), 7), ((19, 900), 400), ((2, 30_000), 14_000)]
)
def test_the_core_and_python_drive_a_chunk_alike(shape, width, dtype, monkeypatch):
    rng = np.random.default_rng(0)
    x = da.from_array(rng.normal(0, 9, shape).astype(dtype), chunks=(-1, width))
    options = {"where": rng.random(shape) < 0.8, "scale": 0.5, "temperature": 1 + x[:, :1] ** 2}
    results = [
        fastact.softmax(x.T, 0),
        fastact.log_softmax(x, **options),
        fastact.softmax_backward(x[::-1], x, **options),
        fastact.softmax_cross_entropy_backward(1.0, x, np.arange(len(x)) % 9),
    ]
    wanted = da.compute(*results, scheduler="sync")
    monkeypatch.setattr(row_core, "run", lambda *_: False)
    for pair in zip(da.compute(*results, scheduler="sync"), wanted, strict=True):
        assert_same_bits(*pair)


def test_no_rows_whose_entries_would_span_chunks():
    x = da.ones((5, 4), chunks=2)[5:]
    assert fastact.log_softmax(x).compute().shape == (0, 4)
    assert fastact.logsumexp(x, 1).compute().shape == (0,)


@pytest.mark.parametrize("chunks", [2, 4])
def test_a_lazy_number_counts(chunks):
    x = np.arange(4.0)
    lazy = da.from_array(x, chunks=chunks)
    two = lazy.sum() / 3
    wanted = np.log(np.exp(x).sum())
    assert_allclose(fastact.logsumexp(lazy, b=two), wanted + np.log(2))
    assert_allclose(fastact.logsumexp(lazy, bias=two), wanted + 2)
    assert_allclose(fastact.logsumexp_backward(two, lazy, b=two), 2 * np.exp(x - wanted))
    assert_allclose(fastact.softmax(lazy, temperature=two), scipy.special.softmax(x / 2))

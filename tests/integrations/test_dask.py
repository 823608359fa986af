import functools
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import reference
import scipy.special
from distributed import Client, LocalCluster
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import fastact

from .calls import X, as_tuple, every_call, repeat

ROW_FUNCTIONS = ["softmax", "log_softmax", "logsumexp"]
ROW_FUNCTIONS += [f"{name}_backward" for name in ROW_FUNCTIONS]
LOSSES = ["softmax_cross_entropy", "softmax_cross_entropy_backward"]
DTYPES = [np.float64, np.float32, np.float16, bfloat16]


def refuse(*args, **kwargs):
    raise AssertionError("a Dask array was computed")


@pytest.fixture(autouse=True)
def nothing_is_computed_unasked():
    with dask.config.set(scheduler=refuse):
        yield


def compute(lazy):
    """Compute after a round trip through plain pickle, and check what was promised lazily."""
    result = pickle.loads(pickle.dumps(lazy)).compute(scheduler="sync")
    assert (result.dtype, result.shape) == (lazy.dtype, lazy.shape)
    return result


@every_call
@pytest.mark.parametrize("size", [-1, 2])
def test_every_function(function, arrays, options, size):
    compare = functools.partial(assert_allclose, rtol=1e-13, strict=True)
    repeat(function, arrays, options, lambda a: da.from_array(a, size), compute, compare)


def arguments_for(name, x, axis, rng):
    row_shape = np.sum(np.zeros(x.shape), axis).shape
    extra = {}
    if "backward" in name:
        extra["grad"] = rng.normal(size=x.shape if "softmax_b" in name else row_shape)
        extra["grad"] = np.asarray(extra["grad"], x.dtype)
    if name in LOSSES:
        extra["labels"] = rng.integers(0, x.size // max(1, np.prod(row_shape)), row_shape)
    return extra


def call(name, x, axis, extra):
    return getattr(fastact, name)(**{"logits" if name in LOSSES else "x": x}, axis=axis, **extra)


def assert_accurate(name, x, chunks, axis=-1, **options):
    extra = arguments_for(name, x, axis, np.random.default_rng(1)) | options
    result = compute(call(name, da.from_array(x, chunks), axis, extra))
    reference.assert_keeps(result, reference.rows(name, x, axis, **extra))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ROW_FUNCTIONS + LOSSES)
def test_split_rows_keep_the_bounds(name, dtype):
    rng = np.random.default_rng(2)
    scales = np.array([0, 1e-3, 1, 5, 30, 300]).repeat(4)[:, None]
    offsets = np.tile([0, -20, 1e3, -3e4], 6)[:, None]
    x = (rng.normal(size=(24, 700)) * scales + offsets).astype(dtype)
    assert_accurate(name, x, (24, 67))
    assert_accurate(name, x.T.copy(), (400, 24), axis=0)


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize("name", ROW_FUNCTIONS + LOSSES)
def test_confident_and_long_rows(name, dtype):
    x = np.zeros((3, 50_000), dtype)
    x[:, 123] = [0.1, 40, 735 if dtype == np.float64 else 100]
    if name == "softmax_backward":
        x = x[:2]  # It rounds subnormal probabilities before it sums their products.
    labels = {"labels": np.full(len(x), 123)} if name in LOSSES else {}
    assert_accurate(name, x, (3, 30_000), **labels)


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.parametrize("name", ROW_FUNCTIONS)
def test_split_rows_with_every_option(name, dtype):
    rng = np.random.default_rng(3)
    x = rng.normal(0, 5, (4, 5, 12)).astype(dtype)
    where, bias = rng.random((5, 12)) > 0.3, rng.normal(size=(4, 1, 1))
    where[2] = False
    options = {"where": where, "bias": bias, "temperature": 0.3}
    if "logsumexp" in name:
        options["b"] = rng.integers(0, 3, 12) * 0.7
    assert_accurate(name, x, (3, 5, 5), (0, 2), **options)


def test_labels_count_several_axes_in_c_order():
    x = np.random.default_rng(4).normal(size=(4, 5, 6))
    assert_accurate("softmax_cross_entropy", x, (3, 2, 4), (0, 2))


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_split_backward_from_output(name, dtype):
    x, grad = np.random.default_rng(5).normal(0, 8, (2, 20, 300)).astype(dtype)
    y, name = getattr(scipy.special, name)(x, -1), f"{name}_backward_from_output"
    result = compute(getattr(fastact, name)(grad, da.from_array(y, 70)))
    reference.assert_keeps(result, reference.rows_from_output(name, grad, y))


def test_a_huge_weight_lifts_a_term_that_underflows():
    x = np.array([[0, -1, -800.0, -801]])
    assert_accurate("logsumexp", x, 1, b=np.array([1e-300, 1e-300, 1e300, 1e300]))


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ROW_FUNCTIONS + LOSSES]
    + [(name, {"where": True, "temperature": 2.0}) for name in ROW_FUNCTIONS]
    + [("logsumexp", {"return_sign": True}), ("softmax", {"return_logsumexp": True})]
    + [(name, {"b": True}) for name in ("logsumexp", "logsumexp_backward")]
    + [("logsumexp", {"b": True, "return_sign": True})],
)
def test_special_values_do_not_depend_on_chunks(name, options, dtype):
    rng = np.random.default_rng(6)
    largest = np.finfo(dtype).max
    values = np.array([-np.inf, -np.inf, np.inf, np.nan, 0, 1, largest, -largest], dtype)
    x = rng.choice(values, (3000, 4))
    extra = arguments_for(name, x, -1, rng) | options
    if "where" in options:
        extra["where"] = rng.random(x.shape) > 0.4
    if "b" in options:
        extra["b"] = rng.choice([0, 1, -0.375], x.shape)
    results = as_tuple(call(name, da.from_array(x, (-1, 2)), -1, extra))
    for result, expected in zip(results, as_tuple(call(name, x, -1, extra)), strict=True):
        assert_allclose(compute(result), expected, rtol=1e-5, atol=1e-6)


def test_empty_chunks_and_scalars():
    x = da.from_array(X, (4, (0, 2, 0, 4)))
    assert_allclose(compute(fastact.softmax(x)), scipy.special.softmax(X, 1))
    assert compute(fastact.logsumexp(da.zeros(0))) == -np.inf
    assert compute(fastact.softmax(x[0, 0])) == 1
    assert compute(fastact.relu(x[0, 0])) == max(X[0, 0], 0)


def test_python_numbers_and_parameters_have_no_say_in_the_dtype():
    x = da.ones(4, dtype=np.float32, chunks=2)
    for result in (fastact.swiglu(x, 2.0), fastact.elu(x, np.ones(4)), fastact.softmax(x, bias=1)):
        assert compute(result).dtype == np.float32


def test_calls_that_differ_only_in_an_option_are_different_tasks():
    x = da.from_array(X, 2)
    lazy = [fastact.softmax(x, temperature=t) for t in (1, 2)] + [fastact.elu(x, a) for a in (1, 2)]
    assert len({array.name for array in lazy}) == 4
    assert fastact.softmax(x, temperature=2).name == lazy[1].name


def test_masked_chunks():
    mask = X > 0.5
    x = da.from_array(np.ma.array(X, mask=mask), 2)
    result = compute(fastact.softmax(x))
    assert_array_equal(result.mask, mask)
    assert_allclose(result.data, scipy.special.softmax(np.where(mask, -np.inf, X), 1))
    assert_array_equal(compute(fastact.relu(x)).mask, mask)
    assert not compute(fastact.logsumexp(x, 1)).mask.any()


def test_chunks_of_unknown_size():
    x = da.arange(-2, 3, chunks=2)
    assert fastact.relu(x[x != 0]).compute(scheduler="sync").tolist() == [0, 0, 1, 2]
    with pytest.raises(ValueError, match="x has chunks of unknown size"):
        fastact.softmax(x[x != 0])


@pytest.mark.parametrize(
    ("error", "message", "bad"),
    [
        (ValueError, "beta must be positive", lambda x: fastact.softplus(x, -1)),
        (ValueError, "temperature must be", lambda x: fastact.softmax(x, temperature=0)),
        (ValueError, "not -2", lambda x: fastact.softmax(x, temperature=np.full((1, 1), -2))),
        (ValueError, "do not broadcast", lambda x: fastact.swiglu(x, x.T)),
        (ValueError, "do not broadcast", lambda x: fastact.softmax(x, bias=x.T)),
        (ValueError, "labels must lie", lambda x: fastact.softmax_cross_entropy(x, [0, 0, 0, 6])),
        (ValueError, "labels has shape", lambda x: fastact.softmax_cross_entropy(x, [0, 0])),
        (np.exceptions.AxisError, "axis", lambda x: fastact.softmax(x, 2)),
        (TypeError, "where must be boolean", lambda x: fastact.softmax(x, where=x)),
        (TypeError, "x has dtype complex", lambda x: fastact.relu(x * 1j)),
        (TypeError, "out cannot be used", lambda x: fastact.relu(x, out=X.copy())),
    ],
)
def test_bad_arguments_are_refused_before_any_computing(error, message, bad):
    with pytest.raises(error, match=message):
        bad(da.from_array(X, 2))


@pytest.mark.parametrize("size", [-1, 2])
def test_lazy_labels_are_checked_when_computed(size):
    loss = fastact.softmax_cross_entropy(da.from_array(X, size), da.from_array([0, 0, -1, 0]))
    with pytest.raises(ValueError, match=r"labels must lie in \[0, 6\)"):
        compute(loss)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_row_larger_than_the_clusters_memory(tmp_path):
    period, repeats, chunks = 1000, 500, 176  # 704 MB, in chunks of 4 MB.
    pattern = np.linspace(-3, 3, period)
    x = da.concatenate(
        [
            da.from_delayed(dask.delayed(np.tile)(pattern + k / 64, repeats), (500_000,), float)
            for k in range(chunks)
        ]
    )
    terms = np.exp(pattern + np.arange(chunks)[:, None] / 64)
    limit = 320_000_000
    assert x.nbytes > 2 * limit

    @fastact.activation
    def double(x):  # No worker can import this.
        return 2 * x

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=limit,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers = client.nthreads().keys()
        p = fastact.softmax(x)
        lazy = [fastact.logsumexp(x), p.sum(), p[-3:], fastact.relu(x).max()]
        results = client.compute(lazy, sync=True)
        assert client.nthreads().keys() == workers  # None was killed for its memory.
        assert client.compute(double(da.ones(2)), sync=True).tolist() == [2, 2]
    total = repeats * terms.sum()
    expected = [np.log(total), 1, terms[-1, -3:] / total, 3 + (chunks - 1) / 64]
    for result, value in zip(results, expected, strict=True):
        assert_allclose(result, value, rtol=1e-12)


def test_a_mask_that_dask_does_not_know_of_is_never_ignored():
    chunk = np.ma.array([[0.0, 99, 0, 0], [99] * 4], mask=[[0, 1, 0, 0], [1] * 4])
    x = da.from_delayed(dask.delayed(chunk), chunk.shape, chunk.dtype)
    expected = [[pytest.approx(np.log(3))], [None]]
    assert compute(fastact.logsumexp(x, 1, keepdims=True)).tolist() == expected
    with pytest.raises(TypeError, match=r"x has masked chunks.*masked_array"):
        compute(fastact.logsumexp(x.rechunk(2), 1))
    declared = da.ma.masked_array(x.rechunk(2))
    assert compute(fastact.logsumexp(declared, 1, keepdims=True)).tolist() == expected


@pytest.mark.parametrize("grad", [np.inf, np.nan])
def test_an_emptied_split_row_has_no_gradient_whatever_arrives(grad):
    gradient = fastact.logsumexp_backward(grad, da.ones(4, chunks=2), where=False)
    assert_array_equal(compute(gradient), np.zeros(4))

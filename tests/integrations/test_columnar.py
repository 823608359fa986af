"""Polars and pyarrow."""

import pickle

import ml_dtypes
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import scipy.special
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal, assert_series_equal

import fastact

from .calls import X, as_tuple, every_call, extra_memory

NAMES = list("abcdef")
SCORES = pl.DataFrame({"g": [1, 1, 1, 2], "s": [0.0, None, 0.0, 5.0], "n": [-1, 2, None, 0]})


def in_polars(array):
    if array.ndim == 1:
        return pl.Series("v", array)
    return pl.DataFrame(array, NAMES[: array.shape[1]], orient="row")


def in_arrow(array):
    return pa.array(array) if array.ndim == 1 else pa.table(list(array.T), NAMES[: array.shape[1]])


@every_call
@pytest.mark.parametrize("wrap", [in_polars, in_arrow])
def test_every_function(function, arrays, options, wrap):
    results = as_tuple(function(**{k: wrap(v) for k, v in arrays.items()}, **options))
    for result, expected in zip(results, as_tuple(function(**arrays, **options)), strict=True):
        if not expected.ndim:
            assert (result.as_py() if wrap is in_arrow else result) == expected
            continue
        if expected.shape == (6,) and options.get("axis") == 0:
            expected = expected[None]  # One value for each column is a frame of one row.
        if options.get("keepdims"):
            assert np.array_equal(result, expected)
        else:
            assert result.equals(wrap(expected))


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Boolean, pl.Float16, pl.Float32, pl.Float64])
def test_a_polars_series_keeps_its_name_and_nulls(dtype):
    series = pl.Series("s", [0, None, 0]).cast(dtype)
    halves = pl.Series("s", [0.5, None, 0.5]).cast(dtype if dtype.is_float() else pl.Float64)
    assert_series_equal(fastact.sigmoid(series), halves)
    assert_series_equal(fastact.softmax(series), halves)
    assert fastact.logsumexp(series) == pytest.approx(np.log(2), rel=1e-3)
    assert fastact.logsumexp(series[1:2]) is None


@pytest.mark.parametrize("dtype", [pa.int8(), pa.bool_(), pa.float32(), pa.float64()])
@pytest.mark.parametrize("form", [pa.array, lambda a: pa.chunked_array([a[:1], a[1:]])])
def test_an_arrow_array_keeps_its_type_and_nulls(dtype, form):
    array = form(pa.array([7, 0, None, 0]).cast(dtype)[1:])
    halves = pa.array([0.5, None, 0.5], dtype if pa.types.is_floating(dtype) else pa.float64())
    assert fastact.sigmoid(array).equals(form(halves))
    assert fastact.softmax(array).equals(form(halves))
    assert not fastact.logsumexp(array[1:2]).is_valid


def test_nan_is_a_value_and_nothing_but_nulls_is_a_column():
    assert np.isnan(fastact.logit(pl.Series([2.0, None]))[0])
    assert np.isnan(fastact.logit(pa.array([2.0, None]))[0].as_py())
    assert fastact.softmax(pl.Series([None, None])).to_list() == [None, None]
    assert fastact.softmax(pa.nulls(2)).to_pylist() == [None, None]
    assert fastact.relu(pl.Series([], dtype=pl.Float32)).dtype == pl.Float32
    assert fastact.relu(pl.DataFrame()).shape == (0, 0)


def test_arrow_scalars():
    assert fastact.relu(pa.scalar(-2)) == pa.scalar(0.0)
    assert fastact.elu(pa.array([1.0]), pa.scalar(None, pa.float64())).to_pylist() == [None]


def test_the_columns_of_a_frame_keep_their_dtypes():
    frame = SCORES.cast({"s": pl.Float32})
    expected = frame.select(pl.all().clip(0)).cast({"g": pl.Float64, "n": pl.Float64})
    assert_frame_equal(fastact.relu(frame), expected)
    assert fastact.relu(frame.to_arrow()).equals(expected.to_arrow())
    assert fastact.relu(frame, dtype=np.float32).dtypes == [pl.Float32] * 3
    assert fastact.relu(frame, dtype=ml_dtypes.bfloat16).dtypes == [pl.Float32] * 3


def test_rows_and_columns_of_a_frame_skip_nulls():
    dropped = SCORES.fill_null(-np.inf).to_numpy()
    for axis in (0, 1):
        result = fastact.softmax(SCORES, axis)
        assert result.null_count().equals(SCORES.null_count())
        assert_allclose(result.fill_null(0), scipy.special.softmax(dropped, axis))


def test_a_frame_of_one_row_is_the_gradient_of_column_totals():
    frame = in_polars(X)
    ones = fastact.logsumexp(frame, 0) * 0 + 1
    assert_allclose(fastact.logsumexp_backward(ones, frame, 0), scipy.special.softmax(X, 0))


def test_an_arrow_batch_keeps_its_metadata():
    schema = pa.schema([pa.field("a", pa.int64(), metadata={"unit": "nat"})], {"run": "7"})
    result = fastact.tanh(pa.record_batch([[1]], schema))
    assert isinstance(result, pa.RecordBatch)
    assert result.schema.metadata == schema.metadata
    assert result.schema.field("a").metadata == {b"unit": b"nat"}


def test_elementwise_expressions():
    lazy = SCORES.lazy().select(fastact.relu(pl.col("s", "n")), g=fastact.elu(-1.0, pl.col("g")))
    expected = SCORES.select(pl.col("s", "n").clip(0) * 1.0, g=pl.col("g") * np.expm1(-1))
    assert lazy.collect_schema() == expected.schema
    assert_frame_equal(lazy.collect(), expected)
    assert_frame_equal(
        SCORES.select(fastact.swiglu(pl.col("s"), pl.col("n"))),
        SCORES.select(pl.col("s") / (1 + (-pl.col("s")).exp()) * pl.col("n")),
    )
    assert SCORES.select(fastact.tanh(pl.col("s"), dtype="f4")).dtypes == [pl.Float32]
    again = pickle.loads(pickle.dumps(fastact.special.expit(pl.col("s"))))
    assert SCORES.select(again)["s"].to_list()[:3] == [0.5, None, 0.5]


def test_row_expressions_see_a_whole_column_or_group():
    p, total = fastact.softmax(pl.col("s"), return_logsumexp=True)
    assert SCORES.select(p.over("g"))["s"].to_list() == [0.5, None, 0.5, 1]
    totals = SCORES.group_by("g", maintain_order=True).agg(total)
    assert totals["s"].to_list() == pytest.approx([np.log(2), 5])
    lazy = SCORES.lazy().with_columns(p).filter(pl.col("g") == 2)
    assert lazy.collect(engine="streaming")["s"][0] == pytest.approx(1 / (1 + 2 * np.exp(-5)))
    kept = fastact.softmax(pl.col("s"), where=pl.col("g") == 1, temperature=pl.lit(2.0))
    assert SCORES.select(kept)["s"].to_list() == [0.5, None, 0.5, 0]
    with pytest.raises(ValueError, match="temperature must have one value"):
        SCORES.select(fastact.softmax(pl.col("s"), temperature=pl.col("g")))


def test_gradients_and_losses_of_expressions():
    by_x, by_weight = fastact.prelu_backward(2.0, pl.col("n"), 0.25)
    loss = fastact.softmax_cross_entropy(pl.col("s"), 2)
    result = SCORES.select(by_x, by_weight=by_weight, loss=loss)
    assert result["n"].to_list() == [0.5, 2, None, 0.5]
    assert result.row(0)[1:] == pytest.approx((-2, np.log(2 + np.exp(5))))


@pytest.mark.parametrize(
    ("error", "message", "bad"),
    [
        (TypeError, "x has dtype String", lambda: fastact.relu(pl.Series(["1"]))),
        (TypeError, "x has dtype string", lambda: fastact.softmax(pa.array(["1"]))),
        (TypeError, "x must be an array", lambda: fastact.relu(SCORES.lazy())),
        (TypeError, "out must be a NumPy", lambda: fastact.relu(SCORES, out=SCORES)),
        (TypeError, "out cannot be", lambda: fastact.relu(pl.col("s"), out=np.empty(4))),
        (TypeError, "alpha must be an expression", lambda: fastact.elu(pl.col("s"), [1, 2])),
        (TypeError, "cannot mix", lambda: fastact.swiglu(pl.Series([1]), pa.array([1]))),
        (ValueError, "beta must be positive", lambda: fastact.softplus(pl.col("s"), -1)),
        (ValueError, "columns of gate and up", lambda: fastact.swiglu(SCORES, SCORES[:, ::-1])),
        (ValueError, "axis=0", lambda: fastact.softmax(SCORES.select("s"))),
        (ValueError, "cannot hold", lambda: fastact.elu(SCORES, np.ones((2, 1, 1)))),
    ],
)
def test_refusals(error, message, bad):
    with pytest.raises(error, match=message):
        bad()


@pytest.mark.parametrize("wrap", [in_polars, in_arrow])
def test_no_copy(wrap):
    x = wrap(np.ones(100_000))
    assert extra_memory(lambda: fastact.sigmoid(x)) < 1.2 * 800_000

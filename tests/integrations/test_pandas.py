import numpy as np
import pandas as pd
import pytest
import scipy.special
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import fastact

from .calls import LABELS, X, every_call, extra_memory, repeat

INDEX, COLUMNS = pd.Index(list("wxyz"), name="row"), pd.Index(list("abcdef"), name="column")
FRAME = pd.DataFrame(X, INDEX, COLUMNS)


def labelled(array):
    if array.ndim == 2:
        return pd.DataFrame(array, INDEX, COLUMNS[: array.shape[1]])
    return pd.Series(array, INDEX if len(array) == 4 else COLUMNS)


@every_call
def test_every_function_keeps_the_labels(function, arrays, options):
    for result in repeat(function, arrays, options, labelled):
        if result.ndim == 2:
            assert_index_equal(result.index, INDEX[: len(result)])
            if not options.get("keepdims"):
                assert_index_equal(result.columns, COLUMNS[: result.shape[1]])
        elif result.ndim:
            assert_index_equal(result.index, INDEX if len(result) == 4 else COLUMNS)


def test_a_frames_last_axis_is_its_columns():
    expected = pd.DataFrame(scipy.special.softmax(X, 1), INDEX, COLUMNS)
    assert_frame_equal(fastact.softmax(FRAME), expected)


def test_series_index_and_array_keep_their_types():
    assert_series_equal(fastact.tanh(FRAME["a"]), np.tanh(FRAME["a"]))
    assert_index_equal(fastact.relu(pd.Index([-1, 2], name="n")), pd.Index([0.0, 2.0], name="n"))
    assert fastact.relu(pd.array([-1, None])).equals(pd.array([0.0, None], "Float64"))


@pytest.mark.parametrize(("given", "result"), [("Int64", "Float64"), ("Float32", "Float32")])
def test_nullable_series(given, result):
    series = pd.Series([0, None, 0], dtype=given)
    assert_series_equal(fastact.sigmoid(series), pd.Series([0.5, None, 0.5], dtype=result))
    assert_series_equal(fastact.softmax(series), pd.Series([0.5, None, 0.5], dtype=result))
    assert fastact.logsumexp(series) == pytest.approx(np.log(2))
    assert fastact.logsumexp(series[1:2]) is pd.NA


def test_arrow_backed_series_keeps_na():
    pytest.importorskip("pyarrow")
    series = pd.Series([0, None, 0], dtype="int64[pyarrow]")
    assert_series_equal(fastact.softmax(series), pd.Series([0.5, None, 0.5], dtype="Float64"))


def test_elementwise_functions_keep_each_columns_dtype():
    def frame(a, b, c):
        columns = [pd.Series(a, dtype="float32"), pd.Series(b), pd.Series(c, dtype="Float64")]
        return pd.concat(columns, axis=1, keys=["twice", "twice", "other"])

    result = fastact.leaky_relu(frame([-4, 1], [-4, 2], [-4, None]), [0.5, 0.25, 2])
    assert_frame_equal(result, frame([-2, 1], [-1.0, 2.0], [-8, None]))


def test_rows_of_a_frame_with_a_nullable_column():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([1, None])})
    expected = pd.DataFrame({"a": [0.5, 1], "b": [0.5, None]}, dtype="Float64")
    assert_frame_equal(fastact.softmax(frame), expected)


def test_labels_alone_may_be_a_series():
    expected = pd.Series(-scipy.special.log_softmax(X, 1)[range(4), LABELS], INDEX)
    assert_series_equal(fastact.softmax_cross_entropy(X, labelled(LABELS)), expected)


def test_labels_that_differ_are_refused():
    with pytest.raises(ValueError, match="labels of up differ"):
        fastact.swiglu(FRAME, FRAME[::-1])
    with pytest.raises(ValueError, match="labels of bias differ"):
        fastact.softmax(FRAME, bias=FRAME.iloc[0, ::-1])


@pytest.mark.parametrize("dtype", ["category", "string", object, "Sparse[float]", "M8[ns]"])
@pytest.mark.parametrize("function", [fastact.relu, fastact.softmax])
def test_columns_that_are_not_dense_numbers(function, dtype):
    series = pd.Series([1, 2]).astype(dtype)
    for x in (series, pd.DataFrame({"a": [1.0, 2.0], "b": series})):
        with pytest.raises(TypeError, match=r"^x (has dtype|is sparse)"):
            function(x)


def test_other_refusals():
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        fastact.relu(FRAME, out=FRAME.copy())
    with pytest.raises(TypeError, match="dim needs an xarray"):
        fastact.softmax(FRAME, dim="column")
    with pytest.raises(TypeError, match="x must be an array"):
        fastact.relu(FRAME.groupby(INDEX))
    with pytest.raises(ValueError, match="pandas cannot hold"):
        fastact.elu(FRAME, np.ones((2, 1, 1)))


@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax])
@pytest.mark.parametrize("shape", [(100_000,), (1000, 100)])
def test_no_copy(function, shape):
    x = (pd.Series if len(shape) == 1 else pd.DataFrame)(np.ones(shape))
    assert extra_memory(lambda: function(x)) < 1.2 * 800_000


def test_the_array_of_a_plain_column_keeps_its_type_and_its_nan():
    result = fastact.softmax(pd.Series([1.0, np.nan]).array)
    assert isinstance(result, pd.arrays.NumpyExtensionArray)
    assert np.isnan(np.asarray(result)).all()


def test_na_and_expressions():
    assert fastact.sigmoid(pd.NA) is pd.NA
    result = fastact.elu(pd.Series([1.0], dtype="float32"), pd.NA)
    assert_series_equal(result, pd.Series([None], dtype="Float32"))
    p, total = fastact.softmax(pd.col("a"), where=pd.col("a") < 9, return_logsumexp=True)
    frame = FRAME.assign(
        t=fastact.tanh(pd.col("a")), p=p, total=total, r=fastact.prelu(pd.col("a"), pd.col("b"))
    )
    a, b = X[:, :2].T
    expected = np.tanh(a), scipy.special.softmax(a), scipy.special.logsumexp(a) + 0 * a
    np.testing.assert_allclose(frame.iloc[:, 6:].T, [*expected, np.where(a > 0, a, a * b)])
    with pytest.raises(ValueError, match="beta must be positive"):
        fastact.softplus(pd.col("a"), -1)


@pytest.mark.parametrize("apart", [False, True])
def test_nan_in_a_nullable_result_is_what_pandas_makes_of_it(apart):
    x = pd.Series([0.5, 2.0, None], dtype="Float64")
    with pd.option_context("future.distinguish_nan_and_na", apart):
        assert fastact.logit(x).isna().tolist() == [False, not apart, True]
        assert fastact.logit(x.to_frame())[0].isna().tolist() == [False, not apart, True]


@pytest.mark.parametrize("dtypes", [{}, {"a": "float32"}, {"a": "Float64"}])
@pytest.mark.parametrize("function", [fastact.tanh, fastact.softmax, fastact.glu])
def test_metadata_is_kept_and_not_shared(function, dtypes):
    frame = FRAME.copy().astype(dtypes).set_flags(allows_duplicate_labels=False)
    frame.attrs["runs"] = [1]
    for x in (frame, frame["a"]):
        result = function(x)
        assert result.attrs == {"runs": [1]} and result.flags == x.flags
        result.attrs["runs"].append(2)
        for index in result.axes:
            index.name = "renamed"
        assert x.attrs == {"runs": [1]} and "renamed" not in [index.name for index in x.axes]
    assert fastact.logsumexp(frame, 1).attrs == {"runs": [1]}


def test_a_subclass_stays_one():
    class Scores(pd.DataFrame):
        _metadata = ("source",)
        _constructor = property(lambda self: Scores)

    scores = Scores(FRAME)
    scores.source = "model"
    result = fastact.softmax(scores)
    assert type(result) is Scores and result.source == "model"


def test_a_gradient_has_its_operands_name():
    grad, gate, up = (FRAME[name] for name in "abc")
    assert [each.name for each in fastact.swiglu_backward(grad, gate, up)] == ["b", "c"]
    assert fastact.tanh_backward(grad, gate).name == "b"


def test_a_frame_of_one_column_needs_an_axis():
    column = FRAME[["a"]]
    for call in (fastact.softmax, fastact.log_softmax, lambda x: fastact.softmax_backward(x, x)):
        with pytest.raises(ValueError, match="pass axis=0"):
            call(column)
    assert_frame_equal(fastact.softmax(column, 0), np.exp(column) / np.exp(column).sum())
    assert (fastact.softmax(column, 1) == 1).all(axis=None)
    assert fastact.logsumexp(column) == pytest.approx(scipy.special.logsumexp(X[:, 0]))


@pytest.mark.parametrize("columns", ["a", ["a"], ["a", "b"]])
def test_transform_works_down_each_group(columns):
    groups, terms = [0, 1, 1, 1], np.exp(FRAME[columns])
    result = FRAME[columns].groupby(groups).transform(fastact.softmax)
    np.testing.assert_allclose(result, terms / terms.groupby(groups).transform("sum"))


def test_expressions_in_functions_that_check_shapes_first():
    x, a = pd.col("a"), X[:, 0]
    frame = FRAME.assign(p=fastact.prelu(x, 0.5), q=fastact.sigmoid_cross_entropy(x, x > 0))
    np.testing.assert_allclose(
        frame[["p", "q"]].T, [np.maximum(a, a / 2), np.logaddexp(0, -abs(a))]
    )


@pytest.mark.parametrize("function", [fastact.softmax, fastact.tanh])
@pytest.mark.parametrize("index", [None, pd.MultiIndex.from_product([[1, 2], list("abc")])])
def test_a_plain_series_keeps_its_labels_and_shares_none(function, index):
    series = pd.Series(np.arange(6), index, name="score")
    series.attrs["unit"] = ["nat"]
    wanted = pd.Series(function(np.arange(6.0)), index, name="score")
    for _ in range(2):  # The first call may have to import the integration.
        result = function(series)
        pd.testing.assert_series_equal(result, wanted, check_exact=True)
        result.index.names = range(result.index.nlevels)
        result.attrs["unit"].append("bit")
        result.iloc[0] = 9
        assert set(series.index.names) == {None} and series.attrs == {"unit": ["nat"]}


def test_a_result_for_each_row_does_not_take_the_entries_labels():
    result = fastact.logsumexp(pd.Series([0.0, 0.0], ["a", "b"]), -1, bias=np.zeros((2, 2)))
    assert_series_equal(result, pd.Series([np.log(2)] * 2))

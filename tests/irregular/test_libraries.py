"""The irregular functions on other libraries' arrays, under autograd, and inside Numba."""

import array_api_strict
import dask.array as da
import jax
import numba
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fastact

from .calls import IDS, OTHER, X, each, every, forwards

NAMES = list("pqrs")
MASK = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]], bool)

CONVERTERS = {
    "torch": torch.tensor,
    "jax": jax.numpy.asarray,
    "array API": array_api_strict.asarray,
    "dask": lambda array: da.from_array(array, chunks=(2, 3)),
    "pandas": pd.DataFrame,
    "polars": lambda array: pl.DataFrame(array, NAMES, orient="row"),
}


@every
@pytest.mark.parametrize("library", CONVERTERS)
def test_results_come_back_in_their_library(call, library):
    convert = CONVERTERS[library]
    got = call(lambda array: convert(np.float32(array)))
    for part, wanted in zip(got, call(np.float32), strict=True):
        assert type(part).__module__.split(".")[0] == type(convert(X)).__module__.split(".")[0]
        assert_allclose(np.asarray(part), wanted, 0, 1e-6, strict=library != "jax")  # It has int32.


@every
def test_a_unit_is_not_dropped(call):
    with pytest.raises(TypeError, match="takes only elementwise calls"):
        call(lambda array: pint.Quantity(array, "m"))


@forwards
def test_autograd(call):
    tensors = [torch.tensor(array, requires_grad=True) for array in call.data.values()]
    options = {"ids": torch.tensor([1, 0, 1, 2])} if "ids" in call.options else {}
    function = getattr(fastact, call.name)
    assert torch.autograd.gradcheck(lambda *data: function(*data, **options), tensors)


def test_autograd_agrees_with_pytorchs_own():
    x = torch.tensor(np.float32(X), requires_grad=True)
    ours = fastact.logcumsumexp(x, 0, reverse=True, dtype=float).square().sum()
    theirs = x.flip(0).logcumsumexp(0).square().sum()
    torch.testing.assert_close(*(torch.autograd.grad(loss, x) for loss in (ours, theirs)))
    drawn = fastact.categorical(x, rng=0, temperature=torch.tensor(0.0))
    assert torch.equal(drawn, x.argmax(-1))


@each(lambda call: "a" not in call.data)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_masked_entry_is_left_out(call, lazy):
    subject = call.data["logits" if "rng" in call.options else "x"]

    def hide(array):
        masked = (
            np.ma.array(np.where(MASK, np.nan, array), mask=MASK) if array is subject else array
        )
        return da.from_array(masked, 2, asarray=False) if lazy else masked

    def drop(array):
        if array is subject:
            return np.where(MASK, -np.inf, array)
        return array if "logsumexp" in call.name else np.where(MASK, 0, array)

    (got,), (wanted,) = da.compute(*call(hide)), call(drop)
    mask = wanted == -np.inf if call.name == "segment_logsumexp" else MASK
    if "rng" in call.options:
        assert_array_equal(got, wanted, strict=True)
        return
    assert_array_equal(got.mask, mask)
    assert_array_equal(got.compressed(), wanted[~mask])
    assert "grad" not in call.data or not got.data[mask].any()


def test_masks_in_products_and_ids():
    a = np.ma.array([[0.0, 9.0], [9.0, 9.0]], mask=[[0, 1], [1, 1]])
    assert fastact.logmatmulexp(a, [2.0, 3.0]).tolist() == [2.0, None]
    by_a, by_b = fastact.logmatmulexp_backward(1.0, a, [2.0, 3.0])
    assert (by_a.tolist(), by_b.filled(0).tolist()) == ([[1.0, None], [None, None]], [1.0, 0.0])
    ids = pd.Series([0, None, 0], dtype="Int64")
    assert fastact.segment_softmax([1.0, 5.0, 1.0], ids).tolist() == [0.5, pd.NA, 0.5]
    with pytest.raises(ValueError, match="offsets has masked values"):
        fastact.segment_softmax([1.0], offsets=np.ma.array([0, 1], mask=[0, 1]))


def test_pandas_labels():
    frame = pd.DataFrame(X, list("abcd"), NAMES)
    ids, same = pd.Series(IDS, frame.index, name="group"), pd.testing.assert_frame_equal
    same(fastact.segment_softmax(frame, ids), frame.groupby(ids).transform(fastact.softmax, axis=0))
    totals = fastact.segment_logsumexp(frame.q, ids)
    pd.testing.assert_series_equal(
        totals, pd.Series(fastact.segment_logsumexp(X[:, 1], IDS), name="q")
    )
    other = pd.DataFrame(OTHER, NAMES, list("wxyz"))
    same(fastact.logmatmulexp(frame, other), np.log(np.exp(frame) @ np.exp(other)))
    same(fastact.logcumsumexp(frame, 0), np.log(np.exp(frame).cumsum()))
    assert fastact.categorical(frame, rng=0, temperature=0).to_dict() == dict(
        zip("abcd", X.argmax(1), strict=True)
    )
    with pytest.raises(ValueError, match="labels of x and ids differ"):
        fastact.segment_softmax(frame, ids[::-1])
    with pytest.raises(ValueError, match="labels of a and b differ"):
        fastact.logmatmulexp(frame, other[::-1])
    with pytest.raises(ValueError, match="segments' numbers"):
        fastact.segment_logsumexp_backward(totals[::-1], frame.q, ids)
    with pytest.raises(TypeError, match="factorize"):
        fastact.segment_softmax(frame, ids.astype("category"))
    with pytest.raises(ValueError, match="one column"):
        fastact.logcumsumexp(frame[["p"]])


def test_xarray_labels():
    a = xr.DataArray(X, {"t": list("abcd"), "i": NAMES}, name="score", attrs={"unit": "nat"})
    b = xr.DataArray(OTHER, {"i": NAMES, "j": [5, 6, 7, 8]})
    xr.testing.assert_allclose(fastact.logcumsumexp(a, dim="t"), np.log(np.exp(a).cumsum("t")))
    xr.testing.assert_allclose(fastact.logmatmulexp(a, b), np.log(np.exp(a) @ np.exp(b)))
    xr.testing.assert_equal(fastact.categorical(a, rng=0, temperature=0, dim="t"), a.argmax("t"))
    ids = xr.DataArray(IDS, {"t": a.t})
    wanted = a.copy(data=fastact.segment_softmax(X, IDS))
    xr.testing.assert_identical(fastact.segment_softmax(a.chunk(2), ids).compute(), wanted)
    totals = fastact.segment_logsumexp(a, ids)
    assert (totals.dims, list(totals.coords)) == (("segment", "i"), ["i"])
    assert fastact.segment_logsumexp_backward(totals, a, ids).dims == a.dims
    with pytest.raises(ValueError, match="transpose"):
        fastact.segment_softmax(a.T, ids)
    with pytest.raises(ValueError, match="align"):
        fastact.logmatmulexp(a, b[::-1])


def test_columns_and_expressions():
    frame = pl.DataFrame({"x": [0.0, None, 3.0, 0.0], "group": [0, 0, 1, 0]})
    wanted = [0.5, None, 1.0, 0.5]
    assert fastact.segment_softmax(frame["x"], frame["group"]).to_list() == wanted
    assert (
        fastact.segment_softmax(*map(pa.array, frame.to_dict(as_series=False).values())).to_pylist()
        == wanted
    )
    found = frame.select(
        shares=fastact.segment_softmax(pl.col("x"), pl.col("group")),
        running=fastact.logcumsumexp(pl.col("x")).over("group"),
    )
    assert found["shares"].to_list() == wanted
    assert found["running"].to_list() == [0.0, None, 3.0, pytest.approx(np.log(2))]
    totals = frame.select(fastact.segment_logsumexp(pl.col("x"), pl.col("group")))
    assert totals["x"].to_list() == [pytest.approx(np.log(2)), 3.0]


def test_lazy_ids_and_offsets():
    x = da.from_array(X, 2)
    for grouping in ({"ids": IDS}, {"offsets": np.array([0, 1, 1, 4])}):
        lazy = {name: da.from_array(value, 2) for name, value in grouping.items()}
        got, wanted = fastact.segment_logsumexp(x, **lazy), fastact.segment_logsumexp(X, **grouping)
        assert got.shape == wanted.shape
        assert_array_equal(got.compute(), wanted)


def test_inside_numba():
    def program(x, ids, rng):
        running = fastact.logcumsumexp(x, 0, reverse=True)
        product = fastact.logmatmulexp(running, x)
        by_a, by_b = fastact.logmatmulexp_backward(product, x, x)
        shares = fastact.segment_softmax(by_a, ids)
        totals = fastact.segment_logsumexp(by_b, offsets=np.array([0, 1, 4]))
        drawn = fastact.categorical(x, rng=rng, top_k=3, top_p=0.9)
        return shares, totals, drawn, fastact.categorical(x[0], rng=7)

    got, wanted = (f(X, IDS, np.random.default_rng(0)) for f in (numba.njit(program), program))
    for pair in zip(got, wanted, strict=True):
        assert_array_equal(*pair, strict=True)


def test_a_bad_row_in_prange_draws_minus_one():
    @numba.njit(parallel=True)
    def draw(x):
        drawn = np.zeros(len(x), np.int64)
        for i in numba.prange(len(x)):
            drawn[i] = fastact.categorical(x[i], rng=i)
        return drawn

    assert draw(np.array([[0, 99], [np.nan, 0], [0, 99]])).tolist() == [1, -1, 1]

"""`scale`, a temperature for each row and `dtype`, on other libraries' arrays."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import reference
import torch
import xarray as xr
from accuracy import samples
from api.calls import row_arguments
from numpy.testing import assert_allclose

import fastact

FORWARD = ["softmax", "log_softmax", "logsumexp"]
WITH_BIAS = [*FORWARD, *(f"{name}_backward" for name in FORWARD)]
X = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
HEATS = np.array([[0.1], [1], [2.5], [40]])


def labelled(array):
    dims = ("row", "entry")[: array.ndim]
    return xr.DataArray(array, dims=dims)


#: From an array to one of the library's.
LIBRARIES = {
    "masked": np.ma.masked_array,
    "pandas": lambda array: (pd.DataFrame if array.ndim == 2 else pd.Series)(array),
    "xarray": labelled,
    "dask": lambda array: da.from_array(array, (2, -1)[: array.ndim]),
    "dask, split rows": lambda array: da.from_array(array, 2),
    "torch": torch.tensor,
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", WITH_BIAS)
def test_every_library(name, library):
    wrap, plain = LIBRARIES[library], row_arguments(name, X, 1)
    arguments = {key: wrap(array) for key, array in plain.items()}
    own = {"xarray": labelled(HEATS[:, 0]), "pandas": HEATS}.get(library, wrap(HEATS))
    for dtype in (None, np.float64) if name in FORWARD else (None,):
        options = {"scale": -0.375, **({"dtype": dtype} if dtype else {})}
        wide = plain | {"x": X.astype(dtype or X.dtype)}
        promise = reference.rows(name, **wide, scale=-0.375, temperature=HEATS)
        for temperature in (HEATS, own):
            got = getattr(fastact, name)(**arguments, axis=1, temperature=temperature, **options)
            assert type(got) is type(wrap(np.asarray(got)))
            assert np.asarray(got).dtype == wide["x"].dtype
            reference.assert_keeps(got, promise)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_temperature_that_varies_along_a_row_is_refused(library):
    wrap = LIBRARIES[library]
    for temperature in (np.ones(6), wrap(np.ones((4, 6)))):
        with pytest.raises(ValueError, match="temperature"):
            fastact.softmax(wrap(X), axis=1, temperature=temperature)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_mask_is_no_bias(library):
    wrap = LIBRARIES[library]
    with pytest.raises(TypeError, match="where="):
        fastact.softmax(wrap(X), axis=1, bias=wrap(X > 0))


def test_masked_entries_and_a_masked_temperature():
    x, heats = np.ma.masked_less(X, -0.5), np.ma.masked_equal(HEATS, 1)
    got = fastact.softmax(x, scale=2, temperature=heats)
    wanted = reference.rows("softmax", X, where=~x.mask, scale=2, temperature=HEATS).value
    assert (got.mask == x.mask | heats.mask).all()
    assert_allclose(got.compressed(), wanted[~got.mask], 1e-5)


@pytest.mark.parametrize("name", FORWARD)
def test_autograd(name):
    x, bias = (torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in (X, X[0]))
    heats = torch.tensor(HEATS)
    ours = getattr(fastact, name)(x, 1, bias=bias, scale=-0.3, temperature=heats)
    theirs = getattr(torch, name)((-0.3 * x + bias) / heats, 1)
    grad = torch.linspace(-1, 2, ours.numel(), dtype=torch.float64).reshape(ours.shape)
    torch.testing.assert_close(*(torch.autograd.grad(y, (x, bias), grad) for y in (ours, theirs)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", WITH_BIAS)
def test_dask_chunks_whose_frames_have_different_origins(name, dtype):
    for x, temperature in samples.far_apart(30, dtype):
        arguments = row_arguments(name, x, 1) | {"temperature": temperature}
        lazy = getattr(fastact, name)(**arguments | {"x": da.from_array(x, (-1, 10))}, axis=1)
        reference.assert_keeps(lazy.compute(scheduler="sync"), reference.rows(name, **arguments))


@pytest.mark.parametrize("weight", [1e-320, 1e308])
def test_dask_weights_whose_sum_is_out_of_range(weight):
    x, b = X.astype(float), np.full(6, weight)
    got = fastact.logsumexp(da.from_array(x, 2), 1, b=b).compute(scheduler="sync")
    reference.assert_keeps(got, reference.rows("logsumexp", x, b=b))

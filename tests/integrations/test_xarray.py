import numpy as np
import pytest
import scipy.special
import xarray as xr
from xarray.testing import assert_allclose, assert_identical

import fastact

from .calls import GRAD, X, every_call, extra_memory, repeat

COORDS = {"time": [10, 20, 30, 40], "kind": list("abcdef")}
SCORES = xr.DataArray(X, COORDS, name="score", attrs={"source": "model"}).assign_coords(
    hour=("time", [1, 2, 3, 4]), run=7
)


def named(array):
    dims = ("time", "kind") if array.ndim == 2 else ("time" if len(array) == 4 else "kind",)
    coords = {dim: COORDS[dim][:n] for dim, n in zip(dims, array.shape, strict=True)}
    return xr.DataArray(array, coords)


@every_call
def test_every_function_keeps_the_labels(function, arrays, options):
    for result in repeat(function, arrays, options, named):
        assert isinstance(result, xr.DataArray)
        for dim, n in result.sizes.items():
            assert n == 1 or list(result[dim]) == COORDS[dim][:n]


def test_name_attributes_and_coordinates_stay_but_not_the_packing():
    packed = SCORES.copy()
    packed.encoding = {"dtype": "int16", "scale_factor": 100}
    assert_identical(fastact.relu(packed), SCORES.clip(0))
    assert fastact.relu(packed).encoding == {}
    assert packed.encoding["scale_factor"] == 100


@pytest.mark.parametrize("dim", ["time", "kind", ["kind", "time"], ...])
def test_dim(dim):
    total = np.exp(SCORES).sum(dim)
    assert_allclose(fastact.softmax(SCORES, dim=dim), np.exp(SCORES) / total)
    assert_allclose(fastact.logsumexp(SCORES, dim=dim), np.log(total))
    assert set(fastact.logsumexp(SCORES, dim=dim).coords) == set(total.coords)


def test_arguments_match_by_name():
    bias = xr.DataArray([[0.0, 1], [2, 3], [4, 5], [6, 7]], dims=("time", "model"))
    terms = np.exp(SCORES + bias)
    assert_allclose(fastact.softmax(SCORES, bias=bias), terms / terms.sum("kind"))
    assert_allclose(fastact.swiglu(SCORES, SCORES.T), SCORES**2 * scipy.special.expit(SCORES))


def test_a_gradient_has_its_operands_dimensions():
    weight = named(np.full(4, 0.25))
    by_x, by_weight = fastact.prelu_backward(named(GRAD).T, named(X), weight)
    assert_allclose(by_x, named(GRAD * np.where(X > 0, 1, 0.25)))
    assert_allclose(by_weight, named((GRAD * np.minimum(X, 0)).sum(1)))


def test_variables_and_datasets():
    assert_identical(fastact.relu(SCORES.variable), SCORES.variable.clip(0))
    dataset = xr.Dataset({"a": SCORES, "b": SCORES.T * 2})
    assert_allclose(fastact.tanh(dataset), np.tanh(dataset))
    assert_allclose(fastact.logsumexp(dataset, dim="kind"), np.log(np.exp(dataset).sum("kind")))
    weight = xr.DataArray(0.5)
    assert_allclose(fastact.prelu(dataset, weight), dataset.where(dataset > 0, dataset / 2))


def test_dask_backed_arrays_stay_lazy():
    result = fastact.softmax(SCORES.chunk(time=2, kind=4), dim="time", bias=SCORES.hour)
    assert result.chunks == ((2, 2), (4, 2))
    terms = np.exp(SCORES + SCORES.hour)
    assert_allclose(result.compute(), terms / terms.sum("time"))


def test_refusals():
    with pytest.raises(ValueError, match="dim must name"):
        fastact.softmax(SCORES, dim="depth")
    with pytest.raises(ValueError, match="either dim or axis"):
        fastact.softmax(SCORES, 0, dim="time")
    with pytest.raises(ValueError, match="labels of gate and up differ"):
        fastact.swiglu(SCORES, SCORES[::-1])
    with pytest.raises(ValueError, match="up has 1 entries along 'time'"):
        fastact.swiglu(SCORES, SCORES[:1])
    with pytest.raises(ValueError, match="alpha has axes beyond"):
        fastact.elu(SCORES, np.ones((2, 1, 1)))
    with pytest.raises(ValueError, match="labels has dimensions"):
        fastact.softmax_cross_entropy(SCORES, named(np.zeros(6, int)))
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        fastact.relu(SCORES, out=SCORES.copy())


@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax])
def test_no_copy(function):
    x = xr.DataArray(np.ones((100, 1000)))
    assert extra_memory(lambda: function(x)) < 1.2 * x.nbytes


def test_glu_takes_one_dim():
    up, gate = X[:2], X[2:]
    y = fastact.glu(SCORES, dim="time")
    assert_allclose(y.variable, named(up * scipy.special.expit(gate)).variable)
    by_x = fastact.glu_backward(xr.ones_like(y), SCORES, dim="time")
    assert_allclose(by_x[:2].variable, named(scipy.special.expit(gate)).variable)
    for several in ({"axis": None}, {"axis": (0, 1)}, {"dim": ...}):
        with pytest.raises(TypeError, match="axis must be an integer"):
            fastact.glu(SCORES, **several)
    with pytest.raises(TypeError, match="dim needs an xarray argument"):
        fastact.glu(X, dim="time")


def test_an_unnamed_lazy_array_stays_unnamed():
    assert fastact.logsumexp(named(X).chunk(time=2), dim="kind").name is None


@pytest.mark.parametrize(
    "function", [fastact.tanh, fastact.softmax, fastact.glu, lambda x: fastact.logsumexp(x, -1)]
)
def test_metadata_is_kept_and_not_shared(function):
    array = SCORES.copy().assign_attrs(runs=[1])
    array["time"].attrs["unit"] = "s"
    dataset = xr.Dataset({"a": array}, {"depth": [1, 2]}, {"runs": [1]})
    for x in (array, array.variable, dataset):
        result = function(x)
        assert type(result) is type(x) and result.attrs == x.attrs
        result.attrs["runs"].append(2)
        assert x.attrs["runs"] == [1]
        if x is not array.variable:
            assert result["time"].attrs.pop("unit") == x["time"].attrs["unit"] == "s"
    assert result["depth"].values.tolist() == [1, 2]
    assert "level" in function(dataset.assign_coords(level=dataset.time * dataset.depth)).coords


def test_a_coordinate_and_a_groupby():
    time = SCORES["time"]
    result = fastact.relu(time)
    assert_identical(result, np.maximum(time, 0.0))
    result[0] = -1
    assert result["time"][0] == time[0] == 10
    assert_identical(fastact.relu(time.variable), np.maximum(time.variable, 0.0))
    assert_allclose(fastact.tanh(SCORES.groupby("hour")), np.tanh(SCORES))


def test_a_temperature_without_dimensions_is_a_number():
    assert_allclose(
        fastact.softmax(SCORES, temperature=xr.DataArray(2.0)), fastact.softmax(SCORES / 2)
    )
    assert type(fastact.softmax(X, temperature=xr.DataArray(2.0))) is np.ndarray

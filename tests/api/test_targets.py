"""The targets of the logistic loss: their range, their shape and their dtype."""

import ml_dtypes
import numba
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact import sigmoid_cross_entropy as loss
from fastact import sigmoid_cross_entropy_backward as backward

from . import calls

OUTSIDE = [-1, 2, -1e-3, 1.01, np.inf, -np.inf, np.nan]
INSIDE = [0, -0.0, 0.25, 1]


@pytest.mark.parametrize("backend", fastact.available_backends())
@pytest.mark.parametrize("dtype", calls.FLOATS)
def test_a_target_that_is_no_probability_gives_nan(dtype, backend):
    logits = np.array([-np.inf, -3, 0, 3, np.inf], dtype).repeat(11).reshape(5, 11)
    targets = np.array(OUTSIDE + INSIDE, dtype)
    wanted = np.broadcast_to(np.arange(11) < len(OUTSIDE), logits.shape)
    with fastact.use_backend(backend):
        for module in (fastact, fastact.ufuncs):
            assert_array_equal(np.isnan(module.sigmoid_cross_entropy(logits, targets)), wanted)
            by_logits = module.sigmoid_cross_entropy_backward(1.0, logits, targets)
            assert_array_equal(np.isnan(by_logits), wanted)


@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize("kind", [bool, np.int64, np.float64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("size", [50, 40_000])
def test_targets_have_no_say_in_the_dtype(dtype, kind, size):
    logits, targets = calls.values(size, dtype), (calls.values(size, seed=1) > 0).astype(kind)
    calls.assert_elementwise(
        loss(logits, targets), "sigmoid_cross_entropy", logits, targets.astype(dtype)
    )
    assert backward(1.0, logits, targets).dtype == dtype


def test_targets_keep_the_digits_of_the_working_type():
    """bfloat16 would round each of these to 1."""
    logits = np.full(2, 8, ml_dtypes.bfloat16)
    got = backward(1.0, logits, [0.999, 1.001]).astype(float)
    assert_allclose(got, [scipy.special.expit(8) - 0.999, np.nan], rtol=2**-7)


def test_the_bare_ufunc_promotes_its_targets():
    assert fastact.ufuncs.sigmoid_cross_entropy(np.float32(0), np.float64(1)).dtype == np.float64


@pytest.mark.parametrize("shapes", [((3, 1), (3,)), ((3,), (3, 1)), ((2, 1, 4), (3, 4))])
def test_both_may_not_be_stretched(shapes):
    logits, targets = map(np.zeros, shapes)
    with pytest.raises(ValueError, match=r"both would be stretched.*reshape"):
        loss(logits, targets.tolist())
    with pytest.raises(ValueError, match="both would be stretched"):
        backward(logits + targets, logits, targets)


@pytest.mark.parametrize("shapes", [((3, 4), (4,)), ((3, 1), (3, 4)), ((1, 3), (3,)), ((), (3,))])
def test_either_may_be_stretched(shapes):
    assert_allclose(
        loss(*map(np.zeros, shapes)), np.full(np.broadcast_shapes(*shapes), np.log(2)), strict=True
    )


def test_shapes_in_other_libraries():
    da, pd, xr = map(pytest.importorskip, ("dask.array", "pandas", "xarray"))
    column, line = np.zeros((3, 1)), np.ones(3)
    for pair in [
        (da.from_array(column, 1), da.from_array(line, 1)),
        (pd.DataFrame(column), pd.Series(line)),
        (xr.DataArray(column), line),
        (xr.DataArray(line, dims="a"), xr.DataArray(line, dims="b")),
    ]:
        with pytest.raises(ValueError, match="both would be stretched"):
            loss(*pair)
    logits = xr.DataArray(column, dims=("a", "b"))
    assert loss(logits, xr.DataArray(line, dims="a")).shape == (3, 1)
    assert loss(logits.to_dataset(name="z"), 1.0).z.shape == (3, 1)


def test_in_jitted_code():
    f = numba.njit(lambda logits, targets: fastact.sigmoid_cross_entropy(logits, targets))
    assert np.isnan(f(-3.0, -1.0))
    assert f(np.zeros(2, np.float32), np.ones(2, int)).dtype == np.float32
    with pytest.raises(ValueError, match="both would be stretched"):
        f(np.zeros((3, 1)), np.ones(3))


@pytest.mark.parametrize("dtype", calls.FLOATS)
def test_a_weight_of_one_changes_no_bit(dtype):
    logits, targets = calls.values(999, dtype), np.linspace(0, 1, 999).astype(dtype)
    bare = fastact.ufuncs
    assert (bare.sigmoid_cross_entropy.nin, bare.sigmoid_cross_entropy_backward.nin) == (2, 3)
    assert_array_equal(
        loss(logits, targets), bare.sigmoid_cross_entropy(logits, targets), strict=True
    )
    assert_array_equal(
        backward(3, logits, targets), bare.sigmoid_cross_entropy_backward(3, logits, targets)
    )


def test_a_weight_goes_along_the_last_axis_and_keeps_the_dtype():
    logits = np.zeros((3, 2), np.float32)
    got = loss(logits, [[1], [0], [0.5]], pos_weight=np.array([3, 0]))
    assert_allclose(
        got, np.log(np.float32(2)) * np.float32([[3, 0], [1, 1], [2, 0.5]]), strict=True
    )
    with pytest.raises(ValueError, match=r"pos_weight \(3,\), so both would be stretched"):
        loss(logits[:, :1], 1, pos_weight=[1, 2, 3])


def test_a_weight_of_zero_silences_an_infinite_logit():
    assert loss([-np.inf, np.inf], 1, pos_weight=0).tolist() == [0, 0]
    assert backward(1.0, [-np.inf, np.inf], 1, pos_weight=0).tolist() == [0, 0]

"""Arrays that are known by a protocol: the Array API, `__array_ufunc__` and `__array__`."""

import array_api_strict as xp
import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pytest
import scipy.special
import xarray as xr
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose

import fastact

from .calls import every_call, repeat, scaled_sigmoid

HIDDEN = np.ma.array([0.0, 99.0, 0.0], mask=[0, 1, 0])
MASKED = Masked(HIDDEN.data, HIDDEN.mask)
HALF = pint.Quantity(np.array([50.0]), "percent")


@every_call
def test_every_function_on_array_api_arrays(function, arrays, options):
    device = xp.Device("device1")
    on_device = lambda array: xp.asarray(array, device=device)  # noqa: E731
    for result in repeat(function, arrays, options, on_device, np.from_dlpack):
        assert result.__array_namespace__() is xp and result.device == device


def test_an_array_api_array_on_another_device_is_refused():
    class Remote:
        device = "accelerator"
        __dlpack__ = None

        def __array_namespace__(self):
            return xp

        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(TypeError, match="x is on accelerator"):
        fastact.relu(Remote())


def test_elementwise_calls_go_through_array_ufunc():
    result = fastact.leaky_relu(Masked(np.float32([-2, 1]), [False, True]), 0.25)
    assert (result.unmasked[0], result.mask.tolist(), result.dtype) == (-0.5, [0, 1], np.float32)
    assert fastact.sigmoid(MASKED, dtype=np.float32).dtype == np.float32
    assert scaled_sigmoid(MASKED).mask.tolist() == [0, 1, 0]
    by_gate, by_up = fastact.swiglu_backward(MASKED, MASKED, MASKED)
    assert by_gate.mask.tolist() == by_up.mask.tolist() == [0, 1, 0]
    out = Masked(np.ones(3))
    assert fastact.relu(MASKED, out=out) is out and out.mask.tolist() == [0, 1, 0]


def test_a_unit_is_converted_or_refused():
    assert_allclose(fastact.tanh(HALF).m_as(""), np.tanh(0.5))
    assert_allclose(fastact.tanh(xr.DataArray(HALF)).data.m_as(""), np.tanh(0.5))
    for quantity in (HALF, [50.0] * u.percent):
        for function in (fastact.sigmoid, fastact.special.expit, scaled_sigmoid):
            with pytest.raises(TypeError):
                function(quantity)
        for call in (fastact.softmax, lambda t: fastact.softmax([1, 2], temperature=t[0])):
            with pytest.raises(TypeError, match="takes only elementwise calls"):
                call(quantity)


def test_an_activation_is_not_taken_for_the_ufunc_of_its_name():
    @fastact.activation
    def tanh(x):
        return 2 * fastact.tanh(x)

    with pytest.raises(TypeError, match="rename the activation"):
        tanh(HALF)


@pytest.mark.parametrize(
    "bad",
    [
        fastact.logsumexp,
        fastact.glu,
        lambda x: fastact.softmax(np.ones(3), bias=x),
        lambda x: fastact.prelu_backward(1.0, x, 0.25),
        lambda x: fastact.softmax(xr.DataArray(x)),
    ],
)
def test_what_needs_an_axis_is_refused(bad):
    with pytest.raises(TypeError, match="MaskedNDArray, which takes only elementwise calls"):
        bad(MASKED)


def test_parameters_are_checked_on_the_way_through_array_ufunc():
    with pytest.raises(ValueError, match="beta must be positive"):
        fastact.softplus(MASKED, -1.0)
    with pytest.raises(TypeError, match="beta is a MaskedNDArray"):
        fastact.softplus(1.0, MASKED)


def test_a_type_that_opts_out_of_ufuncs():
    class Aloof:
        __array_ufunc__ = None

    with pytest.raises(TypeError, match="does not support ufuncs"):
        fastact.relu(Aloof())


def test_an_object_that_reads_as_a_masked_array():
    class Stored:
        def __array__(self, dtype=None, copy=None):
            return HIDDEN

    assert fastact.softmax(Stored()).tolist() == [0.5, None, 0.5]
    assert fastact.relu([Stored()]).tolist() == [[0, None, 0]]
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        fastact.relu(1.0, out=Stored())


@pytest.mark.parametrize("form", [list, tuple])
def test_lists_of_masked_arrays(form):
    rows = form([HIDDEN, np.zeros(3), [np.ma.masked, 1, 1]])
    expected = [[0.5, None, 0.5], [1 / 3] * 3, [None, 0.5, 0.5]]
    assert fastact.softmax(rows).tolist() == expected
    assert fastact.special.softmax(form([rows]), -1).tolist() == [expected]
    assert fastact.sigmoid(form([HIDDEN])).tolist() == expected[:1]
    assert fastact.softmax(np.zeros(3), bias=form([HIDDEN])).tolist() == expected[:1]
    assert fastact.relu(form([np.float32(1), np.ma.masked])).dtype == np.float32
    loss = fastact.softmax_cross_entropy(np.zeros((2, 2)), form([0, np.ma.masked]))
    assert loss.tolist() == [np.log(2), None]


@pytest.mark.parametrize("item", [MASKED, HALF, 1 * u.m, pd.Series([1.0]), pd.NA])
def test_a_list_of_arrays_with_labels_or_units_is_refused(item):
    with pytest.raises(TypeError, match="x is a list that holds a"):
        fastact.tanh([[item]])


def test_lists_of_plain_arrays_and_lists_that_are_no_arrays():
    assert_allclose(fastact.sigmoid([xp.ones(1), [0]]), scipy.special.expit([[1], [0]]))
    endless = [HIDDEN]
    endless.append(endless)
    for bad in (endless, [HIDDEN, [1.0]]):
        with pytest.raises(ValueError, match="x cannot be read as an array"):
            fastact.relu(bad)
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        fastact.relu(1.0, out=[HIDDEN])

"""The route in C takes every usual spelling, and gives what the general route in Python gives."""

import inspect
import itertools
import sys

import ml_dtypes
import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact._backends import extension
from fastact._calls.norm_call import Norm
from fastact._calls.operation import OPERATIONS
from fastact._calls.row_call import RowCall
from fastact._calls.sums import operand_gradients, summing
from fastact._catalogue import ROW_KERNELS
from fastact._functions import rows

from . import calls

pytestmark = pytest.mark.skipif(not extension.lib, reason="there is only the general route")

X = calls.values((8, 10), np.float64)
ROW = abs(X[0]) + 0.5
USUAL_NUMBERS = [
    0.3,
    2,
    np.float16(0.3),
    np.float32(0.3),
    np.float64(0.3),
    np.int8(3),
    np.uint64(3),
]
USUAL_ARRAYS = [
    *(ROW.astype(dtype) for dtype in (np.float32, np.float64)),
    ROW.tolist(),
    tuple(range(1, 11)),
    [np.float32(2)] * 10,
    np.arange(1, 11),
    np.arange(1, 21, dtype=np.int16)[::2],
    np.array(0.3),
]
ODD = [
    *(True, np.True_, -1, 0, -0.0, 2**53 + 2**29 + 1, 2**63, 10**400, np.int64(2**60 + 2**36 + 1)),
    *(1e-320, 1e-40, 7e4, 1e39, np.inf, np.nan, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40),
    *(None, "1", 1j, np.complex64(1), np.longdouble(1), np.str_("1"), np.timedelta64(1, "s")),
    *([], [[1], [1, 2]], [None], ["1"], [2**70], [True] * 10, [ROW] * 8, [1.0] * 3),
    *(ROW.astype(dtype) for dtype in (np.float16, ml_dtypes.bfloat16, ">f4", np.uint8, bool)),
    *(ml_dtypes.bfloat16(0.3), ROW * 1e300, ROW * 1e-300, -ROW, ROW[::-1], X.T.copy().T),
    *(np.ones((3, 8, 10), int), np.ones((8, 1), np.float32), np.ones((0, 10)), np.array(0)),
]
SPELLINGS = [*USUAL_NUMBERS, *USUAL_ARRAYS, *ODD]


def outcome(function, *args, **kwargs):
    try:
        results = function(*args, **kwargs)
    except (TypeError, ValueError) as error:
        return [error]
    return results if isinstance(results, tuple) else [results]


def assert_alike(quick, general):
    for got, wanted in zip(quick, general, strict=True):
        assert type(got) is type(wanted)
        if isinstance(wanted, Exception):
            assert str(got) == str(wanted)
        else:
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            assert_same_bits(np.asarray(got), np.asarray(wanted))


def stays_in_c(function, *args, **kwargs):
    function(*args, **kwargs)  # It may fill a cache.
    entered = []
    sys.setprofile(lambda frame, event, _: entered.append(frame.f_code.co_name))
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return not {"pass_on"} & set(entered)


@pytest.mark.parametrize("dtype", [None, *calls.FLOATS])
@pytest.mark.parametrize("name", ["sigmoid", "leaky_relu", "softplus", "soft_shrink", "swiglu"])
def test_elementwise_spellings(name, dtype):
    operation = OPERATIONS[name].in_dtype(dtype)
    firsts = SPELLINGS if dtype is None or name == "sigmoid" else [X, 0.3]
    firsts = [*firsts, *(X.astype(each) for each in calls.FLOATS)]
    for inputs in itertools.product(firsts, *[SPELLINGS] * (len(operation.names) - 1)):
        assert_alike(
            outcome(operation.call, None, *inputs), outcome(operation.general, None, *inputs)
        )


@pytest.mark.parametrize("value", [*USUAL_NUMBERS, *USUAL_ARRAYS], ids=repr)
def test_the_usual_spellings_stay_in_c(value):
    assert stays_in_c(fastact.sigmoid, value)
    assert stays_in_c(fastact.sigmoid, value, dtype="float32")
    for x in (X, X.astype(np.float32)):
        assert stays_in_c(fastact.tanh_backward, value, x)
        assert stays_in_c(fastact.softplus, x, value)
        assert stays_in_c(fastact.softmax, x, bias=value)
        assert stays_in_c(fastact.softmax_backward, value, x)
        assert stays_in_c(fastact.logsumexp_backward, value, x, np.int64(0))
    assert stays_in_c(fastact.leaky_relu, X.astype(np.float16), value)


def test_the_check_sees_the_general_route():
    assert not stays_in_c(fastact.sigmoid, X.astype(">f8"))
    assert not stays_in_c(fastact.softmax, X.astype(">f8"))


OPTIONS = {
    "axis": [0, -1, None, (1, 0), np.int64(1), np.uint8(0), 2, True, 1.0, 2**70, (0, 0), [0]],
    "where": [
        np.ones((2, 1, 1), bool),
        X > 0,
        (X > 0).tolist(),
        ROW > 1,
        (X > 0)[:, :1],
        True,
        np.False_,
        1,
        X,
        [],
    ],
    "dtype": [*calls.FLOATS, "f4", float, ">f4", int, "no"],
    "keepdims": [True, 1, 0, np.True_, np.False_, None],
    "temperature": [*SPELLINGS, ROW[:8, None], np.arange(8)[:, None], [[2]] * 8],
    **dict.fromkeys(("x", "y", "grad", "b", "bias", "scale"), SPELLINGS),
}


@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize("name", rows.__all__)
def test_row_spellings(name, dtype):
    function, kernel = getattr(fastact, name), ROW_KERNELS[name]
    parameters = inspect.signature(function).parameters
    usual = {key: p.default for key, p in parameters.items()} | {"axis": 1}
    usual |= {key: abs(X).astype(dtype) for key in ("x", "y") if key in usual}
    usual |= {"grad": 0.7} if "grad" in usual else {}
    assert stays_in_c(function, **usual | {"where": X > 0})
    for key in OPTIONS.keys() & usual.keys():
        for value in OPTIONS[key]:
            given = usual | {key: value}
            general = outcome(lambda given=given: RowCall(kernel, given).run(None))
            assert_alike(outcome(function, **given), general)


@pytest.mark.parametrize("kind", [list, np.int8, np.int32, np.longlong, np.uint64])
def test_labels_of_any_integer_type(kind):
    labels = np.arange(8)
    spelt = labels.tolist() if kind is list else labels.astype(kind)
    assert stays_in_c(fastact.softmax_cross_entropy, X, spelt)
    loss = fastact.softmax_cross_entropy
    assert_same_bits(loss(X, spelt), loss(X, labels))


@pytest.mark.parametrize("backend", ["auto", "numba"])
@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize("width", [1, 2, 3, 7, 50, 127, 129])
def test_short_runs_and_parameters_of_other_widths(width, dtype, backend):
    whole = calls.values((2, 3, 300, 130), dtype)
    for view, kind in itertools.product(
        (np.s_[0, 0, :, :width], np.s_[:, ::-1, :299, width:0:-1]), calls.FLOATS
    ):
        x = whole[view]
        for shape in (x.shape[-1:], (*x.shape[:-1], 1), ()):
            slope = calls.values(shape, kind, seed=1)
            working = np.float64 if dtype is np.float64 else np.float32
            wanted = np.where(x > 0, x, (x.astype(working) * slope.astype(working)).astype(dtype))
            room = whole.copy()
            with fastact.use_backend(backend):
                assert_same_bits(fastact.leaky_relu(x, slope), wanted)
                fastact.leaky_relu(room[view], slope, out=room[view])
            assert_same_bits(room[view], wanted)
            room[view] = x
            assert_same_bits(room, whole)


#: The shapes of x and of the other operand, and the order of x's axes in memory.
SUMS = [
    *(((8, 10), each, None) for each in ((), (10,), (8, 1), (1, 1), (1, 8, 10))),
    ((70_001,), (), None),
    ((9001, 3), (3,), None),
    ((9001, 3), (9001, 1), None),
    ((19, 5000), (5000,), None),
    ((300, 70), (70,), (1, 0)),
    ((37, 21, 7, 7), (21, 1, 1), None),
    ((5, 3, 50, 41), (3, 1, 1), None),
    ((5, 3, 50, 41), (3, 1, 1), (0, 2, 3, 1)),
    ((5, 3, 50, 41), (5, 1, 1, 41), None),
]


@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize(("shape", "other", "order"), SUMS)
def test_summed_gradients(shape, other, order, dtype):
    spread = np.exp(calls.values(shape, np.float64, seed=3))
    x, grad = ((calls.values(shape, np.float64, k) * spread).astype(dtype) for k in (0, 1))
    if order:
        x = x.transpose(order).copy().transpose(np.argsort(order))
    weight = calls.values(other, dtype, seed=2)
    for name, inputs in (
        ("prelu_backward", (grad, x, weight)),
        ("prelu_backward", (0.1, x[..., ::-1], weight)),
        ("logaddexp_backward", (np.where(grad > 90, np.inf, grad).astype(dtype), weight, x)),
    ):
        general = outcome(operand_gradients, OPERATIONS[name], None, *inputs)
        assert_alike(outcome(getattr(fastact, name), *inputs), general)
    usual = other not in ((1, 8, 10), (5, 1, 1, 41))
    assert stays_in_c(fastact.prelu_backward, grad if order is None else 1, x, weight) == usual


def test_the_spellings_of_summed_gradients():
    operation = OPERATIONS["prelu_backward"]
    for x, value in itertools.product((X, X.astype(np.float16)), SPELLINGS):
        for inputs in ((value, x, ROW), (x, x, value), (1.0, value, ROW)):
            general = outcome(operand_gradients, operation, None, *inputs)
            assert_alike(outcome(summing(operation), None, *inputs), general)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(8, 10), (1, 10), (3, 1, 10), (4, 1)])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_norms(name, shape, dtype):
    x, grad = (calls.values(shape, dtype, seed) for seed in (0, 1))
    weight, last = calls.values(shape[-1], dtype), len(shape) - 1
    learned = [{}, {"weight": weight}, {"weight": 2}, {"weight": weight.tolist()}]
    learned += [{"bias": weight}, {"weight": weight, "bias": weight}] * (name == "layer_norm")
    for given, eps, axis in itertools.product(learned, (1e-5, np.float32(1), 0, -1), (0, last)):
        given = {**given, "x": x, "eps": eps, "axis": axis}
        general = outcome(lambda given=given: Norm(ROW_KERNELS[name], given).forward(None))
        assert_alike(outcome(getattr(fastact, name), **given), general)
        given, backward = given | {"grad": grad}, ROW_KERNELS[f"{name}_backward"]
        general = outcome(lambda b=backward, given=given: Norm(b, given).gradients(None))
        assert_alike(outcome(getattr(fastact, backward.name), **given), general)

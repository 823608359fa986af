"""Python numbers, lists, 0-d and empty arrays, and the dtype of a result."""

import array
import inspect
import math

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact._catalogue import ALIASES, KERNELS

from . import calls
from .calls import ELEMENTWISE, FLOATS, ROWS, SIGNATURES, operands, public, values

INTEGERS = [np.bool_, np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64]


def results(got):
    return got if isinstance(got, tuple) else (got,)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_a_public_function_has_the_catalogues_arguments_and_defaults(name):
    kernel, signature = KERNELS[name], inspect.signature(public(name)).parameters
    names = [*kernel.data, *(parameter.name for parameter in kernel.parameters)]
    keywords = ["out", "dtype"] if kernel.role == "forward" else ["out"]
    assert [key for key in signature if key not in ("approximate", "pos_weight")] == [
        *names,
        *keywords,
    ]
    assert signature["out"].kind is inspect.Parameter.KEYWORD_ONLY
    for parameter in kernel.parameters:
        required = parameter.default is None
        wanted = inspect.Parameter.empty if required else parameter.default
        assert signature[parameter.name].default == wanted


@pytest.mark.parametrize(("alias", "name"), ALIASES.items())
def test_aliases(alias, name):
    for suffix in ("", "_grad", "_backward"):
        assert getattr(fastact, alias + suffix) is getattr(fastact, name + suffix)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_functions_keep_each_float_dtype(name):
    for dtype in FLOATS:
        inputs = operands(name, (3, 5), dtype)
        calls.assert_elementwise(public(name)(*inputs), name, *inputs)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ROWS)
def test_row_functions_keep_each_float_dtype(name, dtype):
    arguments = calls.row_arguments(name, values((3, 5), dtype), -1)
    calls.assert_rows(getattr(fastact, name)(**arguments, axis=-1), name, -1, arguments)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_numbers_and_0d_arrays_give_scalars_and_lists_give_arrays(name):
    inputs = operands(name, (), np.float64)
    for form in (float, np.float64, np.array):
        got = public(name)(*map(form, inputs))
        assert all(type(result) is np.float64 for result in results(got))
        calls.assert_elementwise(got, name, *inputs)
    inputs = operands(name, (2, 3), np.float64)
    calls.assert_elementwise(public(name)(*(x.tolist() for x in inputs)), name, *inputs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_numpy_scalar_keeps_its_type(dtype):
    for function in (fastact.sigmoid, fastact.elu, fastact.softmax, fastact.logsumexp):
        assert type(function(dtype(1))) is dtype


@pytest.mark.parametrize(
    "sequence", [(0, 1, 2), range(3), array.array("d", [0, 1, 2]), memoryview(np.arange(3.0))]
)
def test_other_sequences(sequence):
    assert_allclose(fastact.tanh(sequence), np.tanh([0, 1, 2]), rtol=1e-15)
    assert_allclose(fastact.softmax(sequence), scipy.special.softmax([0, 1, 2]), rtol=1e-15)


def test_a_number_is_a_row_of_one():
    for axis in (None, 0, -1, ()):
        assert fastact.softmax(3, axis) == 1
        assert fastact.log_softmax(3, axis) == 0
        assert fastact.logsumexp(3, axis) == 3
    assert fastact.softmax_cross_entropy(3.0, 0) == 0
    assert fastact.softmax_cross_entropy_backward(1.0, 3.0, 0) == 0


def test_python_integers_beyond_64_bits():
    assert fastact.relu(10**30) == 1e30
    assert fastact.leaky_relu([-1.0], -(10**30)) == [1e30]


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 100)])
def test_empty_arrays_elementwise(shape):
    for name in SIGNATURES:
        for result in results(public(name)(*operands(name, shape))):
            assert (result.shape, result.dtype) == (shape, np.float32)


@pytest.mark.parametrize("name", ROWS)
def test_a_batch_of_no_rows(name):
    arguments = calls.row_arguments(name, values((0, 4)), -1)
    got = getattr(fastact, name)(**arguments, axis=-1)
    assert (got.shape, got.dtype) == ((0, 4) if name in calls.PER_ENTRY else (0,), np.float32)


def test_rows_of_no_entries():
    x = np.empty((3, 0), np.float32)
    p, total = fastact.softmax(x, return_logsumexp=True)
    assert p.shape == fastact.log_softmax(x).shape == (3, 0)
    assert_array_equal(total, np.full(3, -np.inf, np.float32), strict=True)
    assert_array_equal(fastact.logsumexp(x, -1), total, strict=True)
    assert fastact.logsumexp([], return_sign=True) == (-np.inf, 0)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_become_float64_before_any_arithmetic(dtype):
    ends = (0, 1) if dtype is np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = np.array([*ends, 0, 1], dtype)
    wide = x.astype(np.float64)
    for name in ("sigmoid", "softsign", "leaky_relu", "hard_swish_grad"):
        calls.assert_elementwise(public(name)(x), name, wide, *[0.01][: name == "leaky_relu"])
    calls.assert_elementwise(fastact.swiglu(x, x), "swiglu", wide, wide)
    for name in ("softmax", "log_softmax", "logsumexp"):
        calls.assert_rows(getattr(fastact, name)(x), name, -1, {"x": wide})


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (np.float32(1), np.float64(2), np.float64),
        (np.float16(1), np.float32(2), np.float32),
        (np.float16(1), ml_dtypes.bfloat16(2), np.float32),
        (ml_dtypes.bfloat16(1), np.float64(2), np.float64),
        (np.float32(1), np.True_, np.float32),
        (np.float32(1), np.int64(2), np.float64),
        (np.int8(1), np.uint8(2), np.float64),
        (np.float16(1), 2.0, np.float16),
        (ml_dtypes.bfloat16(1), 2, ml_dtypes.bfloat16),
        (np.int8(1), 2.0, np.float64),
    ],
)
def test_data_operands_promote_and_python_numbers_have_no_say(first, second, wanted):
    pair = [np.full(4, v) if isinstance(v, np.generic) else v for v in (first, second)]
    for a, b in (pair, pair[::-1]):
        inputs = [np.full(4, v, wanted) for v in (a, b)]
        calls.assert_elementwise(fastact.swiglu(a, b), "swiglu", *inputs)
        assert fastact.softmax_backward(a, b).dtype == wanted
        assert [g.dtype for g in fastact.swiglu_backward(a, a, b)] == [wanted, wanted]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("given", [0.1, np.float64(0.1), np.full(5, 0.1), [0.1], np.int64(2)])
def test_parameters_never_set_the_dtype(given, dtype):
    x = values((3, 5), dtype)
    calls.assert_elementwise(fastact.leaky_relu(x, given), "leaky_relu", x, given)
    calls.assert_elementwise(fastact.softplus(x, given), "softplus", x, given)
    calls.assert_rows(fastact.softmax(x, bias=given), "softmax", -1, {"x": x, "bias": given})
    calls.assert_rows(fastact.logsumexp(x, -1, b=given), "logsumexp", -1, {"x": x, "b": given})


def test_a_parameter_is_rounded_to_the_working_type():
    just_above_one = 1 + 2.0**-15  # float32 holds it, and float16 does not.
    for form in (float, np.atleast_1d):
        assert fastact.step(np.float16([1]), form(just_above_one)) == 0
        assert fastact.step(np.float32([1]), form(1 + 2.0**-40)) == 1


def test_identity_returns_a_new_array():
    x = values(5)
    assert not np.shares_memory(fastact.identity(x), x)


def test_a_subclass_stays_one_as_with_a_ufunc():
    class Tagged(np.ndarray):
        pass

    x = values((2, 4))
    got = fastact.elu(x.view(Tagged))
    assert type(got) is Tagged
    calls.assert_elementwise(got, "elu", x, 1.0)


def test_as_many_axes_as_numpy_allows():
    x = np.zeros((1,) * 63 + (2,))
    assert_array_equal(fastact.leaky_relu(x - 1, [2, 3]).ravel(), [-2, -3])
    assert_allclose(fastact.softmax(x, bias=[0, math.log(3)]).ravel(), [0.25, 0.75], rtol=1e-15)

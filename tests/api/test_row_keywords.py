"""What the row functions make of `bias`, `b`, `grad`, `scale`, `temperature` and `dtype`."""

import ml_dtypes
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import fastact

from . import calls
from .calls import values
from .test_memory import extra_bytes

FORWARD = ["softmax", "log_softmax", "logsumexp"]
WITH_BIAS = [*FORWARD, *(f"{name}_backward" for name in FORWARD)]
NARROW = [np.float16, ml_dtypes.bfloat16, np.float32]


def call(name, x, axis=-1, **options):
    return getattr(fastact, name)(**calls.row_arguments(name, x, axis), axis=axis, **options)


@pytest.mark.parametrize("bias", [True, np.True_, [True, False, True], np.ones((2, 3), bool)])
@pytest.mark.parametrize("name", WITH_BIAS)
def test_a_mask_is_no_bias(name, bias):
    with pytest.raises(TypeError, match="where="):
        call(name, values((2, 3)), bias=bias)


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", WITH_BIAS)
def test_a_finite_bias_stays_finite(name, dtype):
    x, top = values((2, 3), dtype), np.finfo(np.float32).max
    pairs = [
        (np.array([[-1e300, -1e39, -1e300], [1e39, -np.inf, 0]]), [[-top] * 3, [top, -np.inf, 0]]),
        (-1e300, -top),
        ([1e300, 0, 1e300], [top, 0, top]),
    ]
    for bias, nearest in pairs:
        arguments = calls.row_arguments(name, x, -1) | {"bias": np.float32(nearest)}
        calls.assert_rows(call(name, x, bias=bias), name, -1, arguments)


@pytest.mark.parametrize("weight", [1e-60, -1e-60, 1e60])
@pytest.mark.parametrize("name", ["logsumexp", "logsumexp_backward"])
def test_a_weight_is_never_rounded_away(name, weight):
    for dtype in NARROW:
        for b in (weight, [weight, 1], np.array([1, weight])):
            with pytest.raises(ValueError, match="b holds"):
                call(name, values(2, dtype), b=b)
    b, x = [abs(weight), 0], values(2, np.float64)
    calls.assert_rows(call(name, x, b=b), name, -1, calls.row_arguments(name, x, -1) | {"b": b})


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", ["logsumexp_backward", "softmax_cross_entropy_backward"])
def test_a_grad_for_each_row_has_no_say_in_the_dtype(name, dtype):
    for grad in (np.array([1 / 3, 7e4]), np.array([1, -2]), np.float64(0.1), [0.1, 0.2]):
        arguments = calls.row_arguments(name, values((2, 5), dtype), -1) | {"grad": grad}
        calls.assert_rows(getattr(fastact, name)(**arguments, axis=-1), name, -1, arguments)


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2), None], ids=str)
@pytest.mark.parametrize("name", [name for name in calls.ROWS if "entropy" not in name])
def test_a_temperature_for_each_row(name, axis):
    x = values((5, 19, 140))
    full = 0.1 + np.abs(x).max(axis, keepdims=True).astype(float)
    for heats in (full, full[:1], full[0], np.ceil(full).astype(int), full.tolist()):
        if np.ndim(heats) == 2 and axis == 1:
            heats = heats[:, :1]
        arguments = calls.row_arguments(name, x, axis) | {"temperature": heats}
        calls.assert_rows(getattr(fastact, name)(**arguments, axis=axis), name, axis, arguments)


@pytest.mark.parametrize("name", WITH_BIAS)
def test_bad_temperatures_and_scales_write_nothing(name):
    x = values((3, 3))
    out = np.full(3 if name == "logsumexp" else (3, 3), 7, np.float32)
    heats = [np.ones(3), np.ones((3, 3)), np.ones((2, 1))]
    heats += [np.array([[1], [1], [bad]]) for bad in (0, -1, np.nan, np.inf, 1e-60, 1e60)]
    heats += [heat.astype(np.float32) for heat in heats[:-2]]
    for temperature in heats:
        with pytest.raises(ValueError, match="temperature"):
            call(name, x, temperature=temperature, out=out)
    with pytest.raises(ValueError, match="in float32, not 1e-60"):
        call(name, x, temperature=1e-60, out=out)
    with pytest.raises(TypeError, match="temperature must be an array or a number, not None"):
        call(name, x, temperature=None, out=out)
    for scale in (0, -0.0, np.nan, np.inf, 1e-60, -1e60):
        with pytest.raises(ValueError, match="scale"):
            call(name, x, scale=scale, out=out)
    for scale in (np.ones((3, 1)), None, "2", 1j):
        with pytest.raises(TypeError, match="scale"):
            call(name, x, scale=scale, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("shape", [(3, 7), (300, 300)])
@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize("name", [*FORWARD, "softmax_cross_entropy"])
def test_dtype_is_as_if_x_had_been_converted(name, dtype, shape):
    for given in (*calls.FLOATS, np.int16, ">f4"):
        x = values(shape, given)
        for axis in (0, 1):
            got = call(name, x, axis, dtype=dtype)
            calls.assert_rows(got, name, axis, calls.row_arguments(name, x.astype(dtype), axis))


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize(
    ("given", "dtype"), [("f4", "f8"), ("f8", "f4"), ("f2", "f8"), ("i4", "f4")]
)
def test_dtype_makes_no_converted_copy(given, dtype, axis):
    x = np.ones((2000, 2000), given)
    for function in (fastact.softmax, fastact.logsumexp):
        assert extra_bytes(function, x, axis, dtype=dtype) < x.size * np.dtype(dtype).itemsize / 5


@pytest.mark.parametrize("dtype", [int, bool, complex, "U1"])
def test_dtype_must_be_a_float(dtype):
    with pytest.raises(TypeError, match="dtype"):
        fastact.softmax(values(3), dtype=dtype)


def test_labels_count_through_the_axes_in_the_order_given():
    x = values((2, 3, 4), np.float64)
    wanted = -reference.rows("log_softmax", x, (0, 2)).value[1, :, 2].astype(float)
    assert_allclose(fastact.softmax_cross_entropy(x, 1 * 4 + 2, (0, 2)), wanted, 1e-14)
    assert_allclose(fastact.softmax_cross_entropy(x, 2 * 2 + 1, (2, 0)), wanted, 1e-14)
    lowered = fastact.softmax_cross_entropy_backward(1.0, x, 2 * 2 + 1, (2, 0)) < 0
    assert_array_equal(np.argwhere(lowered), [[1, k, 2] for k in range(3)])

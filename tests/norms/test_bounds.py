"""The norms and their gradients against their definitions, in mpmath."""

import math

import ml_dtypes
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact._catalogue import ROW_FUNCTIONS

GRADIENT_ULP = 8
NORMS = ("layer_norm", "rms_norm")
each_norm = pytest.mark.parametrize("name", NORMS)
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
exactly = np.vectorize(lambda value: mpmath.mpf(float(value)), [object])


def quickly(array):
    """For arrays too large for mpmath."""
    return np.asarray(array, np.longdouble)


@mpmath.workprec(200)
def definitions(name, widen, eps, grad, x, weight, bias=0.0):
    """Return (value, the size that its error is measured in) for y, dx and dweight's terms."""
    tiny = widen(np.finfo(np.float64 if x.itemsize == 8 else np.float32).tiny)
    eps, grad, x, weight, bias = map(widen, (eps, grad, x, weight, bias))
    centred = int(name == "layer_norm")

    def mean(array):
        return array.sum(-1, keepdims=True) / x.shape[-1]

    d = x - x[..., :1] * centred
    d = d - mean(d) * centred
    slope = (mean(d * d) + eps) ** -0.5
    norm, u = d * slope, grad * weight
    size = np.maximum(abs(norm) + mean(d * d) ** 0.5 * slope * centred, tiny)
    dx = slope * (u - mean(u) * centred - norm * mean(u * norm))
    return (
        (norm * weight + bias, size * abs(weight) + abs(bias)),
        (dx, slope * (abs(u) + mean(abs(u)) * centred + size * mean(abs(u) * size))),
        (grad * norm, abs(grad) * size),
    )


def assert_within(ulp, got, value, size, context=""):
    info = ml_dtypes.finfo(got.dtype)
    value, size = (np.asarray(each).astype(np.float64) for each in (value, size))
    unit = np.ldexp(
        float(info.eps), np.frexp(np.clip(size, float(info.tiny), float(info.max)))[1] - 1
    )
    in_range = abs(value) < float(info.max) * 0.99
    with np.errstate(all="ignore"):
        errors = np.where(in_range, abs(got.astype(np.float64) - value) / unit, 0)
    # In float64, the reference has been rounded too.
    assert errors.max() <= (1 if got.itemsize == 2 else ulp - 0.5), (context, errors.max())


def check(name, widen, eps, grad, x, *learned, context=""):
    learned = learned[: 1 + (name == "layer_norm")]
    rounded = np.array(eps, np.float64 if x.itemsize == 8 else np.float32)
    y, dx, terms = definitions(name, widen, rounded, grad, x, *learned)
    assert_within(
        ROW_FUNCTIONS[name].ulp, getattr(fastact, name)(x, *learned, eps=eps), *y, context
    )
    gradients = getattr(fastact, f"{name}_backward")(grad, x, *learned, eps=eps)
    assert_within(GRADIENT_ULP, gradients[0], *dx, context)
    summed = (terms, (widen(grad), abs(widen(grad))))
    for gradient, pair in zip(gradients[1:], summed, strict=False):
        assert_within(GRADIENT_ULP, gradient, *(each.T.copy().sum(1) for each in pair), context)


def hard_rows(rng, length, dtype):
    """Yield rows of about 1, most of which would cancel."""
    step, noise = np.finfo(dtype).eps, rng.normal(size=length)
    yield from (noise + mean for mean in (0, 0.49, 0.51, 3, 1e3, -0.01 / step))
    yield 1 + step * (rng.random(length) < 0.5)
    yield 1 + step * (np.arange(length) == 1)
    yield np.where(np.arange(length) == length // 2, 0, 1 + noise * 1e-4)
    yield np.exp(noise * 8)
    yield np.sort(noise)


def scaled(rows, dtype, exponent):
    return np.ldexp(rows / abs(rows).max(-1, keepdims=True), exponent).astype(dtype)


def exponents(dtype):
    """Both ends of the range, and either side of where the first try gives up."""
    top = np.finfo(dtype).maxexp
    inner = (k * top // 128 for k in (-100, -70, -50, -16, -14, 0, 38, 41, 63, 100))
    return [np.finfo(dtype).minexp - 8, *inner, top - 1]


@each_norm
@each_float
def test_the_bounds_hold_across_the_range(name, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    for exponent in exponents(dtype):
        for eps in (1e-5, float(rng.choice([0, info.smallest_subnormal, 1e-30, info.max]))):
            length = int(rng.choice([2, 3, 9, 21]))
            x = scaled(np.array([*hard_rows(rng, length, dtype)]), dtype, exponent)
            x = x if eps else x[np.ptp(x / 2, axis=1) > 0]
            grad, learned = rng.normal(size=x.shape), rng.normal(size=(2, length))
            arrays = (each.astype(dtype) for each in (grad, x, *learned))
            check(name, exactly, eps, *arrays, context=(exponent, eps, length))


@each_norm
@each_float
@pytest.mark.parametrize("length", [95, 191, 384, 5000, 30_001])
def test_the_bounds_hold_at_any_length(name, dtype, length):
    rng = np.random.default_rng(length)
    for exponent in (0, *rng.choice(exponents(dtype), 2, replace=False)):
        rows = np.array([*hard_rows(rng, length, dtype)])
        # Pieces with different frames.
        rows[0, : length // 2], rows[1, length // 2 :] = 0, rows[1, length // 2 :] * 2.0**-90
        grad, learned = rng.normal(1, size=rows.shape), rng.normal(size=(2, length))
        arrays = [each.astype(dtype) for each in (grad, scaled(rows, dtype, exponent), *learned)]
        check(name, quickly, rng.choice([1e-5, 1e-40]), *arrays, context=exponent)


@each_norm
@each_float
@pytest.mark.parametrize("length", [5, 13_000])
def test_a_gradient_overflows_only_if_it_has_to(name, dtype, length):
    rng, top = np.random.default_rng(0), np.finfo(dtype).maxexp - 1
    for of_x, of_grad, of_weight in [(0, top - 4, 0), (top // 4, top, 8), (top, top, top - 4)]:
        x, grad, weight = (
            scaled(rng.normal(0.3, size=(3, length)), dtype, k) for k in (of_x, of_grad, of_weight)
        )
        grad[0, : length // 2] = 1
        dx = getattr(fastact, f"{name}_backward")(grad, x, weight, eps=0.0)[0]
        assert_within(GRADIENT_ULP, dx, *definitions(name, quickly, 0, grad, x, weight)[1])


@each_norm
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bits_are_rounded_once(name, dtype):
    rng = np.random.default_rng(0)
    for shape in [(7, 5), (1500, 200)]:
        arrays = (
            rng.normal(size=shape),
            rng.normal(900, 300, shape),
            *rng.normal(size=(2, shape[1])),
        )
        check(name, quickly, 1e-5, *(each.astype(dtype) for each in arrays))


@each_norm
@each_float
@pytest.mark.parametrize("shape", [(50_000, 3), (400, 400), (3, 50_000)])
@pytest.mark.parametrize(
    ("order", "mean", "scale"), [("C", 2.9, 1), ("F", 0, 1), ("F", 50, 2.0**60)]
)
def test_long_sums_keep_their_bound(name, dtype, shape, order, mean, scale):
    """Equal terms make a plain sum's roundings pile up."""
    row = np.random.default_rng(0).normal(size=shape[1])
    row = ((row - row.mean()) / row.std() + mean) * scale
    grad, x = (np.broadcast_to(each, shape).astype(dtype, order) for each in (0.1, row))
    check(name, quickly, 1e-5, grad, x, *np.ones((2, shape[1]), dtype))


@each_float
def test_a_sum_overflows_only_if_it_has_to(dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp - 1)
    grad = np.array([[big, big], [big, big], [-big, 1], [-big / 2, 1]], dtype)
    assert_array_equal(fastact.layer_norm_backward(grad, grad, bias=[0, 0])[1], [big / 2, np.inf])


@each_float
@pytest.mark.parametrize("length", [2, 5, 400, 20_000])
@pytest.mark.parametrize("sign", [1, -1])
def test_one_infinity_gives_the_limit_and_two_give_nan(dtype, length, sign):
    x = np.full((5, length), np.finfo(dtype).max, dtype)
    x[:3, -1], x[1, 0], x[2, 0], x[3, 0] = sign * np.inf, np.inf, np.nan, np.nan
    x[4] = np.arange(length)
    root = sign * math.sqrt(length - 1)
    limits = [*[-1 / root] * (length - 1), root], [*[0] * (length - 1), sign * math.sqrt(length)]
    for name, limit in zip(NORMS, limits, strict=True):
        y = getattr(fastact, name)(x)
        dx = getattr(fastact, f"{name}_backward")(np.arange(length, dtype=dtype), x)
        assert_allclose(y[0], limit, 8 * np.finfo(dtype).eps)
        assert not dx[0].any() and np.isnan(y[1:4]).all() and np.isnan(dx[1:4]).all()
        assert_array_equal(y[4], getattr(fastact, name)(x[4]))


@each_float
@pytest.mark.parametrize("length", [1, 7, 400, 20_000])
def test_a_constant_row_gives_the_bias(dtype, length):
    info, grad = np.finfo(dtype), np.arange(length, dtype=dtype)
    values = np.array([0, info.smallest_subnormal, 1e-30, 0.1, -1e20, info.max], dtype)
    x = np.repeat(values[:, None], length, 1)
    for eps in (1e-5, 1e-30):
        assert_array_equal(fastact.layer_norm(x, 3.0, 0.5, eps=eps), 0.5)
        wanted = np.broadcast_to((grad - (length - 1) / 2) / math.sqrt(eps), x.shape)
        assert_allclose(fastact.layer_norm_backward(grad, x, eps=eps), wanted, 8 * info.eps)
    assert np.isnan(fastact.layer_norm(x, eps=0.0)).all()

"""softmax_entropy and logmeanexp against exact arithmetic."""

import ml_dtypes
import mpmath
import numpy as np
import pytest
from reference import assert_same_bits

import fastact

rng = np.random.default_rng(0)
INF, NAN = np.inf, np.nan


def rows(dtype):
    """Yield (row, temperature): ordinary, confident, far out, and of several pieces."""
    for n in (2, 17, 300):
        for mean, lead in (0, 0), (0, 60), (-3e4, 0), (1e6, 20), (np.finfo(dtype).max / 2, 0):
            yield (rng.normal(mean, 3, n) + lead * (np.arange(n) == 1)).astype(dtype), 1.0
    for temperature in 0.75, 2.0**-100, 2.0**100:
        yield (rng.normal(0, 3, 17) * temperature).astype(dtype), temperature
    yield np.linspace(4085, 4099, 13_000).astype(dtype), 1.0
    yield rng.normal(0, 0.01, 5000).astype(dtype), 1.0


def assert_within(got, wanted, scale, ulp):
    unit = np.spacing(np.abs(np.array(scale, float)).astype(got.dtype))
    assert (np.abs(got - np.array(wanted, float)) <= ulp * unit).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@mpmath.workprec(200)
def test_the_bounds_hold(dtype):
    for x, temperature in rows(dtype):
        peak = mpmath.mpf(float(x.max()))
        gaps = np.array([(peak - float(value)) / temperature for value in x])
        terms = np.array([mpmath.exp(-gap) for gap in gaps])
        total = mpmath.fsum(terms)
        p = terms / total
        mean = mpmath.fdot(p, gaps)
        entropy = mean + mpmath.log(total)
        assert_within(fastact.softmax_entropy(x, temperature=temperature), entropy, entropy, 8)
        got = fastact.softmax_entropy_backward(3.0, x, temperature=temperature)
        pull = p * (3 / temperature)
        assert_within(got, pull * (gaps - mean), pull * (gaps + mean), 8)
        if temperature == 1:
            wanted = peak + mpmath.log(total / len(x))
            assert_within(fastact.logmeanexp(x), wanted, max(abs(wanted), abs(peak), 1), 6)
            assert_within(fastact.logmeanexp_backward(3.0, x), pull, pull, 8)


def test_limits():
    x = [[0, -INF], [INF, 0], [INF, INF], [-INF, -INF], [NAN, 0], [1e308, -1e308]]
    np.testing.assert_equal(fastact.softmax_entropy(x), [0, 0, NAN, NAN, NAN, 0])
    gradient = fastact.softmax_entropy_backward(1.0, x)
    assert not gradient[[0, 1, 5]].any() and np.isnan(gradient[2:5]).all()
    assert not fastact.softmax_entropy_backward(0.0, x).any()
    np.testing.assert_equal(fastact.logmeanexp(x, 1), [-np.log(2), INF, INF, -INF, NAN, 1e308])
    assert not fastact.softmax_entropy(x, where=False).any()
    assert not fastact.softmax_entropy_backward(1.0, x, where=False).any()
    assert np.isnan(fastact.logmeanexp(x, 1, where=False)).all()
    assert np.isnan(fastact.logmeanexp([]))


@pytest.mark.parametrize("shape", [(4, 6), (6,), (4, 1)])
def test_where_sets_the_count(shape):
    x, where = rng.normal(size=(4, 6)), np.arange(np.prod(shape)).reshape(shape) % 5 < 4
    wanted = np.log(np.mean(np.exp(x), 1, where=where, keepdims=True))
    got = fastact.logmeanexp(np.where(where, x, NAN), 1, where=where, keepdims=True)
    np.testing.assert_allclose(got, wanted, 0, 1e-15, strict=True)


def test_the_entropy_is_that_of_softmax_with_the_same_keywords():
    x, grad = rng.normal(size=(6, 40)), rng.normal(size=40)
    where = np.arange(6)[:, None] != 2
    options = {
        "axis": 0,
        "where": where,
        "bias": x[:, :1],
        "scale": -0.5,
        "temperature": 1 + x[0] ** 2,
    }
    p, log_p = fastact.softmax(x, **options), np.where(where, fastact.log_softmax(x, **options), 0)
    np.testing.assert_allclose(fastact.softmax_entropy(x, **options), -(p * log_p).sum(0), 1e-14)
    wanted = fastact.softmax_backward(-grad * log_p, x, **options)
    np.testing.assert_allclose(
        fastact.softmax_entropy_backward(grad, x, **options), wanted, 0, 1e-15
    )


@pytest.mark.parametrize("function", [fastact.softmax_entropy, fastact.logmeanexp])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_rounded_once(function, dtype):
    x, out = rng.normal(size=(3, 3001)).astype(dtype), np.empty(3, dtype)
    assert function(x, 1, out=out) is out
    assert_same_bits(out, function(x, 1, dtype=np.float32).astype(dtype))

"""logcumsumexp and its backward pass."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_same_bits

from fastact import logcumsumexp, logcumsumexp_backward

from .exact import floats, hard_rows, layouts, numbers, worst_ulps

INF, NAN = np.inf, np.nan


def prefixes(x):
    """Return the largest entry so far, and the logarithm of the sum relative to it."""
    peak, total, peaks, logs = x[0], 0, [], []
    for value in x:
        top = max(peak, value)
        total, peak = total * mpmath.exp(peak - top) + mpmath.exp(value - top), top
        peaks.append(peak)
        logs.append(mpmath.log(total))
    return peaks, logs


@floats
@pytest.mark.parametrize("length", [1, 20, 121, 700])
@mpmath.workprec(100)
def test_the_bound(dtype, length):
    for name, row in hard_rows(length, dtype).items():
        peaks, logs = prefixes(numbers(row))
        exact = map(mpmath.fadd, peaks, logs)
        assert worst_ulps(logcumsumexp(row), exact, peaks, [1] * length) <= 6, name


@floats
@pytest.mark.parametrize("slope", [0, 2.0**-20, 2.0**-10])
@mpmath.workprec(100)
def test_errors_do_not_add_up_along_a_row(dtype, slope):
    x = (np.arange(2_000_000) * slope - 1).astype(dtype)
    places = range(0, len(x), 9973)
    ratio = mpmath.exp(slope)
    exact = [
        mpmath.log((ratio ** (k + 1) - 1) / (ratio - 1) if slope else k + 1) - 1 for k in places
    ]
    assert worst_ulps(logcumsumexp(x)[places], exact, x[places].tolist(), [1] * len(places)) <= 6


@floats
@mpmath.workprec(100)
def test_the_backward_bound(dtype):
    """Each term may be off by 8 + |x - y| ULP, and by the underflow of its weight."""
    length, info = 600, np.finfo(dtype)
    grad = np.random.default_rng(1).normal(size=length).astype(dtype)
    for name, row in hard_rows(length, dtype).items():
        got, x = logcumsumexp_backward(grad, row), numbers(row)
        peaks, logs = prefixes(x)
        for i in (0, 2, 300, 510, 512, 599):
            gaps = [x[i] - peaks[j] - logs[j] for j in range(i, length)]
            terms = [g * mpmath.exp(u) for g, u in zip(numbers(grad[i:]), gaps, strict=True)]
            allowed = sum(abs(t) * (8 - u) for t, u in zip(terms, gaps, strict=True) if t)
            allowed = allowed * float(info.eps) + length * float(info.smallest_subnormal)
            assert abs(float(got[i]) - mpmath.fsum(terms)) <= allowed, (name, i)


@pytest.mark.parametrize("lead", [0, 119, 300])
@pytest.mark.parametrize(
    ("x", "wanted"),
    [
        ([-INF, -INF, 2.5, -INF], [-INF, -INF, 2.5, 2.5]),
        ([1.5, INF, 0, INF, -INF], [1.5, INF, INF, INF, INF]),
        ([1e-20, NAN, INF, 0], [1e-20, NAN, NAN, NAN]),
        ([INF, NAN], [INF, NAN]),
    ],
)
def test_special_values(x, wanted, lead):
    padding = [-INF] * lead
    assert_array_equal(logcumsumexp(padding + x), padding + wanted)
    assert_array_equal(logcumsumexp(x + padding), wanted + wanted[-1:] * lead)


def test_special_values_backward():
    assert_array_equal(logcumsumexp_backward(1, [-INF, -INF, 0, -INF]), [0, 0, 2, 0])
    assert_array_equal(logcumsumexp_backward(1, [0, INF, 5]), [1, 2, 0])
    assert_array_equal(logcumsumexp_backward([1, 0, 0], [0, NAN, 5]), [1, 0, 0])
    assert np.isnan(logcumsumexp_backward(1, [0, INF, INF])).all()


@floats
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_row_has_the_same_bits_anywhere(dtype, axis, reverse):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(3, 250, 7)) * rng.choice([1, 1, 500], (3, 1, 7))).astype(dtype)
    step = -1 if reverse else 1
    alone = np.apply_along_axis(lambda row: logcumsumexp(row[::step].copy())[::step], axis, x)
    back = np.apply_along_axis(
        lambda r: logcumsumexp_backward(r[::step], r[::step])[::step], axis, x
    )
    for other in (x, *layouts(x)):
        assert_same_bits(logcumsumexp(other, axis, reverse=reverse), alone)
        assert_same_bits(logcumsumexp_backward(x, other, axis, reverse=reverse), back)
        assert_same_bits(logcumsumexp_backward(other, x, axis, reverse=reverse), back)
    assert logcumsumexp(x, axis, reverse=reverse, out=x) is x
    assert_same_bits(x, alone)


def test_no_axes_and_no_entries():
    assert logcumsumexp(2.5) == 2.5
    assert logcumsumexp_backward(3.0, 2.5) == 3
    assert logcumsumexp(np.ones((3, 0))).shape == logcumsumexp_backward(1, np.ones((3, 0))).shape
    assert_allclose(logcumsumexp(np.broadcast_to(0, (2, 3))), np.log([[1, 2, 3]] * 2))


def test_bad_arguments():
    with pytest.raises(TypeError, match="axis must be an integer"):
        logcumsumexp(np.ones((2, 2)), None)
    with pytest.raises(np.exceptions.AxisError):
        logcumsumexp([1, 2], 1)
    with pytest.raises(TypeError, match="reverse must be True or False"):
        logcumsumexp([1, 2], reverse="no")
    with pytest.raises(ValueError, match=r"grad has shape \(3,\), but the result has shape \(2,\)"):
        logcumsumexp_backward([1, 2, 3], [1, 2])

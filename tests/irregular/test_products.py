"""logmatmulexp and its backward pass."""

import mpmath
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

from fastact import logmatmulexp, logmatmulexp_backward

from .exact import floats, hard_rows, layouts, logsumexp, numbers, worst_ulps

INF, NAN = np.inf, np.nan


@floats
@mpmath.workprec(100)
def test_the_bound(dtype):
    length = 12
    a, b = (np.stack(list(hard_rows(length, dtype, seed).values())) for seed in (0, 1))
    b = b[:, ::-1].T
    pairs = [(numbers(row), numbers(column)) for row in a for column in b.T]
    exact = [logsumexp(list(map(mpmath.fadd, *pair))) for pair in pairs]
    scales = [max(1, abs(max(row)), abs(max(column))) for row, column in pairs]
    assert worst_ulps(logmatmulexp(a, b), exact, scales) <= 8 + length / 2


@floats
def test_entries_that_underflow_in_the_product_are_redone(dtype):
    depths = np.arange(0, 1600, 0.5, dtype=dtype)
    a = np.stack([np.zeros_like(depths), -depths], 1)
    b = np.stack([-depths[::40], np.zeros_like(depths[::40])])
    wanted = np.logaddexp(-depths[::40], -depths[:, None])
    assert_allclose(
        logmatmulexp(a, b), wanted, rtol=4 * np.finfo(dtype).eps, atol=4 * np.finfo(dtype).eps
    )


@floats
@pytest.mark.parametrize("spread", [1, 40, 900])
def test_gradients_are_sums_of_softmaxes(dtype, spread):
    rng = np.random.default_rng(0)
    a, b = ((spread * rng.normal(size=shape)).astype(dtype) for shape in ((4, 5, 6), (6, 7)))
    grad = rng.normal(size=(4, 5, 7)).astype(dtype)
    terms = grad[:, :, None] * scipy.special.softmax(a[..., None] + b.astype(float), 2)
    by_a, by_b = logmatmulexp_backward(grad, a, b)
    tolerance = 20 * spread * np.finfo(dtype).eps
    assert_allclose(by_a, terms.sum(3), 0, tolerance)
    assert_allclose(by_b, terms.sum((0, 1)), 0, tolerance)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3,), (3,)),
        ((3,), (3, 2)),
        ((4, 3), (3,)),
        ((3,), (5, 3, 2)),
        ((5, 4, 3), (3,)),
        ((5, 40, 3), (3, 20)),
        ((4, 3), (5, 3, 2)),
        ((2, 1, 4, 3), (5, 3, 1)),
        ((2, 3, 4, 30), (2, 3, 30, 5)),
        ((2, 600), (600, 700)),
        ((0, 3), (3, 2)),
        ((2, 0), (0, 2)),
    ],
)
def test_shapes_and_layouts_are_those_of_matmul(left, right):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=left), rng.normal(size=right)
    with np.errstate(divide="ignore"):
        wanted = np.log(np.exp(a) @ np.exp(b))
    for pair in [(a, b), *zip(layouts(a), layouts(b), strict=True)]:
        got = logmatmulexp(*pair)
        assert type(got) is type(wanted)
        assert_allclose(got, wanted, 0, 1e-14, strict=True)
        by_a, by_b = logmatmulexp_backward(1.0, *pair)
        assert (by_a.shape, by_b.shape) == (left, right)
        assert_allclose([by_a.sum(), by_b.sum()], np.isfinite(wanted).sum())


def test_special_values_stay_in_their_lines():
    a = np.array([[0, 0], [-INF, -INF], [NAN, 0], [INF, 0], [0, -INF]])
    b = np.array([[0, -INF, -INF], [-INF, 0, -INF]])
    wanted = [[0, 0, -INF], [-INF] * 3, [NAN] * 3, [INF, NAN, NAN], [0, -INF, -INF]]
    assert_array_equal(logmatmulexp(a, b), wanted)
    assert_array_equal(logmatmulexp(b.T, a.T).T, wanted)
    by_a, by_b = logmatmulexp_backward(np.where(np.isnan(wanted), 0, 1), a, b)
    assert_array_equal(by_a, [[1, 1], [0, 0], [0, 0], [1, 0], [1, 0]])
    assert_array_equal(by_b, [[3, 0, 0], [0, 1, 0]])


def test_a_banded_matrix():
    band = np.where(np.eye(9) + np.eye(9, k=1), 0, -INF)
    band[0, 0] = -2000
    wanted = scipy.special.logsumexp(band[:, :, None] + band, 1)
    assert_allclose(logmatmulexp(band, band), wanted, 0, 1e-12)
    assert_allclose(logmatmulexp_backward(1, band, band)[0].sum(1), np.isfinite(wanted).sum(1))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"a \(2, 3\) and b \(2, 3\) do not fit"):
        logmatmulexp(np.ones((2, 3)), np.ones((2, 3)))
    with pytest.raises(ValueError, match="do not fit"):
        logmatmulexp(np.ones((2, 3, 3)), np.ones((4, 3, 3)))
    with pytest.raises(ValueError, match="b must have at least one axis"):
        logmatmulexp([1.0], 2.0)
    with pytest.raises(TypeError, match="tuple of two"):
        logmatmulexp_backward(1.0, [1.0], [2.0], out=np.ones(1))

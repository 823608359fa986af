"""The segment functions, whose promises are those of the dense ones."""

import mpmath
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_keeps, assert_same_bits

import fastact
from fastact import segment_logsumexp, segment_softmax

from .exact import floats, hard_rows, layouts, logsumexp, numbers, precise, worst_ulps

INF, NAN = np.inf, np.nan
dense_names = pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
orders = pytest.mark.parametrize("shuffled", [False, True], ids=["sorted", "shuffled"])


def joined(rows, shuffled):
    ids = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    order = np.random.default_rng(0).permutation(len(ids)) if shuffled else slice(None)
    return np.concatenate(rows)[order], ids[order]


def passes(name):
    return getattr(fastact, f"segment_{name}"), getattr(fastact, f"segment_{name}_backward")


@floats
@orders
@precise
def test_the_bounds_against_mpmath(dtype, shuffled):
    rows = [row for length in (1, 3, 18) for row in hard_rows(length, dtype).values()]
    x, ids = joined(rows, shuffled)
    shares, logs = segment_softmax(x, ids), fastact.segment_log_softmax(x, ids)
    totals = segment_logsumexp(x, ids)
    for k in range(len(rows)):
        own = numbers(x[ids == k])
        top = max(own)
        total = logsumexp([value - top for value in own])
        exact = [value - top - total for value in own]
        assert worst_ulps(logs[ids == k], exact) <= 6
        assert worst_ulps(shares[ids == k], map(mpmath.exp, exact)) <= 6
        assert worst_ulps(totals[k], [top + total], [top]) <= 6


@floats
@orders
@dense_names
def test_the_dense_promises_at_every_size(name, dtype, shuffled):
    lengths = (1, 2, 7, 16, 17, 512, 513, 5000)
    rows = [row for length in lengths for row in hard_rows(length, dtype, length).values()]
    rows += [hard_rows(200_000, dtype)[kind] for kind in ("flat", "a plateau below the first")]
    x, ids = joined(rows, shuffled)
    forward, backward = passes(name)
    y = forward(x, ids)
    grad = np.random.default_rng(1).normal(size=y.shape).astype(dtype)
    gradient = backward(grad, x, ids)
    members = np.split(np.argsort(ids, kind="stable"), np.bincount(ids).cumsum()[:-1])
    for k, own in enumerate(members):
        place = k if name == "logsumexp" else own
        assert_keeps(y[place], reference.rows(name, x[own]))
        assert_keeps(gradient[own], reference.rows(f"{name}_backward", x[own], grad=grad[place]))


@floats
@orders
@dense_names
def test_special_values_are_those_of_the_dense_functions(name, dtype, shuffled):
    rows = [[0, INF, 1], [INF, INF, 0], [-INF, -INF], [-INF], [INF], [0, -INF], [NAN], [NAN, INF]]
    rows += [[1, NAN, -INF], [*[0] * 600, NAN], [0, 0]]
    x, ids = joined([np.array(row, dtype) for row in rows], shuffled)
    forward, backward = passes(name)
    y = forward(x, ids)
    grad = np.arange(1, len(y) + 1, dtype=dtype)
    gradient = backward(grad, x, ids)
    for k in range(len(rows)):
        own = ids == k
        place = k if name == "logsumexp" else own
        assert_allclose(y[place], getattr(fastact, name)(x[own]), 1e-6)
        assert_allclose(
            gradient[own], getattr(fastact, f"{name}_backward")(grad[place], x[own]), 1e-6
        )


@orders
def test_a_huge_grad_does_not_overflow(shuffled):
    x, ids = joined([np.zeros(4), np.array([0.0, -760.0])], shuffled)
    first, big = ids == 0, np.full(6, 1e308)
    assert_array_equal(fastact.segment_softmax_backward(big, x, ids)[first], 0)
    assert_array_equal(fastact.segment_log_softmax_backward(big, x, ids)[first], 0)
    wanted = float(mpmath.exp(-760) * 1e308)
    assert_allclose(fastact.segment_logsumexp_backward(1e308, x, ids)[x < 0], wanted, 1e-14)


@floats
@orders
@dense_names
def test_a_column_has_the_same_bits_anywhere(name, dtype, shuffled):
    rng = np.random.default_rng(0)
    _, ids = joined([np.zeros(n) for n in (3, 0, 700, 1, 0, 0, 40, *[2] * 300)], shuffled)
    x = rng.normal(size=(len(ids), 2, 3)).astype(dtype)
    forward, backward = passes(name)
    y = np.apply_along_axis(lambda column: forward(column.copy(), ids), 0, x)
    grad = rng.normal(size=y.shape).astype(dtype)
    gradient = backward(grad, x, ids)
    assert_same_bits(gradient[:, 1, 2], backward(grad[:, 1, 2], x[:, 1, 2], ids))
    for other in (x, *layouts(x)):
        assert_same_bits(forward(other, ids), y)
        assert_same_bits(backward(grad, other, ids), gradient)
    if not shuffled:
        assert_same_bits(forward(x, offsets=np.r_[0, np.bincount(ids).cumsum()]), y)
    for integer in ("i2", "u2", "i4", "u8", ">i8"):
        assert_same_bits(forward(x, ids.astype(integer)), y)


def test_empty_segments():
    assert_array_equal(segment_logsumexp([5.0], [1], num_segments=3), [-INF, 5, -INF])
    assert_array_equal(segment_logsumexp([5.0, 6.0], [2, 0], num_segments=4), [6, -INF, 5, -INF])
    assert_array_equal(segment_logsumexp([5.0], offsets=[0] * 900 + [1, 1])[-3:], [-INF, 5, -INF])
    assert_array_equal(segment_logsumexp([], [], num_segments=2), [-INF, -INF])
    assert_array_equal(segment_logsumexp([], [], num_segments=5000), [-INF] * 5000)
    assert segment_softmax([], []).shape == segment_logsumexp([], offsets=[0]).shape == (0,)
    assert segment_logsumexp(np.ones((2, 0)), [0, 3]).shape == (4, 0)


def test_ids_may_be_far_apart():
    ids = [10**15, 3, 10**15]
    assert_array_equal(segment_softmax([1, 2, 1], ids), [0.5, 1, 0.5])
    assert_array_equal(
        fastact.segment_softmax_backward([1, 2, 0], [1, 2, 1], ids), [0.25, 0, -0.25]
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, TypeError, "either ids or offsets"),
        ({"ids": [0, 0, 0], "offsets": [0, 3]}, TypeError, "not both"),
        ({"ids": [0.0, 1.0, 1.0]}, TypeError, "ids must be integers, not float64"),
        ({"ids": ["a", "b", "a"]}, TypeError, "np.unique"),
        ({"ids": [[0], [1], [1]]}, ValueError, "ids must have one axis"),
        ({"ids": [0, 1]}, ValueError, "ids has length 2, but x has length 3"),
        ({"ids": [-1, 0, 1]}, ValueError, "one is -1"),
        ({"ids": [0, -7, 1]}, ValueError, "one is -7"),
        ({"ids": [0, 0, -5]}, ValueError, "one is -5"),
        ({"ids": np.array([0, 0, -5], np.int8), "num_segments": 2**40}, ValueError, "one is -5"),
        ({"ids": np.array([0, 0, 2**63], np.uint64)}, ValueError, f"one is {2**63}"),
        ({"ids": [0, 1, 2], "num_segments": 2}, ValueError, r"\[0, 2\), and one is 2"),
        ({"ids": [0, 9, 1], "num_segments": 2}, ValueError, "one is 9"),
        ({"ids": [0, 1, 2], "num_segments": 3.0}, TypeError, "num_segments must be an integer"),
        ({"ids": [0, 1, 2], "num_segments": -1}, ValueError, "must not be negative"),
        ({"offsets": [0, 2]}, ValueError, "from 0 to len"),
        ({"offsets": [1, 3]}, ValueError, "go from 1 to 3"),
        ({"offsets": []}, ValueError, "are empty"),
        ({"offsets": [0, 5, 3]}, ValueError, "3 follows 5"),
        ({"offsets": [0, 3], "num_segments": 2}, ValueError, "offsets describes 1"),
    ],
)
def test_bad_groups_leave_out_alone(arguments, error, message):
    out = np.full(3, 7.0)
    with pytest.raises(error, match=message):
        segment_softmax([1, 2, 3], **arguments, out=out)
    assert_array_equal(out, 7)


@floats
@orders
def test_a_segment_has_the_same_bits_beside_any_other(dtype, shuffled):
    """Entries that are all moderate are summed without their peaks, and one outlier ends that."""
    rng = np.random.default_rng(0)
    reach = -0.68 * np.finfo(dtype).minexp * np.log(2)
    rows = [rng.uniform(-reach, reach, n).astype(dtype) for n in (*range(1, 30), 700)]
    x, ids = joined([each for row in rows for each in (row, np.zeros(1, dtype))], shuffled)
    own = ids % 2 == 0
    wanted = segment_softmax(x, ids)
    assert_array_equal(wanted[(ids == 0) | ~own], 1)
    for outlier in (-INF, INF, NAN, 3000):
        other = np.where(own, x, dtype(outlier))
        assert_same_bits(segment_softmax(other, ids, out=other)[own], wanted[own])

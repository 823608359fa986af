"""Row functions at the ends of the range, where a sum cancels, and where nothing arrives."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import reference
from reference import assert_keeps

import fastact
from fastact._formulas.rows.order import PIECE

from . import samples
from .samples import FULL, HALF
from .test_rows import ALL, FROM_OUTPUT, LOSS, WITH_OPTIONS, arguments, check, run, special_rows

BACKWARD = [name for name in ALL if "backward" in name]


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", WITH_OPTIONS + LOSS)
def test_pieces_whose_frames_have_different_origins(name, dtype):
    for x, temperature in samples.far_apart(3 * PIECE, dtype):
        if name not in LOSS:
            check(name, x, temperature=temperature)
        elif temperature == 1:
            check(name, x)


@pytest.mark.parametrize("dtype", FULL)
def test_scale_and_bias_round_once(dtype):
    """The bias takes off the rounded product, and leaves its rounding error."""
    x, scale = np.random.default_rng(0).normal(size=50).astype(dtype), float(np.array(0.3, dtype))
    bias = -(x * scale)
    pairs = zip(x.tolist(), bias.tolist(), strict=True)
    exact = [Fraction(a) * Fraction(scale) + Fraction(b) for a, b in pairs]
    assert all(exact)
    assert fastact.logsumexp(x, (), bias=bias, scale=scale).tolist() == exact


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("length", [2, 5, 200])
def test_a_weighted_result_near_0_keeps_its_digits(length, dtype):
    rng = np.random.default_rng(length)
    shape = 4000 // length, length
    x = -rng.uniform(5, 80, (shape[0], 1)) - rng.random(shape)
    x[:, 0] = rng.choice([0, 1e-20, -1e-9, 1e-3], shape[0])
    b = rng.normal(size=shape)
    b[:, 0] = 1 + rng.integers(-2, 3, shape[0]) * np.finfo(dtype).eps
    order = rng.permutation(length)
    check("logsumexp", x[:, order].astype(dtype), b=b[:, order])


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("length", [2, 5])
def test_other_terms_that_outweigh_the_largest_ones_logarithm(length, dtype):
    """Its z and log b are about -s and the result is s, so the others' errors count threefold."""
    rng, rows = np.random.default_rng(length), 20_000
    s = 2.0 ** -rng.integers(7, size=(rows, 1)) * rng.uniform(0.85, 1, (rows, 1))
    shares = np.c_[np.ones(rows), rng.dirichlet(np.ones(length - 1), rows) * np.expm1(3 * s)]
    log_b = np.c_[-s, rng.normal(size=(rows, length - 1))]
    check("logsumexp", (np.log(shares) - 2 * s - log_b).astype(dtype), b=np.exp(log_b))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("gap", [1e-1, 1e-3, 1e-5])
def test_weights_that_nearly_cancel(gap, dtype):
    x = np.array([0.7, 0.7 - gap, -30], dtype)
    with mpmath.workdps(50):
        terms = [mpmath.exp(float(z)) for z in x]
        total = terms[0] - terms[1] + terms[2]
        wanted, cancellation = float(mpmath.log(total)), float(sum(terms) / total)
    got, sign = fastact.logsumexp(x, b=[-1, 1, -1], return_sign=True)
    assert sign == -1
    assert abs(float(got) - wanted) <= 6 * cancellation * np.spacing(abs(got))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("length", [3, 200, 3 * PIECE])
def test_what_is_left_after_cancelling_is_right_or_nothing(length, dtype):
    for depth in (-10, -100, -200, -1000, -5000, -1e30):
        x, b = np.full(length, -np.inf, dtype), np.ones(length)
        x[0], x[length // 2], x[-1], b[-1] = 0, depth, 0, -1
        got, sign = fastact.logsumexp(x, b=b, return_sign=True)
        if (got, sign) != (-np.inf, 0):
            assert sign == 1 and got == pytest.approx(depth, rel=6 * float(np.finfo(dtype).eps))
        else:
            assert math.exp(depth) < np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("temperature", [1, 0.3, 2.0**-20, 1e3])
@pytest.mark.parametrize("name", BACKWARD)
def test_a_backward_pass_overflows_only_if_its_result_does(name, temperature, dtype):
    """An entry may overflow if its error may: that is measured against the largest term."""
    rng, largest = np.random.default_rng(3), np.finfo(dtype).max
    options = {} if name in LOSS else {"temperature": temperature}
    for rows, length in ((300, 2), (60, 9), (9, 700), (3, 2 * PIECE)):
        x = rng.normal(size=(rows, length)) * rng.choice([0, 1, 8], (rows, 1))
        given = arguments(name, (x * options.get("temperature", 1)).astype(dtype))
        shape = given["grad"].shape
        for low in (-1, 0.9, 1):
            given["grad"] = (rng.uniform(low, 1, shape) * largest).astype(dtype)
            if name in FROM_OUTPUT:
                promise = reference.rows_from_output(name, *given.values(), **options)
            else:
                promise = reference.rows(name, **given, **options)
            got = run(name, given, **options)
            allowed = promise.bound * np.finfo(dtype).eps * promise.scale
            finite = np.abs(promise.value) + allowed < largest
            assert np.isfinite(got[finite]).all()
            inside = finite & (promise.scale < largest)
            assert_keeps(got[inside], reference.Promise(*(part[inside] for part in promise)))


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", [name for name in WITH_OPTIONS if name in BACKWARD])
def test_a_large_temperature_loses_no_probability_that_a_large_grad_lifts(name, dtype):
    info = np.finfo(dtype)
    x = np.log(float(info.tiny)) + np.random.default_rng(4).uniform(-30, 5, (200, 3))
    x[:, 0] = 0
    for octaves in (20, 59, info.maxexp - 41):
        heat = 2.0**octaves
        check(name, (x * heat).astype(dtype), grad_scale=heat * 2.0**37, temperature=heat)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", BACKWARD)
def test_a_row_whose_grad_is_0_gets_zeros_whatever_it_holds(name, dtype):
    for length in (2, 150, 2 * PIECE):
        x = special_rows(min(length, 150), dtype)[:: 1 if length < PIECE else 37]
        x = np.resize(x.T, (length, len(x))).T
        given = arguments(name, x) | {"x": x}
        before = run(name, given)
        given["grad"][::2] = 0
        given["grad"][::4] = -0.0
        got = run(name, given)
        assert (got[::2] == 0).all()
        reference.assert_same_bits(got[1::2], before[1::2])
        if name not in LOSS:
            assert (run(name, given, where=x != 1, temperature=1e-30)[::2] == 0).all()
        if name == "logsumexp_backward":
            assert (run(name, given, b=x[::-1])[::2] == 0).all()

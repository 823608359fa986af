"""What one operand at a time cannot show: pairs that cancel, that are far apart, or infinite."""

import mpmath as mp
import numpy as np
import pytest
import reference
from numpy import inf, nan
from numpy.testing import assert_array_equal

import fastact
from fastact._bench.reference import measurable

from . import samples
from .samples import FULL, HALF
from .test_elementwise import check
from .test_reference import TEXTBOOK, assert_close, to_mp

SUMS = ["logaddexp", "logsubexp"]


def any_size(rng, count, dtype):
    info = np.finfo(dtype)
    return (2 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.001, count)).astype(dtype)


@np.errstate(all="ignore")
def hard_pairs(name, dtype, count):
    """The larger operand cancels half of the logarithm, is lost in the difference, or is huge."""
    rng = np.random.default_rng(17)
    reach = 5 - np.log(float(np.finfo(dtype).smallest_subnormal))
    gap = np.tile(rng.random(count) * rng.choice([1e-3, 1, 3, 40, reach], count), 3)
    logarithm = np.log1p(np.exp(-gap[:count]) * (1 if name == "logaddexp" else -1))
    signs = rng.choice([-1, 1], (2, count))
    sizes = 2 ** rng.uniform(-60, 8, count), any_size(rng, count, dtype)
    a = np.append(-logarithm * rng.uniform(0.4, 0.6, count), signs * sizes)
    return a.astype(dtype), (a - gap).astype(dtype)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", SUMS)
def test_hard_pairs(name, dtype):
    a, b = hard_pairs(name, dtype, 100_000)
    for pair in ((a, b), (b, a)):
        check(name, *pair)
        check(f"{name}_backward", np.full_like(a, 1.7), *pair)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", SUMS)
def test_the_reference_on_hard_pairs(name, dtype):
    if not measurable(dtype):
        pytest.skip("long double is no wider than float64 here")
    a, b = hard_pairs(name, dtype, 60)
    promise = reference.elementwise(name, a, b)
    with mp.workprec(1500):
        for i in np.flatnonzero(a > b):
            assert_close(promise, i, TEXTBOOK[name](to_mp(a[i]), to_mp(b[i])), dtype, (a[i], b[i]))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", [*SUMS, "logaddexp_backward", "logsubexp_backward", "reglu"])
def test_every_pair_of_special_values(name, dtype):
    check(name, *samples.special_data(name, dtype))


@pytest.mark.parametrize("dtype", FULL + HALF)
def test_limits(dtype):
    a = np.array([-inf, -inf, 2, inf, inf, inf], dtype)
    b = np.array([-inf, 2, -inf, -inf, 2, inf], dtype)

    def assert_gives(got, wanted):
        assert_array_equal(np.asarray(got).astype(float), wanted)

    assert_gives(fastact.logaddexp(a, b), [-inf, 2, 2, inf, inf, inf])
    assert_gives(fastact.logsubexp(a, b), [-inf, nan, 2, inf, inf, nan])
    assert_gives(fastact.logsubexp(a[2], a[2]), -inf)
    assert_gives(fastact.logaddexp_backward(1, a, b), [[0, 0, 1, 1, 1, nan], [0, 1, 0, 0, 0, nan]])
    assert_gives(
        fastact.logsubexp_backward(1, a, b), [[0, nan, 1, 1, 1, nan], [0, nan, 0, 0, 0, nan]]
    )
    assert_gives(fastact.reglu(a, b), [0, 0, -inf, -inf, inf, inf])


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ["_sigmoid_cross_entropy", "_sigmoid_cross_entropy_backward"])
def test_any_weight_of_the_positive_class(name, dtype):
    rng = np.random.default_rng(18)
    *grad, logits, targets = samples.data(name[1:], dtype, 100_000)
    weights = [any_size(rng, logits.size, dtype), rng.uniform(0, 30, logits.size).astype(dtype)]
    for weight in weights:
        check(name, *grad, logits, targets, weight)

"""categorical, against a sampler that sorts."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_array_equal

from fastact import categorical

from .exact import floats, hard_rows, layouts

INF, NAN = np.inf, np.nan


@np.errstate(all="ignore")
def probabilities(z, temperature=1.0, top_k=None, top_p=None):
    z = np.asarray(z, np.longdouble)
    order = np.argsort(-z, kind="stable")[:top_k]
    weights = np.exp((z[order] - z.max()) / temperature)
    if top_p is not None:
        sums = weights.cumsum()
        weights[np.searchsorted(sums, top_p * sums[-1] * (1 - 1e-15)) + 1 :] = 0
    shares = np.zeros(len(z))
    shares[order] = weights / weights.sum()
    return shares


class Fixed(np.random.Generator):
    def __init__(self, uniforms):
        super().__init__(np.random.PCG64(0))
        self.uniforms = np.array(uniforms, float)

    def random(self, size):
        assert size == len(self.uniforms)
        return self.uniforms


def draws(z, uniforms, **options):
    return categorical(np.tile(z, (len(uniforms), 1)), rng=Fixed(uniforms), **options)


OPTIONS = [{}, {"temperature": 0.6}, {"top_k": 7}, {"top_p": 0.83}]
OPTIONS += [{"temperature": 3.0, "top_k": 300, "top_p": 0.61}]


@floats
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_chi_squared(dtype, options):
    z = np.random.default_rng(0).normal(size=24).astype(dtype)
    wanted, count = probabilities(z, **options), 100_000
    seen = np.bincount(categorical(np.broadcast_to(z, (count, 24)), rng=1, **options), minlength=24)
    assert not seen[wanted == 0].any()
    assert scipy.stats.chisquare(seen[wanted > 0], count * wanted[wanted > 0]).pvalue > 0.01


@floats
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("length", [1, 9, 1100, 50_257])
def test_a_draw_inverts_the_distribution_function(dtype, options, length):
    uniforms = np.r_[0, np.random.default_rng(0).random(6), 1 - 2.0**-53]
    rows = hard_rows(length, dtype)
    rows["ties"] = rows["ordinary"].round()
    for name, z in rows.items():
        wanted, got = probabilities(z, **options), draws(z, uniforms, **options)
        after, slack = wanted.cumsum()[got], 1e-4 if dtype is np.float32 else 1e-10
        assert (after - wanted[got] - slack <= uniforms).all(), name
        assert (uniforms <= after + slack).all(), name
        assert (wanted[got] > 0).all() or dtype is np.float32, name


def support(z, **options):
    return sorted(set(draws(z, np.linspace(0, 1 - 2.0**-53, 500), **options).tolist()))


def test_what_is_kept():
    assert support([1.0, 2.0, 1.0, 2.0, 1.0], top_k=3) == [0, 1, 3]
    assert support(np.zeros(100), top_p=0.07) == list(range(7))
    assert support(np.zeros(4), top_p=0.5) == [0, 1]
    assert support(np.zeros(4), top_p=0.51) == [0, 1, 2]
    assert support(np.zeros(8), top_k=4, top_p=0.5) == [0, 1]
    assert support([0.0, 1.0, 1.0], top_p=1e-300) == support([0.0, 1.0, 1.0], top_k=1) == [1]
    assert support([-INF, 0.0, -INF, 0.0, -INF], top_k=4) == [1, 3]
    assert support([-0.0, 0.0, -0.0], top_k=2, top_p=1) == [0, 1]
    assert support([NAN, 0.0, INF, 0.0], where=[False, True, False, True], top_k=9) == [1, 3]
    assert support([0.0, INF, 1e300]) == support([0.0, INF, 1.0], top_k=2, top_p=0.9) == [1]
    assert support([0.0, 1e-30, 0.0], temperature=1e-40, top_k=2) == [1]
    assert support([-1e308, 1e308], temperature=1e308) == [0, 1]


def test_each_row_uses_one_number_whatever_its_temperature():
    z, rng = np.random.default_rng(0).normal(size=(2, 50, 30)).round(), np.random.default_rng(5)
    temperature = np.resize([0, 2.0], (50, 1))
    got = categorical(z, rng=rng, temperature=temperature)
    uniforms = np.random.default_rng(5).random(101)
    assert rng.random() == uniforms[-1]
    sums = scipy.special.softmax(z / 2, -1).cumsum(-1)
    assert_array_equal(got[:, 1::2], (sums <= uniforms[:-1].reshape(2, 50, 1)).sum(-1)[:, 1::2])
    assert_array_equal(got[:, ::2], z.argmax(-1)[:, ::2])


@pytest.mark.parametrize("axis", [0, 1, -1, (2, 0), None])
def test_axes_layouts_and_fused_arguments(axis):
    rng = np.random.default_rng(0)
    x, bias, where = (
        rng.normal(size=(30, 50, 60)),
        rng.normal(size=60),
        rng.random((30, 50, 60)) < 0.8,
    )
    axes = (0, 1, 2) if axis is None else np.atleast_1d(axis)
    rows = np.moveaxis(np.where(where, bias - 2 * x, -INF), axes, range(-len(axes), 0))
    wanted = categorical(rows.reshape(*rows.shape[: -len(axes)], -1), rng=3, top_p=0.9)
    for other in (x, *layouts(x)):
        got = categorical(other, axis, rng=3, top_p=0.9, where=where, bias=bias, scale=-2)
        assert_array_equal(got, wanted, strict=True)


def test_forms_of_input_and_output():
    assert type(categorical([0, 99], rng=None)) is np.int64
    assert categorical(np.float16([0, 99]), rng=np.random.PCG64(1)) == 1
    assert categorical(np.ones((0, 3)), rng=0).shape == (0,)
    out = np.zeros(2, np.int32)
    assert categorical([[0, 99], [0, 99]], rng=0, out=out) is out
    assert_array_equal(out, 1)


@pytest.mark.parametrize(
    ("logits", "options", "error", "message"),
    [
        ([[0, 1], [NAN, 1]], {}, ValueError, "row 1 of logits holds a NaN"),
        ([*[0] * 99, NAN, *[1] * 99], {"temperature": 0}, ValueError, "logits holds a NaN"),
        ([-INF, -INF], {}, ValueError, "nothing to draw"),
        ([0, 1], {"where": False}, ValueError, "nothing to draw"),
        (np.ones((2, 0)), {}, ValueError, "nothing to draw"),
        ([0, 1], {"top_k": 0}, ValueError, "top_k must be at least 1"),
        ([0, 1], {"top_k": 0.9}, TypeError, "top_k must be an integer"),
        ([0, 1], {"top_p": 90}, ValueError, "top_p must lie in"),
        ([0, 1], {"top_p": 0}, ValueError, "top_p must lie in"),
        ([0, 1], {"top_p": NAN}, ValueError, "top_p must lie in"),
        ([0, 1], {"temperature": -1}, ValueError, "temperature must be 0, or positive"),
        ([0, 1], {"temperature": NAN}, ValueError, "temperature must be 0, or positive"),
        (np.eye(2), {"temperature": [1, 2]}, ValueError, "constant along a row"),
        ([0, 1], {"bias": [True, False]}, TypeError, "where"),
        (np.ones(300), {"out": np.zeros((), np.int8)}, TypeError, "cannot hold"),
    ],
)
def test_bad_arguments(logits, options, error, message):
    with pytest.raises(error, match=message):
        categorical(logits, rng=0, **options)

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fastact

from .calls import GRAD, LABELS, WHERE, X, every_call, repeat

MASK = np.array([[0, 1, 0, 0, 0, 0], [0] * 6, [1] * 6, [0, 0, 1, 0, 1, 0]], bool)
#: What the mask hides would spoil any row that it entered.
HIDDEN = np.ma.array(np.where(MASK, np.nan, X), mask=MASK, fill_value=-7)
DROPPED = np.where(MASK, -np.inf, X)
LIVE = [0, 1, 3]


@every_call
def test_every_function(function, arrays, options):
    for result in repeat(function, arrays, options, np.ma.array):
        assert np.ma.isMaskedArray(result) or result.ndim == 0


def test_elementwise_keeps_a_copy_of_the_mask_and_the_fill_value():
    y = fastact.sigmoid(HIDDEN)
    assert_array_equal(y.mask, MASK)
    assert not np.shares_memory(y.mask, HIDDEN.mask)
    assert y.fill_value == -7
    assert_allclose(y.compressed(), scipy.special.expit(X[~MASK]))


def test_a_float16_fill_value_is_kept_in_silence():
    x = np.ma.array(np.float16([-1, 2]), mask=[0, 1], fill_value=-7)
    with np.errstate(all="raise"):
        assert fastact.relu(x).filled().tolist() == [0, -7]


def test_masks_are_joined_and_a_hidden_parameter_is_not_checked():
    beta = np.ma.array([1, 1, 1, -1, 1, 1], mask=[0, 0, 0, 1, 0, 0])
    assert_array_equal(fastact.softplus(HIDDEN, beta).mask, MASK | beta.mask)


def test_scalars():
    assert fastact.relu(np.ma.masked) is np.ma.masked
    assert fastact.logsumexp(HIDDEN[2]) is np.ma.masked
    assert fastact.relu(np.ma.array(2.0)) == 2


def test_rows_leave_masked_entries_out():
    p, total = fastact.softmax(HIDDEN, return_logsumexp=True)
    assert_array_equal(p.mask, MASK)
    assert_array_equal(total.mask, [0, 0, 1, 0])
    assert_allclose(p.data[LIVE], scipy.special.softmax(DROPPED[LIVE], 1))
    assert_allclose(total.compressed(), scipy.special.logsumexp(DROPPED[LIVE], 1))


def test_where_and_the_mask_both_apply():
    expected = scipy.special.logsumexp(X[WHERE & ~MASK])
    assert fastact.logsumexp(HIDDEN, where=WHERE) == pytest.approx(expected)
    with pytest.raises(TypeError, match="where must be boolean"):
        fastact.softmax(HIDDEN, where=X)


def test_cross_entropy_with_masked_logits_and_labels():
    labels = np.ma.array([0, -100, 2, 3], mask=[0, 1, 0, 0])
    loss = fastact.softmax_cross_entropy(HIDDEN, labels)
    assert_array_equal(loss.mask, [0, 1, 1, 0])
    log_p = scipy.special.log_softmax(DROPPED[[0, 3]], 1)
    assert_allclose(loss.compressed(), -log_p[[0, 1], [0, 3]])
    gradient = fastact.softmax_cross_entropy_backward(1.0, HIDDEN, labels)
    assert_array_equal(gradient.mask, MASK | labels.mask[:, None])
    assert_allclose(gradient.data[[0, 3]], np.exp(log_p) - np.eye(6)[LABELS[[0, 3]]])


def test_a_summed_gradient_skips_masked_entries():
    by_x, by_weight = fastact.prelu_backward(GRAD, HIDDEN, np.full(6, 0.25))
    assert_array_equal(by_x.mask, MASK)
    assert_allclose(by_weight, np.where(MASK, 0, GRAD * np.minimum(X, 0)).sum(0))


def test_glu_joins_the_masks_of_its_halves():
    joined = MASK[:, :3] | MASK[:, 3:]
    assert_array_equal(fastact.glu(HIDDEN).mask, joined)
    assert_array_equal(fastact.glu_backward(1.0, HIDDEN).mask, np.tile(joined, 2))


@pytest.mark.parametrize("function", [fastact.tanh, fastact.softmax])
def test_out(function):
    out = np.ma.array(np.zeros_like(X), mask=~MASK)
    assert function(HIDDEN, out=out) is out
    assert_array_equal(out.mask, MASK)
    assert_array_equal(out.compressed(), function(HIDDEN).compressed())
    assert not function(X, out=out).mask.any()
    with pytest.raises(TypeError, match="out must be a masked array"):
        function(HIDDEN, out=np.empty_like(X))


@pytest.mark.parametrize("hidden", [0.0, np.nan, np.inf])
def test_a_gradient_is_zero_under_its_mask(hidden):
    labels, logits = np.ma.masked_equal([1, -100], -100), np.array([[0.0, 0], [hidden, 1]])
    out = np.ma.ones((2, 2))
    for options in ({}, {"out": out}):
        gradient = fastact.softmax_cross_entropy_backward(1.0, logits, labels, **options)
        assert gradient.data.tolist() == [[0.5, -0.5], [0, 0]]
        assert gradient.mask.tolist() == [[0, 0], [1, 1]]
    grad = np.ma.array([1.0, hidden], mask=[0, 1])
    assert fastact.logsumexp_backward(grad, logits, 1).data.tolist() == [[0.5, 0.5], [0, 0]]
    targets = np.ma.array([1.0, -100], mask=[0, 1])
    by_logits = fastact.sigmoid_cross_entropy_backward(1.0, logits[:, 0], targets)
    assert by_logits.data.tolist() == [-0.5, 0]


@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax])
def test_what_a_ufunc_keeps_is_kept(function):
    class Tagged(np.ma.MaskedArray):
        _meta = "not Dask's"

    x = Tagged([0, 9, 0], mask=[0, 1, 0], fill_value=-7, hard_mask=True)
    result = function(x)
    assert type(result) is Tagged and result.hardmask
    assert result.filled().tolist() == [0.5, -7, 0.5]
    result.fill_value = 3
    assert x.fill_value == -7


def test_a_masked_temperature_masks_everything():
    assert fastact.softmax(X, temperature=np.ma.array(-1.0, mask=True)).mask.all()
    warm = fastact.softmax(X, temperature=np.ma.array(2.0))
    assert_allclose(warm, scipy.special.softmax(X / 2, 1))


def test_pairs_of_outputs_and_of_inputs():
    out = np.ma.zeros(X.shape), np.ma.zeros(X.shape)
    for gate, mask in ((HIDDEN, MASK), (X, False), ([*HIDDEN], MASK)):
        results = fastact.swiglu_backward(X, gate, X, out=out)
        assert results[0] is out[0] and results[1] is out[1]
        assert (out[0].mask == mask).all() and (out[1].mask == mask).all()

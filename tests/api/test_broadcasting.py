"""Operands of different shapes, the shapes of gradients, and the axes of the row functions."""

import numpy as np
import pytest
import reference
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fastact

from . import calls
from .calls import operands, public, values

SHAPE_PAIRS = [((4, 60), ()), ((4, 60), (60,)), ((4, 60), (4, 1)), ((60,), (4, 1)), ((), (3,))]


@pytest.mark.parametrize(("first", "last"), SHAPE_PAIRS)
@pytest.mark.parametrize("name", ["step", "prelu", "celu", "softplus_backward", "geglu"])
def test_the_last_operand_broadcasts(name, first, last):
    inputs = [*operands(name, first)[:-1], operands(name, last)[-1]]
    calls.assert_elementwise(public(name)(*inputs), name, *inputs)


@pytest.mark.parametrize(("first", "second"), [*SHAPE_PAIRS, ((0, 3), (1, 3))])
@pytest.mark.parametrize("name", ["prelu_backward", "swiglu_backward", "geglu_tanh_backward"])
def test_a_gradient_is_summed_to_its_operands_shape(name, first, second):
    shape = np.broadcast_shapes(first, second)
    inputs = [values(s, np.float64, seed) for seed, s in enumerate([shape, first, second])]
    terms = reference.elementwise(name, *np.broadcast_arrays(*inputs)).value
    outs = np.empty(first), np.empty(second)
    public(name)(*inputs, out=outs)
    for got, out, term, operand in zip(public(name)(*inputs), outs, terms, inputs[1:], strict=True):
        owner = np.broadcast_to(np.arange(operand.size).reshape(operand.shape), shape)
        wanted = np.bincount(owner.ravel(), term.astype(float).ravel(), operand.size)
        assert got.shape == operand.shape
        assert_allclose(got.ravel(), wanted, atol=1e-12)
        assert_array_equal(out, got)


def test_a_summed_gradient_does_not_stall_in_half_precision():
    x = np.full((5000, 2), -1, np.float16)
    assert_array_equal(fastact.prelu_backward(-x, x, [0.25, 0.25])[1], [-5000, -5000])


@pytest.mark.parametrize("shape", [(2, 3, 3), (2, 3, 4, 3), (2, 3, 1)])
def test_prelu_refuses_a_weight_that_pytorch_would_place_differently(shape):
    x, weight = values(shape), np.float32([1, 2, 3])
    ones = "1, " * (len(shape) - 2)
    reshapes = rf"reshape\(3, {ones[:-2]}\).*reshape\({ones}3\)"
    for function in (fastact.prelu, fastact.prelu_grad, lambda *a: fastact.prelu_backward(x, *a)):
        with pytest.raises(ValueError, match=reshapes):
            function(x, weight)


def test_prelu_offers_only_the_reshape_that_fits():
    with pytest.raises(ValueError, match=r"weight.reshape\(3, 1\) for axis 1$"):
        fastact.prelu(values((2, 3, 4)), np.ones(3))


@pytest.mark.parametrize(
    ("shape", "weight_shape"),
    [
        ((3, 3), (3,)),
        ((2, 3, 4), (4,)),
        ((2, 1, 4), (1,)),
        ((2, 3, 3), (3, 1)),
        ((2, 3, 3), (1, 3)),
    ],
)
def test_prelu_takes_a_weight_that_is_not_ambiguous(shape, weight_shape):
    x, weight = values(shape), values(weight_shape, seed=1)
    assert_array_equal(fastact.prelu(x, weight), np.where(x > 0, x, weight * x))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_glu_and_its_gradient(axis, order):
    x = values((4, 6, 120), np.float64).copy(order)
    up, gate = np.split(x, 2, axis)
    grad, s = values(up.shape, np.float64, seed=1), scipy.special.expit(gate)
    wanted = np.concatenate([grad * s, grad * up * s * scipy.special.expit(-gate)], axis)
    for got, value in [
        (fastact.glu(x, axis), up * s),
        (fastact.glu_backward(grad, x, axis), wanted),
    ]:
        assert_allclose(got, value, rtol=1e-14)
        assert got.flags[f"{order}_CONTIGUOUS"]
    for half in (0, 1):
        copy = x.copy(order)
        got = fastact.glu(copy, axis, out=np.split(copy, 2, axis)[half])
        assert_allclose(got, up * s, rtol=1e-14)
    assert_allclose(fastact.glu_backward(grad, x, axis, out=x), wanted, rtol=1e-14)


def test_glu_takes_lists_numbers_and_empty_arrays():
    assert_array_equal(fastact.glu([4, 0]), [2.0], strict=True)
    assert_array_equal(fastact.glu_backward(2, np.float32([4, 0])), np.float32([1, 2]), strict=True)
    assert fastact.glu(np.empty((3, 0))).shape == (3, 0)


@pytest.mark.parametrize("axis", [0, -1, np.int64(1), (2, 0), (-1, 1), (0, 1, 2), (), None])
def test_the_shapes_of_per_row_results(axis):
    x = values((2, 3, 4), np.float64)
    wanted = np.log(np.exp(x).sum(axis, keepdims=True))
    total, sign = fastact.logsumexp(x, axis, keepdims=True, return_sign=True)
    assert_allclose(total, wanted, rtol=1e-13, strict=True)
    assert_array_equal(sign, np.ones_like(wanted), strict=True)
    for function, value in [(fastact.softmax, np.exp), (fastact.log_softmax, np.positive)]:
        got, total = function(x, axis, return_logsumexp=True)
        assert_allclose(got, value(x - wanted), rtol=1e-12, atol=1e-15, strict=True)
        assert_allclose(total, wanted.squeeze(axis), rtol=1e-13, strict=True)
    got = fastact.logsumexp_backward(np.full_like(wanted, 2), x, axis, keepdims=True)
    assert_allclose(got, 2 * np.exp(x - wanted), rtol=1e-12, strict=True)


@pytest.mark.parametrize("option", ["where", "bias", "b"])
def test_x_broadcasts_against_a_larger_companion(option):
    x, companion = values(5), values((3, 5), seed=1)
    options = {option: companion > -1 if option == "where" else np.abs(companion)}
    arguments = {"x": np.broadcast_to(x, (3, 5)), **options}
    for axis in (0, 1):
        calls.assert_rows(fastact.logsumexp(x, axis, **options), "logsumexp", axis, arguments)


def test_labels_broadcast_and_count_several_axes_in_c_order():
    x = values((2, 3, 4), np.float64)
    wanted = -scipy.special.log_softmax(x, (1, 2))[:, 1, 3]
    for labels in (7, [7], np.uint8([7, 7])):
        assert_allclose(fastact.softmax_cross_entropy(x, labels, (1, 2)), wanted, rtol=1e-14)


def test_a_gradient_summed_from_a_matrix_has_its_operands_shape():
    x = np.array([[-1.0, 2.0], [-3.0, -4.0]]).view(np.matrix)
    assert fastact.prelu_backward(1.0, x, [0.1, 0.2])[1].tolist() == [-4, -4]
    assert fastact.prelu_backward(1.0, x, 0.1)[1].tolist() == -8

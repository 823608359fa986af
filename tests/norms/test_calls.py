"""The norms' arguments, against PyTorch, and the same bits by every route."""

import tracemalloc

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_same_bits

import fastact
from fastact import layer_norm, layer_norm_backward, rms_norm, rms_norm_backward

rng = np.random.default_rng(0)
X, GRAD = rng.normal(1, size=(2, 4, 4, 6))
WEIGHT, BIAS = rng.normal(size=(2, 6))
each_norm = pytest.mark.parametrize(
    ("norm", "backward", "count"),
    [(layer_norm, layer_norm_backward, 2), (rms_norm, rms_norm_backward, 1)],
)


@each_norm
@pytest.mark.parametrize(
    ("axis", "given", "placed"),
    [
        (-1, (6,), (6,)),
        (-1, (), ()),
        (-1, (4, 1, 6), (4, 1, 6)),
        (-1, (4, 4, 6), (4, 4, 6)),
        (0, (4,), (4, 1, 1)),
        (1, (4, 1), (4, 1)),
        ((1, 2), (4, 1), (4, 1)),
        ((2, 0), (4, 6), (4, 1, 6)),
        (None, (6,), (6,)),
    ],
)
def test_values_and_gradients_agree_with_pytorch(norm, backward, count, axis, given, placed):
    torch = pytest.importorskip("torch")
    learned = list(np.random.default_rng(1).normal(size=(count, *given)))
    leaves = [torch.tensor(each, requires_grad=True) for each in (X, *learned)]
    axes = np.atleast_1d(range(3) if axis is None else axis).tolist()
    last = list(range(-len(axes), 0))
    moved = leaves[0].movedim(axes, last)
    own = getattr(torch.nn.functional, norm.__name__)(moved, moved.shape[last[0] :], eps=0.1)
    weight, *bias = (leaf.reshape(placed) for leaf in leaves[1:])
    y = sum(bias, own.movedim(last, axes) * weight)
    wanted = y.detach(), *torch.autograd.grad(y, leaves, torch.tensor(GRAD))

    options = {"axis": axis, "eps": 0.1}
    plain = norm(X, *learned, **options), *backward(GRAD, X, *learned, **options)
    ours = norm(*leaves, **options)
    recorded = ours.detach(), *torch.autograd.grad(ours, leaves, torch.tensor(GRAD))
    for got, by_autograd, right in zip(plain, recorded, wanted, strict=True):
        assert_allclose(got, right.numpy(), 1e-12, 1e-13, strict=True)
        assert_array_equal(by_autograd.numpy(), got, strict=True)


def test_autograd_keeps_the_digits_of_a_wider_weight():
    torch = pytest.importorskip("torch")
    x, weight = torch.tensor(X).bfloat16(), torch.tensor(WEIGHT).float().requires_grad_()
    rms_norm(x, weight).sum().backward()
    assert_allclose(weight.grad, rms_norm(x.double()).sum((0, 1)), 1e-6)


def test_there_is_a_gradient_for_each_operand_given():
    dx, _, dbias = layer_norm_backward(GRAD, X, np.ones(6), BIAS)
    assert_same_bits(layer_norm_backward(GRAD, X), dx)
    for got, wanted in zip(layer_norm_backward(GRAD, X, bias=BIAS), (dx, dbias), strict=True):
        assert_same_bits(got, wanted)
    assert not np.shares_memory(layer_norm_backward(GRAD, X, bias=X)[1], GRAD)


@each_norm
def test_only_the_data_set_the_dtype(norm, backward, count):
    single, learned = X.astype(np.float32), [WEIGHT, BIAS][:count]
    wanted = norm(single, *(each.astype(np.float32) for each in learned))
    assert_same_bits(norm(single, *learned), wanted)
    assert_same_bits(norm(X, *learned, dtype=np.float32), wanted)
    assert_same_bits(norm(single.astype(">f4"), *map(list, learned)), wanted)
    assert_same_bits(norm([[1, 5, 2]]), norm(np.array([[1.0, 5, 2]])))
    assert {each.dtype for each in backward(1.0, single, *learned)} == {single.dtype}
    assert {each.dtype for each in backward(GRAD, single, *learned)} == {X.dtype}


@each_norm
def test_an_output_may_be_an_input(norm, backward, count):
    learned = [WEIGHT, BIAS][:count]
    x = X.copy()
    assert norm(x, *learned, out=x) is x
    assert_same_bits(x, norm(X, *learned))
    wanted = backward(GRAD, X, *learned)
    for first in range(2):
        inputs = [each.copy() for each in (GRAD, X, *learned)]
        outs = inputs[first], *inputs[2:]
        for got, out, right in zip(backward(*inputs, out=outs), outs, wanted, strict=True):
            assert got is out
            assert_same_bits(got, right)
    assert backward(GRAD, X, *learned, out=x)[0] is x


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), ()])
def test_empty_arrays_and_numbers(shape):
    x, weight = np.ones(shape), np.ones(shape[1:])
    assert_array_equal(layer_norm(x, weight), np.zeros(shape), strict=True)
    assert_array_equal(layer_norm_backward(x, x, weight)[1], weight * 0, strict=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weight": np.ones(4)}, ValueError, r"weight has shape \(4,\), but x .* a row \(6,\)"),
        ({"weight": np.ones(6), "axis": 0}, ValueError, r"a row \(4,\)"),
        ({"bias": np.ones((2, 1, 1, 6))}, ValueError, "bias has shape"),
        ({"weight": "a"}, TypeError, "weight has dtype"),
        ({"eps": -1e-5}, ValueError, "eps must be 0 or positive"),
        ({"eps": np.nan}, ValueError, "eps must be 0 or positive"),
        ({"eps": np.ones((4, 4, 1))}, TypeError, "eps must be one number"),
        ({"axis": 3}, np.exceptions.AxisError, "out of bounds"),
        ({"out": np.ones(6)}, ValueError, "out has shape"),
    ],
)
def test_a_bad_argument_is_named(options, error, message):
    for function, data in ((layer_norm, [X]), (layer_norm_backward, [GRAD, X])):
        with pytest.raises(error, match=message):
            function(*data, **options)


def test_nothing_stretches_x():
    with pytest.raises(ValueError, match="weight has shape"):
        rms_norm(X[..., :1], WEIGHT)
    with pytest.raises(ValueError, match="grad has shape"):
        rms_norm_backward(GRAD, X[0])
    with pytest.raises(ValueError, match="a tuple of 2, not of 1"):
        rms_norm_backward(GRAD, X, WEIGHT, out=(None,))


@each_norm
@pytest.mark.parametrize(
    ("shape", "axis"), [((4000, 1000), 1), ((4000, 1000), 0), ((2, 2_000_000), 1)]
)
@pytest.mark.parametrize("value", [0, 1e30])
def test_no_temporary_has_the_inputs_size(norm, backward, count, shape, axis, value):
    x = np.full(shape, value, np.float32)
    learned = np.ones((count, shape[axis]), np.float32)
    tracemalloc.start()
    results = backward(x, x, *learned, axis=axis, out=x)
    norm(x, *learned, axis=axis, out=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(each.nbytes for each in results[1:]) + x.nbytes / 3


@pytest.mark.parametrize("backend", fastact.available_backends())
def test_every_backend_gives_the_same_bits(backend):
    x = np.random.default_rng(0).normal(size=(3, 13_000)).astype(np.float32)
    x[1], x[2] = x[1] + 100, x[2] * 1e30
    wanted = layer_norm(x, x[0], x[1])
    with fastact.use_backend(backend):
        assert_same_bits(layer_norm(x, x[0], x[1]), wanted)


def test_jitted_code_gives_the_same_bits():
    def calls(grad, x, weight, bias):
        return (
            layer_norm(x, weight, bias),
            layer_norm(x[0, 0], weight, eps=0),
            rms_norm(x, weight[:4], axis=0, eps=0.5),
            rms_norm_backward(grad, x),
            *layer_norm_backward(grad, x, weight, bias),
        )

    arguments = GRAD, X, WEIGHT, BIAS
    for got, wanted in zip(numba.njit(calls)(*arguments), calls(*arguments), strict=True):
        assert_same_bits(got, wanted)
    square = numba.njit(lambda x, weight: rms_norm(x, weight, axis=0))
    assert_same_bits(square(X[..., 0], X[0, 0, :4]), rms_norm(X[..., 0], X[0, 0, :4], axis=0))

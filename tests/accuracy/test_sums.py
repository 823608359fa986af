"""A gradient that is summed to its operand's shape, against exact sums of the exact terms."""

import math
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import fastact

#: The shapes of x and of the weight. The blocks of the sum cut these in every way.
SHAPES = [
    ((150_001, 2), (2,)),
    ((2, 150_001), (2, 1)),
    ((150_001,), ()),
    ((77, 2500), (1, 2500)),
    ((30, 3, 45, 45), (3, 1, 1)),
    ((700, 101), (700, 1)),
    ((5, 7), (1, 7)),
]


def exact_sums(terms, shape):
    """math.fsum rounds once."""
    full = (1,) * (terms.ndim - len(shape)) + shape
    kept = [k for k, n in enumerate(full) if n > 1]
    lines = np.moveaxis(terms, kept, range(len(kept))).reshape(math.prod(shape), -1)
    return np.reshape([math.fsum(line) for line in lines.astype(float).tolist()], shape)


def assert_sums(got, terms, shape, ulp):
    assert np.shape(got) == shape
    unit = np.spacing(exact_sums(abs(terms), shape).astype(got.dtype)).astype(float)
    assert (abs(got.astype(float) - exact_sums(terms, shape)) <= ulp * unit).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize(("shape", "weight"), SHAPES)
def test_at_any_length_and_layout(shape, weight, dtype, order):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(shape) < 0.9, -0.1, rng.normal(size=shape)).astype(dtype, order)
    by_x, by_weight = fastact.prelu_backward(1.0, x, np.full(weight, 0.25))
    assert by_x.dtype == by_weight.dtype == dtype and by_x.strides == x.strides
    assert_array_equal(by_x.astype(float), np.where(x > 0, 1, 0.25))
    assert_sums(by_weight, np.minimum(x.astype(float), 0), weight, ulp=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["swiglu_backward", "geglu_backward"])
def test_both_operands_at_once(name, dtype):
    rng = np.random.default_rng(1)
    inputs = [rng.uniform(0, 3, shape).astype(dtype) for shape in ((400, 300), (400, 1), (300,))]
    terms = reference.elementwise(name, *np.broadcast_arrays(*inputs)).value
    for got, each, operand in zip(getattr(fastact, name)(*inputs), terms, inputs[1:], strict=True):
        assert_sums(got, each, operand.shape, ulp=8)


@pytest.mark.parametrize("length", [3, 200_000])
def test_the_ends_of_the_range(length):
    grad = np.zeros((length, 6))
    grad[0], grad[-1] = (
        [np.inf, np.inf, np.nan, 1.7e308, 5e-324, 0],
        [1, -np.inf, 1, -1e308, 5e-324, 0],
    )
    assert_array_equal(
        fastact.prelu_backward(grad, -1.0, np.ones(6))[1],
        [-np.inf, np.nan, np.nan, 1e308 - 1.7e308, -1e-323, 0],
    )


def test_no_terms():
    by_x, by_weight = fastact.prelu_backward(1.0, np.ones((0, 3)), np.ones(3))
    assert by_x.shape == (0, 3) and by_weight.tolist() == [0, 0, 0]


@pytest.mark.parametrize("shift", [0, 1])
def test_out_may_overlap_the_inputs(shift):
    memory, weight = np.random.default_rng(2).normal(size=(301, 400)), np.full(400, 0.25)
    x = memory[:300]
    wanted = np.where(x > 0, x, 0.25 * x), (x * np.minimum(x, 0)).sum(0)
    outs = memory[shift : shift + 300], weight
    fastact.prelu_backward(x, x, weight, out=outs)
    for pair in zip(outs, wanted, strict=True):
        assert_allclose(*pair, rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("weight", [(), (2, 1), (1 << 22,)])
def test_no_temporary_of_the_inputs_size(weight, dtype):
    x, weight = np.ones((2, 1 << 22), dtype), np.ones(weight, dtype)
    outs = x, np.empty_like(weight)
    tracemalloc.start()
    fastact.prelu_backward(x, x, weight, out=outs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


@pytest.mark.parametrize("lazy", [False, True])
def test_masked_and_dask_arrays(lazy):
    x = np.ma.array(np.full((200_000, 3), -0.1), mask=False)
    x[::2, 1] = x[:, 2] = np.ma.masked
    x = pytest.importorskip("dask.array").from_array(x, (3000, 2)) if lazy else x
    by_weight = fastact.prelu_backward(1.0, x, np.ones(3))[1]
    by_weight = by_weight.compute() if lazy else by_weight
    assert by_weight.mask.tolist() == [False, False, True]
    assert_allclose(by_weight.compressed(), [-2e4, -1e4], rtol=1e-15)


def test_in_autograd():
    torch = pytest.importorskip("torch")
    x = torch.full((200_000, 2), -0.1, dtype=torch.float64)
    weight, bias = (torch.zeros(2, dtype=torch.float64, requires_grad=True) for _ in "ab")
    fastact.prelu(x, weight).sum().backward()
    assert_allclose(weight.grad, -2e4, rtol=1e-15)
    fastact.softmax(x, bias=bias)[:, 0].backward(x[:, 0])
    assert_allclose(bias.grad, [-5e3, 5e3], rtol=1e-15)


def test_masked_arrays_have_no_array_of_terms():
    x = np.ma.array(np.full((1 << 20, 4), -0.5), mask=False)
    x[::2] = np.ma.masked
    x.data[::2] = np.nan
    fastact.prelu_backward(1.0, x[:2], np.ones(4))
    tracemalloc.start()
    by_x, by_weight = fastact.prelu_backward(1.0, x, np.ones(4))
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - kept < x.nbytes / 4
    assert by_weight.tolist() == [-(1 << 18)] * 4 and not by_x.data[::2].any()

"""`dtype=` on the elementwise forward functions: as if the data had been converted first."""

import pickle
import tracemalloc

import ml_dtypes
import numba
import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact._catalogue import KERNELS

from . import calls

FORWARD = [name for name in calls.ELEMENTWISE if KERNELS[name].role == "forward"]
OWN = fastact.activation(lambda x, a=2.0: a * fastact.tanh(x))


@pytest.mark.parametrize("dtype", calls.FLOATS)
@pytest.mark.parametrize("name", FORWARD)
def test_every_function(name, dtype):
    count = len(KERNELS[name].data)
    for given in calls.FLOATS:
        inputs = calls.operands(name, (3, 50), given)
        rounded = [x.astype(dtype) for x in inputs[:count]]
        got = calls.public(name)(*inputs, dtype=dtype)
        calls.assert_elementwise(got, name, *rounded, *inputs[count:])


@pytest.mark.parametrize(
    "function", [fastact.glu, fastact.swish, fastact.get("gelu_tanh"), fastact.math.exp, OWN]
)
def test_functions_outside_the_catalogue(function):
    x = calls.values((3, 8), np.float64)
    assert_same_bits(function(x, dtype="float32"), function(x.astype(np.float32)))


def test_input_forms():
    assert type(fastact.sigmoid(1, dtype=np.float32)) is np.float32
    assert fastact.relu([1, 2], dtype=ml_dtypes.bfloat16).dtype == ml_dtypes.bfloat16
    assert fastact.relu(np.float32([1]), dtype=float).dtype == np.float64
    assert fastact.relu([1.0], dtype=np.dtype("f4").newbyteorder()).dtype == np.float32
    x, out = calls.values(9, np.float64), np.empty(9)
    assert fastact.tanh(x, dtype=np.float32, out=out) is out
    assert_same_bits(out, fastact.tanh(x.astype(np.float32)).astype(np.float64))


@pytest.mark.parametrize("dtype", [int, bool, complex, object, "nonsense", 3, [1], np.ones(2)])
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match="dtype must be"):
        fastact.sigmoid(np.ones(3), dtype=dtype)


@pytest.mark.parametrize("size", [1, 50_000])
@pytest.mark.parametrize("bad", [1e-60, 1e60, np.nan])
def test_parameters_are_checked_in_that_type(size, bad):
    beta = np.append(np.ones(size), bad)
    with pytest.raises(ValueError, match="beta must be positive and finite in float32"):
        fastact.softplus(1.0, beta, dtype=np.float32)


def test_nothing_is_converted_whole():
    x, out = np.ones(1 << 20), np.empty(1 << 20, np.float32)
    fastact.softplus(x, x, dtype=np.float32, out=out)
    tracemalloc.start()
    fastact.softplus(x, x, dtype=np.float32, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 4


@pytest.mark.parametrize("function", [fastact.gelu, fastact.glu, OWN])
def test_other_libraries(function):
    da, torch = pytest.importorskip("dask.array"), pytest.importorskip("torch")
    x = calls.values((4, 6), np.float64)
    wanted = function(x.astype(np.float32))
    lazy = pickle.loads(pickle.dumps(function(da.from_array(x, 2), dtype=np.float32)))
    assert lazy.dtype == np.float32
    assert_same_bits(lazy.compute(), wanted)
    assert_same_bits(function(np.ma.array(x), dtype=np.float32).data, wanted)
    tensor = torch.tensor(x, requires_grad=True)
    result = function(tensor, dtype=np.float32)
    assert_same_bits(result.detach().numpy(), wanted)
    (plain,) = torch.autograd.grad(function(tensor).sum(), tensor)
    torch.testing.assert_close(
        torch.autograd.grad(result.sum(), tensor)[0], plain, atol=1e-5, rtol=0
    )


def test_not_inside_an_activation():
    with pytest.raises(TypeError, match="dtype cannot be used inside"):
        fastact.activation(lambda x: fastact.tanh(x, dtype=np.float32))


def test_in_jitted_code():
    def run(x, like):
        number = np.full(1, fastact.tanh(x[0], dtype=np.float32))
        return number, OWN(x, dtype=like.dtype), fastact.elu(x, dtype="float64")

    inputs = calls.values(9, np.float64), np.ones(1, np.float32)
    for pair in zip(numba.njit(run)(*inputs), run(*inputs), strict=True):
        assert_same_bits(*pair)
    with pytest.raises(numba.TypingError, match="16-bit"):
        numba.njit(lambda x: fastact.tanh(x, dtype="float16"))(1.0)


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "layer_norm", "rms_norm"])
def test_a_large_unaligned_array_that_has_the_dtype(name):
    x = np.zeros(200, [("id", "u1"), ("values", "f4", 384)])["values"]
    x[...] = np.random.default_rng(0).normal(size=x.shape)
    function = getattr(fastact, name)
    np.testing.assert_array_equal(function(x, axis=1, dtype="f4"), function(x.copy(), axis=1))

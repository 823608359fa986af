"""The bare ufuncs, with everything that NumPy lets one do to a ufunc."""

import contextlib
import functools
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastact
from fastact import ufuncs
from fastact._calls.operation import OPERATIONS
from fastact._catalogue import KERNELS

from . import calls
from .calls import ELEMENTWISE, FLOATS, SIGNATURES, operands, values


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_each_kernel_is_a_ufunc_that_pickles(name):
    ufunc, inputs = getattr(ufuncs, name), operands(name, (3, 5))
    assert type(ufunc) is np.ufunc
    assert (ufunc.__name__, ufunc.nin, ufunc.nout) == (name, len(inputs), KERNELS[name].outputs)
    calls.assert_elementwise(ufunc(*inputs), name, *inputs)
    assert pickle.loads(pickle.dumps(ufunc)) is ufunc
    assert name in dir(ufuncs)


def test_public_functions_pickle():
    for module in (fastact, fastact.special):
        for function in filter(callable, (getattr(module, name) for name in module.__all__)):
            assert pickle.loads(pickle.dumps(function)) is function


def test_aliases_and_absent_names():
    assert ufuncs.swish_grad is ufuncs.silu_grad
    for name in ("glu", "softmax"):
        with pytest.raises(AttributeError, match=name):
            getattr(ufuncs, name)


@pytest.mark.parametrize("name", SIGNATURES)
def test_where_leaves_the_other_elements(name):
    inputs, mask = operands(name, (300,)), values(300, seed=7) > -1
    outs = tuple(np.full(300, 7, np.float32) for _ in range(KERNELS[name].outputs))
    getattr(ufuncs, name)(*inputs, out=outs, where=mask)
    assert all((out[~mask] == 7).all() for out in outs)
    kept = tuple(out[mask] for out in outs)
    calls.assert_elementwise(kept if kept[1:] else kept[0], name, *(x[mask] for x in inputs))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("name", ["sigmoid", "elu", "swiglu_backward"])
def test_dtype_chooses_the_precision(name, dtype):
    inputs = operands(name, (40,), np.float16)
    got = getattr(ufuncs, name)(*(x.astype(np.float32) for x in inputs), dtype=dtype)
    calls.assert_elementwise(got, name, *(x.astype(dtype) for x in inputs))


@pytest.mark.parametrize("dtype", [*FLOATS, np.bool_, np.int8, np.uint16, np.int64])
def test_the_dtype_rules_are_those_of_the_public_functions(dtype):
    x, wanted = np.ones(3, dtype), dtype if dtype in FLOATS else np.float64
    assert ufuncs.sigmoid(x).dtype == ufuncs.swiglu(x, 2).dtype == wanted
    for slope in (0.1, 1, np.float64(0.1), np.ones(3, np.int8)):
        assert ufuncs.leaky_relu(x, slope).dtype == wanted


@pytest.mark.parametrize("dtype", [complex, np.longdouble, object, str])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(TypeError, match="does not take"):
        ufuncs.sigmoid(np.ones(3, dtype))


def leaky(x, slope):
    return np.where(x > 0, x, x * slope)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_reduce_and_accumulate_go_in_order(axis, dtype):
    x = (1 + values((150, 150)) / 20).astype(dtype)
    x[0], x[:, 0] = -1, -1
    steps = np.stack(list(itertools.accumulate(np.moveaxis(x, axis, 0), leaky)), axis)
    assert_array_equal(ufuncs.leaky_relu.accumulate(x, axis), steps, strict=True)
    assert_array_equal(ufuncs.leaky_relu.reduce(x, axis), steps.take(-1, axis), strict=True)


def test_reduce_of_integers_and_of_slices():
    assert_array_equal(ufuncs.leaky_relu.reduce(np.int8([-100, 2, 3])), -600.0, strict=True)
    x = np.float32([-1, 2, 3, -4, 5])
    wanted = [functools.reduce(leaky, part) for part in (x[:3], x[3:])]
    assert_array_equal(ufuncs.leaky_relu.reduceat(x, [0, 3]), wanted)


def test_outer_and_at():
    x, slopes = values(5), values(3, seed=1)
    assert_array_equal(ufuncs.leaky_relu.outer(x, slopes), leaky(x[:, None], slopes))
    x = np.float32([-1, -1, -1])
    ufuncs.leaky_relu.at(x, [0, 0, 2], np.float32(2))
    assert_array_equal(x, [-4, -1, -2])


@pytest.mark.parametrize("size", [100, 1_000_000])
@pytest.mark.parametrize("shift", [1, 3, 64])
def test_an_input_just_ahead_of_the_output(shift, size):
    """NumPy hands this overlap to the loop uncopied."""
    memory = values(size + shift)
    wanted = np.maximum(memory[shift:], 0)
    assert_array_equal(ufuncs.relu(memory[shift:], out=memory[:size]), wanted)


@pytest.mark.parametrize("signature", [(None, "d", None), ("d", None, None), (None, None, "e")])
@pytest.mark.parametrize("name", ["leaky_relu", "swiglu"])
def test_a_signature_has_no_say_in_later_calls(name, signature):
    def fresh():
        """A ufunc that has resolved no types yet."""
        return OPERATIONS[name].make_ufunc()

    pairs = list(itertools.product([np.ones(2, dtype) for dtype in "efdb"], repeat=2))
    used = fresh()
    for pair in pairs:
        with contextlib.suppress(TypeError):
            used(*pair, signature=signature)
    assert [used(*pair).dtype for pair in pairs] == [fresh()(*pair).dtype for pair in pairs]


@pytest.mark.parametrize("length", [5, 70, 1100, 40_001])
@pytest.mark.parametrize(
    ("source", "target"), [(np.s_[1:], np.s_[:-1]), (np.s_[::2], np.s_[:]), (np.s_[:-1], np.s_[1:])]
)
def test_out_may_lie_across_the_input(source, target, length):
    memory = values(length)
    x = memory[source]
    wanted, out = ufuncs.tanh(x.copy()), memory[target][: len(x)]
    assert_array_equal(ufuncs.tanh(x, out=out), wanted)

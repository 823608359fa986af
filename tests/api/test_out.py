"""`out=` in any layout and dtype, and sharing memory with an input."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import assert_same_bits

import fastact
from fastact._catalogue import KERNELS

from . import calls
from .calls import FLOATS, PER_ENTRY, SIGNATURES, operands, public, values
from .layouts import WRITABLE

#: Two square views of one buffer: the input and the output.
OVERLAPS = {
    "same": lambda a, b, c: (a, a[...]),
    "ahead": lambda a, b, c: (a, b),
    "behind": lambda a, b, c: (b, a),
    "a row ahead": lambda a, b, c: (a, c),
    "a row behind": lambda a, b, c: (c, a),
    "transposed": lambda a, b, c: (a, a.T),
    "reversed": lambda a, b, c: (a, a[::-1, ::-1]),
}


def overlapping(array, overlap):
    """Return a copy of a square array, and room that shares memory with it."""
    memory = np.zeros(array.size + len(array), array.dtype)
    views = (memory[start:][: array.size].reshape(array.shape) for start in (0, 1, len(array)))
    copy, out = OVERLAPS[overlap](*views)
    copy[...] = array
    return copy, out


@pytest.mark.parametrize("layout", WRITABLE)
def test_out_in_any_layout_is_filled_and_returned(layout):
    x = values((3, 50, 60))
    for name in SIGNATURES:
        inputs = operands(name, (50, 60))
        outs = tuple(WRITABLE[layout](x[0]) for _ in range(KERNELS[name].outputs))
        got = public(name)(*inputs, out=outs if len(outs) > 1 else outs[0])
        assert all(a is b for a, b in zip(got if len(outs) > 1 else [got], outs, strict=True))
        calls.assert_elementwise(np.array(got, np.float32), name, *inputs)
    for name in [*PER_ENTRY, "logsumexp"]:
        arguments = calls.row_arguments(name, x, 1)
        out = WRITABLE[layout](x if name in PER_ENTRY else x[:, 0])
        assert getattr(fastact, name)(**arguments, axis=1, out=out) is out
        calls.assert_rows(out.astype(np.float32), name, 1, arguments)


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize("name", SIGNATURES)
def test_elementwise_out_overlaps_each_input(name, overlap):
    for size in (7, 70):
        inputs = operands(name, (size, size))
        for k in range(len(inputs)):
            shared, out = overlapping(inputs[k], overlap)
            out = out if KERNELS[name].outputs == 1 else (out, np.empty_like(out))
            got = public(name)(*inputs[:k], shared, *inputs[k + 1 :], out=out)
            calls.assert_elementwise(got, name, *inputs)


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize("name", PER_ENTRY)
def test_row_out_overlaps_each_input(name, overlap):
    for size, axis in [(7, 1), (170, 0), (170, 1)]:
        arguments = calls.row_arguments(name, values((size, size)), axis)
        if "x" in arguments:
            arguments["bias"] = values((size, size), seed=5)
        for key in (key for key, array in arguments.items() if array.ndim == 2):
            shared, out = overlapping(arguments[key], overlap)
            getattr(fastact, name)(**{**arguments, key: shared}, axis=axis, out=out)
            calls.assert_rows(out, name, axis, arguments)


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_overlap_in_an_array_large_enough_for_threads(shift):
    memory = values(1_000_002)
    x, out = memory[1:-1], memory[1 + shift :][:1_000_000]
    wanted = np.where(x > 0, x, 3 * x)
    assert_array_equal(fastact.leaky_relu(x, 3.0, out=out), wanted)


@pytest.mark.parametrize("size", [7, 170])
def test_out_contains_a_broadcast_operand(size):
    x = values((size, size))
    out = x.copy()
    calls.assert_elementwise(fastact.prelu(out, out[0], out=out), "prelu", x, x[0])
    out = x.copy()
    fastact.softmax(out, bias=out[0], out=out)
    calls.assert_rows(out, "softmax", -1, {"x": x, "bias": x[0]})
    out = x.copy()
    fastact.logsumexp_backward(out[0], out, 1, out=out)
    calls.assert_rows(out, "logsumexp_backward", 1, {"x": x, "grad": x[0]})
    out = x.copy()
    calls.assert_rows(fastact.logsumexp(out, 1, out=out[-1]), "logsumexp", 1, {"x": x})


def test_a_pair_may_overwrite_its_operands_crosswise():
    inputs = operands("swiglu_backward", (100,))
    grad, gate, up = (x.copy() for x in inputs)
    fastact.swiglu_backward(grad, gate, up, out=(up, gate))
    calls.assert_elementwise((up, gate), "swiglu_backward", *inputs)


@pytest.mark.parametrize("up_shape", [(3, 4), (4,)])
def test_none_in_a_pair_is_allocated(up_shape):
    x, up, out = values((3, 4)), values(up_shape), np.empty((3, 4), np.float32)
    by_gate, by_up = fastact.swiglu_backward(x, x, up, out=(out, None))
    assert by_gate is out
    for got, wanted in zip((by_gate, by_up), fastact.swiglu_backward(x, x, up), strict=True):
        assert_same_bits(got, wanted)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("function", [fastact.sigmoid, fastact.softmax, fastact.identity])
def test_the_inputs_dtype_decides_and_the_result_is_cast_to_out(function, dtype):
    x = values((3, 5))
    assert_same_bits(function(x, out=np.empty(x.shape, dtype)), function(x).astype(dtype))


def test_inputs_broadcast_to_a_larger_out():
    assert_array_equal(fastact.relu([-1, 2], out=np.empty((2, 2))), [[0, 2], [0, 2]])


@pytest.mark.parametrize("function", [fastact.relu, fastact.softmax, fastact.logsumexp])
def test_a_0d_out_is_returned_as_an_array(function):
    out = np.zeros(())
    assert function(1.0, out=out) is out
    assert out == 1

"""Hypothesis draws shapes, strides, axes, masks, overlaps and special values, from a fixed seed.

It also draws constants from the modules that are loaded, so the cases vary with the tests selected.
"""

import math

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from reference import assert_same_bits

import fastact
from fastact._catalogue import KERNELS

from . import calls, layouts

SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 6e4, -6e4, -100.0, 1e-40]
#: Around the vector widths, and the lengths at which the loops change their way.
LENGTHS = [1, 2, 3, 7, 8, 15, 16, 17, 33, 47, 48, 63, 64, 81, 126, 127, 257, 4097]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def shapes(draw, least_axes=1, most_elements=13_000):
    shape = []
    for _ in range(draw(st.integers(least_axes, 4))):
        room = most_elements // math.prod(shape)
        shape.append(draw(st.sampled_from([n for n in LENGTHS if n <= room])))
    return tuple(draw(st.permutations(shape)))


@st.composite
def broadcastable(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :] if draw(st.booleans()) else shape
    return tuple(draw(st.sampled_from([n, 1])) for n in kept)


@st.composite
def arrays(draw, shape, dtype, special=()):
    array = calls.values(shape, dtype, seed=draw(st.integers(0, 99)))
    if special:
        places = st.integers(0, array.size - 1)
        for value in draw(st.lists(st.sampled_from(special), max_size=4)):
            array.flat[draw(places)] = value
    return array


@st.composite
def laid_out(draw, array):
    """The same values with drawn strides, and sometimes unaligned or byte-swapped."""
    if not array.ndim:
        return array
    order = draw(st.permutations(range(array.ndim)))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in order]
    view = layouts.stepped(array.transpose(order), steps, margin=draw(st.integers(0, 1)))
    last = draw(st.sampled_from([np.asarray] * 6 + [layouts.field, layouts.swapped]))
    return last(view).transpose(np.argsort(order))


@st.composite
def views(draw, memory, shape):
    """A view of this shape somewhere in a buffer of at least its size."""
    order = draw(st.permutations(range(len(shape))))
    start = draw(st.integers(0, memory.size - math.prod(shape)))
    strides = np.array(layouts.permuted(np.empty(shape, memory.dtype), order).strides)
    flips = (slice(None, None, draw(st.sampled_from([1, 1, -1]))) for _ in shape)
    return as_strided(memory[start:], shape, strides)[tuple(flips)]


def axes(shape):
    every = range(len(shape))
    several = st.lists(st.sampled_from(every), min_size=1, unique=True).map(sorted).map(tuple)
    return st.integers(-len(shape), len(shape) - 1) | several | st.none()


dtypes = st.sampled_from(calls.FLOATS[::-1])
SINGLE_RESULT = [name for name in calls.ELEMENTWISE if KERNELS[name].outputs == 1]


@seeded(400)
@given(st.data(), st.sampled_from(SINGLE_RESULT), shapes(least_axes=0), dtypes)
def test_elementwise_in_any_layout(data, name, shape, dtype):
    draw, count = data.draw, len(KERNELS[name].data)
    inputs = [draw(arrays(shape, dtype, SPECIAL))]
    for k in range(1, count + len(KERNELS[name].parameters)):
        inputs.append(calls.operands(name, draw(broadcastable(shape)), dtype)[k])
    if KERNELS[name].function.name == "prelu" and inputs[1].ndim == 1 < len(shape):
        inputs[1] = inputs[1][None]  # A 1-D weight that also fits axis 1 is refused.
    if name == "sigmoid_cross_entropy_backward":  # Logits and targets may not both be stretched.
        inputs[1] = calls.values(shape, dtype, seed=1)
    out = draw(st.none() | laid_out(np.zeros(shape, dtype)))
    got = calls.public(name)(*(draw(laid_out(x)) for x in inputs), out=out).astype(dtype)
    calls.assert_elementwise(got, name, *inputs)
    flat = (np.broadcast_to(x, shape).flatten() for x in inputs)
    assert_same_bits(got.ravel(), calls.public(name)(*flat))


@seeded(600)
@given(st.data(), st.sampled_from(calls.ROWS), shapes(), dtypes)
def test_rows_in_any_layout_with_any_options(data, name, shape, dtype):
    draw = data.draw
    axis = draw(axes(shape))
    forward = name in ("softmax", "log_softmax", "logsumexp")
    arguments = calls.row_arguments(name, draw(arrays(shape, dtype, SPECIAL * forward)), axis)
    if "x" in arguments:
        if draw(st.booleans()):
            least = draw(st.sampled_from([-3, 0, 3]))
            arguments["where"] = np.asarray(draw(arrays(draw(broadcastable(shape)), float)) > least)
        if draw(st.booleans()):
            arguments["bias"] = draw(arrays(draw(broadcastable(shape)), draw(dtypes)))
        if name == "logsumexp" and draw(st.booleans()):
            arguments["b"] = np.asarray(abs(draw(arrays(draw(broadcastable(shape)), dtype, [0]))))
    given = {key: draw(laid_out(np.asarray(array))) for key, array in arguments.items()}
    if "x" in arguments:
        given["temperature"] = arguments["temperature"] = draw(st.sampled_from([1.0, 0.5, 3.0]))
    if name in calls.PER_ENTRY:
        given["out"] = draw(st.none() | laid_out(np.zeros(shape, dtype)))
    got = getattr(fastact, name)(**given, axis=axis)
    calls.assert_rows(got.astype(dtype), name, axis, arguments)


@seeded(300)
@given(st.data(), shapes(), dtypes, st.sampled_from([0, 1, 5, 100]))
def test_everything_in_one_buffer(data, shape, dtype, slack):
    """The result is as if the inputs had been copied first."""
    draw = data.draw
    memory = draw(arrays(math.prod(shape) + slack, dtype))
    x, other = draw(views(memory, shape)), draw(views(memory, draw(broadcastable(shape)) or (1,)))
    out = draw(st.just(x) | views(memory, shape))
    x_before, other_before = x.copy(), other.copy()
    name = draw(st.sampled_from(["leaky_relu", "swiglu", "softmax", "log_softmax_backward"]))
    if name in KERNELS:
        calls.public(name)(x, other, out=out)
        calls.assert_elementwise(out, name, x_before, other_before)
    else:
        key, axis = "bias" if name == "softmax" else "grad", draw(axes(shape))
        getattr(fastact, name)(x=x, axis=axis, out=out, **{key: other})
        calls.assert_rows(out, name, axis, {"x": x_before, key: other_before})

"""Random layouts and options: C, threads, in place and Python's steps give the same bits."""

import math

import numpy as np
import pytest
from reference import assert_same_bits

import fastact
from fastact._calls.norm_call import in_engine
from fastact._calls.row_call import RowCall
from fastact._catalogue import ROW_KERNELS

from .calls import FLOATS, values
from .layouts import permuted, stepped

LENGTHS = [1, 2, 3, 5, 8, 9, 17, 33, 40, 64, 65, 129, 200, 700, 5000, 13_000, 30_000, 140_000]


def laid_out(array, rng):
    if not array.ndim:
        return array
    if rng.random() < 0.3:
        return permuted(array, rng.permutation(array.ndim))
    order = rng.permutation(array.ndim) if rng.random() < 0.4 else np.arange(array.ndim)
    steps = rng.choice([1, 1, 1, 1, 2, -1], array.ndim)
    return stepped(array.transpose(order), steps, rng.choice([0, 0, 1])).transpose(order.argsort())


def draw_call(kernel, rng):
    """Return the arrays, and the other arguments."""
    shape, most = (math.inf,), rng.choice([60_000, 600_000], p=[0.9, 0.1])
    while math.prod(shape) > most:
        shape = tuple(rng.choice(LENGTHS, rng.integers(1, 5)).tolist())
    axes = tuple(rng.permutation(len(shape))[: rng.choice([1, 1, 1, 2, 3])].tolist())
    per_row = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
    rows = tuple(n for axis, n in enumerate(shape) if axis not in axes)
    dtype = FLOATS[rng.choice(4, p=[0.1, 0.1, 0.4, 0.4])]

    def some_of(lengths):
        return tuple(n if rng.random() < 0.6 else 1 for n in lengths)

    def normal(lengths, mean=0):
        return np.asarray(rng.normal(mean, 3, lengths)).astype(dtype)

    draws = {
        "x": lambda: normal(
            shape, rng.choice([0, 1e4, -3e4], some_of(shape)) * (rng.random() < 0.2)
        ),
        "y": lambda: -np.abs(normal(shape)),
        "grad": lambda: normal(shape),
        "row_grad": lambda: normal(rows),
        "labels": lambda: rng.integers(math.prod(shape) // math.prod(rows), size=rows),
        "where": lambda: rng.random(some_of(shape)) < 0.7,
        "bias": lambda: normal(some_of(shape)),
        "b": lambda: normal(some_of(shape)),
        "temperature": lambda: rng.random(some_of(per_row)) + 0.3,
    }
    arrays = {
        name: np.asarray(draws.get(name if name == "y" else operand)())
        for name, operand in kernel.arrays.items()
        if operand in kernel.needs or rng.random() < 0.3
    }
    options = {"axis": axes}
    if kernel.function.learns:
        options["eps"] = 0.01
    elif "bias" in kernel.arrays and rng.random() < 0.2:
        options["scale"] = -0.7
    if len(kernel.results) > 1 and rng.random() < 0.3:
        options["return_sign" if "sign" in kernel.results else "return_logsumexp"] = True
    return arrays, options


def assert_same(got, wanted, context):
    got, wanted = (each if isinstance(each, tuple) else (each,) for each in (got, wanted))
    for ours, theirs in zip(got, wanted, strict=True):
        assert_same_bits(np.reshape(ours, np.shape(theirs)), theirs, context)


@pytest.mark.usefixtures("restored_threads")
@pytest.mark.parametrize("name", [name for name in ROW_KERNELS if hasattr(fastact, name)])
def test_every_way_gives_the_same_bits(name):
    kernel, function = ROW_KERNELS[name], getattr(fastact, name)
    for seed in range(60):
        rng = np.random.default_rng([kernel.code, seed])
        arrays, options = draw_call(kernel, rng)
        views = {key: laid_out(array, rng) for key, array in arrays.items()}
        fastact.set_num_threads(1)
        wanted = function(**views, **options)
        # A norm's further gradients are sums over the rows, whose order follows the layout.
        own = wanted[0] if kernel.function.learns and isinstance(wanted, tuple) else wanted
        if len(options["axis"]) == 1:
            got = function(**arrays, **options)
            assert_same(got if own is wanted else got[0], own, f"contiguous, seed {seed}")
        call = (in_engine if kernel.function.learns else RowCall)(kernel, views | options)
        assert_same(tuple(call._run_in_steps(None)), own, f"in steps, seed {seed}")

        fastact.set_num_threads(3)
        if kernel.results[0] == "out":
            x = next(iter(views.values()))
            alike = [a for a in views.values() if (a.shape, a.dtype) == (x.shape, x.dtype)]
            fresh = laid_out(np.zeros_like(x), rng)
            options["out"] = alike[rng.integers(len(alike))] if rng.random() < 0.4 else fresh
        assert_same(function(**views, **options), wanted, f"threads and out, seed {seed}")


@pytest.mark.parametrize("shape", [(3, 65, 33), (3, 129, 65)])
def test_two_axes_of_rows_that_each_leave_one_over(shape):
    x, grad = (np.asfortranarray(np.moveaxis(values(shape, seed=k), 0, 1)) for k in (0, 1))
    x, grad = np.moveaxis(x, 1, 0), np.moveaxis(grad, 1, 0)
    out = np.full(shape, np.nan, np.float32)[:, ::-1]
    wanted = fastact.softmax_backward(grad.copy(), x.copy(), 0)
    assert_same_bits(fastact.softmax_backward(grad, x, 0, out=out), wanted)

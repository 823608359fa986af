"""Every public array function behind one interface, with what the reference says it returns."""

import functools

import ml_dtypes
import numpy as np
import reference

import fastact
from fastact._catalogue import KERNELS

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
ELEMENTWISE = [name for name in KERNELS if not name.startswith("_")]
#: One kernel for each arrangement of data, parameters and outputs.
SIGNATURES = [
    "sigmoid",
    "gelu_tanh_grad",
    "leaky_relu",
    "softplus",
    "tanh_backward",
    "elu_backward",
    "swiglu",
    "geglu_backward",
    "prelu_backward",
    "sigmoid_cross_entropy_backward",
]
#: The row functions with a result for each entry, and then those with one for each row.
PER_ENTRY = [
    "softmax",
    "log_softmax",
    "softmax_backward",
    "log_softmax_backward",
    "logsumexp_backward",
    "softmax_cross_entropy_backward",
    "softmax_backward_from_output",
    "log_softmax_backward_from_output",
]
ROWS = [*PER_ENTRY, "logsumexp", "softmax_cross_entropy"]


def values(shape, dtype=np.float32, seed=0):
    """Ordinary numbers of both signs."""
    return np.random.default_rng(seed).normal(0, 2, shape).astype(dtype)


def public(name):
    """The public function that runs a kernel."""
    for family in ("gelu", "geglu"):
        if name.startswith(f"{family}_tanh"):
            function = getattr(fastact, name.replace("_tanh", ""))
            return functools.partial(function, approximate="tanh")
    return getattr(fastact, name)


def operands(name, shape, dtype=np.float32):
    """Arrays for a kernel's data, and then positive ones for its parameters."""
    kernel = KERNELS[name]
    data = [values(shape, dtype, seed) for seed in range(len(kernel.data))]
    if name.startswith("sigmoid_cross_entropy"):
        data[-1] = np.asarray(data[-1] > 0).astype(dtype)
    parameter = np.asarray(0.5 + np.random.default_rng(9).random(shape)).astype(dtype)
    return data + [parameter.copy() for _ in kernel.parameters]


def assert_elementwise(got, name, *inputs):
    """Hold a result, or a pair, to the reference. The first input has the result's dtype."""
    got = np.stack(got) if isinstance(got, tuple) else np.asarray(got)
    assert got.dtype == inputs[0].dtype
    reference.assert_keeps(got, reference.elementwise(name, *np.broadcast_arrays(*inputs)))


def row_arguments(name, x, axis):
    """The leading arguments of a row function, by name, around the given x."""
    rows = np.zeros(x.shape).sum(axis).shape
    arguments = {}
    if "backward" in name:
        whole = not name.startswith(("logsumexp", "softmax_cross_entropy"))
        arguments["grad"] = values(x.shape if whole else rows, x.dtype, seed=1)
    if "cross_entropy" in name:
        length = x.size // max(1, np.prod(rows, dtype=int))
        labels = np.random.default_rng(2).integers(max(1, length), size=rows)
        return {**arguments, "logits": x, "labels": labels}
    if name.endswith("from_output"):
        forward = reference.rows(name.partition("_backward")[0], x, axis)
        return {**arguments, "y": forward.value.astype(np.float64).astype(x.dtype, "C")}
    return {**arguments, "x": x}


def assert_rows(got, name, axis, arguments):
    arguments = dict(arguments)
    x = arguments.pop(next(key for key in ("x", "logits", "y") if key in arguments))
    if name.endswith("from_output"):
        promise = reference.rows_from_output(name, y=x, axis=axis, **arguments)
    else:
        promise = reference.rows(name, x, axis, **arguments)
    assert got.dtype == x.dtype
    reference.assert_keeps(got, promise)

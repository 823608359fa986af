"""The row functions make no NumPy temporary of the input's size, whatever the layout."""

import tracemalloc

import numpy as np
import pytest

import fastact

from . import calls
from .layouts import read_only

CAUSAL = np.tri(256, dtype=bool)

#: The shape, the view taken of it, the axis and the options.
CASES = {
    "short rows": ((1 << 15, 32), None, -1, {}),
    "odd rows": ((1000, 1001), None, -1, {}),
    "vocabulary": ((20, 50_257), None, -1, {}),
    "one row": ((1 << 20,), None, -1, {}),
    "first axis": ((1000, 1000), None, 0, {}),
    "middle axis": ((4, 21, 128, 128), None, 1, {}),
    "two axes": ((64, 128, 128), None, (0, 2), {}),
    "fortran": ((1000, 1000), np.asfortranarray, -1, {}),
    "transposed": ((64, 128, 128), lambda x: x.transpose(1, 2, 0), -1, {}),
    "sliced": ((1000, 2000), lambda x: x[::-1, 1::2], -1, {}),
    "sliced, every axis": ((1000, 2000), lambda x: x[:, :1000], None, {}),
    "read-only": ((1000, 1000), read_only, -1, {}),
    "causal mask": ((16, 256, 256), None, -1, {"where": CAUSAL, "temperature": 8.0}),
    "bias along": ((1000, 1000), None, -1, {"bias": np.ones(1000)}),
    "bias across": ((1000, 1000), None, -1, {"bias": np.ones((1000, 1))}),
    "expanded bias": ((1000, 1000), None, -1, {"bias": np.broadcast_to(1.0, (1000, 1000))}),
}


def extra_bytes(function, *args, **kwargs):
    """The most memory held during a call, beyond its result."""
    function(*args, **kwargs)  # It may import or compile.
    tracemalloc.start()
    try:
        result = function(*args, **kwargs)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "out" in kwargs or kept >= result.nbytes
    return peak - kept


def test_the_measure_sees_a_temporary():
    x = np.ones(1 << 20)
    assert extra_bytes(lambda: np.exp(x).sum()) >= x.nbytes


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_row_layouts(case, dtype):
    shape, view, axis, options = CASES[case]
    x = (view or np.asarray)(np.ones(shape, dtype))
    for function in (fastact.softmax, fastact.log_softmax, fastact.logsumexp):
        assert extra_bytes(function, x, axis, **options) < x.nbytes / 20
    assert extra_bytes(fastact.softmax_backward, x, x, axis, **options) < x.nbytes / 20
    if x.flags.writeable:
        assert extra_bytes(fastact.softmax, x, axis, **options, out=x[...]) < x.nbytes / 20


@pytest.mark.parametrize("axis", [0, 1])
def test_cross_entropy(axis):
    logits, labels = np.ones((1000, 1000), np.float32), np.arange(1000)
    assert extra_bytes(fastact.softmax_cross_entropy, logits, labels, axis) < logits.nbytes / 20
    backward = fastact.softmax_cross_entropy_backward
    assert extra_bytes(backward, 1.0, logits, labels, axis, out=logits) < logits.nbytes / 20


@pytest.mark.parametrize("dtype", [*calls.FLOATS, np.int32, ">f4"])
def test_elementwise_functions_convert_by_blocks(dtype):
    x = np.ones((1000, 2000), dtype)
    assert extra_bytes(fastact.leaky_relu, x, np.ones(2000)) < x.nbytes / 20
    assert extra_bytes(fastact.glu, x) < x.nbytes / 20

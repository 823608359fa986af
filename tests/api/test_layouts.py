"""Any strides, order, byte order and alignment give the right values, in the input's order."""

import numpy as np
import pytest
from reference import assert_same_bits

import fastact

from . import calls
from .calls import PER_ENTRY, ROWS, SIGNATURES, operands, public, values
from .layouts import LAYOUTS, memory_order

#: Short runs go through NumPy's buffers, and long ones straight to the kernel.
SHAPES = [(3, 4, 5), (2, 50, 67)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", SIGNATURES)
def test_elementwise(name, layout):
    for shape, dtype in zip(SHAPES * 2, calls.FLOATS, strict=True):
        inputs = operands(name, shape, dtype)
        laid_out = [LAYOUTS[layout](x) for x in inputs]
        got = public(name)(*laid_out)
        calls.assert_elementwise(got, name, *inputs)
        assert_same_bits(got, public(name)(*inputs))
        for result in got if isinstance(got, tuple) else [got]:
            assert memory_order(result) == memory_order(laid_out[0])
        assert_same_bits(public(name)(inputs[0], *laid_out[1:]), got)
        for after, before in zip(laid_out, inputs, strict=True):
            assert_same_bits(after.astype(dtype), before)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ROWS)
def test_rows(name, layout):
    for shape, axis in [((3, 4, 5), 0), ((2, 170, 17), 1), ((2, 3, 170), 2), ((3, 4, 60), (0, 2))]:
        arguments = calls.row_arguments(name, values(shape), axis)
        laid_out = {key: LAYOUTS[layout](array) for key, array in arguments.items()}
        got = getattr(fastact, name)(**laid_out, axis=axis)
        calls.assert_rows(got, name, axis, arguments)
        model = LAYOUTS[layout](values(shape))
        assert memory_order(got) == memory_order(model if name in PER_ENTRY else model.sum(axis))
        for key, before in arguments.items():
            assert_same_bits(laid_out[key].astype(before.dtype), before)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_where_bias_and_b_in_another_layout_than_x(layout):
    x, bias, b = (values((3, 170), seed=seed) for seed in range(3))
    options = {"where": x < 2, "bias": bias, "b": np.abs(b)}
    for axis in (0, 1):
        got = fastact.logsumexp(x, axis, **{k: LAYOUTS[layout](v) for k, v in options.items()})
        calls.assert_rows(got, "logsumexp", axis, {"x": x, **options})


@pytest.mark.parametrize("shape", [(4, 5), (60, 100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_broadcast_view_gives_a_c_ordered_result_as_a_ufunc_does(shape, axis):
    x = np.broadcast_to(values(shape).take([0], axis), shape)
    for name in ("softmax", "log_softmax"):
        got = getattr(fastact, name)(x)
        calls.assert_rows(got, name, -1, {"x": x})
        assert got.strides == np.tanh(x).strides
    assert fastact.glu_backward(1.0, x, 0).strides == np.tanh(x).strides
    calls.assert_elementwise(fastact.sigmoid(x), "sigmoid", x)
    assert fastact.sigmoid(x).strides == np.tanh(x).strides


def test_overlapping_windows():
    x = np.lib.stride_tricks.sliding_window_view(values(200), 170)
    calls.assert_elementwise(fastact.tanh(x), "tanh", x)
    for axis in (0, 1, None):
        calls.assert_rows(fastact.softmax(x, axis), "softmax", axis, {"x": x})


@pytest.mark.parametrize("offset", [0, 1])
def test_memory_mapped_files(tmp_path, offset):
    x, path = values((20, 170)), tmp_path / "x.bin"
    path.write_bytes(bytes(offset) + x.tobytes())

    def mapped(mode):
        return np.memmap(path, x.dtype, mode, offset, x.shape)

    calls.assert_elementwise(fastact.sigmoid(mapped("r")), "sigmoid", x)
    calls.assert_rows(fastact.logsumexp(mapped("r"), 0), "logsumexp", 0, {"x": x})
    file = mapped("r+")
    assert fastact.relu(file, out=file) is file
    assert fastact.softmax(file, out=file) is file
    file.flush()
    stored = np.frombuffer(path.read_bytes()[offset:], x.dtype).reshape(x.shape)
    calls.assert_rows(stored, "softmax", -1, {"x": np.maximum(x, 0)})

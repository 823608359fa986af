"""The C table, called through cffi with the declarations of fastact.h itself."""

import ctypes
import re
from pathlib import Path

import cffi
import ml_dtypes
import numpy as np
import pytest
import reference
import scipy.special

import fastact
from fastact._calls.operation import OPERATIONS
from fastact._catalogue import KERNELS

HEADER = (Path(fastact.get_include()) / "fastact.h").read_text()
ffi = cffi.FFI()
ffi.cdef(HEADER[HEADER.index("typedef enum") : HEADER.index("#ifdef Py_PYTHON_H")])
_open = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_pointer = _open(("PyCapsule_GetPointer", ctypes.pythonapi))
api = ffi.cast("fastact_api *", _pointer(fastact._c_api(), b"fastact_api"))

DTYPES = [np.dtype(t) for t in (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)]
FUNCTIONS = ffi.typeof("fastact_row_function").relements
STATUSES = ffi.typeof("fastact_status").elements


def address(array):
    return ffi.cast("void *", array.ctypes.data)


def status_of(code):
    return STATUSES[code].removeprefix("FASTACT_")


def apply(name, inputs, outputs, dtype=None, count=None):
    given = [[(address(a), a.strides[0]) for a in arrays] for arrays in (inputs, outputs)]
    dtype = DTYPES.index(outputs[0].dtype) if dtype is None else dtype
    kernel, count = api.find(name.encode()), len(outputs[0]) if count is None else count
    return status_of(api.apply(kernel, dtype, count, given[0], len(inputs), given[1], len(outputs)))


def rows(
    name, x, axes=2, temperature=1.0, fields=(), dense=False, scale=1.0, options=None, **operands
):
    """Operands have x's number of axes. `dense` leaves their strides out.

    With `options`, a scale or temperatures, the call goes through `rows_with`.
    """
    keep = [ffi.new("ptrdiff_t[]", x.shape)]
    call = {"dtype": DTYPES.index(x.dtype), "ndim": x.ndim, "shape": keep[0], "axes": axes}
    for operand, array in (operands | {"x": x}).items():
        strides = [0 if n == 1 else s for n, s in zip(array.shape, array.strides, strict=True)]
        keep.append(ffi.NULL if dense else ffi.new("ptrdiff_t[]", strides))
        call[operand] = (address(array), keep[-1])
    extra = {key: call.pop(key) for key in ["temperatures"] if key in call}
    call = ffi.new("fastact_row_call *", call | {"temperature": temperature} | dict(fields))
    function = FUNCTIONS.get(f"FASTACT_{name.upper()}", 99)
    if options is None and not extra and scale == 1:
        return status_of(api.rows(function, call))
    extra |= {"size": ffi.sizeof("fastact_row_options"), "scale": scale, **(options or {})}
    return status_of(api.rows_with(function, call, ffi.new("fastact_row_options *", extra)))


def working(dtype):
    return np.float64 if dtype == np.float64 else np.float32


def test_the_pxd_declares_every_name_of_the_header():
    code = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.DOTALL)
    pxd = (Path(fastact.__file__).parent / "__init__.pxd").read_text()
    names = [set(re.findall(r"\bfastact_\w+|(?<=\(\*)\w+", text, re.I)) for text in (code, pxd)]
    assert names[0] ^ names[1] == {"FASTACT_H", "fastact_get_api"}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_kernel_matches_its_ufunc(dtype):
    rng = np.random.default_rng(0)
    for name, kernel in KERNELS.items():
        data = [rng.uniform(0.1, 0.9, 200).astype(dtype)[::-2] for _ in kernel.data]
        parameters = [rng.uniform(0.5, 2, 100).astype(working(dtype)) for _ in kernel.parameters]
        outputs = [np.zeros(100, dtype) for _ in range(kernel.outputs)]
        assert apply(name, data + parameters, outputs) == "OK"
        wanted = OPERATIONS[name].ufunc(*data, *parameters)
        assert np.array(outputs).tobytes() == np.array(wanted).tobytes(), name


def test_map_in_place_and_never_on_numba(monkeypatch):
    monkeypatch.setitem(fastact._backends.extension.exports, "compile", pytest.fail)
    x = np.linspace(-20, 20, 100_001)
    wanted = x / (1 + np.abs(x))
    with fastact.use_backend("numba"):
        assert api.map(api.find(b"softsign"), 1, x.size, address(x), address(x)) == 0
        total = np.zeros((1, 1))
        assert rows("logsumexp", x[None], result=total) == "OK"
    np.testing.assert_allclose(x, wanted, rtol=1e-15)
    np.testing.assert_allclose(total, scipy.special.logsumexp(wanted), rtol=1e-15)


def test_bad_elementwise_calls_write_nothing():
    memory = np.full(40, 7.0)
    x, out = memory[:10], memory[20:30]
    misaligned = memory.view(np.uint8)[1:81].view(np.float64)

    def strided(array, stride):
        return np.lib.stride_tricks.as_strided(array, strides=(stride,))

    calls = {
        "BAD_ARGUMENT": [
            apply("sigmod", [x], [out]),
            apply("sigmoid", [x], [out], dtype=4),
            apply("sigmoid", [x, x], [out]),
            apply("elu", [x], [out]),
            apply("swiglu_backward", [x, x, x], [out]),
            status_of(api.map(api.find(ffi.NULL), 1, 10, address(x), address(out))),
            status_of(api.map(api.find(b"relu"), 1, 10, ffi.NULL, address(out))),
        ],
        "BAD_LAYOUT": [
            apply("sigmoid", [misaligned], [out]),
            apply("sigmoid", [strided(x, 4)], [out]),
            apply("sigmoid", [x], [out], count=2**62),
            apply("sigmoid", [x], [out], count=2**64 - 1),
        ],
        "BAD_VALUE": [
            apply("softplus", [x, np.array([1.0] * 9 + [bad])], [out])
            for bad in (0, -0.0, -1, np.inf, np.nan)
        ]
        + [apply("soft_shrink", [x, np.full(10, bad)], [out]) for bad in (-5e-324, np.inf)],
        "OVERLAP": [
            apply("sigmoid", [x], [memory[9:19]]),
            apply("sigmoid", [x], [x[::-1]]),
            apply("sigmoid", [x], [strided(out, 0)]),
            apply("elu", [x, strided(out, 0)], [out]),
            apply("swiglu_backward", [x, x, x], [out, out]),
        ],
        "OK": [
            status_of(api.map(api.find(b"relu"), 1, 0, ffi.NULL, ffi.NULL)),
            apply("soft_shrink", [x, np.array([0.0, -0.0] * 5)], [np.empty(10)]),
        ],
    }
    assert calls == {status: [status] * len(got) for status, got in calls.items()}
    assert (memory == 7).all()
    assert apply("relu", [x], [memory[10:20]]) == "OK"


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("axis", [(2,), (1,), (0, 2)], ids=str)
def test_row_functions_match_the_public_ones(axis, dtype):
    rng, shape, axes = np.random.default_rng(0), (3, 20, 70), sum(1 << d for d in axis)
    per_row = tuple(1 if d in axis else n for d, n in enumerate(shape))
    x, grad = rng.normal(size=(2, *shape)).astype(dtype)
    row_grad = rng.normal(size=per_row).astype(dtype)
    bias, b = (rng.normal(size=size).astype(working(dtype)) for size in ((1, 1, 70), (1, 20, 1)))
    labels = rng.integers(x.size // row_grad.size, size=per_row)
    flat_grad, flat_labels = row_grad.squeeze(axis), labels.squeeze(axis)
    masked = {"where": rng.random((1, 20, 70)) < 0.8, "temperature": 0.7}
    fused = masked | {"bias": bias}

    def check(name, outputs, wanted, **inputs):
        arrays = {key: np.zeros(shape if key == "out" else per_row, dtype) for key in outputs}
        dense = "where" not in inputs and "b" not in inputs
        assert rows(name, x, axes, dense=dense, **inputs, **arrays) == "OK"
        for got, value in zip(arrays.values(), wanted, strict=True):
            np.testing.assert_array_equal(got.astype(float).ravel(), value.astype(float).ravel())

    for name in ("softmax", "log_softmax"):
        forward, backward, from_output = (
            getattr(fastact, name + suffix) for suffix in ("", "_backward", "_backward_from_output")
        )
        check(name, ["out"], [forward(x, axis)])
        check(name, ["out", "result"], forward(x, axis, **fused, return_logsumexp=True), **fused)
        check(backward.__name__, ["out"], [backward(grad, x, axis, **fused)], grad=grad, **fused)
        wanted = from_output(grad, x, axis, **masked)
        check(from_output.__name__, ["out"], [wanted], grad=grad, **masked)
    for options in (fused, fused | {"b": b}):
        check("logsumexp", ["result"], [fastact.logsumexp(x, axis, **options)], **options)
        wanted = fastact.logsumexp(x, axis, return_sign=True, **options)
        check("logsumexp", ["result", "sign"], wanted, **options)
        wanted = fastact.logsumexp_backward(flat_grad, x, axis, **options)
        check("logsumexp_backward", ["out"], [wanted], row_grad=row_grad, **options)
    wanted = fastact.softmax_cross_entropy(x, flat_labels, axis)
    check("softmax_cross_entropy", ["result"], [wanted], labels=labels)
    wanted = fastact.softmax_cross_entropy_backward(flat_grad, x, flat_labels, axis)
    check("softmax_cross_entropy_backward", ["out"], [wanted], row_grad=row_grad, labels=labels)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_scale_and_a_temperature_for_each_row(axis, dtype):
    rng = np.random.default_rng(0)
    x, grad = rng.normal(size=(2, 19, 150)).astype(dtype)
    heats = rng.uniform(0.1, 3, x.sum(axis, keepdims=True).shape).astype(working(dtype))
    for name, more in (("softmax", {}), ("log_softmax_backward", {"grad": grad})):
        out = np.zeros_like(x)
        assert rows(name, x, 1 << axis, scale=-0.375, temperatures=heats, out=out, **more) == "OK"
        promise = reference.rows(name, x, axis, scale=-0.375, temperature=heats, **more)
        reference.assert_keeps(out, promise)


def test_cross_entropy_backward_in_place():
    x, labels = np.random.default_rng(0).normal(size=(7, 5)).T, np.array([[6], [0], [3], [3], [1]])
    wanted = 2 * (scipy.special.softmax(x, 1) - (np.arange(7) == labels))
    grad = np.full((1, 1), 2.0)
    assert rows("softmax_cross_entropy_backward", x, row_grad=grad, labels=labels, out=x) == "OK"
    np.testing.assert_allclose(x, wanted, rtol=1e-14)


def test_empty_rows_and_no_rows():
    x, result = np.ones((2, 3)), np.zeros((2, 1))
    assert rows("logsumexp", x[:0], fields={"x": (ffi.NULL, ffi.NULL)}) == "OK"
    assert rows("softmax", x[:, :0], out=x[:, :0]) == "OK"
    assert rows("logsumexp", x[:, :0], result=result) == "OK"
    assert (result == -np.inf).all()


def test_bad_row_calls_write_nothing():
    memory = np.full((8, 4), 7, np.float32)
    x, out, result = memory[:3], memory[3:6], memory[6:7, :3].T
    labels, column = np.array([[0], [1], [3]]), np.zeros((3, 1))
    shapes = [ffi.new("ptrdiff_t[]", shape) for shape in ([3, -4], [2**40, 2**40])]
    folded = np.lib.stride_tricks.as_strided(out, strides=(12, 4))
    loss, gradient = "softmax_cross_entropy", "softmax_cross_entropy_backward"
    calls = {
        "BAD_ARGUMENT": [
            status_of(api.rows(0, ffi.NULL)),
            rows("unknown", x, out=out),
            rows("softmax", x),
            rows("softmax", x, out=out, grad=x),
            rows("softmax", x, out=out, fields={"dtype": 7}),
            rows("softmax_backward", x, out=out),
            rows("softmax_backward_from_output", x, out=out, grad=x, bias=x),
            rows(loss, x, temperature=2, labels=labels, result=result),
            rows(loss, x, scale=2, labels=labels, result=result),
            rows("softmax_backward_from_output", x, out=out, grad=x, scale=2),
            rows("softmax", x, temperature=2, temperatures=x[:, :1], out=out),
            rows("softmax", x, out=out, options={"size": 0}),
        ],
        "BAD_LAYOUT": [
            rows("softmax", x, axes=4, out=out),
            *(rows("softmax", x, out=out, fields={"ndim": ndim}) for ndim in (-1, 65)),
            *(rows("softmax", x, out=out, fields={"shape": s}) for s in (*shapes, ffi.NULL)),
            rows("softmax", x, out=out, bias=x.view(np.uint8)[:, 1:13].view(np.float32)),
        ],
        "BAD_VALUE": [
            *(rows("softmax", x, 2, bad, out=out) for bad in (0, -1, np.nan, np.inf, 1e-50, 1e39)),
            *(rows("softmax", x, scale=bad, out=out) for bad in (0, np.nan, -np.inf, 1e-50, 1e39)),
            rows("softmax", x, temperatures=np.float32([[1], [1], [0]]), out=out),
            rows(loss, x, labels=labels + 1, result=result),
            rows(loss, x[:, :0], labels=labels, result=result),
            rows(gradient, x, labels=labels - 1, row_grad=result, out=out),
        ],
        "OVERLAP": [
            rows("softmax", x, out=memory[1:4]),
            rows("softmax", x, out=folded),
            rows("softmax", x, out=out[:1]),
            rows("softmax", x, out=out, bias=out[:1]),
            rows("softmax", x, out=out, result=out[:, :1]),
            rows("softmax", x, out=out, temperatures=out[:, :1]),
            rows("logsumexp", x, result=x[:, :1]),
            rows("logsumexp", x, result=result, sign=result),
            rows(gradient, column, 0, labels=column.view(int), row_grad=column, out=column),
        ],
    }
    assert calls == {status: [status] * len(got) for status, got in calls.items()}
    assert (memory == 7).all()


def test_messages_version_and_threads():
    messages = {ffi.string(api.message(code)) for code in (*STATUSES, -99)}
    assert len(messages) == len(STATUSES) + 1
    assert f"#define FASTACT_API_VERSION {api.version}\n" in HEADER
    before = fastact.get_num_threads()
    try:
        api.set_num_threads(5)
        assert api.get_num_threads() == fastact.get_num_threads() == 5
    finally:
        fastact.set_num_threads(before)

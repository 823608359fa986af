"""One short row inside @njit: the bits of the Python call, from formulas in the jitted code."""

import inspect

import numba
import numpy as np
import pytest
from accuracy import samples
from numba.core.runtime import _nrt_python, rtsys
from numpy.testing import assert_array_equal
from reference import assert_same_bits

import fastact
from fastact._catalogue import ROW_KERNELS
from fastact._formulas.rows.order import SHORT_ROW_BYTES
from fastact._njit import callees, calls

PUBLIC = [kernel for kernel in ROW_KERNELS.values() if kernel.name in fastact.__all__]
#: How a loop's body spells each operand of row i.
SPELLINGS = {
    "x": "x[i]",
    "grad": "w[i]",
    "b": "w[i]",
    "bias": "x[i - 1]",
    "where": "keep[i]",
    "row_grad": "w[i, 0]",
    "labels": "i % x.shape[1]",
    "temperature": "0.75 + i % 3",
}
OPTIONS = {"scale": "-1.3", "eps": "0.01", "return_logsumexp": "True", "return_sign": "True"}


@pytest.fixture
def declined(monkeypatch):
    """The calls that were not inlined. Without the C table, they all reach Python."""
    numba.njit(lambda: 0)()
    monkeypatch.setattr(callees._table, "value", None)
    seen, original = [], calls.PythonCall.__call__

    def counted(self, *values):
        seen.append(values)
        return original(self, *values)

    monkeypatch.setattr(calls.PythonCall, "__call__", counted)
    return seen


def loop_over(kernel, options):
    """Return a function that writes each row's results to `out` and `numbers`."""
    parameters = inspect.signature(getattr(fastact, kernel.name)).parameters
    given = {k: SPELLINGS[v] for k, v in kernel.arrays.items() if options or v in kernel.needs}
    given |= {k: v for k, v in OPTIONS.items() if options and k in parameters}
    if kernel.counts:
        given.pop("where", None)
    if kernel.role == "backward":  # Python sums the gradients of these.
        given = {k: v for k, v in given.items() if k not in kernel.function.learns}
    pair = kernel.role == "forward" and "True" in given.values()
    targets = [f"numbers[i, {k}]" for k in range(1 + pair)]
    if kernel.results[0] == "out":
        given["out"], targets[0] = "out[i]", "_"
    call = f"{kernel.name}({', '.join(map('='.join, given.items()))})"
    return loop_of(f"{', '.join(targets)} = {call}")


def loop_of(statement):
    scope = {"np": np, **vars(fastact)}
    exec(f"def f(x, w, keep, out, numbers):\n    for i in range(len(x)): {statement}", scope)
    return scope["f"]


def compare(loop, jitted, x, step, sizes=(1, 1e-20, 1e20)):
    rng = np.random.default_rng(x.size)
    w = (rng.normal(size=x.shape) * rng.choice(sizes, (len(x), 1))).astype(x.dtype)
    keep = rng.random(x.shape) < 0.8
    keep[:, -1] = True
    results = []
    for function in (loop, jitted):
        wide = np.full((len(x), x.shape[1] * abs(step) + 1), 7, x.dtype)
        out = wide[:, 1::step] if step > 1 else np.full_like(x, 7)
        inputs = (np.repeat(a, step, 1)[:, ::step] for a in (x, w, keep))
        function(*inputs, out, numbers := np.zeros((len(x), 2), x.dtype))
        results.append(np.hstack([wide, out, numbers]))
    assert_same_bits(*results, f"rows of {x.shape[1]}")


def check(loop, dtype, step, declined):
    jitted = numba.njit(fastmath=True)(loop)
    longest = SHORT_ROW_BYTES // np.dtype(dtype).itemsize - 1
    rng = np.random.default_rng(0)
    for length in (*range(1, 18), longest - 1, longest):
        spreads, centres = rng.choice([0, 0.01, 3, 100], (24, 1)), rng.choice([0, -300], (24, 1))
        compare(loop, jitted, (rng.normal(centres, spreads, (24, length))).astype(dtype), step)
    assert not declined
    compare(loop, jitted, rng.normal(size=(2, longest + 1)).astype(dtype), step)
    assert len(declined) == 2
    for length in (2, 3, 6, 11):
        x = samples.mixed_logits(8, length, dtype)
        odd = np.where(
            rng.random(x.shape) < 1 / length, rng.choice(samples.specials(dtype), x.shape), x
        )
        compare(loop, jitted, np.vstack([x, odd]), step, sizes=(0, 1, 1, 1e30))


@pytest.mark.parametrize("kernel", PUBLIC, ids=lambda kernel: kernel.name)
def test_every_row_function(kernel, declined):
    """Compiling is slow, so the kernels take turns at the dtypes, options and layouts."""
    turn = PUBLIC.index(kernel)
    check(loop_over(kernel, turn % 5 != 4), ["f4", "f8"][turn % 2], 1 + (turn % 3 == 2), declined)


LAST = "x.shape[1] - 1"


@pytest.mark.parametrize(
    ("dtype", "statement"),
    [
        ("f4", "numbers[i, 0], _ = LOSS(x[i], i % x.shape[1], return_grad=True, out=out[i])"),
        ("f8", "numbers[i, 0] = LOSS(x[i], -(i % 2), ignore_index=-1, weight=np.abs(w[i]))"),
        ("f4", "out[i] = LOSS_backward(w[i, 0], x[i], np.abs(w[i]), where=keep[i])"),
        (
            "f8",
            f"numbers[i, 0], _ = LOSS(x[i], {LAST}, weight=np.abs(w[i]), label_smoothing=0.1, "
            "where=keep[i], temperature=1.7, return_grad=True, out=out[i])",
        ),
    ],
)
def test_the_options_of_the_loss(dtype, statement, declined):
    check(loop_of(statement.replace("LOSS", "softmax_cross_entropy")), dtype, 1, declined)


@numba.njit(fastmath=True)
def softmax_into(x, out, temperature, scale):
    return fastact.softmax(x, temperature=temperature, scale=scale, out=out)


def test_out_may_overlap_the_row_in_any_way(declined):
    for length in (2, 3, 7, 20):
        for shift in (0, 1, 2):
            line = np.random.default_rng(length).normal(size=2 * length + 4)[::2]
            x, out = line[1 : 1 + length], line[shift : shift + length][::-1]
            wanted = fastact.softmax(x, temperature=2, scale=3)
            assert softmax_into(x, out, 2.0, 3.0) is out
            assert_same_bits(out, wanted)
    assert not declined


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temperature": 0.0}, "temperature"),
        ({"temperature": np.nan}, "temperature"),
        ({"scale": 0.0}, "scale"),
        ({"scale": -np.inf}, "scale"),
        ({"out": np.zeros(8)[::2]}, "out has shape"),
        ({"out": np.lib.stride_tricks.as_strided(np.zeros(3), (3,), (0,))}, "overlap"),
    ],
)
def test_bad_arguments_raise_and_leave_out_alone(change, message):
    given = {"x": np.ones(6)[::2], "out": np.zeros(6)[::2], "temperature": 1.0, "scale": 1.0}
    given |= change
    with pytest.raises(ValueError, match=message):
        softmax_into(**given)
    assert_array_equal(given["out"], 0)


def test_labels_broadcasts_and_empty_rows():
    @numba.njit
    def f(x, label, bias):
        return fastact.softmax_cross_entropy(x, label), fastact.logsumexp(x[1:], bias=bias)

    for x, bias in ((np.arange(4.0), np.ones(1)), (np.ones(1), np.ones(0))):
        assert f(x, 0, bias) == f.py_func(x, 0, bias)
    for label in (-1, 4):
        with pytest.raises(ValueError, match="labels must lie"):
            f(np.arange(4.0), label, np.ones(3))


def test_a_loop_over_rows_allocates_nothing_and_counts_no_references():
    @numba.njit
    def f(x, out):
        for i in range(len(x)):
            fastact.softmax(x[i], out=out[i])

    x = np.random.default_rng(0).normal(size=(100, 5))
    f(x, out := np.empty_like(x))
    assert_same_bits(out, fastact.softmax(x))
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats().alloc
        f(x, out)
        assert rtsys.get_allocation_stats().alloc - before == 2  # Numba's own, for the arguments.
    finally:
        _nrt_python.memsys_disable_stats()
    body = f.inspect_llvm(f.signatures[0]).split("\ndefine")[1]
    assert body.count("@NRT_incref") <= 2  # Likewise.


def test_a_gufunc_with_fastmath_has_the_same_bits_and_no_warnings():
    @numba.guvectorize(["f4[:], f4[:]"], "(n)->(n)", fastmath=True)
    def f(x, out):
        fastact.log_softmax(x, out=out)

    for length in (2, 3, 6, 30):
        x = (np.random.default_rng(0).normal(size=(50, length)) * 50).astype(np.float32)
        x[::2, 0] = -np.inf
        with np.errstate(all="raise", under="ignore"):
            assert_same_bits(f(x), fastact.log_softmax(x))


def test_bad_options_of_the_loss_raise():
    @numba.njit
    def f(label, weight, smoothing):
        return fastact.softmax_cross_entropy(
            np.ones(3), label, weight=weight, label_smoothing=smoothing
        )

    for *given, message in (
        (3, np.ones(3), 0.1, "labels must lie"),
        (0, np.ones(2), 0.1, "weight"),
        (0, np.array([1, 1, -1.0]), 0.1, "weight"),
        (0, np.ones(3), 1.1, "label_smoothing"),
    ):
        with pytest.raises(ValueError, match=message):
            f(*given)
    lone_out = numba.njit(lambda x: fastact.softmax_cross_entropy(x, 0, temperature=2, out=x))
    with pytest.raises(TypeError, match="needs return_grad"):
        lone_out(np.ones(3))

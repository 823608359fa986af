"""Jitted calls must give the bits of the Python call, which the accuracy tests vouch for."""

import inspect
import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.core.runtime import _nrt_python, rtsys
from numpy.exceptions import AxisError
from numpy.testing import assert_array_equal

import fastact
from fastact import special
from fastact._catalogue import KERNELS
from fastact._njit import calls

RNG = np.random.default_rng(0)
LINE = np.concatenate([RNG.normal(size=190) * 4, [np.nan, np.inf, -np.inf, -0.0, -100, 1e-40, 0.3]])
X = RNG.normal(size=(3, 4, 6)).astype(np.float32)
LABELS = RNG.integers(4, size=(3, 6))
HAS_EXTENSION = fastact.available_backends() != ["numba"]


@fastact.activation
def scaled_sigmoid(x, slope=1.0):
    return fastact.sigmoid(slope * x)


def assert_same(got, wanted):
    if isinstance(wanted, tuple):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair)
        return
    assert_array_equal(got, wanted, strict=isinstance(wanted, np.ndarray))
    assert_array_equal(np.signbit(got) | np.isnan(got), np.signbit(wanted) | np.isnan(wanted))


def function_of(arguments, *lines):
    scope = {"np": np, "special": special, "own": scaled_sigmoid, **vars(fastact)}
    exec(f"def f({arguments}):\n" + "".join(f"    {line}\n" for line in lines), scope)
    return scope["f"]


@pytest.fixture
def python_calls(monkeypatch):
    """The names of the functions for which jitted code has taken the GIL."""
    names, original = [], calls.PythonCall.__call__

    def counted(self, *values):
        names.append(self.function.__name__)
        return original(self, *values)

    monkeypatch.setattr(calls.PythonCall, "__call__", counted)
    return names


def elementwise_calls():
    """A call on `x` of every public elementwise name, with its defaults."""
    suffixes = ("", "_grad", "_backward")
    names = [name for name in fastact.__all__ if name in KERNELS]
    names += [alias + suffix for alias in ("linear", "swish") for suffix in suffixes]
    names += [f"math.{name}" for name in fastact.math.__all__]
    names += [f"special.{name}" for name in ("expit", "log_expit", "logit", "softplus")]
    for name in [*names, "own", "own.grad", "own.backward"]:
        parameters = inspect.signature(function_of("", f"return {name}")()).parameters.values()
        count = sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters)
        yield f"{name}({', '.join(['x', 'y', 'x', 'y'][:count])})"


@pytest.mark.parametrize("part", range(6))
def test_every_elementwise_name_on_numbers(part):
    calls = list(elementwise_calls())[part::6]
    f = function_of("x, y", f"return ({', '.join(calls)},)")
    x = LINE.astype([np.float32, np.float64][part % 2])
    y = np.roll(x, 3)
    jitted, wanted = numba.njit(f), f(x, y)
    got = zip(*[jitted(*pair) for pair in zip(x, y, strict=True)], strict=True)
    for column, expected in zip(got, wanted, strict=True):
        assert_same(np.array(column).T, np.array(expected, np.float64))


def test_dtypes_of_numbers():
    @numba.njit
    def f(single, double, integer):
        return (
            fastact.elu(single, double),
            fastact.swiglu(single, 2),
            fastact.swiglu(single, double),
            fastact.relu(integer),
            fastact.relu(single > 0),
        )

    assert f(np.float32(1), 2.0, np.int8(-128))[3:] == (0, 1)
    assert [t.bitwidth for t in f.nopython_signatures[0].return_type] == [32, 32, 64, 64, 64]


def check(calls):
    f = function_of("x, labels", f"return ({', '.join(calls)},)")
    assert_same(numba.njit(f)(X.copy(), LABELS), f(X.copy(), LABELS))


def test_contiguous_arrays_need_no_gil(python_calls):
    check(
        [
            "gelu(x, approximate='tanh')",
            "softplus(x.T, beta=2)",
            "sigmoid_backward(2.0, x[1:, 0:4])",
            "own.backward(x, x, slope=0.5)",
            "prelu(x[0, 0, :5], x[1, 1, 1:])",
            "special.expit(x[:0], x[:0])",
            "[mish(row) for row in x][1]",
        ]
    )
    assert not python_calls


def test_rows_need_no_gil(python_calls):
    check(
        [
            "softmax(x)",
            "log_softmax(x.T, 0, where=x.T > 0, bias=x[0, 0, :3], temperature=2)",
            "softmax(x[:, ::2], (0, -1), return_logsumexp=True)",
            "softmax(x, scale=-0.3, temperature=np.abs(x[:, :, :1]))",
            "logsumexp_backward(x[0], x, 0, scale=2, temperature=np.abs(x[0]))",
            "softmax_cross_entropy(x, labels[:, 0].copy(), (1, 2))",
            "logsumexp(x, 1, keepdims=True)",
            "special.logsumexp(x, b=x, return_sign=True)",
            "special.softmax(x)",
            "special.log_softmax(x, 1)",
            "softmax_cross_entropy(x, labels, 1)",
            "softmax_cross_entropy(x[0, 0], 2)",
            "softmax_cross_entropy_backward(0.5, x, labels, axis=1)",
            "logsumexp_backward(x[0], x, 0)",
            "softmax_backward(x[0], x)",
            "log_softmax_backward(x[0], x, 0)",
            "softmax_backward_from_output(x[1], x)",
            "log_softmax_backward_from_output(x[1], x, out=np.empty_like(x))",
        ]
    )
    assert bool(python_calls) != HAS_EXTENSION


def test_all_other_arrays_go_to_python(python_calls):
    calls = [
        "elu(x[:, ::2], x[0, 0])",
        "relu(labels.T)",
        "relu(x, out=(np.empty_like(x),))",
        "math.where(x > 0, x, 0.0)",
        "swiglu(x, x[:, :1])",
        "swiglu_backward(x, x, x[0])",
        "glu(x, 1)",
        "glu_backward(x[:, :2], x, axis=1)",
        "softmax(labels, 0)",
        "softmax(x[0, 0, 0])",
        "softmax_cross_entropy(x, labels[:, 0] + 7, (2, 1))",
        "log_softmax(x, dtype=np.float64, scale=0.3)",
        "logsumexp(x, 1, out=np.empty((3, 6)))",
    ]
    check(calls)
    assert len(python_calls) == len(calls)


def test_out_may_be_or_overlap_the_input():
    f = function_of(
        "x, y",
        "tanh(x, out=x)",
        "tanh(x[:-1], out=x[1:])",
        "tanh(x[1:], out=x[:-1])",
        "softmax(y, out=y)",
        "softmax(y[:-1], out=y[1:])",
        "return x, y",
    )
    assert_same(numba.njit(f)(LINE.copy(), X.copy()), f(LINE.copy(), X.copy()))


def test_fortran_order_is_kept():
    results = numba.njit(lambda x: (fastact.relu(x), fastact.softmax(x), fastact.glu(x, 0)))(X.T)
    assert all(result.flags.f_contiguous for result in results)


def test_bad_values_raise_as_in_python():
    cases = [
        ("softplus(x[0, 0, 0], -1.0)", ValueError, "beta must be positive"),
        ("celu(x, 1e-60)", ValueError, "alpha must be positive"),
        ("swiglu(x, x[:2])", ValueError, "do not broadcast"),
        ("relu(x, out=x[:2])", ValueError, "out has shape"),
        ("softmax(x, 3)", AxisError, "axis 3"),
        ("softmax(x, (1, -2))", ValueError, "axis twice"),
        ("softmax(x, temperature=0)", ValueError, "temperature"),
        ("softmax(x, where=x[:2] > 0)", ValueError, "do not broadcast"),
        ("softmax_cross_entropy(x, labels + 4, 1)", ValueError, "labels must lie"),
        ("softmax_cross_entropy(x, labels, 2)", ValueError, "labels has shape"),
    ]
    lines = [f"if k == {k}: {call}" for k, (call, _, _) in enumerate(cases)]
    f, x = numba.njit(function_of("k, x, labels", *lines)), X.copy()
    for k, (_, error, message) in enumerate(cases):
        with pytest.raises(error, match=message):
            f(k, x, LABELS)
    assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sigmoid(1j)", "x must be a real number or an array"),
        ("sigmoid([1.0])", "x must be a real number or an array"),
        ("sigmoid(x * 1j)", "complex"),
        ("sigmoid(x, x)", "too many positional arguments"),
        ("sigmoid(x, out=1.0)", "out must be an array"),
        ("gelu(x, 'erf')", "approximate must be 'none' or 'tanh'"),
        ("gelu(x, form)", "approximate must be a constant"),
        ("logsumexp(x, keepdims=len(x) > 1)", "keepdims must be a constant"),
        ("softmax(x, scale=x[0])", r"scale must be one number, not an array of shape \(\?, \?\)"),
        ("softmax(x, 1.0)", "axis must be an integer"),
        ("softmax(x, where=x)", "where must be boolean"),
        ("special.expit(x, where=True)", "unexpected keyword argument 'where'"),
    ],
)
def test_bad_types_are_refused_when_compiling(call, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(function_of("x, form", f"return {call}"))(X, "tanh")


def test_an_activation_can_be_an_argument():
    f = numba.njit(lambda act, x: act(x) + act.grad(x))
    twice, thrice = fastact.activation(lambda x: 2 * x), fastact.activation(lambda x: 3 * x)
    assert [f(act, 5.0) for act in (twice, thrice, fastact.get("relu"))] == [12, 18, 6]
    with pytest.raises(TypingError, match="no derivative of relu_grad"):
        f(fastact.activation(lambda x: fastact.relu_grad(x)), 5.0)


def test_a_plain_loop_vectorises_and_ignores_fastmath():
    @numba.njit(fastmath=True)
    def f(x, y, beta):
        for i in range(len(x)):
            y[i] = fastact.softplus(x[i], beta)

    x = LINE[:190].astype(np.float32)
    f(x, y := np.empty_like(x), 2.0)
    assert_same(y, fastact.softplus(x, 2.0))
    assert re.search(r"fdiv <\d+ x float>", f.inspect_llvm(f.signatures[0]))


def test_vectorize():
    f = numba.vectorize(["f4(f4)"])(lambda x: scaled_sigmoid(fastact.gelu(x), slope=2.0))
    assert_same(f(X), scaled_sigmoid(fastact.gelu(X), 2.0))


def test_prange(tmp_path):
    """In its own process, since Numba's threads do not survive the forks of other tests."""
    run(
        tmp_path,
        """
@numba.njit(parallel=True)
def f(x, act):
    y, z = np.empty_like(x), np.empty_like(x)
    for i in numba.prange(len(x)):
        fastact.softmax(x[i], out=y[i])
        z[i, 0] = act(x[i, 0], alpha=2.0)
        fastact.elu(x[i, :0:-1], 2.0, out=z[i, :0:-1])
    return y, z

x = np.random.default_rng(0).normal(size=(500, 9))
y, z = f(x, fastact.get("elu"))
assert (y == fastact.softmax(x)).all() and (z == fastact.elu(x, 2.0)).all()
""",
    )


def test_a_bad_argument_in_prange_gives_nan_and_the_loop_goes_on(tmp_path):
    run(
        tmp_path,
        """
def body(x, beta, labels, y):
    for i in numba.prange(len(x)):
        y[0, i] = fastact.softplus(x[i, 0], beta[i])
        fastact.softplus(x[i], beta[i], out=y[1, i])
        y[2, i] = fastact.celu(x[i], beta[i])[3]
        fastact.softmax(x[i], temperature=beta[i], out=y[3, i])
        y[4, i] = fastact.softmax_cross_entropy(x[i], labels[i])
        fastact.swiglu_backward(x[i], x[i], x[i, : 4 - labels[i] // 4], out=(y[5, i], y[6, i]))

parallel, serial = numba.njit(parallel=True)(body), numba.njit(body)
x, wanted = np.random.default_rng(0).normal(size=(8, 4)), np.empty((7, 8, 4))
body(x, np.ones(8), np.zeros(8, int), wanted)
for bad in (np.arange(8) == k for k in range(8)):
    parallel(x, 1.0 - bad, 4 * bad, y := np.full_like(wanted, 7))
    np.testing.assert_array_equal(y, np.where(bad[:, None], np.nan, wanted))
    with np.testing.assert_raises_regex(ValueError, "beta must be positive"):
        serial(x, 1.0 - bad, 4 * bad, y)
""",
    )


def test_a_bad_argument_in_a_function_that_prange_calls_is_never_lost(tmp_path):
    """The calling thread takes a share in some of Numba's threading layers, and it can raise."""
    run(
        tmp_path,
        """
on_number = numba.njit(lambda x, beta, y: y.fill(fastact.softplus(x[0], beta)))
on_array = numba.njit(lambda x, beta, y: fastact.softplus(x, beta, out=y))

@numba.njit(parallel=True)
def f(inner, x, beta, y):
    for i in numba.prange(len(x)):
        inner(x[i], beta[i], y[i])

for inner in (on_number, on_array):
    for bad in (np.arange(8) == k for k in range(8)):
        try:
            f(inner, np.zeros((8, 1)), 1.0 - bad, y := np.full((8, 1), 7.0))
        except (ValueError, SystemError) as error:
            assert "beta" in str(error.__cause__ or error)
        else:
            np.testing.assert_allclose(y[:, 0], np.where(bad, np.nan, np.log(2)))
""",
    )


def test_nothing_leaks():
    @numba.njit
    def f(x):
        y = fastact.softmax(fastact.relu(x), return_logsumexp=True)[0]
        fastact.softmax(y[1:], out=y[:-1], return_logsumexp=True)
        return fastact.glu(fastact.tanh(y, out=y)).sum() + fastact.glu(x).sum()

    f(x := X.copy())
    _nrt_python.memsys_enable_stats()
    try:
        references, before = sys.getrefcount(x), rtsys.get_allocation_stats()
        f(x)
        after = rtsys.get_allocation_stats()
    finally:
        _nrt_python.memsys_disable_stats()
    assert after.mi_alloc - before.mi_alloc == after.mi_free - before.mi_free > 0
    assert sys.getrefcount(x) == references


def run(folder, script, *arguments):
    path = folder / "script.py"
    if not path.exists():
        path.write_text(
            "import sys\n"
            "if 'bare' in sys.argv: sys.modules['fastact._fastact_core'] = None\n"
            "if 'first' in sys.argv: import fastact; assert 'numba' not in sys.modules\n"
            f"import numba, numpy as np\nnumba.njit(lambda: 0)()\nimport fastact\n{script}"
        )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "FASTACT_BACKEND": "auto"}
    done = subprocess.run(
        [sys.executable, path, *arguments], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_cached_code_loads_in_either_import_order_and_without_the_extension(tmp_path):
    script = """
own = fastact.activation(lambda x: fastact.relu(x) ** 2)

@numba.njit(cache=True)
def f(x, act):
    short_and_core = fastact.logsumexp(own(x)) + fastact.logsumexp(own(x)[None])
    return short_and_core / 2 + act(x[::2])[1] + act.grad(x[1])

assert abs(f(np.arange(3.0), own) - np.log(1 + np.e + np.e**4) - 6) < 1e-14
print(sum(f.stats.cache_hits.values()))
"""
    hits = [run(tmp_path, script, mode).strip() for mode in ("first", "second", "bare")]
    assert hits == ["0", "1", "1"]

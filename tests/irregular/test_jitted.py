"""Inside @njit, scans, segments and draws call their loops directly, with Python's results."""

import numba
import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.testing import assert_array_equal
from test_njit import assert_same, function_of, python_calls, run  # noqa: F401

X = np.random.default_rng(0).normal(size=(130, 3)).astype(np.float32)
IDS = np.arange(130) // 7


def check(*calls):
    f = function_of("x, ids, rng", f"return ({', '.join(calls)},)")
    results = (each(X.copy(), IDS, np.random.default_rng(0)) for each in (numba.njit(f), f))
    assert_same(*results)


def test_arrays_in_c_order_need_no_python(python_calls):  # noqa: F811
    check(
        "logcumsumexp(x, 0, reverse=True)",
        "logcumsumexp_backward(x[1:], x[:-1])",
        "segment_softmax(x, ids)",
        "segment_softmax(x, ids % 5, num_segments=9, out=np.empty_like(x))",
        "segment_logsumexp(x, offsets=ids[:8:7] * 130)",
        "segment_logsumexp_backward(x[:1], x, offsets=ids[:8:7] * 130)",
        "categorical(x, rng=rng, top_k=2, temperature=0.5)",
        "categorical(x.ravel(), rng=rng, top_p=0.8)",
        "logcumsumexp(x, out=x)[:0]",
    )
    assert not python_calls


def test_all_others_go_to_python(python_calls):  # noqa: F811
    calls = [
        "logcumsumexp(x[::2])",
        "logcumsumexp(x[:0])",
        "logcumsumexp_backward(x[:1], x)",
        "segment_softmax(x, ids * 10**12)",
        "categorical(x, 0, rng=rng)",
        "logcumsumexp(x[1:], out=x[:-1])",
    ]
    check(*calls)
    assert len(python_calls) == len(calls)


def test_bad_values_raise_and_leave_out_alone():
    cases = [
        ("logcumsumexp(x, 2, out=x)", AxisError, "axis 2"),
        ("segment_softmax(x, ids - 1, out=x)", ValueError, "one is -1"),
        ("segment_softmax(x, ids[1:], out=x)", ValueError, "ids has length 129"),
        ("segment_softmax(x, ids, num_segments=18, out=x)", ValueError, "one is 18"),
        ("segment_softmax(x, ids, num_segments=-1, out=x)", ValueError, "must not be negative"),
        ("segment_softmax(x, offsets=ids, out=x)", ValueError, "from 0 to len"),
        ("segment_softmax(x, offsets=np.array([0, 131, 130]), out=x)", ValueError, "decrease"),
        ("categorical(x, rng=rng, top_k=0)", ValueError, "top_k"),
        ("categorical(x, rng=rng, top_p=1.5)", ValueError, "top_p"),
        ("categorical(x, rng=rng, temperature=-1e-60)", ValueError, "temperature"),
        ("categorical(np.full_like(x, np.nan), rng=rng)", ValueError, "row 0 of logits"),
    ]
    lines = [f"if k == {k}: {call}" for k, (call, _, _) in enumerate(cases)]
    f, x = numba.njit(function_of("k, x, ids, rng", *lines)), X.copy()
    for k, (_, error, message) in enumerate(cases):
        with pytest.raises(error, match=message):
            f(k, x, IDS, np.random.default_rng(0))
    assert_array_equal(x, X)


def test_cached_code_finds_its_loop_again_in_prange_but_not_one_that_has_changed(tmp_path):
    script = """
from fastact._backends import object_files
from fastact._njit import calls

@numba.njit(cache=True, parallel=True)
def f(x, out):
    for i in numba.prange(len(x)):
        fastact.logcumsumexp(x[i], out=out[i])

x, seen, original = np.zeros((4, 3)), [], calls.PythonCall.__call__
wanted = fastact.logcumsumexp(x)
calls.PythonCall.__call__ = lambda *given: seen.append(0) or original(*given)
if "changed" in sys.argv:
    object_files.sources = bytes
f(x, x)
assert (x == wanted).all()
print(sum(f.stats.cache_hits.values()), len(seen))
"""
    runs = [run(tmp_path, script, mode).strip() for mode in ("", "", "changed")]
    assert runs == ["0 0", "1 0", "1 4"]

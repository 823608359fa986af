"""fastact.special stands in for scipy.special."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

from fastact import special

from .calls import values

ELEMENTWISE = ["expit", "log_expit", "logit", "softplus"]
ROWS = ["softmax", "log_softmax", "logsumexp"]


def assert_like_scipy(name, *args, **kwargs):
    got, wanted = (getattr(module, name)(*args, **kwargs) for module in (special, scipy.special))
    assert type(got) is type(wanted)
    tolerance = 30 * np.finfo(np.asarray(wanted).dtype).eps
    assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", ROWS)
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(m, name)) for m in (special, scipy.special))
    assert [(p.name, p.kind, p.default) for p in ours.parameters.values()] == [
        (p.name, p.kind, p.default) for p in theirs.parameters.values()
    ]


@pytest.mark.parametrize("name", ELEMENTWISE + ROWS)
@pytest.mark.parametrize("x", [0.25, [1, 0], values((3, 4)), values((2, 3, 4), np.float64)])
def test_defaults(name, x):
    assert_like_scipy(name, x)


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("axis", [0, -1, (0, 2)])
def test_axis_by_position(name, axis):
    assert_like_scipy(name, values((2, 3, 4)), axis)


@pytest.mark.skipif(
    np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="it let Python numbers widen"
)
@pytest.mark.parametrize("a", [values((3, 4)), values(4, np.float64), np.int16([1, 2, 3, 4]), 1.0])
@pytest.mark.parametrize("b", [2.0, [1, 0, 2, 3], np.float32([[1], [-2], [3]])])
def test_weights_take_part_in_the_dtype(a, b):
    assert_like_scipy("logsumexp", a, -1, b)
    assert_like_scipy("logsumexp", a, None, b, False, True)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_the_keywords_of_a_ufunc(name):
    x = np.float32([[0.1, 0.4], [0.6, 0.9]])
    assert_like_scipy(name, x, dtype=np.float64)
    assert getattr(special, name)(x, order="F").flags.f_contiguous
    out = np.full_like(x, 7)
    assert getattr(special, name)(x, out=out, where=x > 0.5) is out
    assert_allclose(out, [[7, 7], getattr(scipy.special, name)(x[1])], rtol=1e-6)


def test_the_keywords_of_a_ufunc_without_the_extension():
    code = """
import sys
sys.modules["fastact._fastact_core"] = None
import numpy as np
from fastact.special import expit

x, out = np.float32([0, 0]), np.float32([7, 7])
assert expit(x, out, where=[True, False]) is out and out.tolist() == [0.5, 7]
assert expit(np.float16([0]), order="C").dtype == np.float16
for y in (expit(np.int8([1]), order="C"), expit(x + 1, dtype=float)):
    assert abs(y.item(0) - np.e / (1 + np.e)) < 1e-15
"""
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


@pytest.mark.parametrize("name", ["expit", "log_expit", "logit"])
def test_out_by_position(name):
    x = np.array([0.1, 0.8])
    wanted = getattr(scipy.special, name)(x)
    assert getattr(special, name)(x, x) is x
    assert_allclose(x, wanted, rtol=1e-15)


@pytest.mark.parametrize("name", ELEMENTWISE + ROWS)
def test_a_tensor_stays_a_tensor(name):
    torch = pytest.importorskip("torch")
    x = np.array([[0.1, 0.4], [0.6, 0.9]])
    got = getattr(special, name)(torch.tensor(x, requires_grad=True))
    assert got.requires_grad
    assert_allclose(got.detach().numpy(), getattr(scipy.special, name)(x), rtol=1e-14)


def test_a_mask_is_honoured():
    x = np.ma.array([1.0, 1.0, 9.0], mask=[False, False, True])
    assert_array_equal(special.softmax(x).filled(-1), [0.5, 0.5, -1])
    assert_allclose(special.logsumexp(x, b=[1, 2, 3]), 1 + np.log(3), rtol=1e-15)


@pytest.mark.parametrize("name", ROWS)
def test_row_functions_read_pandas_objects_as_arrays(name):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(values((3, 4), np.float64), index=[2, 1, 0])
    nullable = pd.Series([1, None], dtype="Float64")
    for x in (frame, frame[[0]], frame[0], frame.index, [frame[0], frame[1]], nullable):
        assert_like_scipy(name, x, -1)
    assert_like_scipy("logsumexp", frame.astype("float32"), 1, frame[::-1])


def test_weights_widen_whatever_numpy_can_read():
    class Stored:
        def __array__(self, dtype=None, copy=None):
            return np.zeros(4, np.float32)

    for a in (Stored(), [Stored()]):
        assert_allclose(special.logsumexp(a, b=np.ones(4)), np.log(4), rtol=1e-15, strict=True)


def test_an_elementwise_function_keeps_nulls_or_refuses():
    pa = pytest.importorskip("pyarrow")
    assert special.expit(pa.array([0, None]), dtype="f4").equals(pa.array([0.5, None], "float32"))
    for x in (pa.array([0, None]), [0, np.ma.masked]):
        with pytest.raises(TypeError, match="would lose its masks or nulls"):
            special.expit(x, order="C")


@pytest.mark.parametrize("name", ELEMENTWISE + ROWS)
def test_long_double_is_handed_to_scipy(name, monkeypatch):
    x = (np.longdouble([1, 2]) / 3).astype("g")  # On Windows the quotient is a float64.
    wanted = getattr(scipy.special, name)(x)
    assert_array_equal(getattr(special, name)(x), wanted, strict=True)
    monkeypatch.setattr(scipy.special, name, getattr(special, name))
    assert_array_equal(getattr(special, name)(list(x)), wanted, strict=True)
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    with pytest.raises(TypeError, match=f"{name} needs SciPy"):
        getattr(special, name)(x)


def test_complex_input_is_computed_or_refused_as_by_scipy():
    for name in ROWS:
        assert_like_scipy(name, [1j, 2])
        with pytest.raises(TypeError, match="complex"):
            getattr(special, name)(np.ma.array([1j, 2], mask=[0, 1]))
    assert_like_scipy("logsumexp", [1.0, 2.0], None, [1j, 1])
    if np.dtype(np.longdouble) != np.float64:  # Otherwise SciPy finds no loop either.
        assert_like_scipy("expit", 0.5, dtype=np.longdouble)
    for name in ELEMENTWISE:
        with pytest.raises(TypeError, match="not supported for the input types"):
            getattr(special, name)(1j)

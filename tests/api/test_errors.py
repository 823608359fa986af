"""Bad arguments get an error that names them, before `out` is touched."""

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
from numpy.exceptions import AxisError

import fastact

from .calls import values
from .layouts import read_only

X = values((4, 6))
LABELS = np.arange(4)

#: A good call of each kind, by keyword, and the shape of its result.
GOOD = {
    "sigmoid": ({"x": X}, (4, 6)),
    "elu_backward": ({"grad": X, "x": X, "alpha": 1.0}, (4, 6)),
    "prelu": ({"x": X, "weight": X}, (4, 6)),
    "swiglu": ({"gate": X, "up": X}, (4, 6)),
    "sigmoid_cross_entropy": ({"logits": X, "targets": X}, (4, 6)),
    "glu": ({"x": X}, (4, 3)),
    "glu_backward": ({"grad": X[:, :3], "x": X}, (4, 6)),
    "softmax": ({"x": X, "bias": X}, (4, 6)),
    "logsumexp": ({"x": X, "b": X}, ()),
    "logsumexp_backward": ({"grad": 1.0, "x": X}, (4, 6)),
    "log_softmax_backward": ({"grad": X, "x": X}, (4, 6)),
    "softmax_backward_from_output": ({"grad": X, "y": X}, (4, 6)),
    "softmax_cross_entropy_backward": ({"grad": 1.0, "logits": X, "labels": LABELS}, (4, 6)),
}
ARGUMENTS = [(name, key) for name, (arguments, _) in GOOD.items() for key in arguments]


def assert_refused(error, pattern, name, **changes):
    arguments, shape = GOOD.get(name, ({"x": X}, X.shape))
    out = np.full(shape, 7, np.float32)
    with pytest.raises(error, match=pattern):
        getattr(fastact, name)(**{**arguments, **changes}, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize(("name", "key"), [pair for pair in ARGUMENTS if pair[1] != "labels"])
def test_what_is_not_a_real_number(name, key):
    refused = {
        "complex.*real part": X.astype(complex),
        "object.*convert": X.astype(object),
        "text.*convert": X.astype(str),
        "timedelta.*convert": np.ones(X.shape, "m8[s]"),
        "this type.*convert": X.astype(ml_dtypes.float8_e5m2),
        "extended precision.*convert": X.astype(np.longdouble),
    }
    for cause, value in refused.items():
        assert_refused(TypeError, rf"^{key} .*{cause}", name, **{key: value})


@pytest.mark.parametrize("name", ["sigmoid", "softmax", "glu"])
def test_a_sparse_array(name):
    assert_refused(TypeError, "sparse.*toarray", name, x=scipy.sparse.csr_array(X))


@pytest.mark.parametrize(("name", "key"), [*ARGUMENTS, ("softmax", "where")])
def test_a_ragged_list(name, key):
    assert_refused(ValueError, f"^{key} cannot be read", name, **{key: [[1], [1, 2]]})


@pytest.mark.parametrize(("name", "key"), [pair for pair in ARGUMENTS if pair[1] == "grad"])
def test_none_as_grad(name, key):
    assert_refused(TypeError, "^grad ", name, grad=None)


@pytest.mark.parametrize(
    ("name", "key"),
    [pair for pair in ARGUMENTS if pair[1] not in ("x", "logits")] + [("softmax", "where")],
)
def test_a_shape_that_does_not_broadcast(name, key):
    bad = np.zeros(5, bool if key == "where" else int)
    assert_refused(ValueError, rf"{key} (has shape )?\(5,\)", name, **{key: bad})


@pytest.mark.parametrize("name", GOOD)
def test_a_bad_out(name):
    arguments, shape = GOOD[name]
    for error, out in [
        (TypeError, np.zeros(shape).tolist()),
        (TypeError, np.zeros(shape, int)),
        (ValueError, np.zeros((4, 5), np.float32)),
        (ValueError, np.zeros((1, 1), np.float32)),
        (ValueError, read_only(np.zeros(shape, np.float32))),
    ]:
        with pytest.raises(error, match=r"^out "):
            getattr(fastact, name)(**arguments, out=out)
        assert not np.any(out)


@pytest.mark.parametrize("up", [X, X[0]])
def test_a_bad_out_for_a_pair(up):
    first, second = np.zeros_like(X), np.zeros_like(up)
    for error, out in [
        (TypeError, first),
        (TypeError, [first, second]),
        (TypeError, (first, second.astype(int))),
        (ValueError, (first,)),
        (ValueError, (first, np.zeros((2, *X.shape), np.float32))),
        (ValueError, (first, read_only(second))),
    ]:
        with pytest.raises(error, match=r"^out "):
            fastact.swiglu_backward(X, X, up, out=out)
        assert not first.any()


@pytest.mark.parametrize("name", ["softmax", "logsumexp", "softmax_cross_entropy_backward", "glu"])
def test_a_bad_axis(name):
    for axis in (2, -3, 2**70):
        assert_refused(AxisError, f"axis {axis} ", name, axis=axis)
    for axis in (1.0, "a", True, (0, None), (True,), np.arange(2)):
        assert_refused(TypeError, "axis", name, axis=axis)


def test_a_repeated_axis():
    assert_refused(ValueError, "axis.*twice", "softmax", axis=(1, -1))


def test_glu_needs_one_axis_of_even_length():
    assert_refused(ValueError, "axis 1 of x.* 5", "glu", x=X[:, :5])
    assert_refused(TypeError, "axis", "glu", axis=None)
    assert_refused(AxisError, "axis", "glu", x=1.0)


@pytest.mark.parametrize("bad", [0, -1.0, np.inf, np.nan, 1e-50, 1e50, 10**400])
def test_a_scale_must_be_positive_and_finite_in_the_working_type(bad):
    assert_refused(ValueError, "^beta ", "softplus", beta=bad)
    assert_refused(ValueError, "^alpha ", "celu_grad", alpha=bad)
    assert_refused(ValueError, "^temperature ", "softmax", temperature=bad)


def test_one_bad_scale_among_many():
    assert_refused(ValueError, "^beta .*-2", "softplus", beta=np.float32([1, 1, 1, 1, 1, -2]))


@pytest.mark.parametrize("bad", [None, "1", 1j])
def test_temperature_is_real(bad):
    assert_refused(TypeError, "^temperature ", "softmax", temperature=bad)


@pytest.mark.parametrize("bad", [1, X, np.ones(6, np.uint8)])
def test_where_must_be_boolean(bad):
    assert_refused(TypeError, "^where .*boolean", "softmax", where=bad)


@pytest.mark.parametrize("bad", [True, "erf", None, "TANH"])
def test_an_unknown_form_of_gelu(bad):
    assert_refused(ValueError, "^approximate .*'none' or 'tanh'", "gelu", approximate=bad)


@pytest.mark.parametrize(
    ("error", "labels"),
    [
        (ValueError, [0, 1, 2, 6]),
        (ValueError, [0, -1, 2, 3]),
        (ValueError, np.full(4, 2**64 - 1, np.uint64)),
        (ValueError, LABELS[:, None]),
        (TypeError, LABELS.astype(float)),
        (TypeError, LABELS > 0),
    ],
)
def test_bad_labels(error, labels):
    assert_refused(error, "^labels ", "softmax_cross_entropy_backward", labels=labels)
    with pytest.raises(error, match=r"^labels "):
        fastact.softmax_cross_entropy(X, labels)


def test_dim_needs_named_axes():
    assert_refused(TypeError, "^dim .*axis", "softmax", dim="class")

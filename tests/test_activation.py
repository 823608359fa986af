"""Users' own activations, against NumPy in a wider type and against PyTorch's autograd."""

import inspect
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact import math as fm

X = np.concatenate([np.random.default_rng(0).normal(size=300) * 3, [0.0, 1.0, -1.0, 2.0]])
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, -2.5, 3.0, 1e-30, 1e-42, 80.0])


@fastact.activation
def scaled_sigmoid(x, slope=1.0):
    """A sigmoid of any steepness."""
    return fastact.sigmoid(slope * x)


@fastact.activation
def own_mish(x):
    return x * fastact.tanh(fastact.softplus(x))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _updated(x):
    y = x
    y += 1
    y *= x
    return y - x


#: A body, and the same in PyTorch, which arrives as `t`.
BODIES = {
    "arithmetic": (
        lambda x: (2 - x) / (1 + x * x) + -x * np.float64(0.5) + 3 / (abs(x) + 1),
        lambda x, t: (2 - x) / (1 + x * x) - x / 2 + 3 / (x.abs() + 1),
    ),
    "in place": (_updated, lambda x, t: x * x),
    "powers": (
        lambda x: x**3 + (x * x + 1) ** -2 + (x * x + 1) ** 0.5 + (x * x + 1) ** 1.25 + 2**x,
        lambda x, t: x**3 + (x * x + 1) ** -2 + (x * x + 1) ** 0.5 + (x * x + 1) ** 1.25 + 2**x,
    ),
    "math": (
        lambda x: fm.exp(x) + fm.expm1(-x) + fm.log(x * x + 1) * fm.log1p(fm.sqrt(fm.abs(x) + 1)),
        lambda x, t: x.exp() + (-x).expm1() + (x * x + 1).log() * (x.abs() + 1).sqrt().log1p(),
    ),
    "ties": (
        lambda x: fm.maximum(x, 1) + fm.minimum(x * x, 2 * x),
        lambda x, t: t.maximum(x, t.ones_like(x)) + t.minimum(x * x, 2 * x),
    ),
    "conditions": (
        lambda x: x * ((x > -1) & (x <= 2)) + fm.where((x == 1) | ~(x >= -2) ^ (x != 0), x * x, 3),
        lambda x, t: (
            x * ((x > -1) & (x <= 2)) + t.where((x == 1) | ~(x >= -2) ^ (x != 0), x * x, 3)
        ),
    ),
    "built-ins": (
        lambda x: fastact.gelu(fastact.elu(x, 0.5), "tanh") + fastact.special.softplus(np.tanh(x)),
        lambda x, t: (
            t.nn.functional.gelu(t.nn.functional.elu(x, 0.5), approximate="tanh")
            + x.tanh().exp().log1p()
        ),
    ),
    "both operands": (
        lambda x: fastact.swiglu(x, x * x) + fastact.leaky_relu(x, scaled_sigmoid(x, x)),
        lambda x, t: x**3 * x.sigmoid() + t.where(x > 0, x, x * (x * x).sigmoid()),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_value_and_gradient_agree_with_pytorch(name):
    torch = pytest.importorskip("torch")
    body, reference = BODIES[name]
    x, grad = torch.tensor(X, requires_grad=True), np.cos(X)
    y = reference(x, torch)
    y.backward(torch.tensor(grad))
    made = fastact.activation(body)
    assert_allclose(made(X), y.detach(), rtol=1e-13, atol=1e-14)
    assert_allclose(made.backward(grad, X), x.grad, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("dtype", "rtol"), [("f2", 1e-3), ("f4", 2e-6), ("f8", 4e-15)])
def test_dtypes_strides_and_parameters(dtype, rtol):
    x, slope = X.astype(dtype).reshape(4, -1).T[::2], np.array([0.5, 1, -1, 0.25])
    y = scaled_sigmoid(x, slope=slope)
    assert y.dtype == dtype
    assert_allclose(y, sigmoid(slope * x), rtol=rtol, atol=np.finfo(dtype).smallest_subnormal)


def test_it_is_called_like_a_builtin():
    assert str(inspect.signature(scaled_sigmoid.backward)) == "(grad, x, slope=1.0, *, out=None)"
    assert scaled_sigmoid.__name__ == "scaled_sigmoid"
    assert scaled_sigmoid.__doc__ == "A sigmoid of any steepness."
    assert type(scaled_sigmoid(0)) is np.float64
    y = X.copy()
    assert scaled_sigmoid(y, 2, out=y) is y
    assert_allclose(y, sigmoid(2 * X), rtol=1e-14)
    shifted = fastact.activation(lambda x, /, by=1.0, *, scale: (x + by) * scale)
    assert_array_equal(shifted([1, 2], scale=3), [6, 9])
    with pytest.raises(TypeError, match="scale"):
        shifted(1, 2)
    with pytest.raises(TypeError, match="slope has dtype complex"):
        scaled_sigmoid(X, 1j)


def test_threads_give_the_same_bits():
    x, before = np.resize(X, 1 << 20).astype(np.float32), fastact.get_num_threads()
    fastact.set_num_threads(3)
    try:
        assert_array_equal(own_mish(x), np.resize(own_mish(X.astype(np.float32)), x.shape))
    finally:
        fastact.set_num_threads(before)


def test_a_builtin_brings_its_accurate_derivative():
    assert_allclose(scaled_sigmoid.grad(25.0, 2.0), 2 * math.exp(-50), rtol=1e-14)


def test_special_values_in_derivatives():
    assert_array_equal(own_mish.grad([np.inf, -np.inf, np.nan]), [1, 0, np.nan])
    root = fastact.activation(lambda x: fm.where(x > 0, fm.sqrt(x), 0) + fastact.relu(x) ** 0.5)
    grads = root.backward([np.inf, np.nan, 1, 1], [-1, -1, 4, np.nan])
    assert_array_equal(grads, [0, 0, 0.5, np.nan])


#: A body, and its derivative in mpmath. Some step's own slope is out of range on the way.
STEEP = {
    "x**-1": (lambda x: x**-1, lambda x, m: -(x**-2)),
    "x**-2": (lambda x: x**-2, lambda x, m: -2 * x**-3),
    "x**-7": (lambda x: x**-7, lambda x, m: -7 * x**-8),
    "x**-0.125": (lambda x: x**-0.125, lambda x, m: -(x**-1.125) / 8),
    "x**2.5": (lambda x: x**2.5, lambda x, m: 2.5 * x**1.5),
    "1/(x*x)": (lambda x: 1 / (x * x), lambda x, m: -2 * x**-3),
    "log(1/x)": (lambda x: fm.log(1 / x), lambda x, m: -1 / x),
    "sqrt(x**-2)": (lambda x: fm.sqrt(x**-2), lambda x, m: -(x**-2)),
    "x*x*x/(x*x)": (lambda x: x * x * x * x**-2, lambda x, m: 1),
    "ratio": (lambda x: 3 / (1 + x * x), lambda x, m: -6 * x / (1 + x * x) ** 2),
    "chosen": (lambda x: fm.log(fm.maximum(1 / x, 0)), lambda x, m: -1 / x),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", STEEP)
def test_a_derivative_is_right_wherever_the_values_are_in_range(name, dtype):
    mpmath, info = pytest.importorskip("mpmath"), np.finfo(dtype)
    body, derivative = STEEP[name]
    reach = {"x**-1": 1, "x**-0.125": 1, "log(1/x)": 1, "chosen": 1, "x**-7": 7}.get(name, 3)
    x = (2 ** (np.linspace(-1, 1, 81) * (-info.minexp - 1) / reach)).astype(dtype)
    made = fastact.activation(body)
    for grad in (1.0, 2.0**-100, 2.0**100):
        exact = [grad * derivative(mpmath.mpf(float(v)), mpmath) for v in x]
        with np.errstate(over="ignore"):
            wanted = np.array(exact, float).astype(dtype)
        rtol = info.eps * (-2 * info.minexp if "." in name else 20)  # That one takes a logarithm.
        assert_allclose(made.backward(grad, x), wanted, rtol=rtol, atol=2 * info.smallest_subnormal)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_exponential_that_overflows_leaves_a_flat_derivative(dtype):
    info = np.finfo(dtype)
    x = (np.linspace(-0.7, 0.7, 2001) * np.log(info.max)).astype(dtype)
    logistic = fastact.activation(lambda x: 1 / (1 + fm.exp(-2 * x)))
    small = np.exp(-2 * np.abs(x.astype(float)))
    wanted = 2 * small / (1 + small) ** 2
    assert_allclose(logistic.grad(x), wanted, rtol=10 * info.eps, atol=info.tiny)
    telu = fastact.activation(lambda x: x * fastact.tanh(fm.exp(x)))
    assert telu.grad(dtype(1000)) == 1
    bump = fastact.activation(lambda x: fm.exp(-(x**-2)))
    assert_array_equal(bump.grad(np.array([0, 1e-15, 1e-150], dtype)), 0)


def test_a_pole_or_an_infinite_value_has_no_plausible_derivative():
    assert fastact.activation(lambda x: x**-2).grad(0.0) == -np.inf
    assert np.isnan(fastact.activation(lambda x: fm.log(1 + fm.exp(x))).grad(1000.0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["log(1/x)", "ratio", "x**-7", "chosen"])
def test_a_derivative_does_not_depend_on_neighbours_that_need_the_wide_rule(name, dtype):
    x, made = np.linspace(-4, 4, 257, dtype=dtype), fastact.activation(STEEP[name][0])
    mixed = np.stack([x, np.resize([np.finfo(dtype).tiny, np.inf, 1e30], 257).astype(dtype)], 1)
    alone, beside = made.backward(x[::-1], x), made.backward(x[::-1, None], mixed)[:, 0]
    assert_array_equal(alone, beside)
    assert_array_equal(*(np.signbit(y[~np.isnan(y)]) for y in (alone, beside)))


def test_a_long_chain_of_wide_slopes():
    def body(x):
        for _ in range(70):
            x = 3.99 / x
        return x

    assert_allclose(fastact.activation(body).grad(np.float32([1.99, 1e-30])), 1, rtol=1e-4)


@pytest.mark.parametrize("name", ["gelu", "tanh", "exp", "add"])
def test_another_ufunc_is_not_taken_for_the_one_whose_name_it_has(name):
    numba = pytest.importorskip("numba")

    def own(x):
        return x + 1

    own.__name__ = name
    ufunc = numba.vectorize(["f8(f8)"])(own)
    with pytest.raises(TypeError, match=f"{name} cannot be traced"):
        fastact.activation(lambda x: ufunc(x))


def test_numpys_and_fastacts_ufuncs_are_traced():
    made = fastact.activation(lambda x: fastact.ufuncs.swish(x) + np.tanh(np.add(x, 1)))
    assert_allclose(made(X), X * sigmoid(X) + np.tanh(X + 1), rtol=1e-14, atol=1e-15)


def test_a_variable_power_follows_numpy():
    x, p = np.meshgrid([-2.0, -1, 0, 0.5, 1, 3, np.nan], [-3, 0, 0.5, 1, 2, 3])
    with np.errstate(all="ignore"):
        assert_allclose(fastact.activation(lambda x, p: x**p)(x, p), x**p, rtol=1e-14)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sqrt", "abs"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_on_arrays(name, dtype):
    x, info = np.concatenate([X, X * 9, SPECIAL]).astype(dtype), np.finfo(dtype)
    with np.errstate(all="ignore"):
        wanted = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    y = getattr(fm, name)(x)
    assert y.dtype == dtype
    assert_allclose(y, wanted, rtol=3 * info.eps, atol=info.smallest_subnormal)


def test_choices_on_arrays():
    a, b = np.meshgrid(*[SPECIAL.astype(np.float32)] * 2)
    assert_array_equal(fm.minimum(a, b), np.minimum(a, b), strict=True)
    assert_array_equal(fm.maximum(a, b), np.maximum(a, b), strict=True)
    assert_array_equal(fm.where(a > b, a, 2), np.where(a > b, a, 2), strict=True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: x if x > 0 else 0, "fastact.math.where"),
        (lambda x: max(x, 0), "fastact.math.where"),
        (lambda x: fm.where(0 < x < 1, x, 0), "join conditions with &"),
        (lambda x: math.exp(x), "fastact.math"),
        (lambda x: np.where(x > 0, x, 0), "fastact.math"),
        (lambda x: np.sin(x), "sin cannot be traced"),
        (lambda x: fastact.glu(x), "glu needs a whole row"),
        (lambda x: fastact.softmax(x), "softmax needs a whole row"),
        (lambda x: x * np.ones(3), "make the array a parameter"),
        (lambda x: x * 1j, "complex"),
        (lambda x: fastact.relu(x, out=np.ones(())), "out cannot be used"),
        (lambda x: None, "must return one value"),
        (lambda x: (x, x), "must return one value"),
        (lambda: 1, "first positional argument"),
        (lambda x, *rest: x, r"cannot take \*rest"),
        (lambda x, out: x, "'out'"),
        (lambda x, mode="fast": x, "default of mode must be a number"),
        ("relu", "takes a function"),
    ],
)
def test_a_body_that_cannot_be_traced_says_why(body, message):
    with pytest.raises(TypeError, match=message):
        fastact.activation(body)


def test_positive_parameters_are_checked():
    with pytest.raises(ValueError, match="beta must be positive"):
        fastact.activation(lambda x: fastact.softplus(x, -1))
    with pytest.raises(ValueError, match="sharpness must be positive"):
        fastact.activation(lambda x, sharpness: fastact.softplus(x, sharpness))(X, 0.0)
    computed = fastact.activation(lambda x, a: fastact.celu(x, 2 * a))
    assert_array_equal(computed(1.0, [1.0, -1.0]), [1, np.nan])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: fastact.sigmoid_grad(x), "sigmoid_grad by its x"),
        (lambda x: scaled_sigmoid.grad(x), "scaled_sigmoid.grad"),
        (lambda x: fastact.elu(-1e3, -fastact.sigmoid_grad(0) * 4 * x), "elu by its alpha"),
    ],
)
def test_a_missing_derivative_is_an_error_but_the_value_is_there(body, message):
    made = fastact.activation(body)
    assert_allclose(made(X), body(X), rtol=1e-15)
    for derivative in (made.grad, made.backward):
        with pytest.raises(TypeError, match=f"no derivative of {message}"):
            derivative(X, X)


def test_gradients_reach_a_tensor():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, requires_grad=True)
    scaled_sigmoid(x, 2.0).sum().backward()
    assert_allclose(x.grad, 2 * sigmoid(2 * X) * sigmoid(-2 * X), rtol=1e-13)


def test_get():
    elu = fastact.get("elu")
    assert_allclose(elu(X, alpha=2), np.where(X > 0, X, 2 * np.expm1(X)), rtol=1e-15)
    assert_allclose(elu.backward(X, X, 2), X * np.where(X > 0, 1, 2 * np.exp(X)), rtol=1e-14)
    assert fastact.get("swish") is fastact.get("silu")
    assert_array_equal(fastact.get("gelu_tanh").grad(X), fastact.gelu_grad(X, "tanh"))
    assert fastact.get("softmax").backward is fastact.softmax_backward
    with pytest.raises(TypeError, match=r"use \.backward"):
        fastact.get("softmax").grad(X)
    with pytest.raises(ValueError, match="nearest names are leaky_relu"):
        fastact.get("LeakyReLU")
    with pytest.raises(ValueError, match="the names are celu"):
        fastact.get("?")
    with pytest.raises(TypeError, match="name must be a string"):
        fastact.get(fastact.relu)

"""Every kernel of the catalogue keeps its bound and its special values."""

import numpy as np
import pytest
import reference
from reference import assert_keeps, assert_same_bits
from sweeping.check import NAMES

import fastact
from fastact._catalogue import FUNCTIONS, KERNELS

from . import samples
from .samples import FULL, HALF, call

WITH_PARAMETERS = [name for name, kernel in KERNELS.items() if kernel.parameters]


def check(name, *operands):
    assert_keeps(call(name, *operands), reference.elementwise(name, *operands), *operands)


@pytest.mark.parametrize(("dtype", "count"), [("float32", 200_000), ("float64", 50_000)])
@pytest.mark.parametrize("name", KERNELS)
def test_bound(name, dtype, count):
    check(name, *samples.data(name, dtype, count), *samples.ordinary_parameters(name, dtype))


@pytest.mark.parametrize("extreme", [False, True], ids=["ordinary", "extreme"])
@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", WITH_PARAMETERS)
def test_bound_with_any_parameter(name, dtype, extreme):
    rng = np.random.default_rng(1)
    *grad, x = samples.data(name, dtype, 40_000)
    info = np.finfo(dtype)
    low, high = (info.minexp - info.nmant, info.maxexp - 0.001) if extreme else (-4, 4)
    parameter = (2 ** rng.uniform(low, high, x.size)).astype(dtype)
    first, *others = KERNELS[name].parameters
    if first.or_zero:
        parameter[::9] = 0
    elif first.positive:
        # Half the time, x is such that u lies where the sample was aimed.
        with np.errstate(all="ignore"):
            aimed = x / parameter if name.startswith("softplus") else x * parameter
        x = np.where(rng.random(x.size) < 0.5, aimed, x)
    else:
        parameter *= rng.choice([-1, 0, 1, 1, 1], x.size).astype(dtype)
    check(name, *grad, x, parameter, *(np.array(p.usual, dtype) for p in others))


@pytest.mark.parametrize("dtype", HALF)
@pytest.mark.parametrize("name", KERNELS)
def test_every_16_bit_input(name, dtype):
    x = samples.every_half(dtype)
    operands = samples.data_around(name, x, np.random.default_rng(2))
    check(name, *operands, *samples.ordinary_parameters(name, dtype))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", KERNELS)
def test_nan_in_nan_out(name, dtype):
    operands = samples.special_data(name, dtype)
    got = call(name, *operands, *samples.ordinary_parameters(name, dtype))
    for role, operand in zip(KERNELS[name].data, operands, strict=True):
        if role == "grad" and KERNELS[name].function.family == "piecewise":
            continue
        # The gradient with respect to `up` does not depend on `up`.
        results = got[0] if role == "up" and KERNELS[name].outputs == 2 else got
        assert np.isnan(results[..., np.isnan(operand)]).all(), role


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", NAMES)
def test_limits_are_exact_and_nothing_overflows_early(name, dtype):
    x = samples.specials(dtype)
    operands = (x, *samples.ordinary_parameters(name, dtype))
    got = call(name, *operands)
    with np.errstate(all="ignore"):
        wanted = reference.elementwise(name, *operands).value.astype(np.float64).astype(dtype)
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(wanted))
    np.testing.assert_array_equal(*(y[np.isinf(x)].astype(float) for y in (got, wanted)))


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize(
    "name", [n for n, k in KERNELS.items() if k.function.family == "piecewise" and "grad" in k.data]
)
def test_a_flat_piece_stops_any_gradient(name, dtype):
    operands = samples.special_data(name, dtype)
    check(name, *operands, *samples.ordinary_parameters(name, dtype))
    if name in ("leaky_relu_backward", "prelu_backward"):
        check(name, *operands, np.zeros_like(*samples.ordinary_parameters(name, dtype)))


@pytest.mark.parametrize("dtype", FULL)
def test_cross_entropy_of_infinite_logits(dtype):
    x = np.repeat(np.array([-np.inf, np.inf], dtype), 3)
    targets = np.array([0, 0.25, 1] * 2, dtype)
    loss = fastact.sigmoid_cross_entropy(x, targets)
    assert loss.tolist() == [0, np.inf, np.inf, np.inf, np.inf, 0]
    slope = fastact.sigmoid_cross_entropy_backward(np.ones_like(x), x, targets)
    assert slope.tolist() == [0, -0.25, -1, 1, 0.75, 0]


@pytest.mark.parametrize("dtype", FULL + HALF)
def test_ranges_symmetry_and_the_sign_of_relu(dtype):
    x = samples.every_half(dtype) if dtype in HALF else samples.data("tanh", dtype, 500_000)[0]
    with np.errstate(invalid="ignore"):
        x = x[~np.isnan(x)]
    assert (fastact.sigmoid(x).min(), fastact.sigmoid(x).max()) == (0, 1)
    assert (fastact.tanh(x).min(), fastact.tanh(x).max()) == (-1, 1)
    assert_same_bits(fastact.tanh(-x), -fastact.tanh(x))
    assert not np.signbit(fastact.relu(x)).any()


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("name", [n for n, k in KERNELS.items() if not n.startswith("_")])
def test_public_function_keeps_the_bound(name, dtype):
    """It may take another path than the ufunc, and it rounds Python parameters itself."""
    kernel = KERNELS[name]
    rng = np.random.default_rng(3)
    operands = samples.data_around(name, rng.uniform(-9, 9, 2000).astype(dtype), rng)
    public, keywords = name, {}
    if kernel.function.name.endswith(("gelu_tanh", "geglu_tanh")):
        public, keywords = name.replace("_tanh", ""), {"approximate": "tanh"}
    settings = [{p.name: 0.7 for p in kernel.parameters}]
    if kernel.parameters and kernel.parameters[0].default is not None:
        settings.append({})
    for setting in settings:
        got = getattr(fastact, public)(*operands, **setting, **keywords)
        parameters = [setting.get(p.name, p.default) for p in kernel.parameters]
        promise = reference.elementwise(name, *operands, *parameters)
        if name == "prelu_backward":  # The weight's gradient is summed; autograd checks that.
            got, promise = got[0], reference.Promise(*(part[0] for part in promise))
        assert np.asarray(got).dtype == dtype
        assert_keeps(got, promise, *operands)


@pytest.mark.parametrize("dtype", FULL + HALF)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_glu(axis, dtype):
    rng = np.random.default_rng(4)
    x = rng.uniform(-20, 20, (6, 10, 38)).astype(dtype)
    up, gate = np.split(x, 2, axis)
    assert_keeps(fastact.glu(x, axis), reference.elementwise("_sigmoid_gate", gate, up))
    grad = rng.standard_normal(up.shape).astype(dtype)
    by_up, by_gate = np.split(fastact.glu_backward(grad, x, axis), 2, axis)
    promise = reference.elementwise("_sigmoid_gate_backward", grad, gate, up)
    assert_keeps([by_gate, by_up], promise)


def test_the_catalogue_states_the_documented_bounds():
    """The other tests read their bounds from the catalogue, so it must not drift."""
    rounded = {"identity", "step", "relu", "relu6", "hard_tanh", "leaky_relu", "prelu"}
    rounded |= {
        "hard_shrink",
        "soft_shrink",
        "threshold",
        "sparse_sigmoid",
        "squared_relu",
        "reglu",
    }
    others = {
        "sigmoid": 3,
        "tanh": 3,
        "_sigmoid_gate": 5,
        "sigmoid_cross_entropy": 8,
        "_sigmoid_cross_entropy": 8,
    }
    for name, function in FUNCTIONS.items():
        usual = 6 if function.family == "gated" else 4
        assert function.ulp == (0.5 if name in rounded else others.get(name, usual)), name
    names = ["tanh_grad", "tanh_backward", "softmax", "sigmoid_cross_entropy_backward"]
    assert [reference.ulp_bound(name) for name in names] == [6, 8, 6, 8]

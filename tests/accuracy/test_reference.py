"""The references agree with mpmath, and the measure of error follows the documented rules.

The definitions below are the textbook's, with enough digits to outlast any cancellation, and
every derivative is numerical: neither shares a rearrangement with what it checks.
"""

import math

import mpmath as mp
import numpy as np
import pytest
import reference
from sweeping.inputs import weighted

from fastact._bench.reference import GATES, exact, measurable, ulp_error, ulp_of
from fastact._catalogue import KERNELS

from . import samples
from .samples import FULL

pytestmark = pytest.mark.skipif(not measurable("float64"), reason="long double is not wider")

#: In ULP of the type under test.
TOLERANCE = 0.01


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def elu(x, alpha):
    return x if x > 0 else alpha * (mp.exp(x) - 1)


def clip(x, low, high):
    return min(max(x, low), high)


def gelu_tanh(x):
    return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))


TEXTBOOK = {
    "identity": lambda x: x,
    "step": lambda x, threshold: int(x >= threshold),
    "relu": lambda x: max(x, 0),
    "leaky_relu": lambda x, slope: x if x > 0 else slope * x,
    "prelu": lambda x, slope: x if x > 0 else slope * x,
    "relu6": lambda x: clip(x, 0, 6),
    "hard_tanh": lambda x: clip(x, -1, 1),
    "hard_sigmoid": lambda x: clip(x / 6 + 0.5, 0, 1),
    "hard_swish": lambda x: x * clip(x / 6 + 0.5, 0, 1),
    "softsign": lambda x: x / (1 + abs(x)),
    "sigmoid": sigmoid,
    "tanh": mp.tanh,
    "elu": elu,
    "celu": lambda x, alpha: alpha * elu(x / alpha, 1),
    "selu": lambda x: (
        mp.mpf("1.0507009873554804934193349852946")
        * elu(x, mp.mpf("1.6732632423543772848170429916717"))
    ),
    "softplus": lambda x, beta: mp.log(1 + mp.exp(beta * x)) / beta,
    "log_sigmoid": lambda x: mp.log(sigmoid(x)),
    "logit": lambda x: mp.log(x / (1 - x)),
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * mp.tanh(mp.log(1 + mp.exp(x))),
    "gelu": lambda x: x * mp.ncdf(x),
    "gelu_tanh": gelu_tanh,
    "hard_shrink": lambda x, lambd: x if abs(x) > lambd else 0,
    "soft_shrink": lambda x, lambd: x - clip(x, -lambd, lambd),
    "tanh_shrink": lambda x: x - mp.tanh(x),
    "threshold": lambda x, at, value: x if x > at else value,
    "squareplus": lambda x, b: (x + mp.sqrt(x * x + b)) / 2,
    "sparse_plus": lambda x: 0 if x <= -1 else x if x >= 1 else (x + 1) ** 2 / 4,
    "sparse_sigmoid": lambda x: clip((x + 1) / 2, 0, 1),
    "squared_relu": lambda x: max(x, 0) ** 2,
    "log1mexp": lambda x: mp.log(1 - mp.exp(x)),
    "softplus_inverse": lambda y: mp.log(mp.exp(y) - 1),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "logsubexp": lambda a, b: mp.log(mp.exp(a) - mp.exp(b)),
    **dict.fromkeys(
        ("sigmoid_cross_entropy", "_sigmoid_cross_entropy"),
        lambda x, t, p=1: -p * t * mp.log(sigmoid(x)) - (1 - t) * mp.log(sigmoid(-x)),
    ),
}
TEXTBOOK |= {name: lambda x, up, f=TEXTBOOK[f]: f(x) * up for name, f in GATES.items()}


def to_mp(value):
    above, below = value.as_integer_ratio()
    return mp.mpf(above) / below


def slope(f, point, index):
    step = mp.ldexp(abs(point[index]) or 1, -100)
    moved = ([*point[:index], point[index] + s, *point[index + 1 :]] for s in (step, -step))
    above, below = (mp.mpf(f(*arguments)) for arguments in moved)
    return (above - below) / (2 * step)


def assert_close(promise, index, truth, dtype, context):
    unit = ulp_of(promise.scale[index], dtype)[()]
    error = abs(to_mp(promise.value[index]) - truth) / to_mp(unit)
    # The reference's own rounding of u is 2^-11 of the product's, and so of the allowance.
    assert error < TOLERANCE * max(1, promise.bound[index] / 8), f"{float(error)} at {context}"


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", [n for n in KERNELS if not n.endswith("from_output")])
def test_elementwise(name, dtype):
    kernel, rng = KERNELS[name], np.random.default_rng(14)
    x = weighted(rng, 96 if len(kernel.data) == 1 else 12, dtype, name)
    low, high = np.clip(kernel.function.domain, -800, 800)
    x = x[(x > low) & (x < high)]
    x = x[~np.isin(np.abs(x), [0, 1, 3, 6])]
    operands = samples.data_around(name, x, rng) + [np.full_like(x, 0.7)] * len(kernel.parameters)
    if kernel.function.name == "logsubexp":
        operands[-2:] = np.sort(operands[-2:], axis=0)[::-1]
    promise = reference.elementwise(name, *operands)
    f = TEXTBOOK[kernel.function.name]
    for i, value in enumerate(x.tolist()):
        lost = abs(value) ** 3 / 8 if "gelu" in name or "geglu" in name else 3 * abs(value)
        if "b" in kernel.data:
            lost = 2 * abs(operands[-1][i] - operands[-2][i])
        tiny = abs(math.log2(abs(value))) * (2 if name.startswith("tanh_shrink") else 1)
        with mp.workprec(300 + int(min(lost + 3 * abs(value), 1200) + tiny)):
            point = [to_mp(operand[i]) for operand in operands]
            grad = point.pop(0) if kernel.role == "backward" else 1
            for output in range(kernel.outputs):
                truth = f(*point) if kernel.role == "forward" else grad * slope(f, point, output)
                index = (output, i) if kernel.outputs == 2 else i
                assert_close(promise, index, truth, dtype, value)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("name", ["sigmoid", "tanh", "relu", "softmax", "log_softmax"])
def test_from_output_is_the_backward_pass(name, dtype):
    x, grad = np.random.default_rng(15).uniform(-2, 2, (2, 3, 7)).astype(dtype)
    y, form = exact(name, x).astype(dtype), f"{name}_backward_from_output"
    if name in KERNELS:
        got, expected = exact(form, grad, y), exact(f"{name}_backward", grad, x)
    else:
        got = reference.rows_from_output(form, grad, y).value
        expected = reference.rows(f"{name}_backward", x, grad=grad).value
    np.testing.assert_allclose(got, expected, rtol=0, atol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FULL)
@pytest.mark.parametrize("with_options", [False, True])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "softmax_cross_entropy"])
def test_rows(name, with_options, dtype):
    kinds = ("normal", "peaked", "wide", "underflow", "offset")
    x = np.stack([samples.logits(kind, (4,), dtype) for kind in kinds])
    per_row = name in ("logsumexp", "softmax_cross_entropy")
    grad = np.random.default_rng(16).standard_normal(x.shape[: 2 - per_row]).astype(dtype)
    options, z, kept, b = {}, x, range(4), [1] * 4
    if name == "softmax_cross_entropy":
        options = {"labels": x.argmax(axis=-1) if with_options else x.argmin(axis=-1)}
    elif with_options:
        bias = np.array([0.1, -2, 0, 1.3], dtype)
        options = {"bias": bias, "where": np.arange(4) != 1, "temperature": 0.75}
        z, kept = x + bias, [0, 2, 3]
        if name == "logsumexp":
            options["b"] = b = [0.5, 1, -0.25, 3]
    forward = reference.rows(name, x, **options)
    backward = reference.rows(f"{name}_backward", x, grad=grad, **options)

    def outputs(r, *row):
        row = [entry / options.get("temperature", 1) for entry in row]
        total = mp.log(abs(sum(b[j] * mp.exp(row[j]) for j in kept)))
        if per_row:
            return {r: total - (row[options["labels"][r]] if "labels" in options else 0)}
        return {(r, j): (mp.exp if name == "softmax" else mp.mpf)(row[j] - total) for j in kept}

    with mp.workprec(1500):
        for r in range(len(x)):
            row = [to_mp(entry) for entry in z[r]]

            def loss(*row, r=r):
                return sum(to_mp(grad[at]) * y for at, y in outputs(r, *row).items())

            for index, truth in outputs(r, *row).items():
                assert_close(forward, index, truth, dtype, index)
            for j in range(4):
                assert_close(backward, (r, j), slope(loss, row, j), dtype, (r, j))


def f32(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("name", "x", "got", "error"),
    [
        ("identity", 1.5, 1.5 + 2.0**-22, 2),
        ("identity", 2.0**-140, 2.0**-140 + 3 * 2.0**-149, 3),
        ("relu", -1, 2.0**-149, 1),
        ("relu", -1, -0.0, 0),
        ("relu", np.nan, np.nan, 0),
        ("relu", np.nan, 0, np.inf),
        ("relu", 1, np.nan, np.inf),
        ("relu", np.inf, np.finfo(np.float32).max, np.inf),
        ("selu", 3.4e38, np.inf, 0),
        ("hard_swish_grad", -1.5, 2.0**-24, 2),
        ("relu_grad", -1.5, 2.0**-148, 2),
    ],
)
def test_the_measure(name, x, got, error):
    assert ulp_error(name, f32(got), f32(x)) == [error]


def test_logsumexp_is_measured_against_its_largest_entry():
    x = f32(*[-math.log(8)] * 8)
    assert ulp_error("logsumexp", f32(2.0**-20)[0], x) == pytest.approx(4, abs=0.5)


def test_the_assertions_can_fail():
    x = f32(-50, 0)
    promise = reference.elementwise("softplus", x, 2.0)
    assert promise.bound.tolist() == [204, 4]
    with pytest.raises(AssertionError, match="1 of 2 break the bound"):
        reference.assert_keeps((promise.value * (1 + 1e-6)).astype(np.float32), promise)
    with pytest.raises(AssertionError, match="1 of 2 differ"):
        reference.assert_same_bits(f32(0, np.nan), f32(-0.0, -np.nan))

"""The exact value of each function, from its definition in a wider type, and error in ULP.

Nothing here shares code or coefficients with the kernels, and the tests hold it to mpmath.
float64 is the wider type for float32 and the 16-bit types, and long double for float64.
"""

from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastact._catalogue import GRAD_ULP, KERNELS, LOSS_ULP, PRODUCT_ULP, ROW_ULP, Kernel

Array = NDArray[Any]


class Target(NamedTuple):
    """An exact value, and the magnitude in whose ULP an error is counted."""

    value: Array
    #: Infinite where no accuracy is promised.
    scale: Array


# --- Formats and the measure ---------------------------------------------------------------

#: Fraction bits and the least normal exponent. np.finfo does not know bfloat16.
_FORMATS = {
    "float16": (10, -14),
    "bfloat16": (7, -126),
    "float32": (23, -126),
    "float64": (52, -1022),
}


def measurable(dtype: DTypeLike) -> bool:
    """Tell whether a wider type exists. On Windows and Apple silicon float64 has none."""
    return np.dtype(dtype) != np.float64 or np.finfo(np.longdouble).maxexp > 1024


def working_type(dtype: DTypeLike) -> type[np.floating[Any]]:
    """Return the type that parameters are rounded to."""
    return np.float64 if np.dtype(dtype) == np.float64 else np.float32


def widen(values: Any, dtype: DTypeLike) -> Array:
    """Round values to the working type of `dtype`, and return them in its wider type."""
    wide = np.longdouble if np.dtype(dtype) == np.float64 else np.float64
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(working_type(dtype), copy=False).astype(wide)


def ulp_of(scale: Array, dtype: DTypeLike) -> Array:
    """Return the spacing of `dtype` at `scale`; it stops shrinking at the subnormals."""
    bits, least = _FORMATS[np.dtype(dtype).name]
    exponent = np.frexp(np.maximum(np.abs(scale), 2.0**least))[1] - 1
    return np.asarray(np.ldexp(scale.dtype.type(1), exponent - bits))


def ulps(got: Any, wanted: Target) -> NDArray[np.float64]:
    """Return the error of `got` in ULP of its own dtype.

    A wrong NaN or infinity is an infinite error. An overflow counts as the power of two after
    the largest finite number. Every error is NaN if the dtype is not `measurable`.
    """
    dtype = np.asarray(got).dtype
    got, (value, scale) = widen(got, dtype), wanted
    if not measurable(dtype):
        return np.full(got.shape, np.nan)
    with np.errstate(all="ignore"):
        top = np.ldexp(got.dtype.type(1), 2 - _FORMATS[dtype.name][1])
        distance = np.abs(np.clip(got, -top, top) - np.clip(value, -top, top))
        error = (distance / ulp_of(scale, dtype)).astype(np.float64)
    error = np.where(np.isfinite(value) & ~np.isnan(got), error, np.inf)
    right = (got == value) | (np.isnan(got) & np.isnan(value)) | np.isinf(scale)
    return np.where(right, 0.0, error)


def relative_to(value: Array, *terms: Any) -> Target:
    """Count errors in ULP of the largest of a value and the finite terms."""
    scale = np.zeros_like(value)
    for term in (value, *terms):
        scale = np.maximum(scale, np.where(np.isfinite(term), np.abs(term), 0))
    return Target(value, scale)


# --- Arithmetic beyond the wider type ------------------------------------------------------
# An exponent near -700 loses ten bits when it is rounded, and long double has eleven to spare.
# So the arguments of exponentials are carried as a rounded value and its error.

_DIGITS = Context(prec=60)
_PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494")
_ROOT_TWO_PI = Fraction(_DIGITS.sqrt(_DIGITS.multiply(2, _PI)))
_GELU_LINEAR = 4 / _ROOT_TWO_PI
_GELU_CUBIC = _GELU_LINEAR * Fraction("0.044715")
_SELU_SCALE = Fraction("1.0507009873554804934193349852946")
_SELU_ALPHA = Fraction("1.6732632423543772848170429916717")


def _constant(value: Fraction, like: Array) -> tuple[Any, Any]:
    """Return the nearest number in the type of `like`, and what it leaves over."""
    wide = like.dtype.type
    head = wide(float(value)) + wide(float(value - Fraction(float(value))))
    return head, wide(float(value - Fraction(*head.as_integer_ratio())))


def _two_sum(a: Any, b: Any) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> tuple[Array, Array]:
    spread = a * (2.0 ** (np.finfo(a.dtype).nmant // 2 + 1) + 1)
    head = spread - (spread - a)
    return head, a - head


def _two_product(a: Any, b: Any) -> tuple[Array, Array]:
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return a * b, ((a1 * b1 - a * b) + a1 * b2 + a2 * b1) + a2 * b2


def times(a: Any, b: Any) -> Array:
    """Multiply, with zero times infinity zero: the limit wherever it is used."""
    return np.where(((a == 0) & np.isinf(b)) | (np.isinf(a) & (b == 0)), 0, a * b)


# --- Elementwise definitions ---------------------------------------------------------------

#: Beyond this both forms of gelu are 0 or x in every dtype.
_GELU_RANGE = 60


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _bell(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.asarray(small / (1 + small) ** 2)


def _softplus(x: Array, beta: Any = 1) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(beta * x))) / beta)


def _elu(x: Array, alpha: Any) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


def _elu_grad(x: Array, alpha: Any) -> Array:
    return np.where(x > 0, 1, alpha * np.exp(x))


def _selu(form: Callable[[Array, Any], Array]) -> Callable[[Array], Array]:
    return lambda x: _constant(_SELU_SCALE, x)[0] * form(x, _constant(_SELU_ALPHA, x)[0])


def _logit(x: Array) -> Array:
    middle = np.abs(x - 0.5) < 0.25
    return np.asarray(np.where(middle, 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x))))


def _mish_grad(x: Array) -> Array:
    soft = _softplus(x)
    return np.asarray(np.tanh(soft) + times(x, _sigmoid(x) * 4 * _bell(2 * soft)))


def _normal(x: Array) -> tuple[Array, Array]:
    """Return the normal distribution function and its density."""
    a = np.minimum(np.abs(x), _GELU_RANGE)
    root = _constant(_ROOT_TWO_PI, x)[0]
    square, error = _two_product(a, a)
    density = np.where(a == _GELU_RANGE, 0, np.exp(-square / 2) * (1 - error / 2) / root)

    series = np.ones_like(a)
    for odd in range(31, 1, -2):
        series = 1 + series * square / odd
    near = 0.5 - density * a * series

    # The trapezoidal rule on the integral for Mills' ratio, less the residue of its pole
    # (Chiarella and Reichel). Its relative error is about exp(-2 pi^2 / step^2) = 1e-22.
    step = x.dtype.type(0.625)
    total = sum(
        2 * np.exp(-((n * step) ** 2) / 2) / ((n * step) ** 2 + square) for n in range(16, 0, -1)
    )
    pole = np.where(a < 10, 1 / np.expm1(root * root * a / step), 0)
    far = density * a * step / root * (total + 1 / square) - pole

    tail = np.where(a < 0.5, near, far)
    return np.where(x < 0, tail, 1 - tail), density


def _tanh_normal(x: Array) -> tuple[Array, Array]:
    """Return (1 + tanh(v / 2)) / 2 for v = linear x + cubic x^3, and its derivative."""
    x = np.clip(x, -_GELU_RANGE, _GELU_RANGE)
    linear, linear_error = _constant(_GELU_LINEAR, x)
    cubic, cubic_error = _constant(_GELU_CUBIC, x)
    square, square_error = _two_product(x, x)
    term, term_error = _two_product(square, cubic)
    factor, factor_error = _two_sum(term, linear)
    factor_error += term_error + square_error * cubic + square * cubic_error + linear_error
    v, v_error = _two_product(factor, x)
    rest = _sigmoid(-v)
    gate = _sigmoid(v) * (1 + (v_error + factor_error * x) * rest)
    return gate, gate * rest * (linear + 3 * term)


def _gelu_grad(x: Array, gate: Array, slope: Array) -> Array:
    return np.asarray(gate + times(x, slope))


def _between(x: Array, low: float, high: float) -> Array:
    return ((x > low) & (x < high)).astype(x.dtype)


def _hard_sigmoid(x: Array) -> Array:
    return np.asarray(np.clip(x + 3, 0, 6) / 6)


def _beyond(x: Array, lambd: Array) -> Array:
    return np.where(np.isnan(lambd), lambd, np.abs(x) > lambd)


def _tanh_shrink(x: Array) -> Array:
    """Close to 0 it is (x cosh x - sinh x) / cosh x, whose numerator's series has one sign."""
    series = np.ones_like(x)
    for n in range(14, 0, -1):
        series = 1 + series * x * x / (2 * n * (2 * n + 3))
    return np.where(np.abs(x) < 1, x * x * x / 3 * series / np.cosh(x), x - np.tanh(x))


def _squareplus(x: Array, b: Array) -> Array:
    root = np.sqrt(x * x + b)
    return np.asarray(np.where(x < 0, b / (root - x), root + x) / 2)


def _squareplus_grad(x: Array, b: Array) -> Array:
    return np.where(np.isinf(x) | (b == 0), x > 0, _squareplus(x, b) / np.sqrt(x * x + b))


def _sparse_sigmoid(x: Array) -> Array:
    return np.asarray(np.clip((x + 1) / 2, 0, 1))


def _log1mexp(x: Array) -> Array:
    return np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def _over_expm1(x: Array) -> Array:
    """Return 1 / (e^x - 1), or NaN for x < 0."""
    return np.where(x < 0, np.nan, 1 / np.expm1(np.abs(x)))


_LEAKY = (
    lambda x, slope: np.where(x > 0, x, times(slope, x)),
    lambda x, slope: np.where(x > 0, 1, slope),
)

#: Each function of one input, and its derivative, which at a kink is PyTorch's.
_DEFINITIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "identity": (lambda x: x, np.ones_like),
    "step": (
        lambda x, threshold: x >= threshold,
        lambda x, threshold: np.zeros_like(x + threshold),
    ),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x > 0),
    "leaky_relu": _LEAKY,
    "prelu": _LEAKY,
    "relu6": (lambda x: np.clip(x, 0, 6), lambda x: _between(x, 0, 6)),
    "hard_tanh": (lambda x: np.clip(x, -1, 1), lambda x: _between(x, -1, 1)),
    "hard_sigmoid": (_hard_sigmoid, lambda x: _between(x, -3, 3) / 6),
    "hard_swish": (
        lambda x: times(x, _hard_sigmoid(x)),
        lambda x: np.where(np.abs(x) < 3, (2 * x + 3) / 6, x > 0),
    ),
    "softsign": (
        lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
        lambda x: 1 / (1 + np.abs(x)) ** 2,
    ),
    "sigmoid": (_sigmoid, _bell),
    "tanh": (np.tanh, lambda x: 4 * _bell(2 * x)),
    "elu": (_elu, _elu_grad),
    "celu": (
        lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        lambda x, alpha: _elu_grad(x / alpha, 1),
    ),
    "selu": (_selu(_elu), _selu(_elu_grad)),
    "softplus": (_softplus, lambda x, beta: _sigmoid(beta * x)),
    "log_sigmoid": (lambda x: -_softplus(-x), lambda x: _sigmoid(-x)),
    "logit": (_logit, lambda x: np.where((x < 0) | (x > 1), np.nan, 1 / np.abs(x * (1 - x)))),
    "silu": (lambda x: times(x, _sigmoid(x)), lambda x: _sigmoid(x) + times(x, _bell(x))),
    "mish": (lambda x: times(x, np.tanh(_softplus(x))), _mish_grad),
    "gelu": (lambda x: times(x, _normal(x)[0]), lambda x: _gelu_grad(x, *_normal(x))),
    "gelu_tanh": (
        lambda x: times(x, _tanh_normal(x)[0] * (x > -_GELU_RANGE)),
        lambda x: _gelu_grad(x, *(part * (x > -_GELU_RANGE) for part in _tanh_normal(x))),
    ),
    "hard_shrink": (lambda x, lambd: times(x, _beyond(x, lambd)), _beyond),
    "soft_shrink": (lambda x, lambd: np.sign(x) * np.maximum(np.abs(x) - lambd, 0), _beyond),
    "tanh_shrink": (_tanh_shrink, lambda x: np.tanh(x) ** 2),
    "threshold": (lambda x, at, value: np.where(x > at, x, value), lambda x, at, value: x > at),
    "squareplus": (_squareplus, _squareplus_grad),
    "sparse_plus": (lambda x: np.where(x < 1, _sparse_sigmoid(x) ** 2, x), _sparse_sigmoid),
    "sparse_sigmoid": (_sparse_sigmoid, lambda x: _between(x, -1, 1) / 2),
    "squared_relu": (lambda x: np.maximum(x, 0) ** 2, lambda x: 2 * np.maximum(x, 0)),
    "log1mexp": (_log1mexp, lambda x: -_over_expm1(-x)),
    "softplus_inverse": (
        lambda y: np.where(y < 99, np.log(np.expm1(y)), y),
        lambda y: 1 + _over_expm1(y),
    ),
}
GATES = {
    "reglu": "relu",
    "swiglu": "silu",
    "geglu": "gelu",
    "geglu_tanh": "gelu_tanh",
    "_sigmoid_gate": "sigmoid",
}
_CROSSES_ZERO = {"gelu", "gelu_tanh", "silu", "mish", "hard_swish"}


def _activation(name: str, order: int, x: Array, *parameters: Array) -> Target:
    """Evaluate a function of one input (order 0) or its derivative (order 1)."""
    value = np.where(np.isnan(x), x, _DEFINITIONS[name][order](x, *parameters))
    if order and name in _CROSSES_ZERO:
        return relative_to(value, np.where((x >= -3) & (x <= 0), 0.25, 0))
    if not order and name == "softplus_inverse":
        return relative_to(value, 1)
    return relative_to(value)


def _product(factor: Target, other: Array, dtype: DTypeLike, flat: Any = False) -> Target:
    """Multiply an activation or derivative by data.

    The factor is rounded first, so below the normal range it is only as fine as a subnormal,
    and if it overflows, or underflows beside an infinity, nothing is promised.
    """
    limits = np.finfo(working_type(dtype))
    value = np.where(flat, 0, factor.value * other)
    scale = relative_to(value, np.maximum(factor.scale, limits.tiny) * other).scale
    underflows = (np.abs(factor.value) < limits.tiny) & np.isinf(other)
    lost = underflows | (factor.scale > limits.max)
    return Target(value, np.where(flat, 0, np.where(lost, np.inf, scale)))


def _pair(first: Target, second: Target) -> Target:
    return Target(
        *(np.stack(np.broadcast_arrays(*both)) for both in zip(first, second, strict=True))
    )


def _cross_entropy(grad: Array | None, dtype: DTypeLike, x: Array, t: Array, p: Any = 1) -> Target:
    # With a target of 0 or 1 nothing has to cancel, so the result is its own scale.
    t = np.where((t >= 0) & (t <= 1), t, np.nan)
    soft = (t != 0) & (t != 1)
    # A weight multiplies the target and the sigmoid, which are only as fine as a subnormal.
    floor = (p != 1) * np.finfo(working_type(dtype)).tiny.astype(x.dtype)
    if grad is None:
        loss = times(1 - t, _softplus(x)) + times(p * t, _softplus(-x))
        linear = soft * np.maximum(x, -x * np.maximum(p * t, floor))
        return relative_to(loss, linear)
    slope = (1 - t) * _sigmoid(x) - p * t * _sigmoid(-x)
    terms = soft * _sigmoid(x), soft * t * np.where(x > 0, np.minimum(p, 1), p), floor * p * t
    return _product(relative_to(slope, *terms), grad, dtype)


def _log_sum(name: str, grad: Array | None, dtype: DTypeLike, a: Array, b: Array) -> Target:
    """Return logaddexp or logsubexp, or the pair of its gradients."""
    adding, nothing = name == "logaddexp", (a == -np.inf) & (b == -np.inf)
    larger, smaller = (np.maximum(a, b), np.minimum(a, b)) if adding else (a, b)
    d, error = _two_sum(smaller, -larger)
    error = np.where(np.abs(d) < 1e5, error, 0)
    e = np.exp(d) * (1 + error)
    total = 1 + e if adding else np.where(d > 0, np.nan, np.abs(np.expm1(d) + np.exp(d) * error))
    if grad is None:
        value = larger + np.where(e < 0.5, np.log1p(e if adding else -e), np.log(total))
        settled = nothing | (adding & (larger == np.inf))
        return relative_to(np.where(settled, larger, value), larger)
    shares = (np.where(a > b, 1, e), np.where(a > b, e, 1)) if adding else (1, -e)
    slopes = (relative_to(np.where(nothing, 0, share / total)) for share in shares)
    return _pair(*(_product(slope, grad, dtype) for slope in slopes))


def _gated(name: str, grad: Array | None, dtype: DTypeLike, x: Array, up: Array) -> Target:
    gate = _activation(GATES[name], 0, x)
    shut = (GATES[name] == "relu") & (x <= 0)
    if grad is None:
        return _product(gate, up, dtype, (shut & ~np.isnan(up)) | (np.isinf(x) & (up == 0)))
    by_gate = _product(_activation(GATES[name], 1, x), grad * up, dtype, shut & ~np.isnan(up))
    return _pair(by_gate, _product(gate, grad, dtype, shut))


def _elementwise(kernel: Kernel, dtype: DTypeLike, operands: list[Array]) -> Target:
    name, family = kernel.function.name, kernel.function.family
    grad = operands.pop(0) if kernel.data[0] == "grad" else None
    x, *rest = operands
    if family == "loss":
        return _cross_entropy(grad, dtype, *operands)
    if name not in _DEFINITIONS:
        return (_gated if name in GATES else _log_sum)(name, grad, dtype, *operands)
    if grad is None:
        return _activation(name, kernel.role == "grad", x, *rest)

    if kernel.role == "backward_from_output" and name != "relu":
        slope = relative_to((1 - x) * (x if name == "sigmoid" else 1 + x))
    else:
        slope = _activation(name, 1, x, *rest)
    turns = (name == "hard_swish") & (x == -1.5)
    flat = (family == "piecewise") & (slope.value == 0) & ~turns
    by_input = _product(slope, grad, dtype, flat)
    if kernel.outputs == 1:
        return by_input
    return _pair(by_input, _product(relative_to(np.minimum(x, 0)), grad, dtype, flat=x > 0))


# --- Rows ----------------------------------------------------------------------------------


class Row(NamedTuple):
    """Rows along the last axis, each shifted by its maximum. Reductions keep that axis."""

    maximum: Array
    #: True at one maximum of each row.
    top: Array
    shifted: Array
    terms: Array
    #: The sum of the terms but the top one, which is 1.
    rest: Array

    @property
    def softmax(self) -> Array:
        return np.asarray(self.terms / (1 + self.rest))

    @property
    def log_softmax(self) -> Array:
        return np.asarray(self.shifted - np.log1p(self.rest))

    @property
    def logsumexp(self) -> Array:
        return np.where(np.isinf(self.maximum), self.maximum, self.maximum + np.log1p(self.rest))


def shift_rows(z: Array, temperature: Any = 1) -> Row:
    """Take off the maxima. Rows that have no limit (two +inf, all -inf) get NaN terms."""
    # NumPy sums pairwise only along a contiguous axis.
    z = np.ascontiguousarray(z)
    maximum = z.max(axis=-1, keepdims=True, initial=-np.inf)
    top = np.arange(z.shape[-1]) == (z.argmax(axis=-1, keepdims=True) if z.size else maximum)
    difference, error = _two_sum(z, -maximum)
    shifted = np.where(top & (z == np.inf), 0, difference) / temperature
    error = np.where(shifted > -1e5, np.nan_to_num(error) / temperature, 0)
    terms = np.exp(shifted) * (1 + error)
    rest = np.where(top, terms - 1, terms).sum(axis=-1, keepdims=True)
    return Row(maximum / temperature, top, shifted, terms, rest)


# --- By name -------------------------------------------------------------------------------


def target(name: str, *operands: Any) -> Target:
    """Return the exact value of a kernel or row function with the scale of its error."""
    kernel = KERNELS.get(name)
    count = len(kernel.data) if kernel else 1
    dtype = np.result_type(*operands[:count])
    if dtype.name not in _FORMATS:
        dtype = np.dtype(np.float64)
    wide = [widen(operand, dtype) for operand in operands]
    with np.errstate(all="ignore"):
        if kernel:
            wide += [widen(p.usual, dtype) for p in kernel.parameters[len(wide) - count :]]
            return _elementwise(kernel, dtype, wide)
        row = shift_rows(*wide)
        if name == "logsumexp":
            return relative_to(row.logsumexp[..., 0], row.maximum[..., 0])
        return relative_to(getattr(row, name))


def exact(name: str, *operands: Any) -> Array:
    """Return the exact value, in the wider type, of a kernel or row function.

    `name` is a kernel of the catalogue, whose operands are its data and then its parameters
    (those left out take their usual values), or softmax, log_softmax or logsumexp over the last
    axis. The two results of a kernel that returns a pair are stacked along a new first axis.
    """
    return target(name, *operands).value


def ulp_error(name: str, got: Any, *operands: Any) -> NDArray[np.float64]:
    """Return the error of each element of `got` against `exact(name, *operands)`, in ULP."""
    return ulps(got, target(name, *operands))


def ulp_bound(name: str) -> float:
    """Return the promised error of a kernel or row function at its default parameters."""
    if name not in KERNELS:
        return ROW_ULP
    kernel = KERNELS[name]
    if kernel.role == "forward":
        return kernel.function.ulp
    if kernel.function.family == "loss":
        return LOSS_ULP
    return GRAD_ULP if kernel.role == "grad" else GRAD_ULP + PRODUCT_ULP

"""The functions in NumPy, and in SciPy where that is installed."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..reference import Array
from .problem import ROW_FUNCTIONS, Call, Problem


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Array) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _elu(scale: float, alpha: float) -> list[Callable[..., Any]]:
    def form(expm1: Callable[[Array], Any], x: Array) -> Any:
        above, below = np.maximum(x, 0), expm1(np.minimum(x, 0))
        return above + below if scale == alpha == 1 else scale * (above + alpha * below)

    # On many CPUs NumPy has vector code for exp but not for expm1.
    return [functools.partial(form, expm1) for expm1 in (np.expm1, lambda x: np.exp(x) - 1)]


def _hard_sigmoid(x: Array) -> Any:
    return np.clip(x * (1 / 6) + 0.5, 0, 1)


def _gelu_tanh(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(x * (0.7978845608028654 + 0.035677408136300125 * x * x)))


def _log1mexp(x: Array) -> Any:
    return np.log(-np.expm1(x))


def _sparse_sigmoid(x: Array) -> Any:
    return np.clip(x * 0.5 + 0.5, 0, 1)


_FORMS: dict[str, list[Callable[..., Any]]] = {
    "identity": [np.ndarray.copy],
    "step": [lambda x: (x >= 0).astype(x.dtype)],
    "relu": [lambda x: np.maximum(x, 0)],
    "leaky_relu": [lambda x: np.maximum(x, 0.01 * x)],
    "prelu": [lambda x, weight: np.maximum(x, 0) + weight * np.minimum(x, 0)],
    "relu6": [lambda x: np.clip(x, 0, 6)],
    "hard_tanh": [lambda x: np.clip(x, -1, 1)],
    "hard_sigmoid": [_hard_sigmoid],
    "hard_swish": [lambda x: x * _hard_sigmoid(x)],
    "softsign": [lambda x: x / (1 + np.abs(x))],
    "sigmoid": [_sigmoid],
    "tanh": [np.tanh],
    "elu": _elu(1, 1),
    "celu": _elu(1, 1),
    "selu": _elu(1.0507009873554805, 1.6732632423543772),
    "softplus": [_softplus],
    "log_sigmoid": [lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))],
    "logit": [lambda x: np.log(x / (1 - x))],
    "silu": [lambda x: x / (1 + np.exp(-x))],
    "mish": [lambda x: x * np.tanh(np.log1p(np.exp(x)))],
    "gelu_tanh": [_gelu_tanh],
    "hard_shrink": [lambda x: x * (np.abs(x) > 0.5)],
    "soft_shrink": [lambda x: x - np.clip(x, -0.5, 0.5)],
    "tanh_shrink": [lambda x: x - np.tanh(x)],
    "threshold": [lambda x, at=0.3, value=0.3: np.where(x > at, x, value)],
    "squareplus": [lambda x: (x + np.sqrt(x * x + 4)) * 0.5],
    "sparse_plus": [lambda x: np.maximum(_sparse_sigmoid(x) ** 2, x)],
    "sparse_sigmoid": [_sparse_sigmoid],
    "squared_relu": [lambda x: np.maximum(x, 0) ** 2],
    "log1mexp": [_log1mexp, lambda x: np.log1p(-np.exp(x))],
    "softplus_inverse": [lambda y: np.log(np.expm1(y))],
    "logaddexp": [np.logaddexp, lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))],
    "logsubexp": [lambda a, b: a + _log1mexp(b - a)],
    "reglu": [lambda gate, up: np.maximum(gate, 0) * up],
    "glu": [lambda x: x[..., : x.shape[-1] // 2] / (1 + np.exp(-x[..., x.shape[-1] // 2 :]))],
    "swiglu": [lambda gate, up: gate * up / (1 + np.exp(-gate))],
    "geglu_tanh": [lambda gate, up: _gelu_tanh(gate) * up],
    "sigmoid_cross_entropy": [lambda x, targets: _softplus(x) - x * targets],
}

try:
    from scipy import special
except ImportError:
    pass
else:
    _FORMS["sigmoid"].append(special.expit)
    _FORMS["log_sigmoid"].append(special.log_expit)
    _FORMS["logit"].append(special.logit)
    _FORMS["silu"].append(lambda x: x * special.expit(x))
    _FORMS["gelu"] = [lambda x: x * special.ndtr(x)]
    _FORMS["geglu"] = [lambda gate, up: gate * special.ndtr(gate) * up]


def _rows(name: str, axis: int, scale: float, x: Array, offset: Array | None = None) -> Any:
    """SciPy's algorithms, without its checks and with fewer temporaries."""
    if offset is not None:
        x = (x if scale == 1 else x * scale) + offset
    top = x.max(axis, keepdims=True)
    shifted = x - top
    terms = np.exp(shifted, out=None if name == "log_softmax" else shifted)
    total = terms.sum(axis, keepdims=True)
    if name == "softmax":
        return np.multiply(terms, 1 / total, out=terms)
    if name == "log_softmax":
        return np.subtract(shifted, np.log(total), out=shifted)
    return (top + np.log(total)).squeeze(axis)


def forms(problem: Problem) -> list[Call]:
    if problem.name in ROW_FUNCTIONS:
        scale, offsets = problem.affine()
        return [functools.partial(_rows, problem.name, problem.axis, scale, problem.x, *offsets)]
    return [functools.partial(form, *problem.operands) for form in _FORMS.get(problem.name, [])]

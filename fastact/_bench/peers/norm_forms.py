"""The problems of norm_problems.py, as each peer's users write them.

A backward pass starts from x, as fastact's does, so it finds the rows' statistics too.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from .irregular_forms import LOOP
from .problem import Call, Problem


def _standard(x: Any, centred: bool, eps: float) -> tuple[Any, Any]:
    d = x - x.mean(1, keepdims=True) if centred else x
    slope = ((d * d).mean(1, keepdims=True) + eps) ** -0.5
    return d * slope, slope


def _forward(x: Any, weight: Any, *bias: Any, eps: float) -> Any:
    return sum(bias, _standard(x, bool(bias), eps)[0] * weight)


def _backward(grad: Any, x: Any, weight: Any, *bias: Any, eps: float) -> Any:
    norm, slope = _standard(x, bool(bias), eps)
    u = grad * weight
    rest = u - norm * (u * norm).mean(1, keepdims=True)
    dx = (rest - u.mean(1, keepdims=True) if bias else rest) * slope
    return dx, (grad * norm).sum(0), *(grad.sum(0) for _ in bias)


def _formula(problem: Problem) -> Any:
    formula = _backward if problem.name.endswith("_backward") else _forward
    return functools.partial(formula, **problem.options)


@numba.njit  # type: ignore[untyped-decorator]
def _statistics(row: Any, centred: bool, eps: float) -> Any:
    mean, squares = row.sum() / len(row) if centred else 0.0, 0.0
    for entry in row:
        squares += (entry - mean) ** 2
    return row.dtype.type(mean), row.dtype.type(1 / np.sqrt(squares / len(row) + eps))


@numba.njit  # type: ignore[untyped-decorator]
def _forward_loop(eps: float, x: Any, weight: Any, bias: Any = None) -> Any:
    y = np.empty_like(x)
    for i in range(len(x)):
        mean, slope = _statistics(x[i], bias is not None, eps)
        for j in range(x.shape[1]):
            scaled = (x[i, j] - mean) * slope * weight[j]
            y[i, j] = scaled if bias is None else scaled + bias[j]
    return y


@numba.njit  # type: ignore[untyped-decorator]
def _backward_loop(eps: float, grad: Any, x: Any, weight: Any, bias: Any = None) -> Any:
    dx, sums, n = np.empty_like(x), np.zeros((2, len(weight)), x.dtype), x.shape[1]
    for i in range(len(x)):
        mean, slope = _statistics(x[i], bias is not None, eps)
        level = tilt = 0.0
        for j in range(n):
            term = grad[i, j] * (x[i, j] - mean) * slope
            sums[0, j] += term
            tilt += term * weight[j]
            if bias is not None:
                sums[1, j] += grad[i, j]
                level += grad[i, j] * weight[j]
        shared, own = x.dtype.type(level / n), x.dtype.type(tilt / n * slope)
        for j in range(n):
            dx[i, j] = (grad[i, j] * weight[j] - shared - (x[i, j] - mean) * own) * slope
    return dx, sums[0], sums[1]


def _numpy(problem: Problem) -> Iterator[Call]:
    yield functools.partial(_formula(problem), *problem.operands)


def _loop(problem: Problem) -> Iterator[Call]:
    arguments = problem.options["eps"], *problem.operands
    if problem.name.endswith("_backward"):
        yield lambda: _backward_loop(*arguments)[: len(problem.operands) - 1]
    else:
        yield functools.partial(_forward_loop, *arguments)


def _torch(problem: Problem) -> Iterator[Call]:
    import torch

    norm = getattr(torch.nn.functional, problem.name.removesuffix("_backward"))
    tensors, eps = list(map(torch.from_numpy, problem.operands)), problem.options["eps"]
    shape = tensors[-1].shape
    if problem.name.endswith("_backward"):
        leaves = [tensor.requires_grad_() for tensor in tensors[1:]]
        yield lambda: torch.autograd.grad(
            norm(leaves[0], shape, *leaves[1:], eps), leaves, tensors[0]
        )
    else:
        yield lambda: norm(tensors[0], shape, *tensors[1:], eps)


def _jax(problem: Problem) -> Iterator[Call]:
    from .with_jax import jitted

    yield jitted(_formula(problem), *problem.operands)


FORMS = {"NumPy": _numpy, LOOP: _loop, "PyTorch": _torch, "JAX": _jax}

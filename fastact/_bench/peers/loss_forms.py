"""The problems of loss_problems.py, as each peer's users write them."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from .irregular_forms import LOOP
from .problem import Call, Problem


def _training(problem: Problem) -> tuple[Any, ...]:
    return *problem.operands, problem.options["weight"], problem.options["label_smoothing"]


def _by_hand(x: Any, labels: Any, weight: Any, smoothing: float) -> Any:
    z = x - x.max(1, keepdims=True)
    gradient, index = np.exp(z), (np.arange(len(x)), labels)
    total, hard, even = gradient.sum(1), weight[labels], weight * (smoothing / x.shape[1])
    divisor, hard = hard.sum(), hard * (1 - smoothing)
    mass = hard + even.sum()
    loss = (mass * np.log(total) - hard * z[index] - z @ even).sum() / divisor
    gradient *= (mass / (total * divisor))[:, None]
    gradient -= even / divisor
    gradient[index] -= hard / divisor
    return loss, gradient


@numba.njit  # type: ignore[untyped-decorator]
def _training_loop(x: Any, labels: Any, weight: Any, smoothing: float) -> Any:
    gradient, even, loss = np.empty_like(x), weight * (smoothing / x.shape[1]), 0.0
    scale, spread = 1 / weight[labels].sum(), even.sum()
    for i, label in enumerate(labels):
        peak, total, hard = x[i].max(), 0.0, weight[label] * (1 - smoothing)
        for j in range(x.shape[1]):
            gradient[i, j] = np.exp(x[i, j] - peak)
            total += gradient[i, j]
            loss += even[j] * (peak - x[i, j])
        loss += (hard + spread) * np.log(total) + hard * (peak - x[i, label])
        share = (hard + spread) / total
        for j in range(x.shape[1]):
            gradient[i, j] = (gradient[i, j] * share - even[j]) * scale
        gradient[i, label] -= hard * scale
    return loss * scale, gradient


def _of_rows(xp: Any, name: str, x: Any) -> Any:
    peak = x.max(1, keepdims=True)
    z = x - peak
    terms = xp.exp(z)
    if name == "logmeanexp":
        return peak[:, 0] + xp.log(terms.mean(1))
    total = terms.sum(1)
    return xp.log(total) - (terms * z).sum(1) / total


def _numpy(problem: Problem) -> Iterator[Call]:
    if "weight" in problem.options:
        yield functools.partial(_by_hand, *_training(problem))
    else:
        yield functools.partial(_of_rows, np, problem.name, problem.x)


def _loop(problem: Problem) -> Iterator[Call]:
    if "weight" in problem.options:
        yield functools.partial(_training_loop, *_training(problem))


def _torch(problem: Problem) -> Iterator[Call]:
    import torch

    x = torch.from_numpy(problem.x)
    if problem.name == "logmeanexp":
        yield lambda: torch.logsumexp(x, 1) - math.log(x.shape[1])
    elif problem.name == "softmax_entropy":
        yield lambda: -(x.softmax(1) * x.log_softmax(1)).sum(1)
    else:
        *arrays, smoothing = _training(problem)
        tensors = list(map(torch.from_numpy, arrays))
        leaf = tensors[0].requires_grad_()

        def both() -> Any:
            loss = torch.nn.functional.cross_entropy(*tensors, label_smoothing=smoothing)
            return loss.detach(), *torch.autograd.grad(loss, leaf)

        yield both


def _jax(problem: Problem) -> Iterator[Call]:
    import jax
    import jax.numpy as jnp

    from .with_jax import jitted

    def loss(x: Any, labels: Any, weight: Any, smoothing: float) -> Any:
        hot = jax.nn.one_hot(labels, x.shape[1], dtype=x.dtype)
        targets = weight * (hot * (1 - smoothing) + smoothing / x.shape[1])
        return -(targets * jax.nn.log_softmax(x)).sum() / weight[labels].sum()

    if "weight" in problem.options:
        *arrays, smoothing = _training(problem)
        yield jitted(jax.value_and_grad(functools.partial(loss, smoothing=smoothing)), *arrays)
    else:
        yield jitted(functools.partial(_of_rows, jnp, problem.name), problem.x)


FORMS = {"NumPy": _numpy, LOOP: _loop, "PyTorch": _torch, "JAX": _jax}

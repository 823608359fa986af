"""The irregular functions as they are written in NumPy, PyTorch, JAX and a plain Numba loop.

A segment problem's operands are x and ids. A peer is given the offsets for free where they exist.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from .problem import Call, Problem

LOOP = "Numba loop"


def _scan_loop(x: Any) -> Any:
    y = np.empty_like(x)
    for row in range(len(x)):
        total = y[row, 0] = x[row, 0]
        for i in range(1, x.shape[1]):
            total = y[row, i] = np.logaddexp(total, x[row, i])
    return y


def _run_loop(x: Any, offsets: Any) -> Any:
    y = np.empty_like(x)
    for k in range(len(offsets) - 1):
        entries, peak, total = range(offsets[k], offsets[k + 1]), x[offsets[k]], x.dtype.type(0)
        for i in entries:
            peak = max(peak, x[i])
        for i in entries:
            y[i] = np.exp(x[i] - peak)
            total += y[i]
        for i in entries:
            y[i] /= total
    return y


def _scatter_loop(x: Any, ids: Any, count: int) -> Any:
    y, peaks, totals = np.empty_like(x), np.full(count, -np.inf, x.dtype), np.zeros(count, x.dtype)
    for i in range(len(x)):
        peaks[ids[i]] = max(peaks[ids[i]], x[i])
    for i in range(len(x)):
        y[i] = np.exp(x[i] - peaks[ids[i]])
        totals[ids[i]] += y[i]
    for i in range(len(x)):
        y[i] /= totals[ids[i]]
    return y


_jit = functools.cache(numba.njit(error_model="numpy"))


def _by_reduceat(x: Any, starts: Any, sizes: Any) -> Any:
    y = np.exp(x - np.repeat(np.maximum.reduceat(x, starts), sizes))
    y /= np.repeat(np.add.reduceat(y, starts), sizes)
    return y


def _by_bincount(x: Any, ids: Any, count: int) -> Any:
    peaks = np.full(count, -np.inf, x.dtype)
    np.maximum.at(peaks, ids, x)
    y = np.exp(x - peaks[ids])
    y /= np.bincount(ids, y).astype(x.dtype)[ids]
    return y


def _unsafe_product(xp: Any, a: Any, b: Any) -> Any:
    rows, columns = xp.amax(a, axis=-1, keepdims=True), xp.amax(b, axis=-2, keepdims=True)
    return xp.log(xp.exp(a - rows) @ xp.exp(b - columns)) + rows + columns


def _nucleus(x: Any, rng: Any, top_p: float) -> Any:
    order = np.argsort(-x)
    sums = np.cumsum(np.exp(x[order] - x[order[0]]))
    return order[
        np.searchsorted(sums, rng.random() * sums[np.searchsorted(sums, top_p * sums[-1])])
    ]


def _numpy(problem: Problem) -> Iterator[Call]:
    x, *others = problem.operands
    match problem.name:
        case "logcumsumexp":
            yield functools.partial(np.logaddexp.accumulate, x, -1)
        case "logmatmulexp":
            yield functools.partial(_unsafe_product, np, x, *others)
        case "categorical":
            yield functools.partial(_nucleus, x, **problem.options)
        case "segment_softmax":
            sizes = np.bincount(ids := others[0])
            yield functools.partial(_by_bincount, x, ids, len(sizes))
            if (np.diff(ids) >= 0).all():
                yield functools.partial(_by_reduceat, x, sizes.cumsum() - sizes, sizes)


def _loop(problem: Problem) -> Iterator[Call]:
    x, *others = problem.operands
    if problem.name == "logcumsumexp":
        yield lambda: _jit(_scan_loop)(np.atleast_2d(x)).reshape(x.shape)
    if problem.name == "segment_softmax":
        sizes = np.bincount(ids := others[0])
        yield functools.partial(_jit(_scatter_loop), x, ids, len(sizes))
        if (np.diff(ids) >= 0).all():
            yield functools.partial(_jit(_run_loop), x, np.r_[0, sizes.cumsum()])


def _torch(problem: Problem) -> Iterator[Call]:
    import torch

    x, *others = map(torch.tensor, problem.operands)

    def by_scatter(ids: Any, count: int) -> Any:
        y = (x - x.new_full((count,), -np.inf).scatter_reduce_(0, ids, x, "amax")[ids]).exp_()
        return y.div_(x.new_zeros(count).scatter_add_(0, ids, y)[ids])

    if problem.name == "logcumsumexp":
        yield functools.partial(x.logcumsumexp, -1)
    if problem.name == "segment_softmax":
        yield functools.partial(by_scatter, others[0], int(others[0].max()) + 1)


def _jax(problem: Problem) -> Iterator[Call]:
    import jax

    from .with_jax import jitted

    def by_segments(x: Any, ids: Any) -> Any:
        count = problem.operands[1].max() + 1
        y = jax.numpy.exp(x - jax.ops.segment_max(x, ids, count)[ids])
        return y / jax.ops.segment_sum(y, ids, count)[ids]

    if problem.name == "logcumsumexp":
        yield jitted(lambda x: jax.lax.cumlogsumexp(x, x.ndim - 1), problem.x)
    if problem.name == "segment_softmax":
        yield jitted(by_segments, *problem.operands)


#: By the name of the peer.
FORMS = {"NumPy": _numpy, "PyTorch": _torch, "JAX": _jax, LOOP: _loop}

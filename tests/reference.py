"""What the accuracy promises come to for given arguments, and assertions that hold results to it.

The elementwise definitions are in fastact._bench.reference. This adds the allowance for rounding u,
and the row functions' axes, options and backward passes.
"""

import math
from typing import NamedTuple

import numpy as np
import pytest

from fastact._bench.reference import (
    Target,
    measurable,
    relative_to,
    shift_rows,
    target,
    ulp_bound,
    ulps,
    widen,
    working_type,
)
from fastact._catalogue import KERNELS, LOSS_ULP, ROW_ULP


class Promise(NamedTuple):
    """An exact value, the magnitude whose ULP is the unit, and the error allowed."""

    value: np.ndarray
    scale: np.ndarray
    bound: np.ndarray


def _promise(wanted, bound, dtype):
    if np.dtype(dtype).itemsize == 2:
        bound = 1
    return Promise(*np.broadcast_arrays(*wanted, np.asarray(bound, np.float64)))


def _allowance(u, parameter):
    return np.where((parameter != 1) & np.isfinite(u), 2 * np.abs(u), 0)


@np.errstate(all="ignore")
def elementwise(name, *operands):
    """The promise of a catalogue kernel, given all of its operands."""
    function, dtype = KERNELS[name].function.name, operands[0].dtype
    bound = ulp_bound(name)
    if function in ("softplus", "celu"):
        x, parameter = (widen(operand, dtype) for operand in operands[-2:])
        u = x * parameter if function == "softplus" else x / parameter
        # Beyond 1500 the exponential is gone, and with it any excuse.
        bound = bound + _allowance(np.where(np.abs(u) < 1500, u, 0), parameter)
    return _promise(target(name, *operands), bound, dtype)


class _Axes:
    """Gathers the reduced axes of arrays into one last axis, and undoes that."""

    def __init__(self, shape, axis):
        axes = range(len(shape)) if axis is None else np.atleast_1d(axis)
        self.axes = sorted(int(a) % len(shape) for a in axes)
        self.last = range(-len(self.axes), 0)
        self.shape = shape
        self.outer = tuple(n for a, n in enumerate(shape) if a not in self.axes)
        self.inner = tuple(shape[a] for a in self.axes)

    def gather(self, array):
        moved = np.moveaxis(np.broadcast_to(array, self.shape), self.axes, self.last)
        return np.ascontiguousarray(moved).reshape(*self.outer, math.prod(self.inner))

    def per_row(self, array):
        return np.broadcast_to(array, self.outer)[..., None]

    def shared(self, array):
        """For an array that has length 1 on the row's axes."""
        return self.gather(array)[..., :1] if np.ndim(array) else array

    def scatter(self, array):
        return np.moveaxis(array.reshape(self.outer + self.inner), self.last, self.axes)


def _sum(terms):
    return terms.sum(axis=-1, keepdims=True)


def _odd_sum(a, b):
    """a + b, rounded to an odd last bit if it is inexact, so that rounding it again is harmless."""
    total = a + b
    error = (a - (total - (total - a))) + (b - (total - a))
    moves = (np.abs(error) > 0) & (total / np.spacing(total) % 2 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


def _weighted(z, temperature, b):
    """Return the rows, their terms times b, and the cancellation in the sum of those."""
    row = shift_rows(z, temperature)
    terms = b * row.terms
    return row, terms, _sum(np.abs(terms)) / np.abs(_sum(terms))


def _log_of_weighted(z, b, terms):
    """Return log |Σ b e^z|, and the sizes that its error is measured against.

    They are the z and log |b| of the largest term, and what cancels among the others.
    """
    leads = np.arange(z.shape[-1]) == np.abs(terms).argmax(axis=-1, keepdims=True)
    z, b, leader = (_sum(np.where(leads, part, 0)) for part in (z, b, terms))
    rest, log_b = _sum(np.where(leads, 0, terms)) / leader, np.log(np.abs(b))
    lost = (_sum(np.where(leads, 0, np.abs(terms))) - np.abs(rest * leader)) / _sum(np.abs(terms))
    return z + log_b + np.where(rest > -1, np.log1p(rest), np.log(-1 - rest)), z, log_b, lost


def _mean(u, weights):
    return np.nan_to_num(_sum(np.where(weights > 0, weights * np.abs(u), 0)) / _sum(weights))


def _softmax_backward(row, grad):
    p = row.softmax
    others = np.where(row.top, 0, p * grad)
    complement = row.rest / (1 + row.rest)
    own = np.where(row.top, grad * complement, grad)
    mean = np.where(row.top, _sum(others), _sum(p * grad))
    size = np.where(row.top, _sum(np.abs(others)), _sum(np.abs(p * grad)))
    return p * (own - mean), p * own, p * size


def _log_softmax_backward(row, grad):
    others = np.where(row.top, 0, grad)
    own = np.where(row.top, grad * row.rest / (1 + row.rest), grad)
    total = np.where(row.top, _sum(others), _sum(grad))
    size = np.where(row.top, _sum(np.abs(others)), _sum(np.abs(grad)))
    return own - row.softmax * total, own, row.softmax * size


@np.errstate(all="ignore")
def rows(
    name,
    x,
    axis=-1,
    *,
    grad=None,
    labels=None,
    where=True,
    bias=None,
    scale=1,
    temperature=1,
    b=None,
):
    """The promise of a row function or its backward pass. "sign" is logsumexp's second result.

    A sum counts as a term of the size of the sum of its terms' magnitudes. In float64, `scale`
    should have only a few bits, so that long double holds its products.
    """
    dtype, axes = x.dtype, _Axes(x.shape, axis)
    working = working_type(dtype)
    z = x if bias is None else x.astype(working) + np.asarray(bias).astype(working)
    if scale != 1:
        scale = widen(scale, dtype)
        z = _odd_sum(scale * widen(x, dtype), widen(0 if bias is None else bias, dtype)).astype(
            working
        )
    weights = 1 if b is None else axes.gather(widen(b, dtype))
    kept = axes.gather(where) & (weights != 0)
    z = np.where(kept, axes.gather(widen(z, dtype)), -np.inf)
    temperature = axes.shared(widen(temperature, dtype))
    row, terms, cancellation = _weighted(z, temperature, weights)
    empty = ~kept.any(axis=-1, keepdims=True)
    hollow = row.maximum == -np.inf
    # An entry's own u, except where the result is made of the other entries.
    u, u_of_rest = row.shifted, _mean(row.shifted, np.where(row.top, 0, row.terms))
    bound, per_row = LOSS_ULP, False

    if name == "softmax":
        wanted, bound = relative_to(np.where(empty, 0, row.softmax)), ROW_ULP
    elif name == "log_softmax":
        wanted, bound = relative_to(np.where(empty, -np.inf, row.log_softmax)), ROW_ULP
        u = np.where(row.top, u_of_rest, u)
    elif name == "logsumexp":
        wanted, bound, per_row = relative_to(row.logsumexp, row.maximum), ROW_ULP, True
        u = u_of_rest
        if b is not None:
            value = np.where(hollow, -np.inf, row.maximum + np.log(np.abs(_sum(terms))))
            value = np.where((row.maximum == np.inf) & (weights >= 0).all(), np.inf, value)
            near, *sizes = _log_of_weighted(z / temperature, weights, terms)
            finite = np.isfinite(value)
            wanted = relative_to(np.where(finite, near, value), *np.where(finite, sizes, 0))
            u = _mean(row.shifted, np.abs(terms))
            bound = ROW_ULP * np.nan_to_num(cancellation, nan=1)
    elif name == "sign":
        wanted, bound, per_row = relative_to(np.where(hollow, 0, np.sign(_sum(terms)))), 0, True
        u = 0
    elif name == "logsumexp_backward":
        share = np.where(hollow, 0, terms / _sum(terms))
        wanted = relative_to(axes.per_row(widen(grad, dtype)) * share * scale / temperature)
        bound = LOSS_ULP * np.nan_to_num(cancellation, nan=1)
    elif name in ("softmax_backward", "log_softmax_backward"):
        formula = _softmax_backward if name == "softmax_backward" else _log_softmax_backward
        parts = formula(row, np.where(kept, axes.gather(widen(grad, dtype)), 0))
        wanted = relative_to(*(np.where(empty, 0, part) * scale / temperature for part in parts))
        u = np.where(row.top, u_of_rest, u)
    else:
        chosen = np.arange(z.shape[-1]) == axes.per_row(labels)
        if name == "softmax_cross_entropy":
            wanted, per_row = relative_to(-_sum(np.where(chosen, row.log_softmax, 0))), True
        else:
            assert name == "softmax_cross_entropy_backward"
            grad = axes.per_row(widen(grad, dtype))
            wanted = relative_to(*_log_softmax_backward(row, -grad * chosen))
        u = 0

    promise = _promise(wanted, bound + _allowance(u, temperature), dtype)
    return Promise(*(part[..., 0] if per_row else axes.scatter(part) for part in promise))


@np.errstate(all="ignore")
def rows_from_output(name, grad, y, axis=-1, *, where=True, temperature=1):
    """The promise of softmax's or log_softmax's backward pass from an output taken as exact."""
    dtype, axes = y.dtype, _Axes(y.shape, axis)
    temperature = axes.shared(widen(temperature, dtype))
    grad = axes.gather(np.where(where, widen(grad, dtype), 0)) / temperature
    y = axes.gather(widen(y, dtype))
    if name == "softmax_backward_from_output":
        parts = y * (grad - _sum(y * grad)), y * grad, y * _sum(np.abs(y * grad))
    else:
        parts = grad - np.exp(y) * _sum(grad), grad, np.exp(y) * _sum(np.abs(grad))
    return Promise(*map(axes.scatter, _promise(relative_to(*parts), LOSS_ULP, dtype)))


def assert_keeps(got, promise, *inputs):
    """Assert that every element is within its bound; `inputs` are shown for the worst one."""
    got = np.asarray(got)
    if not measurable(got.dtype):
        pytest.skip("long double is no wider than float64 here")
    assert got.shape == promise.value.shape
    error = ulps(got, Target(promise.value, promise.scale))
    broken = ~(error <= promise.bound)
    if broken.any():
        worst = np.unravel_index(np.argmax(error - promise.bound), error.shape)
        shown = [np.broadcast_to(operand, error.shape)[worst] for operand in inputs]
        raise AssertionError(
            f"{broken.sum()} of {broken.size} break the bound. At {list(map(int, worst))} {shown}:"
            f" got {got[worst]!r}, exact {promise.value[worst]}, {error[worst]:.3f} ULP"
            f" > {promise.bound[worst]:.3f}"
        )


@np.errstate(all="ignore")
def assert_same_bits(got, expected, context=""):
    """Assert equal bit patterns, so the signs of zeros too. All NaNs count as equal."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), context
    unsigned = f"u{got.itemsize}"
    differ = (got.view(unsigned) != expected.view(unsigned)) & ~(np.isnan(got) & np.isnan(expected))
    assert not differ.any(), (
        f"{context}: {differ.sum()} of {differ.size} differ, first at {np.argwhere(differ)[0]}:"
        f" {got[differ][0]!r} against {expected[differ][0]!r}"
    )

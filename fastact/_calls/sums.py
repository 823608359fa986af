"""Gradients in the shapes of their operands: summed over the axes along which those broadcast.

The terms are made and summed a block at a time. At any length, a term meets at most five
roundings: three in halving its block, one in that block's sum, and one at the end.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes
from .dtypes import FLOAT64, Array, DType
from .operation import Operation

Block: TypeAlias = tuple[slice, ...]

#: Bytes of terms in a block, which stays in the cache.
_BLOCK = 1 << 19
#: A block has at least this many terms of each of its sums, if there are as many.
_DEPTH = 16
_HALVINGS = 3
#: Fewer terms than this are not worth halving.
_FEW = 4096


def operand_gradients(operation: Operation, out: Any, *inputs: Any) -> Any:
    """Run a backward pass of (grad, a, b), and return the gradients in the shapes of a and b."""
    if route := routes.find(*inputs, out):
        return route.operand_gradients(operation, inputs, out)
    grad_shape, *shapes = map(_arguments.shape_of, inputs, operation.names)
    if out is None and shapes[0] == shapes[1] == grad_shape:
        return operation.call(None, *inputs)
    arrays, dtype = operation.prepare(inputs)
    shape = _arguments.common_shape(dict(zip(operation.names, arrays, strict=True)))
    outs = operation.unpack(out)
    for target, own in zip(outs, shapes, strict=True):
        if target is not None:
            _arguments.check_out(target, own, dtype)
    _arguments.check_apart(outs)
    if shapes[0] == shapes[1] == shape:
        return operation.call(out, *inputs)

    working = _dtypes.working_type(dtype)
    with np.errstate(all="ignore"):
        if math.prod(shape) * working.itemsize <= _BLOCK:
            terms = operation.call(None, *(_arguments.clean(array, working) for array in arrays))
            results = [sum_to_shape(*pair, dtype) for pair in zip(terms, shapes, strict=True)]
        else:
            results = _in_blocks(operation, arrays, outs, shape, dtype)
        for k, target in enumerate(outs):
            if target is not None and target is not results[k]:
                target[...] = results[k]
                results[k] = target
    return tuple(results)


def sum_to_shape(terms: Any, shape: tuple[int, ...], dtype: DType) -> Any:
    """Sum terms that are already in an array."""
    with np.errstate(all="ignore"):
        if terms.shape == shape:
            return terms.astype(dtype, copy=False)[()]
        if terms.nbytes <= _BLOCK:
            axes = summed_axes(terms.shape, shape)
            return _block_sum(np.asarray(terms), axes).reshape(shape).astype(dtype)[()]
        result, walk = np.empty(shape, dtype), Walk(terms, terms.dtype)
        walk.sum(walk.align(terms).__getitem__, walk.align(result))
    return result[()]


def summed_axes(whole: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """Return the axes of `whole` along which an operand of this shape is broadcast."""
    padded = (*[1] * (len(whole) - len(shape)), *shape)
    return tuple(k for k, length in enumerate(whole) if length != padded[k])


def _in_blocks(
    operation: Operation,
    arrays: list[Array],
    outs: Sequence[Any],
    shape: tuple[int, ...],
    dtype: DType,
) -> list[Any]:
    """Make one pass for each gradient that is a sum. A result is its `out` where that is safe."""
    operands, working = arrays[1:], _dtypes.working_type(dtype)
    whole = next((k for k, operand in enumerate(operands) if operand.shape == shape), None)

    def is_safe(out: Array) -> bool:
        """Whether writing a block of it leaves the inputs' later blocks as they are."""
        return out.dtype == dtype and all(
            out.shape == shape and array.__array_interface__ == out.__array_interface__
            for array in arrays
            if np.may_share_memory(array, out)
        )

    def room_for(k: int) -> Any:
        if outs[k] is not None and is_safe(outs[k]):
            return outs[k]
        room = _arguments.empty_like(np.asarray(operands[k]), dtype)
        return operands[k].__array_wrap__(room) if k == whole else room  # As a ufunc would.

    results = [room_for(k) for k in range(len(outs))]
    views = [np.broadcast_to(array, shape) for array in arrays]
    walk = Walk(views[0 if whole is None else 1 + whole], working)
    views, targets = list(map(walk.align, views)), list(map(walk.align, results))
    scratch = np.empty((len(results), walk.room), working)

    def terms(position: int, block: Block) -> Array:
        parts = [_arguments.clean(view[block], working) for view in views]
        made: list[Array] = [row[: parts[0].size].reshape(parts[0].shape) for row in scratch]
        if whole is not None and dtype == working:
            made[whole] = targets[whole][block]
        operation.call(tuple(made), *parts)
        if whole is not None and dtype != working:
            targets[whole][block] = made[whole]
        return made[position]

    for k, target in enumerate(targets):
        if k != whole:
            walk.sum(functools.partial(terms, k), target)
    return [r if r is out else r[()] for r, out in zip(results, outs, strict=True)]


class Walk:
    """The blocks of an array, with its axes put in the order of its memory.

    Axes that are best kept `whole` come last instead, if a block has room for them.
    """

    def __init__(self, like: Array, dtype: DType, whole: Sequence[int] = ()) -> None:
        self.room = _BLOCK // dtype.itemsize
        self.order = sorted(range(like.ndim), key=lambda k: -abs(like.strides[k]) or -math.inf)
        if math.prod(like.shape[k] for k in whole) * _DEPTH <= self.room:
            self.order.sort(key=whole.__contains__)
        self.shape = [like.shape[k] for k in self.order]

    def align(self, array: Array) -> Array:
        """Return a view of an array that broadcasts, with its axes in that order."""
        return np.asarray(array)[(None,) * (len(self.order) - array.ndim)].transpose(self.order)

    def sum(self, terms: Callable[[Block], Array], result: Array) -> None:
        """Fill an aligned result with the sums of `terms(block)`, asking once for each block."""
        axes = summed_axes(self.shape, result.shape)
        cuts = self._cuts(axes)
        for region in itertools.product(*([slice(None)] if k in axes else c for k, c in cuts)):
            blocks = itertools.product(*(c if k in axes else [region[k]] for k, c in cuts))
            result[region] = _compensated(_block_sum(terms(block), axes) for block in blocks)

    def _cuts(self, axes: tuple[int, ...]) -> list[tuple[int, list[slice]]]:
        """Return each axis with its slices. A block takes all it can of the fastest axes."""
        room, sums = self.room, self.room // min(_DEPTH, math.prod(self.shape[k] for k in axes))
        cuts = []
        for k, length in reversed(list(enumerate(self.shape))):
            step = min(length, room) if k in axes else min(length, room, sums)
            room, sums = room // step, sums if k in axes else sums // step
            cuts.append((k, [slice(start, start + step) for start in range(0, length, step)]))
        return cuts[::-1]


def _block_sum(terms: Array, axes: tuple[int, ...]) -> Array:
    """Return the sums in float64, with length 1 on these axes."""

    def total(values: Array) -> Array:
        sums: Array = np.add.reduce(values, axes, FLOAT64, keepdims=True)
        return sums

    fewer = terms
    for _ in range(_HALVINGS if terms.size > _FEW and terms.itemsize > 2 else 0):
        if (axis := next((k for k in axes if fewer.shape[k] > 1), None)) is not None:
            fewer = _halved(fewer.swapaxes(0, axis)).swapaxes(0, axis)
    if all(fewer.shape[k] == 1 for k in axes):
        sums = fewer.astype(FLOAT64)
    elif terms.itemsize < 8:
        sums = total(fewer)
    else:
        # Multiples of this unit add up exactly, and what is left of each term is tiny.
        unit = np.spacing(np.minimum(total(np.abs(fewer)), 2.0**1023)) * 2
        coarse = np.rint(fewer / unit) * unit
        sums = total(coarse) + total(fewer - coarse)
    return sums if np.isfinite(sums).all() else np.where(np.isfinite(sums), sums, total(terms))


def _halved(lines: Array) -> Array:
    """Add one half of the first axis to the other. Unlike a sum, it is quick for short lines."""
    half, odd = divmod(len(lines), 2)
    halved = np.empty_like(lines[half:], lines.dtype.type)
    np.add(lines[:half], lines[half + odd :], out=halved[:half])
    halved[half:] = lines[half : half + odd]
    return halved


def _compensated(parts: Iterator[Array]) -> Array:
    """Return their sum, with what each addition has lost added at the end."""
    total, lost = next(parts), None
    for part in parts:
        before, total = total, total + part
        taken = total - before
        error = (before - (total - taken)) + (part - taken)
        lost = error if lost is None else lost + error
    return total if lost is None else np.where(np.isfinite(lost), total + lost, total)

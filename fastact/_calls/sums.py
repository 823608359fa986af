"""Gradients in the shapes of their operands: summed over the axes along which those broadcast.

The terms are made and summed a block at a time. The usual calls do that in C, to the same bits.
"""

import functools
import itertools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes, sum_order
from .dtypes import Array, DType
from .operation import OPERATIONS, Operation

Block: TypeAlias = tuple[slice, ...]

#: Bytes of terms in a block, which stays in the cache.
_BLOCK = 1 << 19
#: A block has at least this many terms of each of its sums, if there are as many.
_DEPTH = 16


def operand_gradients(operation: Operation, out: Any, *inputs: Any, mask: Any = None) -> Any:
    """Run a backward pass of (grad, a, b), and return the gradients in the shapes of a and b.

    A sum leaves out the terms that `mask` marks.
    """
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

    with np.errstate(all="ignore"):
        results = _in_blocks(operation, arrays, outs, shape, dtype, mask)
        for k, target in enumerate(outs):
            if target is not None and target is not results[k]:
                target[...] = results[k]
                results[k] = target
    return tuple(results)


@functools.cache
def summing(operation: Operation) -> Callable[..., Any]:
    """Return what takes the other arguments of `operand_gradients`, with a shortcut before it."""
    return operation.shortcut(functools.partial(operand_gradients, operation), sums=True)


#: That for each built-in kernel which has a pair of gradients.
SUMS: Any = types.SimpleNamespace(
    **{k: summing(each) for k, each in OPERATIONS.items() if each.kernel.outputs == 2}
)


def sum_to_shape(terms: Any, shape: tuple[int, ...], dtype: DType, mask: Any = None) -> Any:
    """Sum terms that are already in an array, but for those that `mask` marks."""
    with np.errstate(all="ignore"):
        if terms.shape == shape:
            return terms.astype(dtype, copy=False)[()]
        working = _dtypes.working_type(terms.dtype)
        result, walk = np.empty(shape, dtype), Walk(terms, working)
        view = walk.align(terms)
        hidden = None if mask is None else walk.align(mask)

        def part(block: Block) -> Array:
            some = _arguments.clean(view[block], working)
            return some if hidden is None else np.where(hidden[block], 0, some)

        walk.sum(part, walk.align(result), sum_order.GROUP)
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
    mask: Any,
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
    hidden = None if mask is None else walk.align(np.broadcast_to(mask, shape))
    scratch = np.empty((len(results), min(walk.room, math.prod(shape))), working)

    def terms(position: int, block: Block) -> Array:
        parts = [_arguments.clean(view[block], working) for view in views]
        made: list[Array] = [row[: parts[0].size].reshape(parts[0].shape) for row in scratch]
        if whole is not None and dtype == working:
            made[whole] = targets[whole][block]
        operation.call(tuple(made), *parts)
        if whole is not None and dtype != working:
            targets[whole][block] = made[whole]
        if hidden is not None:
            np.copyto(made[position], 0, where=hidden[block])
        return made[position]

    for k, target in enumerate(targets):
        if k != whole:
            walk.sum(functools.partial(terms, k), target, sum_order.GROUP)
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

    def sum(self, terms: Callable[[Block], Array], result: Array, group: int = 1) -> None:
        """Fill an aligned result with the sums of `terms(block)`, asking once for each block.

        Without a `group`, they may be partial sums already, and are added in float64 alone.
        """
        if not math.prod(self.shape):
            result[...] = 0
            return
        axes = summed_axes(self.shape, result.shape)
        count = math.prod(self.shape[k] for k in axes)
        beside = math.prod(self.shape[max(axes, default=-1) + 1 :])
        lanes = min(count, max(1, sum_order.LINE // beside)) if group > 1 else 1
        cuts = self._cuts(axes, min(count, max(_DEPTH, group * lanes)))
        order = sorted(range(result.ndim), key=lambda k: k not in axes)
        for region in itertools.product(*([slice(None)] if k in axes else c for k, c in cuts)):
            blocks = itertools.product(*(c if k in axes else [region[k]] for k, c in cuts))
            own = result[region]
            lines = (terms(block).transpose(order).reshape(-1, own.size) for block in blocks)
            sums = sum_order.total(lines, lanes, group).reshape(own.shape)
            own[...] = sums.astype(_dtypes.working_type(own.dtype), copy=False)

    def _cuts(self, axes: tuple[int, ...], depth: int) -> list[tuple[int, list[slice]]]:
        """Return each axis with its slices. A block takes all it can of the fastest axes."""
        room, sums = self.room, self.room // depth
        cuts = []
        for k, length in reversed(list(enumerate(self.shape))):
            step = min(length, room) if k in axes else min(length, room, sums)
            room, sums = room // step, sums if k in axes else sums // step
            cuts.append((k, [slice(start, start + step) for start in range(0, length, step)]))
        return cuts[::-1]

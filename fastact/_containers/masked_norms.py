"""Norms of rows in which some entries are masked, and so take no part."""

import functools
import math
from typing import Any

import numpy as np

from .._calls import arguments as _arguments
from .._calls.norm_call import Norm
from .._calls.row_call import deliver
from .._calls.sums import sum_to_shape, summed_axes
from .call import Call


def run(call: Call, arrays: dict[str, Any], masks: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Return the results and their masks. Rows that keep equally many entries go together."""
    norm = Norm(call.kernel, call.options | arrays)
    rows, backward = norm.rows, "grad" in arrays
    own = (rows.placed(m, k) if k in norm.learned else m for k, m in masks.items())
    mask = functools.reduce(np.logical_or, own, np.zeros(rows.shape, bool))
    shapes = [rows.shape, *norm.shapes.values()] if backward else [rows.shape]
    for k, out in call.outs.items():
        _arguments.check_out(out, shapes[k], norm.dtype)
    _arguments.check_apart(call.outs.values())

    order = sorted(range(rows.ndim), key=rows.axes.__contains__)
    flat = math.prod(rows.row_shape()), rows.length

    def lines(array: Any) -> Any:
        return np.broadcast_to(array, rows.shape).transpose(order).reshape(flat)

    data = {"x": norm.x, "grad": norm.grad} if backward else {"x": norm.x}
    given = {
        k: _arguments.clean(_arguments.clean(v, norm.dtype), norm.working) for k, v in data.items()
    }
    given, kept = {k: lines(v) for k, v in (given | norm.learned).items()}, ~lines(mask)
    # A weight for each entry has a gradient for each, which is yet to be summed.
    terms, counts = np.zeros((len(shapes), *flat), norm.working), kept.sum(1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        row, entry = kept[alike].nonzero()
        index = alike[row].reshape(-1, count), entry.reshape(-1, count)
        terms[(slice(None), *index)] = call.target(
            **{k: v[index] for k, v in given.items()}, eps=norm.eps
        )

    results, result_masks = [], []
    placed = [rows.shape, *(array.shape for array in norm.learned.values())]
    for k, (each, shape) in enumerate(zip(terms, shapes, strict=True)):
        each = each.reshape([rows.shape[axis] for axis in order]).transpose(np.argsort(order))
        result = np.reshape(sum_to_shape(each, placed[k], norm.dtype), shape)
        results.append(deliver(result, call.outs[k].data) if k in call.outs else result)
        result_masks.append(mask.all(summed_axes(rows.shape, placed[k])).reshape(shape))
    return results, result_masks

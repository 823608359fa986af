"""Masked arrays. Nullable pandas columns and Dask arrays of masked chunks come through here too."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls.sums import operand_gradients, summed_axes
from .._functions.shared import halves
from . import masked_norms
from .call import Call, sample, summed_gradients
from .libraries import library_of
from .loop_call import LoopCall


def is_masked(value: Any) -> bool:
    lazy = library_of(type(value)) == "dask"
    return isinstance(value._meta if lazy else value, np.ma.MaskedArray)


def handle(call: Call, ma: Any = np.ma) -> Sequence[Any]:
    """`ma` is numpy.ma or dask.array.ma."""
    if not all(map(is_masked, call.outs.values())):
        raise TypeError("out must be a masked array when an input is one, or the mask is lost")
    if call.summed and ma is not np.ma:
        return summed_gradients(call)
    masks = {k: ma.getmaskarray(v) for k, v in call.arrays.items() if is_masked(v)}
    arrays = {k: _data(call, k, v, ma) if k in masks else v for k, v in call.arrays.items()}
    if isinstance(call, LoopCall):
        results, result_masks = _loops(call, arrays, masks)
    elif call.learns:
        results, result_masks = masked_norms.run(call, arrays, masks)
    elif call.summed:
        results, result_masks = _summed(call, arrays, _union(*masks.values()))
    elif call.has_rows:
        results, result_masks = _rows(call, arrays, masks)
    else:
        results = call.with_outs(np.ma.getdata).run(arrays)
        mask = _glu_mask(call, arrays, masks) if call.halves else _union(*masks.values())
        result_masks = [mask] * len(results)

    if "grad" in arrays:
        results = tuple(map(_zeroed, results, result_masks))
    elif call.options.get("return_grad"):
        results = results[0], _zeroed(results[1], result_masks[1])
    for k, out in call.outs.items():
        out.unshare_mask().mask = np.broadcast_to(result_masks[k], out.shape)
    if isinstance(call, LoopCall) and call.function.kind == "draw":
        return call.wrap(results, lambda _, drawn: drawn)

    def wrap(position: int, result: Any) -> Any:
        mask, subject = result_masks[position], call.arrays[call.model(position)]
        mask = mask if mask.shape == result.shape else np.broadcast_to(mask, result.shape)
        if isinstance(subject, np.ma.MaskedArray) and ma is np.ma and result.ndim:
            return _like(subject, result, mask.copy())
        wrapped = ma.masked_array(result, mask.copy())
        return wrapped if result.ndim else wrapped[()]

    return call.wrap(results, wrap)


def _like(model: Any, data: Any, mask: Any) -> Any:
    """Keep what a ufunc keeps: the subclass, a hard mask, and a fill value that was chosen."""
    with np.errstate(all="ignore"):
        chosen = model.dtype != bool and model.fill_value != np.ma.default_fill_value(model)
        fill = data.dtype.type(model.fill_value) if chosen else None
    if type(model) is not np.ma.MaskedArray and model.shape == data.shape:
        data = model.__array_wrap__(data)
    return np.ma.MaskedArray(data, mask, keep_mask=False, fill_value=fill, hard_mask=model.hardmask)


def _zeroed(gradient: Any, mask: Any) -> Any:
    """Whoever reads a gradient without its mask, as an optimiser does, must find no update."""
    if not isinstance(gradient, np.ndarray):
        return np.where(mask, gradient.dtype.type(0), gradient)
    np.copyto(gradient, gradient.dtype.type(0), where=mask)
    return gradient


def _data(call: Call, name: str, value: Any, ma: Any) -> Any:
    """What a mask hides is never checked, so arguments that have a valid range are filled."""
    if isinstance(call, LoopCall):
        fill = dict.fromkeys(("grad", "ids"), 0).get(name)
    elif call.options:
        fill = {"labels": 0, "temperature": 1, "b": 0, "weight": 0}.get(name)
    else:
        fill = {p.name: 1 for p in call.target.kernel.parameters if p.positive}.get(name)
    return ma.getdata(value) if fill is None else ma.filled(value, fill)


def _union(*masks: Any) -> Any:
    return functools.reduce(operator.or_, masks) if masks else np.False_


def _summed(call: Call, arrays: dict[str, Any], mask: Any) -> tuple[Any, list[Any]]:
    """A sum is masked if all its terms are."""
    out = call.with_outs(np.ma.getdata).out
    results = operand_gradients(call.target, out, *arrays.values(), mask=mask)
    whole = np.broadcast_to(mask, _arguments.common_shape(arrays))
    sums = ((summed_axes(whole.shape, result.shape), result.shape) for result in results)
    return results, [
        whole.all(axes).reshape(shape) if axes else whole.reshape(shape) for axes, shape in sums
    ]


def _glu_mask(call: Call, arrays: dict[str, Any], masks: dict[str, Any]) -> Any:
    axis = call.options["axis"]
    whole = np.broadcast_to(masks.get("x", False), np.shape(arrays["x"]))
    mask = _union(*halves(whole, axis), masks.get("grad", False))
    return mask if call.name == "glu" else np.concatenate([mask, mask], axis)


def _rows(call: Call, arrays: dict[str, Any], masks: dict[str, Any]) -> tuple[Any, list[Any]]:
    """A masked entry is dropped, and a row's result is masked if all its entries are."""
    rows = call.geometry()
    masks = {k: mask for k, mask in masks.items() if not call.takes_per_class(k)}  # It weighs 0.
    mask = _union(
        *(call.with_row_axes(m, rows) if call.takes_per_row(k) else m for k, m in masks.items())
    )
    if "labels" in arrays and not call.folds:  # A `where` would change its kernel and its bits.
        logits = arrays["logits"]
        dtype = _dtypes.result_type([_arguments.as_array(sample(logits), "logits").dtype])
        arrays["logits"] = np.where(mask, np.array(-np.inf, dtype), logits)
    elif "where" not in arrays:
        arrays["where"] = ~mask
    elif np.asarray(sample(arrays["where"])).dtype == np.bool_:  # Otherwise the call refuses it.
        arrays["where"] = ~mask & arrays["where"]
    results = call.with_outs(np.ma.getdata).run(arrays)
    whole = np.broadcast_to(mask, rows.shape)
    return results, [
        whole.all(None if call.returns_total(k) else rows.axes, keepdims=call.keepdims)
        if call.returns_per_row(k)
        else mask
        for k in range(len(results))
    ]


def _loops(call: LoopCall, arrays: dict[str, Any], masks: dict[str, Any]) -> tuple[Any, list[Any]]:
    """A masked entry counts as -inf, and a sum of nothing but such entries is masked."""
    function = call.function
    for name in masks.keys() & {"offsets", "temperature"}:
        if masks.pop(name).any():
            raise ValueError(f"{name} has masked values, so some rows are not defined")
    axes = call.axes({name: np.shape(value) for name, value in arrays.items()})
    if "ids" in masks:
        masks["ids"] = masks["ids"].reshape(-1, *[1] * (len(axes.arrays["x"]) - 1))
    of_sums = masks.pop("grad", np.False_) if function.reduces else np.False_
    if len(function.data) == 1:
        _arguments.common_shape({call.subject: arrays[call.subject], **masks})
        masks = {call.subject: _union(*masks.values())}
    present = {}
    for name in function.data:
        data, mask = _arguments.as_array(arrays[name], name), masks.setdefault(name, np.False_)
        arrays[name] = np.where(mask, np.array(-np.inf, _dtypes.result_type([data.dtype])), data)
        if not function.reduces and call.is_backward:
            (grad, _), dtype = _arguments.as_data({"grad": arrays["grad"], name: data})
            arrays["grad"] = np.where(mask, dtype.type(0), _arguments.clean(grad, dtype))
        present[name] = np.broadcast_to(np.where(mask, -np.inf, 0), arrays[name].shape)
    results = call.with_outs(np.ma.getdata).run(arrays)
    if function.kind == "draw":  # A row that has nothing to draw is an error.
        return results, [np.False_]
    if not function.reduces:
        return results, list(masks.values())
    bare = replace(call, out=None)
    if not call.is_backward:
        return results, [np.asarray(bare.run(arrays | present)[0] == -np.inf)]
    # An entry is masked too if it has a part only in sums whose grad is masked.
    reached = bare.run(arrays | present | {"grad": np.where(of_sums, 0.0, 1.0)})
    return results, [np.asarray(part == 0) for part in reached]

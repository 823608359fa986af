"""Dask arrays. Arguments are checked at once, and everything else is lazy."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from .._calls import arguments as _arguments
from .._calls.dtypes import FLOAT64, working_type
from .._calls.geometry import Geometry
from .._calls.loss_call import LossCall
from .._calls.operation import OPERATIONS
from .._calls.published import PUBLISHED
from .._calls.row_call import RowCall
from .._calls.row_options import read_temperature
from .._calls.sums import summed_axes
from .._functions.shared import check_glu_grad, halves, sum_to_shape
from . import dask_loops, masked, refused, split_rows
from .call import Call, sample, summed_gradients
from .libraries import library_of
from .loop_call import LoopCall

#: How many chunks' summaries one task merges.
_FAN_IN = 32


def handle(call: Call) -> Sequence[Any]:
    if call.outs:
        raise TypeError("out cannot be used with Dask arrays, which are lazy; use dask.array.store")
    for name, value in call.arrays.items():
        _check(call, name, value)
    call = replace(call, arrays={k: _without_empty_chunks(v) for k, v in call.arrays.items()})
    if isinstance(call, LoopCall):
        return dask_loops.handle(call)
    if call.learns:
        return _norm(call)
    if any(map(masked.is_masked, call.arrays.values())):
        return masked.handle(call, da.ma)
    if call.summed:
        return summed_gradients(call)
    if call.halves:
        return _glu(call)
    return _rows(call) if call.options else _elementwise(call)


def _check(call: Call, name: str, value: Any) -> None:
    if not isinstance(value, da.Array):
        return
    chunk = value._meta
    if library_of(type(chunk)) == "refused":  # It is sparse, or on a GPU.
        refused.handle(replace(call, arrays={name: chunk}))
    if library_of(type(chunk)) not in (None, "masked"):
        raise TypeError(
            f"{name} has chunks of type {type(chunk).__name__}, and fastact takes only NumPy's "
            "and masked chunks; use map_blocks to call it on each chunk"
        )
    if (call.options or call.summed) and math.isnan(value.size):
        raise ValueError(f"{name} has chunks of unknown size; call .compute_chunk_sizes()")


def _without_empty_chunks(value: Any) -> Any:
    """Indexing leaves them. They hold no part of a row, and Dask cannot broadcast them."""
    if not isinstance(value, da.Array):
        return value
    filled = {
        axis: tuple(filter(None, lengths)) or (0,)
        for axis, lengths in enumerate(value.chunks)
        if 0 in lengths and not math.isnan(sum(lengths))
    }
    return value.rechunk(filled) if filled else value


def _lazy(value: Any) -> Any:
    if isinstance(value, da.Array):
        return value
    return da.from_array(value if np.ma.isMaskedArray(value) else np.asarray(value), chunks=-1)


def _on_blocks(function: Callable[..., Any], names: tuple[str, ...], *blocks: Any) -> Any:
    return function(dict(zip(names, blocks, strict=True)))


def _map(
    label: str,
    function: Callable[..., Any],
    arrays: dict[Any, Any],
    dtype: Any,
    reduced: Sequence[int] = (),
) -> Any:
    """Call `function` on a dict of matching chunks. Its result has length 1 on `reduced` axes."""
    ndim = max(map(np.ndim, arrays.values()))
    return da.blockwise(
        functools.partial(_on_blocks, function, tuple(arrays)),
        tuple(range(ndim)),
        *_indexed(arrays, ndim),
        adjust_chunks=dict.fromkeys(reduced, 1),
        meta=np.empty((0,) * ndim, dtype),
        token=label,
    )


def _indexed(arrays: dict[Any, Any], ndim: int) -> list[Any]:
    """Return blockwise's arguments. Numbers stay as they are, and so have no say in the dtype."""
    arguments: list[Any] = []
    for value in arrays.values():
        if isinstance(value, da.Array) or np.ndim(value):
            arguments += _lazy(value), tuple(range(ndim - np.ndim(value), ndim))
        else:
            arguments += value, None
    return arguments


def _pick(results: Any, position: int, reduced: Sequence[int] = ()) -> Any:
    """Take one array out of an array whose chunks are tuples of results."""
    chunks = [(1,) * len(c) if k in reduced else c for k, c in enumerate(results.chunks)]
    return results.map_blocks(operator.getitem, position, chunks=chunks, meta=results._meta)


def _elementwise(call: Call) -> list[Any]:
    _, dtype = call.target.prepare(tuple(map(sample, call.arrays.values())))
    if not any(math.isnan(n) for value in call.arrays.values() for n in np.shape(value)):
        _arguments.common_shape(call.arrays)
    results = _map(call.name, replace(call, arrays={}).run, call.arrays, dtype)
    return [_pick(results, k) for k in range(call.target.kernel.outputs)]


def _glu(call: Call) -> list[Any]:
    axis = call.options["axis"]
    up, gate = halves(_lazy(call.arrays["x"]), axis)
    if call.name == "glu":
        return [OPERATIONS["_sigmoid_gate"].in_dtype(call.options["dtype"]).call(None, gate, up)]
    grad = call.arrays["grad"]
    check_glu_grad(grad, up)
    pair = OPERATIONS["_sigmoid_gate_backward"].call(None, grad, gate, up)
    return [da.concatenate(pair[::-1], axis)]


def _rows(call: Call) -> list[Any]:
    rows = call.geometry()
    axes, ndim = rows.axes, rows.ndim
    arrays = {k: _lazy(v) if np.ndim(v) or k == call.subject else v for k, v in call.arrays.items()}
    for name in arrays.keys() & {"b", "temperature"}:  # A number would be taken from its sample.
        if isinstance(arrays[name], da.Array) and not arrays[name].ndim:
            arrays[name] = arrays[name][(None,) * ndim]
    # A call on one element checks the options and the dtypes.
    samples = {k: sample(v) for k, v in arrays.items()}
    if "labels" in arrays:
        samples["labels"] = np.zeros_like(samples["labels"])
        if call.takes_per_row("labels") and not isinstance(call.arrays["labels"], da.Array):
            rows.check_labels(call.arrays["labels"], call.options["ignore_index"])
    examples = call.run(samples)
    dtype = examples[0].dtype
    if not isinstance(temperature := call.arrays.get("temperature", 1.0), da.Array):
        read_temperature(temperature, working_type(dtype))

    for name, value in arrays.items():
        if call.takes_per_row(name) and np.ndim(value):
            arrays[name] = call.with_row_axes(value, rows)
        elif call.takes_per_class(name):
            arrays[name] = rows.per_class(value)
    if call.folds:
        arrays = {name: _with_whole_rows(value, rows) for name, value in arrays.items()}
    chunks, _ = da.unify_chunks(*_indexed(arrays, ndim))
    bare = replace(call, arrays=samples)
    if call.options.get("reduction", "none") != "none":
        shares = _map("shares", functools.partial(_shares, bare, axes), arrays, FLOAT64, axes)
        return _reduced(call, shares, dtype)
    reduced = [axes if call.returns_per_row(k) else () for k in range(len(examples))]
    if all(len(chunks[k]) == 1 for k in axes):
        both = _map(call.name, functools.partial(_whole_rows, bare, axes), arrays, dtype)
        results = [_pick(both, k, each) for k, each in enumerate(reduced)]
    else:
        results = _split_rows(call, arrays, samples, rows, chunks)
    return [
        result if call.keepdims else result.squeeze(each)
        for result, each in zip(results, reduced, strict=True)
    ]


def _norm(call: Call) -> list[Any]:
    """Each chunk has whole rows, and its own share of the gradients that are sums."""
    x = _lazy(call.arrays["x"])
    rows = Geometry.of({"x": x}, call.options["axis"])
    arrays = call.arrays | {"x": x}
    for name in arrays.keys() - {"x"}:
        if name != "grad" or np.ndim(arrays[name]):  # A number has no say in the dtype.
            value = _lazy(arrays[name])
            arrays[name] = rows.per_entry(value) if name == "grad" else rows.placed(value, name)
    bare = replace(call, arrays={})
    examples = bare.run({name: sample(value) for name, value in arrays.items()})
    dtype, arrays = examples[0].dtype, {k: _with_whole_rows(v, rows) for k, v in arrays.items()}
    if len(examples) > 1:
        arrays["x"] = arrays["x"].astype(dtype).astype(working_type(dtype))
    parts = _map(call.name, bare.run, arrays, arrays["x"].dtype if len(examples) > 1 else dtype)
    if any(map(masked.is_masked, call.arrays.values())):
        parts._meta = np.ma.array(parts._meta)
    results = [_pick(parts, 0).astype(dtype)]
    for k in range(1, len(examples)):
        shape, given = arrays[call.model(k)].shape, np.shape(call.arrays[call.model(k)])
        shares = _pick(parts, k, summed_axes(rows.shape, shape))
        results.append(sum_to_shape(shares, shape, dtype).reshape(given))
    return results


def _with_whole_rows(value: Any, rows: Geometry) -> Any:
    if not isinstance(value, da.Array):
        return value
    along = [k for k in range(value.ndim) if k + rows.ndim - value.ndim in rows.axes]
    if all(value.numblocks[k] == 1 for k in along):
        return value
    return value.rechunk({k: -1 if k in along else "auto" for k in range(value.ndim)})


def _reduced(call: Call, shares: Any, dtype: Any) -> list[Any]:
    """A loss's sum or mean, and its gradient, from those of the rows."""
    divisor = shares.sum() if call.options["reduction"] == "mean" else 1
    arrays = {name: value for name, value in call.arrays.items() if name != "grad"}
    options = call.options | {"reduction": "none", "return_grad": False}
    if options.pop("dtype", None) is not None:
        arrays["logits"] = _lazy(arrays["logits"]).astype(dtype)
    name = call.kernel.function.name
    forward, backward = (PUBLISHED["fastact"][each] for each in (name, f"{name}_backward"))

    def divided(value: Any, dtype: Any) -> Any:
        parts = {"value": _lazy(value).reshape(()), "divisor": divisor}
        return _map("divide", functools.partial(_quotient, dtype), parts, dtype)

    results = []
    if "grad" not in call.arrays:
        losses = forward(**arrays, **options, dtype=working_type(dtype))
        results.append(divided(losses.sum(dtype=FLOAT64), dtype))
    if "grad" in call.arrays or call.options["return_grad"]:
        results.append(
            backward(divided(call.arrays.get("grad", 1.0), FLOAT64), **arrays, **options)
        )
    return results


@np.errstate(all="ignore")
def _quotient(dtype: Any, parts: dict[str, Any]) -> Any:
    return np.asarray(np.float64(parts["value"]) / parts["divisor"]).astype(dtype)


def _shares(call: Call, axes: tuple[int, ...], blocks: dict[str, Any]) -> Any:
    return LossCall(call.options | _as_given(call, axes, blocks)).shares.astype(FLOAT64)


def _as_given(call: Call, axes: tuple[int, ...], blocks: dict[str, Any]) -> dict[str, Any]:
    """In the graph, arrays of one value per row keep the row's axes."""
    return {
        name: block.squeeze(axes) if call.takes_per_row(name) and np.ndim(block) else block
        for name, block in blocks.items()
    }


def _whole_rows(call: Call, axes: tuple[int, ...], blocks: dict[str, Any]) -> list[Any]:
    """Run the public function."""
    if call.keepdims:
        return [np.asanyarray(result) for result in call.run(blocks)]
    return [
        np.expand_dims(result, axes if call.returns_per_row(k) else ())
        for k, result in enumerate(call.run(_as_given(call, axes, blocks)))
    ]


def _split_rows(
    call: Call,
    arrays: dict[Any, Any],
    samples: dict[str, Any],
    rows: Geometry,
    chunks: dict[int, Any],
) -> list[Any]:
    """Summarise each chunk, merge the summaries in a tree, and finish each chunk from the total."""
    axes, example = rows.axes, RowCall(call.kernel, call.options | samples)
    tasks = split_rows.Tasks.of(example, call.options, rows)
    for axis in axes if "labels" in arrays else ():
        positions = da.arange(rows.shape[axis], chunks=(chunks[axis],))
        arrays[axis] = positions[(..., *(None,) * (rows.ndim - 1 - axis))]
    parts = _map(f"{call.name}-summary", tasks.summarise, arrays, tasks.summary_type, axes)
    total = da.reduction(
        parts,
        _unchanged,
        tasks.merge,
        axis=axes,
        keepdims=True,
        dtype=tasks.summary_type,
        split_every=max(_FAN_IN, 2 ** len(axes)),
        name=f"{call.name}-merge",
        meta=parts._meta,
    )
    return [
        _map(call.name, functools.partial(tasks.per_row, operand), {"total": total}, example.dtype)
        if call.returns_per_row(k)
        else _map(call.name, tasks.entries, {**arrays, "total": total}, example.dtype)
        for k, operand in enumerate(example.results)
    ]


def _unchanged(block: Any, axis: Any, keepdims: bool) -> Any:
    return block

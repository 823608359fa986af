"""pandas Series, DataFrames, indexes, arrays and expressions. NA is a masked entry."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._calls import dtypes as _dtypes
from .._calls.routes import find
from .._calls.shortcuts import UNWRAPPERS, Shortcut
from . import frames, refused
from .call import Call
from .loop_call import SEGMENT, LoopCall, count_deferred, labels_by_key

_LABELLED = (pd.Series, pd.DataFrame)
_NULLABLE = (pd.arrays.FloatingArray, pd.arrays.IntegerArray, pd.arrays.BooleanArray)
#: What pd.col returns. It is new in pandas 3.
_EXPRESSION: Any = getattr(pd.api.typing, "Expression", ())


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    own = {name: value for name, value in call.arrays.items() if find(value)}
    for value in own.values():
        if isinstance(value, _EXPRESSION):
            return _deferred(call, value)
    arrays = call.arrays | {name: _values(value, name) for name, value in own.items()}
    # The arguments that a result may take after, the labelled ones first.
    models = sorted(own.values(), key=lambda v: (not isinstance(v, _LABELLED), v is pd.NA))
    if isinstance(call, LoopCall) and not call.has_rows:
        return _by_keys(call, arrays, models[0])
    ndim, axes = frames.axes_of(call, arrays)
    labels = _labels(call, ndim, axes)

    def wrap(position: int, result: Any) -> Any:
        kept = labels
        if call.name == "glu":
            kept = _halved(labels, axes[0])
        elif call.returns_per_row(position):
            kept = [None if k in axes else labels[k] for k in _row_axes(call, ndim, axes)]
        elif call.takes_per_class(call.model(position)) and result.ndim == len(axes):
            kept = [labels[k] for k in sorted(axes)]
        model = call.arrays[call.model(position)]
        return _wrap(result, kept, model if isinstance(model, _LABELLED) else models[0])

    return call.wrap(frames.run(call, arrays, own), wrap)


def _unwrap(shortcut: Shortcut, given: tuple[Any, ...]) -> Any:
    """One Series among plain arguments, as `groupby.transform` brings them by the thousand."""
    series, values = given[shortcut.subject], [*given]
    if not isinstance(series.dtype, np.dtype):
        return None
    values[shortcut.subject] = array = series.to_numpy()
    result = shortcut.attempt(*values)
    if type(result) is not np.ndarray:
        return None if type(result) is tuple else result
    if shortcut.reduces or result.shape != array.shape:
        return None
    # This is how pandas makes its own results. The public constructor takes three times as long.
    manager = series._mgr.from_array(result, series.index.view())
    return series._constructor_from_mgr(manager, manager.axes).__finalize__(series)


UNWRAPPERS[pd.Series] = lambda shortcut: functools.partial(_unwrap, shortcut)


def _by_keys(call: LoopCall, arrays: dict[str, Any], model: Any) -> list[Any]:
    arrays = frames.stacked(arrays)
    axes = call.axes({name: np.shape(value) for name, value in arrays.items()})
    own = {name: v.axes for name, v in call.arrays.items() if isinstance(v, _LABELLED)}
    remedy = "use .align() or .reindex(), or pass .to_numpy() to match by position"
    labels = labels_by_key(axes, own, pd.Index.equals, remedy)
    if SEGMENT in labels and not labels[SEGMENT].equals(pd.RangeIndex(len(labels[SEGMENT]))):
        raise ValueError(f"the index of grad must be the segments' numbers, in order; {remedy}")
    if model is call.arrays.get("ids"):  # Its name would not suit a result.
        model = model.rename(None) if isinstance(model, pd.Series | pd.Index) else model

    def wrap(position: int, result: Any) -> Any:
        like = call.arrays[call.model(position)]
        kept = list(map(labels.get, axes.results[position]))
        return _wrap(result, kept, like if isinstance(like, _LABELLED) else model)

    return call.wrap(call.run(arrays), wrap)


def _deferred(call: Call, expression: Any) -> list[Any]:
    """Return expressions that make the call once their columns are known."""
    if call.outs:
        raise TypeError("out cannot be used with a pandas expression")
    count = count_deferred(call)

    def evaluate(*values: Any) -> Any:
        results = call.run(dict(zip(call.arrays, values, strict=True)))
        return results if count > 1 else results[0]

    evaluate.__name__ = call.name
    whole = expression.__array_ufunc__(evaluate, "__call__", *call.arrays.values())
    return [whole[k] for k in range(count)] if count > 1 else [whole]


def _values(value: Any, name: str) -> Any:
    if value is pd.NA:
        return np.ma.MaskedArray(np.int8(0), True)  # This type widens no float.
    if isinstance(value, pd.DataFrame):
        dtypes = set(value.dtypes.values)
        if len(dtypes) < 2 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return value.to_numpy()
        return frames.Columns([_values(column, name) for _, column in value.items()], len(value))
    if isinstance(value, pd.arrays.NumpyExtensionArray):  # Its NaN is a value, and not NA.
        return np.asarray(value)
    if isinstance(value.dtype, np.dtype):
        return value.to_numpy()
    array = getattr(value, "array", value)
    if isinstance(array, _NULLABLE):  # pandas has no public way to these without a copy.
        return np.ma.MaskedArray(array._data, array._mask)
    if isinstance(array.dtype, pd.SparseDtype):
        raise refused.sparse(name, ".sparse.to_dense()")
    dtype = getattr(array.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        raise refused.not_numbers(name, array.dtype, ".astype(float)")
    return np.ma.MaskedArray(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())


def _row_axes(call: Call, ndim: int, axes: tuple[int, ...]) -> list[int]:
    """The axes that an array of one value per row has."""
    return [k for k in range(ndim) if call.keepdims or k not in axes]


def _halved(labels: list[Any], axis: int) -> list[Any]:
    return [
        index[: len(index) // 2] if k == axis and index is not None else index
        for k, index in enumerate(labels)
    ]


def _labels(call: Call, ndim: int, axes: tuple[int, ...]) -> list[Any]:
    """Return the index of each axis, or None. Shared axes must agree."""
    labels: list[Any] = [None] * ndim
    for name, value in call.arrays.items():
        if not isinstance(value, _LABELLED):
            continue
        places: Sequence[int] = range(ndim)
        if call.takes_per_row(name):
            places = _row_axes(call, ndim, axes)
        elif call.takes_per_class(name) and value.ndim == 1 == len(axes):
            places = axes
        elif name == "temperature" and value.ndim == 1:
            places = [k for k in places if k not in axes]
        for k, index in zip(reversed(places), reversed(value.axes), strict=False):
            if k in axes and not call.spans_rows(name):
                continue
            if labels[k] is None:
                labels[k] = index
            elif not labels[k].equals(index):
                raise ValueError(
                    f"the labels of {name} differ from the other arguments' on axis {k}; use "
                    f".align() or .reindex(), or pass {name}.to_numpy() to match by position"
                )
    return labels


def _column(values: Any) -> Any:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    data = values.data.astype(_dtypes.working_type(values.dtype), copy=False)
    # It is for pandas and its options to say whether a NaN in a nullable column is NA.
    column = pd.array(data, dtype=data.dtype.name.capitalize(), copy=False)
    column[np.ma.getmaskarray(values)] = pd.NA
    return column


def _wrap(result: Any, labels: list[Any], model: Any) -> Any:
    """The model gives the result its class, name, attributes and flags."""
    if result.ndim == 0:
        return pd.NA if np.ma.is_masked(result) else result
    frames.check_axes(result, "pandas")
    # A gradient has only its operand's axes, and a broadcast axis outgrows its labels.
    pairs = zip(labels[-result.ndim :], result.shape, strict=True)
    # Each is a new Index, because the name of one can be set.
    axes = [index.view() if index is not None and len(index) == n else None for index, n in pairs]
    if result.ndim == 2:
        wrapped = _frame(result, *axes)
    elif isinstance(model, _LABELLED):
        wrapped = pd.Series(_column(result), *axes, copy=False)
    elif isinstance(model, pd.Index):
        return pd.Index(_column(result), name=model.name, copy=False)
    else:
        column = _column(result)
        return pd.arrays.NumpyExtensionArray(column) if isinstance(column, np.ndarray) else column
    if not isinstance(model, _LABELLED):
        return wrapped
    if model.ndim == wrapped.ndim and type(model) is not type(wrapped):
        wrapped = model._constructor(wrapped)  # pandas documents it for subclasses.
    return wrapped.__finalize__(model)


def _frame(result: Any, index: Any, names: Any) -> Any:
    if not isinstance(result, frames.Columns | np.ma.MaskedArray):
        return pd.DataFrame(result, index, names, copy=False)
    columns = dict(enumerate(map(_column, frames.columns_of(result))))
    frame = pd.DataFrame(columns, index=index, copy=False)
    if names is not None:
        frame.columns = names
    return frame

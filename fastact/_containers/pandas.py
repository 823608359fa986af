"""pandas Series, DataFrames, indexes and arrays. A nullable column is a masked array inside."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls.routes import find
from .._calls.row_call import normalise_axes
from . import refused
from .call import Call

_LABELLED = (pd.Series, pd.DataFrame)
_ARRAYS = (*_LABELLED, pd.Index, pd.api.extensions.ExtensionArray)
_NULLABLE = (pd.arrays.FloatingArray, pd.arrays.IntegerArray, pd.arrays.BooleanArray)


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    uneven = {k for k, v in call.arrays.items() if isinstance(v, pd.DataFrame) and _uneven(v)}
    labels, axes = _labels(call)
    if uneven and not (call.options or call.summed or call.outs):
        return _by_column(call, labels)
    arrays = {k: _stack(v, k) if k in uneven else _values(v, k) for k, v in call.arrays.items()}
    first = next(value for value in call.arrays.values() if isinstance(value, _ARRAYS))

    def wrap(position: int, result: Any) -> Any:
        own = labels
        if call.name == "glu":
            own = _halved(labels, axes[0])
        elif call.returns_per_row(position):
            own = [None if k in axes else labels[k] for k in _row_axes(call, len(labels), axes)]
        return _wrap(result, own, first)

    return call.wrap(call.run(arrays), wrap)


def _uneven(frame: Any) -> bool:
    """Whether its columns are not all of one NumPy dtype."""
    dtypes = set(frame.dtypes.values)
    return len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes)


def _values(value: Any, name: str) -> Any:
    if not isinstance(value, _ARRAYS):
        if find(value):
            raise TypeError(f"{name} must be an array or a number, not {type(value).__name__}")
        return value
    if isinstance(value, pd.DataFrame):
        return value.to_numpy()
    if isinstance(value, pd.arrays.NumpyExtensionArray):  # Its NaN is a value, and not NA.
        return np.asarray(value)
    if isinstance(value.dtype, np.dtype):
        return value.values
    array = getattr(value, "array", value)
    if isinstance(array, _NULLABLE):  # pandas has no public way to these without a copy.
        return np.ma.MaskedArray(array._data, array._mask)
    if isinstance(array.dtype, pd.SparseDtype):
        raise refused.sparse(name, ".sparse.to_dense()")
    dtype = getattr(array.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        raise TypeError(f"{name} has dtype {array.dtype}, not numbers; convert with .astype(float)")
    return np.ma.MaskedArray(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna())


def _stack(frame: Any, name: str) -> Any:
    """Return the columns side by side, in their common type."""
    columns = [_values(column, name) for _, column in frame.items()]
    for column in columns:
        _dtypes.check(column.dtype, name)
    return (np.ma.stack if any(map(np.ma.isMaskedArray, columns)) else np.stack)(columns).T


def _row_axes(call: Call, ndim: int, axes: tuple[int, ...]) -> list[int]:
    """The axes that an array of one value per row has."""
    return [k for k in range(ndim) if call.keepdims or k not in axes]


def _halved(labels: list[Any], axis: int) -> list[Any]:
    return [
        index[: len(index) // 2] if k == axis and index is not None else index
        for k, index in enumerate(labels)
    ]


def _labels(call: Call) -> tuple[list[Any], tuple[int, ...]]:
    """Return the index of each axis, or None, and the row's axes. Shared axes must agree."""
    entries = (v for k, v in call.arrays.items() if not call.takes_per_row(k))
    ndim = max(v.ndim if isinstance(v, _LABELLED) else np.ndim(v) for v in entries)
    axes = normalise_axes(call.options["axis"], ndim) if call.options else ()
    labels: list[Any] = [None] * ndim
    for name, value in call.arrays.items():
        if not isinstance(value, _LABELLED):
            continue
        places = _row_axes(call, ndim, axes) if call.takes_per_row(name) else range(ndim)
        own_axes = name == "grad" and (call.halves or call.takes_per_row(name))
        for k, index in zip(reversed(places), reversed(value.axes), strict=False):
            if own_axes and k in axes:
                continue
            if labels[k] is None:
                labels[k] = index
            elif not labels[k].equals(index):
                raise ValueError(
                    f"the labels of {name} differ from the other arguments' on axis {k}; use "
                    f".align() or .reindex(), or pass {name}.to_numpy() to match by position"
                )
    return labels, axes


def _by_column(call: Call, labels: list[Any]) -> list[Any]:
    """Run an elementwise call on each column apart, so that each keeps its kind of dtype."""
    shape = _arguments.common_shape(call.arrays)
    if len(shape) > 2:
        raise _too_many_axes(shape)
    columns: dict[str, Any] = {}
    for name, value in call.arrays.items():
        if isinstance(value, pd.DataFrame):
            columns[name] = [_values(column, name) for _, column in value.items()]
        elif np.ndim(value):
            array = np.asanyarray(_values(value, name))
            array = array if array.ndim == 2 else array[None]
            columns[name] = list(array.T) * (shape[1] if array.shape[1] == 1 else 1)
    results = [
        call.run(call.arrays | {name: each[k] for name, each in columns.items()})
        for k in range(shape[1])
    ]
    return [_frame(each, *labels) for each in zip(*results, strict=True)]


def _too_many_axes(shape: tuple[int, ...]) -> ValueError:
    return ValueError(f"the result has shape {shape}, which pandas cannot hold; use .to_numpy()")


def _column(values: Any) -> Any:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    data = values.data.astype(_dtypes.working_type(values.dtype), copy=False)
    return pd.arrays.FloatingArray(data, np.ma.getmaskarray(values))


def _frame(columns: Any, index: Any, names: Any) -> Any:
    frame = pd.DataFrame(dict(enumerate(map(_column, columns))), index=index, copy=False)
    if names is not None:
        frame.columns = names
    return frame


def _wrap(result: Any, labels: list[Any], first: Any) -> Any:
    """`first` is the first pandas argument, which gives a 1-D result its type and name."""
    if result.ndim == 0:
        return pd.NA if np.ma.is_masked(result) else result
    if result.ndim > 2:
        raise _too_many_axes(result.shape)
    # A gradient has only its operand's axes, and a broadcast axis outgrows its labels.
    pairs = zip(labels[-result.ndim :], result.shape, strict=True)
    axes = [index if index is not None and len(index) == n else None for index, n in pairs]
    if result.ndim == 2:
        if isinstance(result, np.ma.MaskedArray):
            return _frame(result.T, *axes)
        return pd.DataFrame(result, *axes, copy=False)
    if isinstance(first, _LABELLED):
        name = first.name if isinstance(first, pd.Series) else None
        return pd.Series(_column(result), *axes, name=name, copy=False)
    if isinstance(first, pd.Index):
        return pd.Index(_column(result), name=first.name, copy=False)
    column = _column(result)
    return pd.arrays.NumpyExtensionArray(column) if isinstance(column, np.ndarray) else column

"""What Polars and Arrow share: columns with nulls, and frames that name them but have no index."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._calls import dtypes as _dtypes
from .._calls.routes import find
from . import frames
from .call import Call
from .loop_call import LoopCall, labels_by_key


class Library(NamedTuple):
    """How to take one library's objects apart, and to make new ones."""

    #: The names of a frame's columns, or None for anything else.
    names: Callable[[Any], list[str] | None]
    columns: Callable[[Any], Sequence[Any]]
    #: (column or scalar, argument's name) to an array, which is masked if there are nulls.
    read: Callable[[Any, str], Any]
    #: (array of at most one axis, model) to a column or scalar.
    column: Callable[[Any, Any], Any]
    #: (arrays, names, model) to a frame.
    frame: Callable[[Sequence[Any], list[str], Any], Any]


def handle(call: Call, library: Library) -> Sequence[Any]:
    call.require_numpy_out()
    own = {name: value for name, value in call.arrays.items() if find(value)}
    headers = {k: names for k, v in own.items() if (names := library.names(v)) is not None}
    arrays = dict(call.arrays)
    for name, value in own.items():
        if name in headers:
            columns = [library.read(column, name) for column in library.columns(value)]
            arrays[name] = frames.Columns(columns, len(value))
        else:
            arrays[name] = library.read(value, name)
    if isinstance(call, LoopCall) and not call.has_rows:
        return _by_keys(call, library, frames.stacked(arrays), headers)
    _, axes = frames.axes_of(call, arrays)
    names = _shared_names({k: v for k, v in headers.items() if call.spans_rows(k) or 1 not in axes})
    for name in headers:
        if call.takes_per_row(name) and not call.keepdims and axes == (0,) and len(own[name]) == 1:
            arrays[name] = arrays[name].stacked(name)[0]  # As wrap() makes it.

    def wrap(position: int, result: Any) -> Any:
        model = own.get(call.model(position), next(iter(own.values())))
        per_row = call.returns_per_row(position)
        if per_row and axes == (0,) and names is not None and result.ndim == 1:
            result = result[None]  # Only a frame can say which column each value is for.
        if result.ndim < 2:
            return library.column(_storable(result), model)
        frames.check_axes(result, "a frame")
        columns = list(map(_storable, frames.columns_of(result)))
        if names is None or len(names) < len(columns) or (per_row and 1 in axes):
            return library.frame(columns, _numbered(columns), model)
        return library.frame(columns, names[: len(columns)], model)

    return call.wrap(frames.run(call, arrays, own), wrap)


def _by_keys(
    call: LoopCall, library: Library, arrays: dict[str, Any], headers: dict[str, list[str]]
) -> list[Any]:
    axes = call.axes({name: np.shape(value) for name, value in arrays.items()})
    own = {name: (None, header) for name, header in headers.items()}
    names = labels_by_key(axes, own, list.__eq__, "match them with .select()")

    def wrap(position: int, result: Any) -> Any:
        model = next(filter(find, (call.arrays[call.model(position)], *call.arrays.values())))
        header = names.get(axes.results[position][-1]) if result.ndim else None
        if result.ndim < 2 and header is None:
            return library.column(_storable(result), model)
        result = result if result.ndim > 1 else result[None]  # Only a frame has the names.
        frames.check_axes(result, "a frame")
        columns = list(map(_storable, frames.columns_of(result)))
        return library.frame(columns, header or _numbered(columns), model)

    return call.wrap(call.run(arrays), wrap)


def _numbered(columns: Sequence[Any]) -> list[str]:
    return [f"column_{k}" for k in range(len(columns))]


def _shared_names(headers: dict[str, list[str]]) -> list[str] | None:
    names = next(iter(headers.values()), None)
    if any(header != names for header in headers.values()):
        raise ValueError(
            f"the columns of {' and '.join(headers)} differ; match them with .select()"
        )
    return names


def _storable(values: Any) -> Any:
    """Neither library has bfloat16."""
    values = np.asanyarray(values)
    return values if values.dtype.kind in "fi" else values.astype(_dtypes.FLOAT32)

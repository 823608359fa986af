"""Polars Series, DataFrames and expressions. A null is a masked entry."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from . import columnar, refused
from .call import Call
from .loop_call import count_deferred

#: The other types that NumPy has too.
_WHOLE = (pl.Boolean, *(getattr(pl, f"{u}Int{n}") for u in ("", "U") for n in (8, 16, 32, 64)))


def handle(call: Call) -> Sequence[Any]:
    if any(isinstance(value, pl.Expr) for value in call.arrays.values()):
        return _deferred(call)
    return columnar.handle(call, _POLARS)


def _read(series: Any, name: str) -> Any:
    if series.dtype == pl.Null:
        series = series.cast(pl.Float64)
    if not (series.dtype.is_float() or series.dtype in _WHOLE):
        way_out = "a column for each entry" if series.dtype.is_nested() else ".cast(pl.Float64)"
        raise refused.not_numbers(name, series.dtype, way_out)
    if not series.has_nulls():
        return series.to_numpy()
    data = series.fill_null(strategy="zero")
    return np.ma.MaskedArray(data.to_numpy(), series.is_null().to_numpy())


def _series(values: Any, name: str) -> Any:
    series = pl.Series(name, np.ma.getdata(values).ravel())
    nulls = np.flatnonzero(np.ma.getmask(values))
    return series.scatter(nulls, None) if len(nulls) else series


def _column(values: Any, model: Any) -> Any:
    if values.ndim:
        return _series(values, model.name if isinstance(model, pl.Series) else "")
    return None if np.ma.is_masked(values) else values[()]


_POLARS = columnar.Library(
    names=lambda value: value.columns if isinstance(value, pl.DataFrame) else None,
    columns=pl.DataFrame.get_columns,
    read=_read,
    column=_column,
    frame=lambda columns, names, model: pl.DataFrame(list(map(_series, columns, names))),
)


def _deferred(call: Call) -> list[Any]:
    """A row is a whole column, or its part in one group."""
    if call.outs:
        raise TypeError("out cannot be used with a Polars expression")
    inputs = {}
    for name in dict.fromkeys((call.subject, *call.arrays)):  # The first names the results.
        value = call.arrays[name]
        if isinstance(value, pl.Expr):
            inputs[name] = value
        elif np.ndim(value):
            raise TypeError(f"{name} must be an expression or a number beside an expression")
        elif name == "labels":  # Polars finds the dtype by a trial on two made-up entries.
            inputs[name] = pl.lit(value)
    bare = replace(call, arrays=call.arrays | dict.fromkeys(inputs))
    is_sum = call.summed or bool(call.learns and "grad" in call.arrays)
    return [
        pl.map_batches(
            list(inputs.values()),
            functools.partial(_on_batch, bare, tuple(inputs), position),
            is_elementwise=not (call.options or call.summed),
            returns_scalar=call.returns_per_row(position)
            or (is_sum and call.model(position) not in inputs),
        )
        for position in range(count_deferred(call))
    ]


def _on_batch(call: Call, names: tuple[str, ...], position: int, batch: Sequence[Any]) -> Any:
    arrays = {name: _read(series, name) for name, series in zip(names, batch, strict=True)}
    call = replace(call, arrays=call.arrays | arrays)
    for name, values in arrays.items():
        if call.has_rows and not call.spans_rows(name):
            arrays[name] = _one_value(values, name)
    return _series(call.run(call.arrays | arrays)[position], batch[0].name)


def _one_value(values: Any, name: str) -> Any:
    """An argument that has one value for a row may repeat it, as a column of a group does."""
    if len(np.unique(values)) > 1:
        raise ValueError(f"{name} must have one value for the whole column or group")
    return values[:1].reshape(()) if len(values) else 1

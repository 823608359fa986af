"""pyarrow's arrays, scalars and tables. A null is a masked entry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from . import columnar, refused
from .call import Call

_TABLES = (pa.Table, pa.RecordBatch)


def handle(call: Call) -> Sequence[Any]:
    return columnar.handle(call, _ARROW)


def _read(value: Any, name: str) -> Any:
    if isinstance(value, pa.Scalar):
        return _read(pa.repeat(value, 1), name).reshape(())
    if pa.types.is_null(value.type):
        value = value.cast(pa.float64())
    numbers = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    if not any(test(value.type) for test in numbers):
        way_out = "a column for each entry" if value.type.num_fields else ".cast(pa.float64())"
        raise refused.not_numbers(name, value.type, way_out)
    if not value.null_count:
        return np.asarray(value)
    data = value.fill_null(pa.scalar(0).cast(value.type))
    return np.ma.MaskedArray(np.asarray(data), np.asarray(value.is_null()))


def _column(values: Any, model: Any = None) -> Any:
    array = pa.array(np.ma.getdata(values).ravel(), mask=np.ma.getmaskarray(values).ravel())
    if not values.ndim:
        return array[0]
    return pa.chunked_array([array]) if isinstance(model, pa.ChunkedArray) else array


def _table(columns: Sequence[Any], names: list[str], model: Any) -> Any:
    arrays = list(map(_column, columns))
    if not isinstance(model, _TABLES):
        return pa.Table.from_arrays(arrays, names)
    notes = {field.name: field.metadata for field in model.schema}
    pairs = zip(names, arrays, strict=True)
    fields = [pa.field(name, array.type, metadata=notes.get(name)) for name, array in pairs]
    # pandas keeps the old dtypes under this key, and would cast the results back to them.
    metadata = {k: v for k, v in (model.schema.metadata or {}).items() if k != b"pandas"}
    return type(model).from_arrays(arrays, schema=pa.schema(fields, metadata or None))


_ARROW = columnar.Library(
    names=lambda value: value.schema.names if isinstance(value, _TABLES) else None,
    columns=lambda table: table.columns,
    read=_read,
    column=_column,
    frame=_table,
)

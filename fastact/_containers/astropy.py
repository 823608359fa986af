"""astropy's table columns. Its quantities and `Masked` arrays override `__array_ufunc__`."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn

from .call import Call


def handle(call: Call) -> Sequence[Any]:
    arrays = {name: _values(value) for name, value in call.arrays.items()}
    results = call.with_outs(_values).reroute(arrays)
    for position, out in call.outs.items():
        if isinstance(out, MaskedColumn):
            out.mask = results[position].mask

    def wrap(position: int, result: Any) -> Any:
        model = call.arrays[call.model(position)]
        plain = type(result) in (np.ndarray, np.ma.MaskedArray)
        if not (isinstance(model, Column) and plain and result.ndim):
            return result
        return (MaskedColumn if np.ma.isMaskedArray(result) else Column)(
            result,
            name=model.name,
            unit=model.unit,
            description=model.description,
            # An integer's format need not suit a float.
            format=model.format if model.dtype.kind == "f" else None,
            meta=copy.deepcopy(model.meta),
            copy=False,
        )

    return call.wrap(results, wrap)


def _values(value: Any) -> Any:
    return value.data if isinstance(value, Column) else value

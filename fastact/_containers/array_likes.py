"""Lists of arrays, and objects with `__array__`. Either may turn out to have a mask."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls import arguments as _arguments
from .._calls.routes import MAX_DEPTH, SEQUENCES, kind_of
from .call import Call
from .libraries import library_of

#: The libraries whose arrays lose nothing when they are stacked by numpy.ma.
_STACKABLE = (None, "array_api", "astropy", "jax", "masked")


def handle(call: Call) -> Sequence[Any]:
    for out in call.outs.values():
        if library_of(kind_of(out)) == "array_likes":
            call.require_numpy_out()
    return call.reroute({name: read(value, name) for name, value in call.arrays.items()})


def read(value: Any, name: str, depth: int = 0) -> Any:
    """Return a list or an object with `__array__` as an array, and anything else as it is."""
    library = library_of(kind_of(value))
    if depth and library == "torch":
        from .torch import item_of_list

        return item_of_list(value, name)
    if library != "array_likes":
        return value
    if not isinstance(value, SEQUENCES):
        return _arguments.read(value, name)
    if depth == MAX_DEPTH:
        raise ValueError(f"{name} cannot be read as an array: its lists are nested too deeply")
    items = [read(item, name, depth + 1) for item in value]
    for item in items:
        if library_of(type(item)) not in _STACKABLE:
            raise TypeError(
                f"{name} is a {type(value).__name__} that holds a {type(item).__name__}, whose "
                "labels, nulls or unit NumPy would drop; join the items with their own library"
            )
    if not any(map(np.ma.isMaskedArray, items)):
        return _arguments.read(items, name)
    # The constant is a float64, but should have no say in the dtype.
    data = [False if item is np.ma.masked else item for item in items]
    data = [np.ma.getdata(item) if np.ma.isMaskedArray(item) else item for item in data]
    return np.ma.MaskedArray(_arguments.read(data, name), list(map(np.ma.getmaskarray, items)))

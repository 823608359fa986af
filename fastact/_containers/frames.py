"""What every library of data frames needs: a frame's last axis is its columns."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls.geometry import normalise_axes
from .call import Call


class Columns(NamedTuple):
    """A frame as one array for each column, plain or masked, in a dtype of its own."""

    arrays: Sequence[Any]
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, len(self.arrays)

    @property
    def ndim(self) -> int:
        return 2

    def stacked(self, name: str) -> Any:
        """Return the columns side by side, in their common type."""
        for column in self.arrays:
            _dtypes.check(column.dtype, name)
        if not self.arrays:
            return np.empty(self.shape)
        masked = any(map(np.ma.isMaskedArray, self.arrays))
        return (np.ma.stack if masked else np.stack)(self.arrays).T


def stacked(arrays: dict[str, Any]) -> dict[str, Any]:
    return {k: v.stacked(k) if isinstance(v, Columns) else v for k, v in arrays.items()}


def columns_of(result: Any) -> Sequence[Any]:
    return result.arrays if isinstance(result, Columns) else list(result.T)


def axes_of(call: Call, arrays: dict[str, Any]) -> tuple[int, tuple[int, ...]]:
    """Return how many axes the entries have, and those that the call works along."""
    ndim = max(np.ndim(value) for name, value in arrays.items() if not call.takes_per_row(name))
    return ndim, normalise_axes(call.options["axis"], ndim) if call.options else ()


def run(call: Call, arrays: dict[str, Any], labelled: Collection[str]) -> Sequence[Any]:
    """Make the call on arrays and `Columns`. Those in `labelled` were frames or series."""
    ndim, axes = axes_of(call, arrays)
    shape = np.shape(arrays[call.subject])
    single = call.subject in labelled and shape[1:] == (1,) and axes == (1,)
    if single and call.has_rows and call.has_default_axis:
        raise ValueError(
            f"{call.subject} has one column, so {call.name} would take each entry for a row of "
            "its own; pass axis=0 to work down the column, or axis=1 if that is what you mean"
        )
    apart = any(isinstance(value, Columns) for value in arrays.values())
    if apart and ndim == 2 and not (call.options or call.summed or call.outs):
        return _by_column(call, arrays)
    arrays = stacked(arrays)
    if "temperature" in labelled and np.ndim(arrays["temperature"]) == 1 and ndim == 2:
        arrays["temperature"] = np.expand_dims(arrays["temperature"], axes[:1])
    return call.run(arrays)


def check_axes(result: Any, library: str) -> None:
    if result.ndim > 2:
        raise ValueError(
            f"the result has shape {result.shape}, which {library} cannot hold; pass NumPy arrays"
        )


def _by_column(call: Call, arrays: dict[str, Any]) -> list[Columns]:
    """Run an elementwise call on each column apart, so that each keeps its kind of dtype."""
    shape = _arguments.common_shape(arrays)
    columns = {
        name: columns_of(value if isinstance(value, Columns) else np.atleast_2d(value))
        for name, value in arrays.items()
        if np.ndim(value)
    }
    results = [
        call.run(arrays | {name: each[k % len(each)] for name, each in columns.items()})
        for k in range(shape[1])
    ]
    outputs = range(call.target.kernel.outputs)
    return [Columns([each[k] for each in results], shape[0]) for k in outputs]

"""Which entries of an array make up its rows."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import arguments as _arguments
from .dtypes import Array

Axis: TypeAlias = int | tuple[int, ...] | None


class _Default(int):
    """A number that can be told from the same one given by the caller."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


LAST: int = _Default(-1)


def normalise_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """As in NumPy's reductions, a 0-d array also accepts axis 0 and -1."""
    if (axis is LAST or type(axis) is int) and -ndim <= axis < ndim:
        return (axis % ndim,)
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list) else (axis,)
    axes = tuple(_arguments.one_axis(each, ndim or 1) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return axes[:ndim]


class Geometry(NamedTuple):
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @staticmethod
    def of(entries: dict[str, Any], axis: Axis) -> "Geometry":
        """From the arguments that broadcast against the entries, by name."""
        shape = _arguments.common_shape(entries)
        axes = normalise_axes(axis, len(shape))
        given = np.shape(entries.get("temperature", 1.0))
        if any(n != 1 and k in axes for k, n in enumerate(given, len(shape) - len(given))):
            raise ValueError(
                f"temperature has shape {given}, but must be constant along a row: "
                f"give it length 1 on axis {', '.join(map(str, axes))} of {shape}"
            )
        return Geometry(shape, axes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def row_shape(self, keepdims: bool = True) -> tuple[int, ...]:
        lengths = enumerate(self.shape)
        return tuple(
            [1 if k in self.axes else n for k, n in lengths if keepdims or k not in self.axes]
        )

    def per_row(self, array: Array, name: str, keepdims: bool = False) -> Array:
        """Return an argument that has one value for each row, with the row's axes as 1."""
        shape = self.row_shape(keepdims)
        if array.shape != shape:
            try:
                array = np.broadcast_to(array, shape)
            except ValueError:
                raise ValueError(
                    f"{name} has shape {array.shape}, but there is a row for each of {shape}"
                ) from None
        return array if keepdims else array.reshape(self.row_shape())

    def check_labels(self, labels: Any) -> Array:
        array = np.asarray(_arguments.read(labels, "labels"))
        if array.dtype.kind not in "iu" and array.size:
            raise TypeError(f"labels must be integers, not {array.dtype}")
        length = math.prod([self.shape[axis] for axis in self.axes])
        whole = _arguments.clean(array, np.dtype(np.int64))
        if np.count_nonzero(outside := whole.view(np.uint64) >= length):  # Negative ones too.
            raise ValueError(f"labels must lie in [0, {length}), and one is {array[outside][0]}")
        return whole

    def locate(self, labels: Array) -> dict[int, Array]:
        """Return the position on each of the row's axes. The last one listed is the fastest."""
        positions = {}
        for axis in self.axes[:0:-1]:
            labels, positions[axis] = np.divmod(labels, self.shape[axis])
        return positions | dict.fromkeys(self.axes[:1], labels)

    def entries_at(self, positions: dict[int, Array]) -> tuple[Array, ...]:
        """Return the index of one entry in each row."""
        return tuple(
            positions.get(k, every)
            for k, every in enumerate(np.indices(self.row_shape(), sparse=True))
        )

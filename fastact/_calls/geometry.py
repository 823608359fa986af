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

    @property
    def length(self) -> int:
        return math.prod([self.shape[axis] for axis in self.axes])

    @property
    def classes_last(self) -> list[int]:
        """All axes, in an order that ends with the row's as labels count through them."""
        return [*(k for k in range(self.ndim) if k not in self.axes), *self.axes]

    def row_shape(self, keepdims: bool = True) -> tuple[int, ...]:
        lengths = enumerate(self.shape)
        return tuple(
            [1 if k in self.axes else n for k, n in lengths if keepdims or k not in self.axes]
        )

    def count(self, where: Array | None) -> Any:
        """How many entries each row keeps: one number, or an array that broadcasts to the rows."""
        if where is None or not math.prod(self.shape):
            return self.length
        mask = _arguments.compact(np.broadcast_to(where, self.shape))
        repeats = self.length // math.prod(mask.shape[k] for k in self.axes)
        return mask.sum(self.axes, keepdims=True) * repeats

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

    def per_entry(self, grad: Any) -> Any:
        """Return a norm's `grad` in the shape of x."""
        if grad.shape == self.shape:
            return grad
        try:
            return np.broadcast_to(grad, self.shape)
        except ValueError:
            raise ValueError(f"grad has shape {grad.shape}, but x has shape {self.shape}") from None

    def per_class(self, weight: Any) -> Any:
        """Return an array that has one value for each class, with the other axes as 1."""
        shape = tuple(n if k in self.axes else 1 for k, n in enumerate(self.shape))
        if weight.shape == shape:
            return weight
        if weight.shape != (self.length,):
            raise ValueError(
                f"weight has shape {weight.shape}, but there are {self.length} classes"
            )
        order = self.classes_last
        return weight.reshape([shape[k] for k in order]).transpose(np.argsort(order).tolist())

    def placed(self, array: Any, name: str) -> Any:
        """Return a norm's operand with every axis. One with as many as a row lies along it."""
        along = array.ndim == len(self.axes)
        axes = sorted(self.axes) if along else range(self.ndim - array.ndim, self.ndim)
        if array.ndim > self.ndim or any(
            n not in (1, self.shape[k]) for k, n in zip(axes, array.shape, strict=True)
        ):
            row = tuple(self.shape[k] for k in sorted(self.axes))
            raise ValueError(
                f"{name} has shape {array.shape}, but x has shape {self.shape} and a row {row}"
            )
        return array[(*(slice(None) if k in axes else None for k in range(self.ndim)), ...)]

    def check_labels(self, labels: Any, ignored: int | None = None) -> Array:
        """Return them as int64, with 0 for those that are ignored."""
        array = np.asarray(_arguments.read(labels, "labels"))
        if array.dtype.kind not in "iu" and array.size:
            raise TypeError(
                f"labels must be integers, or probabilities in the logits' shape {self.shape}, "
                f"not {array.dtype} of shape {array.shape}"
            )
        whole = _arguments.clean(array, np.dtype(np.int64))
        outside = whole.view(np.uint64) >= self.length  # Negative ones too.
        if ignored is not None:
            counted = array != ignored
            whole, outside = np.asarray(whole * counted), outside & counted
        if np.count_nonzero(outside):
            label = array[outside][0]
            raise ValueError(
                f"labels must lie in [0, {self.length}), and one is {label}; "
                f"if it marks rows to skip, pass ignore_index={label}"
            )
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

"""A row function's arguments, checked and handed to whichever backend runs its program."""

import math
from typing import Any, TypeAlias

import numpy as np

from .._backends import extension
from .._catalogue import ROW_PROGRAMS
from . import arguments as _arguments
from . import dtypes as _dtypes
from .dtypes import FLOAT32, FLOAT64, Array

Axis: TypeAlias = int | tuple[int, ...] | None

PROGRAM_INDEX = {name: index for index, name in enumerate(ROW_PROGRAMS)}

#: The whole of a call that needs no conversion, in C. It returns None for every other call.
plain_rows = extension.exports.get("plain_rows", lambda *arguments: None)


def normalise_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """As in NumPy's reductions, a 0-d array also accepts axis 0 and -1."""
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list) else (axis,)
    axes = tuple(_arguments.one_axis(each, ndim or 1) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return axes[:ndim]


def _temperature(value: Any, working: _dtypes.DType) -> float:
    if not isinstance(value, float):
        given = _arguments.as_array(value, "temperature")
        if given.ndim:
            raise TypeError(f"temperature must be one number, not an array of shape {given.shape}")
    number = float(value)
    if not 1e-30 < number < 1e30:
        _arguments.check_positive(_arguments.clean(np.array(number), working), "temperature")
    return number


def _is_ready(value: Any) -> bool:
    """Whether the backends can take it as it is."""
    plain = type(value) is np.ndarray and (value.dtype is FLOAT32 or value.dtype is FLOAT64)
    return plain and bool(value.flags.aligned)


def _coincide(a: Array, b: Array) -> bool:
    """Whether they are the same elements."""
    return a is b or (
        (a.ctypes.data, a.strides, a.shape, a.dtype) == (b.ctypes.data, b.strides, b.shape, b.dtype)
    )


class RowCall:
    """The operands of one call. `grad` is data like x, and `b` is a parameter like `bias`."""

    __slots__ = ("axes", "bias", "dtype", "partner", "temperature", "where", "x")

    def __init__(
        self,
        x: Any,
        axis: Axis,
        where: Any = None,
        bias: Any = None,
        temperature: Any = 1.0,
        *,
        name: str = "x",
        grad: Any = None,
        b: Any = None,
        row_grad: Any = None,
    ) -> None:
        self.where: Array | None = None
        self.bias: Array | None = None
        self.partner: Array | None = None
        either = row_grad if grad is None else grad
        if _is_ready(x) and (either is None or (_is_ready(either) and either.dtype is x.dtype)):
            self.x: Array = x
            self.partner = grad
        else:
            self._take_data(name, x, either, is_partner=grad is not None)
        self.dtype = self.x.dtype
        fits = self.partner is None or self.partner.shape == self.x.shape
        if not (where is None and bias is None and b is None and fits):
            self._take_companions(name, where, bias, b)
        self.axes = normalise_axes(axis, self.x.ndim)
        plain = type(temperature) is float and temperature == 1
        self.temperature = (
            1.0 if plain else _temperature(temperature, _dtypes.working_type(self.dtype))
        )

    def _take_data(self, name: str, x: Any, grad: Any, is_partner: bool) -> None:
        given = {name: x} if grad is None else {name: x, "grad": grad}
        arrays, dtype = _arguments.as_data(given)
        self.x = _arguments.clean(np.asarray(arrays[0]), dtype)
        if is_partner:
            self.partner = _arguments.clean(np.asarray(arrays[1]), dtype)

    def _take_companions(self, name: str, where: Any, bias: Any, b: Any) -> None:
        arrays = {name: self.x}
        if self.partner is not None:
            arrays["grad"] = self.partner
        if b is not None:
            self.partner = arrays["b"] = self.parameter(b, "b")
        if bias is not None:
            self.bias = arrays["bias"] = self.parameter(bias, "bias")
        if where is not None:
            self.where = arrays["where"] = np.asarray(_arguments.read(where, "where"))
            if self.where.dtype != np.bool_:
                raise TypeError(f"where must be boolean, not {self.where.dtype}")
        shape = _arguments.common_shape(arrays)
        if shape != self.x.shape:
            self.x = np.broadcast_to(self.x, shape)

    def parameter(self, value: Any, name: str) -> Array:
        """Return it rounded to the working type. The backends widen x's own type as they go."""
        array = np.asarray(_arguments.as_array(value, name))
        same = array.dtype == self.dtype
        return _arguments.clean(array, self.dtype if same else _dtypes.working_type(self.dtype))

    def row_shape(self, keepdims: bool = True) -> tuple[int, ...]:
        shape = list(self.x.shape)
        if not keepdims:
            return tuple([n for axis, n in enumerate(shape) if axis not in self.axes])
        for axis in self.axes:
            shape[axis] = 1
        return tuple(shape)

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

    def new_per_row(self) -> Array:
        """Return room for one result per row, in x's memory order."""
        if self.x.ndim - len(self.axes) < 2 or 0 in self.x.strides:
            return np.empty(self.row_shape(), self.dtype)
        return np.empty_like(self.x, shape=self.row_shape())

    def squeezed(self, per_row: Array, keepdims: bool = False) -> Any:
        result = per_row if keepdims else per_row.squeeze(self.axes)
        return result if result.ndim else result[()]

    def locate_labels(self, labels: Any) -> tuple[Array, ...]:
        """Return the index of each row's labelled entry. Several axes count as one, in C order."""
        array = np.asarray(_arguments.read(labels, "labels"))
        if array.dtype.kind not in "iu" and array.size:
            raise TypeError(f"labels must be integers, not {array.dtype}")
        length = math.prod([self.x.shape[axis] for axis in self.axes])
        rest = array.astype(np.intp, copy=False)
        if np.count_nonzero(outside := rest.view(np.uintp) >= length):  # Negative ones too.
            raise ValueError(f"labels must lie in [0, {length}), and one is {array[outside][0]}")
        rest = self.per_row(rest, "labels")
        index: list[Any] = [
            rest
            if axis in self.axes
            else np.arange(n).reshape((n,) + (1,) * (rest.ndim - axis - 1))
            for axis, n in enumerate(rest.shape)
        ]
        for axis in self.axes[:0:-1]:
            rest, index[axis] = np.divmod(rest, self.x.shape[axis])
        if self.axes:
            index[self.axes[0]] = rest
        return tuple(index)

    def run(self, program: str, out: Array | None, *per_row: Array | None) -> None:
        """`per_row` holds the last operands of an fa_row_call: grad, picked, result and sign."""
        operands = (self.x, self.partner, self.bias, self.where, out, *per_row)
        if extension.lib and extension.exports["rows"](
            PROGRAM_INDEX[program], self.axes, self.temperature, *operands
        ):
            return
        from .._backends import numba_rows

        numba_rows.run(program, self.axes, self.temperature, *operands)

    def entries(self, program: str, out: Any, *per_row: Array | None) -> Any:
        """Run a program that has a result for each entry, and return that."""
        if out is None:
            result = _arguments.empty_like(self.x, self.dtype)
            self.run(program, result, *per_row)
            return result if result.ndim else result[()]
        _arguments.check_out(out, self.x.shape, self.dtype)
        inputs = [a for a in (self.x, self.partner, self.bias, self.where) if a is not None]
        entangled = [a for a in inputs if np.may_share_memory(a, out) and not _coincide(a, out)]
        entangled += [a for a in per_row if a is not None and np.may_share_memory(a, out)]
        if out.dtype == self.dtype and out.flags.aligned and not entangled:
            self.run(program, out, *per_row)
            return out
        return deliver(self.entries(program, None, *per_row), out)


def deliver(result: Any, out: Any) -> Any:
    """Copy a result into an `out` that has been checked."""
    with np.errstate(all="ignore"):
        np.copyto(out, result, casting="unsafe")
    return out

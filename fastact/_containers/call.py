"""One description of a call, whichever public function it came through.

An integration is a module with `handle(call)`. It takes its own library's wrapping off the
arrays, runs the call on what is inside, and returns the wrapped results in a sequence.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._calls import arguments as _arguments
from .._calls import dtypes as _dtypes
from .._calls.geometry import Geometry
from .._calls.loss_options import are_probabilities, is_plain
from .._calls.norm_call import unpack
from .._calls.operation import OPERATIONS, Operation
from .._calls.routes import find, kind_of
from .._calls.sums import summing
from .._catalogue import PER_ENTRY, ROW_KERNELS, RowKernel
from .._functions.shared import sum_to_shape
from .libraries import integration, library_of

#: Options that may arrive as another library's 0-d array.
_NUMBERS = ("temperature", "scale", "eps")


@dataclass(slots=True)
class Call:
    #: An Operation, or a public function that has an axis.
    target: Any
    name: str
    arrays: dict[str, Any]
    out: Any = None
    #: The arguments that are not arrays. There are none without an axis.
    options: dict[str, Any] = field(default_factory=dict)
    #: Whether the results are gradients, to be summed to the shapes of the last two arrays.
    summed: bool = False

    def run(self, arrays: Mapping[str, Any], **options: Any) -> tuple[Any, ...]:
        """Make the call on other arrays, and with any options changed."""
        if self.summed:
            results = summing(self.target)(self.out, *arrays.values())
        elif not self.options:
            results = self.target.call(self.out, *arrays.values())
        else:
            if self.out is not None:
                options["out"] = self.out
            results = self.target(**arrays, **{**self.options, **options})
        return results if type(results) is tuple else (results,)

    def reroute(self, arrays: dict[str, Any]) -> Sequence[Any]:
        """Like `run`, but a tuple of outputs is routed by its items and not as a whole."""
        call = replace(self, arrays=arrays)
        handle = integration(map(kind_of, (*arrays.values(), *self.outs.values())))
        return handle(call) if handle else call.run(arrays)

    @property
    def outs(self) -> dict[int, Any]:
        """The outputs that the caller gave, by the position of their result."""
        if self.out is None:
            return {}
        if self.options.get("return_grad") and "grad" not in self.arrays:
            return {1: self.out}
        if self.learns and "grad" in self.arrays:
            given = unpack(self.out, len(self.arrays) - 1)
        else:
            given = (self.out,) if self.options else self.target.unpack(self.out)
        return {k: out for k, out in enumerate(given) if out is not None}

    def with_outs(self, unwrap: Callable[[Any], Any]) -> "Call":
        if type(self.out) is tuple:
            return replace(self, out=tuple(o if o is None else unwrap(o) for o in self.out))
        return self if self.out is None else replace(self, out=unwrap(self.out))

    def wrap(self, results: Sequence[Any], wrap: Callable[[int, Any], Any]) -> list[Any]:
        """Apply `wrap(position, result)` to the results that did not go to `out`."""
        given = self.outs
        return [given[k] if k in given else wrap(k, result) for k, result in enumerate(results)]

    def require_numpy_out(self) -> None:
        for out in self.outs.values():
            if not isinstance(out, np.ndarray):
                raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")

    @property
    def title(self) -> str:
        """The name that the caller knows."""
        return self.name.lstrip("_")

    @property
    def subject(self) -> str:
        """The name of the array that the function is about."""
        return next(name for name in self.arrays if name != "grad")

    @property
    def halves(self) -> bool:
        """Whether it is glu or its backward pass, which have an axis but no rows."""
        return bool(self.options) and self.name not in ROW_KERNELS

    @property
    def has_rows(self) -> bool:
        return bool(self.options) and not self.halves

    @property
    def kernel(self) -> RowKernel:
        """For a call that has rows."""
        return ROW_KERNELS[self.name]

    @property
    def learns(self) -> tuple[str, ...]:
        """For a norm, the names of its weight and bias, whether they are given or not."""
        return (
            ROW_KERNELS[self.name].function.learns
            if self.name in ROW_KERNELS and self.options
            else ()
        )

    @property
    def has_default_axis(self) -> bool:
        return self.options["axis"] is _parameters(self.target)["axis"].default

    def model(self, position: int) -> str:
        """The name of the array that a result takes after: a gradient takes after its operand."""
        operands = [name for name in self.arrays if name != "grad"]
        return operands[position if self.summed or self.learns else 0]

    def spans_rows(self, argument: str) -> bool:
        """Whether it shares the subject's length and labels along the axes of the call."""
        apart = argument == "temperature" or (argument == "grad" and self.halves)
        return not (apart or self.takes_per_row(argument))

    def takes_per_row(self, argument: str) -> bool:
        """Whether it has a value for each row, without the row's axes."""
        role = self.has_rows and self.kernel.arrays.get(argument)
        if role == "labels":
            return not are_probabilities(self.arrays[argument], self.arrays[self.subject])
        return role == "row_grad"

    def takes_per_class(self, argument: str) -> bool:
        """Whether it has a value for each position in a row, which all rows share."""
        return self.has_rows and argument in ("weight", *self.learns)

    def returns_per_row(self, position: int) -> bool:
        results = self.kernel.results if self.has_rows else ()
        return position < len(results) and results[position] not in PER_ENTRY

    def returns_total(self, position: int) -> bool:
        """Whether the rows' results are reduced to one number."""
        return self.returns_per_row(position) and self.options.get("reduction", "none") != "none"

    @property
    def folds(self) -> bool:
        """Whether it is a loss with options, which takes only whole rows."""
        return "labels" in self.arrays and not is_plain(self.options | self.arrays)

    def geometry(self) -> Geometry:
        """Check the shapes of a row function's arrays."""
        entries = {k: v for k, v in self.arrays.items() if not self.takes_per_row(k)}
        shared = {k: entries.pop(k) for k in list(entries) if self.takes_per_class(k)}
        rows = Geometry.of(entries, self.options["axis"])
        for value in shared.values():
            rows.per_class(zeros(np.shape(value)))
        for name in self.arrays.keys() - entries.keys() - shared.keys():
            rows.per_row(zeros(np.shape(self.arrays[name])), name, self.keepdims)
        return rows

    @property
    def keepdims(self) -> bool:
        return bool(self.options.get("keepdims"))

    def with_row_axes(self, per_row: Any, rows: Geometry) -> Any:
        """Return one value per row in a shape that broadcasts against the entries."""
        spread = np.broadcast_to(per_row, rows.row_shape(self.keepdims))
        return spread if self.keepdims else np.expand_dims(spread, rows.axes)


def zeros(shape: tuple[int, ...]) -> _dtypes.Array:
    """Return an array that takes no memory."""
    return np.broadcast_to(np.float32(0), shape)


def sample(value: Any) -> Any:
    """Return a NumPy array of one valid element, with this array's dtype and dimensions."""
    return np.ones((1,) * value.ndim, value.dtype) if find(value) else value


def count_results(call: Call) -> int:
    """Check the options and numbers of a call whose arrays do not exist yet, by rehearsing it."""
    arrays = {k: 1.0 if find(v) or np.ndim(v) else v for k, v in call.arrays.items()}
    stand_ins = {call.subject: np.ones(2), "where": True, "labels": 0} if call.options else {}
    stand_ins |= {name: np.ones(2) for name in arrays if call.takes_per_class(name)}
    return len(call.run({name: stand_ins.get(name, value) for name, value in arrays.items()}))


def summed_gradients(call: Call) -> Sequence[Any]:
    """Run a `summed` call on arrays that have NumPy's methods: the terms, and then their sums."""
    terms = replace(call, summed=False, out=None)
    shapes = [np.shape(value) for value in call.arrays.values()]
    if len(set(shapes)) == 1:
        return replace(terms, out=call.out).run(call.arrays)
    _, dtype = call.target.prepare(tuple(map(sample, call.arrays.values())))
    for k, out in call.outs.items():
        _arguments.check_out(out, shapes[1 + k], dtype)
    with np.errstate(all="ignore"):
        wide = {
            name: (value if find(value) else np.asarray(value)).astype(
                _dtypes.working_type(dtype), copy=False
            )
            for name, value in call.arrays.items()
        }
        pairs = zip(terms.run(wide), shapes[1:], strict=True)
        sums = [sum_to_shape(term, shape, dtype) for term, shape in pairs]
        for k, out in call.outs.items():
            out[...] = sums[k]
    return call.wrap(sums, lambda _, total: total)


@dataclass(slots=True)
class Route:
    """What the public functions see of an integration."""

    handle: Callable[[Call], Sequence[Any]]

    def _finish(self, call: Call) -> Any:
        results = self.handle(call)
        return results[0] if len(results) == 1 else tuple(results)

    def elementwise(
        self, operation: Operation, inputs: tuple[Any, ...], out: Any, summed: bool = False
    ) -> Any:
        arrays = dict(zip(operation.names, inputs, strict=True))
        return self._finish(Call(operation, operation.kernel.name, arrays, out, {}, summed))

    def operand_gradients(self, operation: Operation, inputs: tuple[Any, ...], out: Any) -> Any:
        return self.elementwise(operation, inputs, out, summed=True)

    def rows(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Take a value for every parameter of the function, in the order of its signature."""
        options = dict(zip(_parameters(function), arguments, strict=True))
        numbers = {k: _number(options[k], k, function) for k in _NUMBERS if find(options.get(k))}
        if any(number is not options[name] for name, number in numbers.items()):
            return function(**options | numbers)
        for name in numbers.keys() - {"temperature"}:
            raise TypeError(f"{name} must be a plain number, not {type(numbers[name]).__name__}")
        kernel = ROW_KERNELS.get(function.__name__)
        names = kernel.arguments if kernel else [name for name in ("x", "grad") if name in options]
        arrays = {}
        for name in names:
            optional = _parameters(function)[name].default is None
            number = name == "temperature" and name not in numbers and not np.ndim(options[name])
            if not number and ((value := options.pop(name)) is not None or not optional):
                arrays[name] = value
        out = options.pop("out", None)
        return self._finish(Call(function, function.__name__, arrays, out, options))


@functools.cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _number(value: Any, name: str, function: Callable[..., Any]) -> Any:
    """Return a NumPy copy of a 0-d array that holds only a number, and anything else as it is."""
    library = library_of(type(value))
    if library not in ("array_api", "array_likes", "dask", "jax", "torch", "xarray"):
        return value
    if isinstance(value, int | float):  # One of JAX's literals.
        return float(value)
    if getattr(value, "shape", None) != ():
        return value
    if library in ("dask", "xarray"):  # What they hold may have a mask or a unit.
        return value.compute() if library == "dask" else value.data
    try:
        if library == "torch":  # Its integration refuses a tensor that is being traced.
            copy = Call(OPERATIONS["identity"], function.__name__, {name: value})
            (value,) = find(value).handle(copy)
        return (np.asanyarray if library == "array_likes" else np.asarray)(value).copy()
    except (RuntimeError, TypeError) as error:
        raise TypeError(f"{name} must be a plain number: {error}") from None

"""A call of a function whose loop is irregular, as its entry in the catalogue describes it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._calls import product_call
from .._calls.geometry import normalise_axes
from .._calls.published import PUBLISHED
from .._calls.routes import find
from .._catalogue import LOOP_FUNCTIONS, LoopFunction
from .call import Call, Route, count_results

Keys: TypeAlias = tuple[Hashable, ...]

#: The key of the axis along which a result has its segments.
SEGMENT = "segment"


class Axes(NamedTuple):
    """A key for each axis of each array and result. Axes that must match have the same key."""

    arrays: dict[str, Keys]
    results: list[Keys]
    #: The axes that the function must see whole.
    whole: Keys


@dataclass(slots=True)
class LoopCall(Call):
    @property
    def function(self) -> LoopFunction:
        return LOOP_FUNCTIONS[self.name]

    @property
    def is_backward(self) -> bool:
        return self.name != self.function.name

    def run(self, arrays: Mapping[str, Any], **options: Any) -> tuple[Any, ...]:
        results = self.target(**{**self.options, **arrays, **options}, out=self.out)
        return results if type(results) is tuple else (results,)

    @property
    def outs(self) -> dict[int, Any]:
        given = self.out if type(self.out) is tuple else (self.out,)
        return {k: out for k, out in enumerate(given) if out is not None}

    @property
    def halves(self) -> bool:
        return False

    @property
    def has_rows(self) -> bool:
        return "axis" in self.options

    def model(self, position: int) -> str:
        return self.function.data[position]

    def takes_per_row(self, argument: str) -> bool:
        return False

    def returns_per_row(self, position: int) -> bool:
        return self.has_rows and self.function.reduces

    @property
    def differentiable(self) -> tuple[str, ...]:
        return () if self.is_backward else self.function.data

    def gradients(self, grad: Any) -> dict[str, Any]:
        options = {name: value for name, value in self.options.items() if name != "dtype"}
        found = PUBLISHED["fastact"][self.function.passes[1]](grad, **self.arrays, **options)
        return dict(
            zip(self.function.data, found if type(found) is tuple else [found], strict=True)
        )

    def axes(self, shapes: Mapping[str, tuple[int, ...]]) -> Axes:
        """An array with fewer axes than its place is broadcast, and has the last ones."""
        function, data = self.function, [shapes[name] for name in self.function.data]
        places: dict[str, Keys]
        whole: Keys
        if function.kind == "product":
            stack = tuple(range(len(product_call.shapes_of(*data).stacked) - 2))
            row, column = ("row",) * (len(data[0]) > 1), ("column",) * (len(data[1]) > 1)
            places = {"a": (*stack, "row", "sum"), "b": (*stack, "sum", *column)}
            result = (*stack, *row, *column)
            whole = (*result, "sum") if self.is_backward else ("sum",)
        elif function.kind == "segment":
            result, whole = tuple(range(len(data[0]))), (0, SEGMENT, "bounds")
            places = {"x": result, "ids": (0,), "offsets": ("bounds",)}
            result = (SEGMENT, *result[1:]) if function.reduces else result
        else:
            ndim = max(len(shape) for name, shape in shapes.items() if name != "grad")
            whole = normalise_axes(self.options["axis"], ndim)
            places = dict.fromkeys(shapes, tuple(range(ndim)))
            result = tuple(k for k in range(ndim) if not (function.reduces and k in whole))
        arrays = {}
        for name, shape in shapes.items():
            place = result if name == "grad" else places[name]
            if len(shape) > len(place):
                raise ValueError(
                    f"{name} has shape {shape}, which is too many axes for {self.name}"
                )
            arrays[name] = place[len(place) - len(shape) :]
        results = [arrays[name] for name in function.data] if self.is_backward else [result]
        return Axes(arrays, results, whole)

    def rehearse(self, stand_in: Callable[[Any], Any]) -> tuple[Any, ...]:
        """Check the options on arrays of one element, which `stand_in` makes."""
        arrays = {name: stand_in(value) for name, value in self.arrays.items()}
        for name, valid in ("ids", [0]), ("offsets", [0, 1]):
            if name in arrays:
                arrays[name] = np.array(valid, np.asarray(arrays[name]).dtype)
        harmless = {"rng": 0, "num_segments": None}
        return self.run(arrays, **{k: v for k, v in harmless.items() if k in self.options})


def count_deferred(call: Call) -> int:
    """Check a call on columns that do not exist yet, and return how many results it has."""
    if not isinstance(call, LoopCall):
        return count_results(call)
    if call.function.kind in ("product", "draw") or "offsets" in call.arrays:
        raise TypeError(f"this call of {call.name} needs its columns themselves, not expressions")
    return len(call.rehearse(lambda value: np.ones(1, np.int8)))


def labels_by_key(
    axes: Axes, labels: Mapping[str, Any], same: Callable[[Any, Any], bool], remedy: str
) -> dict[Hashable, Any]:
    """From the labels of each argument's axes, where None is no label. They must agree."""
    found: dict[Hashable, tuple[str, Any]] = {}
    for name, own in labels.items():
        for key, label in zip(axes.arrays[name], own, strict=True):
            if label is not None:
                first, known = found.setdefault(key, (name, label))
                if not same(known, label):
                    raise ValueError(
                        f"the labels of {first} and {name} differ on a shared axis; {remedy}"
                    )
    return {key: label for key, (_, label) in found.items()}


@functools.cache
def _names(target: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(target).parameters)


class Routes(Route):
    def irregular(self, target: Callable[..., Any], *arguments: Any) -> Any:
        """Take a value for every parameter of the function, in the order of its signature."""
        options = dict(zip(_names(target), arguments, strict=True))
        function, out = LOOP_FUNCTIONS[target.__name__], options.pop("out")
        arrays = {name: options.pop(name) for name in ("grad", *function.data) if name in options}
        for name in function.takes:
            if find(options[name]) or np.ndim(options[name]):
                arrays[name] = options.pop(name)
        return self._finish(LoopCall(target, target.__name__, arrays, out, options))

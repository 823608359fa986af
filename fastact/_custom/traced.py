"""What an activation's body gets for its arguments: values that write down what is done to them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._calls import arguments as _arguments
from .._calls import routes
from .._calls.operation import OPERATIONS, Operation
from .._catalogue import Parameter
from .derivatives import PRIMITIVES
from .operations import rule_of
from .recordings import Recording, Reference, Step

_ALLOWED = (
    "an activation may use + - * / **, comparisons, fastact's elementwise functions and "
    "fastact.math (exp, expm1, log, log1p, sqrt, abs, minimum, maximum, where)"
)


class NeedsRowError(TypeError):
    """A row function was called on a traced value."""


class Tape:
    """The record of one run of a body."""

    def __init__(self, count: int) -> None:
        self.inputs = [Traced(self, index) for index in range(count)]
        self.steps: list[Step] = []
        #: The inputs that were passed where a positive number is needed.
        self.positive: set[Reference] = set()

    def reference(self, value: Any, name: str) -> Reference:
        if isinstance(value, Traced):
            if value.tape is not self:
                raise TypeError(f"{name} was traced for another activation: pass it as a parameter")
            return value.index
        array = _arguments.as_array(value, name)
        if array.ndim:
            raise TypeError(
                f"{name} has shape {array.shape}, but a constant in an activation must be one "
                "number: make the array a parameter of the activation"
            )
        return float(array).hex()

    def append(self, step: Step) -> Traced:
        self.steps.append(step)
        return Traced(self, len(self.inputs) + len(self.steps) - 1)


class Traced(NDArrayOperatorsMixin):
    """One element of an argument, or a number computed from such."""

    shape = ()
    ndim = 0

    def __init__(self, tape: Tape, index: int) -> None:
        self.tape, self.index = tape, index

    def __repr__(self) -> str:
        return "<a traced number>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """The operators arrive here too. `x += 1` passes out=(x,), and rebinds x as for a float."""
        name = ufunc.__name__
        if not _is_known(ufunc):
            whose = "NumPy's" if ufunc is vars(np).get(name) else "the foreign"
            raise TypeError(f"{whose} ufunc {name} cannot be traced: {_ALLOWED}")
        if method != "__call__" or (options and not _is_update(options, inputs[0])):
            raise TypeError(f"this use of {name} cannot be traced: {_ALLOWED}")
        if name not in PRIMITIVES:
            return elementwise(OPERATIONS[name], inputs, None)
        operands = tuple(self.tape.reference(value, f"an operand of {name}") for value in inputs)
        return self.tape.append(Step(name, operands))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an activation cannot branch on its arguments with if, while, and, or, not, min or "
            "max: use fastact.math.where(condition, a, b), and join conditions with &, | and ~"
        )

    def __float__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"a traced value is neither a Python number nor an array: {_ALLOWED}")

    __int__ = __index__ = __array__ = __getitem__ = __float__


def _is_update(options: dict[str, Any], first: Any) -> bool:
    return list(options) == ["out"] and options["out"][0] is first


def _is_known(ufunc: np.ufunc) -> bool:
    """Only NumPy's and fastact's own: anyone's ufunc may have one of their names."""
    name = ufunc.__name__
    if ufunc is vars(np).get(name):
        return name in PRIMITIVES or name in OPERATIONS
    return name in OPERATIONS and OPERATIONS[name].owns(ufunc)


def record(body: Callable[..., Any], name: str, arguments: Sequence[str]) -> Recording:
    """Call the body once. The first of its arguments is the data, and the rest are parameters."""
    tape = Tape(len(arguments))
    value = body(*tape.inputs)
    if value is None or isinstance(value, tuple | list):
        raise TypeError(f"{name} must return one value, not {type(value).__name__}")
    result = tape.reference(value, f"the result of {name}")
    parameters = [Parameter(key, None, k in tape.positive) for k, key in enumerate(arguments)]
    return Recording(name, (arguments[0],), tuple(parameters[1:]), tuple(tape.steps), result)


def elementwise(operation: Operation, inputs: Sequence[Any], out: Any) -> Any:
    if out is not None:
        raise TypeError("out cannot be used inside an activation: use the returned value")
    if operation.dtype is not None:
        raise TypeError("dtype cannot be used inside an activation: pass it to the activation")
    kernel = operation.kernel
    tape = next(value.tape for value in inputs if isinstance(value, Traced))
    operands = tuple(map(tape.reference, inputs, operation.names))
    for parameter, at in zip(kernel.parameters, operands[len(kernel.data) :], strict=True):
        if parameter.positive and isinstance(at, str):
            value = np.array(float.fromhex(at))
            _arguments.positive(value, value.dtype, parameter.name, parameter.or_zero)
        elif parameter.positive and not parameter.or_zero:
            tape.positive.add(at)
    results = [tape.append(Step(rule_of(operation), operands, k)) for k in range(kernel.outputs)]
    return results[0] if len(results) == 1 else tuple(results)


operand_gradients = elementwise  # Single numbers have no broadcast axes to sum over.


def rows(function: Callable[..., Any], *arguments: Any) -> NoReturn:
    raise NeedsRowError(f"{function.__name__} needs a whole row, and {_ALLOWED}")


irregular = rows


# Nothing runs while an activation is traced: this module is its own route.
routes.register(lambda kinds, named: sys.modules[__name__] if Traced in kinds else None)

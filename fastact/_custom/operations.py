"""The operation that runs a recording."""

import contextlib
import functools
import math

from .._calls.operation import OPERATIONS, Operation
from .._catalogue import Function, Kernel, Parameter
from .._formulas.graph import F32
from .derivatives import trace
from .recordings import NoDerivativeError, Recording, Rule, Step


class RecordingOperation(Operation):
    recording: Recording


@functools.cache  # A worker that unpickles a recording for every task compiles it once.
def operation_of(recording: Recording) -> Operation:
    """Raises NoDerivativeError for a derivative that cannot be formed."""
    name, data, parameters, _, _, role = recording
    function = Function(name, math.inf, "smooth", parameters, data, differentiable=len(data))
    graph = trace(recording, F32)
    kernel = Kernel(
        name if role == "forward" else f"{name}.{role}",
        function,
        role,
        ("grad", *data) if role == "backward" else data,
        parameters,
        len(graph.outputs),
    )
    operation = RecordingOperation.from_trace(kernel, functools.partial(trace, recording))
    operation.recording, operation.reduce = recording, (operation_of, (recording,))
    if role == "forward":
        with contextlib.suppress(NoDerivativeError):
            operation.backward = operation_of(recording._replace(role="backward"))
    return operation


def rule_of(operation: Operation) -> Rule:
    """Return what stands for the operation in a step."""
    return (
        operation.recording if isinstance(operation, RecordingOperation) else operation.kernel.name
    )


def operation_for(rule: Rule) -> Operation:
    return operation_of(rule) if isinstance(rule, Recording) else OPERATIONS[rule]


def primitive(name: str, data: tuple[str, ...], parameters: tuple[Parameter, ...]) -> Operation:
    count = len(data) + len(parameters)
    return operation_of(
        Recording(name, data, parameters, (Step(name, tuple(range(count))),), count)
    )

"""The operation that runs a recipe."""

import contextlib
import functools
import math

from .._calls.operation import OPERATIONS, Operation
from .._catalogue import Function, Kernel, Parameter
from .._formulas.graph import F32
from .recipes import NoDerivativeError, Recipe, Step, trace


class RecipeOperation(Operation):
    recipe: Recipe


@functools.cache  # A worker that unpickles a recipe for every task compiles it once.
def operation_of(recipe: Recipe) -> Operation:
    """Raises NoDerivativeError for a derivative that cannot be formed."""
    name, data, parameters, _, _, role = recipe
    function = Function(name, math.inf, "smooth", parameters, data, differentiable=len(data))
    graph = trace(recipe, F32)
    kernel = Kernel(
        name if role == "forward" else f"{name}.{role}",
        function,
        role,
        ("grad", *data) if role == "backward" else data,
        parameters,
        len(graph.outputs),
    )
    operation = RecipeOperation.from_trace(kernel, functools.partial(trace, recipe))
    operation.recipe, operation.reduce = recipe, (operation_of, (recipe,))
    if any(parameter.positive for parameter in parameters):
        operation.call = operation.general  # The shortcut only checks the built-in kernels.
    if role == "forward":
        with contextlib.suppress(NoDerivativeError):
            operation.backward = operation_of(recipe._replace(role="backward"))
    return operation


def rule_of(operation: Operation) -> str | Recipe:
    """Return what stands for the operation in a step."""
    return operation.recipe if isinstance(operation, RecipeOperation) else operation.kernel.name


def operation_for(rule: str | Recipe) -> Operation:
    return operation_of(rule) if isinstance(rule, Recipe) else OPERATIONS[rule]


def primitive(name: str, data: tuple[str, ...], parameters: tuple[Parameter, ...]) -> Operation:
    count = len(data) + len(parameters)
    return operation_of(Recipe(name, data, parameters, (Step(name, tuple(range(count))),), count))

"""What the body of an activation did, and the plain data that a pickle holds of it."""

from __future__ import annotations

import functools
from typing import Any, Literal, NamedTuple, TypeAlias

from .._catalogue import Parameter

#: The index of an input or, after those, of a step; or a constant, as `float.hex` writes it.
Reference: TypeAlias = int | str
#: The name of a primitive or of a built-in kernel, or another activation.
Rule: TypeAlias = "str | Recording"


class Step(NamedTuple):
    """One output of a rule."""

    rule: Rule
    operands: tuple[Reference, ...]
    output: int = 0


class Recording(NamedTuple):
    """Equal recordings compute the same bits."""

    name: str
    data: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    steps: tuple[Step, ...]
    result: Reference
    role: Literal["forward", "grad", "backward"] = "forward"


class NoDerivativeError(TypeError):
    """A step that has no known derivative depends on x."""


@functools.cache  # A pickle then holds a nested activation once, however often it is used.
def to_plain(rule: Rule) -> Any:
    """Users store this. A change to its form needs a new version in passes.py."""
    if isinstance(rule, str):
        return rule
    parameters = tuple((parameter.name, parameter.positive) for parameter in rule.parameters)
    steps = tuple((to_plain(step.rule), step.operands, step.output) for step in rule.steps)
    return rule.name, rule.data, parameters, steps, rule.result, rule.role


def from_plain(plain: Any) -> Rule:
    if isinstance(plain, str):
        return plain
    name, data, parameters, steps, result, role = plain
    return Recording(
        name,
        data,
        tuple(Parameter(key, positive=positive) for key, positive in parameters),
        tuple(Step(from_plain(rule), operands, output) for rule, operands, output in steps),
        result,
        role,
    )

"""One call of one function, described so that any library can make it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

import fastact

from ..._catalogue import FUNCTIONS, KERNELS
from ..reference import Array

Call: TypeAlias = Callable[[], Any]

ROW_FUNCTIONS = ("softmax", "log_softmax", "logsumexp")
ELEMENTWISE = tuple(name for name in FUNCTIONS if not name.startswith("_"))
ONE_INPUT = tuple(name for name in ELEMENTWISE if len(FUNCTIONS[name].data) == 1)
EVERY_FUNCTION = (*ELEMENTWISE, "glu", *ROW_FUNCTIONS, "softmax_cross_entropy")
FLOATS = ("float32", "float64")
HALVES = ("float16", "bfloat16")
_CHANNELS = 256


def public_function(name: str) -> Callable[..., Any]:
    """Return the public function behind a kernel's or a row function's name."""
    if "lu_tanh" in name:
        return functools.partial(getattr(fastact, name.replace("_tanh", "")), approximate="tanh")
    function: Callable[..., Any] = getattr(fastact, name)
    return function


@dataclass(frozen=True)
class Problem:
    """A function by name, its array operands, and its other arguments by keyword."""

    name: str
    operands: tuple[Array, ...]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def x(self) -> Array:
        return self.operands[self.name.endswith("_backward")]

    @property
    def axis(self) -> int:
        return int(self.options.get("axis", -1))

    def call(self, **more: Any) -> Call:
        """Return the call as a user of fastact makes it."""
        return functools.partial(public_function(self.name), *self.operands, **self.options, **more)

    def affine(self) -> tuple[float, tuple[Array, ...]]:
        """Return (scale, offsets), with at most one offset, for logits of scale * x + offset.

        A mask made additive beforehand is the cheapest form for a library that cannot fuse it.
        """
        scale = 1 / self.options.get("temperature", 1.0)
        if not {"where", "bias", "temperature"} & set(self.options):
            return scale, ()
        bias = self.options.get("bias", 0) * scale
        offset = np.where(self.options.get("where", True), bias, -np.inf)
        return scale, (offset.astype(self.x.dtype),)


def ordinary(shape: int | tuple[int, ...], dtype: DTypeLike, seed: int = 0) -> Array:
    """Return normal values of deviation 2."""
    size = int(np.prod(shape))
    # Drawing a gigabyte would take longer than timing it. No branch predictor learns this period.
    values = 2 * np.random.default_rng(seed).standard_normal(min(size, 1_000_003))
    return np.resize(values.astype(dtype), shape).copy()


def within(values: Array, domain: tuple[float, float]) -> Array:
    """Move values of both signs into a function's domain."""
    if domain == (0, 1):
        return np.asarray(fastact.sigmoid(np.clip(values, -5, 5).astype(values.dtype)))  # Not 1.
    low, high = domain
    return np.asarray(np.abs(values) if low == 0 else -np.abs(values) if high == 0 else values)


def required_parameters(name: str) -> dict[str, float]:
    """Return the usual value of each of a kernel's parameters that has no default."""
    return {p.name: p.usual for p in KERNELS[name].parameters if p.default is None}


def elementwise_problem(name: str, size: int, dtype: DTypeLike) -> Problem:
    """Return a kernel on ordinary values. prelu's size is rounded to whole rows of weights."""
    kernel = KERNELS[name]
    weighted = kernel.function.name == "prelu"
    shape = (max(1, size // _CHANNELS), min(size, _CHANNELS)) if weighted else (size,)
    operands: list[Array] = []
    for seed, operand in enumerate(kernel.data):
        values = ordinary(shape, dtype, seed)
        if operand == "targets":
            values = (values > 0).astype(dtype)
        elif operand == "y" and kernel.role == "backward_from_output":
            values = public_function(kernel.function.name)(values)
        elif operand == "b" and kernel.function.name == "logsubexp":
            values = operands[-1] - np.abs(values)
        elif operand != "grad":
            values = within(values, kernel.function.domain)
        operands.append(values)
    if weighted:
        operands.append(np.linspace(0.05, 0.3, shape[-1]).astype(dtype))
        return Problem(name, tuple(operands))
    return Problem(name, tuple(operands), required_parameters(name))


def ordinary_problem(name: str, size: int, dtype: DTypeLike, row: int = 1024) -> Problem:
    """Return any function, or its backward pass, on about `size` ordinary values."""
    if name in KERNELS:
        return elementwise_problem(name, size, dtype)
    x = ordinary((max(1, size // row), min(size, row)), dtype)
    if name.startswith("glu"):
        x = x[:, x.shape[1] % 2 :]
    labels = (np.arange(len(x)) % x.shape[1],) if "cross_entropy" in name else ()
    forward, backward, from_output = name.partition("_backward")
    problem = Problem(forward, (x, *labels), {"axis": -1})
    if not backward:
        return problem
    y = problem.call()()
    operands = (y,) if from_output else problem.operands
    return Problem(name, (ordinary(y.shape, dtype, 1), *operands), problem.options)

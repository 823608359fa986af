"""The graphs of a recording. Derivatives come from dual numbers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._catalogue import KERNELS
from .._formulas import elementary, kernels
from .._formulas.elementary import INF, NAN
from .._formulas.graph import Expr, Format, Graph, constant, equal, select, sqrt, symbol
from .._formulas.piecewise import chain
from .recordings import NoDerivativeError, Recording, Reference


class Dual(NamedTuple):
    """A value and its derivative, which is None where it is known to be 0."""

    value: Expr
    tangent: Expr | None = None


def _holds(condition: Expr) -> Expr:
    return ~equal(condition, 0)


def _is_whole(x: Expr) -> Expr:
    size, limit = abs(x), 2.0**x.fmt.mantissa
    return equal((size + limit) - limit, size) | (size >= limit)


def _power(x: Expr, p: Expr) -> Expr:
    size = select(equal(p, 0) | equal(abs(x), 1), 1, elementary.exp(p * elementary.log(abs(x))))
    signed = select(_is_whole(p), select(_is_whole(p * 0.5), size, -size), NAN)
    return select(x < 0, signed, size)


#: Each returns the value, and then its derivative by each operand.
_SMOOTH: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda a, b: (a + b, 1, 1),
    "subtract": lambda a, b: (a - b, 1, -1),
    "multiply": lambda a, b: (a * b, b, a),
    "divide": lambda a, b: (y := a / b, 1 / b, -y / b),
    "power": lambda x, p: (
        y := _power(x, p),
        chain(_power(x, p - 1), p),
        chain(elementary.log(x), y),
    ),
    "positive": lambda x: (x, 1),
    "negative": lambda x: (-x, -1),
    "square": lambda x: (x * x, x + x),
    "absolute": lambda x: (abs(x), select(x > 0, 1, select(x < 0, -1, x))),
    "sqrt": lambda x: (y := sqrt(x), 0.5 / y),
    "exp": lambda x: (y := elementary.exp(x), y),
    "expm1": lambda x: (elementary.expm1(x), elementary.exp(x)),
    "log": lambda x: (elementary.log(x), 1 / x),
    "log1p": lambda x: (elementary.log1p(x), 1 / (x + 1)),
}

#: A condition is 1 or 0, so that it can be a factor too. LLVM turns it back into a mask.
_CONDITIONS: dict[str, Callable[..., Expr]] = {
    "less": lambda a, b: a < b,
    "less_equal": lambda a, b: a <= b,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "equal": equal,
    "not_equal": lambda a, b: ~equal(a, b),
    "bitwise_and": lambda a, b: _holds(a) & _holds(b),
    "bitwise_or": lambda a, b: _holds(a) | _holds(b),
    "bitwise_xor": lambda a, b: _holds(a) ^ _holds(b),
    "invert": lambda a: equal(a, 0),
}

#: Each takes (a, b, ...), and returns where the result is a, and where the two tie.
_CHOICES: dict[str, Callable[..., tuple[Expr, Expr | None]]] = {
    "where": lambda a, b, condition: (_holds(condition), None),
    "minimum": lambda a, b: ((a < b) | ~equal(a, a), equal(a, b)),
    "maximum": lambda a, b: ((a > b) | ~equal(a, a), equal(a, b)),
}

#: All but `where` have the name of NumPy's ufunc.
PRIMITIVES = frozenset({*_SMOOTH, *_CONDITIONS, *_CHOICES})


def _total(terms: Sequence[Expr]) -> Expr | None:
    return functools.reduce(Expr.__add__, terms) if terms else None


def _primitive(name: str, operands: Sequence[Dual]) -> Dual:
    values = [operand.value for operand in operands]
    if name in _CONDITIONS:
        return Dual(select(_CONDITIONS[name](*values), 1, 0))
    if name in _SMOOTH:
        value, *slopes = _SMOOTH[name](*values)
        pairs = zip(slopes, (operand.tangent for operand in operands), strict=True)
        terms = [chain(constant(slope, value.fmt), t) for slope, t in pairs if t is not None]
        return Dual(value, _total(terms))
    first, tie = _CHOICES[name](*values)
    value, tangents = select(first, *values[:2]), [operand.tangent for operand in operands[:2]]
    if tangents == [None, None]:
        return Dual(value)
    # The side that is not taken may be NaN. A tie is shared, as in PyTorch.
    a, b = (constant(0, value.fmt) if tangent is None else tangent for tangent in tangents)
    taken = select(first, a, b)
    return Dual(value, taken if tie is None else select(tie, (a + b) * 0.5, taken))


def _builtin(name: str, output: int, operands: Sequence[Dual]) -> Dual:
    kernel = KERNELS["prelu" if name == "leaky_relu" else name]  # It derives by the slope too.
    values = [operand.value for operand in operands]
    for k, parameter in enumerate(kernel.parameters, len(kernel.data)):
        if parameter.positive:
            values[k] = select((values[k] > 0) & (values[k] < INF), values[k], NAN)
    terms = []
    for k, (_, tangent) in enumerate(operands):
        if tangent is None:
            continue
        if kernel.role != "forward" or k >= kernel.function.differentiable:
            names = (*kernel.data, *(parameter.name for parameter in kernel.parameters))
            raise NoDerivativeError(f"fastact has no derivative of {name} by its {names[k]}")
        term = kernels.evaluate(f"{kernel.name}_backward", tangent, *values)[k]
        terms.append(select(equal(tangent, 0), 0, term))
    return Dual(kernels.evaluate(name, *values)[output], _total(terms))


def _forward(recording: Recording, inputs: Sequence[Dual]) -> Dual:
    known, fmt = list(inputs), inputs[0].value.fmt

    def fetch(at: Reference) -> Dual:
        return known[at] if isinstance(at, int) else Dual(constant(float.fromhex(at), fmt))

    for rule, references, output in recording.steps:
        operands = [fetch(at) for at in references]
        if isinstance(rule, Recording):
            known.append(_evaluate(rule, operands)[output])
        elif rule in PRIMITIVES:
            known.append(_primitive(rule, operands))
        else:
            known.append(_builtin(rule, output, operands))
    return fetch(recording.result)


def _slope(recording: Recording, values: Sequence[Expr], by: int) -> Expr:
    x = values[by]
    seeded = [Dual(v, constant(1, x.fmt) if k == by else None) for k, v in enumerate(values)]
    tangent = _forward(recording, seeded).tangent
    return select(equal(x, x), 0 if tangent is None else tangent, NAN)


def _evaluate(recording: Recording, inputs: Sequence[Dual]) -> list[Dual]:
    if recording.role == "forward":
        return [_forward(recording, inputs)]
    if any(given.tangent is not None for given in inputs):
        raise NoDerivativeError(f"fastact has no derivative of {recording.name}.{recording.role}")
    values = [given.value for given in inputs]
    if recording.role == "grad":
        return [Dual(_slope(recording, values, 0))]
    grad, *values = values
    return [Dual(chain(grad, _slope(recording, values, by))) for by in range(len(recording.data))]


def trace(recording: Recording, fmt: Format) -> Graph:
    count = (recording.role == "backward") + len(recording.data) + len(recording.parameters)
    inputs = [symbol(fmt) for _ in range(count)]
    return Graph(inputs, [y.value for y in _evaluate(recording, [Dual(x) for x in inputs])])

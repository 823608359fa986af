"""The graphs of a recording. Derivatives come from dual numbers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._catalogue import KERNELS
from .._formulas import elementary, kernels
from .._formulas.elementary import INF, NAN
from .._formulas.graph import Expr, Format, Graph, constant, equal, select, sqrt, symbol
from .recordings import NoDerivativeError, Recording, Reference
from .slopes import Slope

#: Constant whole powers up to this are multiplied out.
_SMALL_POWER = 64


class Dual(NamedTuple):
    """A value and its derivative, which is None where it is known to be 0."""

    value: Expr
    tangent: Slope | None = None


def _holds(condition: Expr) -> Expr:
    return ~equal(condition, 0)


def _is_whole(x: Expr) -> Expr:
    size, limit = abs(x), 2.0**x.fmt.mantissa
    return equal((size + limit) - limit, size) | (size >= limit)


def _any_power(x: Expr, p: Expr) -> Expr:
    size = select(equal(p, 0) | equal(abs(x), 1), 1, elementary.exp(p * elementary.log(abs(x))))
    signed = select(_is_whole(p), select(_is_whole(p * 0.5), size, -size), NAN)
    return select(x < 0, signed, size)


def _whole_power(x: Expr, n: int) -> Expr:
    if n < 2:
        return x if n else constant(1, x.fmt)
    root = _whole_power(x, n // 2)
    return root * root * x if n % 2 else root * root


def _is_moderate(x: Expr) -> bool:
    """Whether it is a constant whose reciprocal is far from the ends of the range."""
    return x.op == "const" and 2.0**-20 <= abs(x.value) <= 2.0**20


def _ratio(a: Expr | float, b: Expr) -> Slope:
    return Slope(constant(a, b.fmt)) / Slope(b)


def _product(a: Expr, b: Slope) -> Slope:
    """It is 0 where a is, whatever b is."""
    return (Slope(a) * b).zeroed(equal(a, 0))


def _power(x: Expr, p: Expr) -> tuple[Expr, Slope, Slope]:
    """x^(p-1) may be out of range where x^p is not, and the other way round."""
    n = p.value if p.op == "const" else NAN
    if n == 0.5:
        y = sqrt(x)
        lowered = _ratio(1, y)
    elif not (abs(n) <= _SMALL_POWER and n == int(n)):
        y = _any_power(x, p)
        normal = (
            (abs(y) >= 2.0 ** (1 - x.fmt.bias)) & (abs(y) < INF) & (abs(x) > 0) & (abs(x) < INF)
        )
        lowered = _ratio(y, x).where(normal, Slope(_any_power(x, p - 1)))
    elif n < 0:
        y = 1 / _whole_power(x, -int(n))
        lowered = _ratio(y, x)
    else:
        y, lowered = _whole_power(x, int(n)), Slope(_whole_power(x, int(n) - 1))
    return y, _product(p, lowered), _product(y, Slope(elementary.log(x)).widened())


#: Each returns the value, and then its derivative by each operand.
_SMOOTH: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda a, b: (a + b, 1, 1),
    "subtract": lambda a, b: (a - b, 1, -1),
    "multiply": lambda a, b: (a * b, b, a),
    "divide": lambda a, b: (
        a / b,
        Slope(1 / b) if _is_moderate(b) else _ratio(1, b),
        -_ratio(a, b) / Slope(b),
    ),
    "power": _power,
    "positive": lambda x: (x, 1),
    "negative": lambda x: (-x, -1),
    "square": lambda x: (x * x, x + x),
    "absolute": lambda x: (abs(x), select(x > 0, 1, select(x < 0, -1, x))),
    "sqrt": lambda x: (y := sqrt(x), _ratio(0.5, y)),
    "exp": lambda x: (y := elementary.exp(x), Slope(y).widened()),
    "expm1": lambda x: (elementary.expm1(x), Slope(elementary.exp(x)).widened()),
    "log": lambda x: (elementary.log(x), _ratio(1, x)),
    "log1p": lambda x: (elementary.log1p(x), _ratio(1, x + 1)),
}

#: Those that can be finite on an infinite operand.
_SATURATING = ("divide", "power", "exp", "expm1")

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


def _term(slope: Slope | Expr | int, tangent: Slope) -> Slope:
    """One operand's share of a step's derivative. It is 0 where the operand is flat."""
    if isinstance(slope, int):  # 1 or -1.
        return tangent if slope > 0 else -tangent
    return ((slope if isinstance(slope, Slope) else Slope(slope)) * tangent).zeroed(tangent.is_zero)


def _unless_saturated(term: Slope, operand: Expr, result: Expr) -> Slope:
    """A step that is finite on an infinite operand is flat, however steep the operand is."""
    return term.zeroed(equal(select(abs(result) < INF, abs(operand), 0), INF))


def _total(terms: Sequence[Slope]) -> Slope | None:
    return functools.reduce(Slope.__add__, terms) if terms else None


def _primitive(name: str, operands: Sequence[Dual]) -> Dual:
    values = [operand.value for operand in operands]
    if name in _CONDITIONS:
        return Dual(select(_CONDITIONS[name](*values), 1, 0))
    if name in _SMOOTH:
        value, *slopes = _SMOOTH[name](*values)
        terms = []
        for slope, (operand, tangent) in zip(slopes, operands, strict=True):
            if tangent is not None:
                terms.append(_term(slope, tangent))
                if name in _SATURATING and terms[-1].exponent is not None:
                    terms[-1] = _unless_saturated(terms[-1], operand, value)
        return Dual(value, _total(terms))
    first, tie = _CHOICES[name](*values)
    value, tangents = select(first, *values[:2]), [operand.tangent for operand in operands[:2]]
    if tangents == [None, None]:
        return Dual(value)
    # The side that is not taken may be NaN. A tie is shared, as in PyTorch.
    zero, half = (Slope(constant(number, value.fmt)) for number in (0, 0.5))
    a, b = (tangent or zero for tangent in tangents)
    taken = a.where(first, b)
    return Dual(value, taken if tie is None else ((a + b) * half).where(tie, taken))


def _builtin(name: str, output: int, operands: Sequence[Dual]) -> Dual:
    kernel = KERNELS["prelu" if name == "leaky_relu" else name]  # It derives by the slope too.
    values = [operand.value for operand in operands]
    for k, parameter in enumerate(kernel.parameters, len(kernel.data)):
        if parameter.positive:
            enough = values[k] >= 0 if parameter.or_zero else values[k] > 0
            values[k] = select(enough & (values[k] < INF), values[k], NAN)
    value, terms = kernels.evaluate(name, *values)[output], []
    for k, (_, tangent) in enumerate(operands):
        if tangent is None:
            continue
        if kernel.role != "forward" or k >= kernel.function.differentiable:
            names = (*kernel.data, *(parameter.name for parameter in kernel.parameters))
            raise NoDerivativeError(f"fastact has no derivative of {name} by its {names[k]}")
        slope = kernels.evaluate(f"{kernel.name}_backward", constant(1, value.fmt), *values)[k]
        terms.append(_term(slope, tangent).zeroed(equal(slope, 0)))
    return Dual(value, _total(terms))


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


def _gradient(recording: Recording, values: Sequence[Expr], by: int, grad: Expr | None) -> Dual:
    """The derivative by one input, times `grad` if there is one."""
    x = values[by]
    zero, one = (Slope(constant(number, x.fmt)) for number in (0, 1))

    def derive(seed: Slope) -> Slope:
        seeded = [Dual(v, seed if k == by else None) for k, v in enumerate(values)]
        return _forward(recording, seeded).tangent or zero

    # Wide slopes cost a check. They are for a formula with a quotient, a root, an exponential or a
    # logarithm, and then from its start, since such a step may undo any range before it.
    slope = derive(one)
    if slope.exponent is not None:
        slope = derive(one.widened())
    if grad is not None:
        slope = (slope * Slope(grad)).zeroed(slope.is_zero)
    return Dual(select(equal(x, x), slope.rounded(), NAN))


def _evaluate(recording: Recording, inputs: Sequence[Dual]) -> list[Dual]:
    if recording.role == "forward":
        return [_forward(recording, inputs)]
    if any(given.tangent is not None for given in inputs):
        raise NoDerivativeError(f"fastact has no derivative of {recording.name}.{recording.role}")
    values = [given.value for given in inputs]
    if recording.role == "grad":
        return [_gradient(recording, values, 0, None)]
    grad, *values = values
    return [_gradient(recording, values, by, grad) for by in range(len(recording.data))]


def trace(recording: Recording, fmt: Format) -> Graph:
    count = (recording.role == "backward") + len(recording.data) + len(recording.parameters)
    inputs = [symbol(fmt) for _ in range(count)]
    return Graph(inputs, [y.value for y in _evaluate(recording, [Dual(x) for x in inputs])])

"""One graph for a wide derivative and for the plain one, and the check that picks between them."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from .._formulas.graph import Expr, bits, constant, maximum, minimum, real, schedule, select_rarely


def two_ways(plain: Expr, wide: Expr, role: Literal["factor", "step"] = "step") -> Expr:
    """Digits that differ by the way. A factor is a plain number that enters the chain here."""
    return Expr("two ways", "real", plain.fmt, (plain, wide), role)


class _Chain(NamedTuple):
    """A number that is 0, or at least 2^-(length * k + octaves) short of cancellation.

    That holds if each multiplier is 0 or at least 2^-k, and each divisor at most 2^k.
    """

    length: int
    octaves: float
    multipliers: frozenset[Expr] = frozenset()
    divisors: frozenset[Expr] = frozenset()
    #: Whether it has a product or a quotient in it, which may underflow.
    rounds: bool = False


def _one_way(result: Expr, way: int) -> dict[Expr, Expr]:
    """Return what each node becomes. Those that are the same both ways stay as they are."""
    made: dict[Expr, Expr] = {}
    for node in schedule([result]):
        args = tuple(made[arg] for arg in node.args)
        if node.op == "two ways":
            made[node] = args[way]
        elif args == node.args:
            made[node] = node
        else:
            made[node] = Expr(node.op, node.kind, node.fmt, args, node.value)
    return made


def _factor(x: Expr) -> _Chain:
    if x.op == "const" and math.isfinite(x.value):
        return _Chain(0, abs(math.log2(abs(x.value) or 1)))
    return _Chain(1, 0, frozenset([x]))


def _step(op: str, a: _Chain, b: _Chain) -> _Chain:
    if op == "div":  # No derivative is a divisor, so it is one factor.
        b = b._replace(multipliers=frozenset(), divisors=b.multipliers)
    scales = op in ("mul", "div")
    return _Chain(
        a.length + b.length if scales else max(a.length, b.length),
        a.octaves + b.octaves if scales else max(a.octaves, b.octaves),
        a.multipliers | b.multipliers,
        a.divisors | b.divisors,
        scales or a.rounds or b.rounds,
    )


def _fragile(digits: Expr, plain: dict[Expr, Expr]) -> list[_Chain]:
    """Return the steps whose underflow would matter: those that a later step may scale up."""
    chains: dict[Expr, _Chain] = {}
    scaled = []
    for node in schedule([digits]):
        known = [chains[arg] for arg in node.args if arg in chains]
        if node.value == "factor":
            chains[node] = _factor(plain[node])
            scaled += known
        elif len(known) == 2:
            chains[node] = _step(node.op, *known)
            scaled += known if node.op in ("mul", "div") else []
        elif known and node.op in ("neg", "select", "two ways"):
            chains[node] = known[0]
    return [chain for chain in scaled if chain.rounds]


def _sizes(groups: Iterable[frozenset[Expr]]) -> list[Expr]:
    return [abs(x) for x in sorted(frozenset().union(*groups), key=lambda x: x.serial)]


def plainly_if_possible(digits: Expr, result: Expr) -> Expr:
    """Return the plain way's `digits`, or the wide way's `result` where those may be wrong.

    An overflow, or a 0 times infinity, shows in them. An underflow is ruled out by the factors.
    """
    plain, wide = _one_way(digits, 0), _one_way(result, 1)[result]
    chains, room = _fragile(digits, plain), digits.fmt.bias - 2
    reach = min(((room - c.octaves) // max(c.length, 1) for c in chains), default=room)
    if reach < 0:
        return wide
    largest = least = constant(1, digits.fmt)
    for size in _sizes(chain.divisors for chain in chains):
        largest = maximum(size, largest)
    for size in _sizes(chain.multipliers for chain in chains):
        least = minimum(real(bits(size) - 1), least)  # This makes a 0 into a NaN, which is lost.
    safe = (largest <= 2.0**reach) & (least >= 2.0**-reach) & (abs(plain[digits]) < math.inf)
    return select_rarely(~safe, wide, plain[digits] + 0)  # A flat piece is +0.

"""What the backward passes share: products that neither overflow nor underflow on the way."""

from typing import NamedTuple

from ..elementary import clamp, headroom, power_of_two, tiny_product
from ..graph import Expr, Format, bits, constant, equal, minimum, real, select
from .frames import exponent_of, one_term
from .program import Conclusion, Program, Row, shrink_for
from .shares import TOTAL, Inverse, inverse_of
from .sums import Sum


def beside_terms(fmt: Format) -> int:
    """The limit of a gradient that is multiplied by terms and then summed."""
    return fmt.bias - headroom(fmt) - fmt.pick(31, 47)


def alone(fmt: Format) -> int:
    """The limit of a gradient that is summed as it is."""
    return fmt.bias - fmt.pick(35, 51)


class Regrowth(NamedTuple):
    """What undoes the shrinking of `grad` and multiplies by scale / T: early times late."""

    early: Expr
    late: Expr
    #: No bit is set if the row's `grad` is 0. Then so is its gradient, whatever the row holds.
    alive: Expr

    def settle(self, value: Expr) -> Expr:
        return real(bits(value) & bits(self.alive))

    def of(self, value: Expr) -> Expr:
        return self.settle(value * self.early * self.late)


def regrowth(row: Row, shrink: Expr, size: Expr) -> Regrowth:
    fmt, heat = size.fmt, row.heat
    octaves = minimum(exponent_of(row.scale), fmt.bias - 1)
    exponent, room = octaves - (heat.exponent + exponent_of(shrink)), fmt.bias - headroom(fmt) - 4
    # A small factor comes late as far as it can, or a small share would underflow before its grad.
    head = clamp(exponent - clamp(exponent, -room, 0), -room, room)
    late = power_of_two(clamp(exponent - head, -fmt.bias, fmt.bias))
    alive = select(equal(size, 0), 0, real(constant(-1, fmt, "bits")))
    return Regrowth(
        heat.cooling * (row.scale * power_of_two(-octaves)) * power_of_two(head), late, alive
    )


def lift(lifted: Expr, usual: Expr | float, small: Expr | float) -> tuple[Expr, Expr]:
    """From a share times 2^headroom, return it as (a normal number, `usual` or `small`).

    `small` is for a share that stays lifted, and is applied after the gradient, which may be large
    enough to need those digits.
    """
    low = abs(lifted) < 1
    return lifted * select(low, 1, 1 / one_term(lifted.fmt)), select(low, small, usual)


class Weighing(NamedTuple):
    """Takes a term and a shrunk amount to amount * (term / total) * (scale / T)."""

    inverse: Inverse
    regrowth: Regrowth
    lowered: Expr

    def of(self, term: Expr, amount: Expr, flat: bool = False) -> Expr:
        """If `flat`, a term of 0 gives 0 whatever the amount."""
        share, late = lift(self.inverse.share(term), self.regrowth.late, self.lowered)
        product = select(equal(share, 0), 0, share * amount) if flat else share * amount
        return self.regrowth.settle(tiny_product(product, late))


def weighing(inverse: Inverse, regrown: Regrowth) -> Weighing:
    one = one_term(inverse.high.fmt)
    return Weighing(inverse.times(regrown.early * one), regrown, regrown.late * (1 / one))


class Spread(NamedTuple):
    """One gradient for the row, spread over its entries by their shares."""

    weighing: Weighing
    amount: Expr


def spread(row: Row, inverse: Inverse) -> Spread:
    grad = row.row_grad
    shrink = shrink_for(row.heat, grad, alone(grad.fmt))
    return Spread(weighing(inverse, regrowth(row, shrink, grad)), grad * shrink)


def spread_over(state: Spread, term: Expr, w: Expr) -> Expr:
    return state.weighing.of(term, state.amount, flat=True)


def _by_shares(row: Row, total: Sum) -> Conclusion:
    """Where the sum is 0, so is the gradient."""
    inverse = inverse_of(row, total)
    high = select(equal(total.high, 0), 0, inverse.high)
    return Conclusion(spread(row, inverse._replace(high=high)))


#: The gradient of log Σ e^z.
BY_SHARES = Program(TOTAL, _by_shares, spread_over, keeps_terms=True)

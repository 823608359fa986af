"""The numbers of the chain rule. A wide one has its own exponent, and so is never out of range.

Scaling by powers of two is exact, so within the plain range both kinds round alike. Wide
steps are dear, so a wide number is also worked out plainly, and that serves wherever it can.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._formulas.elementary import clamp, exponent_field, power_of_two, rounder, tiny_product
from .._formulas.graph import Expr, bits, constant, equal, fma, maximum, real, select
from .two_ways import plainly_if_possible, two_ways

#: The exponent of 0 in a sum. It is below all others.
_LEAST = -(2.0**20)
#: Each operation may move the digits away from 1. After this many they are brought back.
_OLDEST = 8


@dataclass(frozen=True)
class Slope:
    """digits * 2^exponent. Zero, infinity and NaN are in the digits.

    A plain number has no exponent. An operation on a wide one is wide, and so is a quotient.
    """

    digits: Expr
    exponent: Expr | None = None
    age: int = 0

    def _parts(self) -> tuple[Expr, Expr]:
        if self.exponent is not None:
            return self.digits, self.exponent
        fmt = self.digits.fmt
        power = real(bits(self.digits) & ((2 * fmt.bias + 1) << fmt.mantissa))
        field = bits(clamp(power, 2.0 ** (1 - fmt.bias), 2.0 ** (fmt.bias - 1)))
        inverse = real(constant(2 * fmt.bias << fmt.mantissa, fmt, "bits") - field)
        return two_ways(self.digits, self.digits * inverse, "factor"), exponent_field(field)

    def widened(self) -> Slope:
        return Slope(*self._parts(), self.age)

    def rounded(self) -> Expr:
        """Return it as a plain number."""
        if self.exponent is None:
            return self.digits
        fmt = self.digits.fmt
        exponent = clamp(self.exponent, 2 - 2 * fmt.bias, 2 * fmt.bias - 2)
        half = fma(exponent, 0.5, rounder(fmt)) - rounder(fmt)
        wide = tiny_product(self.digits * power_of_two(half), power_of_two(exponent - half))
        return plainly_if_possible(self.digits, wide)

    @property
    def is_zero(self) -> Expr:
        return equal(self.digits, 0)

    def zeroed(self, mask: Expr) -> Slope:
        """The mask must only hold where the digits are 0 anyway, or not finite."""
        digits = select(mask, 0, self.digits)
        if self.exponent is None:
            return Slope(digits)
        return Slope(two_ways(self.digits, digits), self.exponent, self.age)

    def where(self, mask: Expr, other: Slope) -> Slope:
        """This where the mask holds, else the other."""
        if self.exponent is other.exponent is None:
            return Slope(select(mask, self.digits, other.digits))
        (a, i), (b, j) = self._parts(), other._parts()
        return Slope(select(mask, a, b), select(mask, i, j), max(self.age, other.age))

    def __neg__(self) -> Slope:
        return Slope(-self.digits, self.exponent, self.age)

    def __mul__(self, other: Slope) -> Slope:
        if self.exponent is other.exponent is None:
            return Slope(self.digits * other.digits)
        (a, i), (b, j) = self._parts(), other._parts()
        return _wide(a * b, i + j, self.age + other.age)

    def __truediv__(self, other: Slope) -> Slope:
        (a, i), (b, j) = self._parts(), other._parts()
        return _wide(a / b, i - j, self.age + other.age)

    def __add__(self, other: Slope) -> Slope:
        if self.exponent is other.exponent is None:
            return Slope(self.digits + other.digits)
        (a, i), (b, j) = self._parts(), other._parts()
        i, j = select(self.is_zero, _LEAST, i), select(other.is_zero, _LEAST, j)
        top, least = maximum(i, j), 1 - a.fmt.bias
        a = two_ways(a, a * power_of_two(maximum(i - top, least)))
        b = two_ways(b, b * power_of_two(maximum(j - top, least)))
        return _wide(a + b, top, max(self.age, other.age))


def _wide(digits: Expr, exponent: Expr, age: int) -> Slope:
    if age < _OLDEST:
        return Slope(digits, exponent, age + 1)
    digits, more = Slope(digits)._parts()
    return Slope(digits, exponent + more)

"""The exponentials of a row, and the frame that keeps them in range.

A term is e^(z/T) times a power of two that brings the largest near 2^headroom, so that many
underflowing terms still count. The usual e^((z - peak) / T) would cost tens of ULP in a small
probability, because the subtraction and the division round. Here z itself is reduced, by eighths
of T ln 2, and T is folded into the polynomial.

Each piece of a row has the frame that its own survey gives. Frames differ by exact powers of two,
unless the peak is so large that a multiple of `reach` has to be taken off first.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .. import coefficients
from ..elementary import INF, clamp, exponent_field, headroom, power_of_two
from ..graph import Expr, Format, bits, constant, equal, fma, lookup, maximum, minimum, real, select


def one_term(fmt: Format) -> float:
    """What the largest term is near."""
    return 2.0 ** headroom(fmt)


def exponent_of(x: Expr) -> Expr:
    """The exponent of |x|, and -bias for 0 and the subnormals."""
    return exponent_field(bits(abs(x)))


class Heat(NamedTuple):
    """What follows from the temperature T. It is worked out once for rows that share one."""

    temperature: Expr
    #: T = 2^exponent / cooling, with a cooling in (1/2, 1].
    exponent: Expr
    cooling: Expr
    #: A power of two that makes an extreme T moderate. The rest is for T times this.
    moderator: Expr
    #: The largest |z| that can be reduced, and the same without any shifting.
    reach: Expr
    plain_reach: Expr
    #: 1 / (T ln 2), and -T ln 2 in two parts.
    per_octave: Expr
    octave_high: Expr
    octave_low: Expr
    #: e^(r/T) = 1 + r p(r).
    polynomial: tuple[Expr, ...]


def heat_of(temperature: Expr) -> Heat:
    fmt = temperature.fmt
    lift = select(temperature < 1, headroom(fmt), 0)  # Brings a subnormal into the normal range.
    lifted = temperature * power_of_two(lift)
    exponent = exponent_of(lifted) - lift
    mantissa = real((bits(lifted) & (2**fmt.mantissa - 1)) | bits(constant(1, fmt)))
    limit = fmt.bias - 1
    moderator = power_of_two(select(abs(exponent) > 30, clamp(-exponent, -limit, limit), 0))
    moderate = temperature * moderator
    inverse, (high, low) = 1 / moderate, coefficients.LN2[fmt.bits]
    octave = moderate * -high
    reach = power_of_two(exponent_of(moderate) + fmt.pick(12, 36))
    powers = [inverse]
    while len(powers) < len(coefficients.EXP_NARROW[fmt.bits]):
        powers.append(powers[-1] * inverse)
    return Heat(
        temperature=temperature,
        exponent=exponent,
        cooling=1 / mantissa,
        moderator=moderator,
        reach=reach,
        plain_reach=select(equal(moderator, 1), reach, 0),
        per_octave=-1 / octave,
        octave_high=octave,
        octave_low=fma(moderate, -low, fma(moderate, -high, -octave)),
        polynomial=tuple(map(Expr.__mul__, powers, coefficients.EXP_NARROW[fmt.bits])),
    )


class Survey(NamedTuple):
    """What has to be known about some entries before they are summed."""

    #: The largest z. It is never NaN; in a row with a NaN it may miss other entries too.
    peak: Expr
    #: The largest |grad|, and infinity for a NaN.
    size: Expr
    #: Its bits are 0 if `where` drops every entry.
    kept: Expr

    def fold(self, other: "Survey") -> "Survey":
        kept = real(bits(self.kept) | bits(other.kept))
        return Survey(maximum(other.peak, self.peak), maximum(other.size, self.size), kept)

    @property
    def emptied(self) -> Expr:
        return equal(bits(self.kept), 0)


class Frame(NamedTuple):
    """A term is e^((z - origin) / T) times 2^(headroom - octaves)."""

    origin: Expr
    octaves: Expr
    #: Adding this rounds to eighths, and leaves the term's exponent and eighth in the low bits.
    magic: Expr
    #: Where a term is exactly 0.
    floor: Expr
    #: A power of two by which `grad` is multiplied, so that its sums cannot overflow.
    shrink: Expr
    #: The peak, once it has been shifted.
    level: Expr


def _eighths(fmt: Format) -> float:
    return 1.5 * 2.0 ** (fmt.mantissa - 3)


def frame_at(heat: Heat, origin: Expr, level: Expr, shrink: Expr) -> Frame:
    fmt = level.fmt
    whole, depth = 1.5 * 2.0**fmt.mantissa, fmt.bias + headroom(fmt)
    octaves = fma(level, heat.per_octave, whole) - whole
    below = depth - octaves
    return Frame(origin, octaves, below + _eighths(fmt), below * heat.octave_high, shrink, level)


def frame_of(heat: Heat, peak: Expr, shrink: Expr) -> Frame:
    """The origin is the peak, cut to a multiple of the reach, so that subtracting it is exact."""
    fmt = peak.fmt
    size, rounder = abs(peak) * heat.moderator, heat.reach * 2.0**fmt.mantissa
    nearest = (size + rounder) - rounder
    cut = select(nearest > size, nearest - heat.reach, nearest) / heat.moderator
    origin = select(size < rounder, select(peak < 0, 0 - cut, cut), select(peak > -INF, peak, 0))
    return frame_at(heat, origin, select(size < INF, (peak - origin) * heat.moderator, 0), shrink)


def shift(heat: Heat, frame: Frame, z: Expr) -> Expr:
    """What takes the place of z in `term`. It is z, unless the peak or T is extreme."""
    return select(equal(z, INF), 0, (z - frame.origin) * heat.moderator)


def _patterns(fmt: Format, values: Sequence[float]) -> list[int]:
    return [int(pattern) for pattern in np.array(values, fmt.dtype).view(f"i{fmt.bits // 8}")]


def _table(fmt: Format, less: int) -> list[int]:
    """The mantissas of 2^(j/8), each less j times `less`."""
    patterns = _patterns(fmt, coefficients.EIGHTHS[fmt.bits])
    return [pattern % 2**fmt.mantissa - j * less for j, pattern in enumerate(patterns)]


def remainder(heat: Heat, z: Expr, n: Expr) -> Expr:
    """z - n T ln 2."""
    return fma(n, heat.octave_low, fma(n, heat.octave_high, z))


def _reduce(heat: Heat, z: Expr, magic: Expr) -> tuple[Expr, Expr]:
    """Return (the bits of n + magic, q), with e^(z/T) = 2^n (1 + q) and n in eighths."""
    rounded = fma(z, heat.per_octave, magic)
    n = rounded - magic
    r = remainder(heat, z, n)
    p = heat.polynomial[-1]
    for coefficient in heat.polynomial[-2::-1]:
        p = fma(p, r, coefficient)
    return bits(rounded), p * r


def _power(fmt: Format, rounded: Expr) -> Expr:
    """2^n. The table lacks the eighth's bits, so one shift brings in the exponent."""
    place = fmt.mantissa - 3
    return real(lookup(_table(fmt, 1 << place), rounded) + (rounded << place))


def term(heat: Heat, frame: Frame, z: Expr) -> Expr:
    """For a shifted z."""
    rounded, q = _reduce(heat, maximum(frame.floor, z), frame.magic)
    power = _power(z.fmt, rounded)
    return fma(power, q, power)


def term_error(heat: Heat, frame: Frame, z: Expr) -> Expr:
    """What `term` loses in rounding its table and its last step."""
    rounded, q = _reduce(heat, maximum(frame.floor, z), frame.magic)
    power = _power(z.fmt, rounded)
    eighths = enumerate(coefficients.EIGHTHS[z.fmt.bits])
    relative = [float(2**j / Fraction(entry) ** 8 - 1) / 8 for j, entry in eighths]
    last = fma(power, q, power - fma(power, q, power))
    return fma(power, real(lookup(_patterns(z.fmt, relative), rounded)), last)


def _wide_exp(heat: Heat, z: Expr) -> tuple[Expr, Expr]:
    """Return (m, n) with e^(z/T) = m 2^n, for a shifted z of at most a few times the reach."""
    fmt = z.fmt
    magic = constant(_eighths(fmt), fmt)
    rounded, q = _reduce(heat, z, magic)
    power = real(lookup(_table(fmt, 0), rounded) | bits(constant(1, fmt)))
    return fma(power, q, power), real(rounded & -8) - magic


class Ratio(NamedTuple):
    """Takes a piece's terms into the whole row's frame: mantissa 2^exponent, or both factors."""

    mantissa: Expr
    exponent: Expr
    first: Expr
    second: Expr
    #: The same for `grad`.
    shrink: Expr
    #: How far the whole row's level is above the piece's.
    rise: Expr

    def of(self, terms: Expr) -> Expr:
        return terms * self.first * self.second


def ratio_of(heat: Heat, piece: Frame, whole: Frame) -> Ratio:
    bias = piece.origin.fmt.bias
    apart = select(equal(piece.origin, whole.origin), 0, piece.origin - whole.origin)
    mantissa, exponent = _wide_exp(heat, clamp(apart * heat.moderator, heat.reach * -4, 0.0))
    exponent = exponent + (piece.octaves - whole.octaves)
    head = clamp(exponent, 2 - bias, 2)  # Only a piece with no terms can be far above the whole.
    tail = maximum(-bias, minimum(0, exponent - head))
    first = mantissa * power_of_two(head)
    rise = (whole.level - piece.level) - apart * heat.moderator
    return Ratio(mantissa, exponent, first, power_of_two(tail), whole.shrink / piece.shrink, rise)

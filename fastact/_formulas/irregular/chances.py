"""The sampler's weights, and the bins of the histogram in which it finds a cut."""

from ..elementary import INF, LN2, reduce
from ..graph import Expr, equal, fma, maximum, minimum, select
from .terms import power


def _half_gap(z: Expr, peak: Expr) -> Expr:
    """(peak - z) / 2, which cannot overflow."""
    return select(equal(z, peak), 0, fma(z, -0.5, peak * 0.5))


def bin_of(z: Expr, peak: Expr, density: Expr, last: Expr) -> Expr:
    """Its lowest bits are an integer up to `last` that never grows with z. `density` is finite."""
    return minimum(_half_gap(z, peak) * density, last) + 2.0**z.fmt.mantissa


def weight(z: Expr, peak: Expr, temperature: Expr, unit: Expr) -> Expr:
    """unit * e^((z - peak) / temperature), or 0 where it is too small for any draw to reach."""
    # Neither of these factors overflows, and both are the same for the whole row.
    lift = select(temperature < 2.0**-60, 2.0**60, 1)
    exponent, lowest = _half_gap(z, peak) * lift * (-2 / (temperature * lift)), -120 * LN2
    return select(exponent < lowest, 0, power(reduce(exponent)) * unit)


def kept(z: Expr, own: Expr, cut: Expr) -> tuple[Expr]:
    return (minimum(own, select(z < cut, 0, INF)),)  # A plain select becomes a slow masked store.


def larger_or_nan(a: Expr, b: Expr) -> tuple[Expr]:
    return (select(equal(b, b), maximum(b, a), b),)


def smaller(a: Expr, b: Expr) -> tuple[Expr]:
    return (minimum(b, a),)

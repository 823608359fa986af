"""Softmax and its relatives, as formulas for one entry and for one row.

An entry's formula takes the row's state, the entry z and its partner w (a gradient or a weight).
It returns the terms to be reduced, and then the value to be stored, if any. A row's formula takes
the state and the totals, and returns what it adds to the state. programs.py strings them together.

A term is e^(z - peak) * 2^headroom, so that many underflowing terms still count, and the largest
term is exactly 2^headroom.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from . import coefficients
from .elementary import (
    INF,
    LN2,
    LOG2E,
    NAN,
    exp,
    exp_reduced,
    expm1_negative,
    exponent_field,
    headroom,
    log,
    log1p_finite,
    power_of_two,
    rounder,
    to_power,
)
from .graph import Expr, Format, bits, equal, fma, maximum, minimum, select
from .reductions import Total

Terms: TypeAlias = Sequence[Expr]
Update: TypeAlias = dict[str, Expr]


class Row(NamedTuple):
    """What is known about a row."""

    # From the caller. `kept` is 0 if `where` drops the whole row, and 1 otherwise.
    temperature: Expr
    grad: Expr
    picked: Expr
    kept: Expr
    # For the caller.
    result: Expr
    sign: Expr
    # The largest z, and the pieces in which it is taken off: see locate().
    peak: Expr
    origin: Expr
    shift: Expr
    centre: Expr
    centre_high: Expr
    centre_low: Expr
    floor: Expr
    # What the sums come to.
    exponent: Expr
    inverse: Expr
    others: Expr
    log_total: Expr
    mean_high: Expr
    mean_low: Expr


def _one(fmt: Format) -> float:
    return 2.0 ** headroom(fmt)


def entries(row: Row, z: Expr) -> Terms:
    return (z,)


def locate(row: Row, largest: Total) -> Update:
    """Split the peak so that taking it off is exact.

    Rounding z - peak would cost tens of ULP in a small probability. A large peak is subtracted as
    `shift`, which is exact for every z that counts. A small one, `centre`, goes into the reduction
    of the exponential in two parts. With a temperature or an infinite peak it is `origin`, and
    temper() has subtracted it beforehand.
    """
    peak = largest.high + 0.0  # Which zero the maximum found depends on the order.
    fmt = peak.fmt
    offset = select(peak > -INF, peak, 0)
    plain = equal(row.temperature, 1) & (peak < INF)
    rest = select(plain, offset, 0)
    centre = select(abs(rest) < fmt.pick(512, 2048), rest, 0)
    grid = 1.5 * 2.0 ** (fmt.mantissa - fmt.pick(14, 40))  # The grid of LN2_SHORT.
    centre_high = (centre + grid) - grid
    return {
        "peak": peak,
        "origin": select(plain, 0, offset),
        "shift": rest - centre,
        "centre": centre,
        "centre_high": centre_high,
        "centre_low": centre - centre_high,
        "floor": centre - (fmt.bias + headroom(fmt)) * LN2,
    }


def temper(row: Row, z: Expr) -> Terms:
    """(z - origin) / temperature. It changes nothing at temperature 1 and a finite peak."""
    half = select(row.temperature > 1, 0.5, 1)  # The difference may overflow; the quotient not.
    u = fma(z, half, -(row.origin * half)) / (row.temperature * half)
    return (select(equal(z, INF), 0, u),)


def _reduce(row: Row, z: Expr, floor: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (n, r, rounded) with z - peak = n ln 2 + r."""
    high, low = coefficients.LN2_SHORT[z.fmt.bits]
    magic = rounder(z.fmt, headroom(z.fmt))
    u = maximum(floor, z - row.shift)
    rounded = fma(u - row.centre, LOG2E, magic)
    n = rounded - magic
    return n, (u - fma(n, high, row.centre_high)) - fma(n, low, row.centre_low), rounded


def _term(row: Row, z: Expr) -> Expr:
    """At the floor the power of two, and so the term, is exactly 0."""
    _, r, rounded = _reduce(row, z, row.floor)
    return exp_reduced(r) * to_power(rounded)


def _split(term: Expr) -> tuple[Expr, Expr]:
    """Return (other, top). The largest terms are summed apart, so that they hide no small one."""
    top = select(equal(term, _one(term.fmt)), term, 0)
    return term - top, top


def _rest(others: Total, tops: Total) -> Expr:
    """The sum of all terms but one largest, relative to that."""
    one = _one(others.high.fmt)
    return maximum(0, ((tops.high - one) + tops.low) + others.value) * (1 / one)


def _defined(row: Row, total: Expr, value: Expr) -> Expr:
    """`value` if the row has probabilities, 0 if `where` empties it, and otherwise NaN."""
    two_infinities = equal(row.peak, INF) & (total > _one(total.fmt))
    return select(equal(row.kept, 0), 0, select(two_infinities | equal(total, 0), NAN, value))


def _inverse(row: Row, total: Total) -> Expr:
    first = 1 / total.high
    error = fma(-total.low, first, fma(-total.high, first, 1))
    return _defined(row, total.high, fma(first, error, first))


def _joined(others: Total, tops: Total) -> Total:
    high = tops.high + others.high
    lost = minimum(tops.high, others.high) - (high - maximum(tops.high, others.high))
    return Total(high, lost + (tops.low + others.low))


def _logsumexp(row: Row, others: Total, tops: Total) -> Expr:
    return row.peak / row.temperature + log1p_finite(_rest(others, tops))


# softmax


def terms(row: Row, z: Expr) -> Terms:
    term = _term(row, z)
    return term, term


def normalise(row: Row, total: Total) -> Update:
    return {"inverse": _inverse(row, total)}


def probabilities(row: Row, term: Expr) -> Terms:
    return (term * row.inverse,)


def terms_and_split(row: Row, z: Expr) -> Terms:
    term = _term(row, z)
    return term, *_split(term), term


def normalise_and_log(row: Row, total: Total, others: Total, tops: Total) -> Update:
    return {"inverse": _inverse(row, total), "result": _logsumexp(row, others, tops)}


# log_softmax, logsumexp and cross entropy


def split_terms(row: Row, z: Expr) -> Terms:
    return _split(_term(row, z))


def take_log(row: Row, others: Total, tops: Total) -> Update:
    log_total = _defined(row, tops.high + others.high, log1p_finite(_rest(others, tops)))
    result = _logsumexp(row, others, tops)
    sign = select(result > -INF, 1, select(equal(result, -INF), 0, NAN))
    return {"log_total": log_total, "result": result, "sign": sign}


def log_probabilities(row: Row, z: Expr) -> Terms:
    return ((z - (row.shift + row.centre)) - row.log_total,)


def cross_entropy(row: Row, others: Total, tops: Total) -> Update:
    row = row._replace(**take_log(row, others, tops))
    return {"result": 0 - log_probabilities(row, *temper(row, row.picked))[0]}


# logsumexp with weights


def weighted_entries(row: Row, z: Expr, b: Expr) -> Terms:
    return (select(equal(b, 0), -INF, z),)


def _weighted_parts(row: Row, z: Expr, b: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (m, r, k) with b e^(z - peak) = m e^r 2^k. A huge weight lifts a tiny term."""
    fmt = z.fmt
    k = minimum(exponent_field(bits(abs(b))), fmt.bias - 1)
    n, r, _ = _reduce(row, z, row.floor - 2 * fmt.bias * LN2)
    return b * power_of_two(-k), r, n + k


def weighted_exponents(row: Row, z: Expr, b: Expr) -> Terms:
    return (select(equal(b, 0), -INF, _weighted_parts(row, z, b)[2]),)


def keep_exponent(row: Row, largest: Total) -> Update:
    return {"exponent": maximum(largest.high, -4 * largest.high.fmt.bias)}


def weighted_terms(row: Row, z: Expr, b: Expr) -> Terms:
    m, r, k = _weighted_parts(row, z, b)
    # Never 0, which would make NaN of an infinite weight.
    scale = power_of_two(maximum(2 - z.fmt.bias, (k - row.exponent) + headroom(z.fmt)))
    dropped = equal(b, 0) | equal(z, -INF)
    term = select(dropped, 0, m * exp_reduced(r) * scale)
    return term, select(dropped, 0, 1), term


def _weighted_total(total: Total) -> Expr:
    return select(abs(total.high) < INF, total.value, total.high)


def signed_log(row: Row, total: Total, count: Total) -> Update:
    value = _weighted_total(total)
    size = log(abs(value), row.exponent - headroom(value.fmt))
    sign = select(value > 0, 1, select(value < 0, -1, abs(value)))
    return {"result": row.peak / row.temperature + size, "sign": sign}


def unsigned_log(row: Row, total: Total, count: Total) -> Update:
    signed = signed_log(row, total, count)
    return {"result": select(signed["sign"] < 0, NAN, signed["result"])}


# Backward passes


def normalise_or_zero(row: Row, total: Total) -> Update:
    """Where logsumexp is -inf, its gradient is 0."""
    return {"inverse": select(equal(total.high, 0), 0, _inverse(row, total))}


def normalise_weighted(row: Row, total: Total, count: Total) -> Update:
    inverse = select(equal(row.peak, INF) & (count.high > 1), NAN, 1 / _weighted_total(total))
    return {"inverse": select(equal(count.high, 0), 0, inverse)}


def scaled_probabilities(row: Row, term: Expr) -> Terms:
    return (term * row.inverse * row.grad / row.temperature,)


def cross_entropy_gradient(row: Row, total: Total, others: Total, tops: Total) -> Update:
    """`result` is the gradient at the label, grad (p - 1), formed from the other terms."""
    one = _one(total.high.fmt)
    inverse = _inverse(row, total)
    missing = fma(_rest(others, tops), one, one - _term(row, *temper(row, row.picked)))
    return {"inverse": inverse, "result": -(missing * inverse) * row.grad}


def terms_and_products(row: Row, z: Expr, grad: Expr) -> Terms:
    term = _term(row, z)
    other, top = _split(term)
    unit = 1 / _one(z.fmt)
    return other, top, other * unit * grad, top * unit * grad, term


def mean_gradient(row: Row, others: Total, tops: Total, of_others: Total, of_tops: Total) -> Update:
    """The mean of grad under the probabilities, in two parts, so that grad - mean is accurate."""
    one = _one(others.high.fmt)
    inverse = _inverse(row, _joined(others, tops))
    high = (of_tops.high + of_others.high) * (inverse * one)
    left = fma(-high, tops.value * (1 / one), of_tops.high) + of_tops.low
    left = left + (fma(-high, others.value * (1 / one), of_others.high) + of_others.low)
    return {"inverse": inverse, "mean_high": high, "mean_low": left * (inverse * one)}


def softmax_gradients_from_output(row: Row, y: Expr, grad: Expr) -> Terms:
    return (y * ((grad - row.mean_high) - row.mean_low) / row.temperature,)


def softmax_gradients(row: Row, term: Expr, grad: Expr) -> Terms:
    return softmax_gradients_from_output(row, term * row.inverse, grad)


def terms_and_gradients(row: Row, z: Expr, grad: Expr) -> Terms:
    term = _term(row, z)
    return *_split(term), grad, term


def total_gradient(row: Row, total: Total) -> Update:
    return {"mean_high": total.high, "mean_low": total.low}


def normalise_with_gradient(row: Row, others: Total, tops: Total, total: Total) -> Update:
    inverse = _inverse(row, _joined(others, tops))
    share = _rest(others, tops) * (inverse * _one(inverse.fmt))
    return {"inverse": inverse, "others": share, **total_gradient(row, total)}


def _minus_share_of_total(row: Row, grad: Expr, p: Expr, complement: Expr) -> Terms:
    """grad - p * (sum of grad). `complement` is 1 - p, and need only be right where p > 1/2."""
    total = row.mean_high + row.mean_low
    confident = fma(complement, total, (grad - row.mean_high) - row.mean_low)
    return (select(p > 0.5, confident, fma(-p, total, grad)) / row.temperature,)


def log_softmax_gradients(row: Row, term: Expr, grad: Expr) -> Terms:
    return _minus_share_of_total(row, grad, term * row.inverse, row.others)


def exact_products(row: Row, y: Expr, grad: Expr) -> Terms:
    product = y * grad
    return product, fma(y, grad, -product)


def total_product(row: Row, total: Total, errors: Total) -> Update:
    return {"mean_high": total.high, "mean_low": total.low + errors.high}


def gradients(row: Row, y: Expr, grad: Expr) -> Terms:
    return (grad,)


def log_softmax_gradients_from_output(row: Row, y: Expr, grad: Expr) -> Terms:
    return _minus_share_of_total(row, grad, exp(y), -expm1_negative(minimum(0, y)))

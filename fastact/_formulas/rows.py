"""Softmax and its relatives, as formulas for one entry and for one row.

An entry's formula takes the row's state, the entry z and its partner w (a gradient or a weight).
It returns the terms to be reduced, and then the value to be stored, if any. A row's formula takes
the state and the totals, and returns what it adds to the state. programs.py strings them together.

A term is e^z times a power of two that brings the row's largest term near 2^headroom, so that many
underflowing terms still count. The usual e^(z - peak) would cost tens of ULP in a small
probability, because the subtraction rounds.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .elementary import (
    INF,
    LN2,
    LOG2E,
    NAN,
    exp_reduced,
    exponent_field,
    headroom,
    log,
    log1p_finite,
    power_of_two,
    reduce,
    rounder,
)
from .graph import Expr, Format, bits, equal, fma, maximum, minimum, select
from .piecewise import zero_or_nan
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
    # The largest z, and how it is taken off: see locate().
    peak: Expr
    unusual: Expr
    origin: Expr
    level: Expr
    magic: Expr
    floor: Expr
    # What the sums come to.
    exponent: Expr
    inverse: Expr
    inverse_low: Expr
    owed: Expr
    log_total: Expr
    mean_high: Expr
    mean_low: Expr
    # The product of these is 1 / temperature.
    cooling: Expr
    cooling_scale: Expr


def term_scale(fmt: Format) -> float:
    return 2.0 ** headroom(fmt)


def entries(row: Row, z: Expr) -> Terms:
    return (z,)


def locate(row: Row, largest: Total) -> Update:
    """Prepare the exponentials.

    An `unusual` row has a temperature, or a peak that is too large to reduce. There temper()
    subtracts the peak, as `origin`, which for a large one is exact for every z that counts.
    `level` is the largest entry after that.
    """
    peak = largest.high + 0.0  # Which zero the maximum found depends on the order.
    fmt = peak.fmt
    plain = equal(row.temperature, 1) & (abs(peak) < fmt.pick(2.0**14, 2.0**40))
    level = select(plain, peak, 0)
    n = fma(level, LOG2E, rounder(fmt)) - rounder(fmt)
    return {
        "peak": peak,
        "unusual": select(plain, 0, 1),
        "origin": select(plain | equal(peak, -INF), 0, peak),
        "level": level,
        "magic": rounder(fmt, headroom(fmt)) - n,
        "floor": fma(n, LN2, -(fmt.bias + headroom(fmt)) * LN2),
    }


def temper(row: Row, z: Expr) -> Terms:
    """(z - origin) / temperature. It changes nothing in a row that is not unusual."""
    half = select(row.temperature > 1, 0.5, 1)  # The difference may overflow; the quotient not.
    u = fma(z, half, -(row.origin * half)) / (row.temperature * half)
    return (select(equal(z, INF), 0, u),)


def term_of(row: Row, z: Expr) -> Expr:
    """At the floor the power of two, and so the term, is exactly 0."""
    reduced = reduce(maximum(row.floor, z), magic=row.magic)
    return exp_reduced(reduced.r) * reduced.scale


def split_top(row: Row, z: Expr, term: Expr) -> tuple[Expr, Expr]:
    """Return (other, count). The largest terms are only counted, so that they hide no small one."""
    top = equal(z, row.level)
    return select(top, 0, term), select(top, 1, 0)


def top_term(row: Row) -> Expr:
    return term_of(row, row.level)


def all_but_top(row: Row, others: Total, tops: Total) -> Expr:
    """The sum of all terms but one largest."""
    return maximum(0, fma((tops.high - 1) + tops.low, top_term(row), others.value))


def _defined(row: Row, tops: Expr, value: Expr) -> Expr:
    """`value` if the row has probabilities, 0 if `where` empties it, and otherwise NaN.

    An infinite peak gives probabilities only if exactly one entry is at the top.
    """
    limit_exists = (abs(row.peak) < INF) | equal(tops, 1)
    return select(equal(row.kept, 0), 0, select(limit_exists, value, NAN))


def normalise(row: Row, total: Total) -> Update:
    """1 / total in two parts, so that a term that is the whole total gives exactly 1."""
    high = 1 / total.high
    low = high * fma(-total.low, high, fma(-total.high, high, 1))
    tops = total.high * (1 / term_scale(high.fmt))  # True where it matters, at an infinite peak.
    return {"inverse": _defined(row, tops, high), "inverse_low": select(total.high > 0, low, 0)}


def share(row: Row, term: Expr) -> Expr:
    """term / total."""
    return fma(term, row.inverse, term * row.inverse_low)


# softmax


def terms(row: Row, z: Expr) -> Terms:
    term = term_of(row, z)
    return term, term


def probabilities(row: Row, term: Expr) -> Terms:
    return (share(row, term),)


def terms_and_split(row: Row, z: Expr) -> Terms:
    term = term_of(row, z)
    return term, *split_top(row, z, term), term


def normalise_and_log(row: Row, total: Total, others: Total, tops: Total) -> Update:
    return {**normalise(row, total), "result": take_log(row, others, tops)["result"]}


# log_softmax, logsumexp and cross entropy


def split_terms(row: Row, z: Expr) -> Terms:
    return split_top(row, z, term_of(row, z))


def take_log(row: Row, others: Total, tops: Total) -> Update:
    log_total = log1p_finite(all_but_top(row, others, tops) / top_term(row))
    return {
        "log_total": _defined(row, tops.high, log_total),
        "result": row.peak / row.temperature + log_total,
    }


def take_signed_log(row: Row, others: Total, tops: Total) -> Update:
    result = take_log(row, others, tops)["result"]
    return {"result": result, "sign": select(result > -INF, 1, zero_or_nan(result))}


def log_probabilities(row: Row, z: Expr) -> Terms:
    return ((z - row.level) - row.log_total,)


def cross_entropy(row: Row, others: Total, tops: Total) -> Update:
    row = row._replace(**take_log(row, others, tops))
    return {"result": 0 - log_probabilities(row, *temper(row, row.picked))[0]}


# logsumexp with weights


def weighted_entries(row: Row, z: Expr, b: Expr) -> Terms:
    return (select(equal(b, 0), -INF, z),)


def _weighted_parts(row: Row, z: Expr, b: Expr) -> tuple[Expr, Expr, Expr]:
    """Return (m, r, k) with b e^z = m e^r 2^k. A huge weight lifts a tiny term."""
    fmt = z.fmt
    k = minimum(exponent_field(bits(abs(b))), fmt.bias - 1)
    n, r, _ = reduce(maximum(row.floor - 2 * fmt.bias * LN2, z))
    return b * power_of_two(-k), r, n + k


def weighted_exponents(row: Row, z: Expr, b: Expr) -> Terms:
    return (select(equal(b, 0), -INF, _weighted_parts(row, z, b)[2]),)


def keep_exponent(row: Row, largest: Total) -> Update:
    return {"exponent": select(largest.high > -INF, largest.high, 0)}


def weighted_terms(row: Row, z: Expr, b: Expr) -> Terms:
    m, r, k = _weighted_parts(row, z, b)
    # Never 0, which would make NaN of an infinite weight.
    scale = power_of_two(maximum(2 - z.fmt.bias, (k - row.exponent) + headroom(z.fmt)))
    dropped = equal(b, 0) | equal(z, -INF)
    term = select(dropped, 0, m * exp_reduced(r) * scale)
    return term, select(dropped, 0, 1), term


def weighted_total(total: Total) -> Expr:
    return select(abs(total.high) < INF, total.value, total.high)


def signed_log(row: Row, total: Total, count: Total) -> Update:
    value = weighted_total(total)
    size = log(abs(value), row.exponent - headroom(value.fmt))
    result = row.origin / row.temperature + size
    sign = select(value > 0, 1, select(value < 0, -1, 0)) + zero_or_nan(result)
    return {"result": result, "sign": sign}


def unsigned_log(row: Row, total: Total, count: Total) -> Update:
    signed = signed_log(row, total, count)
    return {"result": select(signed["sign"] < 0, NAN, signed["result"])}

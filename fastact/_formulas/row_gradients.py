"""The backward passes of the row functions, in the form that rows.py describes."""

from .elementary import (
    INF,
    LN2,
    NAN,
    exp,
    expm1_negative,
    headroom,
    power_of_two,
    tiny_product,
)
from .graph import Expr, constant, equal, fma, minimum, select
from .piecewise import chain
from .reductions import Total, two_sum
from .rows import (
    Row,
    Terms,
    Update,
    all_but_top,
    normalise,
    share,
    split_top,
    temper,
    term_of,
    term_scale,
    terms_and_split,
    top_term,
    weighted_total,
)


def _joined(row: Row, others: Total, tops: Total) -> Total:
    top = top_term(row)
    product = tops.value * top
    high, low = two_sum(product, others.high)
    return Total(high, low + (fma(tops.value, top, -product) + others.low))


def _cooling(row: Row) -> Update:
    """Two multiplications cost less than a division. The second keeps the reciprocal normal."""
    one = term_scale(row.temperature.fmt)
    scale = select(row.temperature < 1 / one, one, select(row.temperature > one, 1 / one, 1))
    return {"cooling": 1 / (row.temperature * scale), "cooling_scale": scale}


def _per_temperature(row: Row, value: Expr) -> Terms:
    return (value * row.cooling * row.cooling_scale,)


def _lift(term: Expr) -> tuple[Expr, Expr]:
    """Return a term as a product, whose first part has a share that is not subnormal.

    The second part is applied after the gradient, which may be large enough to need those digits.
    """
    one = term_scale(term.fmt)
    small = abs(term) < 1
    return term * select(small, one, 1), select(small, 1 / one, 1)


def _share_of(row: Row, term: Expr, amount: Expr) -> Expr:
    """amount * term / total, and 0 for a term of 0, whatever the amount."""
    lifted, drop = _lift(term)
    return tiny_product(chain(amount, share(row, lifted)), drop)


def normalise_or_zero(row: Row, total: Total) -> Update:
    """Where logsumexp is -inf, its gradient is 0."""
    return {**normalise(row._replace(kept=total.high), total), **_cooling(row)}


def normalise_weighted(row: Row, total: Total, count: Total) -> Update:
    inverse = select(equal(row.peak, INF) & (count.high > 1), NAN, 1 / weighted_total(total))
    zero = constant(0, inverse.fmt)
    return {
        "inverse": select(equal(count.high, 0), 0, inverse),
        "inverse_low": zero,
        **_cooling(row),
    }


def scaled_probabilities(row: Row, term: Expr) -> Terms:
    return _per_temperature(row, _share_of(row, term, row.grad))


def split_and_terms(row: Row, z: Expr) -> Terms:
    return terms_and_split(row, z)[1:]


def cross_entropy_gradient(row: Row, others: Total, tops: Total) -> Update:
    """`result` is the gradient at the label, grad (p - 1), formed from the other terms."""
    update = {**normalise(row, _joined(row, others, tops)), **_cooling(row)}
    labelled = term_of(row, *temper(row, row.picked))
    missing = all_but_top(row, others, tops) + (top_term(row) - labelled)
    return {**update, "result": _share_of(row._replace(**update), missing, -row.grad)}


def terms_and_products(row: Row, z: Expr, grad: Expr) -> Terms:
    term = term_of(row, z)
    other, count = split_top(row, z, term)
    lifted, drop = _lift(other)
    return (
        other,
        count,
        tiny_product(lifted * (1 / term_scale(z.fmt)) * grad, drop),
        count * grad,
        term,
    )


def mean_gradient(row: Row, others: Total, tops: Total, of_others: Total, of_tops: Total) -> Update:
    """The mean of grad under the probabilities, in two parts, so that grad - mean is accurate."""
    one = term_scale(others.high.fmt)
    update = normalise(row, _joined(row, others, tops))
    inverse, top = update["inverse"] * one, top_term(row) * (1 / one)
    # In a confident row the share is exactly 1, and so this is exactly the top entry's grad.
    high = fma(of_tops.high, share(row._replace(**update), top_term(row)), of_others.high * inverse)
    lifted, drop = _lift(others.value)
    left = fma(-high * (lifted * (1 / one)), drop, of_others.high) + of_others.low
    left = fma(fma(-high, tops.value, of_tops.high) + of_tops.low, top, left)
    return {**update, "mean_high": high, "mean_low": left * inverse, **_cooling(row)}


def softmax_gradients_from_output(row: Row, y: Expr, grad: Expr) -> Terms:
    return _per_temperature(row, y * ((grad - row.mean_high) - row.mean_low))


def softmax_gradients(row: Row, term: Expr, grad: Expr) -> Terms:
    lifted, drop = _lift(term)
    product = share(row, lifted) * ((grad - row.mean_high) - row.mean_low)
    return _per_temperature(row, tiny_product(product, drop))


def terms_and_gradients(row: Row, z: Expr, grad: Expr) -> Terms:
    term = term_of(row, z)
    return *split_top(row, z, term), grad, term


def total_gradient(row: Row, total: Total) -> Update:
    return {"mean_high": total.high, "mean_low": total.low, **_cooling(row)}


def normalise_with_gradient(row: Row, others: Total, tops: Total, total: Total) -> Update:
    update = normalise(row, _joined(row, others, tops))
    owed = _share_of(row._replace(**update), all_but_top(row, others, tops), total.value)
    return {**update, "owed": owed, **total_gradient(row, total)}


def _minus_share_of_total(row: Row, grad: Expr, p: Expr, drop: Expr, owed: Expr) -> Terms:
    """grad - p drop S, for S the sum of grad. Where p drop > 1/2, `owed` is (1 - p drop) S."""
    confident = ((grad - row.mean_high) - row.mean_low) + owed
    plain = fma(-(p * (row.mean_high + row.mean_low)), drop, grad)
    return _per_temperature(row, select(tiny_product(p, drop) > 0.5, confident, plain))


def log_softmax_gradients(row: Row, term: Expr, grad: Expr) -> Terms:
    lifted, drop = _lift(term)
    return _minus_share_of_total(row, grad, share(row, lifted), drop, row.owed)


def exact_products(row: Row, y: Expr, grad: Expr) -> Terms:
    product = y * grad
    return product, fma(y, grad, -product)


def total_product(row: Row, total: Total, errors: Total) -> Update:
    return total_gradient(row, Total(total.high, total.low + errors.high))


def gradients(row: Row, y: Expr, grad: Expr) -> Terms:
    return (grad,)


def log_softmax_gradients_from_output(row: Row, y: Expr, grad: Expr) -> Terms:
    room = headroom(y.fmt)
    lift = select(y < -room * LN2, room, 0)
    owed = -expm1_negative(minimum(0, y)) * (row.mean_high + row.mean_low)
    return _minus_share_of_total(row, grad, exp(y, lift), power_of_two(-lift), owed)

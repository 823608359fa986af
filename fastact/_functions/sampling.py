"""Drawing an index from each row of logits."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike

from .._calls import draw_call
from .._calls.geometry import LAST, Axis
from .._calls.routes import find


def categorical(
    logits: ArrayLike,
    axis: Axis = LAST,
    *,
    rng: Any,
    temperature: ArrayLike = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """Draw an index for each row, with the probabilities that `softmax` gives.

    Parameters
    ----------
    logits : array_like
    axis : int, tuple of ints or None
        The axes that a row runs along. Over several, an index counts with the last one fastest.
    rng : Generator, int or anything else that ``np.random.default_rng`` takes
        Each row uses one uniform number from it.
    temperature : float or array_like
        An array has length 1 on the row's axes. 0 takes the first largest entry.
    top_k : int, optional
        Keep only this many of the largest entries. Ties go to the lower index.
    top_p : float, optional
        Then keep the fewest largest entries whose share of what is left reaches this.
    where, bias, scale, dim
        As in `softmax`. An entry that is dropped or ``-inf`` is never drawn.
    out : ndarray of int, optional

    Examples
    --------
    >>> fastact.categorical([[0.0, 3.0, 1.0], [5.0, 0.0, -np.inf]], rng=0, top_p=0.8)
    array([1, 0])
    """
    if route := find(logits, temperature, where, bias, out, dim=dim):
        keywords = rng, temperature, top_k, top_p, where, bias, scale, out, dim
        return route.irregular(categorical, logits, axis, *keywords)
    rows = draw_call.Rows(logits, axis, where, bias, scale, temperature)
    return draw_call.draw(rows, rng, top_k, top_p, out)

"""The row functions over groups of unequal size."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls import segment_call
from .._calls.routes import find


def _forward(function: Callable[..., Any], *arguments: Any) -> Any:
    x, ids, offsets, _, _, out = arguments
    if route := find(x, ids, offsets, out):
        return route.irregular(function, *arguments)
    return segment_call.run(function.__name__, {"x": x}, *arguments[1:])


def _backward(function: Callable[..., Any], *arguments: Any) -> Any:
    grad, x, ids, offsets, count, out = arguments
    if route := find(grad, x, ids, offsets, out):
        return route.irregular(function, *arguments)
    data = {"grad": grad, "x": x}
    return segment_call.run(function.__name__, data, ids, offsets, count, None, out)


def segment_softmax(
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """``exp(x) / sum(exp(x))`` in each segment of axis 0, for each position on the other axes.

    Parameters
    ----------
    x : array_like
    ids : array_like of int, optional
        The segment of each entry along axis 0, from 0 up, in any order.
    offsets : array_like of int, optional
        In place of `ids`: segment k is ``x[offsets[k]:offsets[k + 1]]``, as in a CSR matrix.
    num_segments : int, optional
        The default is one more than the largest id.
    dtype : dtype, optional
        The float type to compute in and return.
    out : ndarray, optional
        Where to put the result. It may be `x`.

    Examples
    --------
    >>> fastact.segment_softmax([0.0, 7.0, 0.0], [0, 1, 0])
    array([0.5, 1. , 0.5])
    """
    return _forward(segment_softmax, x, ids, offsets, num_segments, dtype, out)


def segment_softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    out: Any = None,
) -> Any:
    """The gradient of `segment_softmax` with respect to x. `grad` broadcasts to x's shape.

    Examples
    --------
    >>> fastact.segment_softmax_backward([1.0, 1.0, 0.0], [0.0, 7.0, 0.0], [0, 1, 0])
    array([ 0.25,  0.  , -0.25])
    """
    return _backward(segment_softmax_backward, grad, x, ids, offsets, num_segments, out)


def segment_log_softmax(
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """`log_softmax` within each segment of axis 0. The arguments are those of `segment_softmax`.

    Examples
    --------
    >>> fastact.segment_log_softmax([0.0, 0.0, 7.0], offsets=[0, 2, 3])
    array([-0.69314718, -0.69314718,  0.        ])
    """
    return _forward(segment_log_softmax, x, ids, offsets, num_segments, dtype, out)


def segment_log_softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    out: Any = None,
) -> Any:
    """The gradient of `segment_log_softmax` with respect to x. `grad` broadcasts to x's shape.

    Examples
    --------
    >>> fastact.segment_log_softmax_backward([1.0, 0.0, 1.0], [0.0, 0.0, 7.0], [0, 0, 1])
    array([ 0.5, -0.5,  0. ])
    """
    return _backward(segment_log_softmax_backward, grad, x, ids, offsets, num_segments, out)


def segment_logsumexp(
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """``log(sum(exp(x)))`` of each segment of axis 0, and ``-inf`` for an empty one.

    The arguments are those of `segment_softmax`. The result has a segment at each index of axis 0.

    Examples
    --------
    >>> fastact.segment_logsumexp([0.0, 7.0, 0.0], [0, 2, 0])
    array([0.69314718,       -inf, 7.        ])
    """
    return _forward(segment_logsumexp, x, ids, offsets, num_segments, dtype, out)


def segment_logsumexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    ids: ArrayLike | None = None,
    *,
    offsets: ArrayLike | None = None,
    num_segments: int | None = None,
    out: Any = None,
) -> Any:
    """The gradient of `segment_logsumexp` with respect to x. `grad` has a value for each segment.

    Examples
    --------
    >>> fastact.segment_logsumexp_backward([4.0, 1.0], [0.0, 7.0, 0.0], [0, 1, 0])
    array([2., 1., 2.])
    """
    return _backward(segment_logsumexp_backward, grad, x, ids, offsets, num_segments, out)

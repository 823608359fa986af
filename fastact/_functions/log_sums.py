"""Running sums and matrix products of numbers that are kept as their logarithms."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls import product_call, scan_call
from .._calls.geometry import LAST
from .._calls.routes import find
from .rows import logsumexp, logsumexp_backward


def logcumsumexp(
    x: ArrayLike,
    axis: int = LAST,
    *,
    reverse: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """``log(cumsum(exp(x)))``, however far the row rises or falls.

    Parameters
    ----------
    x : array_like
    axis : int
    reverse : bool
        Sum from each entry to the end of the row, and not from the start.
    dtype : dtype, optional
        The float type to compute in and return.
    out : ndarray, optional
        Where to put the result. It may be `x`.
    dim : hashable, optional
        For xarray, the name of the dimension, in place of `axis`.

    Examples
    --------
    >>> fastact.logcumsumexp([-1000.0, -1000.0, 1000.0]).round(4).tolist()
    [-1000.0, -999.3069, 1000.0]
    """
    if route := find(x, out, dim=dim):
        return route.irregular(logcumsumexp, x, axis, reverse, dtype, out, dim)
    return scan_call.forward(x, axis, reverse, dtype, out)


def logcumsumexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: int = LAST,
    *,
    reverse: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `logcumsumexp` with respect to x. `grad` broadcasts to x's shape.

    Examples
    --------
    >>> fastact.logcumsumexp_backward([1.0, 1.0], [0.0, 0.0])
    array([1.5, 0.5])
    """
    if route := find(grad, x, out, dim=dim):
        return route.irregular(logcumsumexp_backward, grad, x, axis, reverse, out, dim)
    return scan_call.backward(grad, x, axis, reverse, out)


def logmatmulexp(
    a: ArrayLike, b: ArrayLike, *, dtype: DTypeLike | None = None, out: Any = None
) -> Any:
    """``log(exp(a) @ exp(b))``, with no overflow and no entry lost to underflow.

    Parameters
    ----------
    a, b : array_like
        Vectors, matrices or stacks of them, as for ``np.matmul``.
    dtype : dtype, optional
        The float type to compute in and return.
    out : ndarray, optional
        Where to put the result. It may be an input.

    Examples
    --------
    >>> fastact.logmatmulexp([[0.0, -2000.0]], [[-2000.0], [0.0]]).round(4)
    array([[-1999.3069]])
    """
    if route := find(a, b, out):
        return route.irregular(logmatmulexp, a, b, dtype, out)
    return product_call.forward(a, b, dtype, out, logsumexp)


def logmatmulexp_backward(grad: ArrayLike, a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """The gradients with respect to `a` and `b`, each in its operand's shape. `out` is a pair.

    Examples
    --------
    >>> fastact.logmatmulexp_backward([1.0], [0.0, 0.0], [[0.0], [0.0]])[0]
    array([0.5, 0.5])
    """
    if route := find(grad, a, b, out):
        return route.irregular(logmatmulexp_backward, grad, a, b, out)
    return product_call.backward(grad, a, b, out, logsumexp_backward)

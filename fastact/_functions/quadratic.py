"""The public relatives of ReLU that are made of parabolas or a hyperbola, and one derivative."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in


def squareplus(
    x: ArrayLike, b: ArrayLike = 4.0, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """A smooth ReLU, ``(x + sqrt(x**2 + b)) / 2``, accurate far to the left too.

    Parameters
    ----------
    x : array_like
    b : array_like
        The width of the bend: finite, and not negative. With 0 this is `relu`.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.squareplus([-2.0, 0.0, 2.0])
    array([0.41421356, 1.        , 2.41421356])
    """
    return (CALLS if dtype is None else calls_in(dtype)).squareplus(out, x, b)


def squareplus_grad(x: ArrayLike, b: ArrayLike = 4.0, *, out: Any = None) -> Any:
    """The derivative of `squareplus`: ``(1 + x / sqrt(x**2 + b)) / 2``.

    Examples
    --------
    >>> fastact.squareplus_grad([-2.0, 0.0, 2.0])
    array([0.14644661, 0.5       , 0.85355339])
    """
    return CALLS.squareplus_grad(out, x, b)


def squareplus_backward(
    grad: ArrayLike, x: ArrayLike, b: ArrayLike = 4.0, *, out: Any = None
) -> Any:
    """``grad * squareplus_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.squareplus_backward(10.0, [-2.0, 0.0, 2.0])
    array([1.46446609, 5.        , 8.53553391])
    """
    return CALLS.squareplus_backward(out, grad, x, b)


def sparse_plus(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """0 up to -1, ``(x + 1)**2 / 4`` up to 1, and ``x`` from there.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.sparse_plus([-2.0, 0.0, 2.0])
    array([0.  , 0.25, 2.  ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).sparse_plus(out, x)


def sparse_plus_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `sparse_plus`: ``sparse_sigmoid(x)``.

    Examples
    --------
    >>> fastact.sparse_plus_grad([-2.0, 0.0, 2.0])
    array([0. , 0.5, 1. ])
    """
    return CALLS.sparse_plus_grad(out, x)


def sparse_plus_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * sparse_plus_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.sparse_plus_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 0.,  5., 10.])
    """
    return CALLS.sparse_plus_backward(out, grad, x)


def sparse_sigmoid(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``clip((x + 1) / 2, 0, 1)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.sparse_sigmoid([-2.0, 0.0, 2.0])
    array([0. , 0.5, 1. ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).sparse_sigmoid(out, x)


def sparse_sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `sparse_sigmoid`: 1/2 where ``-1 < x < 1``, else 0.

    Examples
    --------
    >>> fastact.sparse_sigmoid_grad([-2.0, 0.0, 2.0])
    array([0. , 0.5, 0. ])
    """
    return CALLS.sparse_sigmoid_grad(out, x)


def sparse_sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * sparse_sigmoid_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.sparse_sigmoid_backward(10.0, [-2.0, 0.0, 2.0])
    array([0., 5., 0.])
    """
    return CALLS.sparse_sigmoid_backward(out, grad, x)


def squared_relu(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``max(x, 0)**2``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.squared_relu([-2.0, 0.0, 2.0])
    array([0., 0., 4.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).squared_relu(out, x)


def squared_relu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `squared_relu`: ``2 * max(x, 0)``.

    Examples
    --------
    >>> fastact.squared_relu_grad([-2.0, 0.0, 2.0])
    array([0., 0., 4.])
    """
    return CALLS.squared_relu_grad(out, x)


def squared_relu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * squared_relu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.squared_relu_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 0.,  0., 40.])
    """
    return CALLS.squared_relu_backward(out, grad, x)

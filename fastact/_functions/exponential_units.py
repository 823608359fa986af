"""The public exponential linear units."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in


def elu(
    x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """The exponential linear unit: ``x`` where ``x > 0``, else ``alpha * (exp(x) - 1)``.

    Parameters
    ----------
    x : array_like
    alpha : array_like
        The depth at which it levels off below zero.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.elu([-2.0, 0.0, 2.0])
    array([-0.86466472,  0.        ,  2.        ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).elu(out, x, alpha)


def elu_grad(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `elu`: 1 where ``x > 0``, else ``alpha * exp(x)``.

    Examples
    --------
    >>> fastact.elu_grad([-2.0, 0.0, 2.0])
    array([0.13533528, 1.        , 1.        ])
    """
    return CALLS.elu_grad(out, x, alpha)


def elu_backward(grad: ArrayLike, x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """``grad * elu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.elu_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 1.35335283, 10.        , 10.        ])
    """
    return CALLS.elu_backward(out, grad, x, alpha)


def celu(
    x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """ELU with no kink: ``x`` where ``x > 0``, else ``alpha * (exp(x / alpha) - 1)``.

    Parameters
    ----------
    x : array_like
    alpha : array_like
        The depth at which it levels off below zero: positive and finite.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.celu([-2.0, 0.0, 2.0], alpha=2.0)
    array([-1.26424112,  0.        ,  2.        ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).celu(out, x, alpha)


def celu_grad(x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `celu`: 1 where ``x > 0``, else ``exp(x / alpha)``.

    Examples
    --------
    >>> fastact.celu_grad([-2.0, 0.0, 2.0], alpha=2.0)
    array([0.36787944, 1.        , 1.        ])
    """
    return CALLS.celu_grad(out, x, alpha)


def celu_backward(grad: ArrayLike, x: ArrayLike, alpha: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """``grad * celu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.celu_backward(10.0, [-2.0, 0.0, 2.0], alpha=2.0)
    array([ 3.67879441, 10.        , 10.        ])
    """
    return CALLS.celu_backward(out, grad, x, alpha)


def selu(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The self-normalising ELU, ``1.0507... * elu(x, alpha=1.6732...)``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.selu([-2.0, 0.0, 2.0])
    array([-1.52016647,  0.        ,  2.10140197])
    """
    return (CALLS if dtype is None else calls_in(dtype)).selu(out, x)


def selu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `selu`: ``1.0507... * elu_grad(x, alpha=1.6732...)``.

    Examples
    --------
    >>> fastact.selu_grad([-2.0, 0.0, 2.0])
    array([0.23793287, 1.75809934, 1.05070099])
    """
    return CALLS.selu_grad(out, x)


def selu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * selu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.selu_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 2.37932872, 17.58099341, 10.50700987])
    """
    return CALLS.selu_backward(out, grad, x)

"""The public sums and differences of numbers that are kept as their logarithms."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in
from .._calls.sums import SUMS


def logaddexp(
    a: ArrayLike, b: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """``log(exp(a) + exp(b))``, with no overflow or underflow on the way.

    Parameters
    ----------
    a, b : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.logaddexp([0.0, 10.0], [0.0, -np.inf])
    array([ 0.69314718, 10.        ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).logaddexp(out, a, b)


def logaddexp_backward(grad: ArrayLike, a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `logaddexp`: ``grad * sigmoid(a - b)`` and ``grad * sigmoid(b - a)``.

    Where a and b are both -inf, both are 0.

    Returns
    -------
    by_a, by_b : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> fastact.logaddexp_backward(1.0, [0.0, 10.0], [0.0, -np.inf])
    (array([0.5, 1. ]), array([0.5, 0. ]))
    """
    return SUMS.logaddexp_backward(out, grad, a, b)


def logsubexp(
    a: ArrayLike, b: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """``log(exp(a) - exp(b))``, with no overflow or underflow on the way.

    It is -inf where a and b are equal, and NaN where b is larger or both are +inf.

    Parameters
    ----------
    a, b : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.logsubexp([1.0, 10.0], [0.0, -np.inf])
    array([ 0.54132485, 10.        ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).logsubexp(out, a, b)


def logsubexp_backward(grad: ArrayLike, a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `logsubexp`: ``grad / -expm1(b - a)`` and ``grad / -expm1(a - b)``.

    Where a and b are both -inf, both are 0.

    Returns
    -------
    by_a, by_b : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> fastact.logsubexp_backward(1.0, [1.0, 10.0], [0.0, -np.inf])
    (array([1.58197671, 1.        ]), array([-0.58197671, -0.        ]))
    """
    return SUMS.logsubexp_backward(out, grad, a, b)


def log1mexp(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``log(1 - exp(x))``: from the logarithm of a probability to that of its complement.

    Parameters
    ----------
    x : array_like
        At most 0, as in Stan and PyMC: a larger one gives NaN. JAX's function takes -x.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.log1mexp([-2.0, -0.5, 0.0])
    array([-0.14541346, -0.93275213,        -inf])
    """
    return (CALLS if dtype is None else calls_in(dtype)).log1mexp(out, x)


def log1mexp_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `log1mexp`: ``-1 / expm1(-x)``.

    Examples
    --------
    >>> fastact.log1mexp_grad([-2.0, -0.5, 0.0])
    array([-0.15651764, -1.54149408,        -inf])
    """
    return CALLS.log1mexp_grad(out, x)


def log1mexp_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * log1mexp_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.log1mexp_backward(10.0, [-2.0, -0.5, 0.0])
    array([ -1.56517643, -15.41494083,         -inf])
    """
    return CALLS.log1mexp_backward(out, grad, x)


def softplus_inverse(y: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The x for which ``softplus(x)`` is y: ``log(exp(y) - 1)``.

    Parameters
    ----------
    y : array_like
        At least 0: a smaller one gives NaN.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.softplus_inverse([0.0, 0.5, 2.0])
    array([       -inf, -0.43275213,  1.85458654])
    """
    return (CALLS if dtype is None else calls_in(dtype)).softplus_inverse(out, y)


def softplus_inverse_grad(y: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `softplus_inverse`: ``-1 / expm1(-y)``.

    Examples
    --------
    >>> fastact.softplus_inverse_grad([0.0, 0.5, 2.0])
    array([       inf, 2.54149408, 1.15651764])
    """
    return CALLS.softplus_inverse_grad(out, y)


def softplus_inverse_backward(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """``grad * softplus_inverse_grad(y)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.softplus_inverse_backward(10.0, [0.0, 0.5, 2.0])
    array([        inf, 25.41494083, 11.56517643])
    """
    return CALLS.softplus_inverse_backward(out, grad, y)

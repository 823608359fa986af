"""The public functions that remove or shrink small values."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in


def hard_shrink(
    x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """``x`` where ``abs(x) > lambd``, else 0.

    Parameters
    ----------
    x : array_like
    lambd : array_like
        The largest magnitude that becomes 0.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.hard_shrink([-2.0, 0.25, 2.0])
    array([-2.,  0.,  2.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).hard_shrink(out, x, lambd)


def hard_shrink_grad(x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None) -> Any:
    """The derivative of `hard_shrink`: 1 where ``abs(x) > lambd``, else 0.

    Examples
    --------
    >>> fastact.hard_shrink_grad([-2.0, 0.25, 2.0])
    array([1., 0., 1.])
    """
    return CALLS.hard_shrink_grad(out, x, lambd)


def hard_shrink_backward(
    grad: ArrayLike, x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None
) -> Any:
    """``grad * hard_shrink_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.hard_shrink_backward(10.0, [-2.0, 0.25, 2.0])
    array([10.,  0., 10.])
    """
    return CALLS.hard_shrink_backward(out, grad, x, lambd)


def soft_shrink(
    x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """Soft thresholding, ``sign(x) * max(abs(x) - lambd, 0)``.

    Parameters
    ----------
    x : array_like
    lambd : array_like
        How far x moves: finite, and not negative.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.soft_shrink([-2.0, 0.25, 2.0])
    array([-1.5,  0. ,  1.5])
    """
    return (CALLS if dtype is None else calls_in(dtype)).soft_shrink(out, x, lambd)


def soft_shrink_grad(x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None) -> Any:
    """The derivative of `soft_shrink`: 1 where ``abs(x) > lambd``, else 0.

    Examples
    --------
    >>> fastact.soft_shrink_grad([-2.0, 0.25, 2.0])
    array([1., 0., 1.])
    """
    return CALLS.soft_shrink_grad(out, x, lambd)


def soft_shrink_backward(
    grad: ArrayLike, x: ArrayLike, lambd: ArrayLike = 0.5, *, out: Any = None
) -> Any:
    """``grad * soft_shrink_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.soft_shrink_backward(10.0, [-2.0, 0.25, 2.0])
    array([10.,  0., 10.])
    """
    return CALLS.soft_shrink_backward(out, grad, x, lambd)


def tanh_shrink(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``x - tanh(x)``, accurate close to 0, where it is ``x**3 / 3``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.tanh_shrink([-2.0, 0.25, 2.0])
    array([-1.03597242,  0.00508134,  1.03597242])
    """
    return (CALLS if dtype is None else calls_in(dtype)).tanh_shrink(out, x)


def tanh_shrink_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `tanh_shrink`: ``tanh(x)**2``.

    Examples
    --------
    >>> fastact.tanh_shrink_grad([-2.0, 0.25, 2.0])
    array([0.92934918, 0.05998515, 0.92934918])
    """
    return CALLS.tanh_shrink_grad(out, x)


def tanh_shrink_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * tanh_shrink_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.tanh_shrink_backward(10.0, [-2.0, 0.25, 2.0])
    array([9.29349175, 0.59985151, 9.29349175])
    """
    return CALLS.tanh_shrink_backward(out, grad, x)


def threshold(
    x: ArrayLike,
    threshold: ArrayLike,
    value: ArrayLike,
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """``x`` where ``x > threshold``, else `value`.

    Parameters
    ----------
    x : array_like
    threshold : array_like
        The largest x that is replaced.
    value : array_like
        What replaces it.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.threshold([-2.0, 0.25, 2.0], 1.0, -5.0)
    array([-5., -5.,  2.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).threshold(out, x, threshold, value)


def threshold_grad(x: ArrayLike, threshold: ArrayLike, value: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `threshold`: 1 where ``x > threshold``, else 0.

    Examples
    --------
    >>> fastact.threshold_grad([-2.0, 0.25, 2.0], 1.0, -5.0)
    array([0., 0., 1.])
    """
    return CALLS.threshold_grad(out, x, threshold, value)


def threshold_backward(
    grad: ArrayLike, x: ArrayLike, threshold: ArrayLike, value: ArrayLike, *, out: Any = None
) -> Any:
    """``grad * threshold_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.threshold_backward(10.0, [-2.0, 0.25, 2.0], 1.0, -5.0)
    array([ 0.,  0., 10.])
    """
    return CALLS.threshold_backward(out, grad, x, threshold, value)

"""The public functions that multiply x by a factor of its own."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in
from .shared import Approximate, by_tanh


def silu(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The sigmoid linear unit, ``x * sigmoid(x)``. Also called `swish`.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.silu([-2.0, 0.0, 2.0])
    array([-0.23840584,  0.        ,  1.76159416])
    """
    return (CALLS if dtype is None else calls_in(dtype)).silu(out, x)


def silu_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `silu`: ``sigmoid(x) * (1 + x * sigmoid(-x))``.

    Examples
    --------
    >>> fastact.silu_grad([-2.0, 0.0, 2.0])
    array([-0.09078425,  0.5       ,  1.09078425])
    """
    return CALLS.silu_grad(out, x)


def silu_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * silu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.silu_backward(10.0, [-2.0, 0.0, 2.0])
    array([-0.90784249,  5.        , 10.90784249])
    """
    return CALLS.silu_backward(out, grad, x)


def mish(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``x * tanh(softplus(x))``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.mish([-2.0, 0.0, 2.0])
    array([-0.25250148,  0.        ,  1.94395896])
    """
    return (CALLS if dtype is None else calls_in(dtype)).mish(out, x)


def mish_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `mish`: ``t + x * sigmoid(x) * (1 - t**2)``, ``t = tanh(softplus(x))``.

    Examples
    --------
    >>> fastact.mish_grad([-2.0, 0.0, 2.0])
    array([-0.10835509,  0.6       ,  1.06931793])
    """
    return CALLS.mish_grad(out, x)


def mish_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * mish_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.mish_backward(10.0, [-2.0, 0.0, 2.0])
    array([-1.08355092,  6.        , 10.69317934])
    """
    return CALLS.mish_backward(out, grad, x)


def gelu(
    x: ArrayLike,
    approximate: Approximate = "none",
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """The Gaussian error linear unit, ``x * Phi(x)``, for the normal distribution function Phi.

    Parameters
    ----------
    x : array_like
    approximate : {"none", "tanh"}
        "tanh" takes ``(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`` for ``Phi(x)``.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.gelu([-2.0, 0.0, 2.0])
    array([-0.04550026,  0.        ,  1.95449974])
    """
    calls = CALLS if dtype is None else calls_in(dtype)
    return (calls.gelu_tanh if by_tanh(approximate) else calls.gelu)(out, x)


def gelu_grad(x: ArrayLike, approximate: Approximate = "none", *, out: Any = None) -> Any:
    """The derivative of `gelu`: ``Phi(x) + x * Phi'(x)``.

    Examples
    --------
    >>> fastact.gelu_grad([-2.0, 0.0, 2.0])
    array([-0.0852318,  0.5      ,  1.0852318])
    """
    return (CALLS.gelu_tanh_grad if by_tanh(approximate) else CALLS.gelu_grad)(out, x)


def gelu_backward(
    grad: ArrayLike, x: ArrayLike, approximate: Approximate = "none", *, out: Any = None
) -> Any:
    """``grad * gelu_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.gelu_backward(10.0, [-2.0, 0.0, 2.0])
    array([-0.85231801,  5.        , 10.85231801])
    """
    return (CALLS.gelu_tanh_backward if by_tanh(approximate) else CALLS.gelu_backward)(out, grad, x)


swish = silu
swish_grad = silu_grad
swish_backward = silu_backward

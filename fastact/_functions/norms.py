"""The public norms and their backward passes."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.geometry import LAST, Axis
from .._calls.norm_call import norm_call

__all__ = ["layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"]


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axis = LAST,
    eps: float = 1e-5,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`` over each row.

    No square overflows or underflows, and a large mean costs no digits.

    Parameters
    ----------
    x : array_like
    weight, bias : array_like, optional
        One that has as many axes as a row lies along those. Any other broadcasts to the shape of
        `x`. They have no say in the result's dtype.
    axis : int, tuple of ints or None
        The axes that a row runs along. None means all.
    eps : float
        Finite, and positive or 0.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The floating-point type to compute in and return.
    dim : hashable, optional
        For xarray, the names of the dimensions, in place of `axis`.

    Examples
    --------
    >>> fastact.layer_norm([1.0, 2.0, 3.0])
    array([-1.22473569,  0.        ,  1.22473569])
    >>> fastact.layer_norm([1e300, 3e300], weight=[1.0, 2.0], bias=10.0)
    array([ 9., 12.])
    """
    return _CALLS["layer_norm"](x, weight, bias, axis, eps, out, dtype, dim)


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Axis = LAST,
    eps: float = 1e-6,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``x / sqrt(mean(x**2) + eps) * weight`` over each row.

    The arguments are those of `layer_norm`.

    Examples
    --------
    >>> fastact.rms_norm([1.0, 7.0], eps=0.0)
    array([0.2, 1.4])
    """
    return _CALLS["rms_norm"](x, weight, axis, eps, out, dtype, dim)


def layer_norm_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    axis: Axis = LAST,
    eps: float = 1e-5,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradients of ``sum(grad * layer_norm(x, weight, bias))``, each in its operand's shape.

    With a weight or a bias it returns a tuple: the gradient of `x`, and then one for each of those
    that is given. `out` is such a tuple, which may hold None, or one array for the gradient of `x`.

    Examples
    --------
    >>> x, weight, bias = [[1.0, 3.0], [5.0, 3.0]], np.ones(2), np.zeros(2)
    >>> _, dweight, dbias = fastact.layer_norm_backward(np.eye(2), x, weight, bias, eps=0.0)
    >>> dweight, dbias
    (array([-1., -1.]), array([1., 1.]))
    """
    return _CALLS["layer_norm_backward"](grad, x, weight, bias, axis, eps, out, dim)


def rms_norm_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    axis: Axis = LAST,
    eps: float = 1e-6,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of ``sum(grad * rms_norm(x, weight))``; with a weight, a pair of gradients.

    The arguments are those of `layer_norm_backward`.

    Examples
    --------
    >>> fastact.rms_norm_backward([1.0, 0.0], [1.0, 7.0], eps=0.0)
    array([ 0.196, -0.028])
    """
    return _CALLS["rms_norm_backward"](grad, x, weight, axis, eps, out, dim)


_CALLS = {name: norm_call(globals()[name]) for name in __all__}

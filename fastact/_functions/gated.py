"""The public functions in which one input gates another."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls import arguments as _arguments
from .._calls import routes
from .._calls.operation import CALLS, calls_in
from .._calls.sums import SUMS
from .shared import Approximate, by_tanh, check_glu_grad, halves


def swiglu(
    gate: ArrayLike, up: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """The gated unit ``silu(gate) * up``.

    Parameters
    ----------
    gate, up : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.swiglu([0.0, 2.0], [3.0, 3.0])
    array([0.        , 5.28478247])
    """
    return (CALLS if dtype is None else calls_in(dtype)).swiglu(out, gate, up)


def swiglu_backward(grad: ArrayLike, gate: ArrayLike, up: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `swiglu`: ``grad * up * silu_grad(gate)`` and ``grad * silu(gate)``.

    Returns
    -------
    by_gate, by_up : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> fastact.swiglu_backward(1.0, [0.0, 2.0], [3.0, 3.0])
    (array([1.5       , 3.27235275]), array([0.        , 1.76159416]))
    """
    return SUMS.swiglu_backward(out, grad, gate, up)


def geglu(
    gate: ArrayLike,
    up: ArrayLike,
    approximate: Approximate = "none",
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """The gated unit ``gelu(gate) * up``.

    Parameters
    ----------
    gate, up : array_like
    approximate : {"none", "tanh"}
        As in `gelu`.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.geglu([0.0, 2.0], [3.0, 3.0])
    array([0.        , 5.86349921])
    """
    calls = CALLS if dtype is None else calls_in(dtype)
    return (calls.geglu_tanh if by_tanh(approximate) else calls.geglu)(out, gate, up)


def geglu_backward(
    grad: ArrayLike,
    gate: ArrayLike,
    up: ArrayLike,
    approximate: Approximate = "none",
    *,
    out: Any = None,
) -> Any:
    """The gradients of `geglu`: ``grad * up * gelu_grad(gate)`` and ``grad * gelu(gate)``.

    Returns
    -------
    by_gate, by_up : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> fastact.geglu_backward(1.0, [0.0, 2.0], [3.0, 3.0])
    (array([1.5      , 3.2556954]), array([0.        , 1.95449974]))
    """
    backward = SUMS.geglu_tanh_backward if by_tanh(approximate) else SUMS.geglu_backward
    return backward(out, grad, gate, up)


def reglu(
    gate: ArrayLike, up: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """The gated unit ``relu(gate) * up``.

    Parameters
    ----------
    gate, up : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.reglu([-1.0, 2.0], [3.0, 3.0])
    array([0., 6.])
    """
    return (CALLS if dtype is None else calls_in(dtype)).reglu(out, gate, up)


def reglu_backward(grad: ArrayLike, gate: ArrayLike, up: ArrayLike, *, out: Any = None) -> Any:
    """The gradients of `reglu`: ``grad * up * relu_grad(gate)`` and ``grad * relu(gate)``.

    Returns
    -------
    by_gate, by_up : ndarray
        Each is summed to its operand's shape. `out` is a pair too.

    Examples
    --------
    >>> fastact.reglu_backward(1.0, [-1.0, 2.0], [3.0, 3.0])
    (array([0., 3.]), array([0., 2.]))
    """
    return SUMS.reglu_backward(out, grad, gate, up)


def glu(
    x: ArrayLike,
    axis: int = -1,
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """The gated linear unit ``a * sigmoid(b)``, for the halves a and b of an axis.

    Parameters
    ----------
    x : array_like
    axis : int
        The axis to halve. Its length must be even.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.
    dim : hashable, optional
        For xarray, the name of the dimension, in place of `axis`.

    Examples
    --------
    >>> fastact.glu([4.0, 6.0, 0.0, np.inf])
    array([2., 6.])
    """
    if route := routes.find(x, out, dim=dim):
        return route.rows(glu, x, axis, out, dtype, dim)
    up, gate = halves(_arguments.as_array(x, "x"), axis)
    return (CALLS if dtype is None else calls_in(dtype))._sigmoid_gate(out, gate, up)


def glu_backward(
    grad: ArrayLike, x: ArrayLike, axis: int = -1, *, out: Any = None, dim: Hashable = None
) -> Any:
    """The gradient of `glu`, whose halves are ``grad * sigmoid(b)``, ``grad * a * sigmoid'(b)``.

    Examples
    --------
    >>> fastact.glu_backward([1.0, 1.0], [4.0, 6.0, 0.0, np.inf])
    array([0.5, 1. , 1. , 0. ])
    """
    if route := routes.find(grad, x, out, dim=dim):
        return route.rows(glu_backward, grad, x, axis, out, dim)
    (grad, x), dtype = _arguments.as_data({"grad": grad, "x": x})
    up, gate = halves(x, axis)
    check_glu_grad(grad, up)
    if out is None:
        out = _arguments.empty_like(x, dtype)
    _arguments.check_out(out, x.shape, dtype)
    grad = _arguments.clean(grad, dtype)
    CALLS._sigmoid_gate_backward(halves(out, axis)[::-1], grad, gate, up)
    return out

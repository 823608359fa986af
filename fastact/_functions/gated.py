"""The public functions in which one input gates another."""

from typing import Any

from numpy.typing import ArrayLike

from .. import _arguments, _integrations
from .._operation import CALLS
from .shared import Approximate, gelu_form, operand_gradients


def swiglu(gate: ArrayLike, up: ArrayLike, *, out: Any = None) -> Any:
    """The gated unit ``silu(gate) * up``.

    Parameters
    ----------
    gate, up : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.

    Examples
    --------
    >>> fastact.swiglu([0.0, 2.0], [3.0, 3.0])
    array([0.        , 5.28478247])
    """
    return CALLS["swiglu"](out, gate, up)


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
    return operand_gradients("swiglu_backward", out, grad, gate, up)


def geglu(
    gate: ArrayLike, up: ArrayLike, approximate: Approximate = "none", *, out: Any = None
) -> Any:
    """The gated unit ``gelu(gate) * up``.

    Parameters
    ----------
    gate, up : array_like
    approximate : {"none", "tanh"}
        As in `gelu`.
    out : ndarray, optional
        Where to put the result. It may be an input.

    Examples
    --------
    >>> fastact.geglu([0.0, 2.0], [3.0, 3.0])
    array([0.        , 5.86349921])
    """
    return CALLS[gelu_form("geglu", approximate)](out, gate, up)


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
    return operand_gradients(gelu_form("geglu_backward", approximate), out, grad, gate, up)


def _halves(x: Any, axis: int) -> tuple[Any, Any]:
    """Return (up, gate)."""
    axis = _arguments.one_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu halves axis {axis} of x, but its length is {x.shape[axis]}")
    before = (slice(None),) * axis
    return x[(*before, slice(half))], x[(*before, slice(half, None))]


def glu(x: ArrayLike, axis: int = -1, *, out: Any = None) -> Any:
    """The gated linear unit ``a * sigmoid(b)``, for the halves a and b of an axis.

    Parameters
    ----------
    x : array_like
    axis : int
        The axis to halve. Its length must be even.
    out : ndarray, optional
        Where to put the result. It may be an input.

    Examples
    --------
    >>> fastact.glu([4.0, 6.0, 0.0, np.inf])
    array([2., 6.])
    """
    if integration := _integrations.find(x, out):
        return integration.rows(glu, {"x": x, "axis": axis, "out": out})
    up, gate = _halves(_arguments.as_array(x, "x"), axis)
    return CALLS["_sigmoid_gate"](out, gate, up)


def glu_backward(grad: ArrayLike, x: ArrayLike, axis: int = -1, *, out: Any = None) -> Any:
    """The gradient of `glu`, whose halves are ``grad * sigmoid(b)``, ``grad * a * sigmoid'(b)``.

    Examples
    --------
    >>> fastact.glu_backward([1.0, 1.0], [4.0, 6.0, 0.0, np.inf])
    array([0.5, 1. , 1. , 0. ])
    """
    if integration := _integrations.find(grad, x, out):
        return integration.rows(glu_backward, {"grad": grad, "x": x, "axis": axis, "out": out})
    (grad, x), dtype = _arguments.as_data({"grad": grad, "x": x})
    up, gate = _halves(x, axis)
    if _arguments.common_shape({"grad": grad, "glu(x)": up}) != up.shape:
        raise ValueError(f"grad has shape {grad.shape}, but glu(x) has shape {up.shape}")
    if out is None:
        out = _arguments.empty_like(x, dtype)
    _arguments.check_out(out, x.shape, dtype)
    CALLS["_sigmoid_gate_backward"](
        _halves(out, axis)[::-1], _arguments.clean(grad, dtype), gate, up
    )
    return out

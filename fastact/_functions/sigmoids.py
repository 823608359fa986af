"""The public S-shaped functions, their integrals and their inverse."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.operation import CALLS, calls_in
from .shared import check_loss_shapes


def sigmoid(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The logistic function, ``1 / (1 + exp(-x))``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.sigmoid([-2.0, 0.0, 2.0])
    array([0.11920292, 0.5       , 0.88079708])
    """
    return (CALLS if dtype is None else calls_in(dtype)).sigmoid(out, x)


def sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `sigmoid`: ``sigmoid(x) * sigmoid(-x)``.

    Examples
    --------
    >>> fastact.sigmoid_grad([-2.0, 0.0, 2.0])
    array([0.10499359, 0.25      , 0.10499359])
    """
    return CALLS.sigmoid_grad(out, x)


def sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * sigmoid_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.sigmoid_backward(10.0, [-2.0, 0.0, 2.0])
    array([1.04993585, 2.5       , 1.04993585])
    """
    return CALLS.sigmoid_backward(out, grad, x)


def sigmoid_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`sigmoid_backward` from the output ``y = sigmoid(x)``: ``grad * y * (1 - y)``.

    Examples
    --------
    >>> fastact.sigmoid_backward_from_output(10.0, [0.1, 0.5])
    array([0.9, 2.5])
    """
    return CALLS.sigmoid_backward_from_output(out, grad, y)


def tanh(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The hyperbolic tangent, ``(exp(x) - exp(-x)) / (exp(x) + exp(-x))``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.tanh([-2.0, 0.0, 2.0])
    array([-0.96402758,  0.        ,  0.96402758])
    """
    return (CALLS if dtype is None else calls_in(dtype)).tanh(out, x)


def tanh_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `tanh`: ``1 / cosh(x)**2``.

    Examples
    --------
    >>> fastact.tanh_grad([-2.0, 0.0, 2.0])
    array([0.07065082, 1.        , 0.07065082])
    """
    return CALLS.tanh_grad(out, x)


def tanh_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * tanh_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.tanh_backward(10.0, [-2.0, 0.0, 2.0])
    array([ 0.70650825, 10.        ,  0.70650825])
    """
    return CALLS.tanh_backward(out, grad, x)


def tanh_backward_from_output(grad: ArrayLike, y: ArrayLike, *, out: Any = None) -> Any:
    """`tanh_backward` from the output ``y = tanh(x)``: ``grad * (1 - y**2)``.

    Examples
    --------
    >>> fastact.tanh_backward_from_output(10.0, [0.0, 0.5])
    array([10. ,  7.5])
    """
    return CALLS.tanh_backward_from_output(out, grad, y)


def softsign(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``x / (1 + abs(x))``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.softsign([-3.0, 0.0, 1.0])
    array([-0.75,  0.  ,  0.5 ])
    """
    return (CALLS if dtype is None else calls_in(dtype)).softsign(out, x)


def softsign_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `softsign`: ``1 / (1 + abs(x))**2``.

    Examples
    --------
    >>> fastact.softsign_grad([-3.0, 0.0, 1.0])
    array([0.0625, 1.    , 0.25  ])
    """
    return CALLS.softsign_grad(out, x)


def softsign_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * softsign_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.softsign_backward(10.0, [-3.0, 0.0, 1.0])
    array([ 0.625, 10.   ,  2.5  ])
    """
    return CALLS.softsign_backward(out, grad, x)


def softplus(
    x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None, dtype: DTypeLike | None = None
) -> Any:
    """A smooth ReLU, ``log(1 + exp(beta * x)) / beta``.

    Parameters
    ----------
    x : array_like
    beta : array_like
        The sharpness of the bend: positive and finite.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.softplus([-2.0, 0.0, 2.0])
    array([0.12692801, 0.69314718, 2.12692801])
    """
    return (CALLS if dtype is None else calls_in(dtype)).softplus(out, x, beta)


def softplus_grad(x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None) -> Any:
    """The derivative of `softplus`: ``sigmoid(beta * x)``.

    Examples
    --------
    >>> fastact.softplus_grad([-2.0, 0.0, 2.0])
    array([0.11920292, 0.5       , 0.88079708])
    """
    return CALLS.softplus_grad(out, x, beta)


def softplus_backward(
    grad: ArrayLike, x: ArrayLike, beta: ArrayLike = 1.0, *, out: Any = None
) -> Any:
    """``grad * softplus_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.softplus_backward(10.0, [-2.0, 0.0, 2.0])
    array([1.19202922, 5.        , 8.80797078])
    """
    return CALLS.softplus_backward(out, grad, x, beta)


def log_sigmoid(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """``log(sigmoid(x))``, accurate in both tails.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.log_sigmoid([-2.0, 0.0, 2.0])
    array([-2.12692801, -0.69314718, -0.12692801])
    """
    return (CALLS if dtype is None else calls_in(dtype)).log_sigmoid(out, x)


def log_sigmoid_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `log_sigmoid`: ``sigmoid(-x)``.

    Examples
    --------
    >>> fastact.log_sigmoid_grad([-2.0, 0.0, 2.0])
    array([0.88079708, 0.5       , 0.11920292])
    """
    return CALLS.log_sigmoid_grad(out, x)


def log_sigmoid_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * log_sigmoid_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.log_sigmoid_backward(10.0, [-2.0, 0.0, 2.0])
    array([8.80797078, 5.        , 1.19202922])
    """
    return CALLS.log_sigmoid_backward(out, grad, x)


def logit(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The inverse of `sigmoid`, ``log(x / (1 - x))``. It is NaN outside [0, 1].

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.logit([0.0, 0.5, 0.75])
    array([      -inf, 0.        , 1.09861229])
    """
    return (CALLS if dtype is None else calls_in(dtype)).logit(out, x)


def logit_grad(x: ArrayLike, *, out: Any = None) -> Any:
    """The derivative of `logit`: ``1 / (x * (1 - x))``.

    Examples
    --------
    >>> fastact.logit_grad([0.0, 0.5, 0.75])
    array([       inf, 4.        , 5.33333333])
    """
    return CALLS.logit_grad(out, x)


def logit_backward(grad: ArrayLike, x: ArrayLike, *, out: Any = None) -> Any:
    """``grad * logit_grad(x)`` in one pass, from the forward input.

    Examples
    --------
    >>> fastact.logit_backward(10.0, [0.0, 0.5, 0.75])
    array([        inf, 40.        , 53.33333333])
    """
    return CALLS.logit_backward(out, grad, x)


def sigmoid_cross_entropy(
    logits: ArrayLike,
    targets: ArrayLike,
    *,
    pos_weight: ArrayLike = 1.0,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """The logistic loss of each element, ``softplus(logits) - targets * logits``.

    With a weight it is ``(1 - targets) * softplus(logits) + pos_weight * targets *
    softplus(-logits)``.

    Parameters
    ----------
    logits : array_like
    targets : array_like
        Probabilities, usually 0 or 1. One outside [0, 1] gives NaN. They have no say in the
        result's dtype. Either operand may broadcast to the other's shape, but not both.
    pos_weight : array_like
        The weight of the positive class, as in PyTorch: finite, and not negative. One for each
        label goes along the last axis.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The float type to compute in and return.

    Examples
    --------
    >>> fastact.sigmoid_cross_entropy([0.0, 3.0, 3.0], [1, 1, 0])
    array([0.69314718, 0.04858735, 3.04858735])
    >>> fastact.sigmoid_cross_entropy([0.0, 3.0, 3.0], [1, 1, 0], pos_weight=10)
    array([6.93147181, 0.48587352, 3.04858735])
    """
    check_loss_shapes(logits, targets, pos_weight)
    return (CALLS if dtype is None else calls_in(dtype))._sigmoid_cross_entropy(
        out, logits, targets, pos_weight
    )


def sigmoid_cross_entropy_backward(
    grad: ArrayLike,
    logits: ArrayLike,
    targets: ArrayLike,
    *,
    pos_weight: ArrayLike = 1.0,
    out: Any = None,
) -> Any:
    """The gradient with respect to the logits, ``grad * (sigmoid(logits) - targets)``.

    With a weight it is ``grad * ((1 - targets) * sigmoid(logits) - pos_weight * targets *
    sigmoid(-logits))``.

    Examples
    --------
    >>> fastact.sigmoid_cross_entropy_backward(1.0, [0.0, 3.0, 3.0], [1, 1, 0])
    array([-0.5       , -0.04742587,  0.95257413])
    """
    check_loss_shapes(logits, targets, pos_weight)
    return CALLS._sigmoid_cross_entropy_backward(out, grad, logits, targets, pos_weight)

"""The cross entropy of rows of logits, and its backward pass."""

from collections.abc import Hashable
from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from .._calls.geometry import LAST, Axis
from .._calls.loss_call import full_call, plain_call
from .._calls.row_call import parameters_of

# Defaults that a plain call can tell by identity, which is quick and safe for any argument.
_ZERO, _ONE = 0.0, 1.0
_NONE: Literal["none"] = "none"


def softmax_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = LAST,
    *,
    weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = _ZERO,
    where: ArrayLike | None = None,
    temperature: ArrayLike = _ONE,
    reduction: Literal["none", "sum", "mean"] = _NONE,
    return_grad: bool = False,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """The loss of each row, ``-log(p[label])``, for ``p = exp(logits) / sum(exp(logits))``.

    Parameters
    ----------
    logits : array_like
    labels : array_like
        An integer for each row, in [0, n) for rows of n entries. Or floating-point probabilities
        in the shape of the logits.
    weight : array_like, optional
        One for each class, finite and not negative. It multiplies that class's part of the loss.
    ignore_index : int, optional
        A row with this label has a loss and a gradient of 0, and no part in the mean.
    label_smoothing : float
        The share of each row's probability that is spread evenly over its classes.
    where : array_like of bool, optional
        The classes that each row has. A row that has none is ignored.
    reduction : {"none", "sum", "mean"}
        The mean divides by the sum of the labels' weights, and for probabilities by the number of
        rows.
    return_grad : bool
        Return a pair, whose second array is the gradient of the result's sum.
    out : ndarray, optional
        Where to put that gradient. It may be the logits.
    axis, temperature, dtype, dim
        As in every row function. Classes count through a tuple of axes with the last one fastest.

    Examples
    --------
    >>> logits = [[0.0, 0.0], [3.0, 0.0]]
    >>> fastact.softmax_cross_entropy(logits, [1, 0])
    array([0.69314718, 0.04858735])
    >>> loss, grad = fastact.softmax_cross_entropy(
    ...     logits, [1, -100], ignore_index=-100, reduction="mean", return_grad=True
    ... )
    >>> float(loss), grad.tolist()
    (0.693147..., [[0.5, -0.5], [0.0, 0.0]])
    """
    if (
        weight is ignore_index is where is out is None
        and label_smoothing is _ZERO
        and temperature is _ONE
        and reduction is _NONE
        and return_grad is False
    ):
        return _forward(logits, labels, axis, dtype, dim)
    options = weight, ignore_index, label_smoothing, where, temperature, reduction
    return _full_forward(_ONE, logits, labels, axis, *options, return_grad, out, dtype, dim)


def softmax_cross_entropy_backward(
    grad: ArrayLike,
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = LAST,
    *,
    weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = _ZERO,
    where: ArrayLike | None = None,
    temperature: ArrayLike = _ONE,
    reduction: Literal["none", "sum", "mean"] = _NONE,
    return_grad: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient with respect to the logits, ``grad * (p - one_hot(labels))``.

    `grad` broadcasts to the shape of the loss. The other arguments are those of the forward call,
    of which `return_grad` has no effect here.

    Examples
    --------
    >>> fastact.softmax_cross_entropy_backward(1.0, [[0.0, 0.0], [3.0, 0.0]], [1, 0])
    array([[ 0.5       , -0.5       ],
           [-0.04742587,  0.04742587]])
    """
    if (
        weight is ignore_index is where is None
        and label_smoothing is _ZERO
        and temperature is _ONE
        and reduction is _NONE
    ):
        return _backward(grad, logits, labels, axis, out, dim)
    options = weight, ignore_index, label_smoothing, where, temperature, reduction
    return _full_backward(grad, logits, labels, axis, *options, True, out, None, dim)[1]


_forward = plain_call(softmax_cross_entropy, "logits", "labels", "axis", "dtype", "dim")
_backward = plain_call(
    softmax_cross_entropy_backward, "grad", "logits", "labels", "axis", "out", "dim"
)
_NAMES = parameters_of(softmax_cross_entropy)
_full_forward = full_call(softmax_cross_entropy, _NAMES)
_full_backward = full_call(softmax_cross_entropy_backward, _NAMES)

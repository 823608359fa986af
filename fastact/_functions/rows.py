"""The public row functions and their backward passes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._calls import arguments as _arguments
from .._calls.routes import find
from .._calls.row_call import PROGRAM_INDEX, Axis, RowCall, deliver, plain_rows

_SOFTMAX, _LOG_SOFTMAX, _LOGSUMEXP = map(PROGRAM_INDEX.get, ("softmax", "log_softmax", "logsumexp"))


def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """``exp(z) / sum(exp(z))`` over each row, for ``z = (x + bias) / temperature``.

    Parameters
    ----------
    x : array_like
    axis : int, tuple of ints or None
        The axes that a row runs along. None means all.
    where : array_like of bool, optional
        The entries that take part. The others get 0, and so does a row that has none.
    bias : array_like, optional
        Like `where`, it broadcasts against `x` without being expanded in memory.
    temperature : float
        Positive and finite.
    return_logsumexp : bool
        Return a pair, whose second array is ``logsumexp(z, axis)``.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dim : hashable, optional
        For xarray, the names of the dimensions, in place of `axis`.

    Examples
    --------
    >>> fastact.softmax([1.0, 2.0, 3.0])
    array([0.09003057, 0.24472847, 0.66524096])
    >>> fastact.softmax(np.zeros((2, 2)), where=np.tri(2, dtype=bool))
    array([[1. , 0. ],
           [0.5, 0.5]])
    """
    simple = dim is None and return_logsumexp is False
    result = plain_rows(_SOFTMAX, x, axis, where, bias, temperature, out, simple)
    if result is not None:
        return result
    if route := find(x, where, bias, temperature, out, dim=dim):
        return route.rows(softmax, x, axis, where, bias, temperature, return_logsumexp, out, dim)
    call = RowCall(x, axis, where, bias, temperature)
    if return_logsumexp:
        return _with_logsumexp(call, "softmax_and_logsumexp", out)
    return call.entries("softmax", out)


def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """``z - log(sum(exp(z)))`` over each row, for ``z = (x + bias) / temperature``.

    The arguments are those of `softmax`. An entry that `where` drops gets ``-inf``.

    Examples
    --------
    >>> fastact.log_softmax([1.0, 2.0, 3.0])
    array([-2.40760596, -1.40760596, -0.40760596])
    """
    simple = dim is None and return_logsumexp is False
    result = plain_rows(_LOG_SOFTMAX, x, axis, where, bias, temperature, out, simple)
    if result is not None:
        return result
    if route := find(x, where, bias, temperature, out, dim=dim):
        keywords = where, bias, temperature, return_logsumexp, out, dim
        return route.rows(log_softmax, x, axis, *keywords)
    call = RowCall(x, axis, where, bias, temperature)
    if return_logsumexp:
        return _with_logsumexp(call, "log_softmax", out)
    return call.entries("log_softmax", out)


def logsumexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """``log(sum(b * exp(z)))`` over each row, for ``z = (x + bias) / temperature``.

    Parameters
    ----------
    x : array_like
    axis : int, tuple of ints or None
        The axes to sum over. The default is all of them.
    b : array_like, optional
        Weights of any sign. An entry whose weight is 0 is dropped, whatever it holds.
    keepdims : bool
        Keep the summed axes, with length 1.
    return_sign : bool
        Return the logarithm of the sum's magnitude, and its sign. Otherwise a negative sum gives
        NaN.
    where, bias, temperature, out, dim
        As in `softmax`. A row with no entries gives ``-inf``.

    Examples
    --------
    >>> fastact.logsumexp([[0.0, 0.0], [1000.0, -np.inf]], axis=1).round(4).tolist()
    [0.6931, 1000.0]
    >>> fastact.logsumexp([1.0, 2.0], b=[1, -1], return_sign=True)
    (np.float64(1.54132485...), np.float64(-1.0))
    """
    simple = b is dim is None and keepdims is return_sign is False
    result = plain_rows(_LOGSUMEXP, x, axis, where, bias, temperature, out, simple)
    if result is not None:
        return result
    if route := find(x, b, where, bias, temperature, out, dim=dim):
        keywords = b, keepdims, return_sign, where, bias, temperature, out, dim
        return route.rows(logsumexp, x, axis, *keywords)
    call = RowCall(x, axis, where, bias, temperature, b=b)
    if out is not None:
        _arguments.check_out(out, call.row_shape(keepdims), call.dtype)
    total = call.new_per_row()
    sign = call.new_per_row() if return_sign else None
    if b is not None:
        program = "logsumexp_signed" if return_sign else "logsumexp_weighted"
    else:
        program = "logsumexp_and_sign" if return_sign else "logsumexp"
    call.run(program, None, None, None, total, sign)
    result = call.squeezed(total, keepdims)
    if out is not None:
        result = deliver(result, out)
    return result if sign is None else (result, call.squeezed(sign, keepdims))


def softmax_cross_entropy(
    logits: ArrayLike, labels: ArrayLike, axis: Axis = -1, *, dim: Hashable = None
) -> Any:
    """The loss of each row, ``-log_softmax(logits)[label]``, with no array of the logits' size.

    Parameters
    ----------
    logits : array_like
    labels : array_like of int
        One for each row, in [0, n) for rows of n entries.
    axis, dim
        As in `softmax`. Labels count through a tuple of axes with the last one fastest.

    Examples
    --------
    >>> fastact.softmax_cross_entropy([[0.0, 0.0], [3.0, 0.0]], [1, 0])
    array([0.69314718, 0.04858735])
    """
    if route := find(logits, labels, dim=dim):
        return route.rows(softmax_cross_entropy, logits, labels, axis, dim)
    call = RowCall(logits, axis, name="logits")
    picked, loss = np.asarray(call.x[call.locate_labels(labels)]), call.new_per_row()
    call.run("cross_entropy", None, None, picked, loss)
    return call.squeezed(loss)


def softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of ``p = softmax(x)``: ``p * (grad - sum(p * grad)) / temperature``.

    The other arguments are those of the forward call. Summed to the shape of `bias`, this is its
    gradient too.

    Examples
    --------
    >>> fastact.softmax_backward([1.0, 0.0], [3.0, 3.0])
    array([ 0.25, -0.25])
    """
    if route := find(grad, x, where, bias, temperature, out, dim=dim):
        return route.rows(softmax_backward, grad, x, axis, where, bias, temperature, out, dim)
    call = RowCall(x, axis, where, bias, temperature, grad=_required(grad))
    return call.entries("softmax_backward", out)


def log_softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `log_softmax`: ``(grad - softmax(x) * sum(grad)) / temperature``.

    The other arguments are those of the forward call.

    Examples
    --------
    >>> fastact.log_softmax_backward([1.0, 0.0], [3.0, 3.0])
    array([ 0.5, -0.5])
    """
    if route := find(grad, x, where, bias, temperature, out, dim=dim):
        return route.rows(log_softmax_backward, grad, x, axis, where, bias, temperature, out, dim)
    call = RowCall(x, axis, where, bias, temperature, grad=_required(grad))
    return call.entries("log_softmax_backward", out)


def logsumexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = None,
    *,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `logsumexp`: ``grad * b * exp(z) / sum(b * exp(z)) / temperature``.

    `grad` broadcasts to the shape of the forward result. The other arguments are those of the
    forward call.

    Examples
    --------
    >>> fastact.logsumexp_backward(1.0, [3.0, 3.0], b=[1, 3])
    array([0.25, 0.75])
    """
    if route := find(grad, x, b, where, bias, temperature, out, dim=dim):
        keywords = b, keepdims, return_sign, where, bias, temperature, out, dim
        return route.rows(logsumexp_backward, grad, x, axis, *keywords)
    call = RowCall(x, axis, where, bias, temperature, b=b, row_grad=_required(grad))
    row_grad = call.per_row(call.parameter(grad, "grad"), "grad", keepdims)
    program = "logsumexp_backward" if b is None else "logsumexp_weighted_backward"
    return call.entries(program, out, row_grad)


def softmax_cross_entropy_backward(
    grad: ArrayLike,
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    *,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient with respect to the logits, ``grad * (softmax(logits) - one_hot(labels))``.

    `grad` has one value for each row, or one for all: ``1 / rows`` gives that of the mean loss.

    Examples
    --------
    >>> fastact.softmax_cross_entropy_backward(1.0, [[0.0, 0.0], [3.0, 0.0]], [1, 0])
    array([[ 0.5       , -0.5       ],
           [-0.04742587,  0.04742587]])
    """
    if route := find(grad, logits, labels, out, dim=dim):
        return route.rows(softmax_cross_entropy_backward, grad, logits, labels, axis, out, dim)
    call = RowCall(logits, axis, name="logits", row_grad=_required(grad))
    index, at_label = tuple(map(np.array, call.locate_labels(labels))), call.new_per_row()
    row_grad = call.per_row(call.parameter(grad, "grad"), "grad")
    target = _arguments.empty_like(call.x, call.dtype) if out is None else out
    run = call.run if out is None else call.entries  # Only the caller's array needs checking.
    run("cross_entropy_backward", target, row_grad, np.array(call.x[index]), at_label)
    with np.errstate(all="ignore"):
        np.asarray(target)[index] = at_label
    return target if target.ndim or out is not None else target[()]


def softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`softmax_backward` from the output y: ``y * (grad - sum(y * grad)) / temperature``.

    Examples
    --------
    >>> fastact.softmax_backward_from_output([1.0, 0.0], [0.5, 0.5])
    array([ 0.25, -0.25])
    """
    if route := find(grad, y, where, temperature, out, dim=dim):
        return route.rows(softmax_backward_from_output, grad, y, axis, where, temperature, out, dim)
    call = RowCall(y, axis, where, None, temperature, name="y", grad=_required(grad))
    return call.entries("softmax_backward_from_output", out)


def log_softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = -1,
    *,
    where: ArrayLike | None = None,
    temperature: float = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`log_softmax_backward` from the output y: ``(grad - exp(y) * sum(grad)) / temperature``.

    Examples
    --------
    >>> fastact.log_softmax_backward_from_output([1.0, 0.0], np.log([0.5, 0.5]))
    array([ 0.5, -0.5])
    """
    if route := find(grad, y, where, temperature, out, dim=dim):
        keywords = where, temperature, out, dim
        return route.rows(log_softmax_backward_from_output, grad, y, axis, *keywords)
    call = RowCall(y, axis, where, None, temperature, name="y", grad=_required(grad))
    return call.entries("log_softmax_backward_from_output", out)


def _with_logsumexp(call: RowCall, program: str, out: Any) -> tuple[Any, Any]:
    total = call.new_per_row()
    return call.entries(program, out, None, None, total), call.squeezed(total)


def _required(grad: ArrayLike | None) -> ArrayLike:
    if grad is None:
        raise TypeError("grad must be an array or a number, not None")
    return grad

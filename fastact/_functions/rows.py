"""The public row functions and their backward passes."""

from collections.abc import Hashable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._calls.geometry import LAST, Axis
from .._calls.row_call import row_call

__all__ = [
    "log_softmax",
    "log_softmax_backward",
    "log_softmax_backward_from_output",
    "logmeanexp",
    "logmeanexp_backward",
    "logsumexp",
    "logsumexp_backward",
    "softmax",
    "softmax_backward",
    "softmax_backward_from_output",
    "softmax_entropy",
    "softmax_entropy_backward",
]


def softmax(
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``exp(z) / sum(exp(z))`` over each row, for ``z = (scale * x + bias) / temperature``.

    Parameters
    ----------
    x : array_like
    axis : int, tuple of ints or None
        The axes that a row runs along. None means all.
    where : array_like of bool, optional
        The entries that take part. The others get 0, and so does a row that has none.
    bias : array_like, optional
        Like `where`, it broadcasts against `x` without being expanded in memory.
    scale : float
        Finite and not 0: attention's ``1 / sqrt(d)``, or -1 for costs.
    temperature : array_like
        Positive and finite. An array broadcasts against `x`, and has length 1 on the row's axes.
    return_logsumexp : bool
        Return a pair, whose second array is ``logsumexp(z, axis)``.
    out : ndarray, optional
        Where to put the result. It may be an input.
    dtype : dtype, optional
        The floating-point type to compute in and return.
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
    return _CALLS["softmax"](
        x, axis, where, bias, scale, temperature, return_logsumexp, out, dtype, dim
    )


def log_softmax(
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    return_logsumexp: bool = False,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``z - log(sum(exp(z)))`` over each row, for ``z = (scale * x + bias) / temperature``.

    The arguments are those of `softmax`. An entry that `where` drops gets ``-inf``.

    Examples
    --------
    >>> fastact.log_softmax([1.0, 2.0, 3.0])
    array([-2.40760596, -1.40760596, -0.40760596])
    """
    return _CALLS["log_softmax"](
        x, axis, where, bias, scale, temperature, return_logsumexp, out, dtype, dim
    )


def logsumexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``log(sum(b * exp(z)))`` over each row, for ``z = (scale * x + bias) / temperature``.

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
    where, bias, scale, temperature, out, dtype, dim
        As in `softmax`. A row with no entries gives ``-inf``.

    Examples
    --------
    >>> fastact.logsumexp([[0.0, 0.0], [1000.0, -np.inf]], axis=1).round(4).tolist()
    [0.6931, 1000.0]
    >>> fastact.logsumexp([1.0, 2.0], b=[1, -1], return_sign=True)
    (np.float64(1.54132485...), np.float64(-1.0))
    """
    return _CALLS["logsumexp"](
        x, axis, b, keepdims, return_sign, where, bias, scale, temperature, out, dtype, dim
    )


def logmeanexp(
    x: ArrayLike,
    axis: Axis = None,
    *,
    where: ArrayLike | None = None,
    keepdims: bool = False,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``log(mean(exp(x)))`` over the entries of each row that `where` keeps.

    The arguments are those of `logsumexp`. A row with no entries gives NaN.

    Examples
    --------
    >>> fastact.logmeanexp([[1000.0, 1000.0], [0.0, -np.inf]], axis=1).round(4).tolist()
    [1000.0, -0.6931]
    """
    return _CALLS["logmeanexp"](x, axis, where, keepdims, out, dtype, dim)


def softmax_entropy(
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dtype: DTypeLike | None = None,
    dim: Hashable = None,
) -> Any:
    """``-sum(p * log(p))`` over each row, for ``p = softmax(x)``.

    The arguments are those of `softmax`. A row with no entries gives 0.

    Examples
    --------
    >>> fastact.softmax_entropy([[0.0, 0.0], [100.0, 0.0]])
    array([6.93147181e-01, 3.75727674e-42])
    """
    return _CALLS["softmax_entropy"](x, axis, where, bias, scale, temperature, out, dtype, dim)


def softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of ``p = softmax(x)``: ``p * (grad - sum(p * grad)) * scale / temperature``.

    The other arguments are those of the forward call. Divided by `scale` and summed to the shape of
    `bias`, this is its gradient too.

    Examples
    --------
    >>> fastact.softmax_backward([1.0, 0.0], [3.0, 3.0])
    array([ 0.25, -0.25])
    """
    return _CALLS["softmax_backward"](grad, x, axis, where, bias, scale, temperature, out, dim)


def log_softmax_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `log_softmax`: ``(grad - softmax(x) * sum(grad)) * scale / temperature``.

    The other arguments are those of the forward call.

    Examples
    --------
    >>> fastact.log_softmax_backward([1.0, 0.0], [3.0, 3.0])
    array([ 0.5, -0.5])
    """
    return _CALLS["log_softmax_backward"](grad, x, axis, where, bias, scale, temperature, out, dim)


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
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `logsumexp`: ``grad * b * exp(z) / sum(b * exp(z)) * scale / temperature``.

    `grad` broadcasts to the shape of the forward result. The other arguments are those of the
    forward call.

    Examples
    --------
    >>> fastact.logsumexp_backward(1.0, [3.0, 3.0], b=[1, 3])
    array([0.25, 0.75])
    """
    return _CALLS["logsumexp_backward"](
        grad, x, axis, b, keepdims, return_sign, where, bias, scale, temperature, out, dim
    )


def logmeanexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = None,
    *,
    where: ArrayLike | None = None,
    keepdims: bool = False,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of `logmeanexp`: ``grad * softmax(x)``.

    `grad` broadcasts to the shape of the forward result. The other arguments are those of the
    forward call.

    Examples
    --------
    >>> fastact.logmeanexp_backward(1.0, [3.0, 3.0])
    array([0.5, 0.5])
    """
    return _CALLS["logmeanexp_backward"](grad, x, axis, where, keepdims, out, dim)


def softmax_entropy_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    scale: float = 1.0,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """The gradient of the entropy h: ``-grad * p * (log(p) + h) * scale / temperature``.

    `grad` broadcasts to the shape of h. The other arguments are those of the forward call.

    Examples
    --------
    >>> fastact.softmax_entropy_backward(1.0, [1.0, 0.0])
    array([-0.19661193,  0.19661193])
    """
    return _CALLS["softmax_entropy_backward"](
        grad, x, axis, where, bias, scale, temperature, out, dim
    )


def softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`softmax_backward` from the output y: ``y * (grad - sum(y * grad)) / temperature``.

    Examples
    --------
    >>> fastact.softmax_backward_from_output([1.0, 0.0], [0.5, 0.5])
    array([ 0.25, -0.25])
    """
    return _CALLS["softmax_backward_from_output"](grad, y, axis, where, temperature, out, dim)


def log_softmax_backward_from_output(
    grad: ArrayLike,
    y: ArrayLike,
    axis: Axis = LAST,
    *,
    where: ArrayLike | None = None,
    temperature: ArrayLike = 1.0,
    out: Any = None,
    dim: Hashable = None,
) -> Any:
    """`log_softmax_backward` from the output y: ``(grad - exp(y) * sum(grad)) / temperature``.

    Examples
    --------
    >>> fastact.log_softmax_backward_from_output([1.0, 0.0], np.log([0.5, 0.5]))
    array([ 0.5, -0.5])
    """
    return _CALLS["log_softmax_backward_from_output"](grad, y, axis, where, temperature, out, dim)


_CALLS = {name: row_call(globals()[name]) for name in __all__}

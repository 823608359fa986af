"""The functions of `scipy.special`, under SciPy's names, signatures and defaults.

For real input, changing the import is the whole migration.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._backends import extension
from ._calls import arguments as _arguments
from ._calls import routes
from ._calls.operation import CALLS, OPERATIONS
from ._calls.row_call import Axis
from ._functions import rows

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]


def _by_ufunc(kernel: str, out: Any, x: Any, /, *parameters: float, **options: Any) -> Any:
    """Only for a ufunc's keywords: the bare ufunc bypasses the integrations."""
    if out is not None:  # An explicit None would silence NumPy's warning about `where`.
        options["out"] = out
    with np.errstate(all="ignore"):  # Casts may overflow.
        if extension.lib:
            return OPERATIONS[kernel].ufunc(x, *parameters, **options)
        # Numba's ufuncs have other dtype rules and no `where`, so a copy takes the keywords.
        if options.get("dtype") is not None:
            casting = options.get("casting", "same_kind")
            x = _arguments.as_array(x, "x").astype(options["dtype"], casting=casting)
        return np.positive(CALLS[kernel](None, x, *parameters), **options)


def expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """The logistic sigmoid, ``1 / (1 + exp(-x))``.

    Parameters
    ----------
    x : array_like
    out : ndarray, optional
    **kwargs
        The keywords of a ufunc, such as ``where`` and ``dtype``.

    Examples
    --------
    >>> fastact.special.expit([-np.inf, 0.0, 2.0])
    array([0.        , 0.5       , 0.88079708])
    """
    return _by_ufunc("sigmoid", out, x, **kwargs) if kwargs else CALLS["sigmoid"](out, x)


def log_expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(expit(x))``, accurate in both tails. The arguments are those of `expit`.

    Examples
    --------
    >>> fastact.special.log_expit([-1000.0, 100.0])
    array([-1.00000000e+03, -3.72007598e-44])
    """
    return _by_ufunc("log_sigmoid", out, x, **kwargs) if kwargs else CALLS["log_sigmoid"](out, x)


def logit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """The inverse of `expit`, ``log(x / (1 - x))``. The arguments are those of `expit`.

    Examples
    --------
    >>> fastact.special.logit([0.0, 0.5, 0.75, 2.0])
    array([      -inf, 0.        , 1.09861229,        nan])
    """
    return _by_ufunc("logit", out, x, **kwargs) if kwargs else CALLS["logit"](out, x)


def softplus(x: ArrayLike, *, out: Any = None, **kwargs: Any) -> Any:
    """``log(1 + exp(x))``. The keywords are those of `expit`.

    Examples
    --------
    >>> fastact.special.softplus([-1.0, 0.0, 1.0])
    array([0.31326169, 0.69314718, 1.31326169])
    """
    if kwargs:
        return _by_ufunc("softplus", out, x, 1.0, **kwargs)
    return CALLS["softplus"](out, x, 1.0)


def softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """``exp(x) / sum(exp(x))``. Unlike `fastact.softmax`, it normalises the whole array by default.

    Parameters
    ----------
    x : array_like
    axis : int, tuple of ints or None

    Examples
    --------
    >>> fastact.special.softmax(np.zeros((2, 2)))
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    return rows.softmax(x, axis)


def log_softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """``x - logsumexp(x)``. The arguments are those of `softmax`, so the default is every axis.

    Examples
    --------
    >>> fastact.special.log_softmax([1000.0, 1.0])
    array([   0., -999.])
    """
    return rows.log_softmax(x, axis)


def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """``log(sum(b * exp(a)))``.

    Parameters
    ----------
    a : array_like
    axis, b, keepdims, return_sign
        As in `fastact.logsumexp`, except that `b` has a say in the dtype of the result.

    Examples
    --------
    >>> fastact.special.logsumexp([1.0, 2.0], b=[1, -1], return_sign=True)
    (np.float64(1.5413...), np.float64(-1.0))
    """
    if b is not None and not routes.find(a, b):
        (values, b), dtype = _arguments.as_data({"a": a, "b": b})
        a = _arguments.clean(values, dtype)
    return rows.logsumexp(a, axis, b=b, keepdims=keepdims, return_sign=return_sign)

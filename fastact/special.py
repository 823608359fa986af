"""The functions of `scipy.special`, under SciPy's names, signatures and defaults.

Changing the import is the whole migration. Complex and long double input is handed to SciPy.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._backends import extension
from ._calls import arguments as _arguments
from ._calls import routes
from ._calls.geometry import Axis
from ._calls.operation import CALLS, OPERATIONS
from ._containers.libraries import library_of
from ._functions import rows

__all__ = ["expit", "log_expit", "log_softmax", "logit", "logsumexp", "softmax", "softplus"]


#: Where SciPy defines each function. Its public name may have been rebound to the one here.
_HOMES = {
    **dict.fromkeys(("expit", "log_expit", "logit"), "_ufuncs"),
    **dict.fromkeys(("log_softmax", "logsumexp", "softmax"), "_logsumexp"),
    "softplus": "_basic",
}


def _is_for_scipy(value: Any) -> bool:
    """Whether it is complex or long double, as an array, a list, a number or a dtype."""
    dtype = value if isinstance(value, np.dtype) else getattr(value, "dtype", None)
    if not isinstance(dtype, np.dtype):
        if library_of(routes.kind_of(value)) in ("array_likes", "overrides", "refused"):
            return False  # Reading it may be costly, or warn.
        try:
            dtype = np.asarray(value).dtype
        except (TypeError, ValueError, RuntimeError):
            return False
    return dtype.kind == "c" or dtype.type is np.longdouble


def _scipys(name: str, refusal: TypeError, *values: Any) -> Callable[..., Any]:
    """Return SciPy's function if fastact refused these values for their type, or else raise."""
    if not any(map(_is_for_scipy, values)):
        raise refusal
    try:
        import scipy.special
    except ImportError:
        raise TypeError(f"{name} needs SciPy for complex or long double input") from refusal
    function: Callable[..., Any] = getattr(scipy.special, name)
    if function is globals()[name]:
        function = getattr(importlib.import_module(f"scipy.special.{_HOMES[name]}"), name)
    return function


def _by_scipy(name: str, refusal: TypeError, out: Any, x: Any, /, **options: Any) -> Any:
    function = _scipys(name, refusal, x, np.dtype(options.get("dtype")))
    return function(x, **options) if out is None else function(x, out=out, **options)


def _unlabelled(value: Any) -> Any:
    """SciPy's row functions read tables and columns as arrays, and callers index the result."""
    if type(value) is np.ndarray or (type(value) is list and {float}.issuperset(map(type, value))):
        return value
    kind = routes.kind_of(value)
    if library_of(kind) == "array_likes":
        from ._containers.array_likes import read

        return read(list(map(_unlabelled, value)) if kind is routes.Nested else value, "the input")
    # pd.col("a") has no values yet, and a masked column keeps its mask.
    readable = hasattr(kind, "__array__") and not issubclass(kind, np.ma.MaskedArray)
    return np.asarray(value) if readable and library_of(kind) in ("astropy", "pandas") else value


def _scipys_rows(name: str, refusal: TypeError, *values: Any) -> Callable[..., Any]:
    """SciPy would drop a mask or a unit."""
    if any(np.ma.isMaskedArray(v) or library_of(type(v)) == "overrides" for v in values):
        raise refusal
    return _scipys(name, refusal, *values)


def _by_ufunc(kernel: str, out: Any, x: Any, /, *parameters: float, **options: Any) -> Any:
    """Only for a ufunc's keywords: the bare ufunc bypasses the integrations."""
    if options.keys() == {"dtype"} and routes.find(x):
        return OPERATIONS[kernel].in_dtype(options["dtype"]).call(out, x, *parameters)
    if (kind := routes.kind_of(x)) is routes.Nested or library_of(kind) in ("arrow", "polars"):
        raise TypeError(f"x would lose its masks or nulls in a call with {', '.join(options)}")
    if out is not None:  # An explicit None would silence NumPy's warning about `where`.
        options["out"] = out
    with np.errstate(all="ignore"):  # Casts may overflow.
        if extension.lib:
            return OPERATIONS[kernel].ufunc(x, *parameters, **options)
        # Numba's ufuncs have other dtype rules and no `where`, so a copy takes the keywords.
        if options.get("dtype") is not None:
            casting = options.get("casting", "same_kind")
            x = _arguments.as_array(x, "x").astype(options["dtype"], casting=casting)
        return np.positive(OPERATIONS[kernel].call(None, x, *parameters), **options)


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
    try:
        if kwargs:
            return _by_ufunc("sigmoid", out, x, **kwargs)
        return CALLS.sigmoid(out, x)
    except TypeError as refusal:
        return _by_scipy("expit", refusal, out, x, **kwargs)


def log_expit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """``log(expit(x))``, accurate in both tails. The arguments are those of `expit`.

    Examples
    --------
    >>> fastact.special.log_expit([-1000.0, 100.0])
    array([-1.00000000e+03, -3.72007598e-44])
    """
    try:
        if kwargs:
            return _by_ufunc("log_sigmoid", out, x, **kwargs)
        return CALLS.log_sigmoid(out, x)
    except TypeError as refusal:
        return _by_scipy("log_expit", refusal, out, x, **kwargs)


def logit(x: ArrayLike, /, out: Any = None, **kwargs: Any) -> Any:
    """The inverse of `expit`, ``log(x / (1 - x))``. The arguments are those of `expit`.

    Examples
    --------
    >>> fastact.special.logit([0.0, 0.5, 0.75, 2.0])
    array([      -inf, 0.        , 1.09861229,        nan])
    """
    try:
        if kwargs:
            return _by_ufunc("logit", out, x, **kwargs)
        return CALLS.logit(out, x)
    except TypeError as refusal:
        return _by_scipy("logit", refusal, out, x, **kwargs)


def softplus(x: ArrayLike, *, out: Any = None, **kwargs: Any) -> Any:
    """``log(1 + exp(x))``. The keywords are those of `expit`.

    Examples
    --------
    >>> fastact.special.softplus([-1.0, 0.0, 1.0])
    array([0.31326169, 0.69314718, 1.31326169])
    """
    try:
        if kwargs:
            return _by_ufunc("softplus", out, x, 1.0, **kwargs)
        return CALLS.softplus(out, x, 1.0)
    except TypeError as refusal:
        return _by_scipy("softplus", refusal, out, x, **kwargs)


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
    x = _unlabelled(x)
    try:
        return rows.softmax(x, axis)
    except TypeError as refusal:
        return _scipys_rows("softmax", refusal, x)(x, axis)


def log_softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """``x - logsumexp(x)``. The arguments are those of `softmax`, so the default is every axis.

    Examples
    --------
    >>> fastact.special.log_softmax([1000.0, 1.0])
    array([   0., -999.])
    """
    x = _unlabelled(x)
    try:
        return rows.log_softmax(x, axis)
    except TypeError as refusal:
        return _scipys_rows("log_softmax", refusal, x)(x, axis)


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
    a, b = _unlabelled(a), b if b is None else _unlabelled(b)
    try:
        alike = type(a) is type(b) is np.ndarray and a.dtype == b.dtype
        if b is not None and not alike and not routes.find(a, b):
            (values, b), dtype = _arguments.as_data({"a": a, "b": b})
            a = _arguments.clean(values, dtype)
        return rows.logsumexp(a, axis, b=b, keepdims=keepdims, return_sign=return_sign)
    except TypeError as refusal:
        return _scipys_rows("logsumexp", refusal, a, b)(a, axis, b, keepdims, return_sign)

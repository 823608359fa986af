"""Elementary functions for the body of an activation. They also take arrays, and work in `@njit`.

On arrays they follow the rules of the other elementwise functions, and compile at the first call.
"""

import functools
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from ._backends.compiling import no_fork
from ._catalogue import Parameter

__all__ = ["abs", "exp", "expm1", "log", "log1p", "maximum", "minimum", "sqrt", "where"]


@functools.cache
def _operation(name: str, data: tuple[str, ...] = ("x",), *parameters: str) -> Any:
    with no_fork():
        from ._custom.operations import primitive

    return primitive(name, data, tuple(map(Parameter, parameters)))


def exp(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """e^x.

    Examples
    --------
    >>> fastact.math.exp([0.0, 1.0])
    array([1.        , 2.71828183])
    """
    return _operation("exp").in_dtype(dtype).call(out, x)


def expm1(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """e^x - 1, accurate near 0.

    Examples
    --------
    >>> fastact.math.expm1([1e-20])
    array([1.e-20])
    """
    return _operation("expm1").in_dtype(dtype).call(out, x)


def log(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The natural logarithm: -inf at 0, and NaN below.

    Examples
    --------
    >>> fastact.math.log([0.0, 1.0])
    array([-inf,   0.])
    """
    return _operation("log").in_dtype(dtype).call(out, x)


def log1p(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """log(1 + x), accurate near 0.

    Examples
    --------
    >>> fastact.math.log1p([1e-20])
    array([1.e-20])
    """
    return _operation("log1p").in_dtype(dtype).call(out, x)


def sqrt(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The square root: NaN below 0.

    Examples
    --------
    >>> fastact.math.sqrt([4.0, 9.0])
    array([2., 3.])
    """
    return _operation("sqrt").in_dtype(dtype).call(out, x)


def abs(x: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """|x|. Its derivative at 0 is 0.

    Examples
    --------
    >>> fastact.math.abs([-2.0, 3.0])
    array([2., 3.])
    """
    return _operation("absolute").in_dtype(dtype).call(out, x)


def minimum(a: ArrayLike, b: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The smaller of a and b, or NaN if either is. At a tie each gets half of the derivative.

    Examples
    --------
    >>> fastact.math.minimum([-1.0, 2.0], 0.0)
    array([-1.,  0.])
    """
    return _operation("minimum", ("a", "b")).in_dtype(dtype).call(out, a, b)


def maximum(a: ArrayLike, b: ArrayLike, *, out: Any = None, dtype: DTypeLike | None = None) -> Any:
    """The larger of a and b, or NaN if either is. At a tie each gets half of the derivative.

    Examples
    --------
    >>> fastact.math.maximum([-1.0, 2.0], 0.0)
    array([0., 2.])
    """
    return _operation("maximum", ("a", "b")).in_dtype(dtype).call(out, a, b)


def where(
    condition: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    *,
    out: Any = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """a where the condition holds, else b. The side not taken reaches no value or derivative.

    Examples
    --------
    >>> fastact.math.where([True, False], [1.0, 2.0], 0.0)
    array([1., 0.])
    """
    return _operation("where", ("a", "b"), "condition").in_dtype(dtype).call(out, a, b, condition)

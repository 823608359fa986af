"""Elementary functions for the body of an activation. They also take arrays, and work in `@njit`.

On arrays they follow the rules of the other elementwise functions, and compile at the first call.
"""

import functools
from typing import Any

from numpy.typing import ArrayLike

from ._catalogue import Parameter

__all__ = ["abs", "exp", "expm1", "log", "log1p", "maximum", "minimum", "sqrt", "where"]


@functools.cache
def _call(name: str, data: tuple[str, ...] = ("x",), *parameters: str) -> Any:
    from ._custom.operations import primitive

    return primitive(name, data, tuple(map(Parameter, parameters))).call


def exp(x: ArrayLike, *, out: Any = None) -> Any:
    """e^x.

    Examples
    --------
    >>> fastact.math.exp([0.0, 1.0])
    array([1.        , 2.71828183])
    """
    return _call("exp")(out, x)


def expm1(x: ArrayLike, *, out: Any = None) -> Any:
    """e^x - 1, accurate near 0.

    Examples
    --------
    >>> fastact.math.expm1([1e-20])
    array([1.e-20])
    """
    return _call("expm1")(out, x)


def log(x: ArrayLike, *, out: Any = None) -> Any:
    """The natural logarithm: -inf at 0, and NaN below.

    Examples
    --------
    >>> fastact.math.log([0.0, 1.0])
    array([-inf,   0.])
    """
    return _call("log")(out, x)


def log1p(x: ArrayLike, *, out: Any = None) -> Any:
    """log(1 + x), accurate near 0.

    Examples
    --------
    >>> fastact.math.log1p([1e-20])
    array([1.e-20])
    """
    return _call("log1p")(out, x)


def sqrt(x: ArrayLike, *, out: Any = None) -> Any:
    """The square root: NaN below 0.

    Examples
    --------
    >>> fastact.math.sqrt([4.0, 9.0])
    array([2., 3.])
    """
    return _call("sqrt")(out, x)


def abs(x: ArrayLike, *, out: Any = None) -> Any:
    """|x|. Its derivative at 0 is 0.

    Examples
    --------
    >>> fastact.math.abs([-2.0, 3.0])
    array([2., 3.])
    """
    return _call("absolute")(out, x)


def minimum(a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """The smaller of a and b, or NaN if either is. At a tie each gets half of the derivative.

    Examples
    --------
    >>> fastact.math.minimum([-1.0, 2.0], 0.0)
    array([-1.,  0.])
    """
    return _call("minimum", ("a", "b"))(out, a, b)


def maximum(a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """The larger of a and b, or NaN if either is. At a tie each gets half of the derivative.

    Examples
    --------
    >>> fastact.math.maximum([-1.0, 2.0], 0.0)
    array([0., 2.])
    """
    return _call("maximum", ("a", "b"))(out, a, b)


def where(condition: ArrayLike, a: ArrayLike, b: ArrayLike, *, out: Any = None) -> Any:
    """a where the condition holds, else b. The side not taken reaches no value or derivative.

    Examples
    --------
    >>> fastact.math.where([True, False], [1.0, 2.0], 0.0)
    array([1., 0.])
    """
    return _call("where", ("a", "b"), "condition")(out, a, b, condition)

"""Activations as objects: a user's own, and the built-in ones by name."""

import functools
import inspect
import numbers
import sys
from collections.abc import Callable
from typing import Any, Literal

from .._backends.compiling import no_fork
from .._calls.published import PUBLISHED
from .passes import POSITIONAL, Argument, Jittable, Missing, Pass, fingerprint
from .recordings import NoDerivativeError, Recording

#: What `get` has returned, by the name of its function.
_by_name: dict[str, "Activation"] = {}


class Activation(Jittable):
    """A function with its derivatives, as `activation` and `get` return it.

    Attributes
    ----------
    grad : callable
        ``grad(x, ...)`` is the derivative by x.
    backward : callable
        ``backward(grad, x, ...)`` is the gradient by x, given `grad` for the output.

    Examples
    --------
    >>> isinstance(fastact.get("relu"), fastact.Activation)
    True
    """

    def __init__(
        self, forward: Callable[..., Any], grad: Callable[..., Any], backward: Callable[..., Any]
    ) -> None:
        self._forward, self.grad, self.backward = forward, grad, backward
        self.__name__ = self.__qualname__ = forward.__name__
        self.__signature__ = inspect.signature(forward)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._forward(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<fastact activation {self.__name__}>"

    def __reduce__(self) -> Any:
        """By name where another process can import it, and otherwise as what was traced."""
        if _by_name.get(self.__name__) is self:
            return get, (self.__name__,)
        home = sys.modules.get(self.__module__) if self.__module__ != "__main__" else None
        if getattr(home, self.__qualname__, None) is self:
            return self.__qualname__
        return Activation, (self._forward, self.grad, self.backward), {"__doc__": self.__doc__}

    def fingerprint(self) -> str:
        return f"activation {fingerprint(self._forward)}"


def _arguments_of(body: Callable[..., Any], name: str) -> list[Argument]:
    if not callable(body):
        raise TypeError(f"activation takes a function, not {type(body).__name__}")
    arguments = list(inspect.signature(body).parameters.values())
    if not arguments or arguments[0].kind > POSITIONAL:
        raise TypeError(f"{name} must take its input as its first positional argument")
    for argument in arguments:
        if argument.kind in (Argument.VAR_POSITIONAL, Argument.VAR_KEYWORD):
            raise TypeError(f"{name} must name each of its parameters, and cannot take {argument}")
        if argument.name in ("out", "dtype", "grad"):
            raise TypeError(f"{name} has an argument {argument.name!r}, a name that fastact adds")
        if not (argument.default is Argument.empty or isinstance(argument.default, numbers.Real)):
            raise TypeError(
                f"the default of {argument.name} must be a number: {name} has {argument}"
            )
    return [argument.replace(annotation=Argument.empty) for argument in arguments]


def _with_grad(arguments: list[Argument]) -> list[Argument]:
    return [Argument("grad", min(arguments[0].kind, POSITIONAL)), *arguments]


def _derived(
    recording: Recording, role: Literal["grad", "backward"], arguments: list[Argument]
) -> Callable[..., Any]:
    try:
        return Pass(recording._replace(role=role), arguments)
    except NoDerivativeError as error:
        return Missing(f"{recording.name}.{role}", str(error))


def activation(body: Callable[..., Any]) -> Activation:
    """Turn a formula into an activation that runs as one vector loop, and derive it.

    The body runs once, now, on stand-ins for single numbers, so the globals that it reads keep
    their present values. The loop is compiled at the first call, with no C compiler.

    Parameters
    ----------
    body : callable
        A function of x and of any numeric parameters. It may use arithmetic, comparisons,
        fastact's elementwise functions, `fastact.math` and other activations.

    Returns
    -------
    Activation
        It takes the body's arguments, ``out=`` and ``dtype=``, like a built-in function, and has
        ``.grad(x, ...)`` and ``.backward(grad, x, ...)``.

    Raises
    ------
    TypeError
        If the body cannot be traced, as with an ``if`` on x: use `fastact.math.where`.

    Examples
    --------
    >>> @fastact.activation
    ... def scaled_square(x, scale=1.0):
    ...     return scale * fastact.relu(x) ** 2
    >>> scaled_square([-1.0, 3.0])
    array([0., 9.])
    >>> scaled_square.grad([-1.0, 3.0], scale=0.5)
    array([0., 3.])
    """
    with no_fork():
        from .traced import record

    name = getattr(body, "__name__", "activation")
    arguments = _arguments_of(body, name)
    names, count = [a.name for a in arguments], sum(a.kind <= POSITIONAL for a in arguments)

    def call(*values: Any) -> Any:
        return body(*values[:count], **dict(zip(names[count:], values[count:], strict=True)))

    recording = record(call, name, names)
    made = Activation(
        Pass(recording, arguments),
        _derived(recording, "grad", arguments),
        _derived(recording, "backward", _with_grad(arguments)),
    )
    functools.update_wrapper(made, body, ("__module__", "__qualname__", "__doc__"), ())
    return made


def get(name: str) -> Activation:
    """Return a built-in function by name, with its derivatives as ``.grad`` and ``.backward``.

    Parameters
    ----------
    name : str
        A public name such as ``"gelu"`` or ``"glu"``, or ``"gelu_tanh"`` for that form.

    Returns
    -------
    Activation
        Row functions, gated functions and losses have ``.backward`` alone.

    Raises
    ------
    ValueError
        If there is no such name. The message gives the nearest ones.

    Examples
    --------
    >>> relu = fastact.get("relu")
    >>> relu([-1.0, 2.0]), relu.grad([-1.0, 2.0])
    (array([0., 2.]), array([0., 1.]))
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")
    public = PUBLISHED["fastact"]
    known = sorted(["gelu_tanh", *(key for key in public if f"{key}_backward" in public)])
    if name not in known:
        import difflib

        nearest = difflib.get_close_matches(name.lower(), known, cutoff=0.5)
        advice = "the nearest names are" if nearest else "the names are"
        raise ValueError(f"no activation is named {name!r}: {advice} {', '.join(nearest or known)}")
    name = public[name].__name__ if name in public else name  # It may be an alias.
    return _by_name.get(name) or _by_name.setdefault(name, _builtin(name))


def _builtin(name: str) -> Activation:
    public = PUBLISHED["fastact"]
    names = (name, f"{name}_grad", f"{name}_backward")
    if name not in public:
        x = [Argument("x", POSITIONAL)]
        return Activation(*map(Pass, names, (x, x, _with_grad(x))))
    missing = Missing(f"{name}.grad", "it is not a function of one number; use .backward")
    made = Activation(*(public.get(key, missing) for key in names))
    made.__doc__ = public[name].__doc__
    return made

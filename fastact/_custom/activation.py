"""Activations as objects: a user's own, and the built-in ones by name."""

import functools
import inspect
import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from .._calls.operation import OPERATIONS, Operation
from .._catalogue import ALIASES, FUNCTIONS

if TYPE_CHECKING:
    from .recipes import Recipe

_Argument = inspect.Parameter
_POSITIONAL = _Argument.POSITIONAL_OR_KEYWORD
_OUT = _Argument("out", _Argument.KEYWORD_ONLY, default=None)
_DTYPE = _OUT.replace(name="dtype")
_WITH_AN_AXIS = ("glu", "softmax", "log_softmax", "logsumexp", "softmax_cross_entropy")


class Jittable:
    """A callable object that Numba accepts, as a global or as an argument."""

    __name__: str

    def fingerprint(self) -> str:
        """The same text in every process, for all that behave alike."""
        raise NotImplementedError

    @property
    def _numba_type_(self) -> Any:
        from .._njit.callees import callee_of

        return callee_of(self)


def fingerprint(function: Any) -> str:
    if isinstance(function, Jittable):
        return function.fingerprint()
    return f"{function.__module__}.{function.__qualname__}"


class _Pass(Jittable):
    """An operation behind a Python signature."""

    def __init__(self, operation: Operation, arguments: list[_Argument]) -> None:
        if operation.kernel.role == "backward":
            arguments = [_Argument("grad", min(arguments[0].kind, _POSITIONAL)), *arguments]
        self.__name__ = operation.kernel.name
        keywords = [_OUT, _DTYPE] if operation.kernel.role == "forward" else [_OUT]
        self.__signature__ = inspect.Signature([*arguments, *keywords])
        self._operation = operation
        # Binding costs more than a small call does, so positional calls look their defaults up.
        defaults = [argument.default for argument in arguments]
        self._rest = {
            count: tuple(defaults[count:])
            for count in range(sum(a.kind <= _POSITIONAL for a in arguments) + 1)
            if all(default is not _Argument.empty for default in defaults[count:])
        }

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        if not kwargs and len(args) in self._rest:
            return self._operation.call(out, *args, *self._rest[len(args)])
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self.__signature__}: {error}") from None
        bound.apply_defaults()
        operation = self._operation.in_dtype(bound.arguments.get("dtype"))
        return operation.call(out, *map(bound.arguments.get, operation.names))

    def fingerprint(self) -> str:
        return f"{self._operation.reduce[1]}{self.__signature__}"


class _Missing(Jittable):
    """Stands for a derivative that there is not."""

    def __init__(self, name: str, reason: str) -> None:
        self.__name__, self._message = name, f"{name} is not available: {reason}"

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(self._message)

    def fingerprint(self) -> str:
        return self._message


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
        home = sys.modules.get(self.__module__) if self.__module__ != "__main__" else None
        if getattr(home, self.__qualname__, None) is self:
            return self.__qualname__
        return Activation, (self._forward, self.grad, self.backward), {"__doc__": self.__doc__}

    def fingerprint(self) -> str:
        return f"activation {fingerprint(self._forward)}"


def _arguments_of(body: Callable[..., Any], name: str) -> list[_Argument]:
    if not callable(body):
        raise TypeError(f"activation takes a function, not {type(body).__name__}")
    arguments = list(inspect.signature(body).parameters.values())
    if not arguments or arguments[0].kind > _POSITIONAL:
        raise TypeError(f"{name} must take its input as its first positional argument")
    for argument in arguments:
        if argument.kind in (_Argument.VAR_POSITIONAL, _Argument.VAR_KEYWORD):
            raise TypeError(f"{name} must name each of its parameters, and cannot take {argument}")
        if argument.name in ("out", "dtype", "grad"):
            raise TypeError(f"{name} has an argument {argument.name!r}, a name that fastact adds")
        if not (argument.default is _Argument.empty or isinstance(argument.default, numbers.Real)):
            raise TypeError(
                f"the default of {argument.name} must be a number: {name} has {argument}"
            )
    return [argument.replace(annotation=_Argument.empty) for argument in arguments]


def _derived(
    recipe: "Recipe", role: Literal["grad", "backward"], arguments: list[_Argument]
) -> Callable[..., Any]:
    from .operations import operation_of
    from .recipes import NoDerivativeError

    try:
        return _Pass(operation_of(recipe._replace(role=role)), arguments)
    except NoDerivativeError as error:
        return _Missing(f"{recipe.name}.{role}", str(error))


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
    ... def squared_relu(x, scale=1.0):
    ...     return scale * fastact.relu(x) ** 2
    >>> squared_relu([-1.0, 3.0])
    array([0., 9.])
    >>> squared_relu.grad([-1.0, 3.0], scale=0.5)
    array([0., 3.])
    """
    from .operations import operation_of
    from .traced import record

    name = getattr(body, "__name__", "activation")
    arguments = _arguments_of(body, name)
    names, count = [a.name for a in arguments], sum(a.kind <= _POSITIONAL for a in arguments)

    def call(*values: Any) -> Any:
        return body(*values[:count], **dict(zip(names[count:], values[count:], strict=True)))

    recipe = record(call, name, names)
    made = Activation(
        _Pass(operation_of(recipe), arguments),
        _derived(recipe, "grad", arguments),
        _derived(recipe, "backward", arguments),
    )
    functools.update_wrapper(made, body, ("__module__", "__qualname__", "__doc__"), ())
    return made


def get(name: str) -> Activation:
    """Return a built-in function by name, with its derivatives as ``.grad`` and ``.backward``.

    Parameters
    ----------
    name : str
        A public name such as ``"gelu"`` or ``"softmax"``, or ``"gelu_tanh"`` for that form.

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
    public = vars(sys.modules["fastact"])
    known = [key for key in (*FUNCTIONS, *ALIASES, *_WITH_AN_AXIS) if key in public]
    known.append("gelu_tanh")
    if name not in known:
        import difflib

        nearest = difflib.get_close_matches(name.lower(), known, cutoff=0.5)
        advice = "the nearest names are" if nearest else "the names are"
        raise ValueError(f"no activation is named {name!r}: {advice} {', '.join(nearest or known)}")
    return _builtin(ALIASES.get(name, name))


@functools.cache
def _builtin(name: str) -> Activation:
    public = vars(sys.modules["fastact"])
    names = (name, f"{name}_grad", f"{name}_backward")
    if name not in public:
        return Activation(*(_Pass(OPERATIONS[key], [_Argument("x", _POSITIONAL)]) for key in names))
    missing = _Missing(f"{name}.grad", "it is not a function of one number; use .backward")
    made = Activation(*(public.get(key, missing) for key in names))
    made.__doc__ = public[name].__doc__
    return made

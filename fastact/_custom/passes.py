"""The parts of an activation: its forward pass, derivative and backward pass. They pickle."""

import inspect
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from .._backends.compiling import no_fork
from .._version import VERSION
from .recordings import Rule, from_plain, to_plain

#: The version of the data that `_restore` is given. It must go on reading all earlier ones.
_FORMAT = 1

Argument = inspect.Parameter
POSITIONAL = Argument.POSITIONAL_OR_KEYWORD
_OUT = Argument("out", Argument.KEYWORD_ONLY, default=None)
_DTYPE = _OUT.replace(name="dtype")


class Jittable:
    """A callable object that Numba accepts, as a global or as an argument."""

    __name__: str

    def fingerprint(self) -> str:
        """The same text in every process, for all that behave alike."""
        raise NotImplementedError


def fingerprint(function: Any) -> str:
    if isinstance(function, Jittable):
        return function.fingerprint()
    return f"{function.__module__}.{function.__qualname__}"


class Pass(Jittable):
    """An operation behind a Python signature, which has an argument for each of its inputs."""

    def __init__(self, rule: Rule, arguments: Sequence[Argument]) -> None:
        with no_fork():
            from .operations import operation_for

        self._rule, self._arguments, self._operation = rule, arguments, operation_for(rule)
        self.__name__ = self._operation.kernel.name
        keywords = [_OUT, _DTYPE] if self._operation.kernel.role == "forward" else [_OUT]
        self.__signature__ = inspect.Signature([*arguments, *keywords])
        #: By how many arguments come by position and the names of the others: where each input
        #: is among those and the defaults. Binding costs more than a small call does.
        self._places: dict[Any, tuple[list[int], tuple[Any, ...]]] = {}

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        key = (len(args), *kwargs) if kwargs else len(args)
        order, defaults = self._places.get(key) or self._places.setdefault(
            key, self._bind(len(args), kwargs)
        )
        if not kwargs:
            return self._operation.call(out, *args, *defaults)
        values = (*args, *kwargs.values(), *defaults)
        return self._operation.in_dtype(kwargs.get("dtype")).call(out, *[values[k] for k in order])

    def _bind(self, count: int, names: Iterable[str]) -> tuple[list[int], tuple[Any, ...]]:
        named = {name: k for k, name in enumerate(names, count)}
        try:
            places = self.__signature__.bind(*range(count), **named).arguments
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self.__signature__}: {error}") from None
        missing = [argument for argument in self._arguments if argument.name not in places]
        places |= {argument.name: k for k, argument in enumerate(missing, count + len(named))}
        return [places[name] for name in self._operation.names], tuple(a.default for a in missing)

    def __reduce__(self) -> tuple[Any, ...]:
        plain = tuple((a.name, a.kind.name, _plain_default(a.default)) for a in self._arguments)
        return _restore, (_FORMAT, {"rule": to_plain(self._rule), "arguments": plain})

    def fingerprint(self) -> str:
        return f"{to_plain(self._rule)}{self.__signature__}"


class Missing(Jittable):
    """Stands for a derivative that there is not."""

    def __init__(self, name: str, reason: str) -> None:
        self.__name__, self._reason = name, reason

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(self.fingerprint())

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (_FORMAT, {"missing": self.__name__, "reason": self._reason})

    def fingerprint(self) -> str:
        return f"{self.__name__} is not available: {self._reason}"


def _plain_default(default: Any) -> float | None:
    if default is Argument.empty:
        return None
    return default if type(default) in (bool, int) else float(default)


def _restore(version: int, *data: Any) -> Callable[..., Any]:
    """Stored pickles call this, as `fastact._restore`."""
    advice = f"a later fastact pickled this activation, and this is {VERSION}: upgrade fastact"
    if version != _FORMAT:
        raise pickle.UnpicklingError(f"format {version} is unknown; {advice}")
    (part,) = data
    if "missing" in part:
        return Missing(part["missing"], part["reason"])
    arguments = [
        Argument(name, getattr(Argument, kind), default=Argument.empty if value is None else value)
        for name, kind, value in part["arguments"]
    ]
    try:
        return Pass(from_plain(part["rule"]), arguments)
    except KeyError as name:
        raise pickle.UnpicklingError(f"the function {name} is unknown; {advice}") from None


_restore.__module__ = "fastact"

"""The functions in C that run the usual calls, and what they do with the others."""

from collections.abc import Callable, Sequence
from typing import Any

from .._backends import extension
from .._catalogue import RowKernel


class Shortcut:
    """What an integration needs to run a usual call on the arrays inside its own."""

    def __init__(
        self,
        target: Any,
        names: Sequence[str],
        roles: Sequence[str],
        kernel: tuple[int, Any],
        sums: bool = False,
    ) -> None:
        #: An Operation or a RowKernel, and the names of the arguments.
        self.target, self.names = target, names
        #: The position of the argument that it is about, and those that ask for other results.
        self.subject = roles.index("x")
        self.others = [k for k, role in enumerate(roles) if role in ("out", "pair")]
        rows = isinstance(target, RowKernel)
        #: Whether its result has a value for each row, and whether it always returns two.
        self.reduces = rows and target.results[0] != "out"
        self.pairs = not rows and target.kernel.outputs == 2
        self._kernel, self._flags = kernel, (True,) * sums
        #: Returns None unless the call is a usual one.
        self.attempt = self._or_else(_nothing)

    def _or_else(self, other: Callable[..., Any]) -> Callable[..., Any]:
        made: Callable[..., Any] = extension.exports["make_shortcut"](
            *self._kernel, other, *self._flags
        )
        return made

    def before(self, general: Callable[..., Any]) -> Callable[..., Any]:
        """Return what makes any call."""

        subject, others, made = self.subject, self.others, dict[type, Any]()

        def pass_on(*values: Any) -> Any:
            if (kind := type(values[subject])) in UNWRAPPERS and not self.pairs:
                for k in others:
                    if values[k] is not None and values[k] is not False:
                        return general(*values)
                unwrap = made.get(kind) or made.setdefault(kind, UNWRAPPERS[kind](self))
                if (result := unwrap(values)) is not None:
                    return result
            return general(*values)

        return self._or_else(pass_on)


def _nothing(*values: Any) -> None:
    return None


#: By the exact type of the subject. An integration may add what makes, for a shortcut, a function
#: from the arguments to one new result, or to None if the call is to go by its route.
UNWRAPPERS: dict[type, Callable[[Shortcut], Callable[[tuple[Any, ...]], Any]]] = {}

"""The public names. The public modules register them here, so that no layer has to import those."""

from typing import Any

from numpy.typing import ArrayLike

#: What each public module exports, by the name of the module and then by its own.
PUBLISHED: dict[str, dict[str, Any]] = {}
#: Those that compute on arrays, and so are not settings.
ARRAY_FUNCTIONS: set[Any] = set()


def publish(namespace: dict[str, Any]) -> None:
    """Register a module's functions and classes, and make it the home that pickles name."""
    home = namespace["__name__"]
    PUBLISHED[home] = {
        key: namespace[key] for key in namespace["__all__"] if callable(namespace[key])
    }
    for value in PUBLISHED[home].values():
        value.__module__ = home
        if ArrayLike in value.__annotations__.values():
            ARRAY_FUNCTIONS.add(value)
            # help() would spell out each ArrayLike in full. Type checkers read the source.
            value.__annotations__ = {}

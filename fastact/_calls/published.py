"""The public names. The public modules register them here, so that no layer has to import those."""

from typing import Any

#: What each public module exports, by the name of the module and then by its own.
PUBLISHED: dict[str, dict[str, Any]] = {}


def publish(namespace: dict[str, Any]) -> None:
    """Register a module's functions and classes, and make it the home that pickles name."""
    home = namespace["__name__"]
    PUBLISHED[home] = {
        key: namespace[key] for key in namespace["__all__"] if callable(namespace[key])
    }
    for value in PUBLISHED[home].values():
        value.__module__ = home

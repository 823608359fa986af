"""Where a call goes when NumPy cannot read its arguments. Higher layers register the routes."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

#: Takes the types of a call's arguments and whether it names a `dim`. Returns a route, or None.
Finder: TypeAlias = Callable[[tuple[type, ...], bool], Any]

#: Types that need no look-up.
_PLAIN = frozenset({np.ndarray, float, int, bool, list, tuple, type(None)})
_finders: list[Finder] = []


def register(finder: Finder) -> None:
    """Add a finder, to be asked before the earlier ones."""
    _finders.insert(0, finder)
    _route.cache_clear()


def find(*values: Any, dim: Hashable = None) -> Any:
    """Return the route for a call with these arguments, or None if NumPy can read them all.

    The last may be a tuple of outputs.
    """
    kinds = tuple(map(type, values))
    if kinds[-1] is tuple and len(values[-1]) <= 2:
        kinds += tuple(map(type, values[-1]))
    return None if dim is None and _PLAIN.issuperset(kinds) else _route(kinds, dim is not None)


@functools.lru_cache(maxsize=512)
def _route(kinds: tuple[type, ...], named: bool) -> Any:
    return next(filter(None, (finder(kinds, named) for finder in _finders)), None)

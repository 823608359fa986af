"""Where a call goes when NumPy cannot read its arguments. Higher layers register the routes."""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np

#: Takes the types of a call's arguments and whether it names a `dim`. Returns a route, or None.
Finder: TypeAlias = Callable[[tuple[type, ...], bool], Any]

#: What NumPy reads item by item, and so without asking the items for their masks or units.
SEQUENCES = (list, tuple, deque)
#: NumPy's limit on axes.
MAX_DEPTH = 64
#: Types that need no look-up.
_PLAIN = frozenset({np.ndarray, float, int, bool, type(None)})
_finders: list[Finder] = []


class Nested:
    """Stands for the type of a sequence in which some item, at any depth, has a route."""


def register(finder: Finder) -> None:
    """Add a finder, to be asked before the earlier ones."""
    _finders.insert(0, finder)
    _route.cache_clear()


def find(*values: Any, dim: Hashable = None) -> Any:
    """Return the route for a call with these arguments, or None if NumPy can read them all."""
    if dim is None and _PLAIN.issuperset(map(type, values)):
        return None
    return _route(tuple(map(kind_of, values)), dim is not None)


def kind_of(value: Any) -> type:
    """Return the type that an argument is routed by."""
    if not isinstance(value, SEQUENCES):
        return type(value)
    level = [value]
    for _ in range(MAX_DEPTH):
        kinds = set(map(type, itertools.chain.from_iterable(level))) - _PLAIN
        if any(_route((kind,), False) for kind in kinds):
            return Nested
        if not any(issubclass(kind, SEQUENCES) for kind in kinds):
            break
        items = itertools.chain.from_iterable(level)
        # Each only once, or a list that holds itself twice would double at every level.
        level = list({id(item): item for item in items if isinstance(item, SEQUENCES)}.values())
    return type(value)


@functools.lru_cache(maxsize=512)
def _route(kinds: tuple[type, ...], named: bool) -> Any:
    return next(filter(None, (finder(kinds, named) for finder in _finders)), None)

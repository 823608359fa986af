"""Other libraries' arrays. Each has a module here, imported only when such an array arrives."""

import functools
import importlib
from collections.abc import Hashable
from typing import Any

import numpy as np

#: Types that need no look-up.
_PLAIN = frozenset({np.ndarray, float, int, bool, list, tuple, type(None)})

#: From the package that defines a type, or a base of it, to its integration. The first match wins.
_MODULES = {
    f"{__name__}.traced": "traced",
    "scipy.sparse": "refused",
    "sparse": "refused",
    "jax.experimental.sparse": "refused",
    "xarray": "xarray",
    "pandas": "pandas",
    "dask.array": "dask",
    "dask": "refused",
    "torch": "torch",
    "jax": "jax",
    "jaxlib": "jax",
    "numpy.ma": "masked",
}

#: The libraries that can share a call, because each holds the arrays of the next.
_NESTED = ("xarray", "dask", "masked")


def find(*values: Any, dim: Hashable = None) -> Any:
    """Return the route for a call with these arguments, or None if NumPy can read them all.

    The last may be a tuple of outputs. A `dim` is refused unless the arrays name their axes.
    """
    kinds = tuple(map(type, values))
    if kinds[-1] is tuple and len(values[-1]) <= 2:
        kinds += tuple(map(type, values[-1]))
    route = None if _PLAIN.issuperset(kinds) else _route(kinds)
    if dim is not None and "xarray" not in map(library_of, kinds):
        raise TypeError("dim needs an xarray argument; pass axis for other arrays")
    return route


def library_of(kind: type) -> str | None:
    """Return the name of the integration for a type."""
    origins = [f"{base.__module__}." for base in kind.__mro__]
    for package, module in _MODULES.items():
        if any(origin.startswith(f"{package}.") for origin in origins):
            return module
    return "refused" if hasattr(kind, "__cuda_array_interface__") else None


@functools.lru_cache(maxsize=512)
def _route(kinds: tuple[type, ...]) -> Any:
    libraries = {library for library in map(library_of, kinds) if library}
    if not libraries:
        return None
    if "traced" in libraries:  # Nothing runs while an activation is traced: it is its own route.
        return importlib.import_module(f"{__name__}.traced")
    from .call import Route

    if libraries.issubset(_NESTED):
        name = min(libraries, key=_NESTED.index)
    else:
        name = libraries.pop() if len(libraries) == 1 else "refused"
    return Route(importlib.import_module(f"{__name__}.{name}").handle)

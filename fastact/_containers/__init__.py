"""Other libraries' arrays. Each has a module here, imported only when such an array arrives."""

import importlib
from typing import Any

from .._calls import routes

#: From the package that defines a type, or a base of it, to its integration. The first match wins.
_MODULES = {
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


def library_of(kind: type) -> str | None:
    """Return the name of the integration for a type."""
    origins = [f"{base.__module__}." for base in kind.__mro__]
    for package, module in _MODULES.items():
        if any(origin.startswith(f"{package}.") for origin in origins):
            return module
    return "refused" if hasattr(kind, "__cuda_array_interface__") else None


def _route(kinds: tuple[type, ...], named: bool) -> Any:
    libraries = {library for library in map(library_of, kinds) if library}
    if named and "xarray" not in libraries:
        raise TypeError("dim needs an xarray argument; pass axis for other arrays")
    if not libraries:
        return None
    from .call import Route

    if libraries.issubset(_NESTED):
        name = min(libraries, key=_NESTED.index)
    else:
        name = libraries.pop() if len(libraries) == 1 else "refused"
    return Route(importlib.import_module(f"{__name__}.{name}").handle)


routes.register(_route)

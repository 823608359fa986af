"""Other libraries' arrays. Each has a module here, imported only when such an array arrives."""

from typing import Any

from .._calls import routes
from .libraries import integration, library_of


def _route(kinds: tuple[type, ...], named: bool) -> Any:
    if named and "xarray" not in map(library_of, kinds):
        raise TypeError("dim needs an xarray argument; pass axis for other arrays")
    handle = integration(kinds)
    if handle is None:
        return None
    from .loop_call import Routes

    return Routes(handle)


routes.register(_route)

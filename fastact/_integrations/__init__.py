"""Other libraries' arrays. Each has a module here, imported only when such an array arrives."""

import importlib
from typing import Any

import numpy as np

#: Types that need no look-up.
PLAIN = frozenset({np.ndarray, float, int, bool, list, tuple, type(None)})

#: From the start of the name of the module that defines a type, to the integration for it.
#: Earlier entries take precedence when one call mixes types.
_MODULES: dict[str, str] = {}


def find(*values: Any) -> Any:
    """Return the integration that must handle a call with these arguments, or None."""
    if PLAIN.issuperset(map(type, values)):
        return None
    origins = [f"{base.__module__}." for value in values for base in type(value).__mro__]
    for prefix, module in _MODULES.items():
        if any(origin.startswith(f"{prefix}.") for origin in origins):
            return importlib.import_module(f"{__name__}.{module}")
    return None

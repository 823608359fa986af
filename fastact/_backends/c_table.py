"""What C and Cython extensions need from Python: the header's folder, and the table."""

import os

from . import extension


def get_include() -> str:
    """Return the folder that holds fastact.h, for a compiler's include path.

    Examples
    --------
    >>> import os
    >>> os.listdir(fastact.get_include())
    ['fastact.h']
    """
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")


def _c_api() -> object:
    """Return the table's capsule. Compiled callers of fastact_import() depend on this name."""
    if not extension.lib:
        raise ImportError(f"fastact's C table is part of its C extension, and {extension.failure}")
    return extension.exports["api_capsule"]()

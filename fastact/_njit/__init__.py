"""Calls from inside Numba-compiled code."""

from typing import Any

from .._custom.passes import Jittable


def _type_of(function: Jittable) -> Any:
    from .callees import callee_of

    return callee_of(function)


# Numba may ask for an argument's type before it has run the entry point in callees.py.
Jittable._numba_type_ = property(_type_of)  # type: ignore[attr-defined]

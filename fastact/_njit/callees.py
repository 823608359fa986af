"""Makes the public names known to Numba.

Every process that compiles with Numba runs `init`, so all else waits until a name is called.
"""

import ctypes
import functools
import hashlib
from typing import Any

from llvmlite import binding
from numba import types
from numba.core.imputils import lower_constant
from numba.core.typing.templates import AttributeTemplate, infer_getattr, infer_global
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox

from .._backends import extension
from .._backends.c_table import _c_api
from .._calls.published import ARRAY_FUNCTIONS
from .._custom.activation import Activation
from .._custom.passes import fingerprint
from .site import TABLE_SYMBOL

_table = ctypes.c_void_p()


class Callee(types.Callable, types.Dummy):  # type: ignore[misc]
    """The type of one of our functions. It says all there is to know, so the value is empty."""

    def __init__(self, function: Any) -> None:
        self.function = function
        digest = hashlib.sha256(fingerprint(function).encode()).hexdigest()[:16]
        super().__init__(f"fastact({function.__name__}, {digest})")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        from .calls import resolve

        return resolve(self, args, dict(kws))

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, sig: Any) -> Any:
        return Callee, self


callee_of = functools.cache(Callee)


class _Derivatives(AttributeTemplate):  # type: ignore[misc]
    key = Callee

    def generic_resolve(self, callee: Callee, name: str) -> Callee | None:
        if isinstance(callee.function, Activation) and name in ("grad", "backward"):
            return callee_of(getattr(callee.function, name))
        return None


def _empty(context: Any, *details: Any) -> Any:
    return context.get_dummy_value()


register_model(Callee)(models.OpaqueModel)
infer_getattr(_Derivatives)
lower_constant(Callee)(_empty)
lower_getattr_generic(Callee)(_empty)
unbox(Callee)(lambda callee, value, unboxer: NativeValue(_empty(unboxer.context)))


def init() -> None:
    """Numba calls this, through an entry point, before its first compilation in a process."""
    for function in ARRAY_FUNCTIONS:
        infer_global(function, callee_of(function))
    if extension.lib:
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        _table.value = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(_c_api(), b"fastact_api")
    binding.add_symbol(TABLE_SYMBOL, ctypes.addressof(_table))

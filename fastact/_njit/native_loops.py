"""An irregular loop as a value in jitted code: the address of its machine code."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import lower_builtin, models, register_model

from .._backends import object_files
from .._backends.loops import machine_code
from .site import Site


class _Loop(types.Callable, types.Opaque):  # type: ignore[misc]
    """It is called as from Python: with an array for each pointer, and nothing is checked."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        def passed(type_: Any) -> Any:
            if isinstance(type_, types.Array):
                return type_
            return types.float64 if type_ in types.real_domain else types.int64

        return signature(types.int64, *map(passed, args), recvr=self)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, sig: Any) -> Any:
        return _Loop


LOOP = _Loop("fastact_loop")
register_model(_Loop)(models.OpaqueModel)


@lower_builtin(_Loop, _Loop, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _call(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    address, *values = (
        context.make_array(t)(context, builder, value).data if isinstance(t, types.Array) else value
        for t, value in zip(sig.args, args, strict=True)
    )
    kind = ir.FunctionType(cgutils.intp_t, [value.type for value in values])
    return builder.call(builder.bitcast(address, kind.as_pointer()), values)


def _address(sources: bytes, *recipe: str) -> int:
    """It is 0 for cached code that was compiled beside other loops, whose scratch may differ."""
    return machine_code.bare_address(*recipe) if sources == object_files.sources() else 0


def find(site: Site, *recipe: str) -> Any:
    """Return a value of type LOOP. The first call asks Python for it, and may decline."""
    builder, null = site.builder, cgutils.voidptr_t(None)
    slot = cgutils.add_global_variable(builder.module, null.type, "fastact_loop_address")
    slot.initializer, slot.linkage = null, "internal"
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        builder.store(builder.call(_define_finder(site, recipe), []), slot)
    site.require(cgutils.is_not_null(builder, address := builder.load(slot)))
    return address


def _define_finder(site: Site, recipe: tuple[str, ...]) -> Any:
    builder = site.subroutine(cgutils.voidptr_t, [])
    api = site.context.get_python_api(builder)
    gil = api.gil_ensure()
    found = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    finder = functools.partial(_address, object_files.sources(), *recipe)
    function = api.unserialize(api.serialize_object(finder))
    with builder.if_then(cgutils.is_not_null(builder, function)):
        number = api.call_function_objargs(function, [])
        with builder.if_then(cgutils.is_not_null(builder, number)):
            builder.store(api.long_as_voidptr(number), found)
        for reference in (function, number):
            api.decref(reference)
    api.err_clear()  # The call goes to Python next, which meets the same error.
    api.gil_release(gil)
    builder.ret(builder.load(found))
    return builder.function

"""From a loop in Python to an object file that needs nothing of Numba's."""

import contextlib
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.registry import cpu_target

#: x86's MXCSR with every exception masked, rounding to nearest, and subnormals.
_STANDARD_MODE = 0x1F80


@contextlib.contextmanager
def _standard_float_mode(builder: Any) -> Iterator[None]:
    """As csrc/float_mode.h does on x86."""
    if not binding.get_process_triple().startswith("x86_64"):
        yield
        return

    def call(name: str, place: Any) -> None:
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.sse.{name}")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t)])

    saved = cgutils.alloca_once(builder, cgutils.int32_t)
    call("stmxcsr", saved)
    call("ldmxcsr", cgutils.alloca_once_value(builder, cgutils.int32_t(_STANDARD_MODE)))
    yield
    call("ldmxcsr", saved)


def _data(builder: Any, array: Any) -> Any:
    """NumPy's ABI puts an array's data pointer first after the head of a Python object.

    Asking for it in Python takes longer than a small loop.
    """
    return builder.load(
        cgutils.pointer_add(builder, array, object.__basicsize__, array.type.as_pointer())
    )


def compile_loop(module: ModuleType, name: str, dtype: str, *variant: str) -> bytes:
    """The loop's annotations are its Numba types.

    The code has two entries: fastact_bare takes pointers, and fastact_loop arrays in their place.
    """
    loop = getattr(module, name)(getattr(types, dtype), *variant)
    arguments = [each.annotation for each in inspect.signature(loop).parameters.values()]
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.no_rewrites = True
    flags.error_model = "numpy"
    context = cpu_target.target_context
    library = context.codegen().create_library(name)
    library.enable_object_caching()
    compiled = compiler.compile_extra(
        cpu_target.typing_context, context, loop, arguments, types.int64, flags, {}, library
    )

    unit = library.create_ir_module("entry")
    signature = ir.FunctionType(cgutils.intp_t, list(map(context.get_value_type, arguments)))
    bare, entry = (ir.Function(unit, signature, f"fastact_{k}") for k in ("bare", "loop"))
    builder = ir.IRBuilder(bare.append_basic_block())
    inner = context.declare_function(unit, compiled.fndesc)
    with _standard_float_mode(builder):
        _, result = context.call_conv.call_function(
            builder, inner, types.int64, arguments, bare.args, attrs=("noinline",)
        )
    builder.ret(result)
    builder = ir.IRBuilder(entry.append_basic_block())
    values = [
        _data(builder, value) if isinstance(type_, types.CPointer) else value
        for type_, value in zip(arguments, entry.args, strict=True)
    ]
    builder.ret(builder.call(bare, values))
    library.add_ir_module(unit)
    library.finalize()
    _, _, (code, _) = library.serialize_using_object_code()
    letters = "".join({types.int64: "i", types.float64: "d"}.get(type_, "p") for type_ in arguments)
    return f"{letters}\n".encode() + bytes(code)

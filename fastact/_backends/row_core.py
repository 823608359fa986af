"""Hands a row program and its arrays straight to the C core's driver."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._catalogue import PER_ROW, ROLES
from . import NAMES, extension

#: As the core numbers them.
_TYPES = ("float32", "float64", "float16", "bfloat16", "bool")
_PER_ROW = sum(1 << ROLES.index(name) for name in PER_ROW)
#: What the core converts on the way, as (from, to).
_MOVED = {("float32", "float64"), ("float64", "float32"), ("float16", "float32")}


class Options(NamedTuple):
    """A program, with what a call sets for it."""

    program: int
    axes: tuple[int, ...]
    dtype: np.dtype[Any]
    scale: float = 1.0
    weight: float = 1.0


def moves(array: np.ndarray[Any, Any], dtype: np.dtype[Any]) -> bool:
    """Whether the core can read it as it would be in this type."""
    own = array.dtype
    return array.flags.aligned and (
        own == dtype or (own.isnative and (own.type.__name__, dtype.type.__name__) in _MOVED)
    )


def run(options: Options, arrays: Mapping[str, np.ndarray[Any, Any]]) -> bool:
    """Returns False, having written nothing, if the core cannot."""
    lib, ffi, x = extension.lib, extension.ffi, arrays.get("x")
    if not lib or x is None or not x.size or not moves(x, options.dtype):
        return False
    if (backend := lib.fa_pinned_backend()) == NAMES.index("numba"):
        return False
    call = ffi.new("fa_row_call *")
    call.program, call.working = options.program, options.dtype.itemsize == 8
    call.backend = backend if backend >= 0 else lib.fa_best_c_backend()
    call.scale, call.weight, call.temperature = options.scale, options.weight, 1
    working, operands = np.dtype(_TYPES[call.working]), ffi.addressof(call, "operands")
    if options.scale != 1 and "bias" not in arrays:
        arrays = {**arrays, "bias": np.broadcast_to(working.type(-0.0), x.shape)}
    try:
        status = lib.fa_begin_call(operands, x.ndim, x.shape)
        operands.along, operands.per_row = sum(1 << axis for axis in options.axes), _PER_ROW
        for name, array in () if status else arrays.items():
            if name == "temperature" and not any(array.strides):
                call.temperature = array.flat[0]
            elif array.dtype in (options.dtype, bool) or moves(array, working):
                k, kind = ROLES.index(name.replace("picked", "labels")), array.dtype.type.__name__
                data = ffi.cast("void *", array.ctypes.data)
                if not lib.fa_bind(
                    operands, k, data, _TYPES.index(kind), x.ndim, ffi.NULL, array.strides, 0
                ):
                    return False
            else:
                return False
        if status or lib.fa_rows(ffi.NULL, call):
            raise MemoryError
    finally:
        lib.fa_end_call(operands)
    return True

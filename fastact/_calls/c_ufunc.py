"""The tables and type rules of the ufuncs that csrc/python/ufunc.c makes."""

from typing import Any

import numpy as np

from .._backends import extension
from .._catalogue import Kernel
from . import dtypes as _dtypes

#: The fastact_dtype of each loop that a ufunc starts with, and of the one that it may gain.
_CODES = {"float16": 2, "float32": 0, "float64": 1}
_BFLOAT16 = 3

#: By the address of a ufunc's loops: its kernel, and the memory that it points to.
_made: dict[int, tuple[Kernel, Any]] = {}


def _signature(kernel: Kernel, dtype: _dtypes.DType) -> tuple[_dtypes.DType, ...]:
    parameters = (_dtypes.working_type(dtype),) * len(kernel.parameters)
    return (dtype,) * len(kernel.data) + parameters + (dtype,) * kernel.outputs


def make(kernel: Kernel, entry: Any, doc: str) -> np.ufunc:
    """`entry` is the kernel's `fa_kernel`."""
    codes = (*_CODES.values(), _BFLOAT16)
    loops = [extension.ffi.new("fa_ufunc_loop *", (entry, code)) for code in codes]
    table = extension.ffi.new("void *[]", loops)
    address = extension.address_of(table)
    _made[address] = kernel, (table, loops)
    signatures = [_signature(kernel, np.dtype(name)) for name in _CODES]
    types = bytes(dtype.num for signature in signatures for dtype in signature)
    anything = (None,) * len(signatures[0])
    ufunc: np.ufunc = extension.exports["make_ufunc"](address, types, kernel.name, doc, anything)
    return ufunc


def _promote(address: int, given: tuple[Any, ...]) -> tuple[_dtypes.DType, ...]:
    """From a DType class or None for each operand to the dtypes of the loop.

    An output has a class only if the caller has fixed its type.
    """
    kernel = _made[address][0]
    fixed = given[-kernel.outputs] or given[-1]
    # The first input of a reduction has no type yet.
    deciding = [fixed] if fixed else [cls or given[1] for cls in given[: len(kernel.data)]]
    dtypes = [np.dtype(cls.type) for cls in deciding if cls.type not in (int, float)]
    for dtype in dtypes:
        _dtypes.check(dtype, "an input")
    return _signature(kernel, _dtypes.result_type(dtypes))


extension.exports["promote"] = _promote

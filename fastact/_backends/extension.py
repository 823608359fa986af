"""Loads the C extension. `lib` is None without it, and `failure` says why."""

import importlib
import os
import types
from typing import Any

#: In the order of fastact_dtype.
WORKING_TYPES = ("float32", "float64")

_shared = types.ModuleType("fastact._fastact_core")
#: C adds `api_capsule`, `make_ufunc` and `make_shortcut`.
#: It calls `promote`, and `compile` and `compile_rows`, which return an address.
exports = vars(_shared)


def _load() -> tuple[Any, Any, str]:
    try:
        core = importlib.import_module("fastact._fastact_core")
    except ImportError as error:
        record = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_build_failure.txt")
        if not os.path.exists(record):
            return None, None, f"it cannot be imported: {error}"
        with open(record) as file:
            return None, None, f"it failed to build when fastact was installed: {file.read()}"
    if core.lib.fa_export(core.ffi.cast("void *", id(_shared))):
        return None, None, "it cannot use this NumPy"
    return core.lib, core.ffi, ""


lib, ffi, failure = _load()


def address_of(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))

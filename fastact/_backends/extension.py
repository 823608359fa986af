"""Loads the C extension. `lib` is None without it, and `failure` says why."""

import importlib
import os
from typing import Any

#: In the order of fastact_dtype.
WORKING_TYPES = ("float32", "float64")

#: C adds `make_ufunc`, `make_shortcut`, `rows` and `plain_rows`.
#: It calls `promote` and `compile`.
exports: dict[str, Any] = {}


def _load() -> tuple[Any, str]:
    try:
        core = importlib.import_module("fastact._fastact_core")
    except ImportError as error:
        record = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_build_failure.txt")
        if not os.path.exists(record):
            return None, f"it cannot be imported: {error}"
        with open(record) as file:
            return None, f"it failed to build when fastact was installed: {file.read()}"
    if core.lib.fa_export(core.ffi.cast("void *", id(exports))):
        return None, "it cannot use this NumPy"
    return core.lib, ""


lib, failure = _load()

"""Opens what 0.1.0 pickled, which names its own private modules.

Those modules need not exist any more: a name that is not found in one is looked up here.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._calls.published import PUBLISHED
from ._custom.passes import Missing, Pass
from ._custom.recordings import from_plain

_PACKAGES = {"fastact._formulas", "fastact._functions", "fastact._integrations"}
_FAMILIES = ("exponential_units", "gated", "piecewise", "rows", "self_gated", "sigmoids")
_MODULES = {
    *(f"fastact._functions.{family}" for family in _FAMILIES),
    "fastact._activation",
    "fastact._c_table",
    "fastact._catalogue",
    "fastact._dispatch",
    "fastact._formulas.recipes",
    "fastact._integrations.numba",
    "fastact._integrations.numba_calls",
    "fastact._operation",
    "fastact._recipe_operation",
    "fastact._report",
    "fastact._threads",
    "fastact._tuning",
}


class _Fields(tuple[Any, ...]):
    """Stands for a Recipe, a Step or a Parameter, which were named tuples."""

    def __new__(cls, *fields: Any) -> "_Fields":
        return super().__new__(cls, fields)


def _plain(rule: Any) -> Any:
    if isinstance(rule, str):
        return rule
    name, data, parameters, steps, result, role = rule
    parameters = [(key, positive) for key, _, positive, *_ in parameters]
    steps = [(_plain(inner), operands, output) for inner, operands, output in steps]
    return name, data, parameters, steps, result, role


class _Pass(Pass):
    def __setstate__(self, state: dict[str, Any]) -> None:
        *arguments, _ = state["__signature__"].parameters.values()
        super().__init__(from_plain(state["_operation"]), arguments)


class _Missing(Missing):
    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__(*state["_message"].split(" is not available: ", 1))


_PRIVATE = {
    **dict.fromkeys(("Recipe", "Step", "Parameter"), _Fields),
    **dict.fromkeys(("operation_of", "_builtin"), _plain),
    "_Pass": _Pass,
    "_Missing": _Missing,
}
#: What Numba's cache=True stored. Their modules import Numba.
_JITTED = {"Callee": "fastact._njit.callees", "PythonCall": "fastact._njit.calls"}


def _look_up(name: str) -> Any:
    if name in _JITTED:
        return getattr(importlib.import_module(_JITTED[name]), name)
    if found := _PRIVATE.get(name) or PUBLISHED["fastact"].get(name):
        return found
    raise AttributeError(f"the module has no attribute {name!r}")


class _Importer:
    """The last finder to be asked, and so only for a module that is gone."""

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:
        if name in _MODULES or name in _PACKAGES:
            return ModuleSpec(name, self, is_package=name in _PACKAGES)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _MODULES:
            vars(module)["__getattr__"] = _look_up


def install() -> None:
    """Call this once the package has imported those of the modules that it still has."""
    importer = _Importer()
    sys.meta_path.append(importer)
    for name in _MODULES & sys.modules.keys():
        importer.exec_module(sys.modules[name])

"""A row function's arguments, checked and converted, and handed to whatever can run them."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._backends import extension, row_core
from .._backends.compiling import no_fork
from .._catalogue import PER_ENTRY, ROLES, ROW_KERNELS, RowKernel
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes
from .dtypes import Array
from .geometry import Geometry
from .row_options import COMPANIONS, read_scale, read_temperature
from .shortcuts import Shortcut

if TYPE_CHECKING:
    from .._backends.row_steps import Steps

#: The roles of arguments that are not named after theirs.
_ROLES = {"return_logsumexp": "pair", "return_sign": "pair", "dim": "foreign", "eps": "temperature"}
#: Up to this many elements, a converted copy is no more than scratch.
SMALL = 1 << 16


class RowCall:
    """The operands of one call. Those with a value per row have the row's axes, as 1."""

    def __init__(self, kernel: RowKernel, given: Mapping[str, Any]) -> None:
        self.kernel, self.keepdims = kernel, bool(given.get("keepdims"))
        pair = any(given.get(name) for name, role in _ROLES.items() if role == "pair")
        self.results = kernel.results[: 1 + pair]
        data = {name: given[name] for name, role in kernel.arrays.items() if role in ("x", "grad")}
        arrays, self.dtype = _arguments.as_data(data)
        if asked := given.get("dtype") is not None:
            self.dtype = _dtypes.requested(given["dtype"])
        working = _dtypes.working_type(self.dtype)
        entries = {
            name: np.asarray(array)
            if asked and array.size > SMALL
            else _arguments.clean(np.asarray(array), self.dtype)
            for name, array in zip(data, arrays, strict=True)
        }
        entries |= {
            k: read(given[k], self.dtype)
            for k, read in COMPANIONS.items()
            if given.get(k) is not None
        }
        temperature = read_temperature(given.get("temperature", 1.0), working)
        rows = self.rows = Geometry.of(
            {**entries, "temperature": temperature} if temperature.ndim else entries, given["axis"]
        )
        self.scale = read_scale(given.get("scale", 1.0), working)

        self.operands = {kernel.arrays[name]: array for name, array in entries.items()}
        self.operands["temperature"] = temperature
        if self.operands["x"].shape != rows.shape:
            self.operands["x"] = np.broadcast_to(self.operands["x"], rows.shape)
        # One ordinary weight for all entries is only an added logarithm.
        self.weight, b = 1.0, self.operands.get("b")
        if b is not None and not b.ndim and 0 < abs(float(b)) < np.inf:
            self.weight = float(self.operands.pop("b"))
        if kernel.counts:
            self.operands["row_grad"] = np.asarray(rows.count(entries.get("where")), working)
        for name in (name for name, role in kernel.arrays.items() if role == "row_grad"):
            grad = _arguments.clean(np.asarray(_arguments.as_array(given[name], name)), working)
            self.operands["row_grad"] = rows.per_row(grad, name, self.keepdims)
        if "labels" in given:
            self.operands["labels"] = rows.per_row(rows.check_labels(given["labels"]), "labels")

    def run(self, out: Any) -> Any:
        per_entry = self.results[0] in PER_ENTRY
        if out is not None:
            shape = self.rows.shape if per_entry else self.rows.row_shape(self.keepdims)
            _arguments.check_out(out, shape, self.dtype)
        target = (
            np.asarray(out) if out is not None and per_entry and out.dtype == self.dtype else None
        )
        direct = None if target is None else self._run(target)
        results = direct or self._run(None)
        assert results
        for k, name in enumerate(self.results):
            result = (
                results[k]
                if self.keepdims or name in PER_ENTRY
                else results[k].squeeze(self.rows.axes)
            )
            results[k] = result if result.ndim else result[()]
        if out is not None:
            results[0] = out if direct else deliver(results[0], out)
        return results[0] if len(results) == 1 else tuple(results)

    def _run(self, out: Array | None) -> list[Any] | None:
        """Returns None if `out` cannot be written while the inputs are read."""
        x = self.operands["x"]
        if not extension.lib or not row_core.moves(x, self.dtype):
            return self._run_in_steps(out)
        roles: dict[str, Any] = dict.fromkeys(ROLES) | self.operands
        if "labels" in self.operands and len(self.rows.axes) > 1:  # C counts through them in order.
            axes, positions = sorted(self.rows.axes), self.rows.locate(roles["labels"])
            lengths = [self.rows.shape[axis] for axis in axes]
            roles["labels"] = np.ravel_multi_index([positions[axis] for axis in axes], lengths)
        roles |= {"out": out, "axis": tuple(sorted(self.rows.axes)), "keepdims": True}
        roles |= {"pair": len(self.results) > 1, "scale": self.scale, "dtype": self.dtype}
        if not roles["temperature"].ndim:
            roles["temperature"] = float(roles["temperature"])
        if self.weight != 1:
            roles["b"] = self.weight
        results = _attempt(self.kernel.code)(*roles.values())
        return (
            results
            if results is None
            else [np.asarray(r) for r in (results if roles["pair"] else [results])]
        )

    def steps(self) -> "Steps":
        with no_fork():
            from .._backends.row_steps import Steps, choose_program

        program = choose_program(self.kernel.name, {*self.operands, *self.results})
        return Steps(program, self.rows.axes, self.dtype, self.scale, self.weight)

    def spread(self) -> dict[str, Array]:
        """Return the operands with every axis of the call."""
        shapes = self.rows.row_shape(), self.rows.shape
        return {
            name: array
            if array.shape == shapes[name in PER_ENTRY]
            else np.broadcast_to(array, shapes[name in PER_ENTRY])
            for name, array in self.operands.items()
        }

    def _run_in_steps(self, out: Array | None) -> list[Any] | None:
        arrays = self.spread()
        x = arrays["x"]
        if out is not None and any(
            np.may_share_memory(array, out)
            and not (name in PER_ENTRY and _arguments.coincide(array, out))
            for name, array in arrays.items()
        ):
            return None
        first = [slice(1 if k in self.rows.axes else None) for k in range(x.ndim)]
        per_row = x[(*first, ...)]
        per_row = per_row if per_row.shape == self.rows.row_shape() else arrays["temperature"]
        for name in self.results:
            like = x if name in PER_ENTRY else per_row
            arrays[name] = (
                out
                if name == "out" and out is not None
                else _arguments.empty_like(like, self.dtype)
            )
        if "labels" in arrays:
            index = self.rows.entries_at(self.rows.locate(arrays.pop("labels")))
            arrays["picked"] = _arguments.clean(np.array(x[index]), self.dtype)
            if "out" in arrays:
                arrays["sign"] = np.empty(self.rows.row_shape(), self.dtype)
        if x.size or "result" in arrays:
            self.steps().run(arrays)
        if "picked" in arrays and "out" in arrays:
            arrays["out"][index] = arrays["sign"]
        return [arrays[name] for name in self.results]


def deliver(result: Any, out: Any) -> Any:
    """Copy a result into an `out` that has been checked."""
    with np.errstate(all="ignore"):
        np.copyto(out, result, casting="unsafe")
    return out


@functools.cache
def _attempt(code: int) -> Any:
    return extension.exports["make_shortcut"](code, bytes(range(len(ROLES))), lambda *_: None)


def parameters_of(function: Callable[..., Any]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def shortcut(
    kernel: RowKernel,
    names: Sequence[str],
    general: Callable[[dict[str, Any]], Any],
    public: tuple[RowKernel, Sequence[str]] | None = None,
) -> Callable[..., Any]:
    """Return what takes these arguments in order, and hands them to `general` by name.

    With the extension that is a function in C, which passes on only what needs checking. If the
    kernel stands in for a `public` one, that has its own names for the arguments, or "" for none.
    """

    def by_name(*values: Any) -> Any:
        return general(dict(zip(names, values, strict=True)))

    if not extension.lib:
        return by_name
    roles = [kernel.arrays.get(name) or _ROLES.get(name, name) for name in names]
    places = bytes(map(ROLES.index, roles))
    return Shortcut(*(public or (kernel, names)), roles, (kernel.code, places)).before(by_name)


def row_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return what a public row function passes all its arguments to, in order."""
    kernel, names = ROW_KERNELS[function.__name__], parameters_of(function)
    routed = [name for name in names if name in (*kernel.arrays, "scale", "out")]

    def general(given: dict[str, Any]) -> Any:
        if route := routes.find(*[given[name] for name in routed], dim=given["dim"]):
            return route.rows(function, *given.values())
        return RowCall(kernel, given).run(given.get("out"))

    return shortcut(kernel, names, general)


def _compile_rows(program: int, working: int, group: int) -> int:
    with no_fork():
        from .._backends.numba_rows import compile_routines
    return compile_routines(program, working, group)


extension.exports["compile_rows"] = _compile_rows

"""An elementwise kernel, from the caller's arguments to whichever backend runs it."""

import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._backends import extension
from .._backends.compiling import no_fork
from .._catalogue import FUNCTIONS, KERNELS, Kernel
from . import arguments as _arguments
from . import c_ufunc, routes
from . import dtypes as _dtypes
from .shortcuts import Shortcut

if TYPE_CHECKING:
    from .._formulas.graph import Format, Graph

#: It must stay below FA_MAX_OPERANDS.
MAX_OPERANDS = 11
#: A parameter of more elements is converted piece by piece, like the data.
_SMALL_PARAMETER = 1 << 15

#: The usual ways to name a dtype, which can be looked up as they are.
_HASHABLE = (type, str, np.dtype)

_by_address: dict[int, "Operation"] = {}
_Kind = TypeVar("_Kind", bound="Operation")


class Operation:
    """A built-in kernel, or one that a user's activation has traced.

    `call(out, *inputs)` is what a public function calls. With the extension it is a shortcut in
    C, which passes on to `general` whatever is unusual or wrong.
    """

    def __init__(self, kernel: Kernel, trace: Callable[["Format"], "Graph"], entry: Any) -> None:
        self.kernel, self.trace = kernel, trace
        #: Its `fa_kernel` in the extension, if there is that.
        self.entry = entry
        self.names = (*kernel.data, *(parameter.name for parameter in kernel.parameters))
        #: For a forward kernel, its backward pass.
        self.backward: Operation | None = None
        #: How it pickles.
        self.reduce: tuple[Any, ...] = (_builtin, (kernel.name,))
        #: The type that the caller has asked for: see `in_dtype`.
        self.dtype: _dtypes.DType | None = None
        self._ufunc: np.ufunc | None = None
        self.call = self.shortcut(self.general)
        if extension.lib:
            _by_address[extension.address_of(entry)] = self

    def shortcut(self, general: Callable[..., Any], sums: bool = False) -> Callable[..., Any]:
        """Return what takes `out` and the inputs. `sums` is for `operand_gradients`."""
        if not extension.lib:
            return general
        kernel = extension.address_of(self.entry), self.dtype
        return Shortcut(self, ("out", *self.names), ("out", "x"), kernel, sums).before(general)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduce

    @classmethod
    def from_trace(cls: type[_Kind], kernel: Kernel, trace: Callable[["Format"], "Graph"]) -> _Kind:
        """Return an operation that has no C loop, and so always runs on Numba."""
        from .._formulas.graph import F32
        from .._formulas.kernels import cost

        counts = len(kernel.data), len(kernel.parameters), kernel.outputs
        if sum(counts) > MAX_OPERANDS:
            raise TypeError(f"{kernel.name} has more than {MAX_OPERANDS} inputs and outputs")
        if not extension.lib:
            return cls(kernel, trace, None)
        entry = extension.ffi.new("fa_kernel *", {"loop": -1, "cost": [cost(trace(F32))] * 2})
        entry.data, entry.parameters, entry.outputs = counts
        for k, parameter in enumerate(kernel.parameters):
            entry.positive |= parameter.positive << k
            entry.or_zero |= parameter.or_zero << k
        return cls(kernel, trace, entry)

    def in_dtype(self, dtype: Any) -> "Operation":
        """Return the same operation for a `dtype` argument, which thus travels by any route."""
        return self if dtype is None else _in_dtype(self, _dtypes.requested(dtype))

    @property  # Before Python 3.12 a cached_property has a lock, which a fork could leave held.
    def ufunc(self) -> np.ufunc:
        if self._ufunc is None:
            made = self.make_ufunc()
            with no_fork():  # A lock, since another thread may have been first.
                self._ufunc = self._ufunc or made
        return self._ufunc

    def owns(self, ufunc: np.ufunc) -> bool:
        """Whether that is its ufunc. Asking does not make one."""
        return ufunc is self._ufunc

    def make_ufunc(self) -> np.ufunc:
        doc = f"The bare kernel {self.kernel.name}({', '.join(self.names)})."
        if extension.lib:
            ufunc = c_ufunc.make(self.kernel, self.entry, doc)
        else:
            with no_fork():
                from .._backends.numba_kernels import make_ufunc
                from .._formulas.graph import FORMATS

                graphs = [self.trace(fmt) for fmt in FORMATS]
            ufunc = make_ufunc(self.kernel.name, doc, graphs)
        vars(ufunc).update(__module__="fastact.ufuncs", __qualname__=self.kernel.name)  # To pickle.
        return ufunc

    def compile(self, working: int) -> int:
        """Return the address of a Numba loop for extension.WORKING_TYPES[working]."""
        with no_fork():
            from .._backends.numba_kernels import loop_address
            from .._formulas.graph import FORMATS

            graph = self.trace(FORMATS[working])
        return loop_address(graph)

    def general(self, out: Any, *inputs: Any) -> Any:
        if route := routes.find(*inputs, out):
            return route.elementwise(self, inputs, out)
        operands, dtype = self.prepare(inputs)
        outs = self.unpack(out)
        if out is not None or not extension.lib or len(operands) > 1:
            shape = _arguments.common_shape(dict(zip(self.names, operands, strict=True)))
        if out is not None:
            self._check_outs(outs, shape, dtype)
        with np.errstate(all="ignore"):  # Casts may overflow.
            if extension.lib:
                return self.ufunc(*operands, out=outs, dtype=dtype.type, casting="unsafe")
            return self._without_extension(operands, outs, shape, dtype)

    def prepare(self, inputs: tuple[Any, ...]) -> tuple[list[Any], _dtypes.DType]:
        """Return the inputs as checked arrays, and the dtype of the result."""
        count = len(self.kernel.data)
        arrays, dtype = _arguments.as_data(dict(zip(self.kernel.data, inputs, strict=False)))
        dtype = dtype if self.dtype is None else self.dtype
        working = _dtypes.working_type(dtype)
        for given, parameter in zip(inputs[count:], self.kernel.parameters, strict=True):
            array = _arguments.as_array(given, parameter.name)
            rule = working, parameter.name, parameter.or_zero
            if array.size <= _SMALL_PARAMETER:
                checks = parameter.positive
                array = (
                    _arguments.positive(array, *rule)
                    if checks
                    else _arguments.clean(array, working)
                )
            elif parameter.positive:  # Rounding keeps the order, so the ends tell all.
                _arguments.positive(np.array([array.min(), array.max()]), *rule)
            arrays.append(array)
        return arrays, dtype

    def unpack(self, out: Any) -> tuple[Any, ...]:
        """Return an array or None for each output."""
        count = self.kernel.outputs
        if isinstance(out, tuple):
            if len(out) != count:
                raise ValueError(f"out has {len(out)} entries, but there are {count} results")
            return out
        if count > 1 and out is not None:
            raise TypeError(f"out must be a tuple of {count} arrays, not {type(out).__name__}")
        return (out,) * count

    def _check_outs(
        self, outs: tuple[Any, ...], shape: tuple[int, ...], dtype: _dtypes.DType
    ) -> None:
        for out in (out for out in outs if out is not None):
            # As with a ufunc, the inputs may broadcast to a larger `out`.
            whole = getattr(out, "shape", ())
            fits = len(whole) >= len(shape) and all(
                n in (1, m) for n, m in zip(shape[::-1], whole[::-1], strict=False)
            )
            _arguments.check_out(out, whole if fits else shape, dtype)
        _arguments.check_apart(outs)

    def _without_extension(
        self,
        operands: list[Any],
        outs: tuple[Any, ...],
        shape: tuple[int, ...],
        dtype: _dtypes.DType,
    ) -> Any:
        ufunc = self.ufunc  # The first time, this imports the module where no fork can interrupt.
        from .._backends.numba_kernels import apply_in_blocks

        count, working = len(self.kernel.data), _dtypes.working_type(dtype)
        # The data is rounded to the result's dtype, as a ufunc does it.
        rounding = [dtype] * count + [working] * len(self.kernel.parameters)
        whole = (x for x in operands if x.shape == shape)
        like = next(whole, np.broadcast_to(operands[0], shape, subok=True))
        results = [
            out if out is not None and out.dtype == dtype else _arguments.empty_like(like, dtype)
            for out in outs
        ]
        apply_in_blocks(ufunc, operands, rounding, results, working)
        for k, out in enumerate(outs):
            if out is None:
                results[k] = results[k] if shape else results[k][()]
            elif results[k] is not out:
                out[...] = results[k]
                results[k] = out
        return results[0] if len(results) == 1 else tuple(results)


class _InDType(Operation):
    """An operation whose data is converted to one type."""

    def __init__(self, plain: Operation, dtype: _dtypes.DType) -> None:
        vars(self).update(vars(plain), dtype=dtype)
        self.plain, self.call = plain, self.shortcut(self.general)
        self.backward = plain.backward and plain.backward.in_dtype(dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.plain.in_dtype, (self.dtype,)

    @property
    def ufunc(self) -> np.ufunc:
        return self.plain.ufunc


_in_dtype = functools.cache(_InDType)


def _builtin(name: str) -> Operation:
    return OPERATIONS[name]


def _trace_builtin(kernel: Kernel, fmt: "Format") -> "Graph":
    from .._formulas.kernels import trace

    return trace(kernel, fmt)


extension.exports["compile"] = lambda address, working: _by_address[address].compile(working)

OPERATIONS = {
    name: Operation(
        kernel,
        functools.partial(_trace_builtin, kernel),
        extension.lib and extension.lib.fa_kernels + index,
    )
    for index, (name, kernel) in enumerate(KERNELS.items())
}
for _name in FUNCTIONS:
    OPERATIONS[_name].backward = OPERATIONS[f"{_name}_backward"]


@functools.cache
def _calls_in(dtype: Any) -> Any:
    """Of all namespaces, Python finds a name quickest in a module."""
    calls = types.ModuleType("calls")
    vars(calls).update({name: each.in_dtype(dtype).call for name, each in OPERATIONS.items()})
    return calls


#: Each operation's `call`, as an attribute.
CALLS = _calls_in(None)


def calls_in(dtype: Any) -> Any:
    """Return what stands in for `CALLS` when a call has a `dtype`."""
    return _calls_in(dtype if isinstance(dtype, _HASHABLE) else _dtypes.requested(dtype))

"""An elementwise kernel, from the caller's arguments to whichever backend runs it."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._backends import extension
from .._catalogue import FUNCTIONS, KERNELS, Kernel
from . import arguments as _arguments
from . import dtypes as _dtypes
from . import routes

if TYPE_CHECKING:
    from .._formulas.graph import Format, Graph

#: FA_MAX_OPERANDS, less one.
MAX_OPERANDS = 11

_by_address: dict[int, "Operation"] = {}
_Kind = TypeVar("_Kind", bound="Operation")


class Operation:
    """A built-in kernel, or one that a user's activation has traced.

    `call(out, *inputs)` is what a public function calls. With the extension it is a shortcut in
    C, which passes on to `general` whatever needs checking or converting.
    """

    def __init__(self, kernel: Kernel, trace: Callable[["Format"], "Graph"], address: int) -> None:
        self.kernel, self.trace, self.address = kernel, trace, address
        self.names = (*kernel.data, *(parameter.name for parameter in kernel.parameters))
        self.call: Callable[..., Any] = self.general
        #: For a forward kernel, its backward pass.
        self.backward: Operation | None = None
        #: How it pickles.
        self.reduce: tuple[Any, ...] = (_builtin, (kernel.name,))
        self._loops: dict[int, Any] = {}
        if extension.lib:
            self.call = extension.exports["make_shortcut"](address, self.general)
            self._attempt = extension.exports["make_shortcut"](address, lambda *arguments: None)
            _by_address[address] = self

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
            return cls(kernel, trace, 0)
        address = extension.lib.fa_new_kernel(kernel.name.encode(), *counts, cost(trace(F32)))
        if not address:
            raise MemoryError
        return cls(kernel, trace, address)

    @functools.cached_property
    def ufunc(self) -> np.ufunc:
        if extension.lib:
            doc = f"The bare kernel {self.kernel.name}({', '.join(self.names)})."
            ufunc: np.ufunc = extension.exports["make_ufunc"](self.address, doc)
        else:
            from .._backends.numba_elementwise import compile_ufunc

            ufunc = compile_ufunc(self.kernel, self.trace)
        vars(ufunc).update(__module__="fastact.ufuncs", __qualname__=self.kernel.name)  # To pickle.
        return ufunc

    def compile(self, working: int) -> None:
        """Hand the dispatcher a Numba loop for c.WORKING_TYPES[working]."""
        from .._backends.numba_elementwise import compile_loop
        from .._formulas.graph import FORMATS

        loop = self._loops.setdefault(working, compile_loop(self.trace(FORMATS[working])))
        extension.lib.fa_set_numba_loop(self.address, working, loop.address)

    def general(self, out: Any, *inputs: Any) -> Any:
        if route := routes.find(*inputs, out):
            return route.elementwise(self, inputs, out)
        operands, dtype = self.prepare(inputs)
        if extension.lib and (result := self._attempt(out, *operands)) is not None:
            return result  # It only took reading a list, or rounding a parameter.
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
        for given, parameter in zip(inputs[count:], self.kernel.parameters, strict=True):
            array = _arguments.as_array(given, parameter.name)
            arrays.append(_arguments.clean(array, _dtypes.working_type(dtype)))
            if parameter.positive:
                _arguments.check_positive(arrays[-1], parameter.name)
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

    def _without_extension(
        self,
        operands: list[Any],
        outs: tuple[Any, ...],
        shape: tuple[int, ...],
        dtype: _dtypes.DType,
    ) -> Any:
        from .._backends.numba_elementwise import apply_in_blocks

        count = len(self.kernel.data)
        # A Python number is rounded to the result's dtype, as a ufunc does it.
        operands[:count] = [x if x.ndim else x.astype(dtype) for x in operands[:count]]
        whole = (x for x in operands if x.shape == shape)
        like = next(whole, np.broadcast_to(operands[0], shape, subok=True))
        results = [
            out if out is not None and out.dtype == dtype else _arguments.empty_like(like, dtype)
            for out in outs
        ]
        apply_in_blocks(self.ufunc, operands, results, _dtypes.working_type(dtype))
        for k, out in enumerate(outs):
            if out is None:
                results[k] = results[k] if shape else results[k][()]
            elif results[k] is not out:
                out[...] = results[k]
                results[k] = out
        return results[0] if len(results) == 1 else tuple(results)


def _builtin(name: str) -> Operation:
    return OPERATIONS[name]


def _trace_builtin(kernel: Kernel, fmt: "Format") -> "Graph":
    from .._formulas.kernels import trace

    return trace(kernel, fmt)


extension.exports["promote"] = _dtypes.promote
extension.exports["compile"] = lambda address, working: _by_address[address].compile(working)

OPERATIONS = {
    name: Operation(
        kernel,
        functools.partial(_trace_builtin, kernel),
        extension.lib.fa_builtin_kernel(index) if extension.lib else 0,
    )
    for index, (name, kernel) in enumerate(KERNELS.items())
}
for _name in FUNCTIONS:
    OPERATIONS[_name].backward = OPERATIONS[f"{_name}_backward"]
CALLS = {name: operation.call for name, operation in OPERATIONS.items()}

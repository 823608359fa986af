"""A bad argument where no exception can be raised: the results are NaN, and the code goes on.

Numba abandons a thread's share of a parallel loop at an exception, and on its worker threads it
drops the exception too. The output would then hold whatever it held before.
"""

import contextlib
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype


def cannot_raise(builder: Any) -> Any:
    """Whether this is the body of a prange, or runs on a thread that Python does not know.

    The latter finds the workers in a function that such a body calls. Ask before taking the GIL.
    """
    if "__numba_parfor_gufunc" in builder.function.name:  # Numba leaves no other sign.
        return cgutils.true_bit
    signature = ir.FunctionType(cgutils.voidptr_t, [])
    state = cgutils.get_or_insert_function(
        builder.module, signature, "PyGILState_GetThisThreadState"
    )
    return cgutils.is_null(builder, builder.call(state, []))


class CallOrNaN:
    """A `PythonCall` that gives NaN, in `out` too, if an argument is refused."""

    def __init__(self, call: Any, result_type: Any) -> None:
        self.call, self.several = call, isinstance(result_type, types.BaseTuple)
        parts = list(result_type) if self.several else [result_type]
        #: The dtype and the number of axes of each result.
        self.forms = [(as_dtype(getattr(t, "dtype", t)), getattr(t, "ndim", 0)) for t in parts]

    def __call__(self, *values: Any) -> Any:
        with contextlib.suppress(ValueError, TypeError):
            return self.call(*values)
        given = dict(zip(self.call.variables, values, strict=True))
        out = given.get("out")
        outs = dict(enumerate(out if isinstance(out, tuple) else [out]))
        results = []
        for k, (shape, order) in enumerate(zip(self._shapes(given), self.call.orders, strict=True)):
            result = outs.get(k)
            if result is None:
                result = np.empty(shape, self.forms[k][0], order or "C")
            if result.flags.writeable:
                result[...] = -1 if result.dtype.kind == "i" else np.nan  # An index has no NaN.
            results.append(result if order else result[()])
        return tuple(results) if self.several else results[0]

    def _shapes(self, given: dict[str, Any]) -> list[tuple[int, ...]]:
        """Those of a call with valid values. If the shapes are at fault, those of an argument."""
        with contextlib.suppress(ValueError, TypeError):
            trial = self.call.apply(*(_valid(*pair) for pair in given.items()))
            return [np.shape(part) for part in (trial if self.several else [trial])]
        shapes = [value.shape for value in given.values() if isinstance(value, np.ndarray)]
        return [next((s for s in shapes if len(s) == ndim), (1,) * ndim) for _, ndim in self.forms]


def _valid(name: str, value: Any) -> Any:
    if name in ("axis", "out"):
        return value if name == "axis" else None
    return np.full_like(value, name != "labels")[()]

"""Any other type that overrides `__array_ufunc__`, such as pint's and astropy's quantities.

Only the type knows what else it holds, so it is handed the kernel's ufunc.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls import arguments as _arguments
from .._calls.operation import OPERATIONS
from .._calls.routes import find
from .call import Call
from .loop_call import LoopCall


def handle(call: Call) -> Sequence[Any]:
    given = [*call.arrays.items(), *(("out", out) for out in call.outs.values())]
    foreign = {name: f"{name} is a {type(value).__name__}" for name, value in given if find(value)}
    first = next(iter(foreign.values()))
    along = call.options or isinstance(call, LoopCall)
    if along or (call.summed and len(set(map(np.shape, call.arrays.values()))) > 1):
        raise TypeError(
            f"{first}, which takes only elementwise calls, and {call.name} works along an axis; "
            "pass its plain values, in a numpy.ma array if it has a mask"
        )
    operation = call.target
    for parameter in operation.kernel.parameters:
        if parameter.positive and parameter.name in foreign:
            raise TypeError(f"{foreign[parameter.name]}, but must be plain positive numbers")
    builtin = OPERATIONS.get(call.name)
    if hasattr(np, call.name) and (builtin is None or builtin.kernel is not operation.kernel):
        # pint, for one, picks what to compute by the ufunc's name.
        raise TypeError(f"{first}, which may take {call.name} for NumPy's; rename the activation")
    # The plain arguments get the usual checks.
    _, dtype = operation.prepare(tuple(1.0 if k in foreign else v for k, v in call.arrays.items()))
    for out in call.outs.values():
        if isinstance(out, np.ndarray):
            _arguments.check_out(np.asarray(out), out.shape, dtype)
    options: dict[str, Any] = {}
    if call.outs:
        options["out"] = operation.unpack(call.out)
    if operation.dtype is not None:
        options["dtype"] = operation.dtype
    with np.errstate(all="ignore"):  # Casts may overflow.
        results = operation.ufunc(*call.arrays.values(), **options)
    return results if operation.kernel.outputs > 1 else [results]

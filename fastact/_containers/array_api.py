"""Arrays of the Array API standard that are on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls.routes import find
from . import refused
from .call import Call

#: DLPack's kDLCPU.
_CPU = 1


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    own = {name: value for name, value in call.arrays.items() if find(value)}
    namespaces = {name: value.__array_namespace__() for name, value in own.items()}
    if len(set(namespaces.values())) > 1:
        raise refused.mixed({name: xp.__name__ for name, xp in namespaces.items()})
    for name, value in own.items():
        if value.__dlpack_device__()[0] != _CPU:
            raise refused.elsewhere(name, value.device, ".to_device()")
    model = call.subject if call.subject in own else next(iter(own))
    xp, device = namespaces[model], own[model].device
    results = call.run(call.arrays | {name: np.from_dlpack(value) for name, value in own.items()})
    return call.wrap(results, lambda _, result: xp.asarray(np.asarray(result), device=device))

"""JAX arrays on the CPU, outside any transformation."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from . import refused
from .call import Call


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    arrays, device = dict(call.arrays), None
    for name, value in call.arrays.items():
        if isinstance(value, jax.core.Tracer):
            raise TypeError(
                f"{name} is a JAX tracer, which has no values for fastact to read; inside jit, "
                "grad or vmap use jax.nn, or call fastact through jax.pure_callback"
            )
        if isinstance(value, jax.Array):
            home = next(iter(value.devices()))
            if home.platform != "cpu":
                raise refused.elsewhere(name, home, "jax.nn, or jax.device_get")
            if value.committed:
                device = home
        if hasattr(value, "__array__") and not isinstance(value, np.ndarray):
            arrays[name] = np.asarray(value)
    return call.wrap(call.run(arrays), lambda _, result: jax.device_put(result, device))

"""JAX arrays on the CPU, outside any transformation."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from .._calls.routes import find
from . import refused
from .call import Call
from .loop_call import LoopCall


def handle(call: Call) -> Sequence[Any]:
    call.require_numpy_out()
    results = call.run({name: _values(value, name) for name, value in call.arrays.items()})
    return call.wrap(results, lambda k, result: jax.device_put(result, _sharding(call, k, result)))


def _values(value: Any, name: str) -> Any:
    if not find(value):
        return value
    if isinstance(value, jax.core.Tracer):
        raise TypeError(
            f"{name} is a JAX tracer, which has no values for fastact to read; inside jit, "
            "grad or vmap use jax.nn, or call fastact through jax.pure_callback"
        )
    if isinstance(value, jax.Array) and (home := next(iter(value.devices()))).platform != "cpu":
        raise refused.elsewhere(name, home, "jax.nn, or jax.device_get")
    # A literal number is weakly typed, as Python's are.
    return np.asarray(value).item() if isinstance(value, int | float) else np.asarray(value)


def _sharding(call: Call, position: int, result: Any) -> Any:
    """A result lives where a committed input does, split alike on the axes that it still has."""
    given = (call.arrays[call.model(position)], *call.arrays.values())
    placed = [value for value in given if isinstance(value, jax.Array) and value.committed]
    if not placed:
        return None
    model = next((value for value in placed if value.shape == result.shape), placed[0])
    if model.shape == result.shape or not isinstance(model.sharding, NamedSharding):
        return model.sharding
    # One (length, mesh axes) for each axis of the model.
    axes = list(zip(model.shape, (*model.sharding.spec, *(None,) * model.ndim), strict=False))
    if isinstance(call, LoopCall):
        return NamedSharding(model.sharding.mesh, PartitionSpec())
    if call.returns_per_row(position) and not call.keepdims:
        rows = call.geometry()
        axes = [axis for k, axis in enumerate(axes, rows.ndim - model.ndim) if k not in rows.axes]
    axes = [(None, None)] * result.ndim + axes
    pairs = zip(axes[len(axes) - result.ndim :], result.shape, strict=True)
    spec = PartitionSpec(*(split if length == n else None for (length, split), n in pairs))
    return NamedSharding(model.sharding.mesh, spec)

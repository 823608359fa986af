"""A call of the sampler, on NumPy arrays."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._backends import loops
from .._backends.cutting import cuts
from .._backends.loops.sizes import BINS, CHUNK, MOST_LANES
from . import arguments as _arguments
from . import dtypes as _dtypes
from .dense import convert, deliver, take_data
from .dtypes import Array
from .geometry import Axis, Geometry
from .row_options import COMPANIONS, read_scale

#: The entries that are gathered, masked or given their bias at a time.
_BLOCK = 1 << 16


def _top_k(value: Any, length: int) -> int:
    if value is None:
        return length
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"top_k must be an integer or None, not {value!r}")
    if operator.index(value) < 1:
        raise ValueError(f"top_k must be at least 1, or None to keep all, not {value}")
    return min(operator.index(value), length)


def _top_p(value: Any) -> float:
    if value is None:
        return 1.0
    if _arguments.as_array(value, "top_p").ndim:
        raise TypeError(f"top_p must be one number, not an array of shape {np.shape(value)}")
    if not 0 < float(value) <= 1:
        raise ValueError(f"top_p must lie in (0, 1], not {value}")
    return float(value)


def _temperatures(given: Array, shape: tuple[int, ...], working: _dtypes.DType) -> Array:
    """Return one for each row."""
    rounded = np.empty(shape, working)
    if not given.ndim and _arguments.is_moderate(float(given)):
        rounded.fill(given)
    elif not (valid := (convert(given, rounded) < np.inf) & (given >= 0)).all():
        bad = np.broadcast_to(given, shape)[~valid][0]
        raise ValueError(f"temperature must be 0, or positive and finite in {working}, not {bad}")
    return rounded.ravel()


class Rows:
    """The logits, and what changes them before the draw."""

    def __init__(
        self, logits: Any, axis: Axis, where: Any, bias: Any, scale: Any, temperature: Any
    ) -> None:
        (x,), dtype = take_data(logits=logits)
        given = {"where": where, "bias": bias}
        arrays = {name: COMPANIONS[name](v, dtype) for name, v in given.items() if v is not None}
        temperature = np.asarray(_arguments.as_array(temperature, "temperature"))
        rows = Geometry.of({"logits": x, **arrays, "temperature": temperature}, axis)
        self.working = _dtypes.working_type(dtype)
        self.scale = read_scale(scale, self.working)
        self.temperatures = _temperatures(temperature, rows.row_shape(), self.working)
        self.shape = rows.row_shape(keepdims=False)
        self.length = math.prod([rows.shape[k] for k in rows.axes])
        order = [k for k in range(rows.ndim) if k not in rows.axes] + list(rows.axes)
        #: Each has the row's axes last.
        self.arrays = {
            name: (a if a.shape == rows.shape else np.broadcast_to(a, rows.shape)).transpose(order)
            for name, a in {"logits": x, **arrays}.items()
        }

    def matrices(self) -> Iterator[Array]:
        """Yield scale * logits + bias for some rows at a time, contiguous and masked."""
        x, bias, where = self.arrays["logits"], self.arrays.get("bias"), self.arrays.get("where")
        ready = x.dtype == self.working and x.flags.c_contiguous and x.flags.aligned
        if ready and len(self.arrays) == self.scale == 1:
            yield x
            return
        for block in cuts(self.shape, max(1, _BLOCK // self.length)):
            z = np.array(x[block], self.working, order="C")
            if bias is not None or self.scale != 1:
                added = (
                    np.zeros_like(z) if bias is None else np.array(bias[block], z.dtype, order="C")
                )
                loops.load("sampling_loops", "affine", z.dtype)(z, self.scale, added, z.size)
            if where is not None:
                z = np.asarray(np.where(where[block], z, z.dtype.type(-np.inf)), order="C")
            yield z


def scratch_for(length: int, top_k: int, working: _dtypes.DType) -> tuple[Array, ...]:
    """This is compiled into jitted code as well."""
    room = length + MOST_LANES
    return (
        np.empty(room, working),
        np.empty(room, working),
        np.empty(room, np.int16),
        np.empty(room, np.int64),
        np.empty(top_k * (top_k < length), np.int64),
        np.empty(BINS, np.int64),
        np.empty(length // CHUNK + 1),
    )


def draw(call: Rows, rng: Any, top_k: Any, top_p: Any, out: Any) -> Any:
    shape, length, working, temperatures = call.shape, call.length, call.working, call.temperatures
    tops = _top_k(top_k, length), _top_p(top_p)
    drawn = np.empty(len(temperatures), np.int64)
    if out is not None:
        _arguments.check_out(out, shape, drawn.dtype)
        if out.dtype.kind != "i" or np.iinfo(out.dtype).max < length - 1:
            raise TypeError(f"out has dtype {out.dtype}, which cannot hold an index below {length}")
    if drawn.size and not length:
        raise ValueError("the rows of logits are empty, so there is nothing to draw")
    uniforms = np.random.default_rng(rng).random(drawn.size)
    scratch, done = scratch_for(length, tops[0], working), 0
    for z in call.matrices() if drawn.size else ():
        loop, rows = loops.load("sampling_loops", "draw", working), z.size // length
        bad = loop(
            z, rows, length, temperatures[done:], *tops, uniforms[done:], drawn[done:], *scratch
        )
        if bad >= 0:
            place = ", ".join(map(str, np.unravel_index(done + bad, shape)))
            has_nan = np.isnan(z.reshape(rows, length)[bad]).any()
            cause = "holds a NaN" if has_nan else "has nothing to draw: all is -inf or dropped"
            raise ValueError(f"{f'row {place} of ' * bool(shape)}logits {cause}")
        done += rows
    return deliver(drawn.reshape(shape), drawn.dtype, out)

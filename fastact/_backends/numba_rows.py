"""Row programs on Numba: one plain loop, with the C core's formulas and order of summation."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .._codegen import llvm
from .._formulas.graph import FORMATS, Format, Graph
from .._formulas.programs import PROGRAMS, Stage, trace_finish, trace_join, trace_sweep
from .._formulas.reductions import CHUNK, GROUP, LANE_BYTES, SHORT_ROW_BYTES, Reduction
from .._formulas.rows import Row

SLOTS = {name: index for index, name in enumerate(Row._fields)}
#: Elements that are gathered into contiguous rows at a time.
_BLOCK = 1 << 16


class _Place(NamedTuple):
    """An element at an offset from one of a step's addresses. A `shared` one serves all lanes."""

    base: int
    offset: int
    shared: bool = False


def _step(
    graph: Graph, fmt: Format, lanes: int, reads: Sequence[_Place], writes: Sequence[_Place]
) -> Any:
    """Return an intrinsic that applies `graph` to memory, given a tuple of addresses."""

    def step(typing_context: Any, addresses: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def address(place: _Place) -> Any:
                base = builder.extract_value(args[0], place.base)
                return builder.add(base, base.type(place.offset * fmt.dtype.itemsize))

            values = [
                llvm.splat(builder, llvm.load(builder, address(place), fmt), lanes)
                if place.shared
                else llvm.load(builder, address(place), fmt, lanes)
                for place in reads
            ]
            for value, place in zip(llvm.emit(builder, graph, values, lanes), writes, strict=True):
                llvm.store(builder, value, address(place), fmt, lanes)

        return types.void(addresses), generate

    return intrinsic(step)


@functools.cache
def compile_stage(stage: Stage, fmt: Format) -> Any:
    """Return a jitted function of (z, w, state, work) that takes contiguous rows through a stage.

    z and w hold the entries and their partners, and `state` a line of SLOTS for each row. Whatever
    the stage stores replaces z. `work` comes from workspace().
    """
    sweep, size = stage.sweep, fmt.dtype.itemsize
    most = LANE_BYTES // size
    starts = np.array([start for r in sweep.reductions for start in (r.start, 0)], fmt.dtype)
    state = [_Place(0, k, shared=True) for k in range(len(SLOTS))]

    def totals(base: int) -> list[_Place]:
        return [_Place(base, k * most) for k in range(len(starts))]

    def taker(count: int, lanes: int) -> Any:
        z, w = ([_Place(base, k * lanes) for k in range(count)] for base in (2, 3))
        reads = state + totals(1) + z + w * (sweep.operands - 1)
        writes = totals(1) + ([] if sweep.stores == "nothing" else z)
        return _step(trace_sweep(sweep, fmt, count), fmt, lanes, reads, writes)

    take_wide, take_group, take_single = taker(GROUP, most), taker(GROUP, 1), taker(1, 1)
    fold, merge = (
        _step(trace_join(sweep, fmt, join), fmt, 1, totals(0) + totals(1), totals(0))
        for join in (Reduction.fold, Reduction.merge)
    )
    finish = _step(trace_finish(stage, fmt), fmt, 1, state + totals(1), state)

    def run(z: Any, w: Any, state: Any, work: Any) -> None:
        length = z.shape[1]
        lanes = 1 if length * size <= SHORT_ROW_BYTES else most
        whole = np.intp(work.ctypes.data)
        for row in range(len(z)):
            known = np.intp(state.ctypes.data) + row * state.shape[1] * size
            z_at = np.intp(z.ctypes.data) + row * length * size
            w_at = np.intp(w.ctypes.data) + row * length * size
            for first in range(0, max(length, 1), CHUNK):
                later = int(first > 0)
                running = whole + later * work.strides[0]
                for k in range(len(starts)):
                    for lane in range(lanes):
                        work[later, k, lane] = starts[k]
                i, end = first, min(first + CHUNK, length)
                while i + GROUP * lanes <= end:
                    addresses = (known, running, z_at + i * size, w_at + i * size)
                    if lanes == 1:
                        take_group(addresses)
                    else:
                        take_wide(addresses)
                    i += GROUP * lanes
                for j in range(i, end):
                    lane_at = running + (j & (lanes - 1)) * size
                    take_single((known, lane_at, z_at + j * size, w_at + j * size))
                half = lanes // 2
                while half:
                    for lane in range(half):
                        fold((running + lane * size, running + (lane + half) * size))
                    half //= 2
                if later:
                    merge((whole, running))
            finish((known, whole))

    real = numba.from_dtype(fmt.dtype)
    return numba.njit((real[:, ::1],) * 3 + (real[:, :, ::1],), nogil=True)(run)


def workspace(fmt: Format) -> NDArray[Any]:
    """Room for the totals of a row and of a chunk, by part and lane."""
    parts = max(2 * len(stage.sweep.reductions) for p in PROGRAMS.values() for stage in p.stages)
    return np.empty((2, parts, LANE_BYTES // fmt.dtype.itemsize), fmt.dtype)


def _blocks(shape: tuple[int, ...], length: int) -> list[tuple[Any, ...]]:
    """Indices that cut an array of rows, of this shape, into pieces of about _BLOCK entries."""
    for axis in range(len(shape)):
        inner = math.prod(shape[axis + 1 :]) * max(length, 1)
        if inner <= _BLOCK or axis == len(shape) - 1:
            step = max(1, _BLOCK // max(inner, 1))
            cuts = [slice(start, start + step) for start in range(0, shape[axis], step)]
            return [(*outer, cut) for outer in np.ndindex(shape[:axis]) for cut in cuts]
    return [(...,)]


def run(name: str, axes: Sequence[int], temperature: float, *operands: Any) -> None:
    """Do what the extension's `rows` does, for the operands of an `fa_row_call`."""
    program, x = PROGRAMS[name], operands[0]
    fmt = FORMATS[x.dtype == np.float64]
    others = [axis for axis in range(x.ndim) if axis not in axes]
    order = others + sorted(sorted(axes), key=lambda axis: -abs(x.strides[axis]))
    length = math.prod(x.shape[axis] for axis in axes)
    per_row = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
    views = [
        None
        if array is None
        else (array if array.shape == shape else np.broadcast_to(array, shape)).transpose(order)
        for array, shape in zip(operands, [x.shape] * 5 + [per_row] * 4, strict=False)
    ]
    views += [None] * (9 - len(views))
    work = workspace(fmt)

    with np.errstate(all="ignore"):
        for index in _blocks(tuple(x.shape[axis] for axis in others), length):
            parts: list[Any] = [None if view is None else view[index] for view in views]
            x, partner, bias, where, out, grad, picked, result, sign = parts
            rows = math.prod(x.shape[: x.ndim - len(axes)])
            state = np.zeros((rows, len(SLOTS)), fmt.dtype)
            z = np.array(x, fmt.dtype, order="C")
            w = z if partner is None else np.array(partner, fmt.dtype, order="C")
            if bias is not None:
                z += bias.astype(fmt.dtype, copy=False)
            state[:, SLOTS["temperature"]] = temperature
            state[:, SLOTS["kept"]] = 1
            if where is not None:
                w[~where] = 0
                z[~where] = program.dropped
                state[:, SLOTS["kept"]] = where.reshape(rows, length).any(axis=1)
            for slot, given in (("grad", grad), ("picked", picked)):
                if given is not None:
                    state[:, SLOTS[slot]] = given.ravel()
            for stage in program.stages:
                compile_stage(stage, fmt)(
                    z.reshape(rows, length), w.reshape(rows, length), state, work
                )
            if out is not None:
                out[...] = z
            for slot, wanted in (("result", result), ("sign", sign)):
                if wanted is not None:
                    wanted[...] = state[:, SLOTS[slot]].reshape(wanted.shape)

"""Scans, segments and draws that jitted code makes without the GIL, on arrays in C order.

Anything else is declined before a write, so every error comes from the Python function.
"""

import sysconfig
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.typing import signature
from numba.extending import register_jitable
from numba.np.numpy_support import as_dtype

from .._calls.draw_call import scratch_for
from .._calls.scan_call import scan, scan_back
from .._calls.segment_call import in_runs, most_segments, scattered, sizes_of, sorted_offsets
from .._catalogue import LOOP_FUNCTIONS, LoopFunction
from .elementwise import is_positive
from .native_loops import LOOP, find
from .site import Site, is_array_of, is_number

_WORD, _INT = cgutils.intp_t, types.int64
#: A value with its type.
_Typed = tuple[Any, Any]

for _shared in (in_runs, most_segments, scattered, scratch_for, sorted_offsets):
    register_jitable(_shared)


def _run(site: Site, function: Callable[..., Any], *args: _Typed, returns: Any = types.none) -> Any:
    """Have Numba compile a function, and call it."""
    kinds, values = zip(*args, strict=True)
    return site.context.compile_internal(site.builder, function, signature(returns, *kinds), values)


def _given(site: Site, name: str) -> _Typed:
    return site.types[name], site.values[name]


def _packed(site: Site, parts: Sequence[_Typed]) -> _Typed:
    type_ = types.Tuple([kind for kind, _ in parts])
    return type_, site.context.make_tuple(site.builder, type_, [value for _, value in parts])


def _extents(site: Site, shape: Sequence[Any], axis: Any) -> list[_Typed]:
    """Return (outer, length, inner) about an axis, which may count from the end."""
    builder, extents = site.builder, [_WORD(1)] * 3
    axis = site.axis(axis, len(shape))
    for k, length in enumerate(shape):
        for place, sign in enumerate((">", "==", "<")):
            factor = builder.select(builder.icmp_signed(sign, axis, _WORD(k)), length, _WORD(1))
            extents[place] = builder.mul(extents[place], factor)
    return [(_INT, extent) for extent in extents]


def _result(site: Site, shape: Sequence[Any], alike: Sequence[str], apart: Sequence[str]) -> _Typed:
    """`out` may be one of the arguments in `alike`. Nothing may decline after this."""
    if site.has("out"):
        site.require_dense("out", shape)
        for name in (*alike, *apart):
            site.require_apart(name, or_same=name in alike)
    return site.result_type, site.out_array(site.result_type, shape)._getvalue()


def _scan(site: Site, name: str, data: Sequence[str], shape: Sequence[Any]) -> None:
    if not is_number(site.types["axis"]):
        return
    site.require_dense(data[0], shape)
    extents = _extents(site, shape, site.number("axis", _INT))
    extents.append((_INT, site.number("reverse", _INT)))
    role, run = ("backward", scan_back) if "grad" in data else ("forward", scan)
    loop = find(site, "scan_loops", role, site.result_type.dtype.name)
    result = _result(site, shape, data, ())
    _run(site, run, (LOOP, loop), *(_given(site, k) for k in data), result, _packed(site, extents))
    site.finish(result[1])


def _count_by_offsets(offsets: Any, length: int, inner: int, count: int) -> int:
    """Return the number of segments, or -1. A `count` of -1 stands for None."""
    segments = len(offsets) - 1
    valid = segments > 0 and offsets[0] == 0 and offsets[segments] == length
    for k in range(segments):
        valid &= offsets[k] <= offsets[k + 1]
    return segments if valid and (count < 0 or count == segments) else -1


def _count_by_ids(ids: Any, length: int, inner: int, count: int) -> int:
    """Likewise. Ids that are far apart are left to Python, which renumbers them."""
    signs = top = 0
    for k in range(len(ids)):
        signs, top = signs | ids[k], ids[k] if ids[k] > top else top
    segments = top + 1 if count < 0 else count
    valid = len(ids) == length and signs >= 0 and top < segments <= most_segments(length)
    return segments if valid and segments * inner < 2**31 else -1


def _by_ids(loops: Any, sizes: Any, arrays: Any, ids: Any, segments: int, extents: Any) -> None:
    is_sorted, offsets = sorted_offsets(loops[1], ids, segments)
    if is_sorted:
        in_runs(loops[0], sizes, arrays, offsets, segments, extents)
    else:
        scattered(loops[2], sizes, arrays, ids, segments, extents)


def _segments(site: Site, name: str, data: Sequence[str], shape: Sequence[Any]) -> None:
    builder, real, by_ids = site.builder, site.result_type.dtype, site.has("ids")
    key = "ids" if by_ids else "offsets"
    groups = site.types[key]
    if not any(is_array_of(groups, kind) for kind in (_INT, types.int32)[: 1 + by_ids]):
        return
    site.require_dense(key, site.items(site.array(key).shape))
    count, extents = _WORD(-1), _extents(site, shape, _WORD(0))
    if site.has("num_segments"):
        count = site.number("num_segments", _INT)
        site.require(builder.icmp_signed(">=", count, _WORD(0)))
    counter = _count_by_ids if by_ids else _count_by_offsets
    segments = _run(site, counter, _given(site, key), *extents[1:], (_INT, count), returns=_INT)
    site.require(builder.icmp_signed(">=", segments, _WORD(0)))

    reduces = LOOP_FUNCTIONS[name].reduces
    forward_shape = [segments, *shape[1:]] if reduces else shape
    if "grad" in data:
        site.require_dense("grad", forward_shape)
    loops = LOOP, find(site, "segment_loops", "in_runs", real.name, name)
    if by_ids:
        recipes = ["find_offsets"], ["scattered", real.name, name]
        more = [(LOOP, find(site, "segment_loops", *each, groups.dtype.name)) for each in recipes]
        loops = _packed(site, [loops, *more])
    alike = data if not reduces else ["x"] * ("grad" in data)
    result_shape = shape if "grad" in data else forward_shape
    result = _result(site, result_shape, alike, [k for k in (*data, key) if k not in alike])
    working, *lines = sizes_of(name, as_dtype(real))
    sizes = [(typeof(working), site.context.get_dummy_value()), *((_INT, _WORD(n)) for n in lines)]
    arrays = [_given(site, "x"), _given(site, data[0]), result]
    given = (_packed(site, sizes), _packed(site, arrays), _given(site, key), (_INT, segments))
    _run(site, _by_ids if by_ids else in_runs, loops, *given, _packed(site, extents))
    site.finish(result[1])


def _draw_rows(
    loop: Any, x: Any, rng: Any, extents: Any, temperature: float, top_k: int, top_p: float
) -> Any:
    """Return the draws, and the first bad row or -1."""
    rows, length, _ = extents
    top_k = top_k if top_k < length else length
    temperatures, uniforms = np.empty(rows, x.dtype), np.empty(rows)
    for row in range(rows):
        temperatures[row], uniforms[row] = temperature, rng.random()
    drawn = np.empty(x.shape[:-1], np.int64)
    given = x, rows, length, temperatures, top_k, top_p, uniforms, drawn
    return drawn, loop(*(given + scratch_for(length, top_k, x.dtype)))


def _draw(site: Site, name: str, data: Sequence[str], shape: Sequence[Any]) -> None:
    """Only under the GIL, because this does not take the generator's lock."""
    builder, x, defaults = site.builder, site.types["logits"], {"top_k": 2**62, "top_p": 1}
    if (
        sysconfig.get_config_var("Py_GIL_DISABLED")
        or any(map(site.has, ("where", "bias", "out")))
        or not isinstance(site.types["scale"], types.Omitted)
        or not isinstance(site.types["rng"], types.NumPyRandomGeneratorType)
        or not all(
            is_number(site.types[k]) for k in ("axis", "temperature", *defaults) if site.has(k)
        )
        or not site.has("axis")
    ):
        return
    check = ir.FunctionType(cgutils.int32_t, [])
    held = builder.call(
        cgutils.get_or_insert_function(builder.module, check, "PyGILState_Check"), []
    )
    site.require(cgutils.is_not_null(builder, held))
    axis = site.axis(site.number("axis", _INT), len(shape))
    site.require_equal([axis], [_WORD(len(shape) - 1)])
    top_k, top_p, temperature = (
        site.number(k, kind) if site.has(k) else site.constant(defaults[k], kind)
        for k, kind in (("top_k", _INT), ("top_p", types.float64), ("temperature", types.float64))
    )
    site.require(builder.icmp_signed(">", top_k, _WORD(0)))
    site.require(is_positive(builder, top_p, or_zero=False))
    site.require(builder.fcmp_ordered("<=", top_p, top_p.type(1)))
    for value in (temperature, site.context.cast(builder, temperature, types.float64, x.dtype)):
        site.require(is_positive(builder, value, or_zero=True))
    loop = LOOP, find(site, "sampling_loops", "draw", x.dtype.name)
    given = _given(site, "logits"), _given(site, "rng"), _packed(site, _extents(site, shape, axis))
    numbers = (types.float64, temperature), (_INT, top_k), (types.float64, top_p)
    array = types.Array(_INT, x.ndim - 1, "C")
    pair = _run(site, _draw_rows, loop, *given, *numbers, returns=types.Tuple([array, _INT]))
    drawn, bad = site.items(pair)
    with builder.if_then(builder.icmp_signed("<", bad, _WORD(0)), likely=True):
        if not array.ndim:
            index = builder.load(site.context.make_array(array)(site.context, builder, drawn).data)
            site.context.nrt.decref(builder, array, drawn)
        site.finish(drawn if array.ndim else index)
    site.context.nrt.decref(builder, array, drawn)


def _fits(site: Site, function: LoopFunction, data: Sequence[str]) -> bool:
    """Whether the loops take arguments of these types as they are."""
    x, result = site.types[data[-1]], site.result_type
    arrays = [site.types[name] for name in data] + [result] * (function.kind != "draw")
    return (
        isinstance(x, types.Array)
        and x.dtype in types.real_domain
        and all(
            is_array_of(t, x.dtype) and t.ndim == x.ndim > 0 and t.layout != "F" for t in arrays
        )
        and (not site.has("out") or (site.is_out and result.mutable))
        and not any(map(site.has, ("dtype", "dim")))
    )


def try_loop(site: Site, name: str) -> None:
    function = LOOP_FUNCTIONS[name]
    data = [k for k in ("grad", *function.data) if k in site.types]
    route = {"scan": _scan, "segment": _segments, "draw": _draw}.get(function.kind)
    if route and _fits(site, function, data):
        x = site.array(data[-1])
        site.require(cgutils.is_not_null(site.builder, x.nitems))
        site.require_dense(data[-1], shape := site.items(x.shape))
        route(site, name, data, shape)

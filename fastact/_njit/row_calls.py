"""Row calls that jitted code makes without the GIL, through `rows_with` in the table of fastact.h.

That checks the values and the overlap, and has written nothing if it fails.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .._catalogue import PER_ENTRY, PER_ROW, ROW_KERNELS
from .short_calls import Operand, try_short
from .site import TABLE_SYMBOL, Site, constant_of, is_array_of, is_constant, is_number

#: In the order of fastact_row_call.
_OPERANDS = (*PER_ENTRY, "row_grad", "labels", "result", "sign")
_ROWS_WITH_IN_TABLE = 8

_INT, _WORD, _MASK = ir.IntType(32), cgutils.intp_t, ir.IntType(64)
_WORDS = _WORD.as_pointer()
_OPERAND = ir.LiteralStructType([cgutils.voidptr_t, _WORDS])
_CALL = ir.LiteralStructType([_INT, _INT, _WORDS, _MASK, ir.DoubleType(), *[_OPERAND] * 10])
_OPTIONS = ir.LiteralStructType([_WORD, ir.DoubleType(), _OPERAND])
_ROWS = ir.FunctionType(_INT, [_INT, _CALL.as_pointer(), _OPTIONS.as_pointer()])


def _on_stack(builder: Any, words: Sequence[Any]) -> Any:
    place = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, words))
    return builder.bitcast(place, _WORDS)


def _axes(site: Site, ndim: int) -> Any:
    """Return a bit for each axis that rows run along."""
    builder, type_ = site.builder, site.types["axis"]
    if not site.has("axis"):
        return _MASK(2**ndim - 1)
    if isinstance(type_, types.BaseTuple):
        parts = zip(site.items(site.values["axis"]), type_, strict=True)
        axes = [site.context.cast(builder, *part, types.int64) for part in parts]
    else:
        axes = [site.number("axis", types.int64)]
    mask = _MASK(0)
    for axis in axes:
        bit = builder.shl(_MASK(1), site.axis(axis, ndim))
        site.require(cgutils.is_null(builder, builder.and_(mask, bit)))
        if site.has("labels"):  # The table counts them through the axes in rising order.
            site.require(builder.icmp_unsigned("<", mask, bit))
        mask = builder.or_(mask, bit)
    return mask


def _row_shape(site: Site, shape: Sequence[Any], axes: Any, ndim: int) -> list[Any]:
    """Return the shape with the row's axes as 1 or, if `ndim` is less, without them."""
    builder = site.builder
    along = [builder.trunc(builder.lshr(axes, _MASK(d)), cgutils.bool_t) for d in range(len(shape))]
    if ndim == len(shape):
        return [builder.select(flag, _WORD(1), n) for flag, n in zip(along, shape, strict=True)]
    kept, count = _on_stack(builder, shape), _WORD(0)
    for flag, length in zip(along, shape, strict=True):
        builder.store(length, builder.gep(kept, [count]))
        count = builder.add(count, builder.zext(builder.not_(flag), _WORD))
    site.require_equal([count], [_WORD(ndim)])
    return [builder.load(cgutils.gep(builder, kept, d)) for d in range(ndim)]


def _length(site: Site, shape: Sequence[Any], axes: Any, dtype: Any) -> Any:
    """Return the number of entries in a row."""
    builder, count = site.builder, _WORD(1)
    for whole, kept in zip(shape, _row_shape(site, shape, axes, len(shape)), strict=True):
        along = builder.icmp_signed("!=", whole, kept)
        count = builder.select(along, builder.mul(count, whole), count)
    return site.context.cast(builder, count, types.intp, dtype)


def _is_dense(type_: Any) -> bool:
    return bool(type_.ndim == 1 and type_.is_contig)


def _broadcast(site: Site, name: str, shape: Sequence[Any]) -> Operand:
    array = site.array(name)
    builder, lengths = site.builder, site.items(array.shape)
    strides = [_WORD(0)] * (len(shape) - len(lengths))
    own = zip(lengths, site.items(array.strides), shape[len(strides) :], strict=True)
    for length, stride, wanted in own:
        single = builder.icmp_signed("==", length, _WORD(1))
        site.require(builder.or_(single, builder.icmp_signed("==", length, wanted)))
        strides.append(builder.select(single, _WORD(0), stride))
    return Operand(array.data, strides, _is_dense(site.types[name]))


def _fits(site: Site, x: Any, operands: dict[str, str], reduces: bool) -> bool:
    """Whether the table takes arguments of these types as they are."""
    if not (isinstance(x, types.Array) and x.ndim and x.dtype in types.real_domain):
        return False
    for operand, name in operands.items():
        type_, per_row = site.types[name], operand in ("row_grad", "labels")
        dtype = {"where": types.boolean, "labels": types.int64}.get(operand, x.dtype)
        if per_row and is_number(type_):
            continue
        if (
            not is_array_of(type_, dtype)
            or type_.ndim > x.ndim
            or (operand == "b" and not type_.ndim)  # One weight has a program of its own.
            or (per_row and type_.layout != "C")
        ):
            return False
    if site.has("out"):
        out = site.types["out"]
        if reduces or not (is_array_of(out, x.dtype) and out.mutable and out.ndim == x.ndim):
            return False
    axis = site.types["axis"]
    return (
        not (site.has("dim") or site.has("dtype"))
        and (is_constant(axis) or not isinstance(axis, types.Array))
        and is_number(site.types.get("scale", types.float64))
    )


def try_rows(site: Site, function: str) -> None:
    if function not in ROW_KERNELS:
        return
    context, builder, kernel = site.context, site.builder, ROW_KERNELS[function]
    extras = site.types.keys() - {*kernel.arrays, "axis", "out", "dtype", "dim"}
    if kernel.function.folds and not all(isinstance(site.types[k], types.Omitted) for k in extras):
        return
    names = {operand: name for name, operand in kernel.arrays.items() if site.has(name)}
    names.setdefault("x", next(iter(site.types)))  # fastact.special has SciPy's names.
    learned = [name for name in kernel.function.learns if site.has(name)]
    if learned and kernel.role != "forward":  # Python sums their gradients.
        return
    if kernel.function.learns:
        names["temperature"] = "eps"
        site.types["temperature"], site.values["temperature"] = (
            site.types["eps"],
            site.values["eps"],
        )
    tempered = "temperature" in names and is_number(site.types["temperature"])
    if tempered:
        del names["temperature"]
    x_type, reduces = site.types[names["x"]], kernel.results[0] in PER_ROW
    if not _fits(site, x_type, names, reduces) or (kernel.counts and "where" in names):
        return
    if any(site.types[name].ndim < x_type.ndim for name in learned):
        # They are broadcast, which suits only rows that run along the last axes.
        along = _axes(site, x_type.ndim)
        filled = builder.or_(along, builder.sub(along, _MASK(1)))
        site.require_equal([filled], [_MASK(2**x_type.ndim - 1)])
    pair = isinstance(site.result_type, types.BaseTuple)
    result_types = list(site.result_type) if pair else [site.result_type]
    keepdims = bool(constant_of(site.types.get("keepdims")))

    shape, axes = site.items(site.array(names["x"]).shape), _axes(site, x_type.ndim)
    operands, zeros = {}, [_WORD(0)] * len(shape)
    if kernel.counts:
        count = cgutils.alloca_once_value(builder, _length(site, shape, axes, x_type.dtype))
        operands["row_grad"] = Operand(count, zeros)
    for operand, name in names.items():
        if is_number(site.types[name]):
            number = site.number(name, types.int64 if operand == "labels" else x_type.dtype)
            operands[operand] = Operand(cgutils.alloca_once_value(builder, number), zeros)
        elif operand in ("row_grad", "labels"):
            array, ndim = site.array(name), site.types[name].ndim
            if (ndim == len(shape)) != keepdims:
                return
            site.require_equal(site.items(array.shape), _row_shape(site, shape, axes, ndim))
            operands[operand] = Operand(array.data)
        else:
            full = _row_shape(site, shape, axes, len(shape)) if operand in PER_ROW else shape
            operands[operand] = _broadcast(site, name, full)

    # From here on there are references to give back, so nothing may decline but the call itself.
    outputs = zip(kernel.results, result_types, strict=False)
    ndim = getattr(result_types[-1], "ndim", 0)
    row_shape = _row_shape(site, shape, axes, ndim) if reduces or pair else []
    results = []
    for operand, type_ in outputs:
        if isinstance(type_, types.Array):
            whole = operand == "out"
            array = site.out_array(type_, shape) if whole else site.new_array(type_, row_shape)
            dense = not whole and ndim < len(shape)
            strides = None if dense else site.items(array.strides)
            operands[operand] = Operand(array.data, strides, _is_dense(type_))
            results.append(array._getpointer())
        else:
            results.append(cgutils.alloca_once(builder, context.get_value_type(type_)))
            operands[operand] = Operand(results[-1])

    def result() -> Any:
        values = [builder.load(place) for place in results]
        return context.make_tuple(builder, site.result_type, values) if pair else values[0]

    given = ["temperature"] * tempered + ["scale"] * ("scale" in site.types)
    varying = (name for name in given if constant_of(site.types[name]) != 1)
    numbers = {name: site.number(name, types.float64) for name in varying}
    if len(shape) == 1:
        with builder.if_then(
            try_short(site, kernel, x_type.dtype, shape[0], operands, numbers), likely=True
        ):
            site.finish(result())
    slot = builder.module.globals.get(TABLE_SYMBOL)
    table = builder.load(slot or ir.GlobalVariable(builder.module, _WORDS, TABLE_SYMBOL))
    with builder.if_then(cgutils.is_not_null(builder, table), likely=True):
        header = [
            _INT(int(x_type.dtype == types.float64)),
            _INT(len(shape)),
            _on_stack(builder, shape),
            axes,
        ]
        with builder.if_then(
            _try_table(site, table, kernel.code, header, operands, numbers), likely=True
        ):
            site.finish(result())
    site.drop(result())


def _try_table(
    site: Site,
    table: Any,
    code: int,
    header: Sequence[Any],
    operands: Mapping[str, Operand],
    numbers: Mapping[str, Any],
) -> Any:
    """Return whether it made the call. `header` is what comes before the temperature."""
    builder = site.builder

    def described(operand: str) -> Any:
        data, strides, _ = operands.get(operand, Operand(_WORDS(None)))
        steps = _on_stack(builder, strides) if strides else _WORDS(None)
        return cgutils.pack_struct(builder, [builder.bitcast(data, cgutils.voidptr_t), steps])

    temperature, scale = (numbers.get(k, ir.DoubleType()(1)) for k in ("temperature", "scale"))
    options = [_WORD(site.context.get_abi_sizeof(_OPTIONS)), scale, described("temperature")]
    structs = [
        cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, members))
        for members in ([*header, temperature, *map(described, _OPERANDS)], options)
    ]
    rows = builder.inttoptr(
        builder.load(cgutils.gep(builder, table, _ROWS_WITH_IN_TABLE)), _ROWS.as_pointer()
    )
    return cgutils.is_null(builder, builder.call(rows, [_INT(code), *structs]))

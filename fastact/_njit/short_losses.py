"""The cross entropy of one short row with its options, as the operands of TARGET_LOSS.

It has the bits of _calls/loss_call.py, to which it leaves all that it declines.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from .._catalogue import ROW_KERNELS, TARGET_LOSS
from .._codegen import llvm
from .._formulas.rows.order import SHORT_ROW_BYTES
from .elementwise import is_positive
from .short_calls import Operand, try_short
from .site import Site, constant_of, is_array_of, is_number

_WORD, _DOUBLE = cgutils.intp_t, types.float64
_OPTIONS = ("weight", "ignore_index", "label_smoothing", "where", "temperature", "return_grad")


def _is_given(site: Site, name: str) -> bool:
    return site.has(name) and not isinstance(site.types[name], types.Omitted)


def _fits(site: Site, real: Any) -> bool:
    labelled = is_number(site.types["labels"])
    wants_gradient = site.has("grad") or bool(constant_of(site.types["return_grad"]))
    arrays = {"logits": real, "weight": real, "where": types.boolean, "out": real}
    arrays |= {} if labelled else {"labels": real}
    numbers = ("grad", "axis", "ignore_index", "label_smoothing", "temperature")
    return (
        real in types.real_domain
        and all(
            is_array_of(site.types[k], t) and site.types[k].ndim == 1
            for k, t in arrays.items()
            if site.has(k)
        )
        and all(is_number(site.types[k]) for k in numbers if site.has(k) or k == "axis")
        and (not site.has("out") or (wants_gradient and site.types["out"].mutable))
        and constant_of(site.types["reduction"]) == "none"
        and not any(map(site.has, ("dtype", "dim")))
        and (
            any(_is_given(site, name) for name in _OPTIONS)
            if labelled
            else not any(_is_given(site, name) for name in _OPTIONS[:3])
        )
    )


def _row(site: Site, name: str, count: Any) -> Operand:
    array = site.array(name)
    site.require_equal(site.items(array.shape), [count])
    return Operand(array.data, site.items(array.strides), site.types[name].is_contig)


def _number(builder: Any, value: Any) -> Operand:
    return Operand(cgutils.alloca_once_value(builder, value))


def _entry(builder: Any, row: Operand, index: Any) -> Any:
    assert row.strides
    return builder.load(cgutils.pointer_add(builder, row.data, builder.mul(index, row.strides[0])))


def _against_label(
    site: Site, real: Any, count: Any, given: dict[str, Operand]
) -> dict[str, Operand]:
    """Return the label, its shares and, for smoothing, b."""
    context, builder = site.context, site.builder
    label, live = site.number("labels", types.int64), cgutils.true_bit
    if site.has("ignore_index"):
        live = builder.icmp_signed("!=", label, site.number("ignore_index", types.int64))
        label = builder.select(live, label, _WORD(0))
    site.require(builder.icmp_unsigned("<", label, count))
    smoothing = site.number("label_smoothing", _DOUBLE)
    one, length = smoothing.type(1), builder.sitofp(count, smoothing.type)
    if smooths := _is_given(site, "label_smoothing"):  # 0 would take another program.
        site.require(is_positive(builder, smoothing, or_zero=False))
        site.require(builder.fcmp_ordered("<=", smoothing, one))

    def exactly(operation: str, a: Any, b: Any) -> Any:
        """Numba gives a caller's fastmath only to what has no flag, and this one is harmless."""
        return getattr(builder, operation)(a, b, flags=["afn"])

    def weighed(index: Any, factor: Any) -> Any:
        weight = _entry(builder, given["weight"], index) if "weight" in given else None
        if weight is not None:
            site.require(is_positive(builder, weight, or_zero=True))
            factor = exactly("fmul", context.cast(builder, weight, real, _DOUBLE), factor)
        return context.cast(builder, factor, _DOUBLE, real)

    size, even = real.bitwidth // 8, exactly("fdiv", smoothing, length)
    site.require(builder.icmp_signed("<", count, _WORD(SHORT_ROW_BYTES // size)))
    spread = cgutils.alloca_once(
        builder, context.get_value_type(real), size=SHORT_ROW_BYTES // size
    )
    classes = cgutils.alloca_once_value(builder, _WORD(0) if "where" in given else count)
    with llvm.counted(builder, _WORD(0), count, 1) as k:
        builder.store(weighed(k, even), builder.gep(spread, [k]))
        if "where" in given:
            kept = cgutils.is_not_null(builder, _entry(builder, given["where"], k))
            builder.store(builder.add(builder.load(classes), builder.zext(kept, _WORD)), classes)
    if "where" in given:
        site.require(cgutils.is_not_null(builder, _entry(builder, given["where"], label)))
    per_class = exactly("fdiv", length, builder.sitofp(builder.load(classes), length.type))
    shares = [
        weighed(label, exactly("fsub", one, smoothing)),
        context.cast(builder, builder.select(live, per_class, one.type(0)), _DOUBLE, real),
        weighed(label, even),
    ]
    numbers = {"labels": label, "shares": cgutils.pack_array(builder, shares)}
    operands = {name: _number(builder, value) for name, value in numbers.items()}
    if smooths:
        operands["b"] = Operand(spread, [_WORD(size)], dense=True)
    return operands


def try_loss(site: Site) -> None:
    context, builder = site.context, site.builder
    if not _fits(site, real := getattr(site.types["logits"], "dtype", None)):
        return
    site.axis(site.number("axis", types.int64), 1)
    (count,) = site.items(site.array("logits").shape)
    rows = [k for k, t in site.types.items() if isinstance(t, types.Array) and k != "out"]
    given = {name: _row(site, name, count) for name in rows}
    if "labels" in given:
        operands = {"b": given["labels"]}
    else:
        operands = _against_label(site, real, count, given)
    grad = site.number("grad", real) if site.has("grad") else site.constant(1, real)
    loss = cgutils.alloca_once(builder, context.get_value_type(real))
    operands |= {"x": given["logits"], "row_grad": _number(builder, grad), "result": Operand(loss)}
    if "where" in given:
        operands["where"] = given["where"]

    pair = isinstance(site.result_type, types.BaseTuple)
    kind = site.result_type[1] if pair else site.result_type
    if isinstance(kind, types.Array):
        out = site.out_array(kind, [count])
        operands["out"] = Operand(out.data, site.items(out.strides), kind.is_contig)
    options = {k: site.number(k, _DOUBLE) for k in ["temperature"] if _is_given(site, k)}
    done = try_short(site, ROW_KERNELS[TARGET_LOSS.name], real, count, operands, options)
    result = out._getvalue() if "out" in operands else builder.load(loss)
    if pair:
        result = context.make_tuple(builder, site.result_type, [builder.load(loss), result])
    with builder.if_then(done, likely=True):
        site.finish(result)
    site.drop(result)

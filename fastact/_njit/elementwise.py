"""Elementwise calls that jitted code makes without the GIL: on numbers and on contiguous arrays."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from .._backends.numba_elementwise import Compiled, compile_element, compile_span
from .._calls import dtypes as _dtypes
from .._calls.arguments import must_be_positive
from .._calls.operation import Operation
from .._custom.operations import operation_for
from .._custom.traced import NeedsRowError, Tape
from .._formulas.graph import FORMATS
from .bad_calls import cannot_raise
from .site import Site, constant_of, is_array_of


@functools.cache
def _compiled(operation: Operation, real: Any, arrays: tuple[bool, ...] = ()) -> Compiled:
    graph = operation.trace(FORMATS[real == types.float64])
    return compile_span(graph, arrays) if arrays else compile_element(graph)


class Formula:
    """An operation, and for each of its inputs the name of an argument or a constant."""

    def __init__(
        self, operation: Operation, sources: Sequence[str | float], arguments: Mapping[str, Any]
    ) -> None:
        self.operation, self.sources, self.kernel = operation, sources, operation.kernel
        self.types = [arguments[s] if isinstance(s, str) else None for s in sources]
        self.positive = [
            (k, parameter)
            for k, parameter in enumerate(self.kernel.parameters, len(self.kernel.data))
            if parameter.positive
        ]

    @property
    def result_type(self) -> Any:
        """For numbers. An integer in the source code has no say, like any Python number."""
        data = [t for t in self.types[: len(self.kernel.data)] if t is not None]
        dtypes = [as_dtype(t) for t in data if not isinstance(t, types.Literal)]
        real = from_dtype(
            _dtypes.result_type(dtypes) if self.operation.dtype is None else self.operation.dtype
        )
        return real if self.kernel.outputs == 1 else types.UniTuple(real, self.kernel.outputs)

    def _number(self, site: Site, k: int, real: Any) -> Any:
        source = self.sources[k]
        return site.number(source, real) if isinstance(source, str) else site.constant(source, real)

    def on_numbers(self, site: Site) -> None:
        context, builder = site.context, site.builder
        real = getattr(site.result_type, "dtype", site.result_type)
        inputs = [self._number(site, k, real) for k in range(len(self.sources))]
        valid = cgutils.true_bit
        for k, parameter in self.positive:
            valid = builder.and_(valid, is_positive(builder, inputs[k], parameter.or_zero))
            with (
                cgutils.if_unlikely(builder, builder.not_(valid)),
                builder.if_then(builder.not_(cannot_raise(builder))),
            ):
                message = must_be_positive(parameter.name, real, parameter.or_zero)
                context.call_conv.return_user_exc(builder, ValueError, (message,))
        slots = [cgutils.alloca_once(builder, inputs[0].type) for _ in range(self.kernel.outputs)]
        _compiled(self.operation, real).call(context, builder, [*inputs, *slots])
        results = [
            builder.select(valid, builder.load(slot), inputs[0].type(math.nan)) for slot in slots
        ]
        site.finish(results[0] if len(results) == 1 else cgutils.pack_array(builder, results))

    def try_on_arrays(self, site: Site) -> None:
        """The arrays must be alike in dtype, shape and order. Any input may be a number."""
        builder, result = site.builder, site.result_type
        arrays = {k: t for k, t in enumerate(self.types) if isinstance(t, types.Array)}
        if not (
            isinstance(result, types.Array)
            and not isinstance(site.types.get("out"), types.BaseTuple)
            and result.mutable
            and result.ndim
            and result.dtype in types.real_domain
            and min(arrays, default=math.inf) < len(self.kernel.data)
            and all(is_array_of(t, result.dtype) for t in (*arrays.values(), result))
            and all(t.ndim == result.ndim for t in arrays.values())
            and all(k not in arrays for k, _ in self.positive)
        ):
            return
        views = {k: site.array(str(self.sources[k])) for k in arrays}
        inputs = [
            _address(builder, views[k]) if k in views else self._number(site, k, result.dtype)
            for k in range(len(self.sources))
        ]
        first = views[min(views)]
        shape = site.items(first.shape)
        names = [str(self.sources[k]) for k in views]
        for name in names + ["out"] * site.has("out"):
            site.require_dense(name, shape, result.layout == "F")
        for name in names * site.has("out"):
            site.require_apart(name, or_same=True)
        for k, parameter in self.positive:
            site.require(is_positive(builder, inputs[k], parameter.or_zero))
        out = site.out_array(result, shape)
        span = _compiled(
            self.operation, result.dtype, tuple(k in views for k in range(len(inputs)))
        )
        span.call(site.context, builder, [first.nitems, *inputs, _address(builder, out)])
        site.finish(out._getvalue())


def _address(builder: Any, array: Any) -> Any:
    return builder.ptrtoint(array.data, cgutils.intp_t)


def is_positive(builder: Any, value: Any, or_zero: bool) -> Any:
    """By its bits, since a caller's fastmath would assume that it is finite."""
    fmt = FORMATS[str(value.type) == "double"]
    bits = builder.bitcast(value, ir.IntType(fmt.bits))
    infinity = bits.type((2 * fmt.bias + 1) << fmt.mantissa)
    positive = builder.and_(
        builder.icmp_signed(">", bits, bits.type(0)), builder.icmp_signed("<", bits, infinity)
    )
    zero = cgutils.is_null(builder, builder.shl(bits, bits.type(1)))
    return builder.or_(positive, zero) if or_zero else positive


def find_formula(
    call: Callable[..., Any], variables: Sequence[str], arguments: Mapping[str, Any]
) -> Formula | None:
    """Trace the public function, to see which kernel it runs on what. Row functions have none."""
    tape = Tape(len(variables))
    values = [None if name == "out" else x for name, x in zip(variables, tape.inputs, strict=True)]
    try:
        call(*values)
    except NeedsRowError:
        return None
    if not tape.steps:
        return None
    rule, operands, _ = tape.steps[0]
    sources = [variables[at] if isinstance(at, int) else float.fromhex(at) for at in operands]
    operation = operation_for(rule).in_dtype(constant_of(arguments.get("dtype", types.none)))
    if operation.dtype is not None and operation.dtype.itemsize == 2:
        raise TypeError(f"dtype cannot be {operation.dtype}: Numba has no 16-bit floats")
    return Formula(operation, sources, arguments)

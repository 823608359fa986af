"""The place in jitted code where a call is being generated."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import _empty_nd_impl
from numba.np.numpy_support import as_dtype

#: Holds the address of the table of fastact.h, or null. Cached code finds it by this name.
TABLE_SYMBOL = "fastact_table"

_CONSTANTS = (
    types.Omitted,
    types.NoneType,
    types.StringLiteral,
    types.BooleanLiteral,
    types.DTypeSpec,
)


def is_constant(type_: Any) -> bool:
    """Whether the type gives the value away."""
    return isinstance(type_, _CONSTANTS)


def constant_of(type_: Any) -> Any:
    if isinstance(type_, types.DTypeSpec):  # np.float32, or x.dtype.
        return as_dtype(type_.dtype)
    return (
        type_.value if isinstance(type_, types.Omitted) else getattr(type_, "literal_value", None)
    )


def is_absent(type_: Any) -> bool:
    return is_constant(type_) and constant_of(type_) is None


def is_number(type_: Any) -> bool:
    if is_constant(type_):
        return isinstance(constant_of(type_), int | float)
    return isinstance(type_, types.Boolean | types.Integer) or type_ in types.real_domain


def is_array_of(type_: Any, dtype: Any) -> bool:
    """Whether compiled loops can read it as it is."""
    return isinstance(type_, types.Array) and type_.dtype == dtype and type_.aligned


class Site:
    """A route either finishes the call, or declines and leaves it to the next one."""

    def __init__(
        self, context: Any, builder: Any, signature: Any, names: Sequence[str], values: Any
    ) -> None:
        self.context, self.builder, self.result_type = context, builder, signature.return_type
        self.types = dict(zip(names, signature.args, strict=True))
        self.values = dict(zip(names, values, strict=True))
        self._result = cgutils.alloca_once(builder, context.get_value_type(self.result_type))
        #: Whether the result is `out`. Then only `result` takes a reference to it, in one place,
        #: which lets Numba drop the atomic counting of the views that a loop passes.
        self.is_out = (
            isinstance(self.result_type, types.Array)
            and self.has("out")
            and self.types["out"] == self.result_type
        )
        self._declined, self._finished = builder.append_basic_block(), builder.append_basic_block()

    def has(self, name: str) -> bool:
        return name in self.types and not is_absent(self.types[name])

    def number(self, name: str, wanted: Any) -> Any:
        type_, value = self.types[name], self.values[name]
        if is_constant(type_):
            return self.constant(constant_of(type_), wanted)
        return self.context.cast(self.builder, value, types.unliteral(type_), wanted)

    def constant(self, number: float, wanted: Any) -> Any:
        value = self.context.get_constant(types.float64, float(number))
        return self.context.cast(self.builder, value, types.float64, wanted)

    def array(self, name: str) -> Any:
        return self.context.make_array(self.types[name])(
            self.context, self.builder, self.values[name]
        )

    def items(self, values: Any) -> list[Any]:
        return list(cgutils.unpack_tuple(self.builder, values))

    def require_equal(self, these: Sequence[Any], those: Sequence[Any]) -> None:
        for pair in zip(these, those, strict=True):
            self.require(self.builder.icmp_signed("==", *pair))

    def require_dense(self, name: str, shape: Sequence[Any], fortran: bool = False) -> None:
        """At run time, since Numba does not know that a slice or an iterated row is contiguous."""
        array = self.array(name)
        self.require_equal(self.items(array.shape), shape)
        dense = [array.itemsize]
        for length in shape[:-1] if fortran else shape[:0:-1]:
            dense.append(self.builder.mul(dense[-1], length))
        self.require_equal(self.items(array.strides), dense if fortran else dense[::-1])

    def require_apart(self, name: str, or_same: bool) -> None:
        """A dense array must share no memory with a dense `out`, or else start where that does."""
        builder, arrays = self.builder, [self.array(name), self.array("out")]
        gap = builder.sub(*(builder.ptrtoint(array.data, cgutils.intp_t) for array in arrays))
        apart = (
            builder.icmp_unsigned(">=", way, builder.mul(array.nitems, array.itemsize))
            for way, array in zip((builder.neg(gap), gap), arrays, strict=True)
        )
        same = cgutils.is_null(builder, gap) if or_same else cgutils.false_bit
        self.require(builder.or_(same, builder.and_(*apart)))

    def axis(self, given: Any, ndim: int) -> Any:
        """Return it counted from the first. It must be one of so many."""
        builder = self.builder
        from_end = builder.icmp_signed("<", given, given.type(0))
        index = builder.select(from_end, builder.add(given, given.type(ndim)), given)
        self.require(builder.icmp_unsigned("<", index, given.type(ndim)))
        return index

    def subroutine(self, result: Any, args: Sequence[Any]) -> Any:
        """Return the builder of a new function for what is rare.

        That keeps the caller small enough for Numba to prune its counting of references.
        """
        module = self.builder.module
        function = ir.Function(
            module, ir.FunctionType(result, args), module.get_unique_name("rare")
        )
        function.linkage = "internal"
        function.attributes.add("noinline")
        return ir.IRBuilder(function.append_basic_block())

    def new_array(self, type_: Any, shape: Sequence[Any]) -> Any:
        return _empty_nd_impl(self.context, self.builder, type_, shape)

    def out_array(self, type_: Any, shape: Sequence[Any]) -> Any:
        """Return `out`, which must have this shape, or else a new array. `finish` or `drop` it."""
        if not self.has("out"):
            return self.new_array(type_, shape)
        out = self.array("out")
        self.require_equal(self.items(out.shape), shape)
        if not self.is_out:
            self.context.nrt.incref(self.builder, type_, self.values["out"])
        return out

    def drop(self, result: Any) -> None:
        """Give back the references in a result that is not going to be finished."""
        if not self.is_out:
            self.context.nrt.decref(self.builder, self.result_type, result)

    def require(self, condition: Any) -> None:
        """Decline at run time unless it holds."""
        onward = self.builder.append_basic_block()
        self.builder.cbranch(condition, onward, self._declined).set_weights([1000, 1])
        self.builder.position_at_end(onward)

    def decline(self) -> None:
        """Go on to write what happens to a call that was declined."""
        if not self.builder.block.is_terminated:
            self.builder.branch(self._declined)
        self.builder.position_at_end(self._declined)

    def finish(self, value: Any) -> None:
        self.builder.store(value, self._result)
        self.builder.branch(self._finished)

    def result(self) -> Any:
        if not self._declined.is_terminated:
            with self.builder.goto_block(self._declined):
                self.builder.unreachable()
        self.builder.position_at_end(self._finished)
        if not self.is_out:
            return self.builder.load(self._result)
        self.context.nrt.incref(self.builder, self.result_type, self.values["out"])
        return self.values["out"]

"""Elementwise kernels on Numba: as an intrinsic, as a loop for the C driver, and as a ufunc."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._catalogue import Kernel
from .._codegen import llvm
from .._formulas.graph import FORMATS, Format, Graph

#: Elements that the fallback converts and computes at a time.
_BUFFER = 1 << 15


def scalar_intrinsic(trace: Callable[[Format], Graph]) -> Any:
    """Return a Numba intrinsic from a tuple of float32 or of float64 to the tuple of outputs.

    It is inlined, so that LLVM can vectorise the caller's loop.
    """

    def formula(typing_context: Any, inputs: Any) -> Any:
        graph = trace(next(fmt for fmt in FORMATS if fmt.bits == inputs.dtype.bitwidth))
        outputs = types.UniTuple(inputs.dtype, len(graph.outputs))

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = llvm.emit(builder, graph, cgutils.unpack_tuple(builder, args[0]))
            return context.make_tuple(builder, outputs, values)

        return outputs(inputs), generate

    return intrinsic(formula)


def compile_loop(graph: Graph) -> Any:
    """Return a cfunc that is an `fa_loop` of csrc/core.h for the working type.

    Each operation is on four machine vectors, which gives the same interleaving as in C.
    """
    fmt, inputs = graph.inputs[0].fmt, len(graph.inputs)
    wide = binding.get_host_cpu_features().get("avx512f", False)
    lanes = (256 if wide else 128) // fmt.dtype.itemsize
    words = types.CPointer(types.intp)

    def blocks(typing_context: Any, count: Any, operands: Any, steps: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            count, zero = args[0], args[0].type(0)
            places = range(inputs + len(graph.outputs))
            starts, steps = (
                [builder.load(cgutils.gep(builder, table, k)) for k in places] for table in args[1:]
            )
            with cgutils.for_range_slice(builder, zero, count, count.type(lanes)) as (index, _):
                at = [builder.add(starts[k], builder.mul(index, steps[k])) for k in places]
                values = [llvm.load(builder, address, fmt, lanes) for address in at[:inputs]]
                results = llvm.emit(builder, graph, values, lanes)
                for value, address in zip(results, at[inputs:], strict=True):
                    llvm.store(builder, value, address, fmt, lanes)

        return types.void(count, operands, steps), generate

    run = intrinsic(blocks)

    def loop(count: int, operands: Any, steps: Any, layout: int) -> None:
        run(count, operands, steps)

    return numba.cfunc(types.void(types.intp, words, words, types.intc))(loop)


def compile_ufunc(kernel: Kernel, trace: Callable[[Format], Graph]) -> np.ufunc:
    """Return a float32 and float64 ufunc that needs no C extension."""
    count = len(kernel.data) + len(kernel.parameters)
    inputs = "".join(f"x{k}, " for k in range(count))
    scope = {"formula": scalar_intrinsic(trace), "__name__": __name__}
    reals = (types.float32, types.float64)
    # Numba takes the number of operands and the ufunc's name from the function's definition.
    if kernel.outputs == 1:
        exec(f"def kernel({inputs}): return formula(({inputs}))[0]", scope)
        make = numba.vectorize([real(*[real] * count) for real in reals])
    else:
        exec(f"def kernel({inputs} a, b): a[0], b[0] = formula(({inputs}))", scope)
        signatures = [types.void(*[real] * count, real[:], real[:]) for real in reals]
        make = numba.guvectorize(signatures, ",".join(["()"] * count) + "->(),()")
    function: Any = scope["kernel"]
    function.__name__ = kernel.name
    ufunc: np.ufunc = make(function).ufunc
    return ufunc


def apply_in_blocks(
    ufunc: np.ufunc, inputs: Sequence[Any], outputs: Sequence[Any], working: np.dtype[Any]
) -> None:
    """Run such a ufunc on contiguous blocks, the only layout for which Numba vectorises it."""
    blocks = np.nditer(
        [*inputs, *outputs],
        flags=["external_loop", "buffered", "zerosize_ok", "copy_if_overlap"],
        op_flags=[["readonly", "aligned"]] * len(inputs)
        + [["writeonly", "aligned"]] * len(outputs),  # type: ignore[arg-type]
        op_dtypes=[working] * ufunc.nargs,
        casting="unsafe",
        buffersize=_BUFFER,
    )
    with blocks:
        for block in blocks:
            ufunc(*map(np.ascontiguousarray, block[: ufunc.nin]), out=block[ufunc.nin :])

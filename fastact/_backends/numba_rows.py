"""Row routines on Numba: the same ones that the C core has, compiled for this CPU when needed."""

import ctypes
import functools
from typing import Any

from .._codegen import llvm_routines
from .._codegen.pieces import layout_of
from .._codegen.row_kernels import ROUTINES, routine_of
from .._codegen.walks import PHASES, fuses
from .._formulas.graph import FORMATS
from .._formulas.rows.program import every_program
from .compiling import compiling
from .numba_elementwise import compile_function, vector_bytes

#: Which routines each request of the C core is for, by the end of their names.
GROUPS = ("", "across", "along")

_compiled: dict[tuple[int, int, str], Any] = {}


@functools.cache
def _table(program: int, working: int) -> Any:
    lanes = vector_bytes() // FORMATS[working].dtype.itemsize
    return (ctypes.c_size_t * (2 + len(ROUTINES)))(
        lanes, fuses(layout_of(every_program()[program], FORMATS[working]), lanes)
    )


@compiling()
def compile_routines(program: int, working: int, group: int) -> int:
    """Fill in a group of the program's `fa_row_routines`, and return their address."""
    table = _table(program, working)
    # The C core looks for the walk that sums, so that comes last.
    for place, name in sorted(enumerate(ROUTINES, 2), key=lambda pair: pair[1].startswith("sum")):
        if table[place] or name.partition("_")[2] != GROUPS[group]:
            continue
        if routine := routine_of(every_program()[program], FORMATS[working], table[0], name):
            compiled = _compiled[program, working, name] = compile_function(
                [llvm_routines.WORD.as_pointer()] * len(PHASES),
                lambda builder, *pieces, routine=routine: llvm_routines.emit(
                    builder, routine, pieces
                ),
            )
            table[place] = compiled.address
    return ctypes.addressof(table)

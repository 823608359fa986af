"""Row routines on Numba: the same ones that the C core has, compiled for this CPU when needed."""

import ctypes
import functools
from typing import Any

from llvmlite import binding

from .._codegen.pieces import layout_of
from .._codegen.row_kernels import ROUTINES, routine_of
from .._codegen.walks import PHASES, fuses
from .._formulas.graph import FORMATS
from .._formulas.rows.program import every_program
from . import object_files
from .compiling import no_fork

#: Which routines each request of the C core is for, by the end of their names.
GROUPS = ("", "across", "along")


@functools.cache
def _table(program: int, working: int) -> Any:
    wide = binding.get_host_cpu_features().get("avx512f", False)
    lanes = (64 if wide else 32) // FORMATS[working].dtype.itemsize
    return (ctypes.c_size_t * (2 + len(ROUTINES)))(
        lanes, fuses(layout_of(every_program()[program], FORMATS[working]), lanes)
    )


def _object_file(program: int, working: int, lanes: int, name: str) -> bytes:
    from .._codegen import llvm_routines
    from .numba_elementwise import compile_function

    if not (routine := routine_of(every_program()[program], FORMATS[working], lanes, name)):
        return b""
    return compile_function(
        [llvm_routines.WORD.as_pointer()] * len(PHASES),
        lambda builder, *pieces: llvm_routines.emit(builder, routine, pieces),
    ).object_file()


@functools.cache
def compile_routines(program: int, working: int, group: int) -> int:
    """Fill in a group of the program's `fa_row_routines`, and return their address."""
    with no_fork():  # Which also keeps two threads from making a table each.
        table = _table(program, working)
    # The C core looks for the walk that sums, so that comes last.
    for place, name in sorted(enumerate(ROUTINES, 2), key=lambda pair: pair[1].startswith("sum")):
        if name.partition("_")[2] == GROUPS[group]:
            make = functools.partial(_object_file, program, working, table[0], name)
            table[place] = object_files.address_of(f"rows-{program}-{working}-{name}", make)
    return ctypes.addressof(table)

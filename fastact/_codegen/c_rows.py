"""The generated half of the row engine in C: the routines, and the tables that describe them."""

from collections.abc import Iterable, Iterator

from .._catalogue import INTERNAL, PER_ROW, ROLES, ROW_KERNELS, RowKernel
from .._formulas.graph import FORMATS, Format
from .._formulas.rows import order
from .._formulas.rows.program import Program, every_program, programs_of
from .c import routine_body
from .pieces import ADDRESSES, BLOCKS, FIELDS, PANELS, layout_of
from .row_kernels import ROUTINES, routine_of
from .walks import PHASES, fuses

_PIECES = ", ".join(f"fa_piece *p{k}" for k in range(len(PHASES)))


def routines(fmt: Format, width: int) -> Iterator[str]:
    """For vectors of `width` bytes. Programs share the routines that come out the same."""
    names: dict[str, str] = {}
    entries, lanes = [], width * 8 // fmt.bits
    for index, program in enumerate(every_program()):
        members = ["W", str(int(fuses(layout_of(program, fmt), lanes)))]
        for name in ROUTINES:
            routine = routine_of(program, fmt, lanes, name)
            body = routine_body(routine) if routine else None
            if body and body not in names:
                names[body] = f"{name}_{index}"
                yield f"FA_FUNCTION void {names[body]}({_PIECES}) {body}"
            members.append(names[body] if body else "NULL")
        walks = members[-2 * len(PHASES) :]
        ways = _braces([_braces(walks[: len(PHASES)]), _braces(walks[len(PHASES) :])])
        entries.append(_braces([*members[: -len(walks)], ways]))
    yield _list("PROGRAMS", entries)


def _list(name: str, entries: Iterable[str]) -> str:
    return f"#define {name} " + ", \\\n    ".join(entries) + "\n"


def _bits(operands: Iterable[str | None]) -> int:
    return sum(1 << ROLES.index(operand) for operand in set(operands) if operand)


def _struct(**members: object) -> str:
    return _braces(f".{name} = {value}" for name, value in members.items())


def _braces(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _program_entry(program: Program) -> str:
    layouts = [layout_of(program, fmt) for fmt in FORMATS]
    return _struct(
        partner=_bits([program.summariser.partner]),
        labelled=_bits(program.labelled),
        extras=_bits(program.extras),
        writes=_bits(layouts[0].writes),
        keeps_terms=int(program.keeps_terms),
        refines=int(bool(program.summariser.refiner)),
        slots=_braces(_struct(**{k: each.blocks[k].slots for k in BLOCKS}) for each in layouts),
    )


def _kernel_entry(kernel: RowKernel) -> str:
    programs = programs_of(kernel.name)
    return _struct(
        needs=_bits([*kernel.needs, kernel.results[0]]),
        takes=_bits([*kernel.takes, *kernel.results]),
        results=_braces([*map(ROLES.index, kernel.results), -1][:2]),
        first_program=every_program().index(programs[0]),
        programs=len(programs),
    )


def _piece() -> Iterator[str]:
    yield "typedef struct {\n    char *at;\n    ptrdiff_t pitch;\n} fa_lines;"
    yield "typedef union {\n    struct {"
    for name, meaning in FIELDS.items():
        if name in PANELS:
            yield f"        fa_lines {name}; /* {meaning} */"
        elif name.removesuffix("_pitch") not in PANELS:
            kind = "char *" if name in ADDRESSES else "ptrdiff_t "
            yield f"        {kind}{name}; /* {meaning} */"
    yield f"    }};\n    ptrdiff_t words[{len(FIELDS)}];\n}} fa_piece;"


def tables() -> Iterator[str]:
    assert [kernel.code for kernel in ROW_KERNELS.values()] == list(range(len(ROW_KERNELS)))
    operands = ROLES.index(PER_ROW[-1]) + 1
    constants = {
        "PIECE": order.PIECE,
        "GROUP": order.GROUP,
        "RETRIES": order.RETRIES,
        "SHORT_ROW_BYTES": order.SHORT_ROW_BYTES,
        "LANE_BYTES": order.LANE_BYTES,
        "PROGRAM_COUNT": len(every_program()),
        "ROW_KERNEL_COUNT": len(ROW_KERNELS),
        "PUBLIC_ROW_KERNELS": min(function.codes[0] for function in INTERNAL),
        **{function.name.upper(): function.codes[0] for function in INTERNAL},
        "PER_ROW": f"{_bits(PER_ROW)}u",
        "ROLE_COUNT": len(ROLES),
        **{("" if k < operands else "ROLE_") + name.upper(): k for k, name in enumerate(ROLES)},
    }
    yield from (f"#define FA_{name} {value}" for name, value in constants.items())
    yield from _piece()
    yield _list("FA_PROGRAMS", map(_program_entry, every_program()))
    yield _list("FA_ROW_KERNELS", map(_kernel_entry, ROW_KERNELS.values()))

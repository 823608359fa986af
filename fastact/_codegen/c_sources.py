"""Write the generated half of the C core: the formulas, and the tables that list them."""

from collections.abc import Iterator
from pathlib import Path

from .._catalogue import KERNELS, Kernel
from .._formulas.graph import FORMATS, Format, Graph, interleave, symbol
from .._formulas.kernels import cost, trace
from . import c_rows
from .c import function

#: The bytes in a vector of each, as its header in csrc/isa/ has them, and where it is compiled.
INSTRUCTION_SETS = {
    "avx512": (64, "defined(__x86_64__)"),
    "avx2": (32, "defined(__x86_64__)"),
    "neon": (16, "defined(__aarch64__)"),
    "portable": (16, "1"),
}
#: For each kind of unit: the headers that it needs, and its members.
_UNITS = {
    "row": (["formats.h", "gather.h"], "(const fa_row_routines[]){PROGRAMS}, gather, scatter"),
    "elementwise": (["formats.h"], "FA_UNROLL * W, (fa_loop *const[]){LOOPS}"),
}
#: Vectors that an elementwise loop works on at once. Portable code gains nothing from as many.
UNROLL, _PORTABLE_UNROLL = 4, 2
#: A formula that costs more than this is bound by arithmetic, not by memory.
_HEAVY = 12
#: Up to this cost, a formula gains more from spare registers than from close interleaving.
_SHORT = {32: 34, 64: 23}
#: Up to this cost, a forward formula is compiled a second time, for its own format alone.
_BRIEF = {32: 32, 64: 24}


def _loop_of(kernel: Kernel) -> Kernel:
    """A derivative runs the loop of its backward pass, with grad = 1."""
    backward = KERNELS[f"{kernel.function.name}_backward"]
    return backward if kernel.role == "grad" and backward.outputs == 1 else kernel


_LOOPS = list(dict.fromkeys(_loop_of(kernel) for kernel in KERNELS.values()))


def _indexed(template: str, count: int) -> list[str]:
    return [template.replace("#", str(k)) for k in range(count)]


def _instantiate(template: str, **macros: object) -> str:
    lines = [f"#define {name} {value}" for name, value in macros.items()]
    return "\n".join([*lines, f'#include "{template}"', *(f"#undef {name}" for name in macros), ""])


def _unrolled(graph: Graph, count: int) -> Graph:
    """The graph on `count` vectors at once. The copies of an input or output are adjacent."""
    bindings = [{x: symbol(x.fmt) for x in graph.inputs} for _ in range(count)]
    short = cost(graph) <= _SHORT[graph.inputs[0].fmt.bits]
    copies = interleave(graph.outputs, bindings, thrifty=short)
    return Graph(
        [binding[x] for x in graph.inputs for binding in bindings],
        [output for outputs in zip(*copies, strict=True) for output in outputs],
    )


def _elementwise(fmt: Format, unroll: int) -> Iterator[str]:
    yield f"#define FA_UNROLL {unroll}"
    for kernel in _LOOPS:
        block = _unrolled(trace(kernel, fmt), unroll)
        yield function(
            f"{kernel.name}_formula(const V *in, V *out)",
            block,
            _indexed("in[#]", len(block.inputs)),
            _indexed("out[#] = {};", len(block.outputs)),
        )
        yield _instantiate(
            "elementwise_loop.h",
            NAME=kernel.name,
            DATA=len(kernel.data),
            PARAMETERS=len(kernel.parameters),
            OUTPUTS=kernel.outputs,
            BRIEF=int(
                kernel.role == "forward" and _HEAVY < cost(block) / unroll <= _BRIEF[fmt.bits]
            ),
        )
    yield f"#define LOOPS {', '.join(f'{kernel.name}_loop' for kernel in _LOOPS)}\n"


def _kernel_entry(kernel: Kernel) -> str:
    loop = _loop_of(kernel)
    positive = sum(p.positive << k for k, p in enumerate(kernel.parameters))
    or_zero = sum(p.or_zero << k for k, p in enumerate(kernel.parameters))
    costs = ", ".join(str(cost(trace(loop, fmt))) for fmt in FORMATS)
    return (
        f'{{.name = "{kernel.name}", .data = {len(kernel.data)}, '
        f".parameters = {len(kernel.parameters)}, .outputs = {kernel.outputs}, "
        f".positive = {positive}, .or_zero = {or_zero}, .loop = {_LOOPS.index(loop)}, "
        f".unit_grad = {int(loop is not kernel)}, .cost = {{{costs}}}}}"
    )


def _constants() -> Iterator[str]:
    yield f"#define FA_KERNEL_COUNT {len(KERNELS)}"
    yield from c_rows.tables()


def _unit_name(kind: str, isa: str, fmt: Format) -> str:
    return f"{kind}_{isa}_f{fmt.bits}"


def _unit(kind: str, isa: str, fmt: Format, formulas: str) -> Iterator[str]:
    headers, members = _UNITS[kind]
    yield f"#if {INSTRUCTION_SETS[isa][1]}\n#define FA_BITS {fmt.bits}"
    yield from (f'#include "{header}"' for header in (f"isa/{isa}.h", *headers, formulas))
    yield f"const fa_{kind}_unit fa_{_unit_name(kind, isa, fmt)} = {{{members}}};\n#endif\n"


def _tables() -> Iterator[str]:
    yield '#include "core.h"\nfa_kernel fa_kernels[] = {'
    yield from (f"    {_kernel_entry(kernel)}," for kernel in KERNELS.values())
    yield "};\nfa_program fa_programs[] = {FA_PROGRAMS};"
    yield "const fa_row_kernel fa_row_kernels[] = {FA_ROW_KERNELS};"
    for kind in _UNITS:
        entries = []
        for isa, (_, condition) in INSTRUCTION_SETS.items():
            one, other = (f"fa_{_unit_name(kind, isa, fmt)}" for fmt in FORMATS)
            yield f"extern const fa_{kind}_unit {one}, {other};"
            entries.append(f"#if {condition}\n[FA_{isa.upper()}] = {{&{one}, &{other}}},\n#endif")
        yield from (f"const fa_{kind}_unit *const fa_{kind}_units[FA_NUMBA][2] = {{", *entries)
        yield "};\n"


def write(folder: Path) -> list[Path]:
    """Write the generated files into `folder`, and return those that are to be compiled.

    There is one unit per instruction set, format and kind of kernel, so that they build side by
    side. A unit for another architecture compiles to nothing.
    """
    texts = {"tables.h": "\n".join(_constants()), "tables.c": "\n".join(_tables())}
    for fmt in FORMATS:
        for isa, (width, _) in INSTRUCTION_SETS.items():
            unroll = _PORTABLE_UNROLL if isa == "portable" else UNROLL
            loops, routines = f"loops_{unroll}_f{fmt.bits}.h", f"rows_{width}_f{fmt.bits}.h"
            if loops not in texts:
                texts[loops] = "\n".join(_elementwise(fmt, unroll))
            if routines not in texts:
                texts[routines] = "\n".join(c_rows.routines(fmt, width))
            for kind, formulas in (("row", routines), ("elementwise", loops)):
                texts[f"{_unit_name(kind, isa, fmt)}.c"] = "\n".join(
                    _unit(kind, isa, fmt, formulas)
                )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        file = folder / name
        if not file.exists() or file.read_text() != text:  # make goes by the dates.
            file.write_text(text)
    return [folder / name for name in texts if name.endswith(".c")]

"""Write the generated half of the C core: the formulas, and the tables that list them."""

from collections.abc import Iterator
from pathlib import Path

from .._catalogue import KERNELS, Kernel
from .._formulas.graph import FORMATS, Format, Graph, interleave, symbol
from .._formulas.kernels import cost, trace
from . import c_rows
from .c import function

#: The bytes in a vector of each, as its header in csrc/isa/ has them.
INSTRUCTION_SETS = {"avx512": 64, "avx2": 32, "neon": 16, "portable": 16}
#: Vectors that an elementwise loop works on at once.
UNROLL = 4
#: A formula that costs more than this is bound by arithmetic, not by memory.
_HEAVY = 12
#: Up to this cost, a float32 formula gains more from spare registers than from close interleaving.
_SHORT = 20
#: Up to this cost, a forward formula is compiled a second time, for its own format alone.
_BRIEF = 32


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
    short = graph.inputs[0].fmt.bits == 32 and cost(graph) <= _SHORT
    copies = interleave(graph.outputs, bindings, thrifty=short)
    return Graph(
        [binding[x] for x in graph.inputs for binding in bindings],
        [output for outputs in zip(*copies, strict=True) for output in outputs],
    )


def _elementwise(fmt: Format) -> Iterator[str]:
    for kernel in _LOOPS:
        block = _unrolled(trace(kernel, fmt), UNROLL)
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
            BRIEF=int(kernel.role == "forward" and _HEAVY < cost(block) / UNROLL <= _BRIEF),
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


def _tables() -> Iterator[str]:
    yield f"#define FA_UNROLL {UNROLL}\n#define FA_KERNEL_COUNT {len(KERNELS)}"
    yield ", \\\n    ".join(map(_kernel_entry, KERNELS.values())).join(("#define FA_KERNELS ", ""))
    yield from c_rows.tables()


def write(folder: Path) -> list[Path]:
    """Write the generated files into `folder`, and return those that are to be compiled.

    There is one unit per instruction set, format and kind of kernel, so that they build side by
    side. A unit for another architecture compiles to nothing.
    """
    texts = {"tables.h": "\n".join(_tables())}
    for fmt in FORMATS:
        texts[f"elementwise_f{fmt.bits}.h"] = "\n".join(_elementwise(fmt))
        for width in dict.fromkeys(INSTRUCTION_SETS.values()):
            texts[f"rows_{width}_f{fmt.bits}.h"] = "\n".join(c_rows.routines(fmt, width))
        for isa, width in INSTRUCTION_SETS.items():
            for kind, unit, formulas in (
                ("rows", "rows/unit.h", f"rows_{width}"),
                ("elementwise", "elementwise_unit.h", "elementwise"),
            ):
                texts[f"{kind}_{isa}_f{fmt.bits}.c"] = _instantiate(
                    unit,
                    FA_BITS=fmt.bits,
                    FA_ISA=f'"isa/{isa}.h"',
                    FA_FORMULAS=f'"{formulas}_f{fmt.bits}.h"',
                    FA_UNIT=f"fa_{kind}_{isa}_f{fmt.bits}",
                )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        file = folder / name
        if not file.exists() or file.read_text() != text:  # make goes by the dates.
            file.write_text(text)
    return [folder / name for name in texts if name.endswith(".c")]

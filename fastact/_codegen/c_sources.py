"""Write the generated half of the C core: the formulas, and the tables that list them."""

from collections.abc import Iterator
from pathlib import Path

from .._catalogue import KERNELS, ROW_PROGRAMS, Kernel
from .._formulas import reductions
from .._formulas.graph import FORMATS, Format, Graph, interleave, schedule, symbol
from .._formulas.kernels import cost, trace
from .._formulas.programs import (
    PROGRAMS,
    TEMPER,
    Stage,
    Sweep,
    trace_finish,
    trace_join,
    trace_sweep,
)
from .._formulas.rows import Row
from .c import function, literal

INSTRUCTION_SETS = ("avx512", "avx2", "neon", "portable")
#: Vectors that an elementwise loop works on at once.
UNROLL = 4
#: A sweep that costs more than this is bound by arithmetic, not by memory.
_HEAVY = 12
#: Up to this cost, a float32 formula gains more from spare registers than from close interleaving.
_SHORT = 20
#: Up to this cost, a forward formula is compiled a second time, for its own format alone.
_BRIEF = 32

_STAGES = list(dict.fromkeys(stage for p in PROGRAMS.values() for stage in p.stages))
_SWEEPS = list(dict.fromkeys(stage.sweep for stage in _STAGES))
_FINISHES = {stage.finish.__name__: stage for stage in _STAGES if stage.finish}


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


def _sweep(sweep: Sweep, fmt: Format) -> Iterator[str]:
    parts, slots = 2 * len(sweep.reductions), len(Row._fields)
    single = trace_sweep(sweep, fmt, 1)
    needed = set(schedule(single.outputs))
    used = [k for k in range(slots) if single.inputs[k] in needed]
    totals, updates = _indexed("totals[#]", parts), _indexed("totals[#] = {};", parts)
    for suffix, count in (("single", 1), ("group", reductions.GROUP)):
        fetch = "v_reload" if count > 1 and cost(single) > _HEAVY else "v_load"
        state = [f"{fetch}(state[{used.index(k)}])" if k in used else "" for k in range(slots)]
        operands = _indexed("z[#]", count) + _indexed("w[#]", count * (sweep.operands - 1))
        yield function(
            f"{sweep.name}_{suffix}(const T *const *state, V *totals, V *z, const V *w)",
            trace_sweep(sweep, fmt, count),
            state + totals + operands,
            updates + _indexed("z[#] = {};", 0 if sweep.stores == "nothing" else count),
        )
    for join in (reductions.Reduction.fold, reductions.Reduction.merge):
        yield function(
            f"{sweep.name}_{join.__name__}(V *totals, const V *more)",
            trace_join(sweep, fmt, join),
            totals + _indexed("more[#]", parts),
            updates,
        )
    starts = [literal(start) for r in sweep.reductions for start in (r.start, 0.0)]
    yield _instantiate(
        "row_sweep.h",
        NAME=sweep.name,
        SLOTS=f"{{{', '.join(map(str, [*used, 0]))}}}",
        SLOT_COUNT=len(used),
        STARTS=f"{{{', '.join([*starts, '0'])}}}",
        PARTS=parts,
        PARTNER=sweep.operands - 1,
        STORES=int(sweep.stores != "nothing"),
        HEAVY=int(cost(single) > _HEAVY),
    )


def _finish(name: str, stage: Stage, fmt: Format) -> Iterator[str]:
    graph, slots = trace_finish(stage, fmt), len(Row._fields)
    changed = [k for k in range(slots) if graph.outputs[k] is not graph.inputs[k]]
    lines = _indexed("state + # * width", slots)
    lines += _indexed("totals + # * width", len(graph.inputs) - slots)
    for suffix, count in (("single", 1), ("group", UNROLL)):
        yield function(
            f"{name}_{suffix}(T *state, const T *totals, size_t width)",
            _unrolled(Graph(graph.inputs, [graph.outputs[k] for k in changed]), count),
            [f"v_load({line} + {u} * W)" for line in lines for u in range(count)],
            [f"v_store({lines[k]} + {u} * W, {{}});" for k in changed for u in range(count)],
        )
    yield f"DEFINE_FINISH({name})\n"


def _rows(fmt: Format) -> Iterator[str]:
    for sweep in _SWEEPS:
        yield from _sweep(sweep, fmt)
    for name, stage in _FINISHES.items():
        yield from _finish(name, stage, fmt)
    yield f"#define SWEEPS {', '.join(f'SWEEP({sweep.name})' for sweep in _SWEEPS)}\n"
    yield f"#define FINISHES {', '.join(f'{name}_finish' for name in _FINISHES)}\n"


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


def _stage_entry(stage: Stage) -> str:
    sweep = stage.sweep
    finish = list(_FINISHES).index(stage.finish.__name__) if stage.finish else -1
    return (
        f"{{.sweep = {_SWEEPS.index(sweep)}, .finish = {finish}, "
        f".parts = {2 * len(sweep.reductions)}, .stores = FA_STORES_{sweep.stores.upper()}, "
        f".tempers = {int(sweep is TEMPER)}}}"
    )


def _program_entry(name: str) -> str:
    stages, dropped = PROGRAMS[name]
    partner = max(stage.sweep.operands for stage in stages) - 1
    return (
        f'{{.name = "{name}", .dropped = {literal(dropped)}, .partner = {partner}, '
        f".stage_count = {len(stages)}, .stages = {{{', '.join(map(_stage_entry, stages))}}}}}"
    )


def _tables() -> Iterator[str]:
    constants = {
        "UNROLL": UNROLL,
        "CHUNK": reductions.CHUNK,
        "SHORT_ROW_BYTES": reductions.SHORT_ROW_BYTES,
        "LANE_BYTES": reductions.LANE_BYTES,
        "GROUP": reductions.GROUP,
        "KERNEL_COUNT": len(KERNELS),
        "PROGRAM_COUNT": len(ROW_PROGRAMS),
        "MAX_STAGES": max(len(program.stages) for program in PROGRAMS.values()),
        "MAX_PARTS": max(2 * len(sweep.reductions) for sweep in _SWEEPS),
        "SLOTS": len(Row._fields),
        **{f"PROGRAM_{name.upper()}": k for k, name in enumerate(ROW_PROGRAMS)},
        **{f"SLOT_{name.upper()}": k for k, name in enumerate(Row._fields)},
    }
    yield from (f"#define FA_{name} {value}" for name, value in constants.items())
    yield ", \\\n    ".join(map(_kernel_entry, KERNELS.values())).join(("#define FA_KERNELS ", ""))
    yield ", \\\n    ".join(map(_program_entry, ROW_PROGRAMS)).join(("#define FA_PROGRAMS ", "\n"))


def write(folder: Path) -> list[Path]:
    """Write the generated files into `folder`, and return those that are to be compiled.

    There is one unit per instruction set, format and kind of kernel, so that they build side by
    side. A unit for another architecture compiles to nothing.
    """
    texts = {"tables.h": "\n".join(_tables())}
    for fmt in FORMATS:
        for kind, emit in (("rows", _rows), ("elementwise", _elementwise)):
            formulas = f"{kind}_f{fmt.bits}.h"
            texts[formulas] = "\n".join(emit(fmt))
            for isa in INSTRUCTION_SETS:
                texts[f"{kind}_{isa}_f{fmt.bits}.c"] = _instantiate(
                    f"{kind}_unit.h",
                    FA_BITS=fmt.bits,
                    FA_ISA=f'"isa/{isa}.h"',
                    FA_FORMULAS=f'"{formulas}"',
                    FA_UNIT=f"fa_{kind}_{isa}_f{fmt.bits}",
                )
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        file = folder / name
        if not file.exists() or file.read_text() != text:  # make goes by the dates.
            file.write_text(text)
    return [folder / name for name in texts if name.endswith(".c")]

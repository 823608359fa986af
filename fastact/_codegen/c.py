"""Print a graph as C statements over the vector types of csrc/vector.h."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from .._formulas.graph import Expr, Graph, schedule

#: With more constants than this, a loop cannot keep them all in registers.
_SPARE_REGISTERS = 7
_TYPES = {"real": "V", "bits": "U", "mask": "M"}
_OPERATORS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "and": "{} & {}",
    "or": "{} | {}",
    "xor": "{} ^ {}",
    "not": "(M)~{}",
    "neg": "-{}",
    "bits": "(U){}",
    "real": "(V){}",
    "shl": "{} << {count}",
    "shr": "{} >> {count}",
}


def literal(value: float) -> str:
    if math.isfinite(value):
        return value.hex()
    return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def _constant(node: Expr, reloaded: bool) -> str:
    if node.kind == "bits":
        value = f"{int(node.value):#x}u"
        return f"U_RELOADED({value})" if reloaded else f"u_splat({value})"
    return f"{'V_RELOADED' if reloaded else 'v_splat'}({literal(node.value)})"


def _is_zero(node: Expr) -> bool:
    return node.op == "const" and repr(node.value) == "0.0"


def _operation(node: Expr, name: Callable[[Expr], str]) -> str:
    if node.op == "select" and _is_zero(node.args[2]):
        return f"v_keep({name(node.args[0])}, {name(node.args[1])})"
    if node.op == "select" and _is_zero(node.args[1]):
        return f"v_keep((M)~{name(node.args[0])}, {name(node.args[2])})"
    args = [name(arg) for arg in node.args]
    if node.op in _OPERATORS:
        return _OPERATORS[node.op].format(*args, count=node.value)
    return f"v_{node.op}({', '.join(args)})"


def statements(graph: Graph, sources: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Return C that reads each used input from `sources`, and puts each output into `targets`.

    A target is a statement with `{}` for the value. All reads come before the first of them.
    Inputs and constants are fetched where they are first needed, to spare registers.
    """
    given = dict(zip(graph.inputs, sources, strict=True))
    nodes = schedule(graph.outputs)
    uses = Counter(arg for node in nodes for arg in node.args)
    crowded = sum(node.op == "const" for node in nodes) > _SPARE_REGISTERS
    names: dict[Expr, str] = {}
    lines: list[str] = []

    def name(node: Expr) -> str:
        if node not in names:
            if node.op == "const":
                text = _constant(node, reloaded=crowded and uses[node] > 2)
            else:
                text = given[node] if node in given else _operation(node, name)
            names[node] = f"t{len(lines)}"
            lines.append(f"const {_TYPES[node.kind]} {names[node]} = {text};")
        return names[node]

    for node in nodes:
        if node.args:
            name(node)
    stores = [t.format(name(output)) for t, output in zip(targets, graph.outputs, strict=True)]
    return lines + stores


def function(signature: str, graph: Graph, sources: Sequence[str], targets: Sequence[str]) -> str:
    body = "".join(f"    {line}\n" for line in statements(graph, sources, targets))
    return f"FA_INLINE void {signature} {{\n{body}}}\n"

"""Print a graph as C statements over the vector types of csrc/vector.h."""

import math
from collections.abc import Sequence

from .._formulas.graph import Expr, Graph, schedule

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


def _expression(node: Expr, args: list[str]) -> str:
    if node.op == "const":
        if node.kind == "bits":
            return f"u_splat({int(node.value):#x}u)"
        return f"v_splat({literal(node.value)})"
    if node.op in _OPERATORS:
        return _OPERATORS[node.op].format(*args, count=node.value)
    if node.op == "select" and node.args[2].op == "const" and repr(node.args[2].value) == "0.0":
        return f"v_keep({args[0]}, {args[1]})"
    return f"v_{node.op}({', '.join(args)})"


def statements(graph: Graph, sources: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Return C that reads each used input from `sources`, and puts each output into `targets`.

    A target is a statement with `{}` for the value. All reads come before the first of them.
    """
    given = dict(zip(graph.inputs, sources, strict=True))
    names: dict[Expr, str] = {}
    lines = []
    for node in schedule(graph.outputs):
        text = given[node] if node in given else _expression(node, [names[a] for a in node.args])
        if node.op == "const":
            names[node] = text
        else:
            names[node] = f"t{len(lines)}"
            lines.append(f"const {_TYPES[node.kind]} {names[node]} = {text};")
    return lines + [t.format(names[out]) for t, out in zip(targets, graph.outputs, strict=True)]


def function(signature: str, graph: Graph, sources: Sequence[str], targets: Sequence[str]) -> str:
    body = "".join(f"    {line}\n" for line in statements(graph, sources, targets))
    return f"FA_INLINE void {signature} {{\n{body}}}\n"

"""Print graphs and routines as C over the vector types of csrc/vector.h."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from .._formulas.graph import Expr, Graph, schedule
from .routines import Branch, Loop, Prefetch, Report, Routine, Statement, Step, Word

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
    "lower": "v_lower({}, {}, {count})",
    "upper": "v_upper({}, {}, {count})",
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
    if node.op == "lookup":
        return f"U_LOOKUP({args[0]}, {', '.join(f'{entry:#x}u' for entry in node.value)})"
    if node.op in _OPERATORS:
        return _OPERATORS[node.op].format(*args, count=node.value)
    return f"{'u' if node.args[0].kind == 'bits' else 'v'}_{node.op}({', '.join(args)})"


def statements(
    graph: Graph, sources: Sequence[str], targets: Sequence[str], reloading: bool = True
) -> list[str]:
    """Return C that reads each used input from `sources`, and puts each output into `targets`.

    A target is a statement with `{}` for the value. All reads come before the first of them.
    Inputs and constants are fetched where they are first needed, to spare registers.
    """
    given = dict(zip(graph.inputs, sources, strict=True))
    nodes = schedule(graph.outputs)
    uses = Counter(arg for node in nodes for arg in node.args)
    crowded = reloading and sum(node.op == "const" for node in nodes) > _SPARE_REGISTERS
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
    """For a loop with nothing else in it, where the compiler places the constants well."""
    body = "".join(f"    {line}\n" for line in statements(graph, sources, targets, reloading=False))
    return f"FA_INLINE void {signature} {{\n{body}}}\n"


def _word(word: Word, held: dict[Word, str] | None = None) -> str:
    """`held` collects the words that a statement has to name first."""
    if word.op == "const":
        return str(word.number)
    if word.op == "roomy":
        return "FA_ROOMY"
    if word.op == "any":
        return f"v_any(v{word.number})"
    if word.op == "held" and held is not None:
        return held.setdefault(word.args[0], f"held{len(held)}")
    if not word.args:
        return f"i{word.number}" if word.op == "index" else "f{}_{}".format(*word.position)
    a, b = (_word(arg, held) for arg in word.args)
    return f"FA_MIN({a}, {b})" if word.op == "min" else f"({a} {word.op} {b})"


_READS = {
    "vector": "v_load((char *){})",
    "slot": "v_reload((char *){})",
    "splat": "v_reload_one((char *){})",
    "quads": "v_load_quads((char *){}, {})",
    "bytes": "(V)u_load_u8((char *){})",
    "byte": "(V)u_splat(*(uint8_t *){})",
    "count": "v_count({})",
    "variable": "v{}",
}
_WRITES = {
    **dict.fromkeys(("vector", "slot"), "v_store((char *){}, {{}});"),
    "quads": "v_store_quads((char *){}, {}, {{}});",
    "variable": "v{} = {{}};",
}


def _straight(statement: Step | Prefetch) -> list[str]:
    held: dict[Word, str] = {}
    if isinstance(statement, Prefetch):
        lines = [f"__builtin_prefetch((char *){_word(at, held)});" for at in statement.addresses]
    else:
        reads, writes = (
            [forms[kind].format(_word(at, held), _word(apart)) for kind, at, apart in places]
            for forms, places in ((_READS, statement.sources), (_WRITES, statement.targets))
        )
        lines = statements(statement.graph, reads, writes)
    bases = [f"const ptrdiff_t {name} = fa_held({_word(base)});" for base, name in held.items()]
    return ["{", *bases, *lines, "}"]


def _lines(body: Sequence[Statement]) -> Iterator[str]:
    for statement in body:
        match statement:
            case Step() | Prefetch():
                yield from _straight(statement)
            case Loop(index, start, condition, following, inside):
                i, first, more, step = map(_word, (index, start, condition, following))
                yield from (
                    f"for (ptrdiff_t {i} = {first}; {more}; {i} = {step}) {{",
                    *_lines(inside),
                    "}",
                )
            case Branch(condition, inside, otherwise):
                yield from (
                    f"if ({_word(condition)} != 0) {{",
                    *_lines(inside),
                    "} else {",
                    *_lines(otherwise),
                    "}",
                )
            case Report(field, value):
                yield "p{}->words[{}] = {};".format(*field.position, _word(value))


def routine_body(routine: Routine) -> str:
    """Its arguments are the pieces p0, p1 and so on."""
    fields = [
        "const ptrdiff_t f{0}_{1} FA_UNUSED = p{0}->words[{1}];".format(*field.position)
        for field in routine.fields
    ]
    variables = [f"V v{k} FA_UNUSED = {{0}};" for k in range(routine.variable_count)]
    return "\n".join(["{", *fields, *variables, *_lines(routine.body), "}\n"])

"""Rewrite the enum of row functions in fastact.h and __init__.pxd from the catalogue."""

import re
from pathlib import Path

from fastact._catalogue import INTERNAL, ROW_KERNELS, RowKernel

PACKAGE = Path(__file__).parents[1] / "fastact"


def _constant(kernel: RowKernel) -> str:
    return f"FASTACT_{kernel.name.upper()}"


def _operands(kernel: RowKernel) -> str:
    needs = ", ".join((*kernel.needs[1:], kernel.results[0]))
    optional = [name for name in kernel.takes if name not in kernel.needs]
    takes = ", ".join((*optional, *kernel.results[1:]))
    return f"{needs} [{takes}]" if takes else needs


def _between(text: str, before: str, after: str, lines: list[str]) -> str:
    """Replace the indented lines between two patterns."""
    pattern = rf"({before}\n)(?: +\S.*\n)+({after})"
    written, count = re.subn(pattern, lambda m: m[1] + "\n".join(lines) + "\n" + m[2], text)
    if count != 1:
        raise ValueError(f"found {count} places for the enum")
    return written


def current() -> dict[Path, str]:
    """Return what each file should hold."""
    header, pxd = PACKAGE / "include" / "fastact.h", PACKAGE / "__init__.pxd"
    kernels = [kernel for kernel in ROW_KERNELS.values() if kernel.function not in INTERNAL]
    in_c = [f"    {_constant(k)} = {k.code}, /* {_operands(k)} */" for k in kernels]
    in_cython = [f"        {_constant(k)}" for k in kernels]
    return {
        header: _between(header.read_text(), "typedef enum {", "} fastact_row_function;", in_c),
        pxd: _between(pxd.read_text(), "enum fastact_row_function:", "\n", in_cython),
    }


if __name__ == "__main__":
    for path, text in current().items():
        path.write_text(text)

"""How the C core is built: by setup.py into the extension, and by others without Python.

It is run from the top folder, and its paths start there.
"""

import importlib
import sys
import types
from pathlib import Path

CSRC = Path("csrc")
PACKAGE = Path("fastact")

#: These go after the user's CFLAGS, and so undo -ffast-math and each of its parts.
EXACT_FLAGS = [
    "-ffp-contract=off",  # Or Clang warns that the next one overrides the user's.
    "-fno-fast-math",
    "-ffp-contract=off",  # Only the formulas say what is fused.
    "-fno-math-errno",
]
#: These go after the user's LDFLAGS. Linked with -Ofast or the opposite of either of the others,
#: a library turns on flush-to-zero in the process that loads it.
LINK_FLAGS = ["-pthread", "-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations"]
FLAGS = [
    "-std=gnu11",
    "-O2",
    "-g0",
    "-ftree-vectorize",
    "-fno-builtin-memset",  # GCC's own, `rep stos`, is slow to start, which small calls feel.
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Wframe-larger-than=4096",  # It could jump over the guard page of a small thread's stack.
    "-Wno-unused-parameter",
    "-Wno-psabi",
]


def generate(folder: Path) -> list[Path]:
    """Write the generated C into `folder`, and return every source of the Python-free core."""
    # Importing the real package would set its backends up, and they are not built yet.
    package = types.ModuleType("_fastact_unbuilt")
    package.__path__ = [str(PACKAGE.resolve())]
    sys.modules[package.__name__] = package
    sources = importlib.import_module(f"{package.__name__}._codegen.c_sources")
    return [*sources.write(folder), *sorted(CSRC.glob("*.c")), *sorted(CSRC.glob("rows/*.c"))]


def include_folders(generated: Path) -> list[Path]:
    return [generated, CSRC, PACKAGE / "include"]


if __name__ == "__main__":  # For library.mk: recipe.py FOLDER
    target = Path(sys.argv[1])
    variables = {
        "SOURCES": [str(source) for source in generate(target)],
        "FLAGS": [*FLAGS, *(f"-I{folder}" for folder in include_folders(target))],
        "EXACT_FLAGS": EXACT_FLAGS,
        "LINK_FLAGS": LINK_FLAGS,
    }
    lines = [f"{name} := {' '.join(words)}\n" for name, words in variables.items()]
    (target / "recipe.mk").write_text("".join(lines))

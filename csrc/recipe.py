"""How the C core is built: by setup.py into the extension, and by others without Python."""

import importlib
import os
import sys
import types
from pathlib import Path

CSRC = Path(__file__).resolve().parent
ROOT = CSRC.parent

FLAGS = [
    "-std=gnu11",
    "-O2",
    "-g0",
    "-ftree-vectorize",
    "-ffp-contract=off",  # Only the formulas say what is fused.
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-pthread",
    "-Wall",
    "-Wextra",
    "-Wno-unused-parameter",
    "-Wno-psabi",
]


def generate(folder: Path) -> list[Path]:
    """Write the generated C into `folder`, and return every source of the Python-free core."""
    # Importing the real package would set its backends up, and they are not built yet.
    package = types.ModuleType("_fastact_unbuilt")
    package.__path__ = [str(ROOT / "fastact")]
    sys.modules[package.__name__] = package
    sources = importlib.import_module(f"{package.__name__}._codegen.c_sources")
    return [*sources.write(folder), *sorted(CSRC.glob("*.c"))]


def include_folders(generated: Path) -> list[Path]:
    return [generated, CSRC, ROOT / "fastact" / "include"]


if __name__ == "__main__":  # For library.mk: recipe.py FOLDER
    target = Path(sys.argv[1])
    variables = {
        "SOURCES": [os.path.relpath(source) for source in generate(target)],
        "FLAGS": [*FLAGS, *(f"-I{os.path.relpath(folder)}" for folder in include_folders(target))],
    }
    lines = [f"{name} := {' '.join(words)}\n" for name, words in variables.items()]
    (target / "recipe.mk").write_text("".join(lines))

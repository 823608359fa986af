"""A row function is described once, and all else follows from its catalogue entry."""

import re
from pathlib import Path

import pytest
import write_row_enum

from fastact._catalogue import ROW_FUNCTIONS

ROOT = Path(__file__).parents[1]
SOURCES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for folder in ("fastact", "csrc")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".pyi", ".pxd", ".c", ".h", ".mk")
    and path.name != "fastact.h"
    and "_bench" not in path.relative_to(ROOT).parts
}


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
def test_a_name_occurs_in_at_most_four_source_files(name):
    found = [path for path, text in SOURCES.items() if re.search(rf"\b{name}\b", text)]
    assert "fastact/_catalogue.py" in found
    assert len(found) <= 4, found


def test_the_enum_is_current():
    for path, text in write_row_enum.current().items():
        assert path.read_text() == text, "run tools/write_row_enum.py"

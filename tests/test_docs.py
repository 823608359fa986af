"""The examples in docstrings and in the manual run, and the reference agrees with the catalogue."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastact
from fastact import _catalogue

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def public_names(module):
    """The bare ufuncs are left out: they are documented as one, and some have no C code."""
    for name in module.__all__:
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield f"{module.__name__}.{name}", value
        elif value is not fastact.ufuncs:
            yield from public_names(value)


PUBLIC = dict(public_names(fastact))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    # tune() writes a file, and changes the choices of its process.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("fastact._functions.tuning._install", lambda chosen: None)
    text = inspect.getdoc(PUBLIC[name])
    assert "Examples\n--------\n" in text
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "fastact": fastact}, name, None, 0)
    assert any(example.want for example in test.examples)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


@pytest.mark.parametrize("name", PUBLIC)
def test_help_opens_with_a_signature_that_can_be_read(name):
    signature = str(inspect.signature(PUBLIC[name]))
    assert "numpy." not in signature
    assert len(signature) < 200


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_short(page):
    assert len(page.read_text(encoding="utf-8").splitlines()) <= 200


def program_of(page):
    """A page's Python blocks, each at its own line number, with blank lines for the prose."""
    text, program = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


@pytest.mark.parametrize("page", list(filter(program_of, PAGES)), ids=lambda page: page.name)
def test_the_python_blocks_of_a_page_run(page, tmp_path):
    """A page gets its own process, because it may change settings or patch other libraries."""
    script = tmp_path / f"{page.stem.replace('-', '_')}_page.py"
    script.write_text(program_of(page), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path), "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def stated_bounds(page):
    """The last cell of each table row that ends in a number, by the name that starts the row."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)\(([^`]*)\)`.*\| ([\d.]+) \|$", text, re.MULTILINE)
    return {name + "_tanh" * ('"tanh"' in call): float(ulp) for name, call, ulp in rows}


def test_the_reference_states_the_catalogues_bounds():
    wanted = {name: function.ulp for name, function in _catalogue.FUNCTIONS.items()}
    wanted["glu"] = wanted.pop("_sigmoid_gate")
    wanted["sigmoid_cross_entropy"] = wanted.pop("_sigmoid_cross_entropy")
    wanted |= {k: f.ulp for k, f in _catalogue.ROW_FUNCTIONS.items() if hasattr(fastact, k)}
    wanted["f_grad"] = _catalogue.GRAD_ULP
    backward = _catalogue.GRAD_ULP + _catalogue.PRODUCT_ULP
    wanted |= dict.fromkeys(["f_backward", "f_backward_from_output"], backward)
    wanted |= {f.name: f.ulp for f in _catalogue.LOOP_FUNCTIONS.values() if f.ulp}
    pages = map(
        stated_bounds,
        ("functions.md", "rows.md", "losses.md", "log-domain.md", "segments.md", "norms.md"),
    )
    assert {name: ulp for page in pages for name, ulp in page.items()} == wanted

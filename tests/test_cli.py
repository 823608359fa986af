"""`python -m fastact`, and the peers and checks that it shares with the race."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastact
from fastact._bench import cli
from fastact._bench.cli.plot import draw
from fastact._bench.peers import PEER_NAMES, installed_peers, with_numpy
from fastact._bench.peers.contest import OURS, contest, entries_for
from fastact._bench.peers.problem import (
    ROW_FUNCTIONS,
    Problem,
    ordinary,
    ordinary_problem,
)
from fastact._bench.peers.tables import outcome_table
from fastact._bench.peers.timing import Entry
from fastact._functions import tuning

PEER_PACKAGES = ("torch", "jax", "onnxruntime", "scipy")


def run(*arguments, without=(), **environment):
    """Run the command in a process of its own, as if some packages were not installed."""
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({without!r}));"
        "runpy.run_module('fastact', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def cells(output):
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in output.splitlines()
        if line.startswith("|")
    )
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def test_bench_is_the_default_and_needs_only_numpy():
    done = run("--dtype", "float32", "--size", "2000", without=PEER_PACKAGES)
    assert done.returncode == 0, done.stderr
    table = cells(done.stdout)
    assert list(table["sigmoid float32"]) == [OURS, "NumPy", "Lead"]
    for row in table.values():
        time, error = re.fullmatch(r"([\d,.]+) \(([\d.]+)\)", row[OURS]).groups()
        assert float(time.replace(",", "")) > 0
        assert float(error) <= 6
    assert table["gelu float32"]["NumPy"] == table["gelu float32"]["Lead"] == "-"
    assert "Not installed: PyTorch, JAX, ONNX Runtime." in done.stdout
    assert done.stderr.split()[-1] == f"{len(table)}/{len(table)}"


def test_bench_has_a_column_for_every_peer():
    for package in (*PEER_PACKAGES, "onnx"):
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    done = run("bench", "swish", "softmax", "--dtype", "float32", "--size", "3000")
    assert done.returncode == 0, done.stderr
    table = cells(done.stdout)
    assert list(table) == ["silu float32", "softmax float32"]
    for row in table.values():
        assert all(re.fullmatch(r"[\d,.]+ \(.+\)", row[name]) for name in PEER_NAMES)


@pytest.mark.parametrize("name", sorted(with_numpy._FORMS) + list(ROW_FUNCTIONS))
def test_every_numpy_form_is_the_function_that_it_races(name):
    problem = ordinary_problem(name, 2049, "float64")
    for form in with_numpy.forms(problem):
        assert form().dtype == np.float64
        np.testing.assert_allclose(form(), problem.call()(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
@pytest.mark.parametrize("axis", [0, -1])
def test_masks_biases_and_temperatures_reach_the_peer_and_the_reference(name, axis):
    options = {"where": np.tri(70, dtype=bool), "bias": ordinary(70, "f4", 1), "temperature": 4.0}
    problem = Problem(name, (ordinary((70, 70), "f4"),), {"axis": axis, **options})
    outcome = contest(problem, entries_for(problem, installed_peers("NumPy")), budget=0)
    assert not outcome.disagree
    assert outcome.errors[OURS] <= 6


def test_a_contest_tells_an_inexact_answer_from_a_wrong_one():
    problem = ordinary_problem("sigmoid", 100, "float32")
    right = problem.call()()
    entries = [
        Entry(OURS, problem.call()),
        Entry("inexact", lambda: (right.view(np.int32) + 40).view(np.float32)),
        Entry("wrong", lambda: fastact.tanh(problem.x)),
    ]
    outcome = contest(problem, entries, budget=0)
    assert outcome.disagree == {"wrong"}
    assert outcome.errors["inexact"] == pytest.approx(40, abs=3)
    row = cells(outcome_table("", [("case", outcome)], {}).markdown())["case"]
    assert [name for name, cell in row.items() if cell.endswith("!")] == ["wrong"]


def test_the_race_rewrites_only_the_section_that_ran(tmp_path):
    checkout, data = Path(__file__).parents[1], tmp_path / "docs" / "results.json"
    data.parent.mkdir()
    pages = {"README.md": ["jobs", "headline"], "docs/performance.md": ["machine", "summary"]}
    for page, markers in pages.items():
        blocks = (f"prose\n<!-- race:{k} -->\nstale\n<!-- /race:{k} -->\n" for k in markers)
        (tmp_path / page).write_text("".join(blocks))

    def record(word):
        leads = [[word, "2.00x"], [word, "8.00x"], [word, "-"]]
        table = {"title": word, "header": ["", "Lead"], "rows": leads}
        job = {"name": word, "example": "cox", "seconds": 1, "usual_way": "", "usual_seconds": 3}
        target = {"claim": word, "goal": "≥ 3x", "measured": "2x", "met": False}
        lists = {"targets": [target], "jobs": [job], "tables": [table], "headlines": [table]}
        return {"command": word, "machine": f"{word} CPU", **lists}

    old = {"rows": record("kept"), "growth": record("stale"), "retired": record("stale")}
    data.write_text(json.dumps(old))
    options = ["growth", "--largest", "1e5", "--budget", "0", "--write", tmp_path]
    subprocess.run([sys.executable, "-m", "benchmarks.race", *options], cwd=checkout, check=True)
    new = json.loads(data.read_text("utf-8"))
    assert list(new) == ["rows", "growth"]
    assert new["rows"] == old["rows"]
    assert "softmax, axis 0" in [row[0] for row in new["growth"]["tables"][0]["rows"]]
    readme, page = ((tmp_path / page).read_text("utf-8") for page in pages)
    assert [(text.count("prose"), text.count("stale")) for text in (readme, page)] == [(2, 0)] * 2
    assert "| `rows` | 4.00x (2.00 to 8.00) | 0 of 1 | kept ≥ 3x: **2x** |\n| `growth` |" in page
    assert "`rows`: kept CPU" in page
    assert f"`growth`: {new['growth']['machine']}" in page
    assert "[kept](examples/cox.py)" in readme
    assert "3.0x" in readme


def test_info(capsys):
    cli.main(["info"])
    assert ", ".join(fastact.available_backends()) in capsys.readouterr().out


def test_tune_keeps_its_winners(tmp_path):
    done = run("tune", "relu", XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 0, done.stderr
    (file,) = tmp_path.rglob(os.path.basename(tuning.cache_file()))
    assert list(json.loads(file.read_text())["winners"]) == ["relu"]
    assert str(file) in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "sigmod"], "try sigmoid"),
        (["bench", "--size", "0"], "--size: must be a positive integer"),
        (["--threads", "two"], "--threads: must be a positive integer"),
        (["tune", "gleu"], "gelu"),
        (["plot", "logsumexp"], "cannot take 'logsumexp'"),
        (["plot", "relu", "--range", "1", "1"], "LOW below HIGH"),
        (["race"], "invalid choice"),
    ],
)
def test_bad_arguments_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main(arguments)
    assert stop.value.code
    assert message in f"{stop.value.code}{capsys.readouterr().err}"


def test_plot_without_matplotlib_says_what_to_install():
    done = run("plot", "relu", without=("matplotlib",))
    assert done.returncode == 1
    assert done.stderr.strip() == "plot needs matplotlib: python -m pip install matplotlib"


@pytest.fixture
def pyplot():
    module = pytest.importorskip("matplotlib.pyplot")
    module.switch_backend("agg")
    yield module
    module.close("all")


def test_plot_writes_the_function_and_its_derivative(pyplot, tmp_path):
    cli.main(["plot", "tanh", "prelu", "--range", "-2", "3", "--output", str(tmp_path / "a.png")])
    assert pyplot.imread(tmp_path / "a.png").std() > 0
    tanh, _ = pyplot.gcf().axes
    (x, y), (_, slope) = (line.get_data() for line in tanh.get_lines())
    np.testing.assert_allclose([x.min(), x.max()], [-2, 3], atol=0.01)
    np.testing.assert_allclose(y, np.tanh(x), atol=1e-6)
    np.testing.assert_allclose(slope, np.cosh(x) ** -2, atol=1e-6)


def test_plot_shows_the_tail_that_a_peer_drops(pyplot, monkeypatch):
    monkeypatch.setattr("fastact._bench.cli.plot.installed_peers", lambda: installed_peers("NumPy"))
    figure = pyplot.figure()
    draw(figure, ["gelu_tanh"], error=True, dtype="float32", span=None)
    forward, backward = (
        {line.get_label(): line.get_ydata().max() for line in axes.get_lines()}
        for axes in figure.axes[1:]
    )
    assert forward[OURS] <= 4 < 1e6 < forward["NumPy"]
    assert backward[OURS] <= 6


def test_plot_explains_where_it_cannot_draw(pyplot, tmp_path):
    with pytest.raises(SystemExit, match="pass --output FILE"):
        cli.main(["plot", "relu"])
    with pytest.raises(SystemExit, match="cannot write"):
        cli.main(["plot", "relu", "--output", str(tmp_path / "missing" / "a.png")])

"""Pins, tuning and the tuning file. Results show no backend, so these ask the dispatcher."""

import contextlib
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

import fastact
from fastact._backends import NAMES, extension
from fastact._calls.operation import OPERATIONS
from fastact._calls.published import ARRAY_FUNCTIONS
from fastact._catalogue import ROW_KERNELS
from fastact._functions import tuning

from .process import alone, finish, python, start

BEST = fastact.available_backends()[0]
vector_c = pytest.mark.skipif(BEST == "c-portable", reason="needs a choice of C backends")


def chosen(name="sigmoid", working=0, size=100):
    return NAMES[extension.lib.fa_choose(OPERATIONS[name].entry, working, size)]


def store(cache, winners, identity=None):
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_text(json.dumps({"identity": identity or tuning._identity(), "winners": winners}))


def always(backend):
    return {"float32": [backend] * 3, "float64": [backend] * 3}


def test_the_backends_are_those_that_numpy_finds_the_cpu_to_run():
    has = np._core._multiarray_umath.__cpu_features__
    needs = {
        "c-avx512": ["AVX512F", "AVX512DQ"],
        "c-avx2": ["AVX2", "FMA3", "F16C"],
        "c-neon": ["ASIMD"],
    }
    vector = [name for name, features in needs.items() if all(map(has.get, features))]
    assert fastact.available_backends() == [*vector, "c-portable", "numba"]


@vector_c
@alone
def test_pins_nest_survive_errors_and_stay_in_their_thread():
    with ThreadPoolExecutor(1) as other, fastact.use_backend("numba"):
        assert other.submit(chosen).result() == BEST
        with pytest.raises(KeyError), fastact.use_backend("c-portable"):
            assert chosen() == "c-portable"
            raise KeyError
        with fastact.use_backend("auto"):
            assert chosen() == BEST
        assert chosen() == "numba"
        assert "numba" not in sys.modules
        assert fastact.sigmoid(np.zeros(3)).tolist() == [0.5] * 3
        assert "numba" in sys.modules
    assert chosen() == BEST


def test_a_backend_that_is_not_there():
    absent = next(name for name in NAMES if name not in fastact.available_backends())
    with pytest.raises(ValueError, match=f"backend '{absent}' does not run here"):
        fastact.use_backend(absent)
    with pytest.raises(ValueError, match="backend None is unknown"):
        fastact.use_backend(None)


def test_the_variable_sets_the_default_of_every_thread():
    code = f"""
from {__name__} import *
print(chosen(), ThreadPoolExecutor().submit(chosen).result())
with fastact.use_backend("auto"):
    print(chosen())
fastact.show_config()
"""
    output = python(code, FASTACT_BACKEND="numba")
    assert output.startswith(f"numba numba\n{BEST}\n")
    assert "numba, pinned by" in output


@vector_c
def test_a_tuning_file_is_followed_but_never_starts_numba(cache):
    by_size = {"float32": [BEST] * 3, "float64": ["c-portable", "numba", BEST]}
    store(cache, {"tanh": by_size, "relu": always("c-portable")})
    code = f"""
from {__name__} import *
def choices():
    print(*(chosen("tanh", 1, size) for size in (1023, 1024, 1 << 20)))
fastact.tanh(np.ones(5000)), choices()
print(chosen("tanh"), chosen("relu"), "numba" in sys.modules)
with fastact.use_backend("numba"):
    fastact.tanh(np.ones(1))
choices()
"""
    assert python(code).splitlines() == [
        f"c-portable {BEST} {BEST}",
        f"{BEST} c-portable False",
        f"c-portable numba {BEST}",
    ]


@vector_c
@alone
def test_damaged_and_foreign_files_are_ignored():
    cache, good = Path(tuning.cache_file()), {"sigmoid": always("c-portable")}

    def assert_ignored():
        tuning._load()
        assert chosen() == BEST and not tuning.winners

    for k in range(3):
        store(cache, good, [word + "x" * (k == at) for at, word in enumerate(tuning._identity())])
        assert_ignored()
    absent = next(name for name in NAMES if name not in fastact.available_backends())
    short = {"float32": [BEST], "float64": [BEST]}
    for bad in (always(absent), always(3), always([]), short, {"float32": [BEST] * 3}, None, 5):
        store(cache, good | {"tanh": bad})
        assert_ignored()
    for winners in (good | {"no such kernel": always(BEST)}, [], None):
        store(cache, winners)
        assert_ignored()
    store(cache, good)
    for damaged in (cache.read_bytes()[:-9], b"", b"\xff\0\xfe", b"[]", b"null", b"[" * 100_000):
        cache.write_bytes(damaged)
        assert_ignored()
    cache.unlink()
    cache.mkdir()
    assert_ignored()
    assert list(fastact.tune("logsumexp")) == ["logsumexp"]

    cache.rmdir()
    store(cache, {"sigmoid": always("c-portable") | {"surplus": 1}})
    tuning._load()
    assert chosen() == "c-portable"
    with contextlib.redirect_stdout(io.StringIO()) as report:
        fastact.show_config()
    assert "c-portable won 6 cases" in report.getvalue()


@pytest.mark.parametrize(("cost", "winner"), [(0.5, "numba"), (0.99, BEST), (2, BEST)])
def test_only_a_clear_win_displaces_the_better_ranked_backend(cost, winner, monkeypatch):
    ticks = [0]
    monkeypatch.setattr(tuning, "time", SimpleNamespace(perf_counter=lambda: sum(ticks)))

    def workload():
        ticks.append(cost if chosen() == "numba" else 1)

    assert tuning._fastest(workload, [BEST, "numba"], 100) == winner


def test_every_kernel_has_a_workload_that_runs():
    for name in OPERATIONS:
        assert np.isfinite(tuning._workload(name, "float32", 256)()).all()


@alone
def test_a_row_function_reports_the_widest_c_code_and_is_not_kept():
    assert fastact.tune(*ROW_KERNELS) == dict.fromkeys(ROW_KERNELS, always(BEST))
    assert not tuning.winners and "numba" not in sys.modules


@alone
def test_a_pin_reaches_the_row_functions():
    assert fastact.softmax(np.zeros(2)).tolist() == [0.5, 0.5] and "numba" not in sys.modules
    with fastact.use_backend("numba"):
        assert fastact.softmax(np.zeros(2)).tolist() == [0.5, 0.5] and "numba" in sys.modules


@alone
def test_every_array_function_can_be_named_for_tuning():
    names = [name for name in fastact.__all__ if getattr(fastact, name) in ARRAY_FUNCTIONS]
    with patch.object(tuning, "_fastest", return_value="c-portable"):
        found = fastact.tune("glu", "swish_grad", "categorical")
        assert found["glu"] == always("c-portable") and found["categorical"] == always("numba")
        assert chosen("_sigmoid_gate") == chosen("silu_grad") == "c-portable"
        assert chosen("silu") == BEST
        assert list(fastact.tune(*names)) == names and "softmax_cross_entropy" in names


def test_an_unknown_name_cannot_be_tuned():
    with pytest.raises(ValueError, match="cannot tune sigmod"):
        fastact.tune("sigmoid", "sigmod")


def test_two_processes_tuning_at_once(cache):
    code = "import fastact\nfor _ in range(3): fastact.tune({!r})"
    processes = [start(code.format(name)) for name in ("relu", "step")]
    assert [finish(process) for process in processes] == ["", ""]
    assert set(cache.parent.iterdir()) == {cache, cache.with_name("loops")}
    winners = json.loads(cache.read_text())["winners"]
    assert winners and set(winners) <= {"relu", "step"}
    assert python("import fastact; print(fastact._functions.tuning.winners)") == f"{winners}\n"


@alone
def test_tuning_keeps_what_another_process_has_found_meanwhile():
    cache, steps = Path(tuning.cache_file()), []
    store(cache, {"tanh": always(BEST), "relu": always("c-portable")})
    found = fastact.tune("relu", progress=lambda *step: steps.append(step))
    assert steps == [(1, 1)]
    assert json.loads(cache.read_text())["winners"] == {"tanh": always(BEST)} | found
    assert chosen("relu") == found["relu"]["float32"][0]

"""What importing does, and the settings that it reads."""

import json
import os
import shutil
from pathlib import Path

import pytest

import fastact
from fastact._backends.system import _cgroup_quota
from fastact._backends.threads import default_threads

from .process import linux, python, windows


def test_the_extension_is_there(capsys):
    fastact.show_config()
    assert "c-portable" in fastact.available_backends(), capsys.readouterr().out


def test_import_and_first_calls_compile_time_and_write_nothing():
    code = """
import json, os, sys, time, numpy as np
events, before = [], set(sys.modules)
def audit(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.rename", "subprocess.Popen", "os.system"):
        events.append([event, str(args[0])])
sys.addaudithook(audit)
time.perf_counter = lambda: events.append(["timed"])
import fastact
for dtype in "efd":
    x = np.ones((4, 8), dtype)
    fastact.gelu(x), fastact.ufuncs.tanh(x), fastact.softmax(x), fastact.special.logsumexp(x)
print(json.dumps([events, sorted(set(sys.modules) - before)]))
"""
    events, modules = json.loads(python(code, PYTHONDONTWRITEBYTECODE=1))
    assert events == []
    heavy = ("numba", "llvmlite", "cffi", "scipy", "ml_dtypes", "torch", "jax", "pandas", "dask")
    assert [name for name in modules if name.split(".")[0] in heavy] == []
    assert [name for name in modules if name.startswith("fastact._codegen")] == []


@linux
def test_a_read_only_install_and_home(tmp_path):
    home = tmp_path / "home"
    shutil.copytree(Path(fastact.__file__).parent, home / "fastact")
    files = sorted(home.rglob("*"))
    for path in [home, *files]:
        path.chmod(0o555)
    code = f"""
import ctypes, os
# Root ignores permissions until it gives its capabilities up.
assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()) == 0
try:
    os.mkdir(os.path.expanduser("~/probe"))
except PermissionError:
    import fastact
assert fastact.__file__.startswith({str(home)!r})
print(list(fastact.tune("relu")))
with fastact.use_backend("numba"):
    print(fastact.sigmoid([0.0]))
"""
    try:
        assert python(code, HOME=home, PYTHONPATH=home, XDG_CACHE_HOME="") == "['relu']\n[0.5]\n"
        assert sorted(home.rglob("*")) == files
    finally:
        for path in [home, *files]:
            path.chmod(0o755)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("FASTACT_BACKEND", "cuda", "FASTACT_BACKEND 'cuda' is unknown: choose from auto, "),
        ("FASTACT_NUM_THREADS", "many", "FASTACT_NUM_THREADS must be a positive integer"),
    ],
)
def test_a_bad_variable_stops_the_import(name, value, message):
    assert f"ValueError: {message}" in python("import fastact", status=1, **{name: value})


def test_a_huge_thread_count_is_capped():
    code = "import fastact; print(fastact.get_num_threads())"
    assert python(code, FASTACT_NUM_THREADS=10**30) == "256\n"


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "2,3", "²"])
def test_bad_thread_counts(value, monkeypatch):
    monkeypatch.setenv("FASTACT_NUM_THREADS", value)
    with pytest.raises(ValueError, match="FASTACT_NUM_THREADS must be a positive integer"):
        default_threads()


@pytest.mark.parametrize(
    ("own", "shared", "wanted"),
    [
        ("5", "7", 5),
        (" 5 ", "junk", 5),
        ("", "7", 7),
        ("", "7,2", 7),
        ("", "junk", 3),
        ("", "0", 3),
    ],
)
def test_where_the_thread_count_comes_from(own, shared, wanted, monkeypatch):
    monkeypatch.setenv("FASTACT_NUM_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", shared)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    monkeypatch.setattr("fastact._backends.system._cgroup_quota", lambda: 3)
    assert default_threads()[0] == wanted


@linux
def test_affinity_limits_the_threads():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import fastact"
    assert python(f"{code}; print(fastact.get_num_threads())") == "1\n"


@windows
def test_an_affinity_mask_limits_the_threads():
    code = "from ctypes import *; assert windll.kernel32.SetProcessAffinityMask(c_void_p(-1), 1)"
    assert python(f"{code}; import fastact; print(fastact.get_num_threads())") == "1\n"


@windows
def test_the_cache_is_in_the_local_application_data(tmp_path):
    python("import fastact; fastact.tune('logsumexp')", XDG_CACHE_HOME="", LOCALAPPDATA=tmp_path)
    assert os.listdir(tmp_path / "fastact") == ["tuning.json"]


V1 = {"cpu/a/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "wanted"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, float("inf")),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/as/the/host/sees/it", {"cpu.max": "400000 100000"}, 4),
        ("5:memory:/a\n4:cpuacct,cpu:/a", V1 | {"cpu/a/cpu.cfs_quota_us": "150000"}, 2),
        ("4:cpu,cpuacct:/a", V1 | {"cpu/a/cpu.cfs_quota_us": "-1"}, float("inf")),
        ("", {}, float("inf")),
    ],
)
def test_cgroup_quota(membership, files, wanted, tmp_path):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text and f"{text}\n")
    assert _cgroup_quota(str(tmp_path), str(tmp_path / "membership")) == wanted

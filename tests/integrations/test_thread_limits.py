import subprocess
import sys

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastact


@pytest.fixture(autouse=True)
def five_threads():
    before = fastact.get_num_threads()
    fastact.set_num_threads(5)
    yield
    fastact.set_num_threads(before)


def test_it_is_listed():
    (info,) = [info for info in threadpool_info() if info["user_api"] == "fastact"]
    assert (info["num_threads"], info["version"]) == (5, fastact.__version__)


@pytest.mark.parametrize(("user_api", "inside"), [(None, 2), ("fastact", 2), ("blas", 5)])
def test_limits_are_set_and_restored(user_api, inside):
    with threadpool_limits(2, user_api):
        assert fastact.get_num_threads() == inside
    assert fastact.get_num_threads() == 5


def test_joblib_limits_its_workers(monkeypatch):
    monkeypatch.delenv("FASTACT_NUM_THREADS", raising=False)
    with joblib.parallel_config("loky", inner_max_num_threads=3):
        counts = joblib.Parallel(2)(joblib.delayed(fastact.get_num_threads)() for _ in range(2))
    assert counts == [3, 3]


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.modules['threadpoolctl'] = None; import fastact; fastact.relu(1.0)",
        "import threadpoolctl as t; t.threadpool_info(); import fastact\n"
        "assert 'fastact' in [info['user_api'] for info in t.threadpool_info()]",
    ],
    ids=["missing", "used first"],
)
def test_threadpoolctl_in_a_new_process(code):
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

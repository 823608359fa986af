"""SciPy's own tests of the seven functions, as it installs them, run against fastact.special."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy

#: The names are rebound before the tests import them. Each call is counted, to show that it ran.
PROGRAM = """
import collections, sys
import pytest, scipy.special
from fastact import special

calls = collections.Counter()

def counted(name):
    def function(*args, **kwargs):
        calls[name] += 1
        return getattr(special, name)(*args, **kwargs)
    return function

class Swap:
    def pytest_collection_modifyitems(self, config, items):
        ours = {name: counted(name) for name in special.__all__}
        theirs = {id(getattr(scipy.special, name)): name for name in ours}
        chosen = []
        for item in items:
            names = vars(item.module)
            names.update({key: ours[key] for key in ours.keys() & names.keys()})
            if item.originalname == "test_cython_api":
                first, *rest = item.callspec.params["param"]
                if id(first) not in theirs:
                    continue
                item.callspec.params["param"] = (ours[theirs[id(first)]], *rest)
            chosen.append(item)
        items[:] = chosen

where = "scipy.special.tests."
tests = ["test_logsumexp", "test_logit", "test_basic::TestSoftplus"]
tests.append("test_cython_special::test_cython_api")
options = ["-q", "-p", "no:cacheprovider", "--pyargs"]
status = pytest.main([*options, *(where + test for test in tests)], [Swap()])
assert set(calls) == set(special.__all__), calls
sys.exit(status)
"""


@pytest.mark.skipif(
    np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="fastact.special follows SciPy 1.17"
)
def test_scipys_tests_pass(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "SCIPY"))}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 400

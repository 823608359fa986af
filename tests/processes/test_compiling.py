"""Compilation, beside a fork and with Numba's JIT switched off."""

import pytest

from .process import linux, python

NO_EXTENSION = "import sys; sys.modules['fastact._fastact_core'] = None\n"
either_build = pytest.mark.parametrize("prelude", ["", NO_EXTENSION], ids=["C", "no C"])


@linux
@either_build
@pytest.mark.parametrize(
    "module", ["fastact._custom.operations", "numba", "fastact._codegen.llvm", None]
)
def test_a_child_compiles_after_a_fork_during_another_threads_compilation(prelude, module):
    """The fork begins while that thread imports the module, or else while it compiles."""
    code = f"""
import os, signal, sys, threading, warnings, fastact
warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about forking with threads.
reached, forking = threading.Event(), threading.Event()
os.register_at_fork(before=forking.set)
def pause(*_):
    reached.set()
    forking.wait()
class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.setprofile(lambda frame, *_: frame.f_globals.get("__name__") == name and pause())
sys.meta_path.insert(0, Finder())
if {module is None}:
    threading.setprofile(lambda frame, *_: frame.f_code.co_name == "add_llvm_module" and pause())
thread = threading.Thread(target=fastact.math.exp, args=(1.0,))
thread.start()
reached.wait()
if not (child := os.fork()):
    signal.alarm(60)
    os._exit(int(fastact.math.exp(0.0) != 1 or fastact.math.sqrt(4.0) != 2))
thread.join()
print(os.waitpid(child, 0)[1], fastact.math.abs(-1.0))
"""
    assert python(prelude + code) == "0 1.0\n"


@either_build
def test_no_function_needs_the_jit(prelude):
    code = """
import fastact, numpy as np
from numpy.testing import assert_allclose
x = np.linspace(-1, 1, 4)
own = fastact.activation(lambda x: fastact.math.exp(2 * x))
assert_allclose(fastact.tanh(x), np.tanh(x))
assert_allclose(fastact.softmax(x), np.exp(x) / np.exp(x).sum())
assert_allclose(own.grad(x), 2 * np.exp(2 * x))
assert_allclose(fastact.prelu_backward(1.0, x, x), [np.where(x > 0, 1, x), np.minimum(x, 0)])
"""
    python(prelude + code, NUMBA_DISABLE_JIT=1, FASTACT_BACKEND="numba")

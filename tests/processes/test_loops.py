"""The irregular loops' machine code: its cache, and what a new process may do to it."""

import os
import platform

import pytest

from .process import alone, finish, linux, python, start

CALL = """
import sys, fastact
print(fastact.logmatmulexp([1.0, 2.0], [2.0, 1.0]).round(4), "numba" in sys.modules)
"""
EVERY_CALL = """
import hashlib, numpy as np, fastact
rng = np.random.default_rng(0)
x = np.float32(rng.random((40, 300)) - 0.5) * np.float32([[5], [500]] * 20)
ids = rng.integers(9, size=40)
results = [fastact.logcumsumexp(x), fastact.logcumsumexp_backward(x, x)]
results += [fastact.segment_log_softmax(x, each) for each in (ids, np.sort(ids))]
results += [fastact.categorical(x, rng=0, top_k=200, top_p=0.9)]
print(hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest())
"""


def test_a_later_process_needs_no_numba_unless_the_cache_is_damaged(cache):
    assert python(CALL) == "3.6931 True\n"
    assert python(CALL) == "3.6931 False\n"
    first, second = (cache.parent / "loops").iterdir()
    content = bytearray(first.read_bytes())
    content[len(content) // 2] ^= 1
    first.write_bytes(content)
    second.write_bytes(b"")
    assert python(CALL) == "3.6931 True\n"
    assert python(CALL) == "3.6931 False\n"


def test_a_cache_that_cannot_be_written(tmp_path):
    """A file in the folder's place stops root too."""
    (home := tmp_path / "home").touch()
    assert python(CALL, HOME=home, LOCALAPPDATA=home, XDG_CACHE_HOME="") == "3.6931 True\n"


def test_the_bits_depend_on_neither_the_cpu_nor_the_jit_switch(tmp_path):
    plain = start(EVERY_CALL, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert python(EVERY_CALL, NUMBA_DISABLE_JIT=1) == finish(plain)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
@alone
def test_a_fork_while_another_thread_compiles():
    import signal
    import sys
    import threading
    import time
    import warnings

    import fastact

    warnings.simplefilter("ignore", DeprecationWarning)  # Of a fork beside threads.
    thread = threading.Thread(target=fastact.logcumsumexp, args=([1.0],))
    thread.start()
    while "numba" not in sys.modules:
        time.sleep(0.001)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(fastact.logcumsumexp_backward(1.0, [1.0])[0] != fastact.logcumsumexp(1.0)))
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


@linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the x86 register MXCSR")
@alone
def test_the_callers_float_mode_changes_nothing():
    import numpy as np

    import fastact

    from .test_float_mode import MODES, mode

    x = np.linspace(-110, 10, 1000, dtype=np.float32)
    wanted = fastact.segment_softmax(x, offsets=[0, 1000]).tobytes()
    for bits in MODES.values():
        with mode(bits):
            got = fastact.segment_softmax(x, offsets=[0, 1000])
        assert got.tobytes() == wanted


@linux
@alone
def test_nothing_is_touched_beyond_an_arrays_end():
    import numpy as np

    import fastact

    from .test_memory import Fenced

    def at_a_cliff(values):
        return Fenced().hold(values, at_end=True)

    for length in (1, 5, 16, 17, 70, 121, 513, 1030):
        x, rows = at_a_cliff(np.zeros(length)), at_a_cliff(np.zeros((3, length)))
        fastact.categorical(rows, rng=0, top_k=9, top_p=0.9)
        fastact.logmatmulexp(rows, x)
        fastact.logcumsumexp(rows, out=rows)
        for ids in (np.zeros(length, int), np.arange(length) // 3, np.arange(length) % 2):
            fastact.segment_softmax(x, at_a_cliff(ids), out=x)

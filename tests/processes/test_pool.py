"""The thread pool, through forks, rival callers, signals, limits and exit."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import fastact

from .process import Work, allow_only, alone, linux, python, thread_count

pytestmark = pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="counts threads")


def check_in_fork(work):
    """The child gets right answers, from workers of its own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's, about forking with threads.
        child = os.fork()
    if not child:
        signal.alarm(60)
        try:
            work.check()
            os._exit(0 if thread_count() == 3 else 2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@alone
def test_workers_start_on_first_need():
    fastact.set_num_threads(3)
    fastact.sigmoid(np.ones(1000))
    assert thread_count() == 1
    Work().check()
    assert thread_count() == 3


@linux
@alone
def test_fork_after_and_during_threaded_work():
    fastact.set_num_threads(3)
    work, stop = Work(), threading.Event()
    work.check()
    check_in_fork(work)

    def keep_the_pool_busy():
        out = np.empty_like(work.x)
        while not stop.is_set():
            fastact.softmax(work.x, out=out)
        return out

    with ThreadPoolExecutor() as threads:
        busy = threads.submit(keep_the_pool_busy)
        try:
            for _ in range(10):
                check_in_fork(work)
        finally:
            stop.set()
    np.testing.assert_allclose(busy.result(), work.wanted[fastact.softmax], rtol=1e-14)


@alone
def test_spawn():
    work = Work()
    work.check()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for function, wanted in work.wanted.items():
            np.testing.assert_allclose(pool.submit(function, work.x).result(), wanted, rtol=1e-14)


@alone
def test_eight_callers_while_the_thread_count_changes():
    work, stop = Work(), threading.Event()

    def change():
        changes = 0
        while not stop.wait(0.0005):
            changes += 1
            fastact.set_num_threads(1 + changes % 7)
        return changes

    with ThreadPoolExecutor(9) as threads:
        changer = threads.submit(change)
        try:
            list(threads.map(lambda _: work.check(), range(80)))
        finally:
            stop.set()
    assert changer.result() > 0


@linux
@alone
def test_a_thread_that_cannot_be_created():
    fastact.set_num_threads(3)
    work = Work()
    outs = {function: np.zeros_like(work.x) for function in work.wanted}
    allow_only(1 << 20)  # Less than a stack.
    for function, out in outs.items():
        function(work.x, out=out)
    allow_only(None)
    assert thread_count() == 1
    for function, out in outs.items():
        np.testing.assert_allclose(out, work.wanted[function], rtol=1e-14)
    work.check()
    assert thread_count() == 3


def interrupt():
    """On Windows, kill() would end the process."""
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


@alone
def test_ctrl_c_arrives_between_calls_and_leaves_the_pool_whole():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    fastact.set_num_threads(3)
    work = Work()
    work.check()
    for function, wanted in [*work.wanted.items()] * 3:
        out = function(work.x)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, interrupt).start()
            while True:
                function(work.x, out=out)
        np.testing.assert_allclose(out, wanted, rtol=1e-14)
    work.check()


@pytest.mark.parametrize("ending", ["", "in_background()"], ids=["idle", "at work"])
def test_exit_with_workers_alive(ending):
    code = f"""
import sys, threading, numpy as np, fastact
from processes.process import thread_count
x, started = np.ones((1000, 1000)), threading.Event()
def forever():
    while True:
        fastact.softmax(x), fastact.sigmoid(x), started.set()
def in_background():
    threading.Thread(target=forever, daemon=True).start(), started.wait()
fastact.sigmoid(x)
assert thread_count() == 3
{ending}
sys.exit(7)
"""
    assert python(code, status=7, FASTACT_NUM_THREADS=3) == ""

"""Running a test in a process of its own, where it may fork, set limits or die."""

import ctypes
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastact

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or calls glibc")
windows = pytest.mark.skipif(sys.platform != "win32", reason="asks Windows")


def start(code, **variables):
    """Start Python with warnings as errors, and with none of the user's settings for fastact."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("FASTACT_", "OMP_"))}
    paths = [Path(fastact.__file__).parents[1], Path(__file__).parents[1]]
    defaults = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-W", "error", "-c", code],
        env=inherited | defaults | {name: str(value) for name, value in variables.items()},
        cwd=os.sep,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    """Return what it printed: on stdout if it is to succeed, else on stderr. A hang fails."""
    with process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == status, errors
    assert status or not errors, errors
    return errors if status else output


def python(code, status=0, **variables):
    return finish(start(code, **variables), status)


def alone(test):
    """Run the test's body in a new process. Its arguments must be literals."""

    @functools.wraps(test)
    def launch(**arguments):
        code = f"from {test.__module__} import {test.__name__} as test\n"
        assert python(f"{code}test.__wrapped__(**{arguments!r}); print('done')") == "done\n"

    return launch


def thread_count():
    if sys.platform != "win32":
        return len(os.listdir("/proc/self/task")) - int(os.environ.get("EMULATOR_THREADS", 0))
    # A THREADENTRY32 starts with its size, and its fourth word is the process.
    kernel, entry, count = ctypes.WinDLL("kernel32"), (ctypes.c_uint32 * 7)(28), 0
    threads = kernel.CreateToolhelp32Snapshot(4, 0)
    while kernel.Thread32Next(threads, entry):
        count += entry[3] == os.getpid()
    kernel.CloseHandle(threads)
    return count


def memory(kind):
    """Bytes of "VmSize" or "VmRSS"."""
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) << 10 for line in file if line.startswith(kind))


def allow_only(more_bytes):
    """Let the address space grow by this much, or without limit for None."""
    import resource

    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    soft = hard if more_bytes is None else memory("VmSize") + more_bytes
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


class Work:
    """Calls that are large enough for the pool, with NumPy's answers to them."""

    def __init__(self):
        self.x = np.random.default_rng(0).normal(size=(512, 1000))
        exponentials = np.exp(self.x)
        self.wanted = {
            fastact.sigmoid: exponentials / (1 + exponentials),
            fastact.softmax: exponentials / exponentials.sum(-1, keepdims=True),
        }

    def check(self):
        for function, wanted in self.wanted.items():
            assert np.abs(function(self.x) / wanted - 1).max() < 1e-14

"""Time per call."""

import contextlib
import functools
import importlib
import os

import numpy as np

import fastact
from fastact._bench.peers import loss_problems, norm_problems
from fastact._bench.peers.irregular_problems import CASES
from fastact._bench.peers.problem import (
    EVERY_FUNCTION,
    FLOATS,
    HALVES,
    ROW_FUNCTIONS,
    Problem,
    ordinary,
    ordinary_problem,
)

importlib.import_module("ml_dtypes")  # It teaches NumPy the name "bfloat16".

_IN_CACHE = 65_536
# asv calls `setup` before every sample, and drawing the values takes longer than the sample.
_problem = functools.lru_cache(1)(ordinary_problem)


class _Timed:
    """asv passes over a class whose name starts with an underscore."""

    # With fewer samples asv's significance test lets even a large slowdown pass.
    rounds, repeat = 2, 10
    sample_time, warmup_time = 0.001, 0.003

    def prepare(self, problem: Problem, backend: str = "auto", threads: int = 1) -> None:
        fastact.set_num_threads(threads)
        self.pin = contextlib.ExitStack()
        self.pin.enter_context(fastact.use_backend(backend))
        self.call = problem.call()
        # Numba compiles here. Freeing a result also stops glibc mapping fresh pages for the next.
        self.call()

    def teardown(self, *parameters: object) -> None:
        self.pin.close()

    def time_call(self, *parameters: object) -> None:
        self.call()


class Forward(_Timed):
    param_names = ("function", "dtype")
    params = (list(EVERY_FUNCTION), [*FLOATS, *HALVES])

    def setup(self, function: str, dtype: str) -> None:
        self.prepare(_problem(function, _IN_CACHE, dtype))


class Backward(Forward):
    params = (list(EVERY_FUNCTION), list(FLOATS))

    def setup(self, function: str, dtype: str) -> None:
        super().setup(f"{function}_backward", dtype)


class Backends(_Timed):
    param_names = ("function", "dtype", "size", "backend")
    params = (
        ["relu", "sigmoid", "softmax"],
        list(FLOATS),
        [16, _IN_CACHE, 1 << 20],
        ["auto", *fastact.available_backends()],
    )

    def setup(self, function: str, dtype: str, size: int, backend: str) -> None:
        self.prepare(_problem(function, size, dtype), backend)


class Rows(_Timed):
    param_names = ("function", "dtype", "shape", "axis")
    params = (list(ROW_FUNCTIONS), list(FLOATS), [(6000, 10), (256, 256), (2, 50_257)], [0, 1])

    def setup(self, function: str, dtype: str, shape: tuple[int, int], axis: int) -> None:
        self.prepare(Problem(function, (ordinary(shape, dtype),), {"axis": axis}))


class Attention(_Timed):
    param_names = ("dtype",)
    params = (list(FLOATS),)

    def setup(self, dtype: str) -> None:
        options = {"where": np.tri(128, dtype=bool), "temperature": 8.0}
        self.prepare(Problem("softmax", (ordinary((8, 128, 128), dtype),), options))


class Threads(_Timed):
    param_names = ("function", "threads")
    params = (["gelu", "softmax"], [1, 2])

    def setup(self, function: str, threads: int) -> None:
        if threads > (os.cpu_count() or 1):
            raise NotImplementedError  # asv's way to skip.
        self.prepare(_problem(function, 1 << 21, "float32"), threads=threads)


class Irregular(_Timed):
    param_names = ("case", "dtype")
    params = (list(CASES), list(FLOATS))

    def setup(self, case: str, dtype: str) -> None:
        self.prepare(CASES[case][0](dtype))


class Losses(_Timed):
    param_names = ("case", "dtype")
    params = (list(loss_problems.CASES), list(FLOATS))

    def setup(self, case: str, dtype: str) -> None:
        self.prepare(loss_problems.CASES[case][0](dtype))


class Norms(_Timed):
    param_names = ("case", "dtype")
    params = (list(norm_problems.CASES), list(FLOATS))

    def setup(self, case: str, dtype: str) -> None:
        self.prepare(norm_problems.CASES[case][0](dtype))

"""`make bench-windows`: the Windows wheel under Wine, beside the Linux build on the same CPU.

The two take turns, each in processes of its own, and the best time of each counts.
"""

import functools
import json
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

import fastact

PYTHONS = [Path(sys.executable), Path(__file__).parents[1] / "tests/cross/wine-python"]
TURNS = 3
#: Rows of 1,024 entries: in cache, and enough for two threads.
SMALL, LARGE = 64, 4096
MOST_TIME, LEAST_GAIN = 1.2, 1.7
CASES = [(name, dtype) for name in ("sigmoid", "softmax") for dtype in ("float32", "float64")]


def seconds(name: str, dtype: str, rows: int, threads: int) -> float:
    x = np.random.default_rng(0).normal(size=(rows, 1024)).astype(dtype)
    call = functools.partial(getattr(fastact, name), x, out=np.empty_like(x))
    fastact.set_num_threads(threads)
    return min(timeit.repeat(call, number=1, repeat=200))


def measure() -> list[list[float]]:
    assert fastact.available_backends()[0].startswith("c-")
    settings = (SMALL, 1), (LARGE, 1), (LARGE, 2)
    return [[seconds(*case, *setting) for setting in settings] for case in CASES]


def compare() -> None:
    turns = [
        [json.loads(subprocess.check_output([python, __file__, "-"])) for python in PYTHONS]
        for _ in range(TURNS)
    ]
    linux, wine = np.min(turns, axis=0)
    print(
        f"Wine's time over Linux's (at most {MOST_TIME}); two threads' gain ({LEAST_GAIN} or more)"
    )
    print(f"{'':16}{SMALL:>5} rows{LARGE:>5} rows  gain, Wine  gain, Linux")
    for case, here, there in zip(CASES, linux, wine, strict=True):
        (small, large, _), gain = there / here, there[1] / there[2]
        verdict = "met" if max(small, large) <= MOST_TIME and gain >= LEAST_GAIN else "missed"
        figures = f"{small:10.2f}{large:10.2f}{gain:12.2f}{here[1] / here[2]:13.2f}"
        print(f"{' '.join(case):16}{figures}  {verdict}")


if __name__ == "__main__":
    print(json.dumps(measure())) if sys.argv[1:] else compare()

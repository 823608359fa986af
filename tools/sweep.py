"""Prove the error bounds of every function of one input, and of its derivative.

Checks all 2^32 float32 inputs and 10^8 float64 inputs, on every backend, and rewrites the
table in docs/accuracy.md and the worst inputs in tests/accuracy/sweep.json. Each result is
saved as it comes, so an interrupted sweep goes on with --start. The exit status is 1 if a
bound is broken, a monotone function decreases or the backends differ.
"""

import argparse
import sys
import time

from sweeping import report
from sweeping.check import NAMES, sweep
from sweeping.inputs import Runs, float32_runs, float64_runs

import fastact
from fastact._bench.reference import measurable

FLOAT64_INPUTS = 10**8
#: Odd, so that the runs it picks fall all over each binade.
QUICK_STRIDE = 61
#: Roughly what a float32 sweep costs beside a float64 one, for the time estimate.
_COST = {"float32": 4, "float64": 1}


class Progress:
    """One line on stderr, with the share done and the time left."""

    def __init__(self, total: float) -> None:
        self.total, self.finished = total, 0.0
        self.label, self.cost = "", 0.0
        self.began = self.shown = time.monotonic()
        self.terminal = sys.stderr.isatty()

    def begin(self, label: str, cost: float) -> None:
        self.finished += self.cost
        self.label, self.cost = label, cost

    def __call__(self, done: float) -> None:
        now = time.monotonic()
        if now - self.shown < (0.5 if self.terminal else 30):
            return
        self.shown = now
        share = (self.finished + done * self.cost) / self.total
        minutes, seconds = divmod(round((now - self.began) * (1 - share) / share), 60)
        line = f"{share:4.0%}, about {minutes}:{seconds:02} left: {self.label}"
        print(line.ljust(60), end="\r" if self.terminal else "\n", file=sys.stderr, flush=True)


def runs_for(name: str, dtype: str, stride: int) -> Runs:
    if dtype == "float32":
        return float32_runs().take(slice(0, None, stride))
    return float64_runs(name, FLOAT64_INPUTS // stride)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as gelu or gelu_grad")
    parser.add_argument("--start", choices=NAMES, metavar="NAME", help="skip those before NAME")
    parser.add_argument("--dtype", choices=list(_COST), help="only this one")
    parser.add_argument(
        "--quick", action="store_true", help=f"check 1/{QUICK_STRIDE} of the inputs; write nothing"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    remaining = NAMES[NAMES.index(arguments.start or NAMES[0]) :]
    names = [name for name in remaining if name in (arguments.names or NAMES)]
    dtypes = [arguments.dtype] if arguments.dtype else list(_COST)
    if "float64" in dtypes and not measurable("float64"):
        sys.exit("long double is no wider than float64 here; pass --dtype float32")

    fastact.set_num_threads(1)
    backends = list(fastact.available_backends())
    progress = Progress(len(names) * sum(_COST[dtype] for dtype in dtypes))
    failed = []
    for name in names:
        for dtype in dtypes:
            progress.begin(f"{name} {dtype}", _COST[dtype])
            runs = runs_for(name, dtype, QUICK_STRIDE if arguments.quick else 1)
            result = sweep(name, runs, backends, progress)
            if not arguments.quick:
                report.record(result)
            if not result.passed:
                failed.append(f"{name} {dtype}")
            print(report.describe(result), flush=True)
    print(f"FAILED: {', '.join(failed)}" if failed else "All within bounds, with the same bits.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

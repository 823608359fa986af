"""What a new process pays before its first result."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from fastact._bench.peers.tables import Table, figure

from ..findings import Finding, bound
from ..track import Track

_STEPS = {
    "`import numpy`": "import numpy as np",
    "`import fastact`": "import fastact",
    "first `sigmoid`": "fastact.sigmoid(np.ones(1000))",
    "first `softmax`": "fastact.softmax(np.ones(1000))",
    "first call of a user's activation": "fastact.activation("
    "lambda x: x * fastact.tanh(fastact.softplus(x)))(np.ones(1000))",
}


def _milliseconds(cache: str, prelude: str = "") -> list[float]:
    timed = (f"t = clock(); {step}; print((clock() - t) * 1e3)" for step in _STEPS.values())
    script = "\n".join([prelude, "from time import perf_counter as clock", *timed])
    # An installed package has its bytecode cached.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "XDG_CACHE_HOME": cache}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment)
    return list(map(float, output.split()))


def startup(track: Track) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as caches:
        runs = [_milliseconds(os.path.join(caches, str(k))) for k in range(4)]
    best = dict(zip(_STEPS, map(min, *runs), strict=True))
    yield Table("In this order", ["", "ms"], [[step, figure(ms)] for step, ms in best.items()])
    for step, goal in ("`import fastact`", 30), ("first call of a user's activation", 1000):
        yield from bound(f"In a new process, {step} takes", {"": best[step]}, "≤", goal, " ms")


def without_c(track: Track) -> Iterator[Finding]:
    prelude = "import sys; sys.modules['fastact._fastact_core'] = None"
    with tempfile.TemporaryDirectory() as cache:
        first, *others = [_milliseconds(cache, prelude) for _ in range(4)]
    later = dict(zip(_STEPS, map(min, *others), strict=True))
    rows = [[step, figure(ms), figure(later[step])] for step, ms in zip(_STEPS, first, strict=True)]
    yield Table("Without the C extension, ms", ["", "First process", "Later ones"], rows)
    calls = {step: ms for step, ms in later.items() if "first" in step}
    yield from bound("Without C, a first call in a later process takes", calls, "≤", 500, " ms")

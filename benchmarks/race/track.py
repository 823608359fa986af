"""What a section runs with: the user's filters, fresh sizes, the peers and the clock."""

import functools
import importlib
import math
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np

import fastact
from fastact._bench.peers import Peer, installed_peers
from fastact._bench.peers.contest import contest, entries_for
from fastact._bench.peers.problem import ELEMENTWISE, EVERY_FUNCTION, FLOATS, Problem
from fastact._bench.peers.timing import Entry
from fastact._catalogue import FUNCTIONS

from .findings import Result

#: The size that the targets name.
USUAL = 65_536
#: The contestant from `--baseline`.
BASELINE = "baseline"

#: Those with a product, a quotient or a root, and nothing dearer.
_ALGEBRAIC = ("hard_swish", "softsign", "squareplus", "sparse_plus", "squared_relu", "reglu")
PIECEWISE_LINEAR = [
    name for name in ELEMENTWISE if FUNCTIONS[name].family == "piecewise" and name not in _ALGEBRAIC
]
#: Those with an exponential or a logarithm.
TRANSCENDENTAL = [name for name in EVERY_FUNCTION if name not in (*PIECEWISE_LINEAR, *_ALGEBRAIC)]


def _unload() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "fastact"]
    return {name: sys.modules.pop(name) for name in names}


@dataclass
class Track:
    seed: int
    only: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    cases: Sequence[str] = ()
    peer_names: Sequence[str] = ()
    #: Seconds for each contestant in each contest.
    budget: float = 0.012
    #: The most bytes in one array.
    largest: int = 10**9
    #: A built checkout of another commit, to time in the same process.
    baseline_path: Path | None = None
    #: Every contest so far.
    results: list[Result] = field(default_factory=list)

    @functools.cached_property
    def peers(self) -> dict[str, Peer]:
        return installed_peers(*self.peer_names)

    @functools.cached_property
    def baseline(self) -> ModuleType | None:
        """That checkout's package. It is imported while this one is out of the way."""
        if not self.baseline_path:
            return None
        own = _unload()
        try:
            with patch.object(sys, "path", [str(self.baseline_path), *sys.path]):
                package = importlib.import_module("fastact")
        finally:
            _unload()
            sys.modules.update(own)
        if not Path(package.__path__[0]).samefile(self.baseline_path / "fastact"):
            raise RuntimeError(f"{self.baseline_path} holds no fastact")
        if package.available_backends() != fastact.available_backends():
            raise RuntimeError(f"build the C extension in {self.baseline_path} first")
        package.set_num_threads(fastact.get_num_threads())
        return package

    def pairs(
        self, functions: Iterable[str], dtypes: Iterable[str] = FLOATS
    ) -> Iterator[tuple[str, str]]:
        """Yield each (function, dtype) that the filters let through."""
        wanted = [f for f in functions if not self.only or f.partition("_backward")[0] in self.only]
        for dtype in dtypes:
            if not self.dtypes or dtype in self.dtypes:
                yield from ((name, dtype) for name in wanted)

    def wants(self, case: str) -> bool:
        return not self.cases or any(word in case for word in self.cases)

    def draw(self, low: float, high: float, *key: str) -> int:
        """Return a log-uniform size. It depends on the seed and the key, not on the filters."""
        draw = random.Random(repr((self.seed, low, high, key))).uniform
        return round(math.exp(draw(math.log(low), math.log(high))))

    def in_cache(self, *key: str) -> int:
        return self.draw(USUAL / 2, USUAL * 2, *key)

    def fitting(self, size: int, dtype: str) -> int:
        """Return the size, or the largest that the user allows."""
        return min(size, int(self.largest) // np.dtype(dtype).itemsize)

    def run(
        self,
        problem: Problem,
        case: str = "",
        entries: Sequence[Entry] | None = None,
        yardsticks: Sequence[Entry] = (),
    ) -> Result:
        """Hold a contest: by default, of the public function and every peer."""
        entries = entries_for(problem, self.peers) if entries is None else entries
        outcome = contest(problem, entries, self.budget, yardsticks)
        self.results.append(Result(problem.name, problem.x.dtype.name, case, outcome))
        return self.results[-1]


def has_avx512() -> bool:
    """Some targets are higher there."""
    return "c-avx512" in fastact.available_backends()


def copy_of(problem: Problem) -> Entry:
    """Return the yardstick of memory speed: a copy of the input in its own order."""
    return Entry("copy", functools.partial(problem.x.copy, "K"))

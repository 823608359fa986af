"""Run one kernel over many inputs, and keep the worst of what it does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

import fastact
from fastact._bench.reference import Array, Target, target, ulp_bound, ulp_of, ulps
from fastact._catalogue import KERNELS
from sweeping import estimate
from sweeping.inputs import Runs

#: Every function of one input, and its derivative.
NAMES = [
    name
    for name, kernel in KERNELS.items()
    if kernel.function.has_grad and "grad" not in kernel.data
]
#: These never decrease, so one wrong-way step fails the sweep.
MONOTONE = ("sigmoid", "logit")
#: c-portable may have no fma instruction, so it is compared on one run in this many.
PORTABLE_STRIDE = 257

_CACHED_ELEMENTS = 2**16
_BATCH_ELEMENTS = 2**22


@dataclass
class Result:
    """What a sweep found. Errors and steps are in ULP."""

    name: str
    dtype: str
    inputs: int = 0
    error: float = -1.0
    worst_input: float = 0.0
    least: float = np.inf
    greatest: float = -np.inf
    wrong_steps: int = 0
    largest_wrong_step: float = 0.0
    #: For each backend, the results whose bits differ from those of the first.
    differences: dict[str, int] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        ordered = self.name not in MONOTONE or not self.wrong_steps
        return ordered and self.error <= ulp_bound(self.name) and not any(self.differences.values())


def parameters_of(name: str) -> list[float]:
    return [p.usual for p in KERNELS[name].parameters]


def count_differences(a: Array, b: Array) -> int:
    """Count unequal bit patterns, with all NaNs equal."""
    differ = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
    return int(np.count_nonzero(differ & ~(np.isnan(a) & np.isnan(b)))) if differ.any() else 0


def _pieces(runs: Runs, elements: int) -> Iterator[tuple[int, Runs]]:
    step = max(1, elements // runs.length)
    for first in range(0, runs.starts.size, step):
        yield first, runs.take(slice(first, first + step))


class _Sweep:
    def __init__(self, kernel: Callable[..., Array], result: Result) -> None:
        self.kernel, self.result = kernel, result
        self.dtype = np.dtype(result.dtype)
        self.parameters = [np.array(p, self.dtype) for p in parameters_of(result.name)]
        self.first = next(iter(result.differences))

    def call(self, x: Array, backend: str) -> Array:
        with fastact.use_backend(backend):
            return self.kernel(x, *self.parameters)

    def compare(self, x: Array, backends: list[str]) -> Array:
        got = self.call(x, self.first)
        for backend in backends:
            self.result.differences[backend] += count_differences(got, self.call(x, backend))
        return got

    def measure(self, runs: Runs) -> tuple[Array, Target]:
        """Check every element against the reference itself."""
        x = runs.values()
        got, wanted = self.call(x, self.first), target(self.result.name, x, *self.parameters)
        errors = ulps(got, wanted)
        if errors.max() > self.result.error:
            self.result.error = float(errors.max())
            self.result.worst_input = float(x.flat[errors.argmax()])
        return got, wanted

    def note_range(self, got: Array) -> None:
        least = got.min()
        if np.isnan(least):  # Not np.fmin: a signalling NaN makes it forget what came before.
            got = got[~np.isnan(got)]
            least = got.min(initial=np.inf)
        self.result.least = min(self.result.least, float(least))
        self.result.greatest = float(got.max(initial=self.result.greatest))

    def direction(self, runs: Runs, seen: Array) -> Array:
        """How the function moves along each run. A monotone one is not excused where level."""
        if self.result.name not in MONOTONE:
            return seen
        return np.where(np.signbit(runs.values(np.array([0]))), -1, 1).astype(seen.dtype)

    def note_steps(self, count: int, sizes: Array) -> None:
        self.result.wrong_steps += count
        self.result.largest_wrong_step = float(sizes.max(initial=self.result.largest_wrong_step))

    def batch(self, runs: Runs, others: list[str]) -> None:
        result = self.result
        nodes = runs.values(estimate.NODES * (runs.length - 1))
        fits = estimate.fit(target(result.name, nodes, *self.parameters), self.dtype)
        fits = fits._replace(direction=self.direction(runs, fits.direction[:, None])[:, 0])
        along = np.linspace(0, 1, runs.length)
        found = np.zeros((runs.starts.size, 3))
        for first, piece in _pieces(runs, _CACHED_ELEMENTS):
            got = self.compare(piece.values(), others)
            estimate.inspect(got, first, fits, along, found)
            self.note_range(got)
        self.note_steps(int(found[fits.trusted, 1].sum()), found[fits.trusted, 2])

        for _, piece in _pieces(runs.take(~fits.trusted), _CACHED_ELEMENTS):
            got, wanted = self.measure(piece)
            steps = np.diff(got) / ulp_of(wanted.scale[:, 1:], self.dtype)
            wrong = steps * self.direction(piece, np.sign(np.diff(wanted.value))) < 0
            self.note_steps(int(wrong.sum()), np.abs(steps[wrong]))

        # An estimate only nominates: the error that is reported comes from the reference.
        ceiling = np.where(np.isnan(found[:, 0]), np.inf, found[:, 0]) + 2 * fits.residual
        order = np.argsort(-ceiling)
        order = order[fits.trusted[order]]
        for first, piece in _pieces(runs.take(order), runs.length * 4):
            if ceiling[order[first]] <= result.error + 0.001:
                break
            self.measure(piece)


def sweep(
    name: str,
    runs: Runs,
    backends: list[str],
    progress: Callable[[float], None] = lambda done: None,
    kernel: Callable[..., Array] | None = None,
) -> Result:
    """Measure the first backend against the reference, and the others against the first."""
    dtype = f"float{8 * runs.starts.itemsize}"
    result = Result(name, dtype, runs.starts.size * (runs.length - 1))
    result.differences = dict.fromkeys(backends, 0)
    job = _Sweep(kernel or getattr(fastact.ufuncs, name), result)
    others = [backend for backend in backends[1:] if backend != "c-portable"]
    with np.errstate(all="ignore"):
        for first, piece in _pieces(runs, _BATCH_ELEMENTS):
            job.batch(piece, others)
            progress((first + piece.starts.size) / runs.starts.size)
        if "c-portable" in backends[1:]:
            for _, piece in _pieces(runs.take(slice(0, None, PORTABLE_STRIDE)), _BATCH_ELEMENTS):
                job.compare(piece.values(), ["c-portable"])
    return result

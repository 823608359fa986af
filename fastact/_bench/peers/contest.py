"""One problem's contest: each contestant's time, its error, and whether the answers agree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._catalogue import KERNELS
from .. import reference
from ..reference import Array, Target
from . import PEER_NAMES, Peer
from .problem import ROW_FUNCTIONS, Problem
from .timing import Entry, best_seconds

OURS = "fastact"
#: Errors are measured on this many elements, or on whole rows that hold about as many.
SAMPLE = 4096
#: A longer row would take the reference too long.
_LONGEST_ROW = 1 << 18


@dataclass
class Outcome:
    """By contestant: the seconds of its fastest form, and that form's largest error in ULP."""

    size: int
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    #: Those whose answer is far from the first contestant's.
    disagree: set[str] = field(default_factory=set)

    @property
    def lead(self) -> float:
        """How many times as fast as the fastest peer fastact is, or NaN if there was none."""
        peers = [self.seconds[name] for name in PEER_NAMES if name in self.seconds]
        return min(peers, default=math.nan) / self.seconds[OURS]


def as_array(result: Any) -> Array:
    """Return any library's result, or the first of several, as a NumPy array."""
    if isinstance(result, tuple | list):
        result = result[0]
    if str(getattr(result, "dtype", "")) == "torch.bfloat16":
        return np.asarray(result.float()).astype("bfloat16")
    return np.asarray(result)


def _spread(array: Array, count: int = SAMPLE) -> tuple[Any, ...]:
    """Return an index of `count` places, the first and the last among them."""
    places = np.linspace(0, array.size - 1, min(count, array.size)).astype(np.intp)
    return np.unravel_index(places, array.shape)


def _sampling(problem: Problem) -> tuple[Callable[[Array], Array], Target | None]:
    """Return how to take a sample of a result, and its exact value if there is a reference."""
    name, x, options = problem.name, problem.x, problem.options

    def elements(array: Array) -> Array:
        return np.asarray(np.atleast_1d(array)[_spread(np.atleast_1d(array))])

    if name in KERNELS:
        target = reference.target(name, *map(elements, np.broadcast_arrays(*problem.operands)))
        pair = KERNELS[name].outputs == 2
        return elements, Target(target.value[0], target.scale[0]) if pair else target
    if name not in ROW_FUNCTIONS or x.shape[problem.axis] > _LONGEST_ROW:
        return elements, None
    index = _spread(np.moveaxis(x, problem.axis, -1)[..., 0], 1 + SAMPLE // x.shape[problem.axis])

    def rows(array: Any) -> Array:
        return np.asarray(np.moveaxis(np.broadcast_to(array, x.shape), problem.axis, -1)[index])

    z = rows(x) + rows(options["bias"]) if "bias" in options else rows(x)
    z[~rows(options.get("where", True))] = -np.inf
    target = reference.target(name, z, options.get("temperature", 1.0))
    return (lambda result: result[index]) if name == "logsumexp" else rows, target


def _agree(got: Array, wanted: Array) -> bool:
    """Tell whether two samples are of the same function. How well is the error's business."""
    tolerance = 0.05 if got.itemsize == 2 else 1e-3
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3 / got.size)
    return np.allclose(got, wanted, rtol=0, atol=tolerance * largest, equal_nan=True)


def entries_for(problem: Problem, peers: dict[str, Peer]) -> list[Entry]:
    """Return fastact's public function, and then every form that each peer has."""
    forms = [Entry(name, call) for name, peer in peers.items() for call in peer(problem)]
    return [Entry(OURS, problem.call()), *forms]


def contest(
    problem: Problem, entries: Sequence[Entry], budget: float, yardsticks: Sequence[Entry] = ()
) -> Outcome:
    """Time and check the entries. Yardsticks, such as a copy, are timed with them unchecked."""
    take, target = _sampling(problem)
    samples: list[Array] = []

    def keep(index: int, result: Any) -> None:
        if index < len(entries):
            samples.append(take(as_array(result)))

    outcome, everyone = Outcome(problem.x.size), [*entries, *yardsticks]
    with np.errstate(all="ignore"):
        times = best_seconds(everyone, budget, keep)
    for index in np.argsort(times):
        name = everyone[index].name
        if name in outcome.seconds:
            continue
        outcome.seconds[name] = times[index]
        if index < len(entries):
            if target:
                outcome.errors[name] = float(reference.ulps(samples[index], target).max())
            if not _agree(samples[index], samples[0]):
                outcome.disagree.add(name)
    return outcome

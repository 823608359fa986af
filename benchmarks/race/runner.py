"""Running a section in a process of its own, since thread pools and heaps cannot be reset."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import fastact
from fastact._peers import level_the_field
from fastact._peers.contest import OURS
from fastact._reference import ulp_bound

from .findings import Finding, Result, Target
from .sections import SECTIONS
from .track import Track


def _checks(results: list[Result]) -> Iterator[Target]:
    """Yield a missed target if any answer was wrong."""
    odd = [f"{name} on {r.label}" for r in results for name in sorted(r.outcome.disagree)]
    if odd:
        yield Target("The answers agree", "all", "not " + "; ".join(odd), False)
    loose = [r.label for r in results if r.outcome.errors.get(OURS, 0) > ulp_bound(r.function)]
    if loose:
        yield Target("fastact is within its error bounds", "all", "not " + "; ".join(loose), False)


def _run_here(name: str, track: Track, threads: int) -> list[Finding]:
    level_the_field(threads)
    return [*SECTIONS[name].run(track), *_checks(track.results)]


def run_section(name: str, track: Track, threads: int) -> list[Finding]:
    """Run a section on `threads`, or on all the threads if it is about them."""
    threads = fastact.get_num_threads() if SECTIONS[name].all_threads else threads
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_here, name, track, threads).result()

"""Running a section in a process of its own, since thread pools and heaps cannot be reset."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import fastact
from fastact._bench.peers import PEER_NAMES, level_the_field
from fastact._bench.peers.contest import OURS
from fastact._bench.peers.problem import HALVES
from fastact._bench.reference import ulp_bound

from .findings import Finding, Result, Target
from .sections import SECTIONS
from .track import Track


def _within_bound(result: Result) -> bool:
    bound = 1 if result.dtype in HALVES else ulp_bound(result.function)
    return not result.outcome.errors.get(OURS, 0) > bound


def _outvoted(result: Result) -> bool:
    """Tell whether two of fastact's routes disagree, or every peer disagrees with fastact."""
    peers, odd = set(result.outcome.seconds) & set(PEER_NAMES), result.outcome.disagree
    return bool(odd) and not odd < peers


def _checks(results: list[Result]) -> Iterator[Target]:
    """Yield a missed target for each kind of wrong answer. A stray peer is marked in its cell."""
    if odd := [result.label for result in results if _outvoted(result)]:
        yield Target("The answers agree", "all", "not " + "; ".join(odd), False)
    if loose := [result.label for result in results if not _within_bound(result)]:
        yield Target("fastact is within its error bounds", "all", "not " + "; ".join(loose), False)


def _run_here(name: str, track: Track, threads: int) -> list[Finding]:
    level_the_field(threads)
    return [*SECTIONS[name].run(track), *_checks(track.results)]


def run_section(name: str, track: Track, threads: int) -> list[Finding]:
    """Run a section on `threads`, or on all the threads if it is about them."""
    section = SECTIONS[name]
    threads = fastact.get_num_threads() if section.all_threads else threads
    with (
        tempfile.TemporaryDirectory() as no_tuning,
        patch.dict(os.environ, section.environment, XDG_CACHE_HOME=no_tuning),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(_run_here, name, track, threads).result()

"""The norms and their backward passes."""

from collections.abc import Iterator

from fastact._bench.peers.norm_problems import CASES

from ..findings import Finding
from ..track import Track
from .irregular import race_cases


def functions(track: Track) -> Iterator[Finding]:
    from fastact._bench.peers.norm_forms import FORMS

    return race_cases(track, "Norms", CASES, FORMS)

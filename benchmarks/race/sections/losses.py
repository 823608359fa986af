"""The cross entropy with its options, the entropy and logmeanexp."""

from collections.abc import Iterator

from fastact._bench.peers.loss_problems import CASES

from ..findings import Finding
from ..track import Track
from .irregular import race_cases


def functions(track: Track) -> Iterator[Finding]:
    from fastact._bench.peers.loss_forms import FORMS

    return race_cases(track, "Losses with weights and smoothing, and entropies", CASES, FORMS)

"""The sections of the race, in the order in which they run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..findings import Finding
from ..track import Track
from . import elementwise, rows


class Section(NamedTuple):
    run: Callable[[Track], Iterator[Finding]]
    all_threads: bool = False


SECTIONS = {
    "elementwise": Section(elementwise.usual_size),
    "fresh": Section(elementwise.fresh_sizes),
    "rows": Section(rows.in_cache),
    "large-rows": Section(rows.beyond_cache),
}

"""The sections of the race, in the order in which they run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..findings import Finding
from ..track import Track
from . import (
    applications,
    backends,
    calls,
    elementwise,
    inputs,
    interfaces,
    irregular,
    jitted_rows,
    log_arithmetic,
    losses,
    norms,
    row_costs,
    rows,
    sizes,
    smooth,
    startup,
    threads,
    training,
)


class Section(NamedTuple):
    run: Callable[[Track], Iterator[Finding]]
    all_threads: bool = False
    environment: tuple[tuple[str, str], ...] = ()


SECTIONS = {
    "elementwise": Section(elementwise.usual_size),
    "fresh": Section(elementwise.fresh_sizes),
    "smooth": Section(smooth.functions),
    "log-arithmetic": Section(log_arithmetic.in_cache),
    "rows": Section(rows.in_cache),
    "large-rows": Section(rows.beyond_cache),
    "rows-out": Section(rows.into_out),
    "row-options": Section(row_costs.options),
    "row-cliffs": Section(row_costs.cliffs),
    "dask-rows": Section(row_costs.split_rows),
    "numba-rows": Section(row_costs.on_numba),
    "backward": Section(training.backward),
    "half": Section(training.half_precision),
    "values": Section(inputs.values),
    "layouts": Section(inputs.layouts),
    "small": Section(sizes.small_calls),
    "calls": Section(calls.spellings),
    "sizes": Section(sizes.every_size),
    "large": Section(sizes.beyond_cache),
    "growth": Section(sizes.growth),
    "threads": Section(threads.scaling, all_threads=True),
    "all-threads": Section(threads.all_threads, all_threads=True),
    "backends": Section(backends.dispatcher),
    "avx2": Section(backends.avx2, environment=(("ATEN_CPU_CAPABILITY", "avx2"),)),
    "xnnpack": Section(backends.xnnpack),
    "interfaces": Section(interfaces.interfaces),
    "njit-rows": Section(jitted_rows.short_rows),
    "own": Section(applications.own_activation),
    "sinkhorn": Section(applications.sinkhorn),
    "losses": Section(losses.functions),
    "norms": Section(norms.functions),
    "irregular": Section(irregular.functions),
    "models": Section(irregular.models),
    "first-calls": Section(irregular.first_calls),
    "startup": Section(startup.startup),
    "without-c": Section(startup.without_c),
}

"""The memory that a call takes while it runs."""

import re
import tracemalloc
from pathlib import Path

from fastact._bench.peers.problem import Call

_PROCESS = Path("/proc/self")


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())[0])


def extra_bytes(call: Call) -> int:
    """Return the peak of NumPy's allocations or, on Linux, of new resident memory if that is more.

    The first misses what C code allocates, and the second what the heap already holds.
    """
    linux = (_PROCESS / "clear_refs").exists()
    if linux:
        (_PROCESS / "clear_refs").write_text("5")  # Resets the peak.
    before = _resident_peak() if linux else 0
    tracemalloc.start()
    call()
    traced = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return max(traced, _resident_peak() - before if linux else 0)

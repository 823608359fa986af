"""fastact beside other libraries: the same problem put to each, timed and checked.

`python -m fastact` and the race in benchmarks/ share this. `import fastact` does not load it.
"""

import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..._backends.threads import set_num_threads
from .problem import Call, Problem

#: Returns the good ways to solve a problem in one library, on its own array type, or none.
Peer: TypeAlias = Callable[[Problem], list[Call]]

#: Each peer's module here, and the packages that it needs.
_PEERS = {
    "NumPy": ("with_numpy", ()),
    "PyTorch": ("with_torch", ("torch",)),
    "JAX": ("with_jax", ("jax",)),
    "ONNX Runtime": ("with_onnx", ("onnx", "onnxruntime")),
}
PEER_NAMES = tuple(_PEERS)
#: For charts. People with the common forms of colour blindness can tell them apart.
COLOURS = dict(
    zip(("fastact", *_PEERS), ("black", "#0072b2", "#d55e00", "#009e73", "#cc79a7"), strict=True)
)


def installed_peers(*names: str) -> dict[str, Peer]:
    """Import the named peers, or all, that are installed. They take fastact's thread count."""
    return {
        name: importlib.import_module(f".{module}", __name__).forms
        for name, (module, packages) in _PEERS.items()
        if name in (names or _PEERS) and all(map(importlib.util.find_spec, packages))
    }


def level_the_field(threads: int) -> None:
    """Give this process `threads` CPUs and a warm heap. Call it before importing a peer."""
    set_num_threads(threads)
    # XLA has no thread setting: it sizes its pool by this variable, and its tasks by the affinity.
    os.environ["PJRT_NPROC"] = str(threads)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    # Until glibc has seen a large block freed it maps every temporary afresh, and the page faults
    # would count against the libraries that make the most temporaries.
    np.empty(31 << 20, np.uint8)

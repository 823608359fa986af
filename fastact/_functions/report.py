"""What runs here, and why."""

from collections import Counter

from .._backends import NAMES, extension, system, threads
from .._backends.choice import AUTO, available_backends
from .._version import VERSION
from . import tuning


def _choice() -> str:
    if not extension.lib:
        return f"numba, because there is no C extension: {extension.failure}"
    if (pinned := extension.lib.fa_pinned_backend()) != AUTO:
        return f"{NAMES[pinned]}, pinned by use_backend() or FASTACT_BACKEND"
    best = available_backends()[0]
    if best == "c-portable":
        return "c-portable, and numba for large arrays, because this CPU has no vector C code"
    if tuning.winners:
        return f"as tuned, with {best} wherever a Numba kernel won but is not compiled yet"
    return f"{best}, the widest C code that this CPU runs"


def _tuned() -> str:
    wins = Counter(b for dtypes in tuning.winners.values() for row in dtypes.values() for b in row)
    counts = ", ".join(f"{backend} won {count} cases" for backend, count in wins.most_common())
    return f"{counts} ({tuning.cache_file()})" if wins else "none; tune() makes one"


def show_config() -> None:
    """Print the CPU, the backends, which is chosen and why, and the threads.

    Examples
    --------
    >>> fastact.show_config()
    fastact   ...
    backends  ...numba
    chosen    ...
    threads   ...
    """
    default, source = threads.default_threads()
    origin = (
        f"the default is {default}, from {source}"
        if extension.lib
        else "the pool is part of the C core"
    )
    lines = {
        "fastact": VERSION,
        "CPU": system.cpu_name(),
        "backends": ", ".join(available_backends()),
        "chosen": _choice(),
        "tuning": _tuned(),
        "threads": f"{threads.get_num_threads()} ({origin})",
    }
    print("\n".join(f"{label:<9} {text}" for label, text in lines.items()))

"""Progress on stderr, so that stdout holds only results."""

import sys

_WIDTH = 30


def show_progress(done: int, total: int) -> None:
    """Redraw a bar on a terminal. In a log, write a line at each quarter."""
    if sys.stderr.isatty():
        bar = f"[{'#' * (_WIDTH * done // total):<{_WIDTH}}] {done}/{total}"
        print(f"\r{bar if done < total else ' ' * len(bar)}\r", end="", file=sys.stderr, flush=True)
    elif 4 * done // total > 4 * (done - 1) // total:
        print(f"{done}/{total}", file=sys.stderr, flush=True)

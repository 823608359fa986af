"""The public names inside Numba-compiled code."""


def init() -> None:
    """Numba calls this, through an entry point, before its first compilation in a process."""

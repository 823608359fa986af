"""The user's cache folder. Whatever is kept there can be made again, so no failure is an error."""

import contextlib
import os

from .system import user_caches


def cache_path(name: str) -> str:
    return os.path.join(user_caches(), "fastact", name)


def save(path: str, content: bytes) -> None:
    """Write under another name first, so that a reader never sees half a file."""
    if not os.path.isabs(path):  # There is no home.
        return
    # On Windows, tempfile tries name after name for hours in a folder that may not be written.
    draft = f"{path}.{os.urandom(8).hex()}"
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(draft, "xb") as file:
            file.write(content)
        os.replace(draft, path)
    with contextlib.suppress(OSError):
        os.remove(draft)

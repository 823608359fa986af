"""The user's cache folder. Whatever is kept there can be made again, so no failure is an error."""

import contextlib
import os
import sys


def cache_path(name: str) -> str:
    folders = {"win32": "~/AppData/Local", "darwin": "~/Library/Caches"}
    folder = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(folder):  # The XDG specification says to ignore a relative one.
        folder = folders.get(sys.platform, "~/.cache")
    return os.path.join(os.path.expanduser(folder), "fastact", name)


def save(path: str, content: bytes) -> None:
    """Write under another name first, so that a reader never sees half a file."""
    import tempfile

    folder = os.path.dirname(path)
    if not os.path.isabs(folder):  # There is no home.
        return
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as private:
            draft = os.path.join(private, "draft")
            with open(draft, "wb") as file:
                file.write(content)
            os.replace(draft, path)

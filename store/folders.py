"""Folders that only the service's own user can read."""

from contextlib import suppress
from pathlib import Path


def private_folder(folder: Path) -> Path:
    """Make it, with its parents. One that already holds files keeps the mode it was given."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if next(folder.iterdir(), None) is None:
        # A mounted volume may belong to another user.
        with suppress(PermissionError):
            folder.chmod(0o700)
    return folder

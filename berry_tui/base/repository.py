"""Finding the Git repository that a folder lies in."""

import os
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that has a `.git`."""
    return next((above for above in (folder, *folder.parents) if os.path.lexists(f"{above}/.git")), None)

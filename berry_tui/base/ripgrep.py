"""Which files ripgrep looks at, so that a search and an @mention agree."""

import os
from pathlib import Path


def walk_options(folder: Path) -> list[str]:
    """Hidden files too, less what .gitignore lists, with or without a repository."""
    # Results are read by the line, so a name must not hold a line break.
    options = ["--no-config", "--no-messages", "--hidden", "--glob=!.git", "--glob=!*[\r\n]*"]
    # Inside a repository this would bring in the .gitignore files above it, which Git does not read.
    if not any(os.path.lexists(above / ".git") for above in (folder, *folder.parents)):
        options.append("--no-require-git")
    return options

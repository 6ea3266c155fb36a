"""Which files ripgrep looks at, so that a search and an @mention agree."""

from pathlib import Path

from berry_tui.base.repository import repository_of


def walk_options(folder: Path) -> list[str]:
    """Hidden files too, less what .gitignore lists, with or without a repository."""
    # Results are read by the line, so a name must not hold a line break.
    options = ["--no-config", "--no-messages", "--hidden", "--glob=!.git", "--glob=!*[\r\n]*"]
    # Inside a repository this would bring in the .gitignore files above it, which Git does not read.
    if not repository_of(folder):
        options.append("--no-require-git")
    return options

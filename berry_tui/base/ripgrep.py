"""How to run ripgrep, and on which files, so that a search and an @mention agree."""

import codecs
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from berry_tui.base.programs import find_program
from berry_tui.base.repository import repository_of


def ripgrep(folder: Path, environment: Mapping[str, str], *writable: Path) -> list[str]:
    """The start of a command in `folder`: the environment's `rg` or, if it has none, Berry's slower stand-in for it."""
    program = None if _has_marked_rules(folder) else find_program("rg", environment, outside=writable)
    return [program] if program else [sys.executable, "-E", "-P", "-m", "berry_tui.base.ripgrep_stand_in"]


def _has_marked_rules(folder: Path) -> bool:
    """Before version 15, ripgrep misses the first rule of a .gitignore that has a byte order mark. Git does not."""
    root = repository_of(folder) or folder
    for file in (one / ".gitignore" for one in (folder, *folder.parents) if one.is_relative_to(root)):
        with suppress(OSError):
            if file.is_file():
                with file.open("rb") as rules:
                    if rules.read(3) == codecs.BOM_UTF8:
                        return True
    return False


def walk_options(folder: Path) -> list[str]:
    """Options for looking at every file, hidden ones too, but those that .gitignore lists."""
    # Results are read by the line, so a name must not hold a line break.
    options = ["--no-config", "--no-messages", "--hidden", "--glob=!.git", "--glob=!*[\r\n]*"]
    # Inside a repository this would bring in the .gitignore files above it, which Git does not read.
    if not repository_of(folder):
        options.append("--no-require-git")
    return options

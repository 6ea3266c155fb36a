"""AGENTS.md: what the person and the project ask of any agent that works here."""

import os
from collections.abc import Callable
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.text import well_formed

FILE = "AGENTS.md"
MOST_CHARACTERS = 100_000

Report = Callable[[str], None]


def project_folders(folder: Path) -> list[Path]:
    """From the repository's root down to the workspace. Outside a repository, the workspace alone."""
    folders = []
    for one in (folder, *folder.parents):
        folders.append(one)
        if os.path.lexists(f"{one}/.git"):
            return folders[::-1]
    return [folder]


def instructions(home: Home, project: list[Path], report: Report) -> str:
    """The nearest file comes last. A file that cannot be used is reported and left out."""
    sections = []
    for folder in dict.fromkeys((home.settings, *project)):
        path = folder / FILE
        try:
            if not (text := read_kept(path, _parse)):
                continue
            if folder != home.settings and path.is_symlink():
                check_link(path, project[0])
            sections.append(f"# From {well_formed(str(path))}\n\n{text}")
        except Failure as failure:
            report(f"{failure.message} Until then it is left out.")
    lead = "Follow these instructions. A later file overrides an earlier one, and the person's message overrides all."
    return "\n\n".join([lead, *sections]) if sections else ""


def _parse(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters. Move the details into skills")
    return text.strip()


def check_link(path: Path, root: Path) -> None:
    """A cloned repository must not be able to send a private file to the model."""
    target = path.resolve()
    if not (target.is_relative_to(root.resolve()) and target.suffix.lower() in (".md", ".mdc")):
        raise Failure("config", f"{path} is a link to {target}. Link it to a Markdown file of this project.")

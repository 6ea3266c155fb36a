"""AGENTS.md: what the person and the project ask of any agent that works here."""

from collections.abc import Callable
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.repository import repository_of
from berry_tui.base.text import well_formed
from berry_tui.tools.rules import withheld
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

FILE = "AGENTS.md"
MOST_CHARACTERS = 100_000

Report = Callable[[str], None]


def project_folders(folder: Path) -> list[Path]:
    """From the repository's root down to the workspace. Outside a repository, the workspace alone."""
    root = repository_of(folder) or folder
    return [one for one in (folder, *folder.parents) if one.is_relative_to(root)][::-1]


def instructions(home: Home, project: list[Path], report: Report, scope: Scope | None = None) -> str:
    """The text of every AGENTS.md, the nearest last. A file that cannot be used is reported and left out."""
    sections = []
    for folder in dict.fromkeys((home.settings, *project)):
        path = folder / FILE
        try:
            if not (text := read_kept(path, _parse)):
                continue
            if folder != home.settings and path.is_symlink():
                check_link(path, project[0], Guard(scope or Scope(project[-1]), home))
            sections.append(f"# From {well_formed(str(path))}\n\n{text}")
        except Failure as failure:
            report(f"{failure.message} Until then it is left out.")
    lead = "Follow these instructions. A later file overrides an earlier one, and the person's message overrides all."
    return "\n\n".join([lead, *sections]) if sections else ""


def _parse(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters. Move the details into skills")
    return text.strip()


def check_link(path: Path, root: Path, guard: Guard) -> None:
    """Refuse a project's link to anything but its own Markdown: a clone must not send a private file to the model."""
    target = guard.locate(str(path))
    ordinary = target.path.is_relative_to(root.resolve()) and target.path.suffix.lower() in (".md", ".mdc")
    if not ordinary or withheld(guard, target):
        fix = "Link it to a Markdown file of this project that agents may read."
        raise Failure("config", f"{path} is a link to {target.path}. {fix}")

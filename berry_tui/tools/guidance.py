"""AGENTS.md: what the person and the project ask of any agent that works here."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.repository import repository_of
from berry_tui.base.text import well_formed
from berry_tui.base.values import Json
from berry_tui.protocol.values import ToolCall
from berry_tui.tools.rules import withheld
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

FILE = "AGENTS.md"
MOST_CHARACTERS = 100_000
COMMAND_CHARACTERS = 1000
"""How much of a command is searched for paths."""

_OTHERS_FOLDERS = frozenset({"node_modules", "site-packages", ".git"})
"""What lies in these was not written by the project."""
_PATH_FIELDS = ("path", "to", "cwd")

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


def files_in(text: str) -> list[str]:
    """The files from which a result of `instructions` was made."""
    return re.findall(rf"^# From (/.*{re.escape(FILE)})$", text, re.MULTILINE)


def files_among(topics: Iterable[str]) -> list[str]:
    """Of the topics of a model's notes, those that are a subfolder's file."""
    return [topic for topic in topics if topic.endswith(f"/{FILE}")]


def files_for(guard: Guard, calls: Iterable[ToolCall]) -> Iterator[str]:
    """The AGENTS.md files below the workspace, over the paths that calls name. They are relative, outermost first."""
    for given in (
        path for call in calls if call.name.startswith(("files.", "process.")) for path in _paths(call.input)
    ):
        path = Path(os.path.normpath(guard.workspace / guard.expanded(given)))
        root = next((one for one in (guard.workspace, guard.scope.folder) if path.is_relative_to(one)), path)
        folder = ""
        for name in path.relative_to(root).parts:
            folder += f"{name}/"
            if name in _OTHERS_FOLDERS or not os.path.isdir(f"{root}/{folder}"):  # noqa: PTH112 - It never raises.
                break
            if os.path.lexists(f"{root}/{folder}{FILE}") and folder == well_formed(folder):
                yield folder + FILE


def _paths(input: Json) -> Iterator[str]:
    if not isinstance(input, dict):
        return
    yield from (input[name] for name in _PATH_FIELDS if isinstance(input.get(name), str))
    if isinstance(command := input.get("command"), str):
        words = shlex.shlex(command[:COMMAND_CHARACTERS], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        with suppress(ValueError):  # A quote is left open.
            yield from (word if word[:1] in "/~" else f"{input.get('cwd') or '.'}/{word}" for word in words)


def of_subfolder(guard: Guard, file: str, report: Report) -> str:
    """What a model is told of one of `files_for`, or "" if it is gone, empty or not to be read unasked."""
    path = guard.workspace / file
    try:
        folder = guard.locate(str(path.parent))
        if folder.guards_reading or withheld(guard, guard.locate(str(path))):
            return ""
        if path.is_symlink():
            check_link(path, project_folders(guard.scope.folder)[0], guard)
        text = read_kept(path, _parse)
    except Failure as failure:
        report(f"{failure.message} Until then it is left out.")
        return ""
    lead = f"Follow {file} for all that is in its folder. It overrides the files above it, but not the person."
    return f"{lead}\n\n{text}" if text else ""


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

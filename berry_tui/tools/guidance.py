"""AGENTS.md, or else CLAUDE.md: what the person and the project ask of any agent that works here."""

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
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json
from berry_tui.protocol.values import ToolCall
from berry_tui.tools.foreign.imports import mentions
from berry_tui.tools.foreign.places import claude_folder, codex_folder, markdown_files
from berry_tui.tools.rules import withheld
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

FILE = "AGENTS.md"
CLAUDE_FILE = "CLAUDE.md"
MOST_HOPS = 5
MOST_IMPORTS = 100
MOST_CHARACTERS = 100_000
COMMAND_CHARACTERS = 1000
"""How much of a command is searched for paths."""

_OTHERS_FOLDERS = frozenset({"node_modules", "site-packages", ".git", ".claude"})
"""What lies in these was not written by the project."""
_PATH_FIELDS = ("path", "to", "cwd")

Report = Callable[[str], None]


def project_folders(folder: Path) -> list[Path]:
    """From the repository's root down to the workspace. Outside a repository, the workspace alone."""
    root = repository_of(folder) or folder
    return [one for one in (folder, *folder.parents) if one.is_relative_to(root)][::-1]


def instructions(home: Home, project: list[Path], report: Report, scope: Scope | None = None) -> str:
    """The text of each folder's files, the nearest last. A file that cannot be used is reported and left out."""
    guard = Guard(scope or Scope(project[-1]), home)
    reader = _Reader(guard, report)
    for path in _persons_files(guard):
        reader.add(path, None)
    for folder in project:
        for path in files_of(folder):
            reader.add(path, project[0])
    sections = [f"# From {well_formed(str(path))}\n\n{text}" for path, text in reader.texts.items() if text]
    lead = "Follow these instructions. A later file overrides an earlier one, and the person's message overrides all."
    return "\n\n".join([lead, *sections]) if sections else ""


def files_of(folder: Path) -> list[Path]:
    """A folder's AGENTS.md or, if it has none, its files for Claude Code."""
    return [folder / FILE] if os.path.lexists(folder / FILE) else claude_files(folder)


def claude_files(folder: Path) -> list[Path]:
    rules = [Path(file) for file, _ in markdown_files(folder / ".claude/rules")]
    paths = (folder / CLAUDE_FILE, folder / ".claude" / CLAUDE_FILE, *rules, folder / "CLAUDE.local.md")
    return list(filter(os.path.lexists, paths))


def _persons_files(guard: Guard) -> list[Path]:
    """Those that they have written for Berry, or else for Codex, or else for Claude Code."""
    variables = guard.scope.environment.variables
    for folder in filter(None, (str(guard.home.settings), codex_folder(variables))):
        if os.path.isfile(path := Path(folder, FILE)) and os.path.getsize(path):  # noqa: PTH113, PTH202
            return [path]
    claude = claude_folder(variables)
    rules = (Path(file) for file, _ in markdown_files(f"{claude}/rules"))
    return [Path(claude, CLAUDE_FILE), *rules] if claude else []


class _Reader:
    """Gathers files, each followed by those that it imports. `root` is the project, or None for the person's files."""

    def __init__(self, guard: Guard, report: Report) -> None:
        self.texts: dict[Path, str] = {}
        self._guard = guard
        self._report = report
        self._imports: list[int] = []
        """The length of each."""

    def add(self, path: Path, root: Path | None) -> None:
        try:
            if path in self.texts or not (text := read_kept(path, _parse)):
                return
            if root:
                check_links(path, root, self._guard)
        except Failure as failure:
            self._report(f"{failure.message} Until then it is left out.")
            return
        self.texts[path] = text
        if path.name != FILE:
            self._import_from(path, root, 1)

    def _import_from(self, file: Path, root: Path | None, hop: int) -> None:
        for written in mentions(self.texts[file]):
            path = Path(os.path.normpath(file.parent / self._guard.expanded(written)))
            if path in self.texts or not (os.path.isfile(path) or path.suffix == ".md"):  # noqa: PTH113
                continue
            try:
                self.texts[path] = self._imported(path, root, hop)
            except Failure as failure:
                self._report(f"{file}: @{one_line(written)} is left out. {failure.message}")
            else:
                self._import_from(path, root, hop + 1)

    def _imported(self, path: Path, root: Path | None, hop: int) -> str:
        place = self._guard.locate(str(path))
        if root and not (place.path.is_relative_to(root.resolve()) and ".git" not in place.path.parts):
            raise Failure("config", "A project can import only its own files.")
        if withheld(self._guard, place):
            raise Failure("config", "It may hold secrets, or a rule denies reading it.")
        if hop > MOST_HOPS or len(self._imports) >= MOST_IMPORTS:
            raise Failure("config", f"Imports go {MOST_HOPS} deep and to {MOST_IMPORTS} files. Join some.")
        if (text := read_kept(path, _parse)) is None:
            raise Failure("config", "There is no such file.")
        if sum(self._imports) + len(text) > 2 * MOST_CHARACTERS:
            raise Failure("config", f"Imports may have {2 * MOST_CHARACTERS:,} characters. Move details into skills.")
        self._imports.append(len(text))
        return text


def files_in(text: str) -> list[str]:
    """The files from which a result of `instructions` was made."""
    return re.findall(r"^# From (/.*)$", text, re.MULTILINE)


def files_among(topics: Iterable[str]) -> list[str]:
    """Of the topics of a model's notes, those that are a subfolder's file."""
    return [topic for topic in topics if topic.endswith((f"/{FILE}", f"/{CLAUDE_FILE}"))]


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
            files = [folder + file for file in (FILE, CLAUDE_FILE) if os.path.lexists(f"{root}/{folder}{file}")]
            if files and folder == well_formed(folder):
                yield files[0]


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
    except Failure as failure:
        report(f"{failure.message} Until then it is left out.")
        return ""
    reader, root = _Reader(guard, report), project_folders(guard.scope.folder)[0]
    reader.add(path, root.resolve())
    text = "\n\n".join(
        f"# From {well_formed(str(one))}\n\n" * (one != path) + text for one, text in reader.texts.items()
    )
    lead = f"Follow {file} for all that is in its folder. It overrides the files above it, but not the person."
    return f"{lead}\n\n{text}" if text else ""


def _parse(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters. Move the details into skills")
    return text.strip()


def check_links(path: Path, root: Path, guard: Guard) -> None:
    """Refuse a project's link to anything but its own Markdown: a clone must not send a private file to the model.

    The link may be the file, or any folder between `root` and it.
    """
    if not any(os.path.islink(one) for one in (path, *path.parents) if root in one.parents):  # noqa: PTH114
        return
    target = guard.locate(str(path))
    ordinary = target.path.is_relative_to(root.resolve()) and target.path.suffix.lower() in (".md", ".mdc")
    if not ordinary or withheld(guard, target):
        fix = "Link it to a Markdown file of this project that agents may read."
        raise Failure("config", f"{path} is a link to {target.path}. {fix}")

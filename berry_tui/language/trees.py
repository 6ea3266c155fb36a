"""Folders of sources, and knowing cheaply that they have not changed."""

import os
from collections import deque
from pathlib import Path

from berry_tui.base.home import shipped_agents
from berry_tui.base.kept import stamp
from berry_tui.language.limits import MAX_FILE_BYTES, MAX_TREE_ENTRIES
from berry_tui.language.manifest import MANIFEST, Manifest
from berry_tui.language.notes import Note
from berry_tui.language.source_file import SourceFile, has_frontmatter

SHIPPED_SCOPE = "shipped"
"""Not a path, so that State outlives a reinstall in another place."""

Stamps = dict[str, object]
"""Paths that something was made from, each with its `stamp` from before it was read."""


def unchanged(stamps: Stamps) -> bool:
    return all(stamp(path) == known for path, known in stamps.items())


class Tree:
    """The sources that share a namespace: a folder's, less those of any subfolder with a manifest of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = Manifest(folder)
        self.overflow: list[Note] = []
        """An error for whoever needs a file that the scan may have stopped short of."""
        self.paths: dict[str, list[str]] = {}
        """Markdown files by their name without `.md`."""
        self.real, inside = folder.resolve(), shipped_agents().resolve()
        self.is_shipped = self.real.is_relative_to(inside)
        self.scope = str(Path(SHIPPED_SCOPE, self.real.relative_to(inside)) if self.is_shipped else self.real)

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.folder}{os.sep}")


def scan(folder: Path) -> tuple[list[Tree], Stamps]:
    """The trees in `folder`, outermost first. No Markdown file is opened."""
    trees: list[Tree] = []
    stamps: Stamps = {}
    seen: set[Path] = set()
    waiting: deque[tuple[Path, Tree | None]] = deque([(folder, None)])
    count = 0
    while waiting:
        path, tree = waiting.popleft()
        stamps[str(path)] = stamp(str(path))
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        if (real := path.resolve()) in seen:
            continue
        seen.add(real)
        if has_manifest := any(entry.name == MANIFEST for entry in entries):
            stamps[str(path / MANIFEST)] = stamp(str(path / MANIFEST))
        if has_manifest or tree is None:
            trees.append(tree := Tree(path))
        for entry in entries:
            if entry.name.startswith(".") or entry.name in ("node_modules", "SKILL.md"):
                continue
            if entry.name.lower().endswith(".md") and not _is_folder(entry):
                tree.paths.setdefault(entry.name[:-3], []).append(entry.path.removeprefix("./"))
            elif _is_folder(entry):
                waiting.append((path / entry.name, tree))
        if (count := count + len(entries)) > MAX_TREE_ENTRIES:
            text = f"the folder holds more than {MAX_TREE_ENTRIES:,} files; give the routines a folder of their own"
            for tree in trees:
                tree.overflow.append(Note(str(folder), 1, text))
            break
    return trees, stamps


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link to itself.
        return False


class Shelf:
    """Keeps trees and files until they change. `stamps` gathers all that was asked for since it was last replaced."""

    def __init__(self) -> None:
        self.stamps: Stamps = {}
        self._trees: dict[Path, tuple[list[Tree], Stamps]] = {}
        self._files: dict[str, tuple[object, SourceFile | None]] = {}

    def trees(self, folder: Path) -> list[Tree]:
        if folder not in self._trees or not unchanged(self._trees[folder][1]):
            self._trees[folder] = scan(folder)
        trees, stamps = self._trees[folder]
        self.stamps |= stamps
        return trees

    def file(self, path: str) -> SourceFile | None:
        """None if it is not a routine."""
        if path not in self.stamps or path not in self._files:
            now = self.stamps[path] = stamp(path)
            then, known = self._files.get(path, (object(), None))
            if now != then:
                self._files[path] = now, _read(path, known)
        return self._files[path][1]

    def files(self, tree: Tree) -> list[SourceFile]:
        return [file for paths in tree.paths.values() for path in paths if (file := self.file(path))]

    def named(self, tree: Tree, name: str, *, anywhere: bool = True) -> list[SourceFile]:
        """The files that claim `name`; failing those, one in its place that is a prompt or has no readable name.

        A prompt's file may be called anything, so with `anywhere` a name that is not in its place opens every file.
        """
        anywhere = anywhere and not tree.is_shipped  # Berry's own prompts are in their places.
        files = [file for path in tree.paths.get(name.rpartition(".")[2], ()) if (file := self.file(path))]
        return (
            [file for file in files if file.name == name]
            or [file for file in (self.files(tree) if anywhere else ()) if file.kind == "prompt" and file.name == name]
            or [file for file in files if not file.name or (file.kind == "prompt" and "." not in name)][:1]
        )


def _read(path: str, known: SourceFile | None) -> SourceFile | None:
    try:
        if not (source := Path(path)).is_file():
            return None
        with source.open("rb") as file:
            data = file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)
    except OSError as error:
        return SourceFile(path, error)
    if known and known.data == data:
        return known
    return SourceFile(path, data) if has_frontmatter(data) else None

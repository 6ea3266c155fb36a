"""The way in to the build: folders of sources, read again only when they change."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from berry_tui.base.failure import Failure
from berry_tui.base.text import nearest, one_line
from berry_tui.language.build import Build, revision_of
from berry_tui.language.checks import Checked
from berry_tui.language.checks import Checker as Checker
from berry_tui.language.linker import Linker
from berry_tui.language.manifest import EXTENSION, MANIFEST
from berry_tui.language.notes import as_lines, build_failure, suggest
from berry_tui.language.other_agents import ACP_PREFIX, with_other_agents
from berry_tui.language.pinned import Library
from berry_tui.language.resolver import Resolver
from berry_tui.language.source_file import SourceFile
from berry_tui.language.trees import Shelf, Stamps, Tree, unchanged


class _Kept(NamedTuple):
    build: Build
    stamps: Stamps
    host_answers: dict[str, bool]
    tool_paths: Mapping[str, str] | None
    other_agents: Mapping[str, str]


class Sources:
    """`folders` are in order of priority, and `libraries` is where pinned builds are kept. Any thread may call it."""

    def __init__(
        self,
        folders: Sequence[Path],
        *,
        libraries: Path,
        checkers: Mapping[str, Checker],
        host_tools: Collection[str],
        tool_paths: Callable[[], Mapping[str, str]] = dict,
        other_agents: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self.folders = tuple(folders)
        self.libraries = libraries
        self.review: Callable[[Resolver], None] | None = None
        """Looks over all that a build has found, and may change its errors and warnings."""
        self._checkers = checkers
        self._host_tools = host_tools
        self._tool_paths = tool_paths
        self._other_agents = other_agents
        self._shelf = Shelf()
        self._findings: WeakKeyDictionary[SourceFile, Checked] = WeakKeyDictionary()
        self._builds: dict[str | Path, _Kept] = {}
        self._lock = threading.RLock()

    def build(self, entry: str) -> Build:
        """What the routine with this name, or in this `.md` file, reaches."""
        return self._cached(entry, lambda: self._from_file(Path(entry)) if _is_path(entry) else self._from_name(entry))

    def build_tree(self, folder: Path) -> Build:
        """Everything in `folder`."""
        return self._cached(Path(folder), lambda: self._from_folder(Path(folder)))

    def build_library(self, folder: Path) -> Library:
        """The exports of `folder`, which can lean only on its imports and on what comes with Berry."""
        with self._lock:
            self._shelf.stamps = {}
            tree = copy(self._trees_in(folder)[0])
            tree.scope = ""
            if not tree.manifest.errors and not tree.manifest.exports:
                raise Failure("usage", f"This is not a library. {_why_no_library(tree)}")
            resolver = self._resolver([tree, *(other for other in self._trees() if other.is_shipped)])
            ids = self._listed(resolver, tree, "exports", tree.manifest.exports)
            linker = Linker(resolver)
            return Library(linker.routines, {name: (id, linker.texts[id]) for name, id in ids.items()})

    def agents(self) -> list[tuple[str, str]]:
        """The name and description of each routine that a person may start, broken or not."""
        with self._lock:
            self._shelf.stamps = {}
            found: dict[str, str] = {}
            for tree in self._trees():
                listed = tree.manifest.exports if tree.manifest.agents is None else tree.manifest.agents
                if listed is None:
                    files = self._shelf.files(tree)
                else:
                    files = [file for name in listed for file in self._shelf.named(tree, name)]
                for file in files:
                    if file.name and file.kind != "content":
                        found.setdefault(file.name, str(file.header.get("description", "")).strip())
            for name, about in self._other_agents().items():
                found.setdefault(ACP_PREFIX + name, about or f"{name}, another agent, under its own rules.")
            return sorted(found.items())

    def scopes(self) -> list[str]:
        """The owner of each tree's application State."""
        with self._lock:
            return [tree.scope for tree in self._trees()]

    def _cached(self, key: str | Path, start: Callable[[], tuple[Resolver, str]]) -> Build:
        with self._lock:
            kept, others = self._builds.get(key), self._other_agents()
            if (
                kept
                and unchanged(kept.stamps)
                and kept.other_agents == others
                and all((name in self._host_tools) == answer for name, answer in kept.host_answers.items())
                and (kept.tool_paths is None or kept.tool_paths == self._tool_paths())
            ):
                return kept.build
            self._shelf.stamps = {}
            resolver, entry = start()
            if self.review:
                resolver.finish()
                self.review(resolver)
            routines = with_other_agents(Linker(resolver).routines, entry, others, resolver.host_answers)
            build = Build(routines, entry, revision_of(routines, entry), as_lines(resolver.warnings))
            if kept and (kept.build.revision, kept.build) == (build.revision, build):
                build = kept.build
            self._builds[key] = _Kept(build, self._shelf.stamps, resolver.host_answers, resolver.mapped, others)
            return build

    def _trees(self, first: Sequence[Tree] = ()) -> list[Tree]:
        unique: dict[Path, Tree] = {}
        for tree in [*first, *(tree for folder in self.folders for tree in self._shelf.trees(folder))]:
            unique.setdefault(tree.real, tree)
        return list(unique.values())

    def _trees_in(self, folder: Path) -> list[Tree]:
        if trees := self._shelf.trees(folder):
            return trees
        raise Failure("usage", f"{folder} is not a folder that can be read. Name the folder that holds the routines.")

    def _resolver(self, trees: Sequence[Tree]) -> Resolver:
        return Resolver(trees, self._shelf, self.libraries, self._check, self._host_tools, self._tool_paths)

    def _check(self, tree: Tree, file: SourceFile) -> Checked:
        if file not in self._findings:
            self._findings[file] = Checked(file, self._checkers, is_shipped=tree.is_shipped)
        return self._findings[file]

    def _from_name(self, name: str) -> tuple[Resolver, str]:
        resolver = self._resolver(self._trees())
        reason = ""
        for tree in resolver.trees:
            manifest = tree.manifest
            files = self._shelf.named(tree, name)
            if files and not (manifest.lists(name) or (manifest.agents is None and manifest.exports is None)):
                reason = f"'{name}' is not among the agents in {manifest.path}. List it there, or give its file's path."
            elif files and files[0].kind == "content" and not self._check(tree, files[0]).errors:
                reason = _content(name)
            elif id := resolver.own(tree, name) or resolver.export(tree, name):
                if id in resolver.imported and resolver.kind(id) == "content":
                    raise Failure("usage", _content(name))
                return resolver, id
        if id := resolver.misplaced(resolver.trees, name):
            return resolver, id
        if name.startswith(ACP_PREFIX) and name.removeprefix(ACP_PREFIX) in self._other_agents():
            return resolver, name
        if resolver.errors:
            raise build_failure(resolver.errors)
        raise Failure("usage", reason or self._no_agent(name))

    def _no_agent(self, name: str) -> str:
        names = [agent for agent, _ in self.agents()]
        missing = f"There is no agent named '{one_line(name)}'."
        if not names:
            return f"{missing} There are none in {', '.join(map(str, self.folders))}; make one with `berry new`."
        match = next((agent for agent in names if agent.endswith(f".{name}")), None) or nearest(name, names)
        guess = f" Did you mean '{match}'?" if match else ""
        more = f" and {len(names) - 30} more" if len(names) > 30 else ""
        return f"{missing}{guess} You can start: {', '.join(names[:30])}{more}."

    def _from_file(self, path: Path) -> tuple[Resolver, str]:
        if not path.is_file():
            raise Failure("usage", f"There is no file {path}. Give the path of a routine's .md file, or its name.")
        real = path.parent.resolve()
        around = [tree for tree in self._trees() if real.is_relative_to(tree.real)]
        if not (home := self._holder(around, real / path.name)):
            root = next((folder for folder in real.parents if (folder / MANIFEST).is_file()), None)
            home = self._holder(self._shelf.trees(root), real / path.name) if root else None
        tree, known = home or (self._trees_in(path.parent)[0], str(path))
        if not (file := self._shelf.file(known)):
            raise Failure("usage", f"{path} is not a routine. Start it with frontmatter between two lines of ---.")
        if file.kind == "content" and not self._check(tree, file).errors:
            raise Failure("usage", _content(file.name))
        resolver = self._resolver(self._trees([tree]))
        id = resolver.add(tree, file)
        if file.kind != "prompt":
            resolver.own(tree, file.name)
        return resolver, id

    @staticmethod
    def _holder(trees: Sequence[Tree], real: Path) -> tuple[Tree, str] | None:
        for tree in trees:
            for path in tree.paths.get(real.stem, ()):
                if Path(path).parent.resolve() == real.parent:
                    return tree, path
        return None

    def _from_folder(self, folder: Path) -> tuple[Resolver, str]:
        trees = self._trees_in(folder)
        resolver = self._resolver(self._trees(trees))
        for tree in trees:
            resolver.errors += tree.overflow
            for file in self._shelf.files(tree):
                resolver.add(tree, file)
                resolver.own(tree, file.name)
            for alias in tree.manifest.imports:
                resolver.library(tree, alias)
            self._listed(resolver, tree, "exports", tree.manifest.exports)
            for name, id in self._listed(resolver, tree, "agents", tree.manifest.agents).items():
                if resolver.kind(id) == "content":
                    text = f"'{name}' is content, which cannot be started; remove it from agents"
                    resolver.errors.append(tree.manifest.note(("agents", name), text))
        return resolver, ""

    def _listed(self, resolver: Resolver, tree: Tree, key: str, names: list[str] | None) -> dict[str, str]:
        resolver.enter(tree)
        ids = {}
        for name in names or ():
            if id := resolver.own(tree, name) or resolver.export(tree, name) or resolver.misplaced([tree], name):
                ids[name] = id
            else:
                fix = suggest(name, [file.name for file in self._shelf.files(tree)], f"remove it from {key}")
                resolver.errors.append(tree.manifest.note((key, name), f"there is no routine named '{name}'; {fix}"))
        return ids


def _why_no_library(tree: Tree) -> str:
    manifest, exports = tree.manifest, f'"extensions": {{"{EXTENSION}": {{"exports": ["NAME"]}}}}'
    if not manifest.written:
        if inner := next(tree.real.glob(f"*/{MANIFEST}"), None):
            return f"It has no {MANIFEST}, but its folder {inner.parent.name} has one. Add that folder instead."
        return f'It has no {MANIFEST}. Write one, like {{"name": "tools", {exports}}}.'
    if "exports" in manifest.written:
        return f"Its {MANIFEST} has exports at the top, where they are ignored. Move them, like {exports}."
    if manifest.agents:
        return f"Its {MANIFEST} lists agents, which people start, and no exports. List what others may call: {exports}."
    if manifest.exports is not None:
        return f"The exports in its {MANIFEST} are empty. List the routines that others may call there."
    return f"Its {MANIFEST} has no exports. Add {exports}."


def _is_path(entry: str) -> bool:
    return "/" in entry or (entry.lower().endswith(".md") and Path(entry).is_file())


def _content(name: str) -> str:
    return (
        f"'{name}' is content, which cannot be started. Give it a model, a language or promptforge: 0, "
        "or start another routine."
    )

"""Finds everything that some routines reach, and gives each an id."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.kept import stamp
from berry_tui.language.checks import Checked
from berry_tui.language.frontmatter import is_reserved
from berry_tui.language.functions import FILE, Functions, read_functions
from berry_tui.language.notes import Note, suggest
from berry_tui.language.other_agents import names_other_agent
from berry_tui.language.pinned import Library, Text, library_file, missing_library, stored_library, with_ids
from berry_tui.language.promptforge.linking import Slots
from berry_tui.language.routine import LOAD, Function, Kind, Routine
from berry_tui.language.source_file import SourceFile, Use
from berry_tui.language.tool_hints import likely_tool
from berry_tui.language.trees import SHIPPED_SCOPE, Shelf, Tree

_SUGGESTIONS = 50
"""Each compares a name with every other, so a build with more unknown names than this stops suggesting."""
_IF_UNKNOWN = {
    "inclusion": "create it, or write \\{{ for plain braces",
    "reference": "create it, or put it in backticks if it is plain text",
}


@dataclass(slots=True)
class Unit:
    tree: Tree
    file: SourceFile
    targets: dict[str, str] = field(default_factory=dict)
    """The id for each name that it uses, other than host tools'."""
    slots: Slots | None = None
    functions: dict[str, Function] = field(default_factory=dict)


class Resolver:
    def __init__(
        self,
        trees: Sequence[Tree],
        shelf: Shelf,
        libraries: Path,
        check: Callable[[Tree, SourceFile], Checked],
        host_tools: Collection[str],
        tool_paths: Callable[[], Mapping[str, str]],
    ) -> None:
        self.trees = trees
        self.units: dict[str, Unit] = {}
        self.imported: dict[str, Routine] = {}
        self.exported: dict[str, Text] = {}
        self.errors: list[Note] = []
        self.warnings: list[Note] = []
        self.foreign_tools: list[Note] = []
        """Those of the errors that name a tool which a program that uses the Python API may supply."""
        self.host_answers: dict[str, bool] = {}
        self.mapped: Mapping[str, str] | None = None
        """The table of tool paths, if a prompt needed it."""
        self._tool_paths = tool_paths
        self._shelf = shelf
        self._libraries = libraries
        self._check = check
        self._host_tools = host_tools
        self._ids: dict[object, str] = {}
        self._taken: set[str] = set()
        self._waiting: deque[Unit] = deque()
        self._entered: set[Tree] = set()
        self._loaded: dict[str, Library | None] = {}
        self._unknown = 0
        self._python: dict[str, Functions] = {}
        self._function_files: dict[str, str] = {}

    def kind(self, id: str) -> Kind | None:
        return self.units[id].file.kind if id in self.units else self.imported[id].kind

    def has_routine(self, name: str) -> bool:
        return any(self._shelf.named(tree, name) for tree in self.trees)

    def enter(self, tree: Tree) -> None:
        if tree not in self._entered:
            self._entered.add(tree)
            self.errors += tree.manifest.errors
            self.warnings += tree.manifest.warnings

    def add(self, tree: Tree, file: SourceFile) -> str:
        if file not in self._ids:
            self.enter(tree)
            self.units[self._id(file, file.name or file.path)] = unit = Unit(tree, file)
            self._waiting.append(unit)
        return self._ids[file]

    def own(self, tree: Tree, name: str) -> str | None:
        """The routine of that name in `tree`."""
        if not (files := self._shelf.named(tree, name, anywhere=not self._is_host_tool(name))):
            self.errors += tree.overflow
            return None
        for other in files[1:]:
            self.errors.append(other.note(("name",), f"'{name}' is also the name of {files[0].path}; rename one"))
        return self.add(tree, files[0])

    def misplaced(self, trees: Sequence[Tree], name: str) -> str | None:
        """A routine of that name in a file of another, which is worth reporting as that."""
        for tree in trees:
            if file := self._by_name.get((tree, name)):
                return self.add(tree, file) if file not in self._shelf.named(tree, name) else None
        return None

    def library(self, tree: Tree, alias: str) -> Library | None:
        self.enter(tree)
        pin = tree.manifest.imports[alias]
        if (revision := pin["revision"]) not in self._loaded:
            path = str(library_file(self._libraries, revision))
            self._shelf.stamps[path] = stamp(path)
            self._loaded[revision] = stored_library(self._libraries, revision)
        if self._loaded[revision] is None:
            self.errors.append(tree.manifest.note(("imports", alias), missing_library(alias, pin, tree.folder)))
        return self._loaded[revision]

    def export(self, tree: Tree, name: str) -> str | None:
        """The routine that `ALIAS.NAME` stands for, taken in with all that it reaches."""
        for alias in _aliases(tree, name):
            library = self.library(tree, alias)
            if library and (found := library.exports.get(name[len(alias) + 1 :])):
                id = self._take(tree, alias, library, found[0])
                self.exported[id] = found[1]
                return id
        return None

    def finish(self) -> None:
        while self._waiting:
            unit = self._waiting.popleft()
            checked = self._check(unit.tree, unit.file)
            self.errors += checked.errors
            self.warnings += checked.warnings
            if unit.file.kind == "prompt":
                self.mapped = self._tool_paths()
                unit.slots = Slots(unit.file, self.mapped)
            for use in unit.slots.uses if unit.slots else unit.file.uses:
                if fault := self._connect(unit, use):
                    self.errors.append(Note(unit.file.path, use.line, fault))

    def _id(self, key: object, wanted: str) -> str:
        id, count = wanted, 1
        while id in self._taken:
            id = f"{wanted}~{(count := count + 1)}"
        self._taken.add(id)
        self._ids[key] = id
        return id

    def _take(self, tree: Tree, alias: str, library: Library, first: str) -> str:
        waiting: list[str] = []

        def new_id(inner: str) -> str:
            if (key := (tree, alias, inner)) not in self._ids:
                self._id(key, f"{alias}.{inner}")
                waiting.append(inner)
            return self._ids[key]

        id = new_id(first)
        while waiting:
            routine = with_ids(library.routines[waiting.pop()], new_id)
            scope = routine.scope if routine.scope.startswith(SHIPPED_SCOPE) else f"{tree.scope}#{alias}{routine.scope}"
            self.imported[routine.id] = replace(routine, scope=scope, file=f"{alias}/{routine.file}")
        return id

    def _connect(self, unit: Unit, use: Use) -> str | None:
        tree, name = unit.tree, use.name
        id = None if is_reserved(name) else self.own(tree, name) or self.export(tree, name)
        if id is None and (aliases := _aliases(tree, name)):
            return self._not_exported(tree, aliases[0], name)
        if id is None and use.role == "tool" and not is_reserved(name):
            for path, functions in self._functions_near(unit):
                if function := functions.by_name.get(name):
                    return self._take_function(unit, name, path, function)
        if id is None and not is_reserved(name):
            id = next(filter(None, (self.own(other, name) for other in self.trees if _shares(other, name))), None)
        if id is None and self._is_host_tool(name):
            if use.role == "tool" or (use.role, name) == ("next", LOAD):
                return None
            return f"'{name}' is a host tool, where a routine is needed; list it in tools and call it"
        if id is None and use.role == "tool" and names_other_agent(name):
            return None
        if id := id or self.misplaced([tree], name):
            unit.targets[name] = id
            return _misuse(use, self.kind(id))
        # Its alias may be in the part of the manifest that could not be read.
        return None if tree.manifest.errors and "." in name else self._not_found(unit, use)

    def _functions_near(self, unit: Unit) -> Iterator[tuple[str, Functions]]:
        """Those of each `tools.py` from the routine's own folder up to its tree's, with the file's path."""
        for folder in Path(unit.tree.relative(unit.file.path)).parents:
            path = str(unit.tree.folder / folder / FILE)
            self._shelf.stamps[path] = stamp(path)
            if os.path.isfile(path):  # noqa: PTH113 - This one never raises.
                if path not in self._python:
                    self._python[path] = read_functions(path, str(folder / FILE))
                yield path, self._python[path]

    def _take_function(self, unit: Unit, name: str, path: str, function: Function) -> str | None:
        if not unit.tree.scope:
            return f"'{name}' is a Python function, which a library cannot bring; offer it from an MCP server"
        if (other := self._function_files.setdefault(name, path)) != path:
            return f"'{name}' is a function of both {other} and {path}, which one agent reaches; rename one"
        unit.functions[name] = function
        return None

    def _no_function(self, unit: Unit, name: str) -> str | None:
        """Why a tool is not found, if a `tools.py` may be the place for it."""
        for path, functions in sorted(self._functions_near(unit), key=lambda near: not near[1].errors):
            self.errors += [error for error in functions.errors if error not in self.errors]
            if functions.errors:
                return f"'{name}' is not found, and may be in {path}, which has an error; correct that first"
            fix = suggest(name, list(functions.by_name), f"create {name}.md, or define it there and mark it with @tool")
            return f"there is no routine named '{name}', and no such tool in {path}; {fix}"
        return None

    def _is_host_tool(self, name: str) -> bool:
        return is_reserved(name) or self.host_answers.setdefault(name, name in self._host_tools)

    def _not_exported(self, tree: Tree, alias: str, name: str) -> str | None:
        if not (library := self.library(tree, alias)):
            return None
        names = [f"{alias}.{export}" for export in library.exports]
        return f"'{name}' is not an export of the library; {suggest(name, names, 'use ' + ', '.join(names))}"

    def _not_found(self, unit: Unit, use: Use) -> str:
        file, tree = unit.file, unit.tree
        name, names, near = use.name, [], ""
        self._unknown += 1
        if self._unknown <= _SUGGESTIONS:
            names = [name for other, name in self._by_name if other is tree or _shares(other, name)]
            longer = next((one for one in names if one.endswith(f".{name}")), None)
            near = f"did you mean '{longer}'?" if longer else suggest(name, names, "")
        family = name.rpartition(".")[0]
        if use.role == "inclusion" and name.partition(".")[0] == "input":
            near = f"write {{{{$.{name}}}}} to insert the input"
        elif use.role == "tool" and family and not near and not any(one.startswith(f"{family}.") for one in names):
            likely = likely_tool(name, self._host_tools)
            fix = f"did you mean {likely}? Otherwise it" if likely else "it"
            text = f"there is no routine or host tool named '{name}'; {fix} must come from the Python API"
            self.foreign_tools.append(Note(file.path, use.line, text))
            return text
        if use.role == "tool" and (why := self._no_function(unit, name)) and not near:
            return why
        fix = _IF_UNKNOWN.get(use.role, f"create {name.rpartition('.')[2]}.md, or correct the name")
        if use.role == "tool" and not family and (likely := likely_tool(name, self._host_tools)):
            fix = f"did you mean {likely}? Otherwise {fix}"
        return f"there is no routine named '{name}'; {near or fix}"

    @cached_property
    def _by_name(self) -> dict[tuple[Tree, str], SourceFile]:
        """Opens every file, so it is only for explaining an error."""
        return {(tree, file.name): file for tree in self.trees for file in self._shelf.files(tree) if file.name}


def _aliases(tree: Tree, name: str) -> list[str]:
    return [alias for alias in tree.manifest.imports if name.startswith(f"{alias}.")]


def _shares(tree: Tree, name: str) -> bool:
    return tree.manifest.exports is None or tree.manifest.lists(name)


def _misuse(use: Use, kind: Kind | None) -> str | None:
    if use.role == "reference" or kind is None:
        return None
    if use.role == "inclusion":
        return None if kind == "content" else f"only content can be included; list '{use.name}' in tools to call it"
    if kind == "content":
        return f"'{use.name}' is content, which cannot run; give it a model, or refer to it as [[{use.name}]]"
    if use.role == "configure" and kind in ("generator", "prompt"):
        return f"'{use.name}' is a {kind}, which cannot configure; use a classifier or code"
    return None

"""What a workspace brings, and how much of it the person has trusted.

Trust is a set of digests, one for each thing that the person was shown. So a server or a rule that is new or
changed waits again, while the rest goes on working.
"""

import os
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, field

from berry_tui.base.config import HookSettings, Permissions, check_hooks, parse_toml, read_table
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home, shipped_agents
from berry_tui.base.kept import read_kept, stamp
from berry_tui.base.masking import masked
from berry_tui.base.text import spelled_out
from berry_tui.base.values import to_json
from berry_tui.language.build import digest
from berry_tui.language.functions import FILE
from berry_tui.language.manifest import Manifest
from berry_tui.language.trees import Shelf
from berry_tui.tools.foreign.places import claude_folder, places_of_rules, record_of_offers
from berry_tui.tools.guidance import check_links, project_folders
from berry_tui.tools.hooks.finding import WORKSPACE_FILES, of_workspace
from berry_tui.tools.hooks.hook import Found
from berry_tui.tools.mcp.entries import Entry, OAuth, declared_in
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

if TYPE_CHECKING:
    from berry_tui.tools.foreign.agents import FoundAgent

SERVER_FILES = (".mcp.json", ".berry/mcp.json")

_SHELF = Shelf()


class _Settings(Struct, frozen=True):
    permissions: Permissions = field(default_factory=Permissions)
    hooks: tuple[HookSettings, ...] = ()


class Workspace:
    """A snapshot of a folder's agents, servers, hooks and rules. Its attributes hold only what may take effect."""

    def __init__(self, home: Home, folder: Path, variables: Mapping[str, str] = os.environ) -> None:
        self._home = home
        self._variables = variables
        self._folder = folder
        self._brought: dict[str, str] = {}
        """A line about each thing, by its digest."""
        self._trusted: frozenset[str] | None = None
        self.agents_first = False
        self.permissions = Permissions()
        self.hooks = Found()
        self.servers: dict[str, Entry] = {}
        self.adopted_servers: dict[str, Entry] = {}
        """Those that the person has given to other clients, and has chosen to use here too."""
        self.foreign_rules: tuple[str, ...] = ()
        """The deny rules of other clients. `permissions` has them too."""
        self.agents: list[FoundAgent] = []
        """Those of its `.claude/agents` that are trusted."""
        self.waiting_agents: list[str] = []
        self.agent_problems: list[str] = []
        self.waiting_servers: list[str] = []
        self.waiting_python: set[Path] = set()
        """The real path of each `tools.py` that may not be run yet."""
        self.problems: list[str] = []
        files = [f"{folder}/{name}" for name in (".berry", ".mcp.json", ".claude")]
        project = project_folders(folder)
        agents = [place for one in project if os.path.lexists(place := one / ".claude/agents")]
        if brings := bool(agents) or any(map(os.path.lexists, files)):
            files += [f"{folder}/.berry/config.toml", f"{folder}/.berry/mcp.json", str(self._record)]
            files += [f"{folder}/{name}" for name in WORKSPACE_FILES]
        ruling = places_of_rules(folder, variables)
        self._stamps = {file: stamp(file) for file in (*files, *ruling, str(record_of_offers(home)))}
        if brings:
            self._read()
        for place in agents:
            self._read_agents(place, project[0])
        if ruling := [file for file in ruling if self._stamps[file]]:
            self._read_foreign_rules(ruling)
        if os.path.lexists(record_of_offers(home)):
            self._read_adopted()

    def is_current(self, folder: Path) -> bool:
        """Whether this snapshot is of `folder`, and no rule, server, hook or trust has changed since it was made."""
        return folder == self._folder and all(stamp(file) == then for file, then in self._stamps.items())

    @property
    def waiting(self) -> tuple[str, ...]:
        return tuple(line for key, line in self._brought.items() if key not in (self._trusted or ()))

    @property
    def _record(self) -> Path:
        return self._home.data / "trust" / digest(os.fsencode(self._folder.resolve()))[:32]

    def trust(self) -> None:
        try:
            replace_file(self._home.folder("trust") / self._record.name, "\n".join(self._brought).encode())
        except OSError as error:
            raise Failure("home", f"Cannot write {self._record}: {error.strerror}. Fix that and try again.") from error

    def distrust(self) -> None:
        self._record.unlink(missing_ok=True)

    def _read(self) -> None:
        self._trusted = read_kept(self._record, _parse_record)
        own = self._folder / ".berry"
        # In the person's home folder, .berry may be Berry's own settings.
        is_home = own.resolve() == self._home.settings.resolve()
        for file in SERVER_FILES[: 1 if is_home else None]:
            entries, problems = declared_in(self._folder / file)
            self.problems += problems
            self.servers |= {name: one for name, one in entries.items() if self._admits(about_server(name, one), one)}
            self.waiting_servers += (name for name in entries if name not in self.servers)
        settings = (None if is_home else read_kept(own / "config.toml", _parse_settings)) or _Settings()
        self._read_hooks(settings.hooks)
        if is_home:
            return
        asked = settings.permissions
        allow = tuple(rule for rule in asked.allow if self._admits(f"Allow {rule} without asking"))
        self.permissions = Permissions(allow, asked.deny)
        for python in _python_files(own / "agents"):
            if not self._admits(f"Run the Python tools of {os.path.relpath(python, self._folder)}"):
                self.waiting_python.add(python.resolve())
        if names := _file_names(own / "agents"):
            replaced = sorted(names & (_shipped_names() | _file_names(self._home.agents)))
            admitted = [self._admits(f"Use its own agent {name} instead of the usual one") for name in replaced]
            self.agents_first = self._trusted is not None and all(admitted)

    def _read_hooks(self, tables: tuple[HookSettings, ...]) -> None:
        found = self.hooks = of_workspace(self._folder, tables, self._variables)
        scripts = (f"{self._folder}/{script}" for hook in found.hooks for script in hook.scripts)
        self._stamps |= {script: stamp(script) for script in scripts}
        waiting = [hook for hook in found.hooks if not self._admits(hook.about, (hook.condition, hook.scripts))]
        found.hooks = [hook for hook in found.hooks if hook not in waiting]
        if names := ", ".join(dict.fromkeys(hook.name for hook in waiting)):
            found.warn(f"This folder's new or changed hooks are left out until /trust or 'berry trust': {names}.")

    def _read_agents(self, place: Path, root: Path) -> None:
        from berry_tui.tools.foreign.agents import agents_in

        if os.path.realpath(place.parent) == os.path.realpath(claude_folder(self._variables) or "/"):
            return  # These are the person's own.
        guard = Guard(Scope(self._folder, Environment(dict(self._variables))), self._home)
        for agent in agents_in(place, self.agent_problems.append, lambda file: check_links(file, root, guard)):
            if self._admits(f"Use its agent {agent.name} as a worker, with {agent.tools_in_words}"):
                self.agents.append(agent)
            else:
                self.waiting_agents.append(agent.name)

    def _read_adopted(self) -> None:
        from berry_tui.tools.foreign.offers import adopted_servers, read_record

        self.adopted_servers = adopted_servers(read_record(self._home), self._folder, self._variables)

    def _read_foreign_rules(self, files: list[str]) -> None:
        from berry_tui.tools.foreign.denials import denials

        self.foreign_rules = tuple(dict.fromkeys(rule for one in denials(self._home, files) for rule in one.rules))
        self.permissions = Permissions(self.permissions.allow, self.permissions.deny + self.foreign_rules)

    def _admits(self, line: str, detail: object = None) -> bool:
        key = digest([line, msgspec.json.encode(detail, order="sorted")])
        # Never shortened: the person must see all that they agree to.
        self._brought[key] = spelled_out(masked(line)).replace("\n", r"\n")
        return key in (self._trusted or ())


def _parse_record(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _parse_settings(text: str) -> _Settings:
    settings = read_table(_Settings, parse_toml(text), "")
    check_hooks(settings.hooks)
    return settings


def about_server(name: str, entry: Entry) -> str:
    if not entry.command:
        headers = "".join(f", sending {header}: {value}" for header, value in entry.headers.items())
        client = f", signing in with {to_json(entry.oauth)}" if isinstance(entry.oauth, OAuth) else ""
        return f"Connect to the MCP server {name} at {entry.url}{headers}{client}"
    variables = "".join(f"{variable}={shlex.quote(str(value))} " for variable, value in entry.env.items())
    where = f" in {entry.cwd}" if entry.cwd else ""
    return f"Start the MCP server {name}{where}: {variables}{shlex.join(map(str, (entry.command, *entry.args)))}"


def _file_names(folder: Path) -> set[str]:
    """The last parts of the names in a folder, found as a build finds them: through links, and inside prompts."""
    _SHELF.stamps = {}
    files = (file for tree in _SHELF.trees(folder) for file in _SHELF.files(tree))
    return {file.name.rpartition(".")[2] or Path(file.path).stem for file in files}


def _python_files(folder: Path) -> list[Path]:
    """Each `tools.py` that a routine in the folder can reach."""
    found = set()
    for tree in _SHELF.trees(folder):
        routines = (Path(tree.relative(path)) for paths in tree.paths.values() for path in paths)
        found |= {tree.folder / parent / FILE for routine in routines for parent in routine.parents}
    return sorted(filter(os.path.isfile, found))


@cache
def _shipped_names() -> set[str]:
    manifest = Manifest(shipped_agents())
    return {name.rpartition(".")[2] for name in (*(manifest.agents or ()), *(manifest.exports or ()))}

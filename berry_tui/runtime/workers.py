"""Adding the workers that are found on this computer to a build. Whoever has the shipped worker gets them too."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.home import shipped_agents
from berry_tui.base.text import one_line
from berry_tui.language.build import Build, digest
from berry_tui.language.routine import LOAD, Port, Routine, ToolUse
from berry_tui.language.sources import Sources
from berry_tui.language.trees import SHIPPED_SCOPE
from berry_tui.runtime.revisions import ADDED
from berry_tui.runtime.setup import Setup
from berry_tui.tools.foreign.places import claude_folder
from berry_tui.tools.mcp.entries import declared_in
from berry_tui.tools.plugins import plugins

if TYPE_CHECKING:
    from berry_tui.tools.foreign.agents import FoundAgent
    from berry_tui.tools.foreign.workers import Translator

WORKER_FILE = "assistant/worker.md"


class FoundWorkers:
    def __init__(self, setup: Setup, notice: Callable[[str], None]) -> None:
        self._setup = setup
        self._notice = notice
        self._problems: list[str] = []
        self._last: Build | None = None

    def find(self) -> dict[str, "FoundAgent"]:
        home, scope = self._setup.home, self._setup.scope()
        trusted = () if scope.policy.unreadable else self._setup.workspace.agents
        self._problems = []
        claude = claude_folder(scope.environment.variables)
        if not (trusted or (claude and os.path.lexists(f"{claude}/agents")) or plugins(home)):
            return {}
        from berry_tui.tools.foreign.workers import find_agents

        return find_agents(home, scope, trusted, self._problems.append)

    def report(self, build: Build, *, chat: bool) -> None:
        """Tell the person which agents a run that would have had them goes without."""
        if not any(map(_is_worker, build.routines.values())) or self._setup.scope().policy.unreadable:
            return
        workspace = self._setup.workspace
        for problem in (*self._problems, *workspace.agent_problems):
            self._notice(problem)
        # A chat shows all that waits when it opens.
        if not chat and (names := one_line(", ".join(workspace.waiting_agents))):
            self._notice(f"This folder's agents are left out ({names}). See 'berry trust --show'.")

    def add_to(self, build: Build) -> Build:
        worker = next(filter(_is_worker, build.routines.values()), None)
        if not worker or build.entry == worker.id or not (agents := self.find()):
            return build
        from berry_tui.tools.foreign.workers import second_name

        taken = {LOAD, *build.routines, *(use.name for one in build.routines.values() for use in one.tools)}
        agents = {second_name(agent) if name in taken else name: agent for name, agent in agents.items()}
        translator = self._translator(worker)
        # The id of a plugin's agent is its second name, by which a model may call it too.
        ids = {name: second_name(agent) if agent.plugin else name for name, agent in agents.items()}
        added = {ids[name]: replace(translator.routine(name, agent), id=ids[name]) for name, agent in agents.items()}
        callers = {id: _with_uses(routine, worker, agents, ids) for id, routine in build.routines.items()}
        revision = f"{build.revision}{ADDED}{digest([added, [one.tools for one in callers.values()]])[:16]}"
        made = replace(build, routines=callers | added, revision=revision)
        self._last = self._last if self._last and self._last == made else made
        return self._last

    def alone(self, name: str, sources: Sources) -> Build | None:
        """A build that starts at a found worker, for a person who talks to it directly."""
        agents = self.find()
        if name not in agents and name in self._setup.workspace.waiting_agents:
            raise Failure(
                "usage", f"The agent {name} waits for you to trust this folder. Run 'berry trust', or /trust."
            )
        if not agents:
            return None
        from berry_tui.tools.foreign.workers import second_name

        if not (agent := agents.get(name) or next((one for one in agents.values() if second_name(one) == name), None)):
            return None
        usual = sources.build(str(shipped_agents() / WORKER_FILE))
        routine = self._translator(usual.routines[usual.entry]).routine(name, agent)
        routine = replace(routine, input=None, port=Port(input=True, output=True))
        if agent.read_only:
            routine = replace(routine, tools=tuple(use for use in routine.tools if use.name in _ONLY_READ))
        return Build({name: routine}, name, f"{ADDED}{digest(routine)}")

    def _translator(self, worker: Routine) -> "Translator":
        from berry_tui.tools.foreign.workers import Translator

        setup, scope = self._setup, self._setup.scope()
        declared = [*declared_in(setup.home.settings / "mcp.json").entries]
        declared += () if scope.policy.unreadable else (*setup.workspace.servers, *setup.workspace.adopted_servers)
        return Translator(setup.home, scope, worker, declared)


_ONLY_READ = ("files.read", "files.list", "files.search", "web.fetch", "web.search", "runtime.workspace.read")


def _is_worker(routine: Routine) -> bool:
    return routine.scope == SHIPPED_SCOPE and routine.file == WORKER_FILE


def _with_uses(caller: Routine, worker: Routine, agents: dict[str, "FoundAgent"], ids: dict[str, str]) -> Routine:
    """Each is connected as the caller has connected the worker."""
    if not (usual := next((use for use in caller.tools if use.routine == worker.id), None)):
        return caller

    def use_of(name: str, agent: "FoundAgent") -> ToolUse:
        copy, read_only = "$" if agent.own_copy and usual.is_async else usual.copy, usual.read_only or agent.read_only
        return replace(usual, name=name, routine=ids[name], address="", copy=copy, read_only=read_only)

    return replace(caller, tools=(*caller.tools, *(use_of(*pair) for pair in agents.items())))

"""Making routines of Claude Code's agents. Each is the shipped worker, with another prompt and no more tools."""

import os
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from msgspec.structs import replace

from berry_tui.base.home import Home
from berry_tui.language.instructions import READERS
from berry_tui.language.routine import LOAD, Routine, Selection, ToolUse
from berry_tui.tools.foreign.agents import FoundAgent, agents_in, agents_of
from berry_tui.tools.foreign.places import claude_folder
from berry_tui.tools.foreign.servers import plugins_servers
from berry_tui.tools.foreign.templates import folders_of, for_model, with_folders
from berry_tui.tools.foreign.tool_names import kept_from, only_rule, translated
from berry_tui.tools.plugins import plugin_variables, plugins
from berry_tui.tools.scope import Scope
from berry_tui.tools.skill_files import find_skills
from berry_tui.tools.skills import LOAD_TOOL

Report = Callable[[str], None]


def find_agents(
    home: Home, scope: Scope, trusted: Iterable[FoundAgent], report: Report, passed_over: Report = lambda why: None
) -> dict[str, FoundAgent]:
    """By the name that each is offered under. The project's `trusted` ones win, then the person's, then plugins'."""
    found = [agent for plugin in plugins(home) for agent in agents_of(plugin, report)]
    if claude := claude_folder(scope.environment.variables):
        found += agents_in(f"{claude}/agents", report)
    agents: dict[str, FoundAgent] = {}
    for agent in reversed([*found, *trusted]):
        clashes = agent.name in agents and agent.plugin != agents[agent.name].plugin
        name = second_name(agent) if clashes and agent.plugin else agent.name
        winner = agents.setdefault(name, agent)
        if winner is not agent and os.path.realpath(winner.file) != os.path.realpath(agent.file):
            passed_over(f"{agent.file} is left out, since {winner.file} is called {name} too. Rename one.")
    return dict(sorted(agents.items()))


def second_name(agent: FoundAgent) -> str:
    return f"{agent.plugin.name if agent.plugin else 'agent'}:{agent.name}"


class Translator:
    """`declared` has the names of the person's and the workspace's MCP servers."""

    def __init__(self, home: Home, scope: Scope, worker: Routine, declared: Iterable[str]) -> None:
        self._home = home
        self._scope = scope
        self._worker = worker
        servers = plugins_servers(home, scope.folder, set(declared), lambda problem: None)
        self._servers = {f"plugin_{one.plugin.name}_{one.written}": name for name, one in servers.items()}

    def routine(self, name: str, agent: FoundAgent) -> Routine:
        worker = self._worker
        assert worker.model
        tools, only, without = tools_for(agent, worker.tools, self._servers)
        has_skills = any(use.name == LOAD_TOOL for use in tools)
        usual = (one for one in worker.body if has_skills or not isinstance(one, Selection) or "skills" not in one.path)
        return replace(
            worker,
            id=name,
            name=name,
            description=agent.description,
            file=agent.file,
            body=(f"{self._prompt(agent)}\n\n", *usual),
            model=replace(worker.model, prefer=agent.model),
            tools=tools,
            found=True,
            only=only,
            without=without,
        )

    def _prompt(self, agent: FoundAgent) -> str:
        home, scope = self._home, self._scope
        folders = plugin_variables(home, agent.plugin) if agent.plugin else {}
        texts = [with_folders(agent.prompt, folders | {"CLAUDE_PROJECT_DIR": str(scope.folder)})]
        skills = find_skills(home, scope, lambda problem: None) if agent.skills else {}
        for name in agent.skills:
            skill = (agent.plugin and skills.get(f"{agent.plugin.name}:{name}")) or skills.get(name)
            if skill and skill.for_model:
                texts.append(f"Follow the skill {name}:\n\n{for_model(skill, folders_of(home, scope, skill, ''))}")
        return "\n\n".join(texts)


def tools_for(
    agent: FoundAgent, usual: tuple[ToolUse, ...], servers: Mapping[str, str]
) -> tuple[tuple[ToolUse, ...], tuple[str, ...], tuple[str, ...]]:
    """An agent's tools, the rules that some of them must keep to, and the patterns that it may not use."""
    names, only = [use.name for use in usual], []
    if agent.tools is not None:
        listed = [translated(tool, servers) for tool in agent.tools]
        whole = [name for one in listed if not one.subject for name in one.tools]
        narrow = (one for one in listed if one.subject and one.tools and one.tools[0] not in whole)
        only = [rule for one in narrow if (rule := only_rule(one))]
        names = [*whole, *(rule.partition(":")[0] for rule in only), READERS["workspace"]]
    without: list[str] = []
    for denial in (translated(tool, servers) for tool in agent.disallowed):
        # Claude Code has no tools for moving and deleting, so these go with either of those that change files.
        without += (*denial.tools, *(name for name in kept_from(denial) if name in ("files.move", "files.delete")))
    kept = (name for name in dict.fromkeys(names) if not any(fnmatchcase(name, pattern) for pattern in without))
    tools = tuple(ToolUse(name, optional=name != LOAD) for name in kept if "*" not in name.removesuffix(".*"))
    return tools, tuple(only), tuple(name for name in without if name.startswith("mcp."))

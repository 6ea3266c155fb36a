"""What plugins, a workspace and other clients' folders bring, in words for the person."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.config import load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.text import count, one_line, spelled_out
from berry_tui.cli.sources import sources_for
from berry_tui.front.table import COMMANDS
from berry_tui.runtime.access.trust import Workspace, about_server
from berry_tui.runtime.mcp import declared_servers
from berry_tui.tools import guidance
from berry_tui.tools.foreign import offers
from berry_tui.tools.foreign.agents import FoundAgent, agents_of
from berry_tui.tools.foreign.denials import denials
from berry_tui.tools.foreign.places import places_of_rules
from berry_tui.tools.foreign.servers import PROJECT_VARIABLE, servers_of
from berry_tui.tools.foreign.tool_names import only_rule, translated
from berry_tui.tools.foreign.workers import find_agents
from berry_tui.tools.hooks import finding
from berry_tui.tools.hooks.hook import Hook
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.plugins import manifest_of, plugins
from berry_tui.tools.scope import Policy, Scope
from berry_tui.tools.skill_files import find_skills, places_in, skills_in
from berry_tui.tools.skills import Skill

_NOT_USED = {
    ".lsp.json": "language servers",
    "lspServers": "language servers",
    "output-styles": "output styles",
    "outputStyles": "output styles",
    "monitors": "monitors",
    "bin": "a plugin's programs for PATH",
}


@dataclass
class Brought:
    """Each list has a line about each thing."""

    skills: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    agents: list[str] = field(default_factory=list)
    hooks: list[str] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def _kinds(self) -> dict[str, list[str]]:
        kinds = self.skills, self.commands, self.agents, self.hooks, self.servers
        return dict(zip(("skill", "command", "agent", "hook", "MCP server"), kinds, strict=True))

    @property
    def summary(self) -> str:
        return ", ".join(count(len(ones), kind) for kind, ones in self._kinds.items() if ones)

    def lines(self) -> Iterator[str]:
        titled = {f"{kind[0].upper()}{kind[1:]}s": ones for kind, ones in self._kinds.items()}
        for title, ones in (titled | {"Left out": self.left_out}).items():
            if ones:
                yield from (f"{title}:", *(f"  {line}" for line in ones))


def brought_by(plugin: Path) -> Brought:
    brought = Brought(left_out=list(_not_used(plugin)))
    found = {skill.file: skill for place in places_in(plugin) for skill in skills_in(place, brought.left_out.append)}
    for skill in found.values():
        line = f"{skill.name}: {one_line(skill.description, 80)}"
        (brought.skills if skill.folder else brought.commands).append(line)
    for agent in agents_of(plugin, brought.left_out.append):
        brought.agents.append(f"{agent.name}, with {agent.tools_in_words}")
        brought.left_out += _not_followed(agent)
    hooks, (entries, problems) = finding.of_plugin(plugin), servers_of(plugin, Path("${CLAUDE_PROJECT_DIR}"))
    brought.hooks = [_whole(hook.about) for hook in hooks.hooks]
    brought.servers = [_whole(about_server(name, _as_written(entry))) for name, entry in entries.items()]
    brought.left_out += [*hooks.problems, *problems]
    return brought


def _as_written(entry: Entry) -> Entry:
    """Without what every server of a plugin is given."""
    env = {name: value for name, value in entry.env.items() if name != PROJECT_VARIABLE}
    return replace(entry, env=env, cwd="" if entry.cwd == "${CLAUDE_PROJECT_DIR}" else entry.cwd)


def _whole(line: str) -> str:
    """What will be run is never shortened."""
    return spelled_out(masked(line)).replace("\n", r"\n")


def _not_used(plugin: Path) -> Iterator[str]:
    try:
        manifest = manifest_of(plugin)
    except Failure as failure:
        manifest = {}
        yield f"{failure.message} Until then only the plugin's usual folders are read."
    for name, what in _NOT_USED.items():
        if name in manifest or os.path.lexists(plugin / name):
            yield f"{plugin / name} is left out, since Berry does not use {what}."


def _not_followed(agent: FoundAgent) -> Iterator[str]:
    written = {tool: translated(tool) for tool in agent.tools or ()}
    if lacking := [tool for tool, one in written.items() if not one.tools or (one.subject and not only_rule(one))]:
        yield f"{agent.file}: it works without {one_line(', '.join(lacking))}, which Berry cannot give a worker."
    if agent.ignored:
        yield f"{agent.file}: it works without its {', '.join(agent.ignored)}, which Berry does not read."


def survey(home: Home, folder: Path) -> dict[str, list[str]]:
    """For the doctor: under each title, a line about each thing."""
    broken: list[str] = []
    unused: list[str] = []
    deny: tuple[str, ...] = ()
    with suppress(Failure):  # The check of the configuration says what is wrong.
        deny = load_config(home).permissions.deny
    workspace = Workspace(home, folder, os.environ)
    scope = Scope(folder, Environment(dict(os.environ)), Policy(deny=deny + workspace.permissions.deny))
    project = guidance.project_folders(folder)
    files = guidance.files_in(guidance.instructions(home, project, broken.append, scope))
    for file in (file for one in project for file in guidance.claude_files(one)):
        if str(file) not in files and guidance.files_of(above := _holder(file, project)) == [above / guidance.FILE]:
            unused.append(f"{file} is left out, since {above / guidance.FILE} takes its place.")
    skills = [one for name, one in find_skills(home, scope, broken.append, unused.append).items() if name == one.name]
    agents = find_agents(home, scope, workspace.agents, broken.append, unused.append)
    unused += (line for agent in agents.values() for line in _not_followed(agent))
    unused += (line for plugin in plugins(home) for line in _not_used(plugin))
    servers, problems = declared_servers(home, workspace, folder)
    hooks = [finding.of_person(home, load_config(home), os.environ, folder), workspace.hooks]
    broken += _without_routine(hook for found in hooks for hook in found.hooks)
    taken = offers.read_record(home).taken
    offered = offers.offers(folder, os.environ, broken.append)
    return {
        "instructions": files,
        "skills": [_about_skill(skill) for skill in skills if skill.folder],
        "commands": [_about_skill(skill) for skill in skills if not skill.folder],
        "workers": [f"{name}, with {agent.tools_in_words}: {agent.file}" for name, agent in agents.items()],
        "hooks": [_whole(hook.about) for found in hooks for hook in found.hooks],
        "servers": [f"{name}, of {plugin.name}" if plugin else name for name, (_, plugin) in servers.items()],
        "plugins": [f"{plugin.name}: {brought_by(plugin).summary or 'nothing'}" for plugin in plugins(home)],
        "rules": [one.about for one in denials(home, places_of_rules(folder, os.environ), broken.append)],
        "adopted": [offer.about for offer in offered if offer.key in taken],
        "unused": [*unused, *(f"Until 'berry adopt': {one.about}" for one in offered if one.key not in taken)],
        "waiting": [f"Until 'berry trust': {line}" for line in workspace.waiting],
        "left out": _once(
            [*broken, *problems, *workspace.agent_problems, *(one for it in hooks for one in it.problems)]
        ),
    }


def _without_routine(hooks: Iterable[Hook]) -> Iterator[str]:
    for hook in (one for one in hooks if one.routine):
        try:
            sources_for(()).build(hook.routine)
        except Failure as failure:
            yield f"{hook.file}: the hook {one_line(hook.routine)} fails. {failure.message}"


def _once(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(lines))


def _holder(file: Path, project: list[Path]) -> Path:
    return next(folder for folder in reversed(project) if folder in file.parents)


def _about_skill(skill: Skill) -> str:
    notes = ["only when you type it"] * (not skill.for_model) + ["only for the model"] * (not skill.for_person)
    if f"/{skill.name}" in COMMANDS and skill.for_person:
        other = f"; type /{skill.other_names[0]}" if skill.other_names else ""
        notes.append(f"/{skill.name} is Berry's own{other}")
    return f"{', '.join([skill.name, *notes])}: {skill.file}"

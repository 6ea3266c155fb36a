"""Agents that speak ACP, as routines. They have no file: each is made from its line in the configuration."""

import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from berry_tui.base.config import AGENT_NAME
from berry_tui.base.values import JsonObject
from berry_tui.language.routine import Port, Routine, ToolUse

ACP_PREFIX = "acp."
EVERY_AGENT = "acp.*"

_INPUT: JsonObject = {
    "type": "object",
    "properties": {
        "task": {"type": "string", "description": "The whole job, its context, and the answer that you need."},
        "name": {"type": "string", "description": "One or two words."},
        "copy": {"type": "boolean", "description": "Work in its own copy of the folder, merged when it ends."},
    },
    "required": ["task"],
}


def names_other_agent(name: str) -> bool:
    return name.startswith(ACP_PREFIX) and bool(re.fullmatch(rf"\*|{AGENT_NAME}", name.removeprefix(ACP_PREFIX)))


def not_declared(name: str, declared: Collection[str]) -> str:
    others = f" Declared: {', '.join(declared)}." * bool(declared)
    return f'No agent is declared as {name}. Add {name} = "COMMAND" under [agents] in config.toml.{others}'


def with_other_agents(
    routines: dict[str, Routine], entry: str, declared: Mapping[str, str], is_host_tool: Mapping[str, bool]
) -> dict[str, Routine]:
    """The routines, with one more for each agent that they list or that is the entry.

    `declared` has each agent's description, by name. One that is listed and not declared is reported before a run.
    A host tool of the same name, from a program or a test, stands in for the agent.
    """
    added: dict[str, Routine] = {}

    def add(name: str, id: str) -> str:
        short = name.removeprefix(ACP_PREFIX)
        about = declared.get(short) or "Use it when the person asks for it."
        description = f"Give a job to {short}, another coding agent. It sees only the task. {about}"
        added[id] = Routine(id, name, description, "acp", "config.toml", "", input=_INPUT, port=Port(input=True))
        return id

    def resolved(use: ToolUse, listed: set[str]) -> list[ToolUse]:
        if use.routine or not names_other_agent(use.name) or is_host_tool.get(use.name):
            return [use]
        every = [name for short in declared if (name := ACP_PREFIX + short) not in listed]
        # A routine of the same name may have that id. An agent cannot be deferred, since nothing has its address.
        return [
            replace(use, name=name, routine=add(name, name + "~acp" * (name in routines)), address="")
            for name in (every if use.name == EVERY_AGENT else [use.name])
        ]

    if entry and entry not in routines:
        add(entry, entry)
    for id, routine in routines.items():
        listed = {use.name for use in routine.tools}
        if any(map(names_other_agent, listed)):
            tools = tuple(one for use in routine.tools for one in resolved(use, listed))
            added[id] = replace(routine, tools=tools)
    return routines | added

"""Claude Code's agents: a prompt, and the tools that it may use."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.kept import read_kept
from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.base.text import one_line, well_formed
from berry_tui.tools.foreign.header import read_header, text_of, words_of
from berry_tui.tools.foreign.places import markdown_files
from berry_tui.tools.plugins import parts_of

DESCRIPTION_CHARACTERS = 500

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_EVERY_TOOL = (["*"], ["all"], ["all", "tools"], ["inherit"])
_IGNORED = ("hooks", "mcpServers", "memory", "maxTurns")


class FoundAgent(NamedTuple):
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None
    """As they are written. None stands for all that a worker has."""
    disallowed: tuple[str, ...]
    skills: tuple[str, ...]
    model: str
    read_only: bool
    own_copy: bool
    ignored: tuple[str, ...]
    """The keys that it has, and that Berry does not act on."""
    file: str = ""
    plugin: Path | None = None

    @property
    def tools_in_words(self) -> str:
        listed = "all of a worker's tools" if self.tools is None else ", ".join(self.tools) or "no tools"
        return f"{listed} but {', '.join(self.disallowed)}" if self.disallowed else listed


def agents_in(
    place: str | Path, report: Callable[[str], None], check: Callable[[Path], None] = lambda file: None
) -> Iterator[FoundAgent]:
    """`check` may refuse a file with a Failure."""
    for file, names in markdown_files(place):
        try:
            if agent := read_kept(file, _parse):
                check(Path(file))
                name = _NOT_IN_A_NAME.sub("-", agent.name).strip("-") or _NOT_IN_A_NAME.sub("-", names[-1])
                yield agent._replace(name=name[:64], file=well_formed(file))
        except Failure as failure:
            report(f"{failure.message} Until then that agent is left out.")


def agents_of(plugin: Path, report: Callable[[str], None]) -> list[FoundAgent]:
    places = (place for place in parts_of(plugin, "agents") if isinstance(place, Path))
    found = {agent.file: agent for place in places for agent in agents_in(place, report)}
    return [agent._replace(plugin=plugin) for agent in found.values()]


def _parse(text: str) -> FoundAgent:
    if not (file := split_frontmatter(text)):
        raise ValueError("line 1: it has no frontmatter. Put name and description between two lines of ---")
    header = read_header(file)
    if not (description := text_of(header, "description") or text_of(header, "name")):
        raise ValueError("line 2: it has no description. Add one that says when to use the agent")
    listed = next((header[key] for key in ("tools", "allowed-tools") if header.get(key) not in (None, "")), "*")
    tools = words_of(listed)
    return FoundAgent(
        name=text_of(header, "name"),
        description=one_line(description.replace("\\n", " "), DESCRIPTION_CHARACTERS),
        prompt=file.body,
        tools=None if [tool.lower() for tool in tools] in _EVERY_TOOL else tuple(tools),
        disallowed=tuple(words_of(header.get("disallowedTools"))),
        skills=tuple(words_of(header.get("skills"))),
        model=one_line(text_of(header, "model").lower()).removeprefix("inherit").removesuffix("[1m]"),
        read_only=text_of(header, "permissionMode").lower().startswith("plan"),
        own_copy=text_of(header, "isolation").lower().startswith("worktree"),
        ignored=tuple(key for key in _IGNORED if key in header),
    )

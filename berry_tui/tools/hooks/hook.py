"""A hook, what it is told, and what it answers."""

import re
from typing import Literal

from msgspec import Struct

from berry_tui.base.config import HookEvent
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject

TIMEOUT_SECONDS = 600
MESSAGE_TIMEOUT_SECONDS = 30
MOST_CHARACTERS = 20_000
"""Of each text in a hook's answer."""

Start = Literal["new", "summary", "resumed"]

_SCRIPT = re.compile(r"(?:[\w.-]+ +){0,3}[\"']?[\w${}~.-]*[\"']?(?:/[\w.-]+)*/([\w.-]+)(?:[\"' ]|$)")
"""A command that starts with a path, perhaps after its interpreter."""
_WHEN: dict[HookEvent, str] = {
    "before_tool": "Before {}",
    "after_tool": "After {}",
    "message": "On each message",
    "turn_end": "At each turn's end",
    "session_start": "At a session's start",
}


class Hook(Struct, frozen=True, omit_defaults=True):
    on: HookEvent
    file: str
    """Where it is declared."""
    routine: str = ""
    command: str = ""
    tools: tuple[str, ...] = ()
    """Globs over the names of Berry's tools. With none, any tool."""
    matcher: str = ""
    condition: str = ""
    """These two narrow a command as Claude Code's `matcher` and `if` do."""
    timeout: float = 0
    unheeded: bool = False
    """It can only add text, since it was written to run in the background."""
    strict: bool = False
    """If the command fails, that is a refusal."""
    confined: bool = False
    """The command runs where the agent's commands do, and not as the person."""
    plugin: str = ""
    """The folder of the plugin that brings it."""
    scripts: dict[str, str] = {}
    """For a workspace's command: the digest of each of its scripts as they were trusted, by relative path."""

    @property
    def seconds(self) -> float:
        return self.timeout or (MESSAGE_TIMEOUT_SECONDS if self.on == "message" else TIMEOUT_SECONDS)

    def failing(self, why: str) -> "Verdict":
        """What a failure of its command comes to. A call that it could not check is left to the person."""
        if self.strict:
            return Verdict(refuse=why, notice=why)
        return Verdict(ask=f"It could not check this call. {why}", notice=why)

    @property
    def name(self) -> str:
        """Short, so that a line has room for what the hook says."""
        script = _SCRIPT.match(self.command)
        return self.routine or (script[1] if script else f"`{one_line(self.command, 24)}`")

    @property
    def about(self) -> str:
        """All that a person must see before they agree to it."""
        when = _WHEN[self.on].format(", ".join(self.tools) or self.matcher.strip("*") or "each tool call")
        return f"{when}, run the hook {self.routine}" if self.routine else f"{when}, run the hook: {self.command}"


class Found(Struct):
    hooks: list[Hook] = []
    problems: list[str] = []
    """What is left out, and why."""
    warnings: list[str] = []
    """Those of the problems that a session tells of, since the person would count on the hook."""

    def __bool__(self) -> bool:
        return bool(self.hooks or self.warnings)

    def __add__(self, other: "Found") -> "Found":
        return Found(self.hooks + other.hooks, self.problems + other.problems, self.warnings + other.warnings)

    def on(self, event: HookEvent) -> bool:
        return any(hook.on == event for hook in self.hooks)

    def warn(self, problem: str) -> None:
        self.problems.append(problem)
        self.warnings.append(problem)


class Moment(Struct, frozen=True, omit_defaults=True):
    """What has happened. A routine gets it as its input."""

    event: HookEvent
    tool: str = ""
    input: Json = None
    result: Json = None
    message: str = ""
    answer: str = ""
    again: bool = False
    """A hook has kept this turn going before."""
    start: Start | None = None


class Verdict(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What a hook answers. Nothing in it can allow anything."""

    refuse: str = ""
    add: str = ""
    """For the model."""
    notice: str = ""
    """For the person."""
    ask: str = ""
    """Why the person must be asked about the call, whatever is granted."""
    stop: str = ""
    """Why the turn must end."""
    input: JsonObject | None = None
    """What the tool gets instead. It is judged like the model's own."""

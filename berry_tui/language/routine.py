"""A routine after the build: checked, with every name resolved, and ready to run."""

from typing import Literal

from msgspec import Struct

from berry_tui.base.limits import Limits
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.promptforge.prompt import Prompt

Kind = Literal["generator", "classifier", "code", "prompt", "content", "acp"]

LOAD = "load"
"""The host tool that reads an address. As a target of `next` it stands where a routine's id would."""


class Selection(Struct, frozen=True):
    """A `{{$.…}}` in instructions, filled in on entering a position."""

    path: str
    source: Literal["input", "parent", "state", "session_state", "context", "workspace"]
    key: str = ""
    """The State record that it reads."""


class ToolUse(Struct, frozen=True, omit_defaults=True):
    name: str
    """What the routine calls it."""
    routine: str = ""
    """The callee's id; empty for a host tool."""
    is_async: bool = False
    output: bool = False
    address: str = ""
    """Set when it is deferred: loading this address offers its interface."""
    optional: bool = False
    read_only: bool = False
    label: str = ""
    """The option `name`: the path, over `{input}`, of the name that each of its tasks has."""
    copy: str = ""
    """The path of what says that a task works in a copy of the folder. It is `$` for `copy: true`."""


class Function(Struct, frozen=True, omit_defaults=True):
    """A Python function that is marked `@tool`."""

    file: str
    """The path of its `tools.py` in the folder tree."""
    name: str
    """Its name in that file."""
    description: str
    input: JsonObject
    read_only: bool = False


class Next(Struct, frozen=True, omit_defaults=True):
    """Targets are routine ids, or `LOAD`."""

    to: str = ""
    select: str = ""
    cases: dict[str, str | None] = {}
    input: Json = "$.output"


class Configure(Struct, frozen=True):
    routine: str
    fields: tuple[str, ...]


class SmallTool(Struct, frozen=True, omit_defaults=True):
    description: str = ""
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


class Small(Struct, frozen=True, omit_defaults=True):
    """What a small model gets in place of a generator's body and tools. None leaves either as it is."""

    body: tuple[str | Selection, ...] | None = None
    tools: dict[str, SmallTool] | None = None


class Port(Struct, frozen=True, omit_defaults=True):
    input: bool = False
    output: bool = False
    limits: dict[str, int] = {}
    """Of `messages`, `bytes` and `pending`, those that the author set."""


class Routine(Struct, frozen=True, omit_defaults=True):
    id: str
    """Unique in its build, where names need not be."""
    name: str
    description: str
    kind: Kind
    file: str
    """Its path in its folder tree, for messages."""
    scope: str
    """Who owns the application State that it reaches: its library, or its agents folder."""
    body: tuple[str | Selection, ...] = ()
    """Instructions with inclusions and references expanded. Content and code are one string."""
    body_line: int = 1
    """The line of `file` on which the body starts."""
    language: str = ""
    model: ModelNeed | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    input: JsonObject | None = None
    output: JsonObject | None = None
    tools: tuple[ToolUse, ...] = ()
    """As declared, then `load` where the language brings it in."""
    references: dict[str, str] = {}
    """Each address that it may load, with the id of the routine there."""
    next: Next | None = None
    configure: Configure | None = None
    small: Small | None = None
    port: Port = Port()
    limits: Limits = {}
    prompt: Prompt | None = None
    functions: dict[str, Function] = {}
    """Those of its tools that are Python functions, by their names as tools."""
    found: bool = False
    """It is a worker that was found on this computer, and that no source names."""
    only: tuple[str, ...] = ()
    """Rules that its calls must keep to. A tool that none of them names is not narrowed."""
    without: tuple[str, ...] = ()
    """Rules that deny it tools which its patterns would match."""

    @property
    def selections(self) -> list[Selection]:
        """Those of its instructions, for a model of any size."""
        pieces = (*self.body, *((self.small and self.small.body) or ()))
        return [piece for piece in pieces if isinstance(piece, Selection)]

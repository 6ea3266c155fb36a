"""One request on its way to one model: the decisions that are the same in every API."""

from collections.abc import Callable, Iterable

from msgspec import Raw

from berry_tui.base.values import JsonObject
from berry_tui.models.apis.dialects import CACHE, REPEATED_ROLES, SCHEMA
from berry_tui.models.apis.messages import Write, alternating, encoded
from berry_tui.models.apis.schemas import OutputFormat, output_format
from berry_tui.models.apis.target import Target
from berry_tui.models.apis.toolbox import Toolbox
from berry_tui.models.connection import Message, Request
from berry_tui.models.http.wire_json import encode

CACHED = {"type": "ephemeral"}


class Draft:
    def __init__(self, request: Request, target: Target, without: frozenset[str]) -> None:
        self.request = request
        self.target = target
        self.without = without
        self.effort = target.info.effort_for(request)
        self.toolbox = Toolbox(request.tools, plain_inputs=target.family.plain_inputs)
        self.output = None if request.schema is None else output_format(request.schema, bounds=target.dialect.grammar)
        messages = request.messages
        if not messages or messages[0].role != "user":
            messages = [Message("user", ()), *messages]
        self.messages = alternating(messages) if REPEATED_ROLES in without else messages

    @property
    def instructions(self) -> str:
        instructions = self.request.instructions
        return f"{instructions}\n\n{self.output.instruction}".lstrip() if self.output else instructions

    @property
    def limit(self) -> int | None:
        return self.request.max_output_tokens or self.target.settings.max_output_tokens

    @property
    def temperature(self) -> float | None:
        return self.request.temperature if "temperature" in self.target.info.supported_parameters else None

    @property
    def thinking(self) -> bool | None:
        """Whether to switch thinking on or off; None to leave it."""
        if self.target.info.thinking != "switchable":
            return None
        return False if self.effort == "none" else self.request.thinking

    @property
    def caches(self) -> bool:
        return bool(self.request.cache_key) and CACHE not in self.without

    @property
    def switched_effort(self) -> str | None:
        """The effort for a server where an effort is also what switches thinking on and off."""
        if self.thinking is None:
            return self.effort
        return (self.effort or "medium") if self.thinking else "none"

    @property
    def may_call(self) -> bool:
        allowed = self.request.allowed
        return any(allowed is None or tool.name in allowed for tool in self.request.tools)

    @property
    def subset(self) -> list[str]:
        """The tools to name in `allowed_tools`, if it is needed and honoured."""
        if self.request.allowed is None or "allowed_tools" not in self.target.info.tool_choice:
            return []
        names = [name for name, tool in self.toolbox.by_wire_name.items() if tool.name in self.request.allowed]
        return names if len(names) < len(self.request.tools) else []

    @property
    def enforced(self) -> OutputFormat | None:
        """The schema, if it goes on the wire as well as in the instructions."""
        able = self.target.info.structured_output and SCHEMA not in self.without
        return (
            self.output
            if self.output and able and (self.target.dialect.schema_with_tools or not self.may_call)
            else None
        )

    @property
    def wire_schema(self) -> JsonObject | None:
        """What the server is to hold the reply to."""
        return self.request.grammar or (self.enforced.schema if self.enforced else None)

    def tools(self, define: Callable[[str, str, JsonObject], JsonObject]) -> list[Raw]:
        """The tools' definitions. A mask removes none, so that the cached prefix holds.

        There are none if no tool may be called and the model has no `tool_choice` to say so.
        """
        if not self.may_call and "none" not in self.target.info.tool_choice:
            return []
        definitions = []
        for name, tool in self.toolbox.by_wire_name.items():
            form = self.toolbox.forms[tool.name]
            key = f"{define.__module__} {name} {self.target.family.plain_inputs}"
            if key not in vars(tool):
                vars(tool)[key] = Raw(encode(define(name, tool.description, form.parameters)))
            definitions.append(vars(tool)[key])
        return definitions

    def written_messages(self, write: Write) -> list[bytes]:
        return encoded(self.messages, write, self.target, self.toolbox, self.without)


def cache_points(pieces: list[bytes]) -> set[int]:
    """Which written messages to mark for Claude's cache: the last, and the one that ended the request before.

    A mark looks back only 20 blocks, so the last alone could miss what is cached.
    """
    last = len(pieces) - 1
    ends = (at for at in range(last - 1, -1, -1) if is_assistant(pieces[at + 1]) and not is_assistant(pieces[at]))
    return {last, next(ends, last)}


def is_assistant(piece: bytes) -> bool:
    return piece.startswith(b'{"role":"assistant"')


def assemble(fields: JsonObject, name: bytes, pieces: Iterable[bytes]) -> bytes:
    """A JSON body of `fields`, with `pieces` as the list `name`. Null fields are left out, as servers reject some."""
    # One join, since a conversation can be megabytes long and each copy of it takes fresh memory.
    parts = list(filter(None, pieces)) or [b""]
    parts[0] = b'%s,"%s":[%s' % (encode(present(fields))[:-1], name, parts[0])
    parts[-1] += b"]}"
    return b",".join(parts)


def present(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}

"""What a server offers, in a form that needs neither the server nor the SDK."""

from typing import Protocol

from msgspec import Struct

from berry_tui.base.values import JsonObject

FORGOTTEN = "mcp_forgotten"
"""The code of a call that was not run because its server has restarted. It is safe to send again."""


class McpTool(Struct, frozen=True):
    name: str
    """The server's own name for it."""
    description: str
    input: JsonObject


class McpPrompt(Struct, frozen=True):
    name: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


class McpResource(Struct, frozen=True):
    uri: str
    description: str


class Listing(Struct, frozen=True):
    """All that a server offers. Each key is a name that is safe in a rule and in a /command."""

    tools: dict[str, McpTool] = {}
    prompts: dict[str, McpPrompt] = {}
    resources: dict[str, McpResource] = {}


class Question(Struct, frozen=True):
    """An elicitation: a form to fill in, or an address to visit."""

    message: str
    schema: JsonObject | None = None
    url: str = ""


class Caller(Protocol):
    """Whom a call in flight reports to."""

    @property
    def session(self) -> str: ...

    def notice(self, text: str) -> None: ...

    def progress(self, text: str) -> None: ...

    async def elicit(self, question: Question) -> JsonObject | None:
        """The form's value, or None when the person declines."""

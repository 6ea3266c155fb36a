"""What a server offers, in a form that needs neither the server nor the SDK."""

from typing import Literal, Protocol

from msgspec import Struct

from berry_tui.base.values import JsonObject

FORGOTTEN = "mcp_forgotten"
"""The code of a call that was not run because its server has restarted. It is safe to send again."""

SIGN_IN = "sign_in_required"
"""The code of a request that was turned away until the person signs in. It is safe to send again."""

Kind = Literal["tools", "prompts", "resources", "templates"]


class McpTool(Struct, frozen=True):
    name: str
    """The server's own name for it."""
    description: str
    input: JsonObject
    changes: bool = False
    """Its server has described its effects, and has not called it read-only."""


class McpPrompt(Struct, frozen=True):
    name: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


class McpResource(Struct, frozen=True):
    uri: str
    description: str


class McpTemplate(Struct, frozen=True):
    """Resources whose address is made from arguments."""

    uri_template: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


class LeftOut(Struct, frozen=True):
    """Something that a server has, and that Berry cannot offer."""

    name: str
    """Empty for the rest of a list that could not be read."""
    reason: str


class Listing(Struct, frozen=True):
    """All that a server offers. Each key is a name that is safe in a rule and in a /command."""

    tools: dict[str, McpTool] = {}
    prompts: dict[str, McpPrompt] = {}
    resources: dict[str, McpResource] = {}
    left_out: dict[Kind, list[LeftOut]] = {}
    templates: dict[str, McpTemplate] = {}

    @property
    def snippets(self) -> dict[str, McpPrompt | McpResource | McpTemplate]:
        """All that a /command can send. Of two with one name, a prompt comes first, and then a resource."""
        found: dict[str, McpPrompt | McpResource | McpTemplate] = {**self.prompts}
        found |= {name: one for name, one in self.resources.items() if name not in found}
        return found | {name + "_template" * (name in found): one for name, one in self.templates.items()}

    def why_not(self, tool: str) -> str:
        """Why a tool is left out, or "" if the server has none of that name."""
        return next((one.reason for one in self.left_out.get("tools", ()) if one.name == tool), "")


class Question(Struct, frozen=True):
    """An elicitation: a form to fill in, or an address to visit."""

    message: str
    schema: JsonObject | None = None
    url: str = ""


class Caller(Protocol):
    """Gets the progress, notices and questions of one call in flight."""

    @property
    def session(self) -> str: ...

    def notice(self, text: str) -> None: ...

    def progress(self, text: str) -> None: ...

    async def elicit(self, question: Question) -> JsonObject | None:
        """The form's value, or None when the person declines."""

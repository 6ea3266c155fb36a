"""The one interface that every model is reached through."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal, Protocol, runtime_checkable

from msgspec import Struct

from berry_tui.base.config import Price
from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.values import ToolCall, Usage

CUT_OFF = "The arguments were cut off by the output limit."
"""The fault of each call in a truncated reply."""

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
"""The usual efforts, from least to most."""

_NO_USAGE = Usage()


class Text(Struct, frozen=True):
    text: str


class Media(Struct, frozen=True):
    media_type: str
    base64: str


class ToolResult(Struct, frozen=True):
    id: str
    value: Json = None
    error: str | None = None


Part = Text | Media | ToolCall | ToolResult


class Message(Struct, dict=True):
    """One message of a conversation. It never changes, so a connection may keep its wire form in its `__dict__`.

    An assistant's calls are all answered, in order, by the one `tool` message after it.
    """

    role: Literal["user", "assistant", "tool"]
    parts: tuple[Part, ...]
    reasoning: str = ""
    origin: str = ""
    """For an assistant's message, the model that wrote it. `opaque` goes back only there."""
    opaque: Json = None


class ToolSpec(Struct, frozen=True, dict=True):
    """A tool under its own name and schema. The connection puts both into a form that its server takes."""

    name: str
    description: str
    input: JsonObject | None


Expected = Literal["call", "answer"] | None


class Request(Struct, kw_only=True):
    routine: str
    input: Json
    """The input of the position that asks, which scripted replies match on."""
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    allowed: Sequence[str] | None = None
    """The tools that may be called now; None for all. Every definition is sent either way."""
    schema: JsonObject | None = None
    """The final answer is to be JSON of this schema, whatever its root type."""
    shunned: Collection[str] = ()
    """The tools that the reply should not call."""
    expected: Expected = None
    """What the reply should be. Only a small model is held to these two."""
    is_enough: Callable[[str], object] | None = None
    """Given a small model's text so far, whether the rest can be done without."""
    grammar: JsonObject | None = None
    """A schema for the server to hold the reply to, exactly as it is. The instructions have explained it."""
    questions: JsonObject | None = None
    """For a System One connection: `{state, questions}`. The reply's text is the answers, as JSON."""
    effort: str | None = None
    approximate_effort: bool = False
    """The effort is the person's own `/effort`, so the nearest that the model has will do. Any other must be exact."""
    thinking: bool | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    cache_key: str = ""
    shown: bool = False
    """Whether a person watches the reply. Its stream is then read as often as a screen is drawn."""


class Reply(Struct, kw_only=True):
    text: str = ""
    """With a schema, JSON in that schema's own terms if the model complied. The runtime checks it."""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    usage: Usage = Usage()
    opaque: Json = None


class ModelFailure(Failure):
    """A request failed.

    A code in `PASSING` says that the same request can succeed later. Of the others, `context_overflow` says that the
    conversation is surely too long, and `rejected` that the server refused the request for no reason that Berry knows.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        opaque: Json = None,
        usage: Usage = _NO_USAGE,
        context: int | None = None,
    ) -> None:
        super().__init__(code, message)
        self.retryable = retryable
        """Whether another attempt soon may succeed, with nothing done by the person."""
        self.retry_after = retry_after
        """The seconds that the server asks Berry to wait, however many."""
        self.opaque = opaque
        self.usage = usage
        """What the request used before it failed: as reported, or else estimated. A refused request used nothing."""
        self.context = context
        """The model's context size in tokens, if the server's error states it."""


class ModelInfo(Struct, frozen=True, kw_only=True):
    provider: str
    id: str
    context: int | None = None
    thinking: Literal["never", "always", "switchable"] = "never"
    efforts: tuple[str, ...] = EFFORTS
    """Those that it takes, if `supported_parameters` has `effort`."""
    generates: bool = True
    """False for a System One connection, which only answers `questions`."""
    tools: Literal["yes", "barely", "no"] = "yes"
    """A model that `barely` calls tools may be given them, but its default agent has none."""
    small: bool = False
    """It gets one call at a time, and what its routine has under `small`."""
    input_modalities: tuple[str, ...] = ("text",)
    supported_parameters: tuple[str, ...] = ()
    tool_choice: tuple[str, ...] = ("auto", "none")
    structured_output: bool = True
    billed: bool = False
    """Someone may charge for it: it has a key or a price, or is outside this computer and its private network."""
    price: Price | None = None
    outage: Problem | None = None
    """What kept its server from describing it just now. It may then be able to do more than is said here."""

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def unmet(self, message: str) -> Failure:
        """The failure for something that this model cannot do. During an outage, work waits to learn if it can."""
        if self.outage:
            return Failure(self.outage.code, f"Berry cannot tell what {self.name} can do. {self.outage.message}")
        return Failure("unmet_requirement", message)

    def check_effort(self, routine: str, effort: str | None) -> None:
        """Fail unless the model takes exactly the effort that a routine sets."""
        if effort is None or ("effort" in self.supported_parameters and effort in self.efforts):
            return
        sets = f"{routine} sets effort to {one_line(effort, 40)}, but {self.name}"
        if "effort" not in self.supported_parameters:
            raise self.unmet(f"{sets} has no such setting. Choose another model, or drop it.")
        fix = "Use one of those, choose another model, or add it to efforts in the model's table"
        raise self.unmet(f"{sets} takes {', '.join(self.efforts)}. {fix}.")

    def effort_for(self, request: Request) -> str | None:
        """The effort to send for a request, or a `ModelFailure` if the model lacks one that must be exact."""
        effort = request.effort
        if effort is None or "effort" not in self.supported_parameters:
            return None
        if request.approximate_effort and effort not in self.efforts:
            # Of two that are as near, the higher is taken.
            usual = [one for one in reversed(EFFORTS) if one in self.efforts and effort in EFFORTS]
            return min(usual, key=lambda one: abs(EFFORTS.index(one) - EFFORTS.index(effort)), default=None)
        try:
            self.check_effort(request.routine, effort)
        except Failure as failure:
            raise ModelFailure(failure.code, failure.message) from None
        return effort


OnDelta = Callable[[str, str], None]
"""Takes more text and more reasoning, either of which may be empty."""


class Connection(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        """Make one attempt, or raise `ModelFailure`. Cancelling it closes the request."""


@runtime_checkable
class ReadsAhead(Connection, Protocol):
    """A connection to which an early look at a request costs the person nothing."""

    async def read_ahead(self, request: Request) -> None:
        """Read its instructions and tools, so that a request which has the same is answered sooner."""

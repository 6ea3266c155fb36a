"""What the runtime knows of a host tool."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Literal, NamedTuple, Never, Protocol, TypeVar

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.base.home import Home
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.launch import Launch, Running
from berry_tui.tools.scope import Scope

OUTSIDE_PERMISSION = "process.outside"


class ToolContext(Protocol):
    @property
    def scope(self) -> Scope: ...

    @property
    def home(self) -> Home: ...

    @property
    def config(self) -> Config: ...

    @property
    def memory(self) -> JsonObject:
        """Lasts while the session is loaded. Each tool keeps what it remembers under a key of its own."""

    @property
    def by_model(self) -> bool:
        """Whether a model makes the call, and not code."""

    @property
    def facts(self) -> JsonObject:
        """For figures that `tools.wording` needs and the result lacks. They are stored with it, and not masked."""

    def saw(self, path: Path, fingerprint: str) -> None:
        """Record which content of a file the session has seen. The record lasts as long as the session."""

    async def last_seen(self, path: Path) -> str:
        """The fingerprint that `saw` last recorded for a file, or ""."""

    async def note(self, note: JsonObject) -> None:
        """Put on disk what it takes to clean up after this call."""

    def report(self, tail: str) -> None:
        """Show the person the end of what the call has printed, or its progress. It may be called very often."""

    async def authorize(self, access: "Access") -> None:
        """Get something more allowed in the middle of a call, or raise `Failure`."""

    @property
    def attended(self) -> bool:
        """Whether anybody can be asked."""

    async def allow_rules(self) -> tuple[str, ...]:
        """The scope's rules that allow, and the lasting grants."""

    async def start_confined(self, context: Callable[[], "ToolContext"], launch: Launch) -> Running:
        """Start a command in the scope's sandbox. `context` gives the call that has it, which may become another."""


class Part(NamedTuple):
    """One command of a shell line. A line is allowed if each of its parts is."""

    subject: str
    """Its words, with nothing expanded."""
    least: str | None
    """The first words that a rule must name at least, since they reach a guarded path. None if no words are enough."""
    exactly: str | None
    """Its text as written, for a rule that names it exactly. None if the rest of the line could change its meaning."""


@dataclass(frozen=True, slots=True)
class Access:
    """What one call would do, for the policy and for the person who is asked."""

    asks: bool = False
    subject: str = ""
    """What a rule can be narrowed to: a path, a command or a host."""
    guarded: bool = False
    """Only a rule that names the subject allows it."""
    summary: str = ""
    """Completes "Allow the agent to …?"."""
    detail: str = ""
    detail_language: str = ""
    aliases: tuple[str, ...] = ()
    """Other names of the subject. A deny rule concerns them too, and a grant does not."""
    # A waiting request is known by a digest of the repr, which must stay the same across versions.
    user_folder: str = field(default="", repr=False)
    """For a path: what `~` stands for in a rule."""
    parts: tuple[Part, ...] | None = field(default=None, repr=False)
    """For a shell line: its commands. With none, a rule must name the whole line or the whole tool."""
    second: "Access | None" = field(default=None, repr=False)
    """For a move: its other end, which rules must allow too. One answer is enough for both."""
    judged_as: "AnyTool | None" = field(default=None, repr=False)
    """The `permission` that rules and answers are about, in place of the tool that is called."""
    names_guarded: bool = field(default=False, repr=False)
    """For a shell line: it names a guarded or denied path."""
    denied_as: str = field(default="", repr=False)
    """Another tool that does the same, and whose deny rules therefore hold too."""
    insisted: str = field(default="", repr=False)
    """Why the person is asked about this call whatever is granted."""
    unconfined: bool = field(default=False, repr=False)
    """It is another agent's, which no sandbox of Berry's holds."""

    @property
    def ordinary(self) -> bool:
        """It neither leaves the sandbox nor concerns a guarded path."""
        leaves = self.unconfined or (self.judged_as is not None and self.judged_as.name == OUTSIDE_PERMISSION)
        return not (self.guarded or self.names_guarded or leaves) and (not self.second or self.second.ordinary)


Context = TypeVar("Context", contravariant=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(Generic[Context]):
    """`Context` is what its functions are handed: a `ToolContext`, or more for the runtime's own tools."""

    name: str
    description: str
    input: JsonObject | None
    act: Callable[[Context, Json], Awaitable[Json]]
    """Gets an input that fits the schema, and raises `Failure`. When cancelled, it leaves nothing running."""
    effect: Literal["read", "outside"]
    """After a crash a `read` is run again, and an `outside` effect never is."""
    only_reads: Callable[[Json], bool] | None = None
    """For an `outside` tool: whether the call with this input is a `read` all the same."""
    resumes: bool = False
    """An `outside` tool that is run again all the same, since it keeps its own record and repeats nothing."""
    is_set_up: Callable[[Config, Environment], bool] | None = None
    """For a tool that needs a setting. A model is offered it only once it has that."""
    access: Callable[[Context, Json], Awaitable[Access]] | None = None
    """Says what a call would do, and changes nothing. A tool that has none is always granted."""
    covers: Callable[[str, str], bool] = str.__eq__
    """Given a grant's subject and a call's: whether the first surely covers the second."""
    touches: Callable[[str, str], bool] = str.__eq__
    """Given a deny rule's subject and a call's: whether the first may concern the second."""
    writes: Callable[[Context, Json], tuple[str, ...]] | None = None
    """Names all that the call changes. Calls that name the same thing run in the order of their admission."""
    says_it_changes: Callable[[Context], bool] | None = None
    """For an MCP tool: whether its server says that it changes things. Its calls then keep their order."""
    stoppable: bool = False
    """Stopping a call surely ends its effect. The call then fails as stopped, with what it has reported so far."""
    confinable: bool = False
    """It can do its work in the sandbox, and so also in read-only work."""
    by_name_only: bool = False
    """Only a rule that spells out its name allows it, and no glob does."""
    recover: Callable[[JsonObject], None] | None = None
    """Cleans up after a crash, given the call's last note."""


HostTool = Tool[ToolContext]
AnyTool = Tool[Never]
"""A tool with any kind of context, for code that describes or judges it and never calls it."""


def permission(name: str, covers: Callable[[str, str], bool], touches: Callable[[str, str], bool]) -> AnyTool:
    """Something that rules name as they do a tool, and that nothing calls, such as leaving the sandbox."""

    async def act(context: Never, input: Json) -> Json:
        raise NotImplementedError

    return Tool(
        name=name,
        description="",
        input=None,
        act=act,
        effect="outside",
        by_name_only=True,
        covers=covers,
        touches=touches,
    )

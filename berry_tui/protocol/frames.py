"""What the host tells a client without being asked, in order, about the one session that it has open."""

from msgspec import Struct, structs

from berry_tui.base.problem import Problem
from berry_tui.base.values import JsonObject
from berry_tui.protocol.events import AnyEvent, Requested
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import Stream


class Frame(Struct, tag_field="frame", tag=str.lower, omit_defaults=True):
    pass


class Page(Struct, omit_defaults=True):
    """Part of a transcript, oldest first."""

    events: list[AnyEvent] = []
    more: bool = False
    """There are older events."""


class Snapshot(Frame):
    """The answer to `Open`, and the first frame after each reconnection. It replaces all that the client held."""

    state: SessionState
    page: Page
    """The last shown events. Their effects are in `state` already."""
    owner: int = 0
    """The id of another process that owns the session, which can then be read and not written."""


class Update(Frame):
    """Events that are now on disk: all of them, shown or not, for `SessionState.apply`."""

    events: list[AnyEvent]


class Delta(Frame):
    """More of the reply to the `Asked` with this `call`, for `SessionState.add_delta`. `Replied` has all of it."""

    call: str
    text: str = ""
    reasoning: str = ""


class Ready(Frame):
    """Who will answer the next message, or what stands in the way. With code `no_model`, offer `ListModels`."""

    agent: str = ""
    description: str = ""
    model: str = ""
    context: int = 0
    """The model's window in tokens, where it is known."""
    why: str = ""
    """What the person should know first: why this is not the usual agent, or that the folder has gone."""
    form: JsonObject | None = None
    """The schema of the agent's input, when a line of text cannot fill it."""
    untrusted: tuple[str, ...] = ()
    """What the workspace brings that waits for `Trust`, a line each."""
    problem: Problem | None = None


class Printed(Frame):
    """The last lines that a running tool has printed, or its progress. It replaces those before."""

    call: str
    tail: str


class Progress(Frame):
    """A download or another slow preparation. A `total` of 0 is unknown; an empty `label` ends it."""

    label: str = ""
    done: int = 0
    total: int = 0
    """In bytes."""


class Stalled(Frame):
    """As of event `seq`, nothing in the session will happen until the person writes or answers."""

    seq: int


class Followed(Frame):
    """The answer to `Follow`: a call's own transcript up to event `seq`, and its replies in progress.

    From here on its deltas are sent too. `following.seen_from` says what later events add to it.
    """

    call: str
    seq: int
    page: Page
    streams: dict[str, Stream] = {}


_REQUEST_FIELDS = ("asker", "reason", "prompt", "detail", "choices", "multiple", "other", "schema", "at", "expires_at")


class Waiting(Struct):
    session: str
    title: str
    request: Requested

    @property
    def id(self) -> str:
        """As `berry answer --request` takes it."""
        return f"{self.session}:{self.request.seq}"

    @property
    def key(self) -> str:
        """The time tells it from a request of a deleted session that had the same id."""
        return f"{self.id} {self.request.at}"

    def for_programs(self) -> JsonObject:
        request = {name: getattr(self.request, name) for name in _REQUEST_FIELDS}
        request["choices"] = [structs.asdict(choice) for choice in self.request.choices]
        return {"id": self.id, "session": self.session, "title": self.title, **request}


class Inbox(Frame):
    """The open requests of all sessions, oldest first. It is sent after `WatchInbox`, and whenever it changes."""

    waiting: list[Waiting] = []


class Branch(Frame):
    """For `WatchBranch`: the folder's branch, or the start of its commit's id. Empty outside a repository."""

    name: str = ""


class Traced(Frame):
    """Lines of the trace, for a client that asked for them when it opened the session."""

    lines: list[JsonObject]


class Recap(Frame):
    """What has happened since the person last had the session in view. It is sent when they come back to it."""

    after: int
    """The last event that they could have seen, or 0 if they have never looked."""
    at: float
    runs: int = 0
    failures: int = 0
    cost: float = 0
    fault: str = ""
    """The last of the failures."""
    changes: str = ""
    """Such as "3 files (+10 −2)"."""
    files: list[str] = []
    """The first few of those."""


class Link(Frame):
    """Made by the client: it lost the host and is reaching it again or, with a `problem`, has given up."""

    problem: Problem | None = None


AnyFrame = (
    Snapshot | Update | Delta | Printed | Ready | Progress | Stalled | Followed | Inbox | Traced | Branch | Recap | Link
)

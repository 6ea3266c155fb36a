"""What a client can ask of the host. A `Command[T]` is answered with a `T`, or refused with a `Failure`.

A command that changes a session is answered only once the change is on disk.
"""

from typing import Generic, Literal, TypeVar

from msgspec import Struct, field

from berry_tui.base.limits import Limits
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.events import Answered, Ended, Requested
from berry_tui.protocol.frames import Page
from berry_tui.protocol.overview import Changes, Cursor, Glance, SessionInfo
from berry_tui.protocol.review import FileDiff, Review, Selection, UndoPlan
from berry_tui.protocol.values import Allowance, Mode, Schedule, Settings

Result = TypeVar("Result")


class RunInfo(Struct, omit_defaults=True):
    call: str
    name: str
    input: str
    """A line that tells it from the others."""
    at: float
    error: Problem | None = None


class Hit(Struct):
    session: SessionInfo
    seq: int
    snippet: str
    """One printable line around the words."""


class ScheduleInfo(Struct):
    session: str
    schedule: Schedule
    old_source: bool = False
    url: str = ""
    waiting: int = 0
    failed: int = 0
    """For a trigger: a webhook's address, how many deliveries wait, and how many have failed and are kept."""


class Grant(Struct):
    rule: str
    scope: Literal["session", "always", "configuration", "denied"]
    """The last two are in config.toml, and can be changed only there."""


class Snippet(Struct):
    """A message that a /command writes: an MCP server's prompt or resource, or a skill."""

    name: str
    description: str
    arguments: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()
    """They work too. The first is the one to show if Berry has a /command of its name."""


class ServerInfo(Struct):
    name: str
    status: Literal["running", "ready", "starting", "failed", "needs a sign-in", "left out", "not trusted", "denied"]
    """One that is `ready` starts when it is called."""
    detail: str = ""
    tools: dict[str, str] = {}
    """Their descriptions, by name."""
    prompts: int = 0
    resources: int = 0


class ServerList(Struct):
    servers: list[ServerInfo]
    problems: list[str]
    """What is wrong in the files that declare them."""
    file: str
    """Where the person declares their own."""


class ContextUse(Struct):
    model: str
    window: int
    """In tokens; 0 if it is not known."""
    tokens: dict[str, int]
    """Roughly how many each kind of content takes, by a label to show."""
    files: list[str]
    """The AGENTS.md files that the model has been given."""


class AgentInfo(Struct):
    name: str
    description: str


class ModelOffer(Struct, omit_defaults=True):
    name: str
    """As `--model` takes it."""
    description: str
    download_bytes: int = 0
    """What must be downloaded before it can answer."""


class Rewound(Struct):
    session: str
    """The fork."""
    lines: list[str]
    """What became of each piece of work and each file."""


class HostStatus(Struct):
    pid: int
    version: str
    started: float
    clients: int
    sessions: int
    runs: int


class Command(Struct, Generic[Result], tag_field="command", tag=str.lower, omit_defaults=True):
    pass


class Open(Command[str]):
    """Follow a session instead of the one before, and learn its id. A `Snapshot` frame comes first.

    A new session is stored with its first message.
    """

    settings: Settings = field(default_factory=Settings)
    """The values that are set replace the session's own, but for `folder`, which only `Move` changes."""
    session: str = ""
    """An id, or the start of one; empty for a new session."""
    latest: bool = False
    """Take the latest session of `settings.folder`, or a new one when it has none."""
    create: bool = False
    """Make `session` if there is none of that id."""
    chat: bool = True
    """Get the agent ready, and go on with an interrupted conversation."""
    attended: bool = True
    """A person is there to be asked for permission."""
    trace: str = ""
    """A file to append the trace to."""
    sends_trace: bool = False
    """Send the trace too, in `Traced` frames."""
    again: bool = False
    """This is a reconnection: a stored session's settings may have changed since, and are left as they are."""
    after: int = 0
    """Make the snapshot's page all shown events after this one."""
    servers: tuple[tuple[str, JsonObject], ...] | None = None
    """From an editor: the names and entries of its MCP servers, which replace those that the session had from one."""
    gives_up: bool = False
    """The client exits when a wait lasts. A failed first request then counts as such a wait, so it can be resumed."""
    usual_mode: bool = False
    """A new session whose settings name no mode gets the person's usual one, which is `auto`, and not `ask`."""


class SessionCommand(Command[Result]):
    session: str


class Send(SessionCommand[None]):
    """A message to the agent, or to one of its tasks."""

    content: Json
    key: str = ""
    """Random. A message whose key the session has seen is accepted without being added again."""
    queued: bool = False
    to: str = ""
    source: str = ""
    """Who it is from, if it is outside data and not the person's words."""


class Deliver(SessionCommand[None]):
    """A message from another session's agent, which a command in the foreground hands to the background host."""

    content: Json
    key: str
    origin: str
    allowance: Allowance | None


class Restart(SessionCommand[str]):
    """Move the resident, its schedules and its triggers to the current source. Gives what to tell the person."""


class Withdraw(SessionCommand[None]):
    """Take back a message that has not been read."""

    mail: int


class Answer(SessionCommand[tuple[Requested, Answered]]):
    """Answer a request: with a choice's id (a list of them for `multiple`), text, or a form's value.

    It gives the request that was answered, and the answer as it is recorded.
    """

    request: str = ""
    """Empty for the oldest, unless that is a permission which the sender may not have seen."""
    value: Json = None
    typed: bool = False
    """`value` is a line as a person typed it: a choice's id, label or number, or JSON for a form."""
    decline: bool = False
    asked: int = 0
    """Instead of `request`: the `seq` of its event, which no later request of the same step can have."""


class Press(SessionCommand[None]):
    """Press a published button."""

    surface: str
    version: int
    component: str
    key: str = ""
    """As in `Send`: one press acts once."""
    data: Json = None
    """The surface's data with what the person entered; null leaves it as published."""
    scope: str = ""
    """For a button in a templated list, the JSON Pointer of its item."""


class Interrupt(SessionCommand[None]):
    """End the turn, and leave tasks running."""


class Cancel(SessionCommand[None]):
    """End a task or a run, and all that it owns."""

    call: str


class Background(SessionCommand[str]):
    """Let a command that a model waits for go on as a started process, and give that process's id."""

    call: str = ""
    """Without one, it is the command that the turn waits for."""


class Halt(SessionCommand[str]):
    """End all of a session's work, pause its schedules, and put aside its failure or its question in prose.

    It gives what to tell the person.
    """


class Revive(SessionCommand[str]):
    """`Restart`, and start again whatever has failed or was halted. It gives what to tell the person."""


class Retry(SessionCommand[None]):
    """Ask again after a turn that failed, or start on messages that could not be started on."""


class Dismiss(SessionCommand[None]):
    """Clear an effect of unknown outcome from view."""

    call: str


class Rename(SessionCommand[None]):
    title: str


class Shell(SessionCommand[None]):
    """Run a line in the session's folder, show its output, and share that with the agent."""

    line: str
    key: str = ""


class ChangeSchedule(SessionCommand[None]):
    schedule: str
    change: Literal["pause", "resume", "delete"]


class SetMode(SessionCommand[None]):
    mode: Mode


class AddFolder(SessionCommand[None]):
    """Have another folder count as part of the workspace, or no longer."""

    folder: str
    remove: bool = False


class StartPlanning(SessionCommand[None]):
    """Make the session read-only until the person approves a plan, or chooses a mode."""


class SetEffort(SessionCommand[None]):
    effort: str
    """Empty for the model's own."""


class ListGrants(SessionCommand[list[Grant]]):
    pass


class AddGrant(SessionCommand[None]):
    grant: Grant


class Revoke(SessionCommand[None]):
    grant: Grant


class Trust(SessionCommand[None]):
    """Let the workspace's own agents, servers and settings take effect, or stop that."""

    trusted: bool = True


class Adopt(SessionCommand[list[str]]):
    """Use other clients' MCP servers, or stop that. With None it only gives the lines about them."""

    adopt: bool | None = None


class Compact(SessionCommand[None]):
    """Summarise the agent's conversation now."""

    wishes: str = ""
    """What the person asks of the summary."""


class Undo(SessionCommand[UndoPlan]):
    """Take back changes to files, and learn what became of each file."""

    selection: Selection = Selection()
    unsure: bool = False
    """Also those that may be the person's own."""
    plan: str = ""
    """The id of the preview that the person has agreed to. If the undo would now do something else, it is refused."""


class Rewind(SessionCommand[Rewound]):
    """Stop the work since one of the person's messages, undo its file edits, and fork the session before it."""

    before: int
    undo: bool = True
    """Without it the files stay as they are, and tasks that are older than the message go on."""
    unsure: bool = False
    """As in `Undo`."""
    plan: str = ""
    """As in `Undo`. It is checked once the work has stopped, since that may change files until then."""


class Move(SessionCommand[None]):
    """Point the session at its folder's new place."""

    folder: str


class ListSnippets(SessionCommand[list[Snippet]]):
    """List skills and MCP prompts. This may start MCP servers, so send it only when the person opens the list."""


class ListServers(SessionCommand[ServerList]):
    """List the MCP servers. Those whose tools are not known yet are started."""


class MeasureContext(SessionCommand[ContextUse]):
    """Learn what fills the model's window in the agent's next request."""


class ExpandSnippet(SessionCommand[Json]):
    """The content to send for a snippet, given what the person typed after its name."""

    name: str
    text: str = ""


class Follow(SessionCommand[None]):
    """Read a task or a side run as it goes on, instead of the one before. A `Followed` frame comes first."""

    call: str = ""
    """Empty to stop."""


class Delete(SessionCommand[None]):
    """Stop a session and remove all its text from the disk. Its clients get the snapshot of an empty session."""


class ReadingCommand(Command[Result]):
    """A command that only reads a session, and so works whichever process owns it."""

    session: str


class Older(ReadingCommand[Page]):
    """The shown events before this one."""

    before: int
    call: str = ""
    """A call whose own transcript is wanted, as in `Follow`."""


class ListRuns(ReadingCommand[list[RunInfo]]):
    """The session's latest runs, newest first."""


class Peek(ReadingCommand[Glance]):
    """Look at the end of a session without opening it. It stays unread."""

    thorough: bool = False
    """Also work out which files have changed, for its recap, and whether its source has been edited."""


class LastResult(ReadingCommand[Ended | None]):
    """How the session's last main run ended, if it has."""


class Trace(ReadingCommand[list[JsonObject]]):
    """The last trace lines of a run or a call: its path, each choice, and each request as it was sent."""

    call: str


class Export(ReadingCommand[str]):
    format: Literal["markdown", "json"] = "markdown"


class Fork(ReadingCommand[str]):
    """Make a new session with this one's messages and session State as of a turn boundary, and learn its id."""

    before: int = 0
    """The shown event of one of the person's messages; 0 for the end of the last whole turn."""


class ListMessages(ReadingCommand[list[Hit]]):
    """The person's latest messages, newest first: the places to fork from. Each `snippet` is the whole text."""


class ListChanges(ReadingCommand[Review]):
    """The session's changes to files that still stand, by turn and by task."""


class ReadDiff(ReadingCommand[list[FileDiff]]):
    selection: Selection = Selection()


class PreviewUndo(ReadingCommand[UndoPlan]):
    """What `Undo` would do, with the changes that may be the person's own."""

    selection: Selection = Selection()


class Start(SessionCommand[str]):
    """Start one run of a routine, and learn its id."""

    entry: str
    input: Json = None
    text: str | None = None
    """Instead of `input`: text that fills the routine's input as a chat message would."""


class Resume(SessionCommand[str]):
    """Go on with the session's unfinished runs, and learn the id of the main one."""

    limits: Limits = {}
    """Replace those that the runs were started with."""


class ListAgents(SessionCommand[list[AgentInfo]]):
    pass


class ChooseAgent(SessionCommand[None]):
    """Change the session's agent, from its next run."""

    name: str


class ListModels(SessionCommand[list[ModelOffer]]):
    pass


class ChooseModel(SessionCommand[None]):
    """Get a model ready, with `Progress` frames, then use it here and remember it for new sessions."""

    name: str


class ListSessions(Command[list[SessionInfo]]):
    """List sessions, the most recently changed first."""

    folder: str = ""
    limit: int = 200


class Search(Command[list[Hit]]):
    """The newest messages, in any session, that hold all these words. The last may be the start of a word."""

    words: str
    limit: int = 50


class ListSchedules(Command[list[ScheduleInfo]]):
    pass


class WatchInbox(Command[None]):
    """Ask for `Inbox` frames. A client asks again by itself after a reconnection.

    The host leaves it to such a client to tell the person of new requests.
    """

    once: bool = False
    """Ask for only one frame, to list the requests that are open now."""


class WatchBranch(Command[None]):
    """Ask for `Branch` frames about a folder, instead of the one before. Ask again after each `Snapshot`."""

    folder: str


class AwaitRows(Command[Changes]):
    """The overview's rows. With the last answer's `cursor`, it waits until some change, and gives only those."""

    cursor: Cursor | None = None
    first: int = 0
    """Without a cursor: give only so many, to fill a screen quickly."""


class Focus(Command[None]):
    """Say whether the client's terminal has the focus. A client says it again by itself after a reconnection."""

    focused: bool
    covered: bool = False
    """Something else is shown in the place of its session."""


class StartResident(Command[str]):
    """Store a session whose id is `name`, for the background host to run. Gives why it is not in `auto` as asked."""

    name: str
    settings: Settings
    text: Json = None
    """Its first message."""
    job: bool = False
    """The name is random. So the text gives the title, and sending this again adds nothing."""


class Wake(Command[None]):
    """Tell the host that another process has changed the schedules, the open requests or the phone's pairing."""


class ServeWebhooks(Command[int]):
    """Have the host listen for webhooks, and learn the port."""


class Status(Command[HostStatus]):
    pass


class Stop(Command[None]):
    """Stop the host. Its unfinished runs go on when it next starts."""

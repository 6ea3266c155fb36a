"""Everything that happens in a session. The journal stores these, and every screen is a view of them.

These classes are the stored format: a field may be added with a default, and anything else needs a migration.

Each *step* of a call (a model request, a message read, a call that it makes) has an id: the call's id, a dot, and
its number in the order of admission. A run's id is that of its root call, and has no dot.
"""

from enum import Enum
from typing import ClassVar, Literal

from msgspec import Struct

from berry_tui.base.limits import Limits
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, JsonObject
from berry_tui.protocol.values import Allowance, Choice, Schedule, Settings, ToolCall, Usage

Source = Literal[
    "user",
    "timer",
    "action",
    "parent",
    "session",
    "shell",
    "process",
    "command",
    "outside",
    "completion",
    "input",
    "runtime",
]
"""Who a message is from.

`command` is a program that Berry started, `input` a position's own input, and `runtime` a correction or another notice.
`outside` is data from a trigger or a script, which the message's `origin` names.
"""

STOPPED_BY_HAND = ("cancelled", "interrupted")
"""The codes of the errors that are no failure."""

RunMode = Literal["chat", "run", "side"]


class Purpose(Enum):
    """Why a run exists. A chat or a single run is the session's *main* run; the others go on beside that."""

    CHAT = "chat"
    SINGLE_RUN = "run"
    BUTTON = "action"
    OCCURRENCE = "timer"
    SHELL_LINE = "shell"
    PROCESS = "process"
    COMPACTION = "runtime"

    @property
    def is_main(self) -> bool:
        return self is Purpose.CHAT or self is Purpose.SINGLE_RUN


_STORED: dict[Purpose, tuple[RunMode, Source]] = {
    Purpose.CHAT: ("chat", "input"),
    Purpose.SINGLE_RUN: ("run", "input"),
    Purpose.BUTTON: ("side", "action"),
    Purpose.OCCURRENCE: ("side", "timer"),
    Purpose.SHELL_LINE: ("side", "shell"),
    Purpose.PROCESS: ("side", "process"),
    Purpose.COMPACTION: ("side", "runtime"),
}
"""How a `RunStarted` stores its purpose. A main run's source then becomes that of the message which starts it."""


def parent_of(call: str) -> str:
    """The call that admitted this step, or "" for a run."""
    return call.rpartition(".")[0]


def run_of(call: str) -> str:
    return call.partition(".")[0]


def titled(name: str, label: str) -> str:
    """What people call a task: its routine, and its own name if it has another."""
    return name if label in ("", name) else label if label.startswith(f"{name}-") else f"{name} {label}"


class Event(Struct, tag_field="kind", tag=str.lower, kw_only=True, omit_defaults=True):
    BULK: ClassVar[str] = ""
    """The field that may be large. The store keeps each such value once, by digest."""

    seq: int = 0
    """The event's number in its session, from 1."""
    at: float = 0
    """Seconds since the epoch."""
    shown: bool = False
    """It belongs in the session's transcript."""
    thread: str = ""
    """The model conversation that it extends: a resident's name, or a call's id after `@` (kept) or `#` (not kept)."""
    unsearched: bool = False
    """It repeats a password, so the search index leaves it out."""


class Configured(Event):
    settings: Settings


class Titled(Event):
    title: str


class Posted(Event):
    """A message was accepted. It waits in a mailbox until a `RunStarted` or a `Read` names its `seq`."""

    BULK = "content"
    content: Json = None
    source: Source = "user"
    to: str = ""
    """A task's id, or "" for the session's agent."""
    key: str = ""
    """Chosen by the sender, so that sending again after a lost answer adds nothing."""
    queued: bool = False
    """It waits for the end of the turn instead of steering it."""
    schedule: str = ""
    allowance: Allowance | None = None
    """The daily allowance that its sender draws on, if any."""
    origin: str = ""
    """Its sender in words, such as `webhook ci`, where `source` alone does not say who that is."""


class Withdrawn(Event):
    mail: int


class RunStarted(Event):
    """Shown as the person's message when `source` is `user`."""

    BULK = "input"
    call: str
    name: str
    routine: str
    revision: str
    mode: RunMode
    limits: Limits
    input: Json = None
    source: Source = "input"
    mail: int = 0
    hosted: bool = False
    """The background host started it, and so restores it."""
    tool: str = ""
    """For an action: the one tool of `routine` that the run calls, instead of entering it."""
    label: str = ""
    """For an action: what its button said."""
    obscured: bool = False
    """For an action: its input may hold the text of an obscured field, so no list shows that, or its calls' inputs."""
    key: str = ""
    schedule: str = ""
    allowance: Allowance | None = None
    """For a run that starts with no message; any other takes its message's."""
    read_only: bool = False
    """For an occurrence: its schedule was made by a read-only call, so it is read-only too."""
    owner: str = ""
    """For a process: the named task that started it, which hears of its end."""
    copy: str = ""
    """For a process: the copy of the folder that it runs in."""
    origin: str = ""
    """That of its message, or the trigger whose delivery it handles."""

    @property
    def purpose(self) -> Purpose:
        return Purpose(self.source if self.mode == "side" else self.mode)

    @classmethod
    def of(cls, purpose: Purpose, name: str, routine: str, revision: str, limits: Limits) -> "RunStarted":
        mode, source = _STORED[purpose]
        return cls("", name, routine, revision, mode, limits, source=source)


class Entered(Event):
    """A call moved to a routine."""

    BULK = "input"
    call: str
    name: str
    routine: str
    input: Json = None
    steps: int = 0
    """How many steps the call had admitted before."""
    limits: Limits = {}
    anew: bool = False
    """An interrupted resident starts over: `input` and `source` stand for the person's message, as a run's do."""
    source: Source = "input"
    edition: int = 0
    """For JavaScript: the rules by which it began, and so must be replayed."""


class Started(Event):
    """A call to a routine or a host tool, or a sleep, was admitted."""

    BULK = "input"
    call: str
    name: str
    routine: str = ""
    """The routine's id in the build; empty for a host tool or a sleep."""
    input: Json = None
    task: bool = False
    """It is async: this event is its receipt, and its `Ended` is a message to the caller."""
    forward: bool = False
    """What it emits reaches the session's output."""
    slot: int = 0
    """Which of a reply's tool calls it answers."""
    arm: bool = False
    """It is an arm of a prompt's fan-out. It is marked as a task to be listed like one, but its end is no message."""
    read_only: bool = False
    """Its scope is its caller's, narrowed so that it can change nothing outside Berry."""
    label: str = ""
    """For a task, its own name, which none of its caller's other running tasks has.

    For a step that the runtime takes by itself, what the person is told that it does.
    """
    conversation: str = ""
    """For a named task: the thread of its first position. A follow-up has that of the task which it follows."""
    copy: str = ""
    """The name of the copy of the folder that it works in."""


class Acting(Event):
    """An outside effect is about to happen. With no `Ended` after it, its outcome is unknown."""

    BULK = "replaced"
    call: str
    note: JsonObject = {}
    """What the tool needs to clean up after a crash, such as a process group."""
    replaced: str = ""
    """From version 0.1.0: the bytes that an edit replaced, in base64."""


class Seen(Event):
    """An agent read or wrote a file, and may change it only while it stays so. Both fields are digests."""

    path: str
    content: str


class Ended(Event):
    """A call returned or failed. For a run, it is shown when its result or error is for the person to see."""

    BULK = "value"
    call: str
    name: str
    value: Json = None
    error: Problem | None = None
    task: bool = False
    slot: int = 0
    seconds: float = 0
    """How long the call took, without any wait for permission."""
    wording: JsonObject | None = None
    """If a model reads the result as plain text: what `tools.wording` needs besides the value."""
    label: str = ""
    note: str = ""
    """For a task: its name, and what became of its copy of the folder. For a tool, `note` is what hooks add."""
    halt: str = ""
    """Why a hook on this call ends the turn."""


class Read(Event):
    """A call took a message."""

    BULK = "content"
    call: str
    source: Source
    content: Json = None
    mail: int = 0
    """The `seq` of its `Posted`, or of a task's `Ended`; 0 when it did not come through the mailbox."""
    sender: str = ""
    """For a completion, the task's id."""
    name: str = ""
    """For a completion, the name of what was called."""
    error: Problem | None = None
    subject: str = ""
    """For a completion, what told the task from others of its name."""
    time: str = ""
    """The time of day that a model is told with it."""
    worded: bool = False
    """For a completion: a model reads the result as plain text."""
    label: str = ""
    note: str = ""
    """For a completion, those of the task's `Ended`."""
    origin: str = ""
    """That of its message. For an `input`, the origin of the outside data that started the work."""


class Asked(Event):
    """A model request is about to be sent. Its messages are those of its `thread`."""

    BULK = "instructions"
    call: str
    name: str
    model: str
    instructions: str = ""
    tools: tuple[str, ...] = ()
    allowed: tuple[str, ...] | None = None
    effort: str | None = None
    thinking: bool | None = None
    excerpt: int = 0
    """How many characters of one result the model is given."""
    resent: bool = False
    """It was in flight at a crash, and has been counted already."""
    kept: int | None = None
    """For a prompt, which owns its messages: how many of the thread's stay, counting replies. `added` follow them."""
    added: tuple[JsonObject, ...] = ()
    summarises: bool = False
    """It asks for a summary of its caller's conversation."""


class Replied(Event):
    """A model request ended."""

    BULK = "text"
    call: str
    name: str
    model: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    generated: bool = True
    """False when `text` holds a System One model's answers."""
    usage: Usage = Usage()
    error: Problem | None = None
    """Code `interrupted` keeps the partial text; any other error has none."""
    retry_in: float | None = None
    """Seconds until the request is sent again, after an error that may pass."""
    opaque: Json = None
    """What the connection needs back later, such as signed reasoning."""
    seconds: float = 0
    waits: bool = False
    """The caller waits for the error to pass, which a `Delayed` says. If it used no tokens, it counts as no call."""


class Delayed(Event):
    """A call waits for something to pass, such as an outage. Without a `problem`, the wait is over."""

    call: str
    """Empty when the session's agent cannot start."""
    problem: Problem | None = None
    since: float = 0
    until: float | None = None
    """The next try, where the provider has named a time that is far off."""
    lasting: bool = False
    """It will not pass soon, so a command in the foreground stops waiting for it."""


class Summarised(Event):
    """A conversation's messages before event `kept` were replaced by `text`. The journal keeps them."""

    BULK = "text"
    call: str
    kept: int
    text: str = ""
    tokens: int = 0
    """For the session's agent, roughly the size of its context afterwards."""
    request: str = ""
    """What the turn in progress was asked, word for word, if that is among the messages replaced."""
    requests: tuple[str, ...] = ()
    plans: dict[str, str] = {}
    """These two are the earlier requests, and the plans by their headings, word for word."""
    topics: tuple[str, ...] = ()
    """Those of the `Briefed` notes to tell again. A summary drops every note."""


class Fixed(Event):
    """What a conversation's instructions and tools are made from, until its next summary."""

    BULK = "sources"
    call: str
    sources: JsonObject = {}
    hidden: tuple[str, ...] = ()
    """The tools that are not offered, since they are not set up."""
    searched: tuple[str, ...] = ()
    """The tools that are found by search, since there are too many to list."""

    @classmethod
    def of(
        cls, workspace: JsonObject, listed: JsonObject, hidden: tuple[str, ...] = (), searched: tuple[str, ...] = ()
    ) -> "Fixed":
        return cls("", {"workspace": workspace, "listed": listed}, hidden, searched)

    @property
    def workspace(self) -> JsonObject:
        """The result of `runtime.workspace.read`, if the instructions select from it."""
        return dict(self.sources.get("workspace", {}))

    @property
    def listed(self) -> JsonObject:
        """The description and input of each MCP tool, by name."""
        return dict(self.sources.get("listed", {}))


class Briefed(Event):
    """The runtime gave a model a note on its surroundings. It replaces the last note on the same topic."""

    BULK = "text"
    call: str
    topic: str
    """A word, or the path of a file that the note holds."""
    text: str = ""


class Emitted(Event):
    """A routine wrote to its output port."""

    BULK = "content"
    call: str
    name: str
    content: Json = None


class Logged(Event):
    call: str
    text: str


class Requested(Event):
    """A question to the person. With neither `choices` nor `schema`, the answer is text."""

    call: str
    """The request's id: the step that asks."""
    asker: str
    prompt: str
    reason: Literal["question", "permission", "limit"] = "question"
    """Only the runtime raises a `permission` or a `limit`; front ends draw those as no agent can."""
    detail: str = ""
    """For a permission: the command, or the diff when `detail_language` is `diff`."""
    detail_language: str = ""
    choices: tuple[Choice, ...] = ()
    multiple: bool = False
    other: bool = False
    schema: JsonObject | None = None
    expires_at: float | None = None
    ordinary: bool = False
    """For a permission: it neither leaves the sandbox nor concerns a guarded path, so a phone may allow it."""
    secret: bool = False
    """Only the asker gets the answer. The journal holds that there was one."""
    link: str = ""
    """An address in the prompt that the person is to open. A front end that wraps it offers to open and copy it."""

    def closed(self, status: Literal["declined", "withdrawn"], *, shown: bool = False) -> "Answered":
        """A secret request leaves nothing for a transcript: no prompt, and no entry."""
        prompt = "" if self.secret else self.prompt
        return Answered(self.call, status, asker=self.asker, prompt=prompt, shown=shown and not self.secret)


class Answered(Event):
    """A request was closed. It is `withdrawn` when its asker ended first."""

    call: str
    status: Literal["answered", "declined", "expired", "withdrawn"]
    value: Json = None
    asker: str = ""
    prompt: str = ""
    label: str = ""
    """The answer as the person would say it."""


class Obscured(Event):
    """The person has typed these into fields that hide their text. The next event passes them on."""

    passwords: tuple[str, ...]


class Published(Event):
    """A surface as it now is, whole."""

    BULK = "components"
    surface: str
    version: int
    components: list[JsonObject] = []
    data: Json = None
    actions: JsonObject = {}
    bound: int = 0
    """The version in which `actions` last changed. A press on an older version is refused."""
    removed: bool = False
    name: str = ""
    routine: str = ""
    revision: str = ""


class Scheduled(Event):
    """A schedule as it now is, whole."""

    schedule: Schedule
    created: bool = False


class Pruned(Event):
    """Stands in the stored journal for `count` quiet occurrences of a schedule, whose own events have been removed.

    It takes the `seq` of a removed event, so a client that follows the session never hears it.
    """

    BULK = "record"
    schedule: str
    count: int
    cost: float = 0
    tokens: int = 0
    name: str = ""
    since: float = 0
    """When the first of them began. `at` is when the last did."""
    record: JsonObject = {}
    """With a `count` of 0: the input of a change that one of them made to the session's State. A fork needs it."""
    version: int = 0
    """The version that the change gave the record; 0 if it deleted it."""


class Forked(Event):
    """The events before this one are copies of `origin`'s. Nothing that they left open goes on here."""

    origin: str


class Interrupted(Event):
    """The person ended the turn. Other mail is held until they next write or press a button."""


class TurnEnded(Event):
    """The agent awaits input while its run goes on. The end of its run ends a turn too."""

    failed: bool = False


class Clocked(Event):
    """A call with a deadline has been active for `seconds` in all."""

    call: str
    seconds: float


class Renewed(Event):
    """The person gave a run a fresh budget."""

    call: str


class Limited(Event):
    """The person changed some of a run's limits. What it has spent still counts."""

    call: str
    limits: Limits


class Granted(Event):
    """The person allowed a tool for the rest of the session, or took that back."""

    rule: str
    revoked: bool = False


class Dismissed(Event):
    """The person has seen an effect of unknown outcome."""

    call: str


class Noted(Event):
    """Something that the runtime tells the person."""

    text: str
    level: Literal["info", "error"] = "info"
    code: str = ""


Instant = Read | Emitted | Replied | Summarised | Fixed | Briefed
"""The events that can each be a whole step."""

AnyEvent = (
    Configured
    | Titled
    | Posted
    | Withdrawn
    | RunStarted
    | Entered
    | Started
    | Acting
    | Seen
    | Ended
    | Read
    | Asked
    | Replied
    | Delayed
    | Summarised
    | Fixed
    | Briefed
    | Emitted
    | Logged
    | Requested
    | Answered
    | Obscured
    | Published
    | Scheduled
    | Pruned
    | Forked
    | Interrupted
    | TurnEnded
    | Clocked
    | Renewed
    | Limited
    | Granted
    | Dismissed
    | Noted
)

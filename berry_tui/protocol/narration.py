"""A session's frames, told in order for the front ends that can only append text: line mode, and editors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from berry_tui.base.problem import Problem
from berry_tui.base.text import one_line, printable, spelled_out
from berry_tui.base.values import to_json
from berry_tui.protocol import entries, events
from berry_tui.protocol.frames import AnyFrame, Delta, Link, Snapshot, Update
from berry_tui.protocol.state import SessionState


def turn_is_over(state: SessionState) -> bool:
    """The agent is idle, and no message waits to give it a turn."""
    unread = (mail for mail in state.mail.values() if mail.source != "completion")
    return not state.busy and not any(not mail.to or state.is_main(mail.to) for mail in unread)


def given_up(state: SessionState) -> Problem | None:
    """The cause of a wait that a command in the foreground should not sit through."""
    own = (delay for call, delay in state.delays.items() if not call or state.is_main(events.run_of(call)))
    return next((delay.problem for delay in own if delay.lasting), None)


def rest_of(whole: str, sent: str) -> str | None:
    """What a reply adds to the text that was streamed, or None if it differs from that and must be shown afresh."""
    start = sent.lstrip()
    if whole.lstrip().startswith(start):
        return whole.lstrip()[len(start) :] if start else whole
    return "" if start.startswith(whole.strip()) else None


def request_lines(request: events.Requested) -> list[str]:
    """Only a permission or a limit starts at the margin with `!!`: an agent's own words are indented."""
    head = (
        f"? {one_line(request.asker)} asks:" if request.reason == "question" else f"!! {request.reason.capitalize()}:"
    )
    shown = printable if request.reason == "question" else spelled_out
    body = shown(f"{request.prompt}\n{request.detail}".replace("\r\n", "\n")).strip()
    lines = [head, *(f"    {line}" for line in body.split("\n"))]
    for number, choice in enumerate(request.choices, 1):
        lines.append(
            f"  {number}. {one_line(choice.label)}" + (f": {one_line(choice.description)}" * bool(choice.description))
        )
    if request.schema is not None:
        lines.append(f"  Answer with JSON of this schema: {one_line(to_json(request.schema), 2000)}")
    elif request.multiple or request.other:
        refusal = "Or begin with 'no' and say what to do instead"
        own_words = refusal if request.reason == "permission" else "Or answer in your own words"
        ways = ["Several, with commas between"] * request.multiple + [own_words] * request.other
        lines.append(f"  {'. '.join(ways)}.")
    return lines


class GrowingReply(Protocol):
    """One reply, as far as the person has been given it."""

    def add(self, text: str, reasoning: str) -> None: ...

    def reach(self, text: str, reasoning: str, *, ended: bool) -> None:
        """Give what is still missing of the reply so far. Deltas are missed while the host is lost."""


Reply = TypeVar("Reply", bound=GrowingReply)


class Narrator(ABC, Generic[Reply]):
    """Decides what is told, and tells each thing once, also across a reconnection. A subclass decides how."""

    def __init__(self, *, history: bool) -> None:
        """With `history`, the conversation that the first snapshot holds is told too."""
        self.columns: Callable[[], int] = lambda: 120
        """The width at which a surface's rows fold."""
        self._history = history
        self._session: str | None = None
        self._replies: dict[str, Reply] = {}
        self._calls: dict[str, entries.Entry] = {}
        self._surfaces: dict[str, list[str]] = {}
        self._unknown: set[str] = set()
        self._requests: dict[str, int] = {}
        """The `seq` of each open request that has been told. A later one may have the same id."""

    @abstractmethod
    def new_reply(self) -> Reply: ...

    @abstractmethod
    def tell_entry(self, entry: entries.Entry, event: events.Event, *, past: bool) -> None:
        """A reply's text has been given already. `past` marks what happened before the session was opened here."""

    @abstractmethod
    def tell_surface(self, text: str) -> None: ...

    @abstractmethod
    def tell_note(self, text: str, mark: str) -> None: ...

    def tell_request(self, request: events.Requested) -> None:
        """A request has been opened."""

    def tell_restart(self, cut: Reply) -> None:
        """The request that this reply was for is being sent again."""

    def frame(self, frame: AnyFrame) -> None:
        match frame:
            case Delta():
                self._reply(frame.call).add(frame.text, frame.reasoning)
            case Update():
                for event in frame.events:
                    self.event(event)
            case Snapshot():
                self._snapshot(frame)
            case Link(problem=None):
                self.tell_note("Lost the host; starting it again.", "·")

    def event(self, event: events.Event, *, past: bool = False) -> None:
        match event:
            case events.Requested() if self._requests.get(event.call) != event.seq:
                self._requests[event.call] = event.seq
                self.tell_request(event)
            case events.Answered():
                self._requests.pop(event.call, None)
            case events.Published():
                self._published(event)
            case events.Asked() if cut := self._replies.pop(event.call, None):
                self.tell_restart(cut)
        if entry := entries.entry_of(event):
            self.tell_entry(self._completed(entry), event, past=past)
        if isinstance(event, events.Replied):
            self._replies.pop(event.call, None)

    def forget_session(self) -> None:
        """Another session is shown from here on, whose calls may have the same ids."""
        self._replies, self._calls, self._surfaces, self._unknown, self._requests = {}, {}, {}, set(), {}

    def _snapshot(self, snapshot: Snapshot) -> None:
        state, page = snapshot.state, snapshot.page.events
        before, self._session = self._session, state.id
        if before not in (None, state.id):
            self.forget_session()
            self.tell_note(f"Now in session {one_line(f'{state.id} {state.title}')}", "·")
            page = page[_start_of_last_exchange(page) :]
        for event in page if before is not None or self._history else ():
            self.event(event, past=before != state.id)
        for standing in (*state.surfaces.values(), *state.requests.values()):
            self.event(standing)
        for call, stream in state.streams.items():
            if stream.shown:
                self._reply(call).reach("".join(stream.text), "".join(stream.reasoning), ended=False)
        for call, ended in state.unknown.items():
            if call not in self._unknown:
                self._unknown.add(call)
                self.tell_note(f"The outcome of {ended.name} ({call}) is unknown. Check it before repeating it.", "!")

    def _reply(self, call: str) -> Reply:
        if call not in self._replies:
            self._replies[call] = self.new_reply()
        return self._replies[call]

    def _completed(self, entry: entries.Entry) -> entries.Entry:
        """Gives the rest of a reply that has ended, and adds to the end of a tool call what its start knew."""
        match entry:
            case entries.Reply(ended=True):
                self._reply(entry.call).reach(entry.text, entry.reasoning, ended=True)
            case entries.ToolUse(status="running"):
                self._calls[entry.call] = entry
            case entries.ToolUse():
                return entries.merged(self._calls.pop(entry.call, entry), entry)
        return entry

    def _published(self, surface: events.Published) -> None:
        """A surface is told as framed text, unless it looks as it did."""
        from berry_tui.protocol.surfaces.text import surface_lines

        before, lines = self._surfaces.pop(surface.surface, []), surface_lines(surface, width=self.columns() - 2)
        if lines:
            self._surfaces[surface.surface] = lines
        if lines != before:
            title = f"┌ {one_line(surface.surface)}" + " was removed" * surface.removed
            self.tell_surface("\n".join([title, *(f"│ {line}" for line in lines)]))


def _start_of_last_exchange(page: Sequence[events.Event]) -> int:
    messages = (index for index, event in enumerate(page) if isinstance(entries.entry_of(event), entries.Message))
    return max(messages, default=0)

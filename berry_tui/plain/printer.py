"""A session as lines of text. Replies are printed a whole line at a time, which is what screen readers follow best."""

import re
from collections.abc import Callable

from berry_tui.base.text import one_line, printable, spelled_out
from berry_tui.base.values import to_json
from berry_tui.protocol import entries, events
from berry_tui.protocol.frames import AnyFrame, Delta, Link, Progress, Ready, Snapshot, Update
from berry_tui.protocol.narration import LOST_HOST, ShownSurfaces, rest_of, unknown_outcome

Write = Callable[[str], None]

_LINE_START = r"(?m)^(?=[\u200b-\u200f\u2060\ufeff]*(?:{}))"
_LIKE_A_PROMPT = re.compile(_LINE_START.format(r"!!\s|›\s|\? .* asks:|answer (?:“.*” )?›"))
_LIKE_A_COMPLETION = re.compile(_LINE_START.format(r"✓ .* finished *$|✗ .* failed:"))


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
        ways = ["Several, with commas between"] * request.multiple + ["Or answer in your own words"] * request.other
        lines.append(f"  {'. '.join(ways)}.")
    return lines


def _quoted(text: str) -> str:
    """Outside text, in which no line passes for a request or for the person's message."""
    return _LIKE_A_PROMPT.sub("> ", printable(text))


def untrusted_lines(ready: Ready, how: str) -> str:
    waiting = "".join(f"\n  {line}" for line in ready.untrusted)
    return f"This folder brings what you have not trusted; {how} allows it:{waiting}"


class Printer:
    def __init__(self, say: Write, note: Write, *, history: bool = False) -> None:
        """`say` takes the conversation, and `note` errors and progress."""
        self._say_own: Write = lambda text: say(printable(text))
        self._say: Write = lambda text: say(_LIKE_A_COMPLETION.sub("> ", _quoted(text)))
        self._note: Write = lambda text: note(_quoted(text))
        self._history = history
        self._opened = False
        self._streams: dict[str, tuple[list[str], list[str]]] = {}
        """For each reply in progress: the lines that have been printed, and the start of the next."""
        self._calls: dict[str, entries.Entry] = {}
        self._surfaces = ShownSurfaces()
        self._requests: dict[str, int] = {}
        """The `seq` of each open request that has been printed. A later one may have the same id."""
        self._tenths = "", 0

    def frame(self, frame: AnyFrame) -> None:
        match frame:
            case Snapshot():
                self._snapshot(frame)
            case Update():
                for event in frame.events:
                    self.event(event)
            case Delta():
                self._delta(frame.call, frame.text)
            case Progress():
                self._progress(frame)
            case Link(problem=None):
                self._note(f"· {LOST_HOST}")

    def _snapshot(self, snapshot: Snapshot) -> None:
        if self._opened or self._history:
            for event in snapshot.page.events:
                self.event(event, own_messages=not self._opened)
        self._opened = True
        for standing in (*snapshot.state.surfaces.values(), *snapshot.state.requests.values()):
            self.event(standing)
        for call, stream in snapshot.state.streams.items():
            if stream.shown:
                self._catch_up(call, "".join(stream.text))
        for ended in snapshot.state.unknown.values():
            self._note(f"! {unknown_outcome(ended)}")

    def event(self, event: events.Event, *, own_messages: bool = False) -> None:
        if isinstance(event, events.Answered):
            self._requests.pop(event.call, None)
        if isinstance(event, events.Requested):
            if self._requests.get(event.call) != event.seq:
                self._requests[event.call] = event.seq
                self._say_own("\n".join(request_lines(event)))
        elif isinstance(event, events.Published):
            if text := self._surfaces.change(event):
                self._say(text)
        elif entry := entries.entry_of(event):
            if isinstance(event, events.Asked | events.Replied) and not (
                isinstance(entry, entries.Reply) and entry.ended
            ):
                self._streams.pop(event.call, None)
            if own_messages or not isinstance(entry, entries.Message):
                self._entry(entry)

    def _entry(self, entry: entries.Entry) -> None:
        match entry:
            case entries.Message():
                self._say_own(f"› {_quoted(entry.text)}")
            case entries.Reply(ended=True):
                self._catch_up(entry.call, entry.text.rstrip())
                if last_line := "".join(self._streams.pop(entry.call)[1]):
                    self._say(last_line)
                if entry.note:
                    self._note(f"· {entry.note}")
            case entries.ToolUse(status="running"):
                self._calls[entry.call] = entry
            case entries.ToolUse():
                whole = entries.merged(self._calls.pop(entry.call, entry), entry)
                assert isinstance(whole, entries.ToolUse)
                self._note(entries.tool_line(whole))
            case entries.Output():
                self._say(entry.text)
            case entries.Fault():
                self._note(f"error: {entry.text}")
            case entries.Notice():
                self._note(f"{entry.mark} {entry.text}")
            case entries.Answer():
                self._note(f"· {entry.question} → {entry.answer}")

    def _delta(self, call: str, text: str) -> None:
        printed, pending = self._streams.setdefault(call, ([], []))
        pending.append(text)
        if "\n" in text:
            lines, _, rest = "".join(pending).rpartition("\n")
            printed.append(f"{lines}\n")
            pending[:] = [rest]
            self._say(lines)

    def _catch_up(self, call: str, whole: str) -> None:
        """Deltas are missed while the host is lost, and a reply's recorded text may differ from what streamed."""
        printed, _ = self._streams.get(call, ([], []))
        rest = rest_of(whole, "".join(printed))
        self._streams[call] = [] if rest is None else printed, []
        self._delta(call, whole if rest is None else rest)

    def _progress(self, progress: Progress) -> None:
        tenths = progress.done * 10 // progress.total if progress.total else 0
        if progress.label and (progress.label, tenths) != self._tenths:
            size = f" [{'#' * tenths:-<10}] of {progress.total / 1e6:,.0f} MB" if progress.total else ""
            self._note(f"{progress.label}{size}")
        self._tenths = progress.label, tenths

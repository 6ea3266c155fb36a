"""A session as lines of text. Replies are printed a whole line at a time, which is what screen readers follow best."""

import re
from collections.abc import Callable

from berry_tui.base.text import printable
from berry_tui.front.recap import recap_lines
from berry_tui.protocol import entries, events
from berry_tui.protocol.frames import AnyFrame, Progress, Ready, Recap
from berry_tui.protocol.narration import Narrator, request_lines, rest_of

Write = Callable[[str], None]

_LINE_START = r"(?m)^(?=[\u200b-\u200f\u2060\ufeff]*(?:{}))"
_LIKE_A_PROMPT = re.compile(_LINE_START.format(r"!!\s|(?:shell )?›\s|\? .* asks:|answer (?:“.*” )?›"))
_LIKE_A_COMPLETION = re.compile(_LINE_START.format(r"✓ .* finished *$|✗ .* failed:"))


def _quoted(text: str) -> str:
    """Outside text, in which no line passes for a request or for the person's message."""
    return _LIKE_A_PROMPT.sub("> ", printable(text))


def untrusted_lines(ready: Ready, how: str) -> str:
    waiting = "".join(f"\n  {line}" for line in ready.untrusted)
    return f"This folder brings what you have not trusted; {how} allows it:{waiting}"


class _PrintedReply:
    """A reply's text, printed as each line is completed. Its reasoning is left out."""

    def __init__(self, say: Write) -> None:
        self._say = say
        self._printed: list[str] = []
        self._unfinished: list[str] = []

    def add(self, text: str, reasoning: str) -> None:
        self._unfinished.append(text)
        if "\n" in text:
            lines, _, rest = "".join(self._unfinished).rpartition("\n")
            self._printed.append(f"{lines}\n")
            self._unfinished = [rest]
            self._say(lines)

    def reach(self, text: str, reasoning: str, *, ended: bool) -> None:
        whole = text.rstrip() if ended else text
        if (rest := rest_of(whole, "".join(self._printed))) is None:
            self._printed, rest = [], whole
        self._unfinished = []
        self.add(rest, "")
        if ended and (last_line := "".join(self._unfinished)):
            self._say(last_line)


class Printer(Narrator[_PrintedReply]):
    def __init__(self, say: Write, note: Write, *, history: bool = False) -> None:
        """`say` takes the conversation, and `note` errors and progress."""
        super().__init__(history=history)
        self.last_reply = ""
        self._say_own: Write = lambda text: say(printable(text))
        self._say: Write = lambda text: say(_LIKE_A_COMPLETION.sub("> ", _quoted(text)))
        self._note: Write = lambda text: note(_quoted(text))
        self._tenths = "", 0

    def frame(self, frame: AnyFrame) -> None:
        super().frame(frame)
        if isinstance(frame, Progress):
            self._progress(frame)
        elif isinstance(frame, Recap):
            for mark, line in recap_lines(frame):
                self.tell_note(line, mark)

    def forget_session(self) -> None:
        super().forget_session()
        self.last_reply = ""

    def new_reply(self) -> _PrintedReply:
        return _PrintedReply(self._say)

    def tell_request(self, request: events.Requested) -> None:
        self._say_own("\n".join(request_lines(request)))

    def tell_surface(self, text: str) -> None:
        self._say(text)

    def tell_note(self, text: str, mark: str) -> None:
        self._note(f"{mark} {text}")

    def tell_entry(self, entry: entries.Entry, event: events.Event, *, past: bool) -> None:
        if isinstance(entry, entries.Reply | entries.Output) and entry.text.strip():
            self.last_reply = entry.text
        match entry:
            case entries.Message() if past:  # A new one is on the screen already, where it was typed.
                self._say_own(f"› {_quoted(entry.text)}")
            case entries.Reply() if entry.note:
                self.tell_note(entry.note, "·")
            case entries.ToolUse() if entry.status != "running":
                self._note(entries.tool_line(entry))
            case entries.Output():
                self._say(entry.text)
            case entries.Fault():
                self._note(f"error: {entry.text}")
            case entries.Notice():
                self.tell_note(entry.text, entry.mark)
            case entries.Answer():
                self.tell_note(f"{entry.question} → {entry.answer}", "·")

    def _progress(self, progress: Progress) -> None:
        tenths = progress.done * 10 // progress.total if progress.total else 0
        if progress.label and (progress.label, tenths) != self._tenths:
            size = f" [{'#' * tenths:-<10}] of {progress.total / 1e6:,.0f} MB" if progress.total else ""
            self._note(f"{progress.label}{size}")
        self._tenths = progress.label, tenths

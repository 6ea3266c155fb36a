"""What a session last had to say, and how its last turn ended. It is the part of the state that lists show.

Only shown events and failures change it, so pruning quiet occurrences leaves it as it is.
"""

import re

from msgspec import Struct

from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import one_line
from berry_tui.protocol import events
from berry_tui.protocol.content import content_text
from berry_tui.protocol.events import STOPPED_BY_HAND

HEARD_UNSHOWN = frozenset(
    {events.Posted, events.Interrupted, events.Dismissed, events.Requested, events.Ended, events.TurnEnded}
)
"""The kinds of event that count although they are not shown."""
_READ_CHARACTERS = 2000

_CODE = lazy_pattern(r"```.*?(```|\Z)", re.DOTALL)
_MARKS = lazy_pattern(r"(?m)^\s*(#+|>|[-*+]|\d+[.)])\s+|\*\*|`")
_LIST_ITEM = lazy_pattern(r"\s*([-*+•]|\(?\w{1,2}[.)])\s")
_SENTENCE_END = lazy_pattern(r"(?<=[.!?])\s+|(?<=[。！？])")
_QUESTION_END = lazy_pattern(r"[?？؟][^\w\"'”’`]{0,5}$")
_NUDGE = lazy_pattern(r"(please |just )?(let me know|tell me|reply|say |if (so|not|yes)|otherwise)", re.IGNORECASE)


class Gist(Struct, omit_defaults=True):
    said: str = ""
    """One line of the last reply or output. If that ended on a question, this is the question."""
    asks: bool = False
    """The agent's last words were a question, and the person has not written since."""
    fault: str = ""
    """One line of the last error."""
    excused: bool = False
    """The person ended the last turn themselves, or has put its failure aside."""
    alarm: bool = False
    """A schedule that was to run once has failed, and the person has not written since."""
    since: float = 0
    """When a turn last began or ended, or there was last news."""
    news: int = 0
    """The `seq` of the last event that the person would want to read."""
    visible: int = 0
    """The `seq` of the last event that was shown."""

    def hear(self, event: events.Event, *, of_main_run: bool) -> None:
        if event.shown:
            self.visible = event.seq
        match event:
            case events.Posted(source="user" | "action"):
                self.asks, self.alarm, self.since = False, False, event.at
            case events.RunStarted() | events.Read() if of_main_run:
                self.excused, self.since = False, event.at
                self.asks &= event.source not in ("user", "input")
            case events.Posted(source="runtime"):
                self.excused = False
            case events.Interrupted():  # Its turn may go on to end as failed.
                self.excused = True
            case events.Dismissed(call=""):
                self.asks, self.alarm, self.excused = False, False, True
            case events.Requested():
                self._tell(event)
            case events.Replied(error=None, shown=True):
                self._say(event, event.text, may_ask=of_main_run and not event.calls)
            case events.Replied(error=error, shown=True) if error and error.code not in STOPPED_BY_HAND:
                self.fault = one_line(error.message)
            case events.Emitted(shown=True):
                self._say(event, content_text(event.content), may_ask=of_main_run)
            case events.Ended() if "." not in event.call:
                self._run_ended(event, of_main_run)
            case events.TurnEnded(failed=True) if not self.excused:
                self._tell(event)
            case events.Noted(level="error", shown=True):
                self.fault = one_line(event.text)
                self._tell(event)
            case events.Noted(code="notification", shown=True):
                self._say(event, event.text, may_ask=False)

    def _run_ended(self, event: events.Ended, is_main: bool) -> None:
        if is_main:
            self.excused = event.error is not None and event.error.code in STOPPED_BY_HAND
        if not event.error:
            if event.shown and event.value is not None:
                self._say(event, content_text(event.value), may_ask=is_main)
        elif event.error.code not in STOPPED_BY_HAND:
            self.fault = one_line(event.error.message)
            self._tell(event)
        elif is_main:
            self.said, self.asks = "Stopped", False

    def _say(self, event: events.Event, text: str, *, may_ask: bool) -> None:
        # What goes on beside the conversation does not take the place of a question that waits.
        if text and not text.isspace() and (may_ask or not self.asks):
            question = closing_question(text) if may_ask else ""
            self.said, self.asks = one_line(question or _MARKS.sub("", text[:_READ_CHARACTERS])), bool(question)
        if text and self.asks and not may_ask:
            self.news = event.seq
        elif text:
            self._tell(event)

    def _tell(self, event: events.Event) -> None:
        self.news, self.since = event.seq, event.at


def closing_question(text: str) -> str:
    """The question that a reply ends on, or "". Only a list of options, or a plea for an answer, may follow it."""
    if not any(mark in text[-_READ_CHARACTERS:] for mark in "?？؟"):
        return ""
    prose = _CODE.sub("\n(code)\n", text)[-_READ_CHARACTERS:]
    for line in reversed([line for line in prose.splitlines() if line.strip()]):
        if line.lstrip().startswith(">"):
            break
        for sentence in filter(None, reversed(_SENTENCE_END.split(line.strip()))):
            if _QUESTION_END.search(sentence):
                return _MARKS.sub("", sentence)
            is_aside = sentence.startswith("(") or not any(map(str.isalnum, sentence))
            if not (is_aside or _LIST_ITEM.match(line) or _NUDGE.match(sentence)):
                return ""
    return ""

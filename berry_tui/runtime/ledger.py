"""A session's journal as the runtime writes it: its settings come first, and it holds no key."""

from collections.abc import Callable, Iterable

from berry_tui.base.masking import masked
from berry_tui.base.problem import Problem
from berry_tui.protocol import events
from berry_tui.protocol.passwords import hidden
from berry_tui.protocol.state import SessionState
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.journal import Journal
from berry_tui.store.search import said

_FROM_OUTSIDE: dict[type[events.Event], tuple[str, ...]] = {
    events.Answered: ("value", "prompt", "label"),
    events.Briefed: ("text",),
    events.Delayed: ("problem",),
    events.Ended: ("value", "error"),
    events.Noted: ("text",),
    events.Posted: ("content",),
    events.Read: ("content",),
    events.Replied: ("text", "reasoning", "error"),
    events.Requested: ("prompt", "detail"),
    events.Titled: ("title",),
}
"""The fields through which text from outside comes in. All other events are made from these."""


class Ledger(Journal):
    def __init__(self, database: Database, state: SessionState, now: Callable[[], float], *, hosted: bool) -> None:
        super().__init__(database, state, now, hosted=hosted)
        self.history = History(database, state.id)
        self.closed = False
        self.on_stored: Callable[[], None] = lambda: None
        """Called when the session's first event is recorded."""
        self._noticed: set[str] = set()

    def record(self, event: events.Event, *, synced: bool = False) -> None:
        """Record an event. Its keys are masked in place, so whatever acts on it afterwards sees the mask too."""
        if not self.state.seq:
            super().record(events.Configured(self.state.settings))
            self.on_stored()
        for name in _FROM_OUTSIDE.get(type(event), ()):
            if value := getattr(event, name):
                is_problem = isinstance(value, Problem)
                setattr(event, name, Problem(value.code, masked(value.message)) if is_problem else masked(value))
        if self.state.passwords and event.shown:
            event.unsearched = hidden(texts := [said(event), *said(event).splitlines()], self.state.passwords) != texts
        super().record(event, synced=synced)

    def obscure(self, passwords: Iterable[str]) -> None:
        """Call it before recording the event that holds them."""
        if new := tuple(one for one in dict.fromkeys(passwords) if one and one not in self.state.passwords):
            self.record(events.Obscured(new))

    def hurry(self, *, synced: bool = False) -> None:
        """Commit what has been recorded now, without waiting for it."""
        self.database.hurry(synced=synced)

    def notice(self, text: str) -> None:
        """Tell the person once. A session that is not stored yet is told on its first turn."""
        if self.state.seq and text not in self._noticed:
            self._noticed.add(text)
            self.record(events.Noted(text, shown=True))

    def withdraw(self, request_id: str) -> None:
        """Close a request that is no longer wanted, if it is open."""
        if request := self.state.requests.get(request_id):
            self.record(request.closed("withdrawn"))

    def withdraw_all(self, prefix: str, but: str = "") -> None:
        """Close the requests whose ids start with `prefix`."""
        for request_id in [one for one in self.state.requests if one.startswith(prefix) and one != but]:
            self.withdraw(request_id)

    def withdraw_mail(self) -> None:
        """Take back the messages that wait for the session's agent."""
        for mail in [mail for mail in self.state.mail.values() if not mail.to]:
            self.record(events.Withdrawn(mail.id))

    def close(self) -> None:
        self.closed = True
        super().close()

"""The tasks and processes that have ended lately. A session's state holds only what is open."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from berry_tui.protocol.entries import process_outcome
from berry_tui.protocol.events import STOPPED_BY_HAND, Ended, Event, Purpose, RunStarted, Started
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import Work

KEPT_SECONDS = 120
MOST_KEPT = 8


class Done(NamedTuple):
    work: Work
    end: Ended

    @property
    def outcome(self) -> tuple[str, str]:
        """A mark, and a word for it."""
        if error := self.end.error:
            if error.message == self.end.note:
                return "✗", "not merged"
            return ("■", error.code) if error.code in STOPPED_BY_HAND else ("✗", "failed")
        return ("✓", "done") if self.work.task else process_outcome(str(self.end.value))


class Finished:
    def __init__(self) -> None:
        self.on_expiry: Callable[[], None] = lambda: None
        self.kept: dict[str, Done] = {}
        self._session = ""
        self._open: dict[str, Work] = {}

    def start_from(self, state: SessionState) -> None:
        if state.id != self._session or not state.seq:
            self._session, self.kept = state.id, {}
        self._open = {call: work for call, work in state.work.items() if _stays(state, work)}

    def note(self, event: Event, state: SessionState) -> None:
        """`state` has had the event applied."""
        if isinstance(event, Started | RunStarted) and (work := state.work.get(event.call)) and _stays(state, work):
            self._open[work.id] = work
            for earlier in [call for call, done in self.kept.items() if work.label and done.work.label == work.label]:
                del self.kept[earlier]  # A follow-up takes its worker's row.
        elif isinstance(event, Ended) and (work := self._open.pop(event.call, None)):
            self.kept[work.id] = Done(work, event)
            if len(self.kept) > MOST_KEPT:
                del self.kept[next(iter(self.kept))]
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self.forget, work.id)

    def forget(self, call: str) -> None:
        if self.kept.pop(call, None):
            self.on_expiry()


def _stays(state: SessionState, work: Work) -> bool:
    if run := state.runs.get(work.id):
        return run.purpose is Purpose.PROCESS
    return work.task and work.name != "runtime.user.request"

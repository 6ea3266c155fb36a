"""What the screen does about each frame, once the session has folded it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from berry_tui.protocol import frames
from berry_tui.protocol.commands import WatchBranch
from berry_tui.tui.body import Body
from berry_tui.tui.shared import Shared
from berry_tui.tui.writing.outbox import Outbox

if TYPE_CHECKING:
    from berry_tui.tui.requests.alerts import Alerts


class FrameFeed:
    def __init__(self, shared: Shared, body: Body, outbox: Outbox, offer_models: Callable[[], None]) -> None:
        self.alerts: Alerts | None = None
        self._shared, self._body, self._outbox, self._offer_models = shared, body, outbox, offer_models
        self._session_id = ""
        self._watched_folder = ""
        self._why, self._needed_model = "", False
        self._stale = False
        """A frame has changed more than the transcript, which draws itself."""

    def show(self, frame: frames.AnyFrame) -> None:
        if isinstance(frame, frames.Delta):
            self._body.transcript.add_delta(frame.call, frame.text, frame.reasoning)
        elif not isinstance(frame, frames.Stalled):
            self._stale = True
            with self._shared.notices.reporting():
                self._show_change(frame)
        if self._body.reader:
            self._body.reader.take(frame)

    def follow_folder(self) -> None:
        """Asks for the branch, but not before the first paint: `alerts` is made after that."""
        folder = self._shared.session.state.settings.folder
        if self.alerts and self._session_id and folder != self._watched_folder:
            self._watched_folder = folder
            self._shared.jobs.ask(WatchBranch(folder))

    def end_batch(self) -> None:
        if self._stale:
            self._stale = False
            self.follow_folder()
            self._shared.redraw()

    def _show_change(self, frame: frames.AnyFrame) -> None:
        match frame:
            case frames.Update():
                self._body.transcript.apply(frame.events)
                self._outbox.follow_session()
                if self.alerts:
                    self.alerts.heard(frame.events)
            case frames.Recap():
                self._body.transcript.show_recap(frame)
            case frames.Printed():
                self._body.transcript.show_tail(frame.call, frame.tail)
            case frames.Inbox() if self.alerts:
                self.alerts.inbox_changed(frame.waiting)
            case frames.Branch():
                self._shared.session.branch = frame.name
            case frames.Snapshot():
                self._watched_folder = ""
                self._snapshot(frame)
            case frames.Ready():
                self._ready(frame)

    def _snapshot(self, snapshot: frames.Snapshot) -> None:
        session = self._shared.session
        before, self._session_id = self._session_id, session.id
        switched = before not in ("", session.id)
        if switched:
            session.snippets, self._why, self._needed_model = [], "", False
            self._shared.notices.clear()
        if switched or not snapshot.state.seq:  # An empty one follows a deletion.
            self._body.close_reader()
            self._outbox.history.stop_browsing()
        self._body.transcript.load(snapshot.page, snapshot.state.streams)
        session.attached.set()
        self._outbox.follow_session()

    def _ready(self, ready: frames.Ready) -> None:
        why, self._why = self._why, ready.why
        needed_model, self._needed_model = self._needed_model, self._shared.session.needs_model
        self._body.greet()
        if ready.why not in ("", why) and not self._body.transcript.is_empty:
            self._shared.notices.tell(ready.why)
        if self._needed_model and not needed_model:
            self._offer_models()

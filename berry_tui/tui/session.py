"""What the screen knows of the session that it shows."""

import asyncio
from collections.abc import Iterator

from berry_tui.protocol import events, frames
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open
from berry_tui.protocol.state import Mail, SessionState


class Session:
    def __init__(self, client: Client, opening: Open) -> None:
        self.client = client
        self.opening = opening
        self.state = SessionState("", settings=opening.settings)
        self.ready = frames.Ready()
        self.progress = frames.Progress()
        self.link: frames.Link | None = None
        self.owner = 0
        self.stored = False
        """It has had a message, and so can be opened again."""
        self.attached = asyncio.Event()

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def needs_model(self) -> bool:
        return self.ready.problem is not None and self.ready.problem.code == "no_model"

    @property
    def waiting_mail(self) -> list[Mail]:
        return [mail for mail in self.state.mail.values() if mail.source == "user"]

    @property
    def live(self) -> bool:
        """What is shown is going on now, and this screen will hear of it."""
        return self.link is None and not self.owner

    def requests_in_turn(self) -> Iterator[events.Requested]:
        """The requests that the turn itself waits for, as opposed to its tasks."""
        for request in self.state.requests.values():
            in_task = any(work.task for work in self.state.lineage(request.call))
            if not in_task and self.state.is_main(events.run_of(request.call)):
                yield request

    def take(self, frame: frames.AnyFrame) -> None:
        match frame:
            case frames.Update():
                for event in frame.events:
                    self.state.apply(event)
                    self.stored = self.stored or event.shown or isinstance(event, events.Posted)
            case frames.Snapshot():
                if frame.state.id != self.id:
                    self.ready = frames.Ready()
                self.state, self.owner, self.link, self.progress = frame.state, frame.owner, None, frames.Progress()
                self.stored = bool(frame.page.events or frame.state.mail or frame.state.runs or frame.state.keys)
                self.attached.set()
            case frames.Ready():
                self.ready = frame
            case frames.Progress():
                self.progress = frame
            case frames.Link():
                self.link = frame

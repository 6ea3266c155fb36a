"""What the screen knows of the session that it shows."""

import asyncio
from collections.abc import Iterator

from berry_tui.base.failure import Failure
from berry_tui.protocol import events, frames
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open, Snippet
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
        self.snapshots = 0
        self.last_run = ""
        self.tails: dict[str, str] = {}
        self.snippets: list[Snippet] = []
        self.inbox: list[frames.Waiting] = []
        self.visiting: frames.Waiting | None = None
        """Another session's request, which the person chose to answer here."""
        self.wanted_request = ""
        """The request that the person asked to be taken to."""
        self.trust_put_off = False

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
    def waiting_elsewhere(self) -> list[frames.Waiting]:
        return [one for one in self.inbox if one.session != self.id]

    @property
    def context_share(self) -> float:
        return self.state.context_tokens / self.ready.context if self.ready.context else 0

    @property
    def asks_trust(self) -> bool:
        return bool(self.ready.untrusted) and not self.trust_put_off

    @property
    def has_questions(self) -> bool:
        return bool(self.state.requests or self.visiting or self.asks_trust) or self.ready.form is not None

    def require_stored(self) -> None:
        if not self.attached.is_set():
            raise Failure("command", "The session is still opening. Try again in a moment.")
        if not self.stored:
            raise Failure("command", "This session is empty so far. Write a message first.")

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
                    if isinstance(event, events.RunStarted) and event.shown:
                        self.last_run = event.call
                    elif isinstance(event, events.Ended):
                        self.tails.pop(event.call, None)
            case frames.Snapshot():
                if frame.state.id != self.id:
                    self.ready, self.snippets, self.visiting = frames.Ready(), [], None
                self.tails, self.snapshots = {}, self.snapshots + 1
                self.last_run = frame.state.main_run.id if frame.state.main_run else ""
                self.state, self.owner, self.link, self.progress = frame.state, frame.owner, None, frames.Progress()
                self.stored = bool(frame.page.events or frame.state.mail or frame.state.runs or frame.state.keys)
                self.attached.set()
            case frames.Ready():
                self.ready = frame
            case frames.Progress():
                self.progress = frame
            case frames.Printed() if frame.call in self.state.work:
                self.tails[frame.call] = frame.tail
            case frames.Inbox():
                self.inbox = frame.waiting
            case frames.Link():
                self.link = frame

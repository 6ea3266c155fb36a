"""The session that the screen shows, with what the person has done about its requests in this window."""

import asyncio

from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Open, Snippet
from berry_tui.protocol.events import Event, parent_of
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import Snapshot, Waiting
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import Mail, Work
from berry_tui.tui.work.finished import Finished


class ShownSession(Follower):
    def __init__(self, client: Client, opening: Open) -> None:
        super().__init__(client, lambda frame: None)
        self.opening = opening
        self.state = SessionState("", settings=opening.settings)
        self.attached = asyncio.Event()
        """Set once the first session has opened."""
        self.snippets: list[Snippet] = []
        self.wanted_request = ""
        """The request that the person asked to be taken to."""
        self.trust_put_off = False
        self.finished = Finished()
        self.branch = ""

    def _start_from(self, snapshot: Snapshot) -> None:
        self.finished.start_from(snapshot.state)
        super()._start_from(snapshot)

    def _note(self, event: Event) -> None:
        super()._note(event)
        self.finished.note(event, self.state)

    def running_command(self, caller: str) -> Work | None:
        """The command that this call itself waits for."""
        calls = (work for work in self.state.work.values() if parent_of(work.id) == caller and not work.task)
        return next((work for work in calls if work.name == "process.run"), None)

    @property
    def needs_model(self) -> bool:
        problem = self.readiness.problem
        return problem is not None and problem.code == "no_model"

    @property
    def waiting_mail(self) -> list[Mail]:
        return [mail for mail in self.state.mail.values() if mail.source == "user"]

    @property
    def waiting_elsewhere(self) -> list[Waiting]:
        return [one for one in self.inbox if one.session != self.id]

    @property
    def context_share(self) -> float:
        window = self.readiness.context
        return self.state.context_tokens / window if window else 0

    @property
    def asks_trust(self) -> bool:
        return bool(self.readiness.untrusted) and not self.trust_put_off

    @property
    def has_questions(self) -> bool:
        return bool(self.state.requests or self.asks_trust) or self.readiness.form is not None

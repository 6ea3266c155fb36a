"""Telling the person, wherever they are, that something needs them."""

import asyncio

from berry_tui.base.desktop import notify_desktop
from berry_tui.base.failure import Failure
from berry_tui.host.watching import Peer
from berry_tui.protocol.events import Answered, Ended, Event, Noted, Read, Requested, RunStarted, Titled, TurnEnded
from berry_tui.protocol.frames import Inbox
from berry_tui.runtime.session import Session
from berry_tui.store.database import Database
from berry_tui.store.listing import open_requests

GATHER_SECONDS = 0.02


class Inboxes:
    def __init__(self, database: Database, peers: set[Peer]) -> None:
        self._database = database
        self._peers = peers
        self.stirred = asyncio.Event()
        """Set for an instant when a session's place in a list of them may have changed."""
        self._stale = False
        self._sending: asyncio.Task[None] | None = None
        self._notifying: asyncio.Task[bool] | None = None

    def heard(self, session: Session, event: Event) -> None:
        if isinstance(event, Requested | Answered):
            self.changed()
        elif isinstance(event, RunStarted | Read | TurnEnded | Titled | Ended):
            self._stir()
        if isinstance(event, Requested) and not any(peer.session or peer.watches_inbox for peer in self._peers):
            self._notify(session, f"{event.asker} needs you", event.prompt)
        elif isinstance(event, Noted) and event.code == "schedule_failed":
            self._notify(session, "A schedule has stopped", event.text)

    def changed(self) -> None:
        self._stir()
        self._stale = True
        if not self._sending and any(peer.watches_inbox for peer in self._peers):
            self._sending = asyncio.create_task(self._send())

    def close(self) -> None:
        for task in (self._sending, self._notifying):
            if task:
                task.cancel()

    def _stir(self) -> None:
        self.stirred.set()
        self.stirred.clear()

    async def _send(self) -> None:
        try:
            while self._stale:
                self._stale = False
                inbox = Inbox(await open_requests(self._database))
                for peer in self._peers:
                    if peer.watches_inbox:
                        peer.send(inbox)
                await asyncio.sleep(GATHER_SECONDS)
        except Failure:
            self._stale = True
        finally:
            self._sending = None

    def _notify(self, session: Session, title: str, body: str) -> None:
        """One at a time: a hundred tasks that ask at once are one reason to come back."""
        if session.services.hosted and (not self._notifying or self._notifying.done()):
            self._notifying = asyncio.create_task(notify_desktop(title, body, session.setup.child_environment()))

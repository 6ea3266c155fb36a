"""Telling the person, wherever they are, that something needs them."""

import asyncio
import math

from berry_tui.base.desktop import notify_desktop
from berry_tui.base.failure import Failure, Problem
from berry_tui.host.watching import Peer
from berry_tui.protocol.events import (
    Answered,
    Delayed,
    Ended,
    Event,
    Noted,
    Read,
    Requested,
    RunStarted,
    Titled,
    TurnEnded,
    parent_of,
    titled,
)
from berry_tui.protocol.frames import Inbox
from berry_tui.protocol.state import LONG_WAIT
from berry_tui.runtime.session import Session
from berry_tui.runtime.side.schedules import STOPPED
from berry_tui.store.database import Database
from berry_tui.store.listing import open_requests

GATHER_SECONDS = 0.02
MOST_AT_ONCE = 4
SAME_WAIT_SECONDS = 120

_THE_PERSONS_DOING = ("cancelled", "interrupted")


class Inboxes:
    def __init__(self, database: Database, peers: set[Peer], *, notifies: bool) -> None:
        self._database = database
        self._peers = peers
        self._notifies = notifies
        self.stirred = asyncio.Event()
        """Set for an instant when a session's place in a list of them may have changed."""
        self._stale = False
        self._sending: asyncio.Task[None] | None = None
        self._notifying: dict[str, asyncio.Task[bool]] = {}
        """The latest notification with each title."""
        self._waits: dict[str, float] = {}
        """When the person was last told of each kind of wait. One outage stops many sessions."""

    def heard(self, session: Session, event: Event) -> None:
        if isinstance(event, Requested | Answered):
            self.changed()
        elif isinstance(event, RunStarted | Read | TurnEnded | Titled | Ended | Delayed):
            self._stir()
        if self._notifies and (news := self._news(session, event)):
            self._notify(session, *news)

    def _news(self, session: Session, event: Event) -> tuple[str, str] | None:
        """The title and body of a notification, if the person might otherwise never learn of the event."""
        state = session.state
        unwatched = not any(peer.session is session and peer.is_person for peer in self._peers)
        match event:
            case Requested() if unwatched and not any(peer.watches_inbox for peer in self._peers):
                return f"{event.asker} needs you", event.prompt
            case Noted() if event.code == STOPPED:
                return "A schedule has stopped", event.text
            case Noted() if event.code == LONG_WAIT and unwatched:
                cause = next((delay.problem.code for delay in state.delays.values() if delay.problem), "")
                if event.at - self._waits.get(cause, -math.inf) > SAME_WAIT_SECONDS:
                    self._waits[cause] = event.at
                    return f"{state.title} is waiting", event.text
            case Ended(error=Problem() as error) if unwatched and error.code not in _THE_PERSONS_DOING:
                agent_failed = "." not in event.call and state.failed and event.name == state.agent
                if agent_failed or (event.task and state.is_main(parent_of(event.call))):
                    return f"{titled(event.name, event.label)} has failed", error.message
            case TurnEnded(failed=True) if unwatched:
                return f"{state.agent} has failed", f"See what happened with: berry --resume {state.id}"
        return None

    def changed(self) -> None:
        self._stir()
        self._stale = True
        if not self._sending and any(peer.watches_inbox for peer in self._peers):
            self._sending = asyncio.create_task(self._send())

    def close(self) -> None:
        for task in (self._sending, *self._notifying.values()):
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
        """One at a time with each title: a hundred tasks that ask at once are one reason to come back."""
        self._notifying = {one: task for one, task in self._notifying.items() if not task.done()}
        if title not in self._notifying and len(self._notifying) < MOST_AT_ONCE:
            variables = session.setup.scope().environment.for_children
            self._notifying[title] = asyncio.create_task(notify_desktop(title, body, variables))

"""Telling the person, wherever they are, that something needs them."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from berry_tui.base.desktop import notify_desktop
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, as_text
from berry_tui.host.phone.pairing import read_pairing
from berry_tui.host.watching import Peer
from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.events import (
    STOPPED_BY_HAND,
    Answered,
    Dismissed,
    Ended,
    Event,
    Noted,
    Posted,
    Requested,
    TurnEnded,
    parent_of,
    titled,
)
from berry_tui.protocol.frames import Inbox, Waiting
from berry_tui.protocol.passwords import hidden
from berry_tui.protocol.state import LONG_WAIT
from berry_tui.runtime.session import Session
from berry_tui.runtime.side.schedules import KEPT, STOPPED
from berry_tui.store.database import Database
from berry_tui.store.listing import open_requests

if TYPE_CHECKING:
    from berry_tui.host.phone.phone import Phone

GATHER_SECONDS = 0.02
MOST_AT_ONCE = 4
SAME_WAIT_SECONDS = 120


class Inboxes:
    def __init__(self, database: Database, peers: set[Peer], *, notifies: bool) -> None:
        self._database = database
        self._peers = peers
        self._notifies = notifies
        self.phone: Phone | None = None
        self._stale = False
        self._sending: asyncio.Task[None] | None = None
        self._notifying: dict[str, asyncio.Task[bool]] = {}
        """The latest notification with each title."""
        self._waits: dict[str, float] = {}
        """When the person was last told of each kind of wait. One outage stops many sessions."""

    def heard(self, session: Session, event: Event) -> None:
        if isinstance(event, Requested | Answered):
            self.changed()
        elif self.phone and _concerns_a_question_in_prose(session, event):
            self.phone.stir()
        if not (self._notifies and isinstance(event, Requested | Noted | Ended | TurnEnded)):
            return
        unwatched = not any(peer.session is session and peer.is_person for peer in self._peers)
        event = hidden(event, session.state.passwords)
        news = self._news(session, event, unwatched=unwatched or bool(self.phone))
        if self.phone and not isinstance(event, Requested) and (told := news or _good_news(session, event, self.phone)):
            self.phone.tell(*told)
        if news and (unwatched or (isinstance(event, Noted) and event.code == STOPPED)):
            waiting = Waiting(session.id, session.state.title, event) if isinstance(event, Requested) else None
            self._notify(session, *news, waiting and waiting.for_programs())

    def _news(self, session: Session, event: Event, *, unwatched: bool) -> tuple[str, str] | None:
        """The title and body of a notification, if the person might otherwise never learn of the event."""
        state = session.state
        match event:
            case Requested() if unwatched and not any(peer.watches_inbox for peer in self._peers):
                return f"{event.asker} needs you", event.prompt
            case Noted() if event.code == STOPPED:
                return "A schedule has stopped", event.text
            case Noted() if event.code == KEPT:
                return "A delivery has failed", event.text
            case Noted() if event.code == LONG_WAIT and unwatched:
                cause = next((delay.problem.code for delay in state.delays.values() if delay.problem), "")
                if event.at - self._waits.get(cause, -math.inf) > SAME_WAIT_SECONDS:
                    self._waits[cause] = event.at
                    return f"{state.title} is waiting", event.text
            case Ended(error=Problem() as error) if unwatched and error.code not in STOPPED_BY_HAND:
                agent_failed = "." not in event.call and state.failed and event.name == state.agent
                if agent_failed or (event.task and state.is_main(parent_of(event.call))):
                    return f"{titled(event.name, event.label)} has failed · {state.title}", error.message
            case TurnEnded(failed=True) if unwatched:
                title = f"{state.agent} has failed · {state.title}"
                return title, f"See what happened with: berry --resume {state.id}"
        return None

    def changed(self) -> None:
        self._stale = True
        if self.phone:
            self.phone.stir()
        if not self._sending and any(peer.watches_inbox for peer in self._peers):
            self._sending = asyncio.create_task(self._send())

    def presence_changed(self) -> None:
        if self.phone:
            self.phone.stir()

    def pair(
        self, home: Home, answer: Callable[[Answer | Send], Awaitable[object]], on_idle: Callable[[], None]
    ) -> None:
        """Follow the home's pairing as it is on disk now."""
        pairing = read_pairing(home) if self._notifies else None
        if self.phone and self.phone.pairing == pairing:
            return self.phone.stir()
        if self.phone:
            self.phone.close()
            self.phone = None
        if pairing:
            from berry_tui.host.phone.phone import Phone

            def present_until() -> float:
                return max((peer.present_until for peer in self._peers), default=0)

            self.phone = Phone(
                pairing, home, self._database, answer=answer, present_until=present_until, on_idle=on_idle
            )
        return None

    def close(self) -> None:
        if self.phone:
            self.phone.close()
        for task in (self._sending, *self._notifying.values()):
            if task:
                task.cancel()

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

    def _notify(self, session: Session, title: str, body: str, request: Json) -> None:
        """One at a time with each title: a hundred tasks that ask at once are one reason to come back."""
        self._notifying = {one: task for one, task in self._notifying.items() if not task.done()}
        if title not in self._notifying and len(self._notifying) < MOST_AT_ONCE:
            variables = session.setup.scope().environment.for_children
            self._notifying[title] = asyncio.create_task(notify_desktop(title, body, variables, request))


def _concerns_a_question_in_prose(session: Session, event: Event) -> bool:
    if isinstance(event, Ended | TurnEnded):
        return session.state.gist.asks and not session.state.busy
    return isinstance(event, Dismissed) or (isinstance(event, Posted) and event.source == "user")


def _good_news(session: Session, event: Event, phone: "Phone") -> tuple[str, str] | None:
    """What only the phone is told here: the end of a long job, and an agent's own notification."""
    state = session.state
    if isinstance(event, Noted) and event.code == "notification":
        return state.title or state.agent, event.text
    if not isinstance(event, Ended) or event.error or "." in event.call or state.failed:
        return None
    if event.name == state.agent and event.seconds >= phone.pairing.after_seconds:
        return f"{state.agent} has finished · {state.title}", "" if event.value is None else as_text(event.value)
    return None

"""Telling the phone what has waited for the person, and taking its answers.

What has been told is kept in a file, so that a restart neither tells it again nor forgets whose buttons are good.
Berry listens to the server only while the phone can still answer something.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.masking import remember_key
from berry_tui.base.text import one_line
from berry_tui.host.phone import asking
from berry_tui.host.phone.asking import GOOD_SECONDS, Ticket
from berry_tui.host.phone.ntfy import Message, Ntfy
from berry_tui.host.phone.pairing import Pairing
from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.frames import Waiting
from berry_tui.store.database import Database
from berry_tui.store.listing import open_requests, unread_questions

MOST_ASKED = 5
"""At once. A hundred tasks that ask are told of as these are answered."""
MOST_NEWS = 20
SAME_NEWS_SECONDS = 600
LONGEST_PAUSE_SECONDS = 60
CLOCK_SLACK_SECONDS = 3600
"""How far this machine's clock may be ahead of the server's."""

log = logging.getLogger(__name__)


class _Record(msgspec.Struct):
    topic: str
    tickets: dict[str, Ticket] = {}
    """By the request's `key`."""
    news: list[tuple[float, str, str]] = []
    """The time, title and text of what is still to be sent."""
    heard: list[str] = []
    """The ids of the last messages that were acted on. The server sends them again after a reconnection."""


class Phone:
    def __init__(
        self,
        pairing: Pairing,
        home: Home,
        database: Database,
        *,
        answer: Callable[[Answer | Send], Awaitable[object]],
        present_until: Callable[[], float],
        on_idle: Callable[[], None],
    ) -> None:
        """`present_until` gives the time until which the person counts as being at a terminal."""
        self.pairing = pairing
        self.waiting = True
        """It has something to tell or to hear, so the host must stay."""
        self._ntfy = Ntfy(pairing, home)
        self._file = home.data / "phone-told.json"
        self._database = database
        self._answer = answer
        self._present_until = present_until
        self._on_idle = on_idle
        self._record = self._load()
        self._told_at: dict[tuple[str, str], float] = {}
        self._stirred = asyncio.Event()
        self._listening: asyncio.Task[None] | None = None
        self._telling = asyncio.create_task(self._keep_telling())
        remember_key(pairing.topic)

    def stir(self) -> None:
        """The open requests or the person's presence may have changed."""
        self.waiting = True
        self._stirred.set()

    def tell(self, title: str, text: str) -> None:
        """Pass on news, unless the person is at a terminal or has just been told the same."""
        now = time.time()
        self._told_at = {news: at for news, at in self._told_at.items() if at > now - SAME_NEWS_SECONDS}
        if now >= self._present_until() and (title, text) not in self._told_at:
            self._told_at[title, text] = now
            self._say(title, text)

    def close(self) -> None:
        for task in (self._telling, self._listening):
            if task:
                task.cancel()

    def _say(self, title: str, text: str) -> None:
        self._record.news = [
            *self._record.news[1 - MOST_NEWS :],
            (time.time(), one_line(title, 100), one_line(text, 500)),
        ]
        self._save()
        self.stir()

    async def _keep_telling(self) -> None:
        pause = 1.0
        while True:
            self._stirred.clear()
            try:
                due, pause = await self._tell_what_is_due(), 1
            except Failure as failure:
                log.warning("The phone was not told: %s", failure.message)
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))
                continue
            if due is None and not self._stirred.is_set():
                self.waiting = False
                self._on_idle()
            with suppress(TimeoutError):
                # In short stretches, since the loop's clock stands still while the machine sleeps.
                seconds = None if due is None else min(due - time.time(), LONGEST_PAUSE_SECONDS)
                await asyncio.wait_for(self._stirred.wait(), seconds)

    async def _tell_what_is_due(self) -> float | None:
        """Gives the time at which to look again, or None if nothing waits."""
        record, requests, now = self._record, await self._open_requests(), time.time()
        closed = [record.tickets.pop(key) for key in record.tickets.keys() - requests.keys()]
        present_until, times, before = self._present_until(), [], len(record.tickets)
        for key, waiting in requests.items():
            due = max(waiting.request.at + self.pairing.after_seconds, present_until)
            if key not in record.tickets and due > now:
                times.append(due)
            elif key not in record.tickets and self._has_room(waiting, requests, now):
                record.tickets[key] = Ticket.new(now)
        if closed or len(record.tickets) > before:
            self._save()
        # An answer that was sent in time waits on the server for as long again.
        ends = [end for ticket in record.tickets.values() if (end := ticket.issued + 2 * GOOD_SECONDS) > now]
        times += [end - GOOD_SECONDS if end - GOOD_SECONDS > now else end for end in ends]
        self._listen(bool(ends))
        await self._send(requests, closed)
        return min(times, default=None)

    def _has_room(self, waiting: Waiting, requests: dict[str, Waiting], now: float) -> bool:
        """Questions in prose hold up no work, so they take no request's place."""
        if asking.is_prose(waiting):
            return waiting.request.at > now - GOOD_SECONDS
        tickets = self._record.tickets.items()
        return sum(one.is_good_at(now) and not asking.is_prose(requests[key]) for key, one in tickets) < MOST_ASKED

    async def _send(self, requests: dict[str, Waiting], closed: list[Ticket]) -> None:
        record = self._record
        for ticket in closed:
            with suppress(Failure):  # A server before version 2.16 cannot, and the buttons are dead all the same.
                await self._ntfy.take_back(ticket.code)
        for key, ticket in record.tickets.items():
            if not ticket.sent:
                ticket.issued = time.time()
                await self._ntfy.publish(asking.notification(requests[key], ticket, self.pairing))
                ticket.sent = True
                self._save()
        while record.news:
            at, title, text = news = record.news[0]
            if at > time.time() - GOOD_SECONDS:
                await self._ntfy.publish({"title": title, "message": text or title})
            record.news = [other for other in record.news if other is not news]
            self._save()

    async def _open_requests(self) -> dict[str, Waiting]:
        await self._database.flush()
        now, found = time.time(), await open_requests(self._database)
        # One is told within a period, answered within the next, and heard within the third.
        found += await unread_questions(self._database, now - 3 * GOOD_SECONDS, MOST_ASKED)
        return {one.key: one for one in found if not one.request.expires_at or one.request.expires_at > now}

    def _listen(self, wanted: bool) -> None:
        if wanted and not self._listening:
            self._listening = asyncio.create_task(self._keep_listening())
        elif self._listening and not wanted:
            self._listening.cancel()
            self._listening = None

    async def _keep_listening(self) -> None:
        pause = 1.0
        while True:
            began, since = time.time(), min((one.issued for one in self._record.tickets.values()), default=time.time())
            try:
                async for message in self._ntfy.messages(since - CLOCK_SLACK_SECONDS):
                    if message.id not in self._record.heard:
                        # The answer closes the request, which may end the listening before the answer is done.
                        await asyncio.shield(self._hear(message))
            except Failure as failure:
                log.warning("The phone cannot be heard: %s", failure.message)
            pause = 1 if time.time() - began > LONGEST_PAUSE_SECONDS else min(2 * pause, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause / 2)

    async def _hear(self, message: Message) -> None:
        requests = await self._open_requests()
        token, _, button = message.message.partition(" ")
        is_button = message.topic == self.pairing.button_topic
        for key, ticket in self._record.tickets.items():
            text = None if is_button else ticket.quoted_in(message.message)
            if key in requests and (token == ticket.token if is_button else text is not None):
                try:
                    if not ticket.is_good_at(message.time):
                        raise Failure("usage", "That came too late for the phone. Answer at a terminal.")
                    waiting = requests[key]
                    await self._answer(
                        asking.pressed(waiting, button) if text is None else asking.written(waiting, text)
                    )
                except Failure as failure:
                    if failure.code == "storage":
                        raise
                    self._say(f"{ticket.code} is not answered", failure.message)
                break
        else:
            since = min((one.issued for one in self._record.tickets.values()), default=time.time())
            if not is_button and message.time >= int(since):
                self._say("Nothing was answered", "That quotes no open question's code. Begin your answer with it.")
        self._record.heard = [*self._record.heard[-500:], message.id]
        self._save()

    def _load(self) -> _Record:
        with suppress(OSError, msgspec.DecodeError):
            if (record := msgspec.json.decode(self._file.read_bytes(), type=_Record)).topic == self.pairing.topic:
                return record
        return _Record(self.pairing.topic)

    def _save(self) -> None:
        with suppress(OSError):  # On a full disk it is better to tell twice than not at all.
            replace_file(self._file, msgspec.json.encode(self._record))

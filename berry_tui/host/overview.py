"""Answering the overview: which rows have changed, and the end of a session that the client does not have open."""

import asyncio
import os
import sys
import time
from contextlib import suppress

from msgspec.structs import replace

from berry_tui.base.paused import is_paused
from berry_tui.host.listing import session_lock
from berry_tui.host.old_source import mark_sessions
from berry_tui.host.ownership import Owned
from berry_tui.host.recaps import add_details
from berry_tui.protocol.commands import AwaitRows, Peek
from berry_tui.protocol.events import Purpose
from berry_tui.protocol.overview import Changes, Cursor, Glance
from berry_tui.protocol.work import Stream
from berry_tui.runtime.services import Services
from berry_tui.store import listing
from berry_tui.store.history import History
from berry_tui.store.usage import midnight

LOOK_SECONDS = 1
"""Other processes, such as `berry run`, tell the host nothing. While a client waits and one is at work, the host
looks this often for their commits and their deaths.
"""
LONGEST_WAIT_SECONDS = 60
GATHER_SECONDS = 0.1


class Overview:
    def __init__(self, services: Services, owned: Owned) -> None:
        self._services, self._database, self._owned = services, services.database, owned

    async def changes(self, command: AwaitRows) -> Changes:
        await self._database.flush()
        known, deadline = command.cursor, time.monotonic() + LONGEST_WAIT_SECONDS
        while True:
            committed, log_state, looked = self._database.next_commit(), self._log_state(), time.monotonic()
            cursor = await self._cursor()
            if cursor != known or time.monotonic() > deadline:
                break
            while not committed.is_set() and time.monotonic() < deadline:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_SECONDS):
                        await committed.wait()
                if not committed.is_set():
                    await self._rest(cursor, log_state, deadline)
                if self._changed_outside(cursor, log_state):
                    break
            # Streams commit all the time, and change no row.
            await asyncio.sleep(looked + GATHER_SECONDS - time.monotonic())
        now, whole = self._services.clock.now(), known is None or known.day != cursor.day
        if known is None or whole:
            rows = await listing.first_sessions(self._database, command.first or -1, now, cursor.owners)
        else:
            others = [one for one, owned in cursor.owners.items() if known.owners.get(one, owned) != owned]
            rows = await listing.changed_sessions(self._database, known.stamp, others, now, cursor.owners)
        return Changes(rows, cursor, whole)

    async def _rest(self, known: Cursor, log_state: int, deadline: float) -> None:
        """Sleep until the data folder is written to. While another process has a session, it could die unheard."""
        if sys.platform != "linux":  # Only Linux reports a write to a file in a folder.
            return
        if any(owned and session not in self._owned.sessions for session, owned in known.owners.items()):
            return
        from berry_tui.tools.tracking.watcher import changes_in

        with changes_in(os.path.realpath(self._services.home.data)) as written:
            if not written or self._changed_outside(known, log_state):
                return
            try:
                await asyncio.wait_for(written.wait(), deadline - time.monotonic())
            except TimeoutError:
                return
        await asyncio.sleep(GATHER_SECONDS)  # A commit is written a moment before it can be read.

    async def _cursor(self) -> Cursor:
        stamp, total = await listing.last_change(self._database)
        owners = {one: self._is_owned(one) for one in await listing.unfinished_sessions(self._database)}
        return Cursor(stamp, total, midnight(self._services.clock.now()), owners, is_paused(self._services.home))

    def _is_owned(self, session: str) -> bool:
        if own := self._owned.sessions.get(session):
            # Opening a session does not go on with the run of a command that was killed.
            run = own.state.main_run
            return not (run and run.purpose is Purpose.SINGLE_RUN and not run.hosted and run.id in own.runs.stopped)
        return bool(session_lock(self._services.home, session).holder())

    def _changed_outside(self, known: Cursor, log_state: int) -> bool:
        if self._log_state() != log_state or is_paused(self._services.home) != known.paused:
            return True
        return any(self._is_owned(session) != owned for session, owned in known.owners.items())

    def _log_state(self) -> int:
        """It changes when any process commits."""
        try:
            return self._database.path.with_name(f"{self._database.path.name}-wal").stat().st_mtime_ns
        except OSError:
            return 0

    async def glance(self, command: Peek) -> Glance:
        history, session = History(self._database, command.session), self._owned.sessions.get(command.session)
        whole = session.state if session else await history.state()
        streams = {
            call: Stream(one.name, one.started, True, ["".join(one.text)], ["".join(one.reasoning)])
            for call, one in whole.streams.items()
            if one.shown
        }
        state = replace(whole, work={}, mail={}, streams=streams, requests=dict(whole.requests))
        state.surfaces, state.schedules = dict(whole.surfaces), dict(whole.schedules)
        await self._database.flush()
        page, recap = await history.page(state.seq + 1), await listing.missed(self._database, command.session)
        glance = Glance(state, page, recap)
        if command.thorough and recap:
            await add_details(self._services, state, recap)
        if command.thorough and (info := await listing.session_info(self._database, command.session)):
            glance.old_source = (await mark_sessions(self._services.home, self._database, [info]))[0].old_source
        return glance

"""The host: it owns sessions and answers clients. The background process and a foreground command both use one."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.host.listing import sessions_now
from berry_tui.host.ownership import Owned, OwnedElsewhere
from berry_tui.host.session_commands import carry_out
from berry_tui.host.watching import Peer, page_of, trace, watch
from berry_tui.models.pool import Models
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Ready, Snapshot, Stalled
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.services import Clock, Services, SystemClock
from berry_tui.runtime.session import Session
from berry_tui.scripts.sandbox import Sandbox
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import find_session, hosted_sessions, latest_chat
from berry_tui.tools.tool import Tool

log = logging.getLogger(__name__)


class Host:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.peers: set[Peer] = set()
        self.on_change: Callable[[], None] = lambda: None
        """Called when it may have become idle."""
        self._database = services.database
        self._database.on_failure = self._storage_failed
        self._owned = Owned(services, lambda: self.on_change())
        self._started = time.time()
        self._reopening: asyncio.Future[Any] | None = None

    @classmethod
    async def open(
        cls, home: Home, *, hosted: bool = False, tools: Mapping[str, Tool] = ALL_TOOLS, clock: Clock | None = None
    ) -> "Host":
        home.folder()
        database = await Database.open(home.database)
        return cls(Services(home, database, Models(home), Sandbox(), tools, clock or SystemClock(), hosted))

    async def close(self) -> None:
        """Unfinished runs stay in the journal as they are, to be restored."""
        await asyncio.gather(*self._owned.drop_all(), return_exceptions=True)
        await self._database.close()
        self._owned.unlock_all()
        await asyncio.gather(self.services.models.close(), self.services.sandbox.close())

    @property
    def idle(self) -> bool:
        return not self.peers and all(session.quiet for session in self._owned.sessions.values())

    async def restore(self) -> None:
        """Go on with what the last background host left unfinished."""
        for session_id in await hosted_sessions(self._database):
            try:
                session = await self._owned.hold(session_id)
            except Failure as failure:
                log.warning("Session %s was not restored: %s", session_id, failure.message)
            else:
                session.agent.get_ready()
                self._owned.let_go(session)

    def join(self, peer: Peer) -> None:
        self.peers.add(peer)

    def leave(self, peer: Peer) -> None:
        self.peers.discard(peer)
        self._detach(peer)
        self.on_change()

    async def handle(self, peer: Peer, command: commands.Command[Any]) -> Any:
        match command:
            case commands.Open():
                return await self._open(peer, command)
            case commands.Older():
                return await History(self._database, command.session).page(command.before)
            case commands.SessionCommand():
                return await self._in_session(peer, command)
            case commands.ListSessions():
                return await sessions_now(
                    self.services.home, self._database, folder=command.folder, limit=command.limit
                )
            case commands.Status():
                sessions = self._owned.sessions.values()
                runs = sum(len(session.runs) for session in sessions)
                return commands.HostStatus(
                    os.getpid(), __version__, self._started, len(self.peers) - 1, len(sessions), runs
                )
        raise Failure("usage", f"Only the background host takes {type(command).__name__}.")

    async def _in_session(self, peer: Peer, command: commands.SessionCommand[Any]) -> Any:
        known = command.session in self._owned.sessions
        session = await self._owned.hold(command.session if known else await self._find(command.session))
        try:
            session.use_environment(peer.environment)
            result = await carry_out(session, command)
            if self.services.hosted:
                session.agent.attend_to_stopped()
            await session.flush()
            return result
        finally:
            self._owned.let_go(session)

    async def _find(self, start: str) -> str:
        await self._database.flush()
        return await find_session(self._database, start)

    async def _open(self, peer: Peer, command: commands.Open) -> str:
        session_id = await self._choose(command)
        try:
            session = await self._owned.hold(session_id)
        except OwnedElsewhere as owned:
            history = History(self._database, session_id)
            state = await history.state()
            self._detach(peer)
            peer.send(Snapshot(state, await page_of(history, state.seq, command.after), owned.pid))
            return session_id
        try:
            if not (command.again and session.state.seq):
                session.configure(command.settings)
        except Failure:
            self._owned.let_go(session)
            raise
        self._detach(peer)
        if peer in self.peers:
            await self._attach(peer, session, command)
        else:
            self._owned.let_go(session)
        return session_id

    async def _choose(self, command: commands.Open) -> str:
        if command.session:
            return command.session if command.create else await self._find(command.session)
        latest = await latest_chat(self._database, command.settings.folder) if command.latest else None
        return latest or os.urandom(4).hex()

    async def _attach(self, peer: Peer, session: Session, command: commands.Open) -> None:
        peer.session = session
        session.attended = command.attended
        session.use_environment(peer.environment)
        if command.trace:
            await trace(session, peer, Path(command.trace))
        await watch(session, peer, command.after)
        if session.agent.ready and not session.agent.ready.problem:
            peer.send(session.agent.ready)
        if command.chat:
            session.agent.get_ready()
        elif session.runs and session.quiet:
            peer.send(Stalled(session.state.seq))

    def _detach(self, peer: Peer) -> None:
        if session := peer.session:
            for listener in peer.listeners:
                session.journal.listeners.remove(listener)
            peer.session, peer.listeners = None, []
            # With no client, a background session's questions wait for one.
            session.attended |= self.services.hosted
            self._owned.let_go(session)

    def _storage_failed(self, failure: Failure) -> None:
        """Memory has run ahead of the disk, so all work stops and each client is shown what the disk holds."""
        log.error("%s", failure.message)
        watching = [(peer, peer.session.id, peer.session.state.settings) for peer in self.peers if peer.session]
        self._owned.drop_all()
        self._owned.unlock_all()
        self._database.recover()

        async def reopen(peer: Peer, opening: commands.Open) -> None:
            try:
                await self._open(peer, opening)
            finally:
                peer.send(Ready(problem=failure.problem))

        openings = (
            reopen(peer, commands.Open(settings, session, create=True, chat=False, again=True))
            for peer, session, settings in watching
        )
        self._reopening = asyncio.gather(*openings, return_exceptions=True)

"""The host: it owns sessions and answers clients. The background process and a foreground command both use one."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from berry_tui import __version__
from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.key_variables import secret_names
from berry_tui.base.offspring import started_by_berry
from berry_tui.base.paused import is_paused
from berry_tui.host.attaching import Attachments
from berry_tui.host.checking import check_command, check_sender
from berry_tui.host.disk_retry import DiskRetry
from berry_tui.host.inbox import Inboxes
from berry_tui.host.listing import sessions_now
from berry_tui.host.old_source import mark_schedules
from berry_tui.host.overview import Overview
from berry_tui.host.ownership import Owned
from berry_tui.host.phone.pairing import read_pairing
from berry_tui.host.reading_commands import read
from berry_tui.host.recaps import refocus
from berry_tui.host.residents import deliver, start_resident
from berry_tui.host.scheduler import Scheduler
from berry_tui.host.scheduler_link import SchedulerLink
from berry_tui.host.session_commands import carry_out, learn_keys_for
from berry_tui.host.triggers.triggers import Triggers
from berry_tui.host.upgrading import hand_over_old_database
from berry_tui.host.watching import Peer, follow
from berry_tui.models.pool import Models
from berry_tui.protocol import commands
from berry_tui.protocol.events import Configured, Event, Scheduled
from berry_tui.protocol.frames import Inbox, Ready
from berry_tui.runtime.builtin.define import Builtin
from berry_tui.runtime.builtin.mcp import WithMcp
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.clock import Clock, SystemClock
from berry_tui.runtime.commands.starting import restore_stopped
from berry_tui.runtime.limits.allowance import account_of
from berry_tui.runtime.services import Services
from berry_tui.runtime.session import Session
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.store.database import Database
from berry_tui.store.listing import hosted_sessions, list_schedules, open_requests
from berry_tui.store.search import search

log = logging.getLogger(__name__)


class Host:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.peers: set[Peer] = set()
        self.on_change: Callable[[], None] = lambda: None
        """Called when it may have become idle."""
        self._database = services.database
        self._database.on_failure = self._storage_failed
        self._owned = Owned(services, lambda: self.on_change(), self._heard)
        self._overview = Overview(services, self._owned)
        self._inboxes = Inboxes(self._database, self.peers, notifies=services.hosted)
        # Only the background host fires schedules, unless the time is not the real one.
        fires = services.hosted or not isinstance(services.clock, SystemClock)
        paused = partial(is_paused, services.home)
        services.deliver = partial(deliver, services.home, self._owned, anywhere=fires)
        self._scheduler = Scheduler(self._database, services.clock, self._owned, paused) if fires else None
        self.triggers = Triggers(services, self._owned) if fires else None
        self._link = SchedulerLink(services.home, self._database)
        self._attachments = Attachments(services, self._owned, self.peers, None if fires else self._link)
        if not fires:
            services.reach_scheduler = self._link.reach
            services.serve_webhooks = self._link.serve_webhooks
        elif self.triggers and self.triggers.is_real:
            services.serve_webhooks = self.triggers.listen
        self._disk_retry = DiskRetry(services.home.data, self.restore)
        self._sweeping = asyncio.create_task(self._owned.sweep())
        self._started = time.time()
        self._reopening: asyncio.Future[Any] | None = None

    @classmethod
    async def open(
        cls, home: Home, *, hosted: bool = False, tools: Mapping[str, Builtin] = ALL_TOOLS, clock: Clock | None = None
    ) -> "Host":
        home.folder()
        if not hosted:
            await hand_over_old_database(home)
        database = await Database.open(home.database)
        return cls(
            Services(home, database, Models(home), Interpreters(), WithMcp(tools), clock or SystemClock(), hosted)
        )

    async def close(self) -> None:
        """Stop all work. Unfinished runs stay in the journal as they are, to be restored."""
        if self._scheduler:
            self._scheduler.close()
        if self.triggers:
            await self.triggers.close()
        self._disk_retry.close()
        self._inboxes.close()
        for peer in self.peers:
            peer.watch_branch("")
        leaves_requests = any(session.state.requests for session in self._owned.sessions.values())
        await asyncio.gather(*self._owned.drop_all(), return_exceptions=True)
        await self._sweeping
        await self.services.sandboxes.close()
        await self.services.stop_tracking()
        await self._database.close()
        self._owned.unlock_all()
        await asyncio.gather(
            self.services.models.close(), self.services.interpreters.close(), self.services.mcp.close()
        )
        if leaves_requests and not self.services.hosted and read_pairing(self.services.home):
            await self._link.reach()  # Only the background host tells the phone.
        await self._link.close()

    @property
    def idle(self) -> bool:
        if self.peers or self._disk_retry.waiting or (self._scheduler and self._scheduler.waiting):
            return False
        if self._inboxes.phone and self._inboxes.phone.waiting:
            return False
        if self.triggers and self.triggers.waiting:
            return False
        return all(session.activity.quiet for session in self._owned.sessions.values())

    async def restore(self) -> None:
        """Go on with what the last background host left unfinished."""
        self._take_secrets(os.environ)
        self._look_at_pairing()
        if self._scheduler:
            self._scheduler.try_again()
        if self.triggers:
            self.triggers.wake()
        for session_id in await hosted_sessions(self._database):
            try:
                async with self._owned.holding(session_id) as session:
                    session.agent.get_ready()
            except Failure as failure:
                log.warning("Session %s was not restored: %s", session_id, failure.message)
            except Exception:
                log.exception("Session %s was not restored", session_id)

    def join(self, peer: Peer) -> None:
        self._look_at_schedules()
        if peer not in self.peers:
            self.peers.add(peer)
            peer.is_person = not started_by_berry(peer.pid, self.services.home)
            self._take_secrets(peer.environment)

    def _take_secrets(self, variables: Mapping[str, str]) -> None:
        """Learn a client's secrets. Only sessions that were opened with the same values get them back."""
        vault, config = self.services.vault, Config()
        with suppress(Failure):  # Whatever needs the configuration says what is wrong with it.
            config = load_config(self.services.home)
        known = vault.size
        with suppress(Failure):  # Opening a session fails for the same reason, and says it.
            vault.take(variables, secret_names(config))
        for session in self._owned.sessions.values() if vault.size > known else ():
            if session.setup.secrets_arrived():
                session.delays.try_now()
                session.agent.attend_to_mail()

    def leave(self, peer: Peer) -> None:
        self.peers.discard(peer)
        peer.watch_branch("")
        self._attachments.detach(peer)
        self._inboxes.presence_changed()
        self._look_at_schedules()
        self.on_change()

    def _look_at_schedules(self) -> None:
        """Wake the scheduler, since a process may have died between storing a schedule and saying so."""
        if self._scheduler and self.triggers and self.services.hosted:
            self._scheduler.wake()
            self.triggers.wake()

    async def handle(self, peer: Peer, command: commands.Command[Any]) -> Any:
        check_command(command)
        if not peer.is_person:
            check_sender(command)
        peer.note_use(command)
        database = self._database
        match command:
            case commands.Focus():
                self._inboxes.presence_changed()
                return await refocus(self.services, peer, self.peers)
            case commands.Open():
                async with peer.turn:
                    return await self._attachments.open(peer, command)
            case commands.SessionCommand():
                return await self._in_session(peer, command)
            case commands.ReadingCommand():
                command.session = await self._attachments.find(command.session)
                if isinstance(command, commands.Peek):
                    return await self._overview.glance(command)
                return await read(self.services, command)
            case commands.AwaitRows():
                return await self._overview.changes(command)
            case commands.ListSessions():
                return await sessions_now(self.services.home, database, folder=command.folder, limit=command.limit)
            case commands.Search():
                return await search(database, command.words, command.limit)
            case commands.ListSchedules():
                return await mark_schedules(self.services.home, database, await list_schedules(database))
            case commands.WatchInbox(once=True):
                return peer.send(Inbox(await open_requests(database)))
            case commands.WatchInbox():
                peer.watches_inbox = True
                return self._inboxes.changed()
            case commands.WatchBranch():
                return peer.watch_branch(command.folder if peer in self.peers else "")
            case commands.StartResident():
                return await start_resident(self._owned, peer, command)
            case commands.Wake():
                return await self._wake()
            case commands.ServeWebhooks() if self.triggers:
                return await self.triggers.listen()
            case commands.Status():
                sessions = self._owned.sessions.values()
                counts = len(self.peers) - 1, len(sessions), sum(len(session.runs) for session in sessions)
                return commands.HostStatus(os.getpid(), __version__, self._started, *counts)
        raise Failure("usage", f"Only the background host takes {type(command).__name__}.")

    async def _in_session(self, peer: Peer, command: commands.SessionCommand[Any]) -> Any:
        with ExitStack() as held:
            async with peer.turn:
                known = command.session in self._owned.sessions
                session = await self._owned.hold(
                    command.session if known else await self._attachments.find(command.session)
                )
                held.callback(self._owned.let_go, session)
                await learn_keys_for(session, command)
                if (key := getattr(command, "key", "")) and await session.journal.history.has_key(key):
                    return None
            if isinstance(command, commands.Follow):
                return await follow(session, peer, command.call)
            if isinstance(command, commands.Delete):
                return await self._delete(session)
            # A command may record an event and wake nothing, and clients then need to hear `Stalled` again.
            held.callback(session.activity.announce_if_quiet)
            result = await carry_out(self.services, session, command, peer.is_person)
            if isinstance(command, commands.Answer) and (peer.session is session or peer.watches_inbox):
                # Whoever answers in a window waits to see the run go on. `berry answer` has no window.
                await restore_stopped(session)
            if isinstance(command, commands.Answer) and account_of(result[0].call):
                # The allowance is the home's, so other sessions may have waited for this too.
                for other in self._owned.sessions.values():
                    other.delays.try_now()
            if self.services.hosted:
                session.agent.attend_to_stopped()
            await session.journal.flush()
            return result

    async def _delete(self, session: Session) -> None:
        try:
            await self._owned.delete(session)
        finally:
            self._inboxes.changed()
            if self.triggers:
                await self.triggers.current()
            else:
                self._link.triggers_changed(session.state.schedules.values())
            await asyncio.gather(
                *(self._attachments.reopen(peer, chat=True) for peer in self.peers if peer.session is session)
            )

    def _heard(self, session: Session, event: Event) -> None:
        self._inboxes.heard(session, event)
        if self.triggers:
            self.triggers.heard(event)
        elif isinstance(event, Configured):
            self._link.triggers_changed(session.state.schedules.values())  # Its folder may have moved.
        if isinstance(event, Scheduled):
            schedule = event.schedule
            if self._scheduler:
                if event.created or not schedule.trigger:
                    self._scheduler.wake(replaced=event.created and bool(schedule.claim))
            elif schedule.status == "active":
                self._link.wake()
            else:
                self._link.triggers_changed([schedule])
            for other in self._owned.sessions.values() if event.created and event.schedule.claim else ():
                other.activity.spawn(other.schedules.drop_replaced())

    def _look_at_pairing(self) -> None:
        phone = Peer(lambda frame: None, {})
        self._inboxes.pair(self.services.home, partial(self.handle, phone), lambda: self.on_change())

    async def _wake(self) -> None:
        self._look_at_pairing()
        if self._scheduler:
            self._scheduler.wake(replaced=True)
        if self.triggers:
            await self.triggers.current()
        for session in list(self._owned.sessions.values()):
            if any(delay.problem and delay.problem.code == "paused" for delay in session.state.delays.values()):
                session.delays.try_now()
            with suppress(Failure):  # It has been closed meanwhile.
                await session.schedules.drop_replaced()

    def _storage_failed(self, failure: Failure) -> None:
        """Memory has run ahead of the disk, so all work stops and each client is shown what the disk holds."""
        log.error("%s", failure.message)
        self._owned.drop_all()
        self._owned.unlock_all()
        self._database.recover()
        if self.services.hosted:
            self._disk_retry.begin()

        async def tell(peer: Peer) -> None:
            try:
                await self._attachments.reopen(peer, chat=False)
            finally:
                peer.send(Ready(problem=failure.problem))

        self._reopening = asyncio.gather(*(tell(peer) for peer in self.peers if peer.session), return_exceptions=True)

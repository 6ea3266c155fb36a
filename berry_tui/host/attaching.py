"""Giving a client a session to follow, and taking it away again."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict, replace

from berry_tui.base.failure import Failure
from berry_tui.host.checking import only_the_person
from berry_tui.host.ownership import Owned, OwnedElsewhere
from berry_tui.host.reading_commands import new_session_id
from berry_tui.host.recaps import come_back, look_away
from berry_tui.host.scheduler_link import SchedulerLink
from berry_tui.host.watching import Peer, page_of, trace, trace_to_file, watch
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Snapshot, Stalled, Traced
from berry_tui.runtime.editor_servers import take_editor_servers
from berry_tui.runtime.services import Services
from berry_tui.runtime.session import Session
from berry_tui.store.history import History
from berry_tui.store.listing import find_session, latest_chat


class Attachments:
    def __init__(self, services: Services, owned: Owned, peers: set[Peer], link: SchedulerLink | None) -> None:
        """A host that fires no schedules itself has a `link` to the one that does."""
        self._services = services
        self._database = services.database
        self._owned = owned
        self._peers = peers
        self._link = link

    async def find(self, start: str) -> str:
        """The id of the session that this names, or that starts with it."""
        await self._database.flush()
        return start if start in self._owned.sessions else await find_session(self._database, start)

    async def open(self, peer: Peer, command: commands.Open) -> str:
        session_id = await self._choose(command)
        try:
            session = await self._owned.hold(session_id, create=command.create or not command.session)
        except OwnedElsewhere as owned:
            if not owned.pid:
                raise  # A snapshot with no owner would say that the session can be written.
            history = History(self._database, session_id)
            state = await history.state()
            self.detach(peer)
            peer.send(Snapshot(state, await page_of(history, state.seq, command.after), owned.pid))
            return session_id
        try:
            vault, held = self._services.vault, self._services.mcp.from_editors
            if peer.is_person or command.servers:
                command = replace(command, settings=take_editor_servers(command, session.state.settings, vault, held))
            _take_over(session, peer, command)
            if command.servers:
                session.delays.try_now()  # A call may have waited for one of them since a restart.
        except BaseException:
            self._owned.let_go(session)
            raise
        self.detach(peer)
        if peer in self._peers:
            # Held once more, since the client may leave halfway.
            async with self._owned.holding(session_id):
                await self._attach(peer, session, command)
        else:
            self._owned.let_go(session)
        return session_id

    async def _choose(self, command: commands.Open) -> str:
        if command.session:
            return command.session if command.create else await self.find(command.session)
        latest = await latest_chat(self._database, command.settings.folder) if command.latest else None
        return latest or new_session_id()

    async def _attach(self, peer: Peer, session: Session, command: commands.Open) -> None:
        peer.session = session
        audience = session.audience
        audience.watchers += 1
        if peer.is_person or audience.watchers == 1:
            audience.attended, audience.gives_up = command.attended, command.gives_up
        if command.trace:
            await trace_to_file(session, peer, Path(command.trace))
        if command.sends_trace:
            await trace(session, peer, lambda lines: peer.send(Traced(lines)), command.after)
        await session.schedules.drop_replaced()
        if self._link and any(one.status == "active" for one in session.state.schedules.values()):
            self._link.wake()
        if self._database.warning and session.state.seq:
            session.journal.notice(self._database.warning)
            self._database.warning = ""
        await watch(session, peer, command.after)
        await come_back(self._services, session, peer, tells_after=0 if command.chat and not command.again else None)
        if session.agent.ready and not session.agent.ready.problem:
            peer.send(session.agent.ready)
        if command.chat:
            session.agent.get_ready()
            with suppress(Failure):  # Getting ready says what is wrong.
                session.mcp.learn_keys(session.setup.scope())
        elif session.runs and session.activity.quiet:
            peer.send(Stalled(session.state.seq))

    def detach(self, peer: Peer) -> None:
        if session := peer.session:
            for listener in peer.listeners:
                session.journal.listeners.remove(listener)
            peer.session, peer.listeners, peer.following = None, [], ""
            look_away(session, self._peers)
            # With no client, a background session's questions wait for one.
            session.audience.attended |= self._services.hosted
            session.audience.watchers -= 1
            session.audience.gives_up = False
            self._owned.let_go(session)

    async def reopen(self, peer: Peer, *, chat: bool) -> None:
        """Show a client afresh the session that was dropped under it, unless it has moved on."""
        async with peer.turn:
            if (session := peer.session) and session.journal.closed:
                opening = commands.Open(session.state.settings, session.id, create=True, chat=chat, again=True)
                opening.attended = session.audience.attended
                await self.open(peer, opening)


def _take_over(session: Session, peer: Peer, command: commands.Open) -> None:
    """Give a session the settings and the environment of whoever opens it. A reconnection changes neither."""
    given, own = command.settings, session.state.settings
    if session.state.seq and command.again:
        return
    if session.state.seq and not peer.is_person:
        asked = replace(given, folder="", grants=tuple(rule for rule in given.grants if rule not in own.grants))
        if any(value and value != getattr(own, name) for name, value in asdict(asked).items()):
            raise only_the_person()
        return
    if command.usual_mode and not (session.state.seq or given.mode or own.mode):
        given = replace(given, mode=session.setup.usual_mode)
    session.setup.configure(given)
    session.setup.open_with(peer.environment)
    session.setup.sandboxing.look(session.setup.scope())
    session.delays.try_now()

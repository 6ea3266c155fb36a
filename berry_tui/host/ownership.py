"""The sessions that this process owns. Each has one owner at a time, by an operating-system lock."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from berry_tui.base.descriptors import check_descriptors
from berry_tui.base.failure import Failure
from berry_tui.base.files import remove_folder
from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock
from berry_tui.host.listing import session_lock
from berry_tui.protocol.events import Event
from berry_tui.protocol.frames import AnyFrame, Update
from berry_tui.runtime.services import Services
from berry_tui.runtime.session import Session
from berry_tui.store.environments import kept_environment
from berry_tui.store.erasing import discard, discarded, erase
from berry_tui.store.failures import storage_failure
from berry_tui.store.history import History
from berry_tui.store.listing import no_session
from berry_tui.tools.copies.places import copies_of

_SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class OwnedElsewhere(Failure):
    def __init__(self, session: str, pid: int) -> None:
        owner = f"process {pid}" if pid else "another process"
        super().__init__("owned", f"Session {session} is in use by {owner}. Wait for that to end, or stop it.")
        self.pid = pid


def lock_session(home: Home, session_id: str) -> FileLock:
    lock = session_lock(home, session_id)
    try:
        if lock.acquire():
            return lock
    except OSError as error:
        lock.release()
        check_descriptors()
        raise storage_failure(lock.path, error) from error
    raise OwnedElsewhere(session_id, lock.holder())


class Owned:
    def __init__(
        self, services: Services, on_change: Callable[[], None], on_event: Callable[[Session, Event], None]
    ) -> None:
        self.sessions: dict[str, Session] = {}
        self._services = services
        self._database = services.database
        self.on_change = on_change
        self._on_event = on_event
        self._locks: dict[str, FileLock] = {}
        self._users: dict[str, int] = {}
        self._erasing: dict[str, asyncio.Event] = {}
        self._turn = asyncio.Lock()
        self._chores: set[asyncio.Task[None]] = set()

    async def hold(self, session_id: str, *, create: bool = False) -> Session:
        """Own a session, and keep it in memory until `let_go`. With `create`, one that is not stored is new."""
        while session_id not in self.sessions:
            if erased := self._erasing.get(session_id):
                await erased.wait()
            async with self._turn:
                if session_id not in self.sessions and session_id not in self._erasing:
                    self.sessions[session_id] = await self._load(session_id, create)
        self._users[session_id] = self._users.get(session_id, 0) + 1
        return self.sessions[session_id]

    @asynccontextmanager
    async def holding(self, session_id: str) -> AsyncIterator[Session]:
        session = await self.hold(session_id)
        try:
            yield session
        finally:
            self.let_go(session)

    def let_go(self, session: Session) -> None:
        if not session.journal.closed:
            self._users[session.id] -= 1
            self._tidy(session)

    async def _load(self, session_id: str, create: bool) -> Session:
        if not _SESSION_ID.fullmatch(session_id):
            raise Failure(
                "usage", f"{session_id!r} cannot name a session. Use up to 64 letters, digits, '.', '_' or '-'."
            )
        # A lock that is still here belongs to a session whose last writes are on their way to the disk.
        lock = self._locks.pop(session_id, None) or lock_session(self._services.home, session_id)
        try:
            await self._database.flush()
            await erase(self._database, session_id)
            state = await History(self._database, session_id).state()
            if not (state.seq or create):
                raise no_session(session_id)
            environment = await kept_environment(self._database, session_id) if state.seq else None
        except BaseException:
            lock.release()
            raise
        self._locks[session_id] = lock
        session = Session(self._services, state, environment)
        session.activity.on_quiet = lambda: self._tidy(session)
        session.journal.listeners.append(lambda frame: self._heard(session, frame))
        return session

    def _heard(self, session: Session, frame: AnyFrame) -> None:
        if isinstance(frame, Update):
            for event in frame.events:
                self._on_event(session, event)

    async def delete(self, session: Session) -> None:
        if session.journal.closed:
            raise Failure("storage", "The session was closed meanwhile. If it is still listed, delete it again.")
        del self.sessions[session.id], self._users[session.id]
        with self._kept_closed(session.id, self._locks.pop(session.id)):
            await asyncio.gather(*session.close(), return_exceptions=True)
            # First, since nothing would lead to them after a crash.
            for draft in self._services.home.folder("drafts").glob(f"{session.id}@*"):
                draft.unlink(missing_ok=True)
            await asyncio.to_thread(self._services.tracking.store.forget, session.id)
            await asyncio.to_thread(remove_folder, copies_of(self._services.home, session.id))
            await discard(self._database, session.id)
            await erase(self._database, session.id)

    async def sweep(self) -> None:
        """Remove what is left of deletions and forks that were cut short."""
        with suppress(Failure):  # Whoever needs the database is told, and the next host tries again.
            for session_id in await discarded(self._database):
                with (
                    suppress(OwnedElsewhere),
                    self._kept_closed(session_id, lock_session(self._services.home, session_id)),
                ):
                    await erase(self._database, session_id)

    @contextmanager
    def _kept_closed(self, session_id: str, lock: FileLock) -> Iterator[None]:
        self._erasing[session_id] = asyncio.Event()
        try:
            yield
        finally:
            lock.release()
            self._erasing.pop(session_id).set()

    def _tidy(self, session: Session) -> None:
        if not (session.journal.closed or self._users[session.id] or session.runs) and session.activity.quiet:
            del self.sessions[session.id], self._users[session.id]
            session.close()
            chore = asyncio.create_task(self._unlock(session.id))
            self._chores.add(chore)
            chore.add_done_callback(self._chores.discard)
        self.on_change()

    async def _unlock(self, session_id: str) -> None:
        async with self._turn:
            try:
                await self._database.flush()
            except Failure:
                return
            if session_id not in self.sessions and (lock := self._locks.pop(session_id, None)):
                lock.release()

    def drop_all(self) -> list[asyncio.Task[None]]:
        """Stop every session where it is. The tasks returned have yet to unwind."""
        tasks = [task for session in self.sessions.values() for task in session.close()]
        self.sessions.clear()
        self._users.clear()
        return [*tasks, *self._chores]

    def unlock_all(self) -> None:
        while self._locks:
            self._locks.popitem()[1].release()

"""Writing one session's events. Only the session's owner has a journal."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.protocol import events
from berry_tui.protocol.events import Event, run_of
from berry_tui.protocol.frames import AnyFrame, Delta, Update
from berry_tui.protocol.state import SessionState
from berry_tui.store import pruning, rows
from berry_tui.store.database import Database
from berry_tui.store.occurrences import Occurrence, Occurrences
from berry_tui.store.standings import Listing
from berry_tui.store.views import update_views

REMEMBERED_DIGESTS = 256
CHECKPOINT_EVENTS = 2000
LARGEST_CHECKPOINT_BYTES = 1 << 26
"""Unread mail can make a state larger than SQLite takes. Such a state is folded from its events instead."""
PARTIAL_SECONDS = 0.25

_ADD_PARTIAL = "INSERT INTO partials VALUES (?, ?, ?, ?)"
_DROP_PARTIALS = "DELETE FROM partials WHERE session = ? AND call = ?"

_encode = msgspec.json.Encoder().encode
log = logging.getLogger(__name__)


def _listed(state: SessionState) -> tuple[bool, int, bool]:
    """What a list of sessions shows that events of many kinds can change."""
    return state.busy, len(state.runs), not state.delays


class Journal:
    """An event is applied to `state` when it is recorded. Listeners hear of it only once it is committed."""

    def __init__(self, database: Database, state: SessionState, now: Callable[[], float], *, hosted: bool) -> None:
        self.database = database
        self.state = state
        self.listeners: list[Callable[[AnyFrame], None]] = []
        self.listing = Listing(database, state, now, hosted=hosted)
        self._now = now
        self._checkpoint = state.seq
        self._occurrences = Occurrences(state)
        self._ends_until_checkpoint = 0
        self._unbroken: str | None = None
        """The run that every event since its `RunStarted` belongs to, if there is one."""
        self._unannounced: list[Event] = []
        self._announcing: object = None
        self._digests: set[bytes] = set()
        self._saved: dict[str, tuple[int, int]] = dict.fromkeys(state.streams, (1, 1))
        """For each streaming reply with text on disk, how many pieces of text and of reasoning that is."""
        self._partial_timer: asyncio.TimerHandle | None = None
        self._closed = False

    def record(self, event: Event, *, synced: bool = False) -> None:
        self._require_open()
        state, database = self.state, self.database
        event.seq, event.at = state.seq + 1, self._now()
        was = _listed(state)
        run = run_of(event.to if type(event) is events.Posted else getattr(event, "call", ""))
        before, tick = None, ""
        if type(event) is events.Scheduled:
            before = state.schedules.get(event.schedule.id)
            tick = pruning.tick_topic(before, event)
        prunable = self._occurrences.may_own(event, run)
        number, unbroken = self._run_column(event, run, prunable)
        topic = tick or rows.topic_of(event)
        row, digest, value = rows.encode(state.id, event, number, topic, counted=prunable)
        try:
            state.apply(event)
        except Exception:
            # Stored, it would keep the session from ever opening again.
            state.seq = event.seq - 1
            raise
        self._unbroken = unbroken
        database.write("events", rows.ADD_EVENT, row)
        if digest:
            self._store_bulk(digest, value)
        if tick:
            pruning.drop_old_ticks(database, state.id, tick)
        elif topic and isinstance(event, events.Posted | events.RunStarted) and event.key:
            database.unsaved_keys.add(key := (state.id, event.key))
            database.after_commit(partial(database.unsaved_keys.committed, key))
        if (prunable or self._occurrences.open) and (ended := self._occurrences.apply(event, run, before)):
            self._occurrence_ended(ended)
        update_views(database, state, event, listed=was != _listed(state))
        self.listing.hear(event)
        if synced or event.shown:
            database.hurry(synced=synced)
        if self._saved and isinstance(event, events.Asked | events.Replied) and event.call in self._saved:
            del self._saved[event.call]
            database.write("partials", _DROP_PARTIALS, (state.id, event.call))
        if state.seq - self._checkpoint > CHECKPOINT_EVENTS + 10 * (len(state.work) + len(state.mail)):
            self._save_checkpoint()
        self._announce_later(event)

    async def flush(self) -> None:
        """Wait until all that was recorded is on disk."""
        await self.database.flush()
        self._require_open()

    def _require_open(self) -> None:
        if self._closed:
            raise Failure("storage", "The session was closed before this was saved. Try again.")

    def stream(self, call: str, text: str, reasoning: str) -> None:
        """Streamed text goes to listeners at once, and to the disk a few times a second."""
        self.state.add_delta(call, text, reasoning)
        self.tell(Delta(call, text, reasoning))
        if self._partial_timer is None:
            self._partial_timer = asyncio.get_running_loop().call_later(PARTIAL_SECONDS, self._save_partials)

    def tell(self, frame: AnyFrame) -> None:
        for listener in tuple(self.listeners):
            try:
                listener(frame)
            except Exception:
                log.exception("A listener failed")

    def close(self) -> None:
        if self._partial_timer:
            self._partial_timer.cancel()
        if not self._closed and self.state.seq > self._checkpoint:
            self._save_checkpoint()
        self._closed = True

    def _run_column(self, event: Event, run: str, prunable: bool) -> tuple[int, str | None]:
        """The event's value for the column `run`, which `schema.py` explains, and the next value of `_unbroken`."""
        if run == self._unbroken:
            return rows.UNBROKEN, run
        if isinstance(event, events.RunStarted) and not prunable:
            return rows.NO_RUN, run
        return rows.run_number(run), None

    def _store_bulk(self, digest: bytes, value: bytes) -> None:
        if digest not in self._digests:
            if len(self._digests) > REMEMBERED_DIGESTS:
                self._digests.clear()
            # A counted value may have been pruned by the time that it is next needed.
            if len(digest) != rows.COUNTED_DIGEST_BYTES:
                self._digests.add(digest)
            self.database.write("bulk", rows.ADD_BULK, (self.state.id, digest, value))

    def _occurrence_ended(self, occurrence: Occurrence) -> None:
        pruning.occurrence_ended(self.database, self.state.id, occurrence, self.state.seq)
        # Only what the checkpoint has passed is pruned, so it must never be further behind than what is kept.
        self._ends_until_checkpoint -= 1
        if self._ends_until_checkpoint <= 0:
            self._ends_until_checkpoint = pruning.KEPT_OCCURRENCES
            self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        self._checkpoint = self.state.seq
        if len(state := _encode(self.state)) <= LARGEST_CHECKPOINT_BYTES:
            self.database.write("checkpoints", rows.SAVE_CHECKPOINT, (self.state.id, self.state.seq, state))

    def _save_partials(self) -> None:
        self._partial_timer = None
        for call, stream in self.state.streams.items():
            saved, now = self._saved.get(call, (0, 0)), (len(stream.text), len(stream.reasoning))
            if saved != now:
                self._saved[call] = now
                row = (self.state.id, call, "".join(stream.text[saved[0] :]), "".join(stream.reasoning[saved[1] :]))
                self.database.write("partials", _ADD_PARTIAL, row)

    def _announce_later(self, event: Event) -> None:
        if self._announcing is not self.database.transaction:
            self._announcing = self.database.transaction
            update = Update([])
            self._unannounced = update.events  # type: ignore[assignment]
            self.database.after_commit(lambda: self.tell(update))
        self._unannounced.append(event)

"""Taking deliveries in: within a rate and a backlog, and on the disk before the sender is told."""

import time
from collections.abc import Callable

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.values import Json
from berry_tui.store.database import Database
from berry_tui.store.deliveries import Queue
from berry_tui.store.listing import StandingTrigger

MOST_A_SECOND = 1000
MOST_WAITING = 100_000
MOST_WAITING_BYTES = 256 << 20
_TIDY_SECONDS = 3600


class _Room(msgspec.Struct):
    """What a queue can still take."""

    tokens: float = msgspec.field(default_factory=lambda: MOST_A_SECOND)
    refilled: float = msgspec.field(default_factory=time.monotonic)
    count: int = 0
    size: int = 0
    """How many more deliveries and bytes fit. Both only go down, and the queue is counted afresh when one runs out."""
    tidied: float = 0

    def take_token(self) -> bool:
        now = time.monotonic()
        self.tokens = min(MOST_A_SECOND, self.tokens + (now - self.refilled) * MOST_A_SECOND)
        self.refilled = now
        if has_one := self.tokens >= 1:
            self.tokens -= 1
        return has_one


class Intake:
    def __init__(self, database: Database, now: Callable[[], float], stir: Callable[[str], None]) -> None:
        self._database = database
        self._now = now
        self._stir = stir
        self._rooms: dict[str, _Room] = {}

    async def accept(self, standing: StandingTrigger, input: Json, key: str = "") -> None:
        """Return once the delivery is on disk, or one with its key is."""
        name, origin = standing.trigger.queue, standing.trigger.origin
        queue, room = Queue(self._database, name, standing.session), self._rooms.setdefault(name, _Room())
        if not room.take_token():
            raise Failure("rate_limited", f"{origin} takes up to {MOST_A_SECOND:,} deliveries a second. Send it again.")
        if room.count <= 0 or room.size <= 0:
            await self._database.flush()
            count, size = await queue.backlog()
            room.count, room.size = MOST_WAITING - count, MOST_WAITING_BYTES - size
        if room.count <= 0 or room.size <= 0:
            most = f"{MOST_WAITING:,} deliveries or {MOST_WAITING_BYTES >> 20} MiB"
            raise Failure("backlog", f"{origin} has {most} waiting. Send it again once it has caught up.")
        if abs((now := self._now()) - room.tidied) > _TIDY_SECONDS:
            room.tidied = now
            queue.forget_old_keys(now)
        room.count, room.size = room.count - 1, room.size - queue.add(masked(input), key, now)
        # Not after the wait, which a sender that hangs up may end.
        self._database.after_commit(lambda: self._stir(name))
        await self._database.flush()

    def forget(self, queue: str) -> None:
        self._rooms.pop(queue, None)

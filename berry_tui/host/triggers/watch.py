"""One file trigger. It compares its files with those that it knows, so it misses nothing while Berry is off."""

import asyncio
import time
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, well_formed
from berry_tui.host.ownership import Owned
from berry_tui.host.triggers.pumps import Pumps
from berry_tui.protocol.events import Noted
from berry_tui.runtime.services import Services
from berry_tui.runtime.steps.footprints import accounts_for, leaves_doubt, was_during
from berry_tui.store.deliveries import Queue
from berry_tui.store.listing import StandingTrigger
from berry_tui.tools.rules import withheld
from berry_tui.tools.watched import File, Pattern, is_open_for_writing, list_files
from berry_tui.tools.workspace import Guard

QUIET_SECONDS = 2
OPEN_SECONDS = 60
"""A file that a program keeps open, as it does a log, counts as written once it has stayed the same for this long."""
MOST_PATHS = 1000
MOST_ECHOES = 20
"""So many deliveries in a row, each only of files that changed during the trigger's own effects, are a loop."""


class _Change(NamedTuple):
    file: File
    since: float
    """When it was first seen like this, by the monotonic clock."""
    echo: bool


class Watch:
    def __init__(
        self, services: Services, owned: Owned, pumps: Pumps, standing: StandingTrigger, started: float
    ) -> None:
        """`started` is when this host did. An effect that began before and never ended was cut short by then."""
        self.standing = standing
        self.root = Path(standing.folder, standing.trigger.root)
        self.pattern = Pattern(standing.trigger.pattern)
        self.folders: set[tuple[str, int]] = set()
        self._home, self._database = services.home, services.database
        self._owned = owned
        self._pumps = pumps
        self._started = started
        self._queue = Queue(services.database, standing.trigger.queue, standing.session)
        self._known: dict[str, str] | None = None
        self._changes: dict[str, _Change] = {}
        self._echoes = 0
        self._told: set[tuple[str, str]] = set()
        """Each effect and path of which the person has been told. A long write is seen at several looks."""

    async def look(self) -> float | None:
        """Deliver what has been written. If something is still being written, give the seconds until the next look."""
        began = time.time()
        try:
            listing = await asyncio.to_thread(list_files, self.root, self.pattern, self._home.data.resolve())
        except Failure as failure:
            await self._stop(failure.message)
            return None
        self.folders = listing.folders
        if self._known is None:
            await self._database.flush()
            self._known = await self._queue.stamps()
        # An unmounted disk is no reason to deliver all its files once it is back.
        self._note({}, self._known.keys() - listing.files.keys() if listing.whole else set())
        changed = {path: file for path, file in listing.files.items() if self._known.get(path) != file.stamp}
        await self._sift(changed, began)
        if not self._changes or self._pumps.is_busy(self.standing.trigger.queue):
            return None
        if written := await asyncio.to_thread(self._written):
            await self._deliver(written)
            return None  # The end of its work brings the next look.
        left = min(change.since for change in self._changes.values()) + QUIET_SECONDS - time.monotonic()
        return left if left > 0 else QUIET_SECONDS / 2

    def _note(self, stamps: dict[str, str], gone: set[str]) -> None:
        assert self._known is not None
        self._queue.stamp(stamps, gone)
        self._known |= stamps
        for path in gone:
            del self._known[path]

    async def _sift(self, changed: dict[str, File], looked: float) -> None:
        """Pass over the trigger's own changes, and note since when each of the others has been as it is."""
        await self._database.flush()
        effects, own, changes = await self._queue.effects(), {}, {}
        doubted: set[tuple[str, str]] = set()
        for effect in effects.values():
            effect.ended = effect.ended or (self._started if effect.began < self._started else None)
        for path, file in changed.items():
            during = {call: effect for call, effect in effects.items() if was_during(effect, file.touched)}
            shown, whole = self._shown(path), self.root / path
            if (before := self._changes.get(path)) and before.file == file:
                changes[path] = before
            elif calls := [call for call, effect in during.items() if accounts_for(effect, shown, whole, file.written)]:
                own[path] = file.stamp
                if all(leaves_doubt(during[call], file.written) for call in calls):
                    doubted.add((calls[0], shown))
            else:
                changes[path] = _Change(file, time.monotonic(), bool(during))
        if doubted := doubted - self._told:
            await self._tell(sorted(shown for _, shown in doubted))
        self._told = {one for one in self._told | doubted if one[0] in effects}
        self._changes = changes
        self._note(own, set())
        for call, effect in effects.items():
            if effect.ended and effect.ended < looked:
                self._queue.forget_effect(call)

    async def _tell(self, paths: list[str]) -> None:
        named = one_line(", ".join(paths), 1000)
        text = (
            f"The trigger for {self.standing.trigger.origin} took a change to {named} for its own work. "
            "If the change was yours, save or touch the file again once the run has ended."
        )
        async with self._owned.holding(self.standing.session) as home:
            home.journal.record(Noted(text, code="passed_over", shown=True))

    def _written(self) -> list[str]:
        """The files whose writing has ended, oldest first."""
        now, written = time.monotonic(), []
        for path, change in sorted(self._changes.items(), key=lambda item: (item[1].file.touched, item[0])):
            quiet = now - change.since
            if quiet >= OPEN_SECONDS or (quiet >= QUIET_SECONDS and not is_open_for_writing(self.root / path)):
                written.append(path)
            if len(written) == MOST_PATHS:
                break
        return written

    def _shown(self, path: str) -> str:
        """The path as the file tools take it."""
        return well_formed(str(Path(self.standing.trigger.root, path)))

    async def _deliver(self, written: list[str]) -> None:
        self._echoes = self._echoes + 1 if all(self._changes[path].echo for path in written) else 0
        if self._echoes > MOST_ECHOES:
            return await self._stop(
                f"It seems to fire itself: {MOST_ECHOES} times in a row a file such as {self._shown(written[0])} "
                "changed while its own commands ran. Have them write outside its glob."
            )
        async with self._owned.holding(self.standing.session) as home:
            scope = home.setup.scope()
            if scope.policy.unreadable:
                raise Failure.of(scope.policy.unreadable)
            if not home.deliveries.standing(self.standing.schedule):
                return None
            guard = Guard(scope, self._home)
            if paths := [shown for shown in map(self._shown, written) if not withheld(guard, guard.locate(shown))]:
                self._queue.add({"paths": paths}, "", time.time())
            self._note({path: self._changes.pop(path).file.stamp for path in written}, set())
            await self._database.flush()
            return self._pumps.stir(self.standing.trigger.queue)

    async def _stop(self, why: str) -> None:
        async with self._owned.holding(self.standing.session) as home:
            home.deliveries.stop(self.standing.schedule, why)

    def forget(self) -> None:
        """After a failure, what it remembers may be ahead of the disk."""
        self._known = None

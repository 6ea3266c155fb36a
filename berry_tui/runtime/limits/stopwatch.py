"""A call's active time. Time spent waiting, asleep or stopped does not count."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from berry_tui.protocol.events import Clocked
from berry_tui.runtime.ledger import Ledger

SAVE_SECONDS = 5
"""A crash forgets at most this much active time, and at most a tenth of a deadline."""


class Deadline(NamedTuple):
    seconds: float
    ceiling: float
    """The active time at which it runs out."""
    stop: Callable[[], None] | None
    """Ends the call. Without it, the call's next step asks whether to go on."""


class Stopwatch:
    def __init__(self, journal: Ledger, call: str, deadlines: Callable[[], list[Deadline]]) -> None:
        self._journal = journal
        self._call = call
        self._deadlines = deadlines
        work = journal.state.work.get(call)
        self._saved = self._before = work.spent.get("deadline", 0) if work else 0
        self._since: float | None = None
        self._watched = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._since if self._since is not None else 0)

    def switch(self, running: bool) -> None:
        self._before, self._since = self.seconds, time.monotonic() if running else None
        if self._watched:
            if not running:
                self.save()
            elif not self._timer:
                self._check_later()

    def watch(self) -> None:
        """Hold the call to its deadlines as they are now."""
        self.close()
        self._watched = bool(self._deadlines())
        if self._watched:
            self._check_later()

    def save(self, *, exactly: bool = False) -> None:
        seconds = round(self.seconds, 3)
        if (unsaved := seconds - self._saved) > 0.002 and (
            exactly or unsaved > min([1, *(deadline.seconds / 100 for deadline in self._deadlines())])
        ):
            self._saved = seconds
            self._journal.record(Clocked(self._call, seconds))

    def close(self) -> None:
        self._watched = False
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _check_later(self) -> None:
        deadlines = self._deadlines()
        waits = [SAVE_SECONDS, *(deadline.seconds / 10 for deadline in deadlines)]
        waits += [deadline.ceiling - self.seconds for deadline in deadlines if deadline.stop]
        self._timer = asyncio.get_running_loop().call_later(min(waits), self._check)

    def _check(self) -> None:
        self._timer = None
        if self._journal.closed or self._since is None:
            return
        self.save()
        for deadline in self._deadlines():
            if deadline.stop and self.seconds >= deadline.ceiling:
                deadline.stop()
                return
        self._check_later()

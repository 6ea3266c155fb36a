"""Waiting for a failure to pass, such as an outage, a missing key or a broken file.

A wait is in the journal as a `Delayed`, so the person sees it and it outlasts a restart. The step that waits is parked,
so its deadline stands still.
"""

import random
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol.entries import duration_line
from berry_tui.protocol.events import Delayed, Noted
from berry_tui.protocol.state import LONG_WAIT
from berry_tui.runtime.activity import Activity, Broadcast, Waiter
from berry_tui.runtime.ledger import Ledger

TELL_SECONDS = 30
"""The person is told of a wait that has lasted this long."""
OUTAGE_SECONDS = 600
"""How long a command in the foreground waits for a provider."""
MENDING_SECONDS = 60
"""How long it waits for something that only the person can mend."""
LONGEST_PAUSE_SECONDS = 60
"""Between two tries, for about the first hour. After that a pause is five times as long."""

_OUTAGES = ("unreachable", "connection", "timeout", "unavailable", "rate_limited")
_FIXED_AT_START = ("missing_key", "missing_secret", "no_model", "allowance")
"""Nothing mends these while a command in the foreground runs."""

Value = TypeVar("Value")


def pause_seconds(tries: int) -> float:
    """How long to wait after this many tries have failed: about a third of the time that has passed."""
    seconds = min(0.25 * 1.3 ** min(tries, 50), LONGEST_PAUSE_SECONDS) * (5 if tries > 80 else 1)
    return round(seconds * random.uniform(0.8, 1), 2)


def _patience(problem: Problem) -> float:
    return OUTAGE_SECONDS if problem.code in _OUTAGES else 0 if problem.code in _FIXED_AT_START else MENDING_SECONDS


class Delays:
    def __init__(self, journal: Ledger, activity: Activity, before_try: Callable[[], None]) -> None:
        self._journal = journal
        self._state = journal.state
        self._activity = activity
        self._before_try = before_try
        self._hurry = Broadcast()
        self._hurried_at = 0
        self.hurries = 0
        """How often `try_now` has been called."""

    def begin(
        self, call: str, problem: Problem, seconds: float = 0, *, lasting: bool = False, quietly: bool = False
    ) -> None:
        """Record that a call waits, unless that is known. `seconds` is how long the provider has asked it to."""
        known, now = self._state.delays.get(call), self._activity.now()
        until = now + seconds if seconds > TELL_SECONDS else None
        lasting = lasting or seconds >= _patience(problem)
        if known and known.problem and known.problem.code == problem.code and not until and known.lasting >= lasting:
            return
        # A hundred tasks that wait for one cause are one line of the transcript.
        causes = (one.problem.code for one in self._state.delays.values() if one.problem)
        shown = not (quietly or problem.code in causes)
        self._journal.record(Delayed(call, problem, known.since if known else now, until, lasting, shown=shown))

    def end(self, call: str) -> None:
        if call in self._state.delays:
            self._journal.record(Delayed(call))

    def try_now(self) -> None:
        """Cut every pause short, since its cause may have been mended. That holds for runs yet to be restored too."""
        self._hurried_at, self.hurries = self._state.seq, self.hurries + 1
        self._hurry.send()

    async def pause(
        self, waiter: Waiter, call: str, moment: float, failed_at: int = 0, *, looked: int | None = None
    ) -> None:
        """Wait until it is time for a call's next try. There is no wait if `try_now` was called since its last one.

        Either of two things dates that try: `failed_at` is the event of its failure, and `looked` is what `hurries`
        was when it began.
        """
        if not 0 < failed_at <= self._hurried_at and looked in (None, self.hurries):
            with self._hurry.waking(waiter) as hurried:
                for due, act in [*self._milestones(call, moment), (moment, lambda: None)]:
                    with self._activity.alarm(due, waiter.wake) as rung:
                        await waiter.wait_until(lambda: rung() or hurried())
                    if hurried():
                        break
                    act()
        self._before_try()

    async def outlast(
        self,
        waiter: Waiter,
        call: str,
        attempt: Callable[[], Awaitable[Value]],
        waits: Callable[[Failure], bool],
        lasting: Callable[[], bool] = lambda: False,
    ) -> Value:
        """Make an attempt, and again after a pause for as long as it fails in a way that it `waits` for."""
        tries = count(1)
        while True:
            looked = self.hurries
            try:
                return await attempt()
            except Failure as failure:
                if not waits(failure):
                    raise
                self.begin(call, failure.problem, lasting=lasting())
            await self.pause(waiter, call, self._activity.now() + pause_seconds(next(tries)), looked=looked)

    def _milestones(self, call: str, moment: float) -> list[tuple[float, Callable[[], None]]]:
        """What is to be done before `moment` if the call still waits then, in order."""
        delay = self._state.delays.get(call)
        if not (delay and delay.problem):
            return []
        ahead: list[tuple[float, Callable[[], None]]] = []
        if not self._state.told_of_delay and delay.problem.code not in ("allowance", "paused"):  # They know of those.
            ahead.append((self._activity.after(delay.since, TELL_SECONDS), partial(self._tell, call)))
        if not delay.lasting:
            ahead.append((self._activity.after(delay.since, _patience(delay.problem)), partial(self._last, call)))
        return sorted((one for one in ahead if one[0] <= moment), key=lambda one: one[0])

    def _tell(self, call: str) -> None:
        if (delay := self._state.delays.get(call)) and delay.problem and not self._state.told_of_delay:
            waited = duration_line(max(self._activity.now() - delay.since, TELL_SECONDS))
            self._journal.record(
                Noted(f"Still waiting after {waited}: {delay.problem.message}", code=LONG_WAIT, shown=True)
            )

    def _last(self, call: str) -> None:
        if delay := self._state.delays.get(call):
            self._journal.record(replace(delay, lasting=True, shown=False))

"""Passing the focus from an answered request to the next, so that a row of them takes one tab.

A card that took the focus by itself must not turn keys that were meant for something else into an answer.
"""

import asyncio
import time
from collections.abc import Callable, Iterable

from textual import events

from berry_tui.tui.keys import typed
from berry_tui.tui.requests.view import RequestView

CARRY_SECONDS = 30
"""For how long after an answer the next request gets the focus."""
SETTLE_SECONDS = 0.5
"""How long a digit waits for the key that would make it part of something else."""


class Relay:
    def __init__(self, choose: Callable[[str], None], write: Callable[[str], None]) -> None:
        """A digit that has waited is given to `choose` or, if it began a message, to `write`."""
        self._choose, self._write = choose, write
        self._answer: tuple[float, RequestView, set[str]] | None = None
        """When the person answered on the card, which request that was, and those that were waiting."""
        self._holder: RequestView | None = None
        """The request that got the focus, until the next key."""
        self._digit: tuple[str, asyncio.TimerHandle] | None = None
        self._picked_at = 0.0

    def answered(self, view: RequestView, waiting: Iterable[str]) -> None:
        self._answer = time.monotonic(), view, set(waiting)

    def picked_by_digit(self) -> None:
        self._picked_at = time.monotonic()

    def passes_to(self, view: RequestView) -> bool:
        """Whether this request gets the focus. One that takes text does only if the person knew that it waited."""
        if not self._answer or view is self._answer[1]:
            return False
        (answered_at, _, waiting), self._answer, self._holder = self._answer, None, view
        return time.monotonic() < answered_at + CARRY_SECONDS and (view.request.call in waiting or view.picks_by_digit)

    def takes(self, event: events.Key, action: str, entered: RequestView | None) -> bool:
        """Told of each key first, with the request that has the focus. Says whether the key needs nothing more."""
        picked_at, self._picked_at = self._picked_at, 0
        if event.key == "enter" and time.monotonic() < picked_at + SETTLE_SECONDS:
            return True  # It belongs to the digit that answered the last request.
        holder = self._holder
        self.stop(writing=bool(typed(event)))
        if not holder or holder is not entered:
            return False
        if holder.picks_by_digit and (named := holder.numbered(digit := typed(event))):
            holder.index = named[0]
            self._digit = digit, asyncio.get_running_loop().call_later(SETTLE_SECONDS, self._settle, digit)
            return True
        return action == "next"  # Pressed from habit, it would leave the card.

    def stop(self, *, writing: bool) -> None:
        """The person has done something else. If they are `writing`, a digit that waits is the start of that."""
        self._answer = self._holder = None
        if (digit := self.forget_digit()) and writing:
            self._write(digit)

    def forget_digit(self) -> str:
        if not self._digit:
            return ""
        (digit, timer), self._digit = self._digit, None
        timer.cancel()
        return digit

    def _settle(self, digit: str) -> None:
        self._digit = None
        self._choose(digit)

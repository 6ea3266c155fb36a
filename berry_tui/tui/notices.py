"""The one notice above the composer. It says what came of the last thing that the person did, and then goes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed

SHOWN_SECONDS = 8.0
"""How long a notice stays, before the time to read it is added."""
READ_CHARACTERS_A_SECOND = 20
GLANCE_SECONDS = 2.0
"""A key does not remove an error that is younger than this: the person was typing on, and has not seen it."""


class Notices:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.text = ""
        self.is_error = False
        self._on_change = on_change
        self._watched = True
        self._shown_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def tell(self, text: str, *, error: bool = False) -> None:
        self.text, self.is_error = aimed(text) if error else text, error
        self.set_watched(self._watched)
        self._on_change()

    def clear(self) -> None:
        if self.text:
            self.tell("")

    def set_watched(self, watched: bool) -> None:
        """A notice's time runs only while the terminal has the focus."""
        self._watched, self._shown_at = watched, asyncio.get_running_loop().time()
        seconds = SHOWN_SECONDS + len(self.text) / READ_CHARACTERS_A_SECOND
        self._clear_at(self._shown_at + seconds if watched and self.text else None)

    def key_pressed(self) -> None:
        if self.text and self.is_error:
            self._clear_at(self._shown_at + GLANCE_SECONDS)
        else:
            self.clear()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self.tell(failure.message, error=True)

    def _clear_at(self, moment: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if moment is None else asyncio.get_running_loop().call_at(moment, self.clear)

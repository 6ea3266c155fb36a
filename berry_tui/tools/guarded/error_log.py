"""A program's error output, masked and kept in a file."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from berry_tui.base.masking import masked
from berry_tui.base.text import one_line

LARGEST_LOG_BYTES = 1 << 20
LONGEST_LINE_BYTES = 1 << 16
TAIL_LINES = 3


class ErrorLog:
    """Takes what a program writes to its error output."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._listener: Callable[[str], None] | None = None
        self.stopping = False
        """Berry is stopping the program, so what it says from now on explains no failure."""

    def tell(self, listener: Callable[[str], None] | None) -> None:
        """Give it what the program says from now on. What it has said so far explains no failure."""
        self._listener = listener
        self._tail.clear()

    def last_words(self) -> str:
        return f"Its log, {self._file}, ends: {' '.join(self._tail)}" if self._tail else ""

    async def follow(self, errors: asyncio.StreamReader) -> None:
        pending = b""
        while data := await errors.read(LONGEST_LINE_BYTES):
            # Whole lines, so that a key is never split between two reads.
            lines, newline, pending = (pending + data).rpartition(b"\n")
            if len(pending) > LONGEST_LINE_BYTES:
                lines, pending = lines + newline + pending, b""
            self.write(lines)
        self.write(pending)

    def write(self, lines: bytes) -> None:
        if not (text := masked(lines.decode(errors="replace"))):
            return
        if not self.stopping:
            self._tail.extend(one_line(line) for line in text.split("\n")[-2 * TAIL_LINES :] if line.strip())
            if self._listener:
                self._listener(text + "\n")
        with suppress(OSError):  # A full disk must not stop the program.
            if self._file.exists() and self._file.stat().st_size > LARGEST_LOG_BYTES:
                self._file.replace(self._file.with_suffix(".old"))
            with self._file.open("a", encoding="utf-8") as file:
                file.write(text + "\n")

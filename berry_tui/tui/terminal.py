"""Taking the terminal for the full screen, and giving it back as it was found. It loads before Textual does."""

import errno
import os
import select
import termios
from contextlib import suppress
from tty import CC, IFLAG, LFLAG
from typing import Any

from berry_tui.front.fatal_signals import in_background

INPUT, OUTPUT = 0, 1

_ENTER = (
    "\x1b[22;2t"  # Save the title.
    "\x1b[?1049h\x1b[?25l\x1b[?7l"  # The alternate screen, with no cursor and no wrapping.
    "\x1b[?2004h"  # Mark pastes.
)
_REPORTS = (
    "\x1b[?1000h\x1b[?1003h\x1b[?1006h"  # The mouse: its buttons, its moves, and any column.
    "\x1b[?1004h"  # Focus.
    # The kitty protocol: tell apart keys such as shift+enter, and name each key's place on a US keyboard too.
    # Text stays plain text, which is what input methods and dead keys work best with.
    "\x1b[>5u"
)
_LEAVE = (
    "\x1b[?2026l\x1b[r\x1b[m"  # A frame may have been cut short.
    "\x1b[<u"  # Each screen has its own keyboard mode, so this comes before leaving it.
    "\x1b[?1004l\x1b[?1006l\x1b[?1003l\x1b[?1000l\x1b[?2004l\x1b[?7h\x1b[?1049l\x1b[?25h"
    "\x1b]2;\x07\x1b[23;2t"  # A terminal that cannot restore its title is left with none, and so shows its default.
)


def write(text: str) -> None:
    data = text.encode(errors="replace")
    with suppress(OSError):  # The terminal may have been closed.
        while data:
            try:
                data = data[os.write(OUTPUT, data) :]
            except BlockingIOError:  # Another program has left the terminal non-blocking.
                select.select([], [OUTPUT], [])


def size() -> tuple[int, int]:
    """Columns and rows. A serial line, or a terminal that has been closed, tells none."""
    with suppress(OSError):
        columns, rows = os.get_terminal_size(OUTPUT)
        return columns or 80, rows or 24
    return 80, 24


class Terminal:
    def __init__(self) -> None:
        self._usual_mode: list[Any] | None = None

    @property
    def is_taken(self) -> bool:
        return self._usual_mode is not None

    def take(self) -> bytes:
        """Make it raw and go to its alternate screen. Gives the input that came before, when pastes had no markers."""
        try:
            _wait_for_the_foreground()
            # Read each time: the person may have run stty while the chat was suspended.
            self._usual_mode, mode = termios.tcgetattr(INPUT), termios.tcgetattr(INPUT)
            mode[IFLAG] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
            mode[LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
            mode[CC][termios.VMIN] = 1
            termios.tcsetattr(INPUT, termios.TCSANOW, mode)
            early = os.read(INPUT, 1 << 16) if select.select([INPUT], [], [], 0)[0] else b""
        except (termios.error, OSError):  # It has been closed, and the next read says so.
            return b""
        write(_ENTER)
        return early

    def ask_for_reports(self) -> None:
        write(_REPORTS)

    def give_back(self) -> None:
        if self._usual_mode is not None and not in_background():
            write(_LEAVE)
            with suppress(termios.error):
                termios.tcsetattr(INPUT, termios.TCSAFLUSH, self._usual_mode)
        self._usual_mode = None


def _wait_for_the_foreground() -> None:
    """The system stops a background job that drains its terminal, until the shell's `fg` continues it."""
    while True:
        try:
            return termios.tcdrain(INPUT)
        except termios.error as error:
            if error.args[0] != errno.EINTR:
                raise

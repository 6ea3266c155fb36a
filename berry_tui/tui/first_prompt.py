"""The composer's stand-in while Textual loads, which is most of a start.

It shows what is typed, and keeps every byte. The chat then reads those bytes as its first input, so each key ends up
doing exactly what it would have done later.
"""

import os
import re
import select
import termios
from contextlib import suppress
from tty import CC, IFLAG, LFLAG

from berry_tui.base.text import one_line, printable
from berry_tui.front.pastes import END, START
from berry_tui.front.shell_lines import Written, holds_several_lines

INVITATION = "Write a message"
ALTERNATE_SCREEN = "\x1b[?1049h"
_ENTER = f"{ALTERNATE_SCREEN}\x1b[?25l\x1b[?7l\x1b[?2004h"
_LEAVE = "\x1b[?2004l\x1b[?7h\x1b[?1049l\x1b[?25h"
_KEY = re.compile(
    r"\x1b\[200~(?P<pasted>.*?)(?:\x1b\[201~|\Z)|\x1b(?:\[[0-?]*[ -/]*|O)?.?|(?P<text>[^\x00-\x09\x0b-\x1f\x7f]+)|.",
    re.DOTALL,
)
_INPUT, _OUTPUT = 0, 1
_MOST_BYTES = 1 << 16


def write(text: str) -> None:
    data = text.encode(errors="replace")
    with suppress(OSError):  # The terminal may have been closed.
        while data:
            try:
                data = data[os.write(_OUTPUT, data) :]
            except BlockingIOError:  # Another program has left the terminal non-blocking.
                select.select([], [_OUTPUT], [])


def preview(keys: str) -> tuple[Written, str]:
    """The draft that these keys leave, and the last message that they send."""
    draft, sent, shell = "", "", False
    for key in _KEY.finditer(keys):
        if key[0] == "\r" and draft.strip():
            draft, sent = "", draft
        elif key[0] == "\x03":
            draft = ""
        elif key[0] in ("\x7f", "\b"):
            draft = draft[:-1]
        else:
            shell = shell if draft else key[0].startswith("!")
            draft += printable(key["pasted"] or key["text"] or "")
    return Written(draft, shell and bool(draft)), sent


def _marked(early: bytes) -> bytes:
    """Input from before Berry asked the terminal to mark pastes, as it would have come afterwards."""
    text = early.removesuffix(b"\n")
    enter = b"\r" * (text != early)  # Until now the terminal made a newline of Enter.
    if b"\x1b" not in text and holds_several_lines(text.decode(errors="replace")):
        return START.encode() + text + END.encode() + enter
    return text + enter


class FirstPrompt:
    """While it is entered, the terminal is raw and on its alternate screen."""

    def __init__(self) -> None:
        self.usual_mode = termios.tcgetattr(_INPUT)
        self.typed = b""
        self.handed_over = False
        """The chat has the terminal, and will restore it."""

    def __enter__(self) -> "FirstPrompt":
        mode = termios.tcgetattr(_INPUT)
        mode[IFLAG] &= ~(termios.IXON | termios.ICRNL)
        mode[LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
        mode[CC][termios.VMIN] = 1
        termios.tcsetattr(_INPUT, termios.TCSANOW, mode)
        if select.select([_INPUT], [], [], 0)[0]:
            self.typed = _marked(os.read(_INPUT, _MOST_BYTES))
        write(_ENTER + self._frame())
        return self

    def __exit__(self, *_: object) -> None:
        if not self.handed_over:
            write(_LEAVE)
            with suppress(termios.error):
                termios.tcsetattr(_INPUT, termios.TCSAFLUSH, self.usual_mode)

    def fileno(self) -> int:
        return _INPUT

    def read(self) -> None:
        """Call it when there is input."""
        with suppress(OSError):
            self.typed += os.read(_INPUT, _MOST_BYTES)
            if len(self.typed) <= _MOST_BYTES:  # The rest of a long paste can wait for the chat.
                write(self._frame())

    def _frame(self) -> str:
        columns, rows = os.get_terminal_size(_OUTPUT)
        if columns < 20 or rows < 5:
            return ""
        (draft, shell), sent = preview(self.typed.decode(errors="ignore"))
        room = (columns - 7) // (1 if draft.isascii() else 2)
        shown = "".join([character if character.isprintable() else " " for character in draft[-room:]])
        line = f"{shown}\x1b[7m " if draft else f"\x1b[7m{INVITATION[0]}\x1b[0;2m{INVITATION[1:]}"
        rule = "─" * (columns - 2)
        top = f"─ shell {rule[8:]}" if shell else rule
        lines = (
            f"\x1b[2m  ↳ sending  {one_line(sent, columns - 14)}" if sent else "",
            f"╭{top}╮",
            f"│ › {line}\x1b[m\x1b[K\x1b[{columns}G│",
            f"╰{rule}╯",
        )
        return "".join([f"\x1b[{row};1H{text}\x1b[m" for row, text in enumerate(lines, rows - 4)])

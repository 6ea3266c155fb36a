"""The composer's stand-in while Textual loads, which is most of a start.

It shows what is typed, and keeps every byte. The chat then reads those bytes as its first input, so each key ends up
doing exactly what it would have done later.
"""

import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from select import select
from threading import Thread

from berry_tui.base.text import one_line, printable
from berry_tui.front.fatal_signals import before_fatal_signals
from berry_tui.tui.terminal import INPUT, Terminal, size, write

INVITATION = "Write a message"
_KEY = re.compile(
    r"\x1b\[200~(?P<pasted>.*?)(?:\x1b\[201~|\Z)|\x1b(?:\[[0-?]*[ -/]*|O)?.?|(?P<text>[^\x00-\x09\x0b-\x1f\x7f]+)|.",
    re.DOTALL,
)
_MOST_BYTES = 1 << 16


def preview(keys: str) -> tuple[str, bool, str]:
    """The draft that these keys leave, whether that is a shell line, and the last message that they send."""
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
    return draft, shell and bool(draft), sent


def marked(early: bytes) -> bytes:
    """Input from before Berry asked the terminal to mark pastes, as it would have come afterwards."""
    if not early:  # The usual case. It keeps these imports from delaying the first paint.
        return early
    from berry_tui.front.pastes import END, START
    from berry_tui.front.shell_lines import holds_several_lines

    text = early.removesuffix(b"\n")
    enter = b"\r" * (text != early)  # Until now the terminal made a newline of Enter.
    if b"\x1b" not in text and holds_several_lines(text.decode(errors="replace")):
        return START.encode() + text + END.encode() + enter
    return text + enter


class FirstPrompt:
    """The full screen lasts for as long as this is entered. However that ends, the terminal is given back."""

    def __init__(self) -> None:
        self.terminal = Terminal()
        self._typed = bytearray()
        self._ending = ExitStack()

    def __enter__(self) -> "FirstPrompt":
        self._ending.enter_context(before_fatal_signals(self.terminal.give_back))
        self._ending.callback(self.terminal.give_back)
        self._typed += marked(self.terminal.take())
        write(self._frame())
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def fileno(self) -> int:
        return INPUT

    def read(self) -> None:
        """Call it when there is input."""
        with suppress(OSError):
            self._typed += os.read(INPUT, _MOST_BYTES)
            if len(self._typed) <= _MOST_BYTES:  # The rest of a long paste can wait for the chat.
                write(self._frame())

    def read_during(self, loading: Callable[[], None]) -> None:
        """Show what is typed while `loading` runs in a thread."""
        sys.setswitchinterval(0.001)  # While a thread loads, each key waits this long for its turn.
        thread = Thread(target=loading, daemon=True)
        thread.start()
        while thread.is_alive():
            if select([INPUT], [], [], 0)[0]:
                self.read()
            thread.join(0.003)

    def hand_over(self) -> bytes:
        """All the input so far."""
        typed, self._typed = bytes(self._typed), bytearray()
        return typed

    def _frame(self) -> str:
        columns, rows = size()
        if columns < 20 or rows < 5:
            return ""
        draft, shell, sent = preview(self._typed.decode(errors="ignore"))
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

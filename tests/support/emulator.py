"""A pseudo-terminal and an emulated screen, for tests and benchmarks."""

import os
import re
import termios

import pyte

BEYOND_PYTE = re.compile(r"\x1b\[([<=>][0-?]*[a-z]|\?[0-9;]*[mnuW]|[0-?]*[ -/]+[@-~])|\x1b[\]P_].*?(\x07|\x1b\\)")
"""Sequences that pyte would draw as text, or fail on."""
_UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|[\]P_][^\x07\x1b]*\x1b?)?\Z")


def open_window(columns, rows):
    """Our end and the program's. It does not echo, so text on the screen is text that the program drew."""
    window, device = os.openpty()
    termios.tcsetwinsize(device, (rows, columns))
    mode = termios.tcgetattr(device)
    mode[3] &= ~termios.ECHO
    termios.tcsetattr(device, termios.TCSANOW, mode)
    return window, device


def split_unfinished(text):
    """What can be emulated now, and the start of an escape sequence that must wait for more."""
    cut = match.start() if (match := _UNFINISHED.search(text)) else len(text)
    return text[:cut], text[cut:]


class Screen(pyte.Screen):
    """With the scroll and repeat controls that pyte lacks."""

    @property
    def text(self):
        return "\n".join(self.line(y).rstrip() for y in range(self.lines))

    def line(self, y):
        row = self.buffer[y]
        return "".join([row[x].data for x in range(self.columns)])

    def scroll_up(self, count=1, **_):
        self._scroll(count, 1, self.index)

    def scroll_down(self, count=1, **_):
        self._scroll(count, 0, self.reverse_index)

    def repeat(self, count=1, **_):
        self.draw(self.buffer[self.cursor.y][self.cursor.x - 1].data * count)

    def _scroll(self, count, edge, step):
        row, self.cursor.y = self.cursor.y, (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row


class Stream(pyte.Stream):
    csi = pyte.Stream.csi | {"S": "scroll_up", "T": "scroll_down", "b": "repeat"}
    events = pyte.Stream.events | {"scroll_up", "scroll_down", "repeat"}

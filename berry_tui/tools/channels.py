"""What a command reads from and prints to: pipes, or a pseudo-terminal."""

import fcntl
import os
import struct
import termios
import tty
from typing import BinaryIO, Literal, NamedTuple

from berry_tui.tools.launch import Streams

Input = Literal["none", "pipe", "terminal"]

_ROWS, _COLUMNS = 50, 200


class Channels(NamedTuple):
    streams: Streams
    """The command's ends."""
    output: BinaryIO
    input: BinaryIO | None
    """Berry's ends."""

    def close_streams(self) -> None:
        for descriptor in {self.streams.output, self.streams.input}:
            if descriptor is not None:
                os.close(descriptor)

    def close(self) -> None:
        self.output.close()
        if self.input:
            self.input.close()


def open_channels(input: Input) -> Channels:
    if input == "terminal":
        reading, theirs = os.openpty()
        _make_plain(theirs)
        streams, writing = Streams(theirs, theirs, terminal=True), os.dup(reading)
    else:
        reading, output = os.pipe()
        given, writing = os.pipe() if input == "pipe" else (None, -1)
        streams = Streams(output, given)
    return Channels(streams, os.fdopen(reading, "rb", 0), os.fdopen(writing, "wb", 0) if writing >= 0 else None)


def _make_plain(terminal: int) -> None:
    """With no echo and no carriage returns, the output is only what the program prints."""
    modes = termios.tcgetattr(terminal)
    modes[tty.LFLAG] &= ~termios.ECHO
    modes[tty.OFLAG] &= ~termios.ONLCR
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", _ROWS, _COLUMNS, 0, 0))

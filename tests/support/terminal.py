"""Run `berry` in a real pseudo-terminal, and read its screen as a person would."""

import codecs
import os
import re
import select
import subprocess
import sys
import termios
import time

from tests.support.emulator import BEYOND_PYTE, Screen, Stream, open_window, split_unfinished
from tests.support.processes import eventually

UP, DOWN, RIGHT, LEFT, ENTER, TAB, ESCAPE = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\r", "\t", "\x1b"

# The child takes the terminal as its own, so that it gets the signals for a resize and a hang-up.
# A suite that was started in the background or by nohup ignores signals that a terminal's programs do not.
_ADOPT = """import os, signal, sys
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT: signal.signal(number, signal.SIG_DFL)
os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"""


def control(letter):
    return chr(ord(letter.upper()) - 64)


class Terminal:
    """`berry ARGUMENTS`, or `program` in its place. Use it in a `with`, which closes the window at the end."""

    def __init__(
        self, *arguments, cwd=None, env=None, columns=100, rows=30, program=(sys.executable, "-m", "berry_tui")
    ):
        self.screen = Screen(columns, rows)
        self.output = ""
        """All that was written, escape sequences included."""
        self._stream = Stream(self.screen)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unfinished = ""
        self._window, device = open_window(columns, rows)
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _ADOPT, *map(str, program), *map(str, arguments)],
            cwd=cwd,
            env=inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor"} | (env or {}),
            stdin=device,
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def text(self):
        return self.screen.text

    def send(self, keys):
        os.write(self._window, keys.encode())

    def paste(self, text):
        self.send(f"\x1b[200~{text}\x1b[201~")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        termios.tcsetwinsize(self._window, (rows, columns))

    def wait_for(self, text, timeout=30):
        self.wait_until(lambda: text in self.text, timeout, f"{text!r} to show")

    def wait_for_no(self, text, timeout=30):
        self.wait_until(lambda: text not in self.text, timeout, f"{text!r} to go")

    def wait_until(self, holds, timeout=30, what="a condition"):
        """Read until `holds()`, which is asked again after each piece of output."""
        deadline = time.monotonic() + timeout
        while not holds():
            if not self._read(deadline):
                raise AssertionError(f"Waited for {what} (exit code {self.process.poll()}). The screen:\n{self.text}")

    def read_until(self, holds):
        """Wait for something that the screen does not show. A program whose output is not read comes to a halt."""

        def read_and_ask():
            while self._read(time.monotonic() + 0.01):
                pass
            return holds()

        eventually(read_and_ask)

    def wait_for_exit(self, timeout=30):
        deadline = time.monotonic() + timeout
        while self._read(deadline):
            pass
        return self.process.wait(max(0.1, deadline - time.monotonic()))

    def close(self):
        """Close the window, which hangs up on the program."""
        if self._window is not None:
            os.close(self._window)
            self._window = None
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            raise AssertionError("The program outlived its terminal.") from None

    def _read(self, deadline):
        remaining = deadline - time.monotonic()
        if remaining <= 0 or not select.select([self._window], [], [], remaining)[0]:
            return False
        try:
            data = os.read(self._window, 1 << 16)
        except OSError:  # Linux's way of saying that the other end is closed.
            return False
        decoded = self._decode(data)
        self.output += decoded
        text, self._unfinished = split_unfinished(self._unfinished + decoded)
        self._stream.feed(re.sub(r"\x1b\[\?1049[hl]", "\x1b[2J\x1b[H", BEYOND_PYTE.sub("", text)))
        return bool(data)

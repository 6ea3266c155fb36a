"""A pseudo-terminal with an emulated screen.

A thread only timestamps output and answers queries. The slow emulation replays it later, so it neither delays the
client nor enters the timings. Times are when bytes reach the terminal, without a real one's cost of drawing them.
"""

import codecs
import os
import random
import re
import subprocess
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from benchmarks.results import Unfinished
from tests.support.emulator import BEYOND_PYTE, Screen, Stream, open_window, split_unfinished

COLUMNS, ROWS = 120, 40
PATIENCE_SECONDS = 60
PROBE = "§"

_WATCHED = re.compile(rf"zq\d{{3}}n\d{{3}}|qj[a-z]*|{PROBE}")  # Markers, typed text and the probe.
_IGNORED = re.compile(rf"\x1b\[[0-9;:]*m|{BEYOND_PYTE.pattern}")  # Colours only slow the emulation.
_QUERY = re.compile(r"\x1b(\[(?:[56]n|>?0?c|\?\d+\$p|1[468]t)|\]1[01];\?)")
_REPLIES = {
    "[5n": "[0n",
    "[c": "[?62;22c",
    "[0c": "[?62;22c",
    "[>c": "[>1;10;0c",
    "[?2026$p": "[?2026;2$y",
    "[14t": f"[4;{ROWS * 20};{COLUMNS * 10}t",
    "[16t": "[6;20;10t",
    "[18t": f"[8;{ROWS};{COLUMNS}t",
    "]10;?": "]10;rgb:ffff/ffff/ffff\x1b\\",
    "]11;?": "]11;rgb:0000/0000/0000\x1b\\",
}


class Terminal:
    """With `skim`, only the latest output is emulated: for a program that prints megabytes in order."""

    def __init__(self, command: list[str], environment: dict[str, str], folder: Path, *, skim: bool = False) -> None:
        sys.setswitchinterval(0.0005)  # The reading thread must get its turn quickly.
        self.seen: dict[str, float] = {}
        """When each watched word first showed."""
        self.written = 0
        self._screen = Screen(COLUMNS, ROWS)
        self._stream, self._lock = Stream(self._screen), threading.Lock()
        self._pending: deque[tuple[float, str]] = deque(maxlen=16 if skim else None)
        self._in_frame = False
        self._window, device = open_window(COLUMNS, ROWS)
        self.began = self.last_output = time.monotonic()
        self.process = subprocess.Popen(
            ["setsid", "-c", *command], env=environment, cwd=folder, stdin=device, stdout=device, stderr=device
        )
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join(1)
        os.close(self._window)

    def text(self) -> str:
        self._replay()
        return self._screen.text

    def shown(self, word: str) -> bool:
        self._replay()
        return word in self.seen

    def send(self, keys: str) -> float:
        now = time.monotonic()
        os.write(self._window, keys.encode())
        return now

    def resize(self, columns: int) -> float:
        """Forget the screen, so that what shows afterwards was drawn afterwards."""
        self._replay()
        with self._lock:
            self._screen.resize(ROWS, columns)
            self._screen.erase_in_display(2)
            self.seen.clear()
        now = time.monotonic()
        termios.tcsetwinsize(self._window, (ROWS, columns))
        return now

    def wait(self, done: Callable[[], object], timeout: float = PATIENCE_SECONDS, poll: float = 0.01) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise Unfinished(f"exit status {self.process.poll()}, screen:\n{self.text()}")
            time.sleep(poll)

    def when_shown(self, word: str, timeout: float = PATIENCE_SECONDS, poll: float = 0.01) -> float:
        self.wait(lambda: self.shown(word), timeout, poll)
        return self.seen[word]

    def when_live(self, prompt: str) -> float:
        """Type a probe until it shows, erase it, and say when it showed."""
        self.wait(lambda: prompt in self.text())
        typed = 0
        while not self.shown(PROBE):
            if typed == PATIENCE_SECONDS * 10:
                raise Unfinished(f"no key showed, screen:\n{self.text()}")
            self.send(PROBE)
            typed += 1
            with suppress(Unfinished):
                self.when_shown(PROBE, 0.1)
        self.send("\x7f" * typed)
        self.wait(lambda: PROBE not in self.text())
        return self.seen[PROBE]

    def submit(self, line: str, pause: float = 0.03) -> float:
        """The pause is for clients that tell a paste by its timing."""
        self.send(line)
        self.wait(lambda: line[-20:] in self.text())
        time.sleep(pause)
        return self.send("\r")

    def type_keys(self, count: int, seconds: float, then: Callable[[], None] = lambda: None) -> dict[float, float]:
        """Type at uneven intervals, and give each key's delay by when it was sent. `then` runs before emulation."""
        chance = random.Random(0)
        text, sent = "qj" + "".join(chance.choices("abcdefgh", k=count)), []
        for key in text:
            time.sleep(chance.uniform(0.5, 1.3) * seconds / len(text))
            sent.append(self.send(key))
        then()
        self.when_shown(text, poll=0.5)
        echoes = [(len(word), when) for word, when in self.seen.items() if text.startswith(word)]
        return {
            sent[place]: min(when for length, when in echoes if length > place) - sent[place]
            for place in range(2, len(text))
        }

    def _read(self) -> None:
        decode, rest = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
        with suppress(OSError):
            while data := os.read(self._window, 1 << 16):
                now = self.last_output = time.monotonic()
                self.written += len(data)
                text, rest = split_unfinished(rest + decode(data))
                self._pending.append((now, text))
                for query in _QUERY.findall(text):
                    self._answer(query)

    def _answer(self, query: str) -> None:
        if query == "[6n":
            self._replay()
            self.send(f"\x1b[{self._screen.cursor.y + 1};{self._screen.cursor.x + 1}R")
        elif query in _REPLIES:
            self.send(f"\x1b{_REPLIES[query]}")
        elif query.endswith("$p"):
            self.send(f"\x1b{query[:-2]};0$y")

    def _replay(self) -> None:
        """Emulate the output so far. Text in a synchronized frame shows when the frame ends."""
        with self._lock:
            for _ in range(len(self._pending)):
                when, text = self._pending.popleft()
                for part in re.split(r"(?<=\x1b\[\?2026[hl])", text):
                    self._stream.feed(_IGNORED.sub("", part).replace("\x1b[?1049h", "\x1b[2J"))
                    self._in_frame = part.endswith("?2026h") or (self._in_frame and not part.endswith("?2026l"))
                    while self._screen.dirty and not self._in_frame:
                        for word in _WATCHED.findall(self._screen.line(self._screen.dirty.pop())):
                            self.seen.setdefault(word, when)

"""One worker process, seen from outside.

A worker answers in order, so the oldest unanswered request is the one that it is computing: the one to blame.
"""

import asyncio
import itertools
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from berry_tui.scripts.wire import FORGET, FREED, PLACE, frame, take_frames

STUCK_SECONDS = 0.05

Loss = Literal["moved", "crashed", "out of time"]
"""Why a request got no answer. A script that was `moved` did nothing wrong."""


class Worker:
    def __init__(self, command: Sequence[str], changed: Callable[[], None]) -> None:
        """`command` gets the channel's descriptor appended. `changed` hears of it getting stuck, free or lost."""
        self.alive = True
        self.stuck = False
        self.keys: set[int] = set()
        """The scripts that live here."""
        self.place = ""
        """Where the script that it is computing last said it was."""
        self._loop = asyncio.get_running_loop()
        self._changed = changed
        self._new_keys = itertools.count(1)
        self._asked: deque[tuple[int, asyncio.Future[bytes | Loss]]] = deque()
        self._ready = False
        self._progress_at = 0.0
        self._watch: asyncio.TimerHandle | None = None
        self._incoming = bytearray()
        self._outgoing = bytearray()
        self._channel, theirs = socket.socketpair()
        with theirs:
            # Its input is a lifeline that closes when this process dies. Its own session keeps Ctrl-C away.
            self._process = subprocess.Popen(
                [sys.executable, *command, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env={"TZ": "UTC0", "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
                start_new_session=True,
            )
        self._channel.setblocking(False)
        self._loop.add_reader(self._channel, self._read)
        self.ended: asyncio.Future[None] = self._loop.create_future()

    @property
    def load(self) -> int:
        return len(self._asked)

    def admit(self) -> int:
        """The key for a new script."""
        key = next(self._new_keys)
        self.keys.add(key)
        return key

    def ask(self, kind: int, key: int, steps: bytes) -> asyncio.Future[bytes | Loss]:
        self._send(frame(kind, key, steps))
        if not self._asked:
            self._progress_at = self._loop.time()
        answer: asyncio.Future[bytes | Loss] = self._loop.create_future()
        self._asked.append((key, answer))
        self._keep_watch()
        return answer

    def forget(self, key: int) -> None:
        """Free a script that has not ended, and stop it if it is computing."""
        self.keys.discard(key)
        if self.stuck and self._asked[0][0] == key:
            self.kill()
        elif self.alive:
            self._send(frame(FORGET, key))

    def turn_away_waiting(self) -> None:
        """Send elsewhere all but the script that is computing."""
        for _, answer in itertools.islice(self._asked, 1, None):
            if not answer.done():
                answer.set_result("moved")

    def kill(self) -> None:
        if self.alive:
            self._process.kill()
            self._lose("moved")

    def _send(self, data: bytes) -> None:
        waiting = bool(self._outgoing)
        self._outgoing += data
        if not waiting:
            self._write()
            if self._outgoing:
                self._loop.add_writer(self._channel, self._write_more)

    def _write(self) -> None:
        try:
            del self._outgoing[: self._channel.send(self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            # It has died. The reader finds that out, after the answers that came first.
            self._outgoing.clear()

    def _write_more(self) -> None:
        self._write()
        if not self._outgoing:
            self._loop.remove_writer(self._channel)

    def _read(self) -> None:
        try:
            received = self._channel.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            received = b""
        if not received:
            self._reap()
        elif self.alive:
            self._incoming += received
            frames = take_frames(self._incoming)
            if not frames or any(kind != PLACE for kind, _, _ in frames):
                self._progress_at = self._loop.time()
            for kind, key, body in frames:
                if kind == PLACE:
                    self.place = body.decode()
                    continue
                self.place = ""
                if kind == FREED:
                    self.keys.discard(key)
                self._answer(body)
            self._keep_watch()

    def _answer(self, body: bytes) -> None:
        if not self._ready:
            self._ready = True
            return
        _, answer = self._asked.popleft()
        if not answer.done():
            answer.set_result(body)
        if self.stuck:
            self.stuck = False
            self._loop.call_soon(self._changed)

    def _keep_watch(self) -> None:
        if self._asked and self._ready and not self._watch and not self.stuck:
            self._watch = self._loop.call_at(self._progress_at + STUCK_SECONDS, self._check)

    def _check(self) -> None:
        # It may be this process that was slow, with an answer lying unread.
        self._read()
        self._watch = None
        if not self._asked or self._loop.time() < self._progress_at + STUCK_SECONDS:
            self._keep_watch()
        elif self._asked[0][0] in self.keys:
            self.stuck = True
            self._changed()
        else:
            self.kill()

    def _reap(self) -> None:
        self._loop.remove_reader(self._channel)
        self._loop.remove_writer(self._channel)
        self._channel.close()
        self._process.kill()
        with suppress(OSError), self._process:
            pass
        if self.alive:
            self._lose("out of time" if self._process.returncode == -signal.SIGPROF else "crashed")
        self.ended.set_result(None)

    def _lose(self, loss: Loss) -> None:
        self.alive = self.stuck = False
        if self._watch:
            self._watch.cancel()
        for place, (_, answer) in enumerate(self._asked):
            if not answer.done():
                answer.set_result(loss if place == 0 or not self._ready else "moved")
        self._asked.clear()
        self._loop.call_soon(self._changed)

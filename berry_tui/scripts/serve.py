"""The inside of a worker process, for any language. It answers requests one at a time, in order.

Only modules that are built in or already loaded are imported here, since every import delays the first script.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import marshal
import os
import select
import time

from berry_tui.base.parent import exit_with_parent
from berry_tui.scripts.wire import FORGET, FREED, KEPT, PLACE, STEP, frame, take_frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    class Engine(Protocol):
        """One script's interpreter. Each step gives an `Advance` as JSON. It must release the GIL while it computes."""

        done: bool
        tell_place: Callable[[str], None]
        """Set by the server, for an engine that can say where it is before it is killed."""

        def start(self, *arguments: Any) -> str: ...

        def resume(self, *arguments: Any) -> str: ...


_SLOW_SECONDS = 0.02
# Past this many scripts, one that takes no time to replay is not worth its memory while it waits.
_CROWD = 500
_CHEAP_SECONDS = 0.005


def serve(make_engine: Callable[[], Engine], channel: int, compute_seconds: float) -> None:
    _signal.signal(_signal.SIGPROF, _signal.SIG_DFL)
    exit_with_parent()
    _Server(make_engine, channel, compute_seconds).run()


class _Server:
    def __init__(self, make_engine: Callable[[], Engine], channel: int, compute_seconds: float) -> None:
        self._make_engine = make_engine
        self._channel = channel
        self._compute_seconds = compute_seconds
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)
        self._buffer = bytearray()
        self._requests: list[tuple[int, int, bytes]] = []
        self._forgotten: set[int] = set()
        self._engines: dict[int, Engine] = {}
        self._spent: dict[int, float] = {}
        self._spare: Engine | None = make_engine()

    def run(self) -> None:
        self._send(KEPT, 0, "")
        while True:
            self._spare = self._spare or self._make_engine()
            self._receive()
            for kind, key, body in self._requests:
                self._handle(kind, key, body)
            self._requests.clear()

    def _receive(self) -> None:
        received = os.read(self._channel, 1 << 16)
        if not received:
            os._exit(0)
        self._buffer += received
        for request in take_frames(self._buffer):
            self._requests.append(request)
            if request[0] == FORGET:
                self._forgotten.add(request[1])

    def _handle(self, kind: int, key: int, body: bytes) -> None:
        if kind == FORGET:
            self._forgotten.discard(key)
            self._free(key)
        elif key in self._forgotten:
            self._send(FREED, key, "")
        else:
            began = time.process_time()
            answer = self._feed(key, marshal.loads(body))
            took = time.process_time() - began
            spent = self._spent[key] = self._spent.get(key, 0) + took
            freed = self._engines[key].done or (kind == STEP and len(self._engines) > _CROWD and spent < _CHEAP_SECONDS)
            self._send(FREED if freed else KEPT, key, answer)
            if freed:
                self._free(key)
            # Scripts that waited behind a slow one may have moved on, and their work need not be done twice.
            if took > _SLOW_SECONDS:
                while self._poll.poll(0):
                    self._receive()

    def _free(self, key: int) -> None:
        self._engines.pop(key, None)
        self._spent.pop(key, None)

    def _feed(self, key: int, steps: list[tuple[Any, ...]]) -> str:
        for step in steps:
            # The kernel ends this process when the time is up, which no native call can ignore.
            _signal.setitimer(_signal.ITIMER_PROF, self._compute_seconds)
            if engine := self._engines.get(key):
                answer = engine.resume(*step)
            else:
                engine = self._engines[key] = self._spare or self._make_engine()
                self._spare = None
                engine.tell_place = lambda place: self._send(PLACE, key, place)
                answer = engine.start(*step)
            if engine.done:
                break
        _signal.setitimer(_signal.ITIMER_PROF, 0)
        return answer

    def _send(self, kind: int, key: int, answer: str) -> None:
        unsent = frame(kind, key, answer.encode())
        while unsent:
            unsent = unsent[os.write(self._channel, unsent) :]

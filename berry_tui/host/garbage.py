"""Pacing the host's garbage collection.

A full collection looks at every object, and Python starts one whenever their number has grown by a quarter. While
thousands of tasks start, that would take over a third of the time, and each would stall every session.
"""

import gc
import time

FULL_SHARE = 0.05
"""The most of the host's time that full collections may take."""

_USUAL = (700, 10, 10)
_NO_FULL_COLLECTION = (700, 10, 1 << 30)
_OLDEST = 2


def pace_collections() -> None:
    began = next_full = 0.0

    def note(phase: str, info: dict[str, int]) -> None:
        nonlocal began, next_full
        now = time.monotonic()
        if phase == "start":
            began = now
            return
        if info["generation"] == _OLDEST:
            next_full = began + (now - began) / FULL_SHARE
        gc.set_threshold(*(_USUAL if now >= next_full else _NO_FULL_COLLECTION))

    gc.set_threshold(*_USUAL)
    gc.callbacks.append(note)

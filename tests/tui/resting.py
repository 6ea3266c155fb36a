"""A pilot that waits for the event loop to rest. Textual's own waits 20 ms or more, and guesses from the CPU's time."""

import asyncio
import threading

import pytest
import textual.app
import textual.pilot
from textual._wait import SLEEP_GRANULARITY, wait_for_idle

LONGEST_SECONDS = 1
LONGEST_TURN_SECONDS = 0.05
"""A turn of the loop counts for no more than this, so that a stall of the machine does not end the wait."""


async def _loop_at_rest():
    """Nothing is ready to run, and no timer is about to be."""
    loop = asyncio.get_running_loop()
    left = LONGEST_SECONDS
    while left > 0:
        began = loop.time()
        await asyncio.sleep(0)
        if not loop._ready:
            due = min((timer.when() for timer in loop._scheduled if not timer.cancelled()), default=float("inf"))
            if due > loop.time() + SLEEP_GRANULARITY:
                return
            await asyncio.sleep(due - loop.time())
        left -= min(loop.time() - began, LONGEST_TURN_SECONDS)


@pytest.fixture(autouse=True)
def resting_pilot(monkeypatch):
    threads = set(threading.enumerate())

    async def rest(_):
        await asyncio.sleep(0.001)  # Or a test that pauses in a loop would spin.
        await _loop_at_rest()
        # A thread or another process may be at work, which the loop cannot show.
        if set(threading.enumerate()) - threads or len(asyncio.get_running_loop()._selector.get_map()) > 1:
            await wait_for_idle(0)
            await _loop_at_rest()

    for module in (textual.app, textual.pilot):
        monkeypatch.setattr(module, "wait_for_idle", rest)

"""Waiting for processes, which give no event to those who did not start them."""

import asyncio
import time
from contextlib import suppress

import psutil


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)


def is_gone(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def command_lines_of_children():
    """Any of them may end meanwhile, and earlier tests leave some that have."""
    lines = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            lines.append(child.cmdline())
    return lines

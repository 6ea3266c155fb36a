"""The load, the samples, and what counts as flat."""

import asyncio
import itertools
import time
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

from berry_tui.protocol import commands
from tests.faults.load import Load
from tests.support.hosts import host_pid, stop_host

SESSIONS = ("one", "two", "three")
MESSAGE_SECONDS, SCHEDULE_SECONDS = 3, 5
WARM_UP = 1 / 3
"""The part of the time in which imports, caches and the log reach their sizes."""
LOG_MIB = 8
"""SQLite starts its log again at 4 MiB. A short soak does not get that far, so this is a bound and not a trend."""
SLACK = {"host_mib": 4, "children_mib": 8, "descriptors": 3, "threads": 3, "children": 1}


class Sample(NamedTuple):
    minute: float
    host_mib: float
    children_mib: float
    descriptors: int
    threads: int
    children: int
    log_mib: float


async def soak(folder, minutes):
    """Returns the samples, the host's share of a core, and what was counted afterwards."""
    samples, sent = [], []
    with Load(folder).running() as load:
        await load.plan(SCHEDULE_SECONDS)
        host = psutil.Process(host_pid(load.home))
        began, used = time.monotonic(), sum(host.cpu_times()[:4])
        async with load.window(SESSIONS[0]):  # As a chat left open does, it keeps the host from dropping its session.
            for number in itertools.count(1):
                await _visit(load, SESSIONS[number % len(SESSIONS)], number)
                sent.append(f"note{number}")
                await asyncio.sleep(began + number * MESSAGE_SECONDS - time.monotonic())
                samples.append(_sample(load, host, (time.monotonic() - began) / 60))
                if samples[-1].minute >= minutes:
                    break
        share = (sum(host.cpu_times()[:4]) - used) / (time.monotonic() - began)
        await load.settle(SESSIONS)
        stop_host(load.home)
        return samples, share, await load.check(sent)


async def _visit(load, session, number):
    """Every other client leaves before the answer, and some fork, search and delete."""
    async with load.window(session) as window:
        await window.client.request(commands.WatchInbox())
        await window.do(commands.Send, f"do note{number}")
        if number % 2:
            await window.wait(lambda: not (window.state.runs or window.state.mail))
        if number % 50 == 25:
            await window.client.request(commands.Search("note"))
            await window.client.request(commands.Delete(await window.do(commands.Fork)))


def _sample(load, host, minute):
    children, memory = host.children(recursive=True), 0
    for child in children:
        with suppress(psutil.Error):
            memory += child.memory_info().rss
    log = load.home.database.with_name("berry.db-wal").stat().st_size
    sizes = host.memory_info().rss / 2**20, memory / 2**20
    return Sample(minute, *sizes, host.num_fds(), host.num_threads(), len(children), log / 2**20)


def medians(samples, parts):
    """A sample may catch a command or a client in passing, which a median ignores."""
    edges = [len(samples) * part // parts for part in range(parts + 1)]
    spans = [samples[start:end] for start, end in itertools.pairwise(edges) if start < end]
    return [Sample(*map(median, zip(*span, strict=True))) for span in spans]


def not_flat(samples):
    first, *_, last = medians(samples[int(len(samples) * WARM_UP) :], 4)
    found = [
        f"{name} grew from {getattr(first, name):.1f} to {getattr(last, name):.1f}"
        for name, slack in SLACK.items()
        if getattr(last, name) > getattr(first, name) + slack
    ]
    if (largest := max(sample.log_mib for sample in samples)) > LOG_MIB:
        found.append(f"log_mib reached {largest:.1f}")
    return found

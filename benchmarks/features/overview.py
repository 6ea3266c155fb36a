"""The overview: opening it among many sessions, following busy ones, and resting."""

import time

import psutil

from benchmarks.features import fixtures
from benchmarks.features.case import Case
from benchmarks.features.fixtures import numbered
from benchmarks.places import ROUTINES
from benchmarks.results import Figures, Unfinished
from benchmarks.rig import Rig, wait_until
from benchmarks.terminal import Terminal
from berry_tui.protocol.commands import StartResident, Status
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.values import Settings

OVERVIEW = "\x13"
STORED_SESSIONS = 5000
REPLY_MS = 2000
WATCHED_SECONDS = 10


def open_overview(rig: Rig, sessions: int) -> Figures:
    """Open it for the first time, then find the oldest session by its title."""
    fixtures.install(rig.home, fixtures.many_chats, sessions)
    terminal = rig.chat()
    began = terminal.send(OVERVIEW)
    opened = terminal.when_shown(numbered(sessions - 1)) - began
    terminal.wait(lambda: f"of {sessions:,}" in terminal.text() or sessions < 100)
    rig.tree.settle(10)
    terminal.seen.clear()
    began = terminal.send("Topic 000001")
    found = terminal.when_shown(numbered(1)) - began
    return rig.figures(opened) | {"filter_ms": 1000 * found}


def follow_busy(rig: Rig, busy: int) -> Figures:
    """Each busy session shows a reply every two seconds. `cpu_pct` is the chat's, and what the host uses more."""

    async def start(client: SocketClient) -> None:
        for number in range(busy):
            settings = Settings(str(rig.folder), "chatter", (str(ROUTINES),))
            await client.request(StartResident(f"busy{number}", settings, "go"))

    fixtures.install(rig.home, fixtures.many_chats, STORED_SESSIONS)
    rig.configure(slow=rig.load.url(latency_ms=REPLY_MS, characters=80))
    terminal = rig.chat()
    rig.as_client(start)
    wait_until(lambda: rig.load.in_flight() > busy * 0.8, "the sessions to be busy")
    _, before = _percents(rig, terminal)
    terminal.send(OVERVIEW)
    terminal.wait(lambda: f"{busy} working" in terminal.text())
    chat, host = _percents(rig, terminal)
    if terminal.last_output < time.monotonic() - 3:
        raise Unfinished(f"the overview has stopped following:\n{terminal.text()}")
    terminal.send(OVERVIEW)
    added = host - (before + _percents(rig, terminal)[1]) / 2
    return {"cpu_pct": chat + max(0, added), "chat_cpu_pct": chat, "host_cpu_pct": host}


def rest(rig: Rig, sessions: int) -> Figures:
    fixtures.install(rig.home, fixtures.scheduled_chats, sessions)
    terminal = rig.chat()
    terminal.send(OVERVIEW)
    terminal.wait(lambda: f"{sessions:,} waiting" in terminal.text())
    rig.tree.settle(10)
    return {"idle_cpu_pct": round(sum(_percents(rig, terminal)), 1)}


def _percents(rig: Rig, terminal: Terminal) -> list[float]:
    """Of a core: what the chat uses, and what the host does."""
    host = rig.as_client(lambda client: client.request(Status())).pid
    processes = [psutil.Process(terminal.process.pid), psutil.Process(host)]
    time.sleep(1)  # The host looks at its schedules when that client leaves.
    for process in processes:
        process.cpu_percent()
    time.sleep(WATCHED_SECONDS)
    return [process.cpu_percent() for process in processes]


CASES = [
    Case("overview-open", open_overview, (500, 5000), {"time_ms": 50}, fewest_runs=3),
    Case("overview-busy", follow_busy, (20, 200), {"cpu_pct": 5}),
    Case("overview-idle", rest, (500, 5000), {"idle_cpu_pct": 0.2}),
]

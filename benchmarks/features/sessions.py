"""Long sessions, and many of them."""

import statistics
import time

from benchmarks.features import fixtures
from benchmarks.features.case import Case
from benchmarks.features.fixtures import RARE_WORD, numbered, session_id
from benchmarks.prose import vocabulary
from benchmarks.results import Figures, Unfinished
from benchmarks.rig import PROMPT, Rig
from benchmarks.terminal import Terminal
from berry_tui.protocol.commands import Fork, Hit, Search, Status
from berry_tui.protocol.socket_client import SocketClient

PAGE_UP = "\x1b[5~"
IDLE_SECONDS = 5
SESSION = session_id(0)


def _last_reply(messages: int) -> str:
    return numbered(messages // 2 - 1)


def _long_chat(rig: Rig, messages: int) -> Terminal:
    fixtures.install(rig.home, fixtures.one_long_chat, messages)
    terminal = rig.chat("--resume", SESSION)
    terminal.when_shown(_last_reply(messages))
    return terminal


def open_chat(rig: Rig, messages: int) -> Figures:
    fixtures.install(rig.home, fixtures.one_long_chat, messages)
    terminal = rig.terminal("--resume", SESSION)
    terminal.when_shown(_last_reply(messages))
    return rig.figures(terminal.when_live(PROMPT) - terminal.began)


def resize(rig: Rig, messages: int) -> Figures:
    """The time until the last output, since the first frame may still have the old layout."""
    terminal, delays = _long_chat(rig, messages), []
    for columns in (90, 140, 70, 110, 120):
        began = terminal.resize(columns)
        terminal.when_shown(_last_reply(messages))
        rig.tree.settle(10)
        delays.append(terminal.last_output - began)
    return rig.figures(statistics.median(delays))


def page_up(rig: Rig, messages: int) -> Figures:
    """The time until an earlier reply shows, over enough presses to fetch older pages."""
    terminal, delays = _long_chat(rig, messages), []
    for _ in range(min(40, messages // 20)):
        earlier = numbered(_earliest_reply(terminal) - 1)
        began = terminal.send(PAGE_UP)
        time.sleep(0.05)
        delays.append(terminal.when_shown(earlier) - began)
    return rig.figures(statistics.median(delays)) | {"slowest_ms": 1000 * max(delays)}


def _earliest_reply(terminal: Terminal) -> int:
    terminal.text()
    # The title's marker is that of the first reply.
    return int(min(word for word in terminal.seen if word > numbered(0) and word[0] == "z")[2:].replace("n", ""))


def list_sessions(rig: Rig, sessions: int) -> Figures:
    fixtures.install(rig.home, fixtures.many_chats, sessions)
    return rig.command("sessions", "--limit", str(sessions), "--json", prints=SESSION)


def export(rig: Rig, messages: int) -> Figures:
    fixtures.install(rig.home, fixtures.one_long_chat, messages)
    return rig.command("export", SESSION, prints=f"End {_last_reply(messages)}")


def fork(rig: Rig, messages: int) -> Figures:
    fixtures.install(rig.home, fixtures.one_long_chat, messages)
    rig.start_host()
    with rig.timing() as figures:
        rig.as_client(lambda client: client.request(Fork(SESSION)))
    return figures


def delete(rig: Rig, messages: int) -> Figures:
    fixtures.install(rig.home, fixtures.one_long_chat, messages)
    return rig.command("sessions", "delete", SESSION)


def search(rig: Rig, messages: int) -> Figures:
    """The first search for each kind of word, as the overview asks it. `time_ms` is the whole command."""
    fixtures.install(rig.home, fixtures.many_messages, messages)
    words = vocabulary()
    figures = rig.command("sessions", "search", RARE_WORD, prints=RARE_WORD)
    rig.start_host()

    async def ask(client: SocketClient) -> None:
        async def timed(kind: str, query: str) -> Hit:
            began = time.monotonic()
            if not (hits := await client.request(Search(query))):
                raise Unfinished(f"nothing was found for {query!r}")
            figures[f"{kind}_ms"] = 1000 * (time.monotonic() - began)
            return hits[0]

        await client.request(Status())
        await timed("common", words[0])
        await timed("prefix", words[1][:3])
        beside_it = (await timed("rare", RARE_WORD)).snippet.split()
        await timed("both", f"{RARE_WORD} {next(word for word in words if word in beside_it and len(word) > 2)}")

    rig.as_client(ask)
    return figures


def idle_schedules(rig: Rig, sessions: int) -> Figures:
    """A host with these sessions, against a host with none."""
    rig.start_host()
    empty_mib = rig.tree.resident_mib()
    rig.tree.close()
    for path in rig.home.data.glob(f"{rig.home.database.name}*"):
        path.unlink()
    fixtures.install(rig.home, fixtures.scheduled_chats, sessions)
    rig.start_host()
    rig.as_client(lambda client: client.request(Status()))
    rig.tree.settle(10)
    cpu = rig.tree.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    percent = 100 * (rig.tree.cpu_seconds() - cpu) / IDLE_SECONDS
    return {"idle_cpu_pct": round(percent, 1), "added_mib": rig.tree.resident_mib() - empty_mib}


def list_schedules(rig: Rig, sessions: int) -> Figures:
    fixtures.install(rig.home, fixtures.scheduled_chats, sessions)
    rig.start_host()
    return rig.command("schedules", prints="chat")


def status(rig: Rig, sessions: int) -> Figures:
    """Each session has a schedule."""
    fixtures.install(rig.home, fixtures.scheduled_chats, sessions)
    rig.start_host()
    return rig.command("status")


_LONG = (10_000, 100_000)
_SEARCH_LIMITS = {f"{kind}_ms": 100.0 for kind in ("common", "rare", "prefix", "both")}
CASES = [
    Case("open", open_chat, (20, 100_000), growth={"time_ms": 1.2}, fewest_runs=5),
    Case("resize", resize, _LONG),
    Case("page-up", page_up, _LONG),
    Case("list", list_sessions, (5000, 50_000)),
    Case("export", export, _LONG),
    Case("fork", fork, _LONG),
    Case("delete", delete, _LONG),
    Case("search", search, (100_000, 1_000_000), _SEARCH_LIMITS),
    Case("list-schedules", list_schedules, (500, 5000)),
    Case("status", status, (500, 5000)),
    Case("idle-schedules", idle_schedules, (1000, 10_000), {"idle_cpu_pct": 0, "added_mib": 20}),
]

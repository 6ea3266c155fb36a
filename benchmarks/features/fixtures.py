"""Large databases and folders. Databases are written by Berry's own journal. All are kept in the cache."""

import asyncio
import random
import shutil
import time
from collections.abc import Callable, Coroutine
from hashlib import sha256
from pathlib import Path

from benchmarks.answer_model import marker
from benchmarks.places import CACHE, REPOSITORY
from benchmarks.prose import prose
from berry_tui.base.home import Home
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.protocol import events
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Schedule, Settings
from berry_tui.store.database import Database
from berry_tui.store.journal import Journal

FIXTURES = CACHE / "fixtures"
RARE_WORD = "quince"
NEEDLE = marker(999, 999)
_STORED_FORMAT = (
    "protocol/events",
    "protocol/state",
    "protocol/work",
    "store/schema",
    "store/rows",
    "store/journal",
    "store/views",
    "store/session_rows",
    "store/search",
)
_MESSAGES_IN_A_SESSION = 1000
_YEAR_SECONDS = 365 * 86400

Fill = Callable[[Database, int], Coroutine[None, None, None]]


def session_id(number: int) -> str:
    return sha256(str(number).encode()).hexdigest()[:12]


def numbered(number: int) -> str:
    """The marker that ends the reply of this turn, or the title of this session."""
    return marker(*divmod(number, 1000))


def install(home: Home, fill: Fill, size: int) -> None:
    """Give the home a copy of the database that `fill` writes."""
    sources = b"".join((REPOSITORY / f"berry_tui/{name}.py").read_bytes() for name in _STORED_FORMAT)
    version = sha256(sources + Path(__file__).read_bytes()).hexdigest()[:8]

    async def write(folder: Path) -> None:
        database = await Database.open(folder / home.database.name)
        await fill(database, size)
        await database.close()

    folder = _cached(f"{fill.__name__}-{size}", version, lambda folder: asyncio.run(write(folder)))
    shutil.copytree(folder, home.data, dirs_exist_ok=True)


async def one_long_chat(database: Database, messages: int) -> None:
    await _chat(database, 0, messages // 2, 400)


async def many_chats(database: Database, sessions: int) -> None:
    for number in range(sessions):
        await _chat(database, number, 1, 100)


async def many_messages(database: Database, messages: int) -> None:
    for number, first in enumerate(range(0, messages, _MESSAGES_IN_A_SESSION)):
        await _chat(database, number, min(_MESSAGES_IN_A_SESSION, messages - first) // 2, 100)


async def scheduled_chats(database: Database, sessions: int) -> None:
    for number in range(sessions):
        later = time.time() + 5 * _YEAR_SECONDS + number
        schedule = Schedule(id=f"s{number}", name="chat", next=later, interval=86400, session=session_id(number))
        await _chat(database, number, 1, 100, events.Scheduled(schedule, created=True))


def source_tree(files: int) -> Path:
    """Files of 1 KB, a hundred to a folder. One has `NEEDLE` in its name and its text."""

    def write(root: Path) -> None:
        chance = random.Random(3)
        for number in range(files):
            folder = root / f"package{number // 2000}" / f"part{number // 100}"
            folder.mkdir(parents=True, exist_ok=True)
            text = prose(chance, 1024).replace("a ", "a\n")
            (folder / f"{text.split()[0]}_{number}.py").write_text(text)
        (folder / f"needle_{NEEDLE}.py").write_text(f"{NEEDLE}\n")

    return _cached(f"tree-{files}", "1", write)


def _cached(name: str, version: str, write: Callable[[Path], None]) -> Path:
    folder = FIXTURES / name / version
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
        unfinished = folder.with_name("unfinished")
        unfinished.mkdir(parents=True)
        write(unfinished)
        unfinished.rename(folder)
    return folder


async def _chat(database: Database, number: int, turns: int, characters: int, *last: events.Event) -> None:
    """A session with the `chat` agent. Only the first message of the first has `RARE_WORD`."""
    chance = random.Random(number)
    journal = Journal(database, SessionState(session_id(number)), time.time, hosted=True)
    journal.record(events.Configured(Settings(folder=str(FIXTURES), agent="chat")))
    journal.record(events.Titled(f"Topic {number:06} {numbered(number)}"))
    for turn in range(turns):
        question = prose(chance, 60) + (f" {RARE_WORD}" if number == turn == 0 else "")
        _turn(journal, question, f"{prose(chance, characters)}\n\nEnd {numbered(turn)}.")
        await database.keep_up()
    for event in last:
        journal.record(event)
    journal.close()


def _turn(journal: Journal, question: str, reply: str) -> None:
    journal.record(posted := events.Posted(question))
    seq = journal.state.seq + 1
    run, name, model = str(seq), "chat", "mock/mock"
    for event in (
        events.RunStarted(run, name, name, "0" * 64, "chat", DEFAULT_LIMITS, question, "user", posted.seq, shown=True),
        events.Entered(run, name, name, question),
        events.Read(f"{run}.1", "user", question, seq, thread=name),
        events.Asked(f"{run}.2", name, model, shown=True, thread=name),
        events.Replied(f"{run}.2", name, model, reply, shown=True, thread=name),
        events.Ended(run, name, reply),
    ):
        journal.record(event)

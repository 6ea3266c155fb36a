"""Reads go on beside the writer, and lookups cost what their answers cost."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.protocol import events
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Schedule, Settings
from berry_tui.store.copying import fork
from berry_tui.store.database import Database
from berry_tui.store.erasing import discard, erase
from berry_tui.store.history import History
from berry_tui.store.journal import Journal
from tests.store.journals import check_file, occurrences, stored


@pytest.fixture
async def database(tmp_path):
    opened = await Database.open(tmp_path / "berry.db")
    yield opened
    await opened.close()


def begin(database, session="s"):
    journal = Journal(database, SessionState(session), float, hosted=True)
    journal.record(events.Configured(Settings()))
    return journal


def start(journal, mode, **fields):
    run = str(journal.state.seq + 1)
    journal.record(events.RunStarted(run, "r", "r", "0", mode, DEFAULT_LIMITS, **fields))
    return run


def occur(journal, *, shown):
    run = start(journal, "side", source="timer", schedule="a")
    journal.record(events.Scheduled(replace(journal.state.schedules["a"], running=run)))
    journal.record(events.Started(f"{run}.1", "runtime.session.state.write", input={"key": "k", "value": run * 300}))
    journal.record(events.Ended(f"{run}.1", "runtime.session.state.write", {"version": 1}))
    journal.record(events.Ended(run, "r", shown=shown))
    journal.record(events.Scheduled(replace(journal.state.schedules["a"], running="")))


async def test_a_read_that_has_not_ended_delays_no_commit_and_is_not_idle(database):
    release, journal = threading.Event(), begin(database)
    await database._opened.reader.create_function("wait", 0, lambda: release.wait(20))
    await database.flush()
    reading = asyncio.create_task(database.read("SELECT wait(), seq FROM events"))
    await asyncio.sleep(0)
    seen = []

    async def check():
        seen.extend(await database.read("SELECT count(*) FROM events"))

    journal.record(events.Titled("Committed"), synced=True)
    await database.flush()
    journal.record(events.Titled("Being committed"))
    await database.exclusively(check)
    assert seen == [(3,)] and not reading.done() and not database.idle
    release.set()
    await reading
    assert database.idle


async def test_a_read_never_finds_what_is_not_committed(database):
    async def check():
        assert await asyncio.create_task(database.read("SELECT count(*) FROM events")) == [(0,)]

    begin(database)
    await database.exclusively(check)


async def test_a_deletion_that_waits_for_another_programs_read_delays_no_commit(database):
    begin(database, "gone").record(events.Titled("xylophonist"))
    await discard(database, "gone")
    journal = begin(database)
    with closing(sqlite3.connect(database.path)) as other:
        other.execute("BEGIN").execute("SELECT count(*) FROM events").fetchall()
        erasing = asyncio.create_task(erase(database, "gone"))
        for _ in range(10):
            journal.record(events.Titled("Meanwhile"))
            await asyncio.wait_for(database.flush(), 20)
            await asyncio.sleep(0.01)
        assert not erasing.done()
    await erasing
    assert not any(b"ylophonist" in file.read_bytes() for file in database.path.parent.glob("berry.*"))


async def test_a_read_gives_up_on_a_process_that_is_suspended_while_it_prunes(database, monkeypatch):
    monkeypatch.setattr("berry_tui.store.database.BUSY_SECONDS", 0.01)
    with database._opened.steady.removing(), pytest.raises(Failure, match="berry host stop"):
        await History(database, "s").state()
    assert database.idle and not (await History(database, "s").state()).seq


async def instructions(database, work):
    """How many instructions SQLite runs for it, and its result."""
    count = 0

    def step():
        nonlocal count
        count += 1

    await database.flush()
    for connection in (database._opened.reader, database._opened.writer):
        await connection.set_progress_handler(step, 1)
    result = await work()
    for connection in (database._opened.reader, database._opened.writer):
        await connection.set_progress_handler(None, 1)
    return count, result


async def test_no_lookup_costs_more_in_a_longer_session(database):
    journal, history = begin(database), History(database, "s")
    journal.record(events.Scheduled(Schedule(id="a", name="a"), created=True))
    journal.record(events.Posted("Hello", key="first"))
    main = start(journal, "chat", source="user", shown=True, mail=journal.state.seq)
    journal.record(entered := events.Entered(main, "r", "r"))
    journal.record(events.Seen("path", "content"))
    process = start(journal, "side", source="process")
    journal.record(change := events.Acting(f"{main}.1", {"change": {}}))
    journal.record(events.Logged(process, "Later"))

    async def listed(found):
        return [event.seq async for event in found]

    async def pruning():
        occur(journal, shown=False)
        await database.flush()

    lookups = [
        (lambda: history.last_seen("path"), "content"),
        (lambda: history.last_seen("other"), ""),
        (lambda: listed(history.of_runs([main, process])), [4, 5, 8, 7, 9]),
        (lambda: history.last_of_run(main, events.Entered), entered),
        (lambda: history.last_of_run(main, events.Ended), None),
        (lambda: listed(history.changes_since(1)), [change.seq]),
        (lambda: history.has_key("first"), True),
        (lambda: history.has_key("other"), False),
        (history.last_main_run, (await stored(database, "s"))[3]),
        (lambda: history.run(process), (await stored(database, "s"))[6]),
        (pruning, None),
    ]
    costs = []
    for count in (1, 1, 500):
        for _ in range(count):
            occur(journal, shown=True)
        for _ in range(20):
            occur(journal, shown=False)
        costs.append([await instructions(database, lookup) for lookup, _ in lookups])
        assert [answer for _, answer in costs[-1]] == [answer for _, answer in lookups]
    assert [cost for cost, _ in costs[2]] == pytest.approx([cost for cost, _ in costs[1]], abs=20)
    assert occurrences(await stored(database, "s")) == (502 + 10, 53)


@pytest.mark.parametrize("run", ["", "0", "1", "02", "2.1", "-2", "²", "٢", "2 ", "9" * 30, "'; --"])
async def test_only_a_runs_own_id_finds_it(database, run):
    start(begin(database), "chat")
    await database.flush()
    history = History(database, "s")
    assert await history.run("2") and not await history.run(run)
    assert not [event async for event in history.of_runs([run])] and not await history.last_of_run(run, events.Ended)


async def test_every_key_is_remembered_whether_it_is_committed_or_not(database):
    journal, history = begin(database), History(database, "s")

    async def send(key):
        if not await history.has_key(key):
            journal.record(events.Posted("Hello", key=key), synced=True)

    keys = [f"key {number}" for number in range(100)]
    await asyncio.gather(*map(send, keys * 2))
    for key in keys:
        await send(key)
    assert [event.key for event in (await stored(database, "s"))[1:]] == keys
    journal.record(events.Ended(start(journal, "side", source="action", key="pressed"), "r"))
    await database.flush()
    elsewhere = await Database.open(database.path)
    found = [await History(elsewhere, "s").has_key(key) for key in (*keys, "pressed", "key", "")]
    await elsewhere.close()
    assert found == [True] * 101 + [False] * 2

    await fork(database, "s", "copy", 0, float)
    assert not await History(database, "copy").has_key(keys[0]) and not await History(database, "t").has_key(keys[0])


async def test_a_key_that_a_failed_commit_lost_can_be_sent_again(database):
    begin(database).record(events.Posted("Hello", key="lost"))
    database.write("sessions", "UPDATE sessions SET title = ?", (1 << 70,))
    await asyncio.gather(database.flush(), return_exceptions=True)
    database.recover()
    assert not await History(database, "s").has_key("lost")


async def test_a_fork_and_a_deletion_do_not_walk_through_gaps(database, monkeypatch):
    journal = begin(database)
    journal.state.seq = 15_000_000
    journal.record(events.Titled("After a year"))
    journal.close()
    await database.flush()
    transactions, exclusively = [], database.exclusively
    monkeypatch.setattr(database, "exclusively", lambda check: transactions.append(check) or exclusively(check))
    await asyncio.wait_for(fork(database, "s", "copy", 0, float), 20)
    await discard(database, "s")
    await asyncio.wait_for(erase(database, "s"), 20)
    assert len(transactions) < 10 and (await History(database, "copy").state()).title == "After a year"
    check_file(database.path)

"""Commands that meet, and faults that must stop only what they concern."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from berry_tui.base.failure import Failure
from berry_tui.host.listing import session_lock
from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands
from berry_tui.protocol.events import Emitted, Entered, Posted, RunStarted, Titled
from berry_tui.protocol.frames import Update
from berry_tui.protocol.values import Settings
from tests.support.harness import ManualClock, js
from tests.support.processes import until


@pytest.fixture
async def chat(berry):
    berry.serve()
    await berry.chat("chat")
    await berry.say("gooseberry")
    return berry


def outcomes(client, *sent):
    return asyncio.gather(*map(client.request, sent), return_exceptions=True)


async def test_commands_sent_with_an_open_follow_it_in_order(chat):
    opening = commands.Open(chat.state.settings, "new", create=True)
    sent = [commands.Send("new", text) for text in "abc"]
    assert await outcomes(LocalClient(chat.host), opening, *sent) == ["new", None, None, None]
    await chat.open("new")
    assert [event.content for event in chat.events(Posted)] == list("abc")


async def test_two_opens_at_once_hear_each_event_once(chat):
    client = LocalClient(chat.host)
    await outcomes(client, *[commands.Open(session=chat.session)] * 2)
    await chat.do(commands.Rename, "Once")
    assert len([frame for frame in client.take() if isinstance(frame, Update)]) == 1


@pytest.mark.parametrize("turns", range(6))
async def test_a_client_that_leaves_during_open_holds_nothing(chat, home, turns):
    session = chat.session
    await chat.open()
    client = LocalClient(chat.host)
    opening = asyncio.create_task(client.request(commands.Open(session=session)))
    await asyncio.sleep(0)
    for _ in range(turns):
        await chat.host.services.database.read("SELECT 1")
    await client.close()
    await opening
    await until(lambda: not session_lock(home, session).holder())


@pytest.mark.parametrize("other", [commands.Delete, lambda session: commands.Rename(session, "Back")])
async def test_a_command_that_meets_a_delete_does_not_bring_the_session_back(chat, other):
    session = chat.session
    await chat.open()
    found = await asyncio.gather(
        outcomes(LocalClient(chat.host), commands.Delete(session)), outcomes(LocalClient(chat.host), other(session))
    )
    assert all(one is None or isinstance(one, Failure) for (one,) in found)
    assert await chat.follower.client.request(commands.ListSessions()) == []


async def test_a_command_that_comes_after_its_client_has_closed_opens_no_host(home):
    client = LocalClient(home)
    await client.request_once(commands.ListSessions())
    with pytest.raises(Failure, match="closed"):
        await client.request(commands.ListSessions())


async def test_a_fork_that_fails_late_leaves_nothing(chat):
    database = chat.host.services.database
    await database.read("CREATE TRIGGER refuse BEFORE INSERT ON sessions BEGIN SELECT raise(ABORT, 'no'); END")
    with pytest.raises(Failure):
        await chat.do(commands.Fork)
    assert await database.read("SELECT DISTINCT session FROM events") == [(chat.session,)]


async def test_a_message_is_indexed_whatever_its_commit_began_with(chat):
    chat.host.services.database.write("search", "INSERT INTO search (search) VALUES ('optimize')", ())
    session = chat.host._owned.sessions[chat.session]
    session.journal.record(Emitted("", "chat", "cloudberry", shown=True))
    assert len(await chat.follower.client.request(commands.Search("cloudberry"))) == 1


@pytest.mark.parametrize("checkpoint", [b'{"id": "s", "runs": []}', b"\xff"])
async def test_a_checkpoint_that_cannot_be_read_is_done_without(chat, home, checkpoint):
    before = chat.state
    await chat.stop()
    with closing(sqlite3.connect(home.database)) as database, database:
        assert database.execute("UPDATE checkpoints SET state = ?", [checkpoint]).rowcount
    await chat.open(chat.session)
    assert chat.state == before


async def test_an_event_that_cannot_be_read_is_reported_as_damage(chat):
    chat.host.services.database.write("events", "UPDATE events SET body = x'7b' WHERE seq = 2", ())
    with pytest.raises(Failure, match="damaged"):
        await chat.do(commands.Export)


async def test_an_event_that_cannot_be_applied_is_not_stored(chat):
    with pytest.raises(KeyError):
        chat.host._owned.sessions[chat.session].journal.record(Entered("no such call", "chat", "chat"))
    await chat.say("again")
    await chat.restart()
    assert chat.said == ["ok", "ok"]


@pytest.mark.parametrize("value", [1 << 70, "\udc80"], ids=["number", "text"])
async def test_a_value_that_sqlite_refuses_does_not_stop_the_writer(chat, value):
    database = chat.host.services.database
    database.write("sessions", "UPDATE sessions SET title = ?", (value,))
    with pytest.raises(Failure):
        await asyncio.wait_for(database.flush(), 20)
    await chat.do(commands.Rename, "Written")


async def test_another_programs_long_write_only_delays(chat, home):
    with closing(sqlite3.connect(home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        renaming = asyncio.create_task(chat.do(commands.Rename, "Waited"))
        assert not (await asyncio.wait([renaming], timeout=0.2))[0]
    await renaming
    assert chat.events(Titled)[-1].title == "Waited"


async def test_a_trace_that_cannot_be_written_keeps_no_event_from_a_client(chat, tmp_path):
    (folder := tmp_path / "traces").mkdir()
    await chat.follower.client.request(commands.Open(Settings(), chat.session, trace=str(folder / "trace")))
    shutil.rmtree(folder)
    await chat.send("again")
    await chat.event(Posted, content="again")


async def planned(berry):
    berry.clock = ManualClock()
    create = "await tools['runtime.schedule.create']({entry: 'tick', after: input})"
    berry.routines(tick=js("return 1"), plan=js(create, "runtime.schedule.create", "tick"))
    await berry.run("plan", 60, grants=("runtime.schedule.*",))
    return berry.host.services.database


@pytest.mark.parametrize("session", ["gone", None], ids=["of no session", "unknown to its session"])
async def test_a_stray_schedule_row_neither_spins_nor_holds_up_the_others(berry, session):
    database = await planned(berry)
    database.write("schedules", "INSERT INTO schedules VALUES ('x', ?, NULL, 1, x'')", (session or berry.session,))
    berry.clock.advance(60)
    await berry.event(RunStarted, source="timer")
    await berry.until(lambda: not berry.state.runs)
    for _ in range(20):
        await until(lambda: database.idle)
        reads, read = [], database.read
        database.read = lambda *query, reads=reads, read=read: reads.append(query) or read(*query)
        await asyncio.sleep(0.02)
        if not reads:
            return
    pytest.fail("The scheduler never rests.")


async def test_a_fault_of_its_own_does_not_end_the_scheduler(berry, monkeypatch, caplog):
    await planned(berry)
    with monkeypatch.context() as patch:
        patch.setattr("berry_tui.runtime.runs.Runs.opening", None)
        berry.clock.advance(60)
        await until(lambda: "TypeError" in caplog.text)
    berry.clock.advance(60)
    await berry.event(RunStarted, source="timer")

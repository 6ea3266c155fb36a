"""Forks and deletions take many transactions. Others go on between them, and a stop between them leaves nothing."""

import asyncio

import pytest

from berry_tui.base.failure import Failure
from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands
from berry_tui.store import copying, erasing
from berry_tui.store.database import Database

SECRET = "xylophonist secret " * 50


@pytest.fixture
async def chat(berry, monkeypatch):
    for module in (copying, erasing):
        monkeypatch.setattr(module, "SLICE_EVENTS", 3)
    monkeypatch.setattr(erasing, "_SLICE_PAGES", 1)
    berry.serve()
    await berry.chat("chat")
    await berry.say(" ".join(f"kept{number}" for number in range(5000)))
    await berry.chat("chat")
    for _ in range(3):
        await berry.say(SECRET)
    return berry


async def held_after(transactions, chat, command, monkeypatch):
    """Send the command, and return once it has stopped between two of its transactions."""
    exclusively, reached, release, done = Database.exclusively, asyncio.Event(), asyncio.Event(), []

    async def counted(database, check):
        if asyncio.current_task() is task and len(done) == transactions:
            reached.set()
            await release.wait()
        done.append(await exclusively(database, check))

    monkeypatch.setattr(Database, "exclusively", counted)
    task = asyncio.create_task(LocalClient(chat.host).request(command))
    await asyncio.wait_for(reached.wait(), 10)
    return task, release


def files_with(home, text):
    return [file for file in home.data.rglob("*") if file.is_file() and text in file.read_bytes()]


@pytest.mark.parametrize("transactions", [1, 2, 5, 9, 11])
async def test_a_delete_that_is_cut_short_is_finished_by_the_next_process(chat, home, monkeypatch, transactions):
    task, _ = await held_after(transactions, chat, commands.Delete(chat.session), monkeypatch)
    await chat.open()
    task.cancel()
    await asyncio.wait([task])
    await chat.stop()
    assert files_with(home, b"ylophonist")
    assert len(await LocalClient(home).request_once(commands.Search("kept4999"))) == 1
    assert not files_with(home, b"ylophonist")


@pytest.mark.parametrize("transactions", [2, 4])
async def test_a_fork_that_is_cut_short_leaves_nothing(chat, home, monkeypatch, transactions):
    origin = chat.session
    task, _ = await held_after(transactions, chat, commands.Fork(origin), monkeypatch)
    assert len(await chat.follower.client.request(commands.ListSessions())) == 2
    task.cancel()
    await asyncio.wait([task])
    await chat.stop()
    await LocalClient(home).request_once(commands.Delete(origin))
    assert not files_with(home, b"ylophonist")


async def test_a_fork_fails_cleanly_if_its_origin_is_deleted_meanwhile(chat, home, monkeypatch):
    task, release = await held_after(4, chat, commands.Fork(chat.session), monkeypatch)
    await chat.do(commands.Delete)
    release.set()
    with pytest.raises(Failure, match="no session"):
        await task
    assert not files_with(home, b"ylophonist")


@pytest.mark.parametrize("command", [commands.Fork, commands.Delete])
async def test_other_sessions_go_on_meanwhile(chat, monkeypatch, command):
    task, release = await held_after(3, chat, command(chat.session), monkeypatch)
    await chat.chat("chat")
    await chat.say("gooseberry")
    release.set()
    await task
    assert len(await chat.follower.client.request(commands.Search("gooseberry"))) == 1
    assert len(await chat.follower.client.request(commands.Search("xylophonist"))) == 6 * (command is commands.Fork)


async def test_the_file_shrinks_while_the_host_stays_up(berry, home, monkeypatch):
    monkeypatch.setattr(erasing, "_SLICE_BYTES", 50_000)
    berry.serve()
    await berry.chat("chat")
    large = berry.session
    for letter in "abcdefghij":
        await berry.say(letter * 20_000)
    await berry.chat("chat")
    await berry.say("This one lies after it in the file.")
    await berry.host.services.database.empty_log()
    before = home.database.stat().st_size
    await berry.follower.client.request(commands.Delete(large))
    assert sum(file.stat().st_size for file in home.data.glob("berry.db*")) < before - 150_000
    assert "lies after it" in await berry.do(commands.Export)

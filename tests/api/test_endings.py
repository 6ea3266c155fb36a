"""A program that ends untidily, or whose disk fails under it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from berry_tui.api import Failure, open_runtime
from tests.support.authors import code

PROGRAM = """
import asyncio
from berry_tui.api import open_runtime

opening = open_runtime(".")

async def forgets():
    runtime = await opening.__aenter__()
    await runtime.start("busy")

async def raises():
    async with opening as runtime:
        await runtime.start("busy")
        raise SystemExit(7)

async def raises_beside_it():
    async def hold():
        async with opening as runtime:
            await runtime.start("busy")
            begun.set()
            await asyncio.Event().wait()

    begun = asyncio.Event()
    holding = asyncio.create_task(hold())
    await begun.wait()
    await asyncio.sleep(0.3)
    raise ValueError("its own fault")
"""


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("asyncio.run(forgets())", 0),
        ("asyncio.new_event_loop().run_until_complete(forgets())", 0),
        ("asyncio.run(raises())", 7),
        ("asyncio.run(raises_beside_it())", 1),
    ],
)
def test_a_program_exits_however_it_leaves_its_runtime(line, status):
    code("busy", "for (;;) { console.log('on'); await context.sleep(0.001) }")
    done = subprocess.run([sys.executable, "-c", PROGRAM + line], capture_output=True, text=True, timeout=20)
    assert done.returncode == status, done.stderr


async def test_a_chat_goes_on_after_the_disk_has_failed(home):
    def change(statement):
        with closing(sqlite3.connect(home.database)) as connection:
            connection.execute(statement)

    code("main", "await context.emit(input)", port={"output": True})
    async with open_runtime(".") as runtime:
        chat = await runtime.chat("main")
        assert (await chat.send("one")).output == ["one"]
        change("CREATE TRIGGER broken BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
        with pytest.raises(Failure, match="no room"):
            await chat.send("two")
        change("DROP TRIGGER broken")
        assert (await chat.send("three")).output == ["three"]

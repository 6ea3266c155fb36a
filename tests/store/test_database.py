"""The database under bad conditions, and across versions."""

import asyncio
import gc
import sqlite3
import subprocess
from contextlib import closing

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.store import schema
from berry_tui.store.database import Database
from berry_tui.store.records import StateRecords
from tests.support.harness import command_line, js, run_command, write_routines


async def test_a_large_value_is_stored_once(berry):
    berry.serve()
    await berry.chat("chat")
    for message in ("a long message " * 1000, "two", "three"):
        await berry.say(message)
    database = berry.host.services.database
    assert await database.read("SELECT count(*) FROM bulk WHERE instr(value, CAST('a long' AS BLOB))") == [(1,)]
    assert await database.read("SELECT max(length(body)) < 500 FROM events") == [(1,)]


async def test_a_turn_without_tools_takes_one_commit_before_its_request_and_one_after(berry, monkeypatch):
    berry.serve()
    await berry.chat("chat")
    await berry.say("one")
    commit, commits = Database._commit, []

    def noted(database, batch):
        commits.append((batch.synced, [row[2] for _, rows in batch.tables.get("events", ()) for row in rows]))
        return commit(database, batch)

    monkeypatch.setattr(Database, "_commit", noted)
    await berry.say("two")
    assert [(synced, kinds[0], kinds[-1]) for synced, kinds in commits if kinds] == [
        (True, "posted", "asked"),
        (False, "replied", "ended"),
    ]


async def test_no_change_to_state_is_lost_between_two_writers(tmp_path):
    databases = [await Database.open(tmp_path / "berry.db") for _ in range(2)]

    async def add_one(records):
        async def change(version=0):
            records.put("count", version + 1, version + 1)

        await records.holding("count", change)

    async def count(database):
        for _ in range(10):
            await asyncio.gather(*(add_one(StateRecords(database, "app:a")) for _ in range(3)))

    await asyncio.gather(*map(count, databases))
    assert await StateRecords(databases[0], "app:a").get("count") == (60, 60)
    for database in databases:
        await database.close()


async def test_a_full_disk_stops_work_and_loses_nothing_that_was_accepted(berry):
    berry.serve(lambda body: "x" * 200_000 if "much" in body["messages"][-1]["content"] else "ok")
    await berry.chat("chat")
    await berry.say("first")
    database = berry.host.services.database
    ((pages,),) = await database.read("PRAGMA page_count")
    await database.exclusively(lambda: database.read(f"PRAGMA max_page_count = {pages + 5}"))
    with pytest.raises(Failure, match="Free some disk space"):
        await berry.send("y" * 200_000)
    await berry.until(lambda: berry.follower.problem)
    await berry.send("say much")
    berry.follower.problem = None
    await berry.until(lambda: berry.follower.problem)
    assert berry.follower.problem.code == "storage" and berry.state.busy

    await database.exclusively(lambda: database.read("PRAGMA max_page_count = 1000000"))
    berry.follower.problem = None
    await berry.do(commands.Retry)
    await berry.turn_end()
    await berry.open(berry.session)
    assert [len(said) for said in berry.said] == [2, 200_000]


def test_a_damaged_database_is_reported_and_left_as_it_is(home):
    home.folder()
    home.database.write_bytes(damaged := b"This was a database once. " * 400)
    for words in (["sessions"], ["run", "chat", "hi"], ["send", "s1", "hi"]):
        done = run_command(*words)
        assert done.returncode == 1 and "damaged" in done.stderr and "Traceback" not in done.stderr
    assert home.database.read_bytes() == damaged


@pytest.mark.parametrize("folder", ["file/home", "shared", "~nobody-here/home"])
def test_a_home_that_cannot_be_used_names_the_fix(tmp_path, monkeypatch, folder):
    (tmp_path / "file").touch()
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    monkeypatch.setenv("BERRY_HOME", folder)
    done = run_command("sessions", cwd=tmp_path)
    assert (tmp_path / "shared").stat().st_mode & 0o777 == 0o777
    assert done.returncode == 2 and "BERRY_HOME" in done.stderr and "Traceback" not in done.stderr


async def test_migrations_run_in_order_but_never_under_a_running_berry(home, monkeypatch):
    home.folder()
    running = await Database.open(home.database)
    released = list(schema.MIGRATIONS)
    monkeypatch.setattr("berry_tui.store.migrating.MIGRATIONS", [*released, "CREATE TABLE later (x);"])
    with pytest.raises(Failure, match="berry host stop"):
        await Database.open(home.database)
    await running.close()
    upgraded = await Database.open(home.database)
    assert await upgraded.read("SELECT * FROM later") == []
    await upgraded.close()
    monkeypatch.setattr("berry_tui.store.migrating.MIGRATIONS", released)
    with pytest.raises(Failure, match="newer Berry"):
        await Database.open(home.database)


def test_processes_that_share_state_lose_no_update(home, workspace):
    counting = """
        for (let done = 0; done < 15;) {
          const {value, version} = await tools['runtime.state.read']({key: 'n'});
          await tools['runtime.state.write']({key: 'n', value: value + 1, version}).then(() => done++, () => {});
        }
    """
    write_routines(workspace, {"count": js(counting, "runtime.state.read", "runtime.state.write")})
    line = command_line("run", "count", "--path", workspace)
    runs = [subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [run.wait(60) for run in runs] == [0, 0, 0]
    with closing(sqlite3.connect(home.database)) as database:
        assert database.execute("SELECT value, version FROM state").fetchall() == [(b"45", 45)]


async def test_closing_in_the_middle_of_a_commit_leaves_no_lock(tmp_path):
    gc.disable()  # Collecting a cursor would free the lock by chance.
    try:
        for turns in range(60):
            database = await Database.open(tmp_path / "berry.db")
            for table in "abcde":
                database.write(table, "INSERT OR REPLACE INTO checkpoints VALUES (?, 0, ?)", (table, b"x"))
            database.hurry()
            for _ in range(turns % 30):
                await asyncio.sleep(0)
            database.failure = Failure("storage", "It has failed.")
            await database.close()
            with closing(sqlite3.connect(database.path, timeout=0)) as other:
                assert other.execute("BEGIN IMMEDIATE").connection.in_transaction
    finally:
        gc.enable()

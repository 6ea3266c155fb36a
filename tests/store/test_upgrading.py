"""What the released version left unfinished goes on after the upgrade, which nothing can leave half done."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from berry_tui.base.failure import Failure
from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands, events
from berry_tui.store import migrating, rows
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.schema import MIGRATIONS
from tests.store.journals import check_file, folded, occurrences, stored
from tests.support.harness import PORTS, ManualClock, js, run_command, write_routines
from tests.support.hosts import stop_host
from tests.support.processes import eventually

FIXTURES = Path(__file__).with_name("released")
UNFINISHED = FIXTURES / "unfinished" / "0.1.0.db"
EXPORTS = json.loads(UNFINISHED.with_suffix(".json").read_text())
"""Each session as the released version exported it."""
SESSIONS = {name: export["id"] for name, export in EXPORTS.items()}


def install(home, fixture=UNFINISHED):
    home.folder()
    shutil.copy(fixture, home.database)
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("PRAGMA journal_mode=WAL")


@pytest.fixture
def backup(home):
    install(home)
    return home.data / "berry.db.format-1.backup"


def contents(path):
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall()
        everything = {table: database.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}
        return database.execute("PRAGMA user_version").fetchone()[0], everything


@pytest.fixture
def released(backup, home):
    return contents(home.database)


def berry_says(*words):
    done = run_command(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def check_whole(home):
    database = await Database.open(home.database)
    for export in EXPORTS.values():
        journal = msgspec.convert(export["events"], list[events.AnyEvent])
        assert await stored(database, export["id"]) == journal
        assert await History(database, export["id"]).state() == folded(export["id"], journal)
    await database.close()
    check_file(home.database)


@pytest.mark.parametrize("long", [0, migrating.LONG_SESSION_EVENTS], ids=["new checkpoints", "none"])
async def test_every_session_opens_whole_whatever_its_old_checkpoint_says(home, backup, monkeypatch, long):
    monkeypatch.setattr(migrating, "LONG_SESSION_EVENTS", long)
    with closing(sqlite3.connect(home.database)) as database, database:
        lacking = "CAST(json_remove(CAST(state AS TEXT), '$.title') AS BLOB)"
        assert database.execute(f"UPDATE checkpoints SET state = {lacking}").rowcount
    await check_whole(home)
    assert len(contents(home.database)[1]["checkpoints"]) == (0 if long else len(SESSIONS))


def test_the_backup_is_the_released_database_and_is_private(home, backup, released):
    berry_says("sessions")
    assert contents(backup) == released and backup.stat().st_mode & 0o777 == 0o600
    assert [file.name for file in home.data.glob("berry.db.*")] == [backup.name]
    assert contents(home.database)[0] == len(MIGRATIONS)


def test_a_new_home_gets_no_backup(home):
    berry_says("sessions")
    assert not list(home.data.glob("berry.db.*"))


@pytest.mark.parametrize("fixture", [UNFINISHED, FIXTURES / "0.1.0-2.db"], ids=["unfinished", "with a changed file"])
async def test_old_events_are_found_as_new_ones_are(home, fixture):
    install(home, fixture)
    database = await Database.open(home.database)
    for *columns, run, topic in await database.read(f"SELECT {rows.EVENT_COLUMNS}, run, topic FROM events"):
        event = rows.decode(*columns, None)
        assert (run, topic or "") == (rows.run_number(events.run_of(getattr(event, "call", ""))), rows.topic_of(event))
    if fixture == UNFINISHED:
        history = History(database, SESSIONS["resident"])
        assert [await history.has_key(f"key-{number}") for number in range(41)] == [True] * 40 + [False]
    await database.close()


def test_a_run_that_waits_on_a_question_goes_on(backup):
    berry_says("answer", SESSIONS["question"], "b")
    assert json.loads(berry_says("resume", SESSIONS["question"], "--json")) == ["given", "b", "in State"]


def test_a_run_that_waits_on_a_permission_goes_on(backup):
    berry_says("answer", SESSIONS["permission"], "1")
    assert berry_says("resume", SESSIONS["permission"]).strip() == "allowed"


def test_a_resident_a_watcher_and_a_process_go_on_in_the_background_host(home, backup):
    # An agent that a message wakes starts from its source, which the fixture does not have.
    write_routines(home.agents, {"serves": js("await context.emit((await context.receive()).content)", port=PORTS)})
    berry_says("answer", SESSIONS["resident"], "blue")
    eventually(lambda: "The worker said blue." in berry_says("export", SESSIONS["resident"]))
    eventually(lambda: "was stopped because Berry stopped" in berry_says("export", SESSIONS["process"]))
    eventually(lambda: "15 checks" not in berry_says("export", SESSIONS["watcher"]))
    stop_host(home)
    assert "0 changes" in berry_says("export", SESSIONS["watcher"])


async def test_old_occurrences_stay_while_new_ones_are_pruned(berry, backup):
    berry.clock, old = ManualClock(), msgspec.convert(EXPORTS["watcher"]["events"], list[events.AnyEvent])
    await berry.open(SESSIONS["watcher"])
    for count in range(1, 15):
        await berry.until(lambda count=count: occurrences(berry.journal)[0] == 14 + count and not berry.state.runs)
        berry.clock.advance(count < 14)
    journal = await stored(berry.host.services.database, berry.session)
    assert journal[: len(old)] == old and occurrences(journal) == (14 + 1 + 10, 3)
    assert folded(berry.session, journal) == berry.state


async def test_deleting_a_session_takes_its_text_from_the_backup_too_and_shrinks_both(home, backup):
    berry_says("sessions")
    sizes = [file.stat().st_size for file in (home.database, backup)]
    for name, text in (("resident", b"uckleberry"), ("watcher", b"ooseberry")):
        assert text in backup.read_bytes()
        await LocalClient(home).request_once(commands.Delete(SESSIONS[name]))
        assert not [file for file in home.data.rglob("*") if file.is_file() and text in file.read_bytes()]
    assert all(file.stat().st_size < size - 100_000 for file, size in zip((home.database, backup), sizes, strict=True))
    version, tables = contents(backup)
    assert version == 1 and len(tables["sessions"]) == 3 and not tables["discarded"]

    backup.replace(home.database)
    berry_says("answer", SESSIONS["question"], "a")


async def test_a_backup_that_cannot_be_erased_is_named_and_tried_again(home, backup):
    await LocalClient(home).request_once(commands.ListSessions())
    whole = backup.read_bytes()
    backup.write_bytes(b"junk" * 25 + whole[100:])
    with pytest.raises(Failure, match=f"still in the backup {backup}"):
        await LocalClient(home).request_once(commands.Delete(SESSIONS["resident"]))
    backup.write_bytes(whole)
    assert len(await LocalClient(home).request_once(commands.ListSessions())) == 4
    assert b"uckleberry" not in backup.read_bytes()


async def test_a_damaged_event_keeps_no_other_session_from_the_upgrade(home, backup, monkeypatch):
    monkeypatch.setattr(migrating, "LONG_SESSION_EVENTS", 0)
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE events SET body = x'7bff' WHERE session = ? AND seq = 4", [SESSIONS["process"]])
    assert "uckleberry" in await LocalClient(home).request_once(commands.Export(SESSIONS["resident"]))
    with pytest.raises(Failure, match="damaged"):
        await LocalClient(home).request_once(commands.Export(SESSIONS["process"]))


KILLED_AT_EACH_STEP = """
import os, shutil, signal, sqlite3, sys
from pathlib import Path
from berry_tui.store import migrating

def upgrade(path, left):
    def count(*_):
        nonlocal left
        if not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)

    def trace(frame, event, argument):
        if frame.f_code.co_filename == migrating.__file__:
            count()
            return trace

    connection = sqlite3.connect(path)
    # With so small a cache, a transaction reaches the disk before it commits.
    connection.execute("PRAGMA cache_size=2")
    connection.set_progress_handler(count, 5000)
    sys.settrace(trace)
    migrating.migrate(path, connection, alone=True)

source = Path(sys.argv[1])
steps = 0
while steps := steps + 2 + steps // 12:  # Closely while the backup is made, and then ever further apart.
    path = shutil.copytree(source.parent, source.parent.with_name(f"killed{steps}")) / source.name
    if not (child := os.fork()):
        upgrade(path, steps)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


async def test_a_kill_at_any_step_of_the_upgrade_loses_nothing(home, backup, released):
    subprocess.run([sys.executable, "-c", KILLED_AT_EACH_STEP, home.database], check=True)
    formats = []
    for killed in map(home.at, home.data.parent.glob("killed*")):
        left = contents(shutil.copytree(killed.data, killed.data.with_name(f"seen-{killed.data.name}")) / "berry.db")
        formats.append(left[0])
        assert left == released or left[0] == len(MIGRATIONS)
        await check_whole(killed)
        (kept,) = killed.data.glob("berry.db.*")
        assert kept.name == backup.name and contents(kept) == released
    assert formats.count(1) > 20 and len(MIGRATIONS) in formats


@pytest.mark.parametrize("kilobytes", [100, 400, 600])
async def test_a_full_disk_stops_the_upgrade_and_says_what_to_do(home, backup, released, tmp_path, kilobytes):
    (small := tmp_path / "small").mkdir()
    size = home.database.stat().st_size // 1024 + kilobytes - 60
    script = f"""
        mount -t tmpfs -o size={size}k,mode=700 none "$0" && cp "$1"/* "$0" || exit 77
        BERRY_HOME="$0" "$2" -m berry_tui sessions rename "$3" New; status=$?; cp "$0"/berry.db* "$1"; exit $status
    """
    line = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, small, home.data, sys.executable]
    if not shutil.which("unshare") or subprocess.run([*line[:3], "true"], capture_output=True).returncode:
        pytest.skip("This system gives no mount namespace to a test.")
    done = subprocess.run([*line, SESSIONS["question"]], capture_output=True, text=True)
    assert done.returncode == 1 and "Nothing is lost. Free some disk space" in done.stderr
    assert contents(home.database) == released and not list(home.data.glob("berry.db.*"))
    await check_whole(home)

"""Real processes on a disk that is full, read-only or damaged."""

import asyncio
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol import commands
from berry_tui.protocol.events import Noted
from berry_tui.protocol.socket_client import SocketClient
from tests.support.harness import command_line, run_command
from tests.support.hosts import host_pid, stop_host
from tests.support.model_server import ModelServer
from tests.support.processes import eventually
from tests.support.windows import window


@pytest.fixture
def server(home):
    with ModelServer() as running:
        running.configure(home)
        yield running


def with_mount(folder, mount, line):
    """A command line that runs in a mount namespace of its own, where `mount` has been done to `folder`."""
    start = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{mount} && exec "$@"', folder]
    if not shutil.which("unshare") or subprocess.run([*start, "true"], capture_output=True).returncode:
        pytest.skip("This system gives no mount namespace to a test.")
    return [*start, *line]


@contextmanager
def host_on_a_small_disk(home):
    """Gives the home as this process can reach it."""
    line = with_mount(home.folder(), 'mount -t tmpfs -o size=8m,mode=700 none "$0"', command_line("host", "serve"))
    with subprocess.Popen(line) as host:
        try:
            inside = Home.at(Path(f"/proc/{host.pid}/root") / home.data.relative_to("/"))
            eventually((inside.data / "host.sock").exists)
            yield inside
            assert host.poll() is None
        finally:
            host.kill()


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    return folder / "filler"


async def test_a_full_disk_is_reported_and_work_goes_on_by_itself_when_there_is_room(home, workspace, server, release):
    server.respond = lambda body: release.wait(30) and "x" * 100_000
    with host_on_a_small_disk(home) as inside:
        server.configure(inside)
        async with window(inside, workspace, may_start=False) as first:
            await first.do(commands.Send, "accepted")
            await asyncio.to_thread(eventually, lambda: server.requests)
            filler = fill(inside.data)
            release.set()
            await first.wait(lambda: first.problem)
            assert "Free some disk space" in first.problem.message
            with pytest.raises(Failure, match="Free some disk space"):
                await first.do(commands.Send, "refused " * 20_000)
        filler.unlink()
        await asyncio.to_thread(eventually, lambda: len(server.requests) == 2)
        async with window(inside, workspace, first.state.id, may_start=False) as second:
            await second.wait(lambda: second.replies and not second.state.busy)
            assert second.replies == ["x" * 100_000]
            assert [hit.snippet for hit in await second.do(commands.ListMessages)] == ["accepted"]


async def test_a_session_cannot_begin_on_a_full_disk_and_can_afterwards(home, workspace):
    with host_on_a_small_disk(home) as inside:
        await SocketClient(inside, may_start=False).request_once(commands.Status())
        filler = fill(inside.data)
        with pytest.raises(Failure, match="Free some disk space"):
            await SocketClient(inside, may_start=False).request_once(commands.Open(session="s", create=True))
        filler.unlink()
        async with window(inside, workspace, "s", may_start=False, create=True) as later:
            await later.do(commands.Rename, "Stored")


@pytest.mark.parametrize("words", [["run", "chat", "hi"], ["sessions"], ["host", "serve"], ["schedules"]], ids=" ".join)
def test_a_read_only_home_names_the_fix(home, server, words):
    assert run_command("run", "chat", "hi").returncode == 0
    line = with_mount(home.data, 'mount --bind -o ro "$0" "$0"', command_line(*words))
    done = subprocess.run(line, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode and "BERRY_HOME" in done.stderr and "Traceback" not in done.stderr


async def test_a_client_that_cannot_start_a_host_says_why(home):
    (home.folder("logs") / "host.log").mkdir()
    with pytest.raises(Failure, match="BERRY_HOME"):
        await SocketClient(home).request_once(commands.Status())


async def chat(home, workspace, *messages):
    async with window(home, workspace) as only:
        for count, message in enumerate(messages, 1):
            await only.do(commands.Send, message)
            await only.wait(lambda count=count: len(only.replies) == count and not only.state.runs)
    return only.state.id


def overwrite(path, place, junk):
    with path.open("r+b") as file:
        file.seek(place)
        file.write(junk)


async def test_damage_in_the_middle_is_reported_and_nothing_is_written_after_it(home, workspace, server):
    session = await chat(home, workspace, "one", "two")
    stop_host(home)
    with closing(sqlite3.connect(home.database)) as database:
        ((page,),) = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'events'")
    overwrite(home.database, (page - 1) * 4096, b"junk" * 1024)
    damaged = home.database.read_bytes()
    done = run_command("export", session)
    assert done.returncode == 1 and "damaged" in done.stderr and "Traceback" not in done.stderr
    with pytest.raises(Failure, match="damaged"):
        await chat_again(home, workspace, session)
    with pytest.raises(Failure, match="damaged"):
        await chat(home, workspace, "three")
    assert host_pid(home)
    stop_host(home)
    assert home.database.read_bytes() == damaged


async def chat_again(home, workspace, session):
    async with window(home, workspace, session) as again:
        await again.client.request(commands.ListRuns(session))
        again.catch_up()
        return [event.text for event in again.events if isinstance(event, Noted)]


async def test_a_damaged_log_is_reported_and_kept(home, workspace, server):
    session = await chat(home, workspace, "one", "two", "three", "four")
    stop_host(home, signal.SIGKILL)
    log = home.database.with_name("berry.db-wal")
    overwrite(log, log.stat().st_size // 2, b"junk" * 1024)
    damaged = log.read_bytes()
    (notice,) = await chat_again(home, workspace, session)
    (kept,) = home.data.glob("berry.db-wal.damaged-*")
    assert kept.name in notice and kept.read_bytes() == damaged


async def test_a_log_whose_last_commit_was_cut_short_is_no_damage(home, workspace, server):
    session = await chat(home, workspace, "one", "two")
    stop_host(home, signal.SIGKILL)
    log = home.database.with_name("berry.db-wal")
    log.write_bytes(log.read_bytes()[:-100])
    assert await chat_again(home, workspace, session) == []
    assert not list(home.data.glob("*damaged*"))

"""A host that is suspended or stuck keeps nobody waiting without a word."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.locks import FileLock
from berry_tui.cli import host_control
from berry_tui.protocol import commands, silence
from berry_tui.protocol.frames import Progress
from berry_tui.protocol.greeting import ask_who_hosts
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import unix_socket
from tests.support.harness import js, run_command, write_routines
from tests.support.hosts import host_after, host_pid
from tests.support.processes import eventually, is_gone
from tests.support.windows import window

STICKS = """import time
from berry_tui.host.host import Host
Host.join = lambda *_: time.sleep(600)"""


@pytest.mark.parametrize("queue_is_full", [False, True])
def test_each_command_names_a_suspended_host_and_stop_ends_it(home, queue_is_full):
    run_command("host", "start")
    os.kill(pid := host_pid(home), signal.SIGSTOP)
    with ExitStack() as waiting:
        with suppress(BlockingIOError, ConnectionError):
            while queue_is_full:
                waiting.enter_context(unix_socket(home, "connect"))
        lines = [["host", "status"], ["doctor"], ["send", "s", "hello"]]
        with ThreadPoolExecutor() as pool:
            for done in pool.map(lambda words: run_command(*words), lines):
                assert done.returncode == 1
                assert f"process {pid} is suspended. Run 'berry host stop'" in done.stdout + done.stderr
        assert run_command("host", "stop").returncode == 0
    eventually(lambda: is_gone(pid))


async def test_a_client_gives_up_on_a_stuck_host_and_stop_kills_it(home, monkeypatch, caplog):
    monkeypatch.setattr(silence, "NOTICE_SECONDS", 1)
    monkeypatch.setattr(silence, "STUCK_SECONDS", 3)
    monkeypatch.setattr(host_control, "KILL_SECONDS", 1.6)
    with host_after(home, STICKS, survives=False):
        await ask_who_hosts(home)
        with pytest.raises(Failure, match=r"does not answer.*may still do what was asked"):
            await SocketClient(home).request_once(commands.Wake())
        assert "does not answer" in caplog.text
        report, pid = await host_control.look_at_host(home), host_pid(home)
        assert (report.state, report.pid, "berry host stop" in report.advice) == ("silent", pid, True)
        assert host_control.stop_host(home)
        eventually(lambda: is_gone(pid))


async def test_a_window_is_told_of_a_silent_host_and_goes_on_when_it_wakes(home, workspace, monkeypatch):
    monkeypatch.setattr(silence, "NOTICE_SECONDS", 2)
    write_routines(workspace, {"nap": js("await context.sleep(600)")})
    async with window(home, workspace, agent="nap") as only:

        def label():
            return ["", *(frame.label for frame in only.frames if isinstance(frame, Progress))][-1]

        await only.do(commands.Send, "go")
        await only.wait(lambda: only.state.runs)
        os.kill(host_pid(home), signal.SIGSTOP)
        await only.wait(lambda: "is suspended" in label())
        os.kill(host_pid(home), signal.SIGCONT)
        await only.do(commands.Rename, "Awake")
        await only.wait(lambda: not label())


@pytest.mark.parametrize("words", [["sessions"], ["run", "nothing"]], ids=" ".join)
def test_a_command_that_waits_for_the_database_names_the_suspended_host(home, workspace, words):
    write_routines(workspace, {"nothing": js("return 1")})
    run_command("host", "start")
    os.kill(host_pid(home), signal.SIGSTOP)
    sooner = "from berry_tui.cli import main, reaching; reaching.NOTICE_SECONDS = 0.1; main()"
    line = [sys.executable, "-c", sooner, *words, *["--path", workspace] * ("run" in words)]
    with home.database.with_suffix(".setup").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # As a host does while it opens the database.
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as waiting:
            said = waiting.stderr.readline()
            held.close()
            waiting.communicate()
    assert "is suspended" in said and "berry host stop" in said and waiting.returncode == 0


def test_a_lock_left_by_a_reboot_does_not_blame_the_process_that_has_its_id(home):
    with subprocess.Popen(["sleep", "60"]) as bystander:
        try:
            (home.folder() / "host.lock").write_text(str(bystander.pid))
            assert json.loads(run_command("host", "status", "--json").stdout) is None
            assert run_command("host", "stop").stdout == "The host is not running.\n"
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_asking_who_holds_a_lock_never_keeps_anyone_from_taking_it(tmp_path):
    lock = FileLock(tmp_path / "lock")
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(lambda: [lock.holder() for _ in range(3000)])
        while not asking.done():
            lock.path.write_text(str(os.getpid()))
            assert lock.acquire()
            lock.release()
    assert set(asking.result()) <= {0, os.getpid()}

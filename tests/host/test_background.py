"""The background host, as real processes on a real socket."""

import asyncio
import json
import os
import signal
import stat
import subprocess
import sys
import threading

import msgspec
import pytest

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Inbox, Link
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import Ask, Hello, encode, unix_socket
from tests.support.harness import PORTS, command_line, js, run_command, write_routines
from tests.support.hosts import host_after, host_pid, start_host, stop_host
from tests.support.model_server import Call, ModelServer
from tests.support.processes import eventually, is_gone, until
from tests.support.windows import framed, window


@pytest.fixture
def server(home):
    with ModelServer(lambda body: f"echo {body['messages'][-1]['content']}") as running:
        running.configure(home)
        yield running


async def test_it_starts_on_demand_on_a_socket_that_only_its_owner_can_open(home, workspace, server, monkeypatch):
    monkeypatch.setattr("tests.support.windows.fork_host", lambda home: None)
    assert run_command("host", "status").returncode == 1
    async with window(home, workspace) as first:
        await first.do(commands.Send, "hi")
        await first.wait(lambda: first.replies == ["echo hi"])
    assert stat.S_IMODE(home.data.stat().st_mode) == 0o700
    assert stat.S_IMODE((home.data / "host.sock").stat().st_mode) == 0o600
    pid = host_pid(home)
    assert json.loads(run_command("host", "status", "--json").stdout)["pid"] == pid
    assert run_command("host", "stop").returncode == 0
    assert not host_pid(home) and not (home.data / "host.sock").exists()
    eventually(lambda: is_gone(pid))


async def test_a_home_too_long_for_a_socket_address(tmp_path):
    home = Home.at(tmp_path / ("long" * 30) / ("ø" * 60))
    before = os.getcwd()  # noqa: PTH109
    try:
        status = await SocketClient(home).request_once(commands.Status())
        assert status.pid == host_pid(home)
        assert os.getcwd() == before  # noqa: PTH109
    finally:
        stop_host(home)


async def test_clients_that_start_at_once_share_one_host(home):
    statuses = await asyncio.gather(*(SocketClient(home).request_once(commands.Status()) for _ in range(4)))
    assert {status.pid for status in statuses} == {host_pid(home)}


async def test_a_stale_socket_and_lock_are_replaced(home):
    first = await SocketClient(home).request_once(commands.Status())
    stop_host(home, signal.SIGKILL)
    assert (home.data / "host.sock").exists()
    assert (await SocketClient(home).request_once(commands.Status())).pid != first.pid


async def test_work_goes_on_with_no_client_and_is_there_on_return(home, workspace, server):
    release = threading.Event()

    def respond(body):
        last = body["messages"][-1]["content"]
        if "Do the task" in body["messages"][0]["content"]:
            release.wait(30)
            return "FOUND"
        return (
            Call("worker", {"task": "look"})
            if last.endswith("\ngo")
            else "Result: FOUND"
            if "FOUND" in last
            else "Started."
        )

    server.respond = respond
    async with window(home, workspace, agent="assistant") as first:
        await first.do(commands.Send, "go")
        await first.wait(lambda: first.replies == ["Started."])
    release.set()
    eventually(lambda: len(server.requests) == 4)
    async with window(home, workspace, agent="", latest=True) as second:
        await second.wait(lambda: second.replies == ["Started.", "Result: FOUND"])


async def test_a_client_restarts_a_killed_host_and_catches_up(home, workspace, server):
    def respond(body):
        if len(server.requests) == 1:
            yield "half an ans"
            os.kill(host_pid(home), signal.SIGKILL)
            return
        yield "a whole answer"

    server.respond = respond
    async with window(home, workspace) as only:
        await only.do(commands.Send, "hi", "key")
        await only.wait(lambda: only.replies)
        await only.do(commands.Send, "hi", "key")
        assert only.replies == ["a whole answer"]
        assert Link() in only.frames
    assert [len(request["messages"]) for request in server.requests] == [2, 2]


async def test_several_terminals_see_the_same_and_the_first_answer_wins(home, workspace, server):
    asking = js("await context.emit(await tools['runtime.user.request']({prompt: 'Which', choices: ['a', 'b']}))")
    write_routines(workspace, {"asks": asking | {"tools": ["runtime.user.request"], "port": PORTS}})
    async with window(home, workspace, agent="asks") as first, window(home, workspace) as elsewhere:
        await elsewhere.client.request(commands.WatchInbox())
        await first.do(commands.Send, "go")
        async with window(home, workspace, first.state.id, agent="") as second:
            await second.wait(lambda: second.state.requests)
            await elsewhere.wait(lambda: [f for f in elsewhere.frames if isinstance(f, Inbox) and f.waiting])
            (request,) = second.state.requests
            await second.do(commands.Answer, request, "b")
            with pytest.raises(Failure, match="no longer open"):
                await first.do(commands.Answer, request, "a")
            for each in (first, second):
                await each.wait(lambda each=each: not each.state.runs)
            assert first.state == second.state
            await elsewhere.wait(lambda: [f for f in elsewhere.frames if isinstance(f, Inbox)][-1].waiting == [])


async def test_a_client_that_stops_reading_delays_nobody(home, workspace, server):
    server.respond = lambda body: ["x" * 50_000] * 100
    async with window(home, workspace) as reader:
        await reader.do(commands.Rename, "shared")
        with unix_socket(home, "connect") as deaf:
            opening = msgspec.Raw(encode(commands.Open(session=reader.state.id, chat=False)))
            deaf.sendall(framed(Hello(__version__)) + framed(Ask(1, opening)))
            await reader.do(commands.Send, "a lot, please")
            await reader.wait(lambda: reader.replies)
    assert len(reader.replies[0]) == 5_000_000


@pytest.mark.parametrize("junk", [b"\xff\xff\xff\xff", b"\0\0\0\3abc", b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\2{}"])
async def test_junk_on_the_socket_ends_only_that_connection(home, junk):
    start_host(home)
    pid = (await SocketClient(home).request_once(commands.Status())).pid
    with unix_socket(home, "connect") as stranger:
        stranger.settimeout(20)
        stranger.sendall(junk)
        assert stranger.recv(100) == b""
    assert (await SocketClient(home).request_once(commands.Status())).pid == pid


async def test_a_host_of_another_version_is_replaced(home):
    with host_after(home, "import berry_tui; berry_tui.__version__ = '0.0.1'"):
        assert (await SocketClient(home).request_once(commands.Status())).version == __version__


async def test_stopping_lets_an_outside_effect_end(home, workspace):
    line = "touch begun; while [ ! -e go ]; do sleep 0.05; done; echo done"
    write_routines(workspace, {"slow": js(f"return tools['process.run']({{command: '{line}'}})", "process.run")})
    home.folder().joinpath("config.toml").write_text('permissions.allow = ["process.run"]')
    async with window(home, workspace, agent="slow") as first:
        await first.do(commands.Send, "go")
    eventually((workspace / "begun").exists)
    os.kill(pid := host_pid(home), signal.SIGTERM)
    (workspace / "go").touch()
    eventually(lambda: is_gone(pid))
    async with window(home, workspace, first.state.id, agent="") as second:
        await second.wait(lambda: not second.state.runs)
        assert second.events[-1].value == {"exit": 0, "output": "done\n"}


async def test_it_leaves_when_idle(home):
    home.folder().joinpath("config.toml").write_text("host.idle_seconds = 0.2")
    pid = (await SocketClient(home).request_once(commands.Status())).pid
    await asyncio.to_thread(eventually, lambda: is_gone(pid))


async def test_a_foreground_session_can_be_read_and_a_write_names_its_process(home, workspace):
    write_routines(workspace, {"nap": js("await context.sleep(60)")})
    with subprocess.Popen(
        command_line("run", "nap", "--path", workspace, "--session", "s1"), stdin=subprocess.DEVNULL
    ) as run:
        try:
            eventually(lambda: '"live": true' in run_command("sessions", "--json").stdout)
            async with window(home, workspace, "s1", agent="") as reader:
                assert reader.frames[0].owner == run.pid and reader.state.runs
                with pytest.raises(Failure, match=f"process {run.pid}"):
                    await reader.do(commands.Send, "hello")
            run.send_signal(signal.SIGINT)
            assert run.wait(20) == 130
        finally:
            run.kill()
    assert "interrupted" in run_command("sessions").stdout


async def test_commands_for_a_hosted_session_go_through_the_host(home, workspace):
    asking = js("return (await tools['runtime.user.request']({prompt: 'Which', choices: ['a', 'b']})).value")
    write_routines(workspace, {"asks": asking | {"tools": ["runtime.user.request"]}})
    async with window(home, workspace, agent="asks") as first:
        await first.do(commands.Rename, "Asking")
        assert (await asyncio.to_thread(run_command, "send", first.state.id[:5], "go")).returncode == 0
        await first.wait(lambda: first.state.requests)
        assert (await asyncio.to_thread(run_command, "answer", first.state.id, "2")).returncode == 0
        await first.wait(lambda: not first.state.runs)
        assert first.events[-1].value == "b"


async def test_a_question_with_nobody_there_notifies_the_desktop(home, workspace, monkeypatch, tmp_path):
    notifier = tmp_path / "notify"
    notifier.write_text(f'#!/bin/sh\necho "$1: $2" > {tmp_path}/part; mv {tmp_path}/part {tmp_path}/notified\n')
    notifier.chmod(0o700)
    monkeypatch.setenv("BERRY_NOTIFY", str(notifier))
    asking = js("await tools['runtime.user.request']({prompt: '$(Ship) it?'})")
    write_routines(workspace, {"asks": asking | {"tools": ["runtime.user.request"]}})
    async with window(home, workspace, agent="asks") as first:
        await first.do(commands.Rename, "Asking")
    script = SocketClient(home)  # As `berry send` is, it is connected and shows nothing.
    await script.request(commands.Send(first.state.id, "go"))
    await until((tmp_path / "notified").exists)
    await script.close()
    assert (tmp_path / "notified").read_text() == "asks needs you: $(Ship) it?\n"


async def test_restored_work_that_lacks_its_key_waits_for_a_client(home, workspace, server, monkeypatch):
    server.configure(home, provider='api_key_env = "TEST_API_KEY"')
    stalled = threading.Event()
    server.respond = lambda body: "answered" if stalled.is_set() else stalled.wait(30) and ""
    monkeypatch.setenv("TEST_API_KEY", "sk-only-in-memory")
    async with window(home, workspace) as first:
        await first.do(commands.Send, "hi")
    await asyncio.to_thread(eventually, lambda: server.requests)
    stop_host(home, signal.SIGKILL)
    stalled.set()
    monkeypatch.delenv("TEST_API_KEY")
    async with window(home, workspace, first.state.id) as keyless:
        await keyless.wait(lambda: keyless.problem)
        assert "TEST_API_KEY" in keyless.problem.message and keyless.state.runs
    monkeypatch.setenv("TEST_API_KEY", "sk-only-in-memory")
    async with window(home, workspace, first.state.id) as second:
        await second.wait(lambda: second.replies == ["answered"])


async def test_the_host_knows_the_process_of_each_client(home, tmp_path):
    notes = f"""from berry_tui.host.connection import ConnectedClient
ConnectedClient._closed = lambda self: open({str(tmp_path / "pids")!r}, "w").write(str(self.pid))"""
    with host_after(home, notes):
        await SocketClient(home).request_once(commands.Status())
        await until(lambda: (tmp_path / "pids").exists() and (tmp_path / "pids").read_text() == str(os.getpid()))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_messages_in_flight_when_the_host_ends_arrive_once_and_in_order(home, workspace, server, how):
    async with window(home, workspace) as only:
        sending = asyncio.gather(*(only.do(commands.Send, f"m{number}") for number in range(20)))
        await asyncio.sleep(0)
        stop_host(home, how)
        await sending
        journal = json.loads(await only.do(commands.Export, "json"))["events"]
    assert [event["content"] for event in journal if event["kind"] == "posted"] == [f"m{n}" for n in range(20)]


@pytest.mark.parametrize("host_runs", [False, True])
def test_a_schedule_fires_although_its_process_died_before_telling_the_host(home, workspace, host_runs):
    create = "await tools['runtime.schedule.create']({entry: 'tick'})"
    tick = js("await tools['files.write']({path: 'fired', content: ''})", "files.write")
    write_routines(workspace, {"plan": js(create, "runtime.schedule.create", "tick"), "tick": tick})
    if host_runs:
        start_host(home)
        asyncio.run(SocketClient(home).request_once(commands.Status()))
    dies = (
        "import os; from berry_tui.host.scheduler_link import SchedulerLink as Link; Link.wake = lambda *_: os._exit(9)"
    )
    line = [sys.executable, "-c", f"{dies}; from berry_tui.cli import main; main()", "run", "plan", "--path", workspace]
    grants = ["--grant", "runtime.schedule.create", "--grant", "files.write"]
    assert subprocess.run([*line, *grants], cwd=workspace, input="", timeout=60).returncode == 9
    assert eventually((workspace / "fired").exists)


@pytest.mark.parametrize("command", [(commands.Fork,), (commands.Start, "chat"), (commands.Answer, "", "yes")])
async def test_a_command_that_could_act_twice_is_not_sent_again_to_a_new_host(home, workspace, server, command):
    async with window(home, workspace) as only:
        await only.do(commands.Send, "hello")
        os.kill(host_pid(home), signal.SIGSTOP)
        doing = asyncio.ensure_future(only.do(*command))
        await asyncio.sleep(0)
        stop_host(home, signal.SIGKILL)
        with pytest.raises(Failure, match=r"The host stopped, and .*may have"):
            await doing
        await only.do(commands.ListRuns)  # The new host is up, and so is stopped with the test.

"""A real host among clocks, clients, providers and users that misbehave."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from berry_tui import __version__
from berry_tui.protocol import commands
from berry_tui.protocol.events import Replied, RunStarted, Scheduled
from berry_tui.protocol.frames import Snapshot
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import Ask, Hello, encode, unix_socket
from tests.support.harness import PORTS, js, write_routines
from tests.support.hosts import host_after, host_pid, stop_host
from tests.support.model_server import APIS, Call, ModelServer
from tests.support.processes import until
from tests.support.windows import framed, window

NOBODY = 65534


@pytest.fixture
def server(home):
    with ModelServer() as running:
        running.configure(home, rest='[permissions]\nallow = ["runtime.schedule.*"]')
        yield running


async def test_a_clock_that_jumps_both_ways_fires_each_start_at_most_once(home, workspace, server, tmp_path):
    def set_clock(hours):
        (tmp_path / "next").write_text(str(hours * 3600))
        (tmp_path / "next").replace(tmp_path / "offset")

    def fired():
        return [event for event in only.events if isinstance(event, RunStarted) and event.schedule]

    plan = js(
        "await tools['runtime.schedule.create']({entry: 'tick', interval: 3600})", "runtime.schedule.create", "tick"
    )
    write_routines(workspace, {"plan": plan, "tick": js("return 1")})
    shifted = (
        f"import time, pathlib; real, offset = time.time, pathlib.Path({str(tmp_path / 'offset')!r})\n"
        "time.time = lambda: real() + float(offset.read_text())\n"
        "from berry_tui.runtime import clock; clock.LONGEST_SLEEP_SECONDS = 0.02"
    )
    set_clock(0)
    with host_after(home, shifted):
        async with window(home, workspace) as only:
            await only.do(commands.Start, "plan")
            await only.wait(lambda: only.state.schedules and not only.state.runs)
            for turn, (hours, count) in enumerate([(240.5, 1), (-240, 1), (240.5, 1), (241.5, 2)], 1):
                set_clock(hours)
                await only.do(commands.Send, "What time is it?")
                await only.wait(
                    lambda t=turn, c=count: len(only.replies) == t and len(fired()) >= c and not only.state.runs
                )
                assert len(fired()) == count


async def test_a_timer_fires_on_time_although_the_clock_goes_back_a_year(home, workspace, server, tmp_path):
    plan = js("await tools['runtime.schedule.create']({entry: 'tick', after: 1})", "runtime.schedule.create", "tick")
    write_routines(workspace, {"plan": plan, "tick": js("return 1")})
    wrong = (
        f"import os, time; real = time.time; time.time = lambda: real() + 3.2e7 * os.path.exists('{tmp_path}/wrong')"
    )
    (tmp_path / "wrong").touch()
    with host_after(home, wrong):
        async with window(home, workspace) as only:
            await only.do(commands.Start, "plan")
            await only.wait(lambda: any(isinstance(event, Scheduled) for event in only.events))
            (tmp_path / "wrong").unlink()
            await only.wait(lambda: not only.state.schedules)
    assert len([event for event in only.events if isinstance(event, RunStarted) and event.schedule]) == 1


async def test_a_client_that_asks_and_never_reads_is_dropped(home, workspace, server):
    server.respond = lambda body: "x" * 100_000
    with host_after(home, "from berry_tui.host import connection; connection.UNSENT_BYTES = 1 << 20"):
        async with window(home, workspace) as reader:
            await reader.do(commands.Send, "hi")
            await reader.wait(lambda: reader.replies)
            export = framed(Ask(1, msgspec.Raw(encode(commands.Export(reader.state.id)))))
            with unix_socket(home, "connect") as deaf, pytest.raises(ConnectionError):
                deaf.sendall(framed(Hello(__version__)))
                for _ in range(200):
                    deaf.sendall(export)
                    await reader.do(commands.Export)
            await reader.do(commands.Send, "still there?")
            await reader.wait(lambda: len(reader.replies) == 2)


async def test_a_client_that_was_dropped_comes_back_to_a_fresh_snapshot(home, workspace, server):
    async def talk(session):
        async with window(home, workspace, session) as other:
            await other.do(commands.Send, "a lot, please")
            await other.wait(lambda: other.replies and not other.state.busy)

    server.respond = lambda body: "x" * 2_000_000
    with host_after(home, "from berry_tui.host import connection; connection.UNSENT_BYTES = 1 << 20"):
        async with window(home, workspace) as frozen:
            await frozen.do(commands.Rename, "Shared")
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(asyncio.run, talk(frozen.state.id)).result()  # This loop reads nothing meanwhile.
            await frozen.wait(lambda: frozen.replies and not frozen.state.busy)
            assert sum(isinstance(frame, Snapshot) for frame in frozen.frames) > 1
            assert frozen.replies == ["x" * 2_000_000]


@pytest.mark.parametrize("fault", ["stalls", "stalls midway", "cuts off", "cuts off inside an event"])
async def test_a_provider_that_fails_once_is_asked_again_from_the_start(home, workspace, server, release, fault):
    def respond(body):
        if len(server.requests) > 1:
            yield "whole"
            return
        if fault != "stalls":
            yield "half"
        if fault.startswith("stalls"):
            release.wait(30)
        yield b'data: {"choi' if "inside" in fault else b""

    server.respond = respond
    with host_after(home, "from berry_tui.models.http import curl; curl.SILENCE_SECONDS = 0.5"):
        async with window(home, workspace) as only:
            await only.do(commands.Send, "hi")
            await only.wait(lambda: only.replies)
    assert only.replies == ["whole"]
    assert all(request["messages"] == server.requests[0]["messages"] for request in server.requests)


@pytest.mark.parametrize("fault", ["stalls", "cuts off"])
async def test_a_provider_that_keeps_failing_ends_only_that_turn(home, workspace, server, release, fault):
    def respond(body):
        yield "half"
        if fault == "stalls":
            release.wait(30)
        yield b""

    server.respond = respond
    with host_after(
        home,
        "from berry_tui.models import retry; from berry_tui.models.http import curl; "
        "curl.SILENCE_SECONDS, retry.MAX_ATTEMPTS = 0.5, 2",
    ):
        async with window(home, workspace) as only:
            await only.do(commands.Send, "hi")
            await only.wait(lambda: only.state.failed)
            first, last = (event for event in only.events if isinstance(event, Replied) and event.shown)
            assert first.retry_in and last.retry_in is None and first.error and last.error
            server.respond = lambda body: "whole"
            await only.do(commands.Send, "again")
            await only.wait(lambda: only.replies == ["whole"])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("ending", ["interrupt", "kill"])
async def test_a_tool_call_that_is_cut_short_leaves_a_history_that_providers_take(home, workspace, api, ending):
    write_routines(workspace, {"worker": {"port": PORTS, "tools": ["process.run"]}})
    slow = Call("process_run", {"command": "touch begun; exec sleep 60"})
    with ModelServer(lambda body: slow if len(server.requests) == 1 else "fine", api) as server:
        server.configure(home, rest='[permissions]\nallow = ["process.run"]')
        async with window(home, workspace, agent="worker") as only:
            await only.do(commands.Send, "work")
            await until((workspace / "begun").exists)
            if ending == "kill":
                stop_host(home, signal.SIGKILL)
            else:
                await only.do(commands.Interrupt)
            await only.do(commands.Send, "hello")
            await only.wait(lambda: len(server.requests) > 1 and not (only.state.runs or only.state.mail))
            assert only.replies and not only.state.failed and len(only.state.unknown) == (ending == "kill")
        told = "may or may not" if ending == "kill" else "interrupted"
        assert "hello" in str(server.requests[-1]) and told in str(server.requests[-1])


async def test_a_provider_that_trickles_delays_nobody_and_can_be_interrupted(home, workspace, server):
    def trickle():
        while True:
            yield "."
            time.sleep(0.02)

    server.respond = lambda body: trickle() if body["messages"][-1]["content"] == "slow" else "quick"
    async with window(home, workspace) as slow, window(home, workspace) as quick:
        await slow.do(commands.Send, "slow")
        await slow.wait(lambda: any(stream.text for stream in slow.state.streams.values()))
        await quick.do(commands.Send, "hi")
        await quick.wait(lambda: quick.replies == ["quick"])
        await slow.do(commands.Interrupt)
        await slow.wait(lambda: not slow.state.busy)
    (reply,) = (event for event in slow.events if isinstance(event, Replied))
    assert reply.error.code == "interrupted" and set(reply.text) == {"."}
    assert await asyncio.to_thread(server.disconnected.wait, 20)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can start a process as another user.")
async def test_another_user_is_refused_even_when_the_permissions_let_them_in(home):
    visit = f"""import os, socket
os.setuid({NOBODY})
with socket.socket(socket.AF_UNIX) as visitor:
    try:
        visitor.connect("host.sock")
        visitor.sendall({framed(Hello("another version", replace=True))!r})
        print(visitor.recv(100) or "closed")
    except PermissionError:
        print("denied")
    except ConnectionError:
        print("closed")
"""

    def outcome():
        return subprocess.check_output([sys.executable, "-c", visit], cwd=home.data, text=True, timeout=30).strip()

    client = SocketClient(home)
    pid = (await client.request(commands.Status())).pid
    assert outcome() == "denied"
    home.data.chmod(0o755)
    (home.data / "host.sock").chmod(0o666)
    assert outcome() == "closed"
    assert (await client.request_once(commands.Status())).pid == pid == host_pid(home)

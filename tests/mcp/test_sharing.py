"""A server that sessions share, and that the background host keeps."""

import signal

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Noted, Requested
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import Printed
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.values import Settings
from berry_tui.tools.mcp import servers
from tests.support.harness import Berry, js
from tests.support.hosts import stop_host
from tests.support.mcp_servers import Mock, write_servers
from tests.support.processes import is_gone, until

GRANTS = ("mcp.*",)


@pytest.fixture
def mock(berry, tmp_path):
    mock = Mock(tmp_path / "mock", "stubborn")
    write_servers(berry.home.settings / "mcp.json", mock=mock.entry)
    berry.routines(use=js("return tools['mcp.mock.' + input]({ask: true})", "mcp.mock.*"))
    return mock


async def test_an_older_servers_question_never_reaches_another_session(berry, mock):
    asking = await berry.start("use", "echo", grants=GRANTS)
    await berry.answer("yes")
    assert await berry.result(asking) == "accept"

    other = Berry(berry.home, berry.workspace)
    other.host = berry.host
    await other.start("use", "hang", grants=GRANTS)
    await other.until(lambda: any(isinstance(frame, Printed) for frame in other.frames))
    assert await berry.run("use", "echo", grants=GRANTS) == "cancel"
    assert "two sessions" in berry.events(Noted)[-1].text and not other.events(Requested)
    await other.follower.close()


async def test_an_idle_server_is_stopped_but_never_in_a_call_and_starts_again(berry, mock, monkeypatch):
    monkeypatch.setattr(servers, "IDLE_SECONDS", 0)
    for _ in range(2):
        asking = await berry.start("use", "echo", grants=GRANTS)
        await berry.answer("yes")
        assert await berry.result(asking) == "accept"
        await until(lambda: all(is_gone(process) for start in mock.starts for process in start))


async def test_a_server_is_stopped_when_its_last_session_is_put_away(berry, mock, monkeypatch):
    monkeypatch.setattr(servers, "UNUSED_SECONDS", 0)
    other = Berry(berry.home, berry.workspace)
    await berry.run("use", "env", grants=GRANTS)
    other.host = berry.host
    await other.run("use", "env", grants=GRANTS)
    await berry.follower.close()
    await other.do(commands.Start, "use", "env")
    await other.until(lambda: len(other.follower.results) == 2)
    [processes] = mock.starts
    await other.follower.close()
    await until(lambda: all(map(is_gone, processes)))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
async def test_a_server_and_its_child_end_with_the_background_host(berry, mock, home, workspace, ending):
    follower = Follower(SocketClient(home), lambda frame: None)
    settings = Settings(str(workspace), paths=(str(berry.source),), grants=GRANTS)
    await follower.open(commands.Open(settings, chat=False))
    run = await follower.client.request(commands.Start(follower.state.id, "use", "env"))
    await follower.until(lambda: run in follower.results)
    await follower.close()
    [processes] = mock.starts
    assert len(processes) == 2 and not any(map(is_gone, processes))
    stop_host(home, ending)
    await until(lambda: all(map(is_gone, processes)))

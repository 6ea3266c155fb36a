"""A server has its session's environment, and serves only sessions that it could not tell apart."""

import asyncio
import json
import os
from types import SimpleNamespace

import msgspec
import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.offspring import started_by_berry
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.servers import Servers
from tests.support.mcp_servers import Mock


class Caller(SimpleNamespace):
    __hash__ = object.__hash__


async def test_like_shells_share_a_server_and_others_get_their_own(home, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "the-host")
    mock, servers = Mock(tmp_path / "mock", env={"NEEDED": "${STAGE}"}), Servers(home)
    entry = msgspec.convert(mock.entry, Entry)

    async def seen_from(**variables):
        variables["PATH"] = os.defpath
        try:
            server = servers.get(workspace, "mock", entry, variables, None)
        except Failure:
            return servers.keep_only(workspace, [])
        servers.keep_only(workspace, [server])
        return json.loads(await (await server.connected(lambda: variables)).call("env", {}, Caller()))

    try:
        first = await seen_from(STAGE="a", REGION="eu", TMUX_PANE="%1", SHLVL="1")
        assert first["REGION"] == "eu" and not first.keys() & {"TMUX_PANE", "USER"}
        assert (await seen_from(STAGE="a", REGION="us"))["REGION"] == "us"
        assert await seen_from() is None
        assert await seen_from(STAGE="a", REGION="eu", TMUX_PANE="%2", SHLVL="3") == first
        assert [started_by_berry(pid, home) for [pid] in mock.starts] == [True, True]
    finally:
        await servers.close()


async def test_a_remote_server_is_reached_through_the_sessions_proxy(home, workspace):
    asked, servers = [], Servers(home)

    async def refuse(reader, writer):
        asked.append(await reader.readline())
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        variables = {"HTTP_PROXY": f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"}
        server = servers.get(workspace, "far", Entry(url="http://far.test/mcp"), variables, None)
        with pytest.raises(Failure, match="did not start"):
            await server.connected(lambda: variables)
    await servers.close()
    assert asked[0].startswith(b"POST http://far.test/mcp")

"""A server has its session's environment, and serves only sessions that it could not tell apart."""

import json
import os
from types import SimpleNamespace

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.offspring import started_by_berry
from berry_tui.tools.mcp.entries import Entry
from berry_tui.tools.mcp.results import value_for_code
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
        client = await server.connected(lambda: variables)
        return json.loads(value_for_code(await client.call("env", {}, Caller())))

    try:
        first = await seen_from(STAGE="a", REGION="eu", TMUX_PANE="%1", SHLVL="1")
        assert first["REGION"] == "eu" and not first.keys() & {"TMUX_PANE", "USER"}
        assert (await seen_from(STAGE="a", REGION="us"))["REGION"] == "us"
        assert await seen_from() is None
        assert await seen_from(STAGE="a", REGION="eu", TMUX_PANE="%2", SHLVL="3") == first
        assert [started_by_berry(pid, home) for [pid] in mock.starts] == [True, True]
    finally:
        await servers.close()

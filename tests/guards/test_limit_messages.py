"""Far past a limit, the message still names that limit."""

import subprocess
import sys

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Send
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.tui.writing.history import ENTRIES, InputHistory
from tests.support.harness import js, run_command
from tests.support.model_server import HttpError


async def test_a_message_too_large_for_the_socket_is_never_sent(home, monkeypatch):
    monkeypatch.setattr("berry_tui.protocol.channel_client.LARGEST_MESSAGE_BYTES", 1 << 20)
    with pytest.raises(Failure, match="up to 1 MiB"):
        await SocketClient(home, may_start=False).request_once(Send("s1", "x" * (1 << 20)))


def test_a_page_that_nests_too_deeply_says_that_it_is_cut():
    line = [sys.executable, "-m", "berry_tui.tools.web.markdown", "http://localhost/"]
    done = subprocess.run(line, input="<p>top</p>" + "<div>" * 2000 + "deep", capture_output=True, encoding="utf-8")
    assert done.stdout.startswith("top") and done.stdout.endswith("is cut")


async def test_a_long_wait_that_a_server_asks_for_is_named(berry):
    berry.serve(lambda body: HttpError(429, "Slow down", {"Retry-After": 3600}))
    assert "It asks for a wait of 3,600 s" in (await berry.failure("chat")).message


def test_input_that_nests_far_too_deeply():
    assert "100 levels" in run_command("run", "chat", "--input", "[" * 50_000 + "]" * 50_000).stderr


async def test_the_deepest_nesting_is_not_blamed_on_a_setting(berry):
    berry.routines(down=js("return tools.down(1)", "down"))
    assert "Nothing raises it" in (await berry.failure("down", limits={"depth": 1000})).message


def test_history_is_cut_across_sessions(home):
    history = InputHistory(home)
    for session in "ab":
        for number in range(ENTRIES - 1):
            history.add(session, f"{session}{number}")
    seen = [""]
    while entry := history.step("b", seen[-1], -1):
        seen.append(entry)
    assert len(seen) - 1 == ENTRIES

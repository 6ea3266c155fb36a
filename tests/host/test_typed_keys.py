"""Keys that only the host can learn, typed by a person. The host is a process of its own."""

import asyncio
import os

import pytest

from berry_tui.base.masking import MASK, masked
from berry_tui.protocol import commands
from berry_tui.protocol.events import Posted
from berry_tui.protocol.wire import encode
from berry_tui.tui.writing.drafts import Draft, DraftFile
from berry_tui.tui.writing.history import InputHistory
from tests.support.harness import js, run_command, write_routines
from tests.support.mcp_servers import write_servers
from tests.support.model_server import ModelServer
from tests.support.processes import until
from tests.support.windows import window


@pytest.fixture
def key():
    """One that this process has never masked."""
    return f"sk-{os.urandom(12).hex()}"


@pytest.fixture
def server(home, tmp_path, key):
    """Its key's command counts its runs, and ends once there is a file called go."""
    (tmp_path / "key").write_text(key)
    line = f"cd {tmp_path}; echo >> runs; while [ ! -e go ]; do sleep 0.01; done; cat key"
    with ModelServer() as running:
        running.configure(home, provider=f'api_key_cmd = "{line}"')
        yield running


def files_with(home, key):
    files = (path for path in home.data.rglob("*") if path.is_file() and path.name != "mcp.json")
    return [path.name for path in files if key.encode() in path.read_bytes()]


def type_and_keep(home, session, key):
    history, draft = InputHistory(home), DraftFile(home, session)
    history.add(session, f"sent {key}")
    draft.save(Draft(f"draft {key}"))
    return history, draft


async def test_a_key_typed_while_its_command_runs_is_stored_nowhere(home, workspace, server, key, tmp_path):
    async with window(home, workspace) as only:
        history, draft = type_and_keep(home, only.state.id, key)
        sending = asyncio.gather(only.do(commands.Send, f"sent {key}"), only.do(commands.Send, "second"))
        await until((tmp_path / "runs").exists)
        await only.client.request(commands.Status())
        (tmp_path / "go").touch()
        await sending
        await only.wait(lambda: only.replies)
        assert [event.content for event in only.events if isinstance(event, Posted)] == [f"sent {MASK}", "second"]
        assert key.encode() not in encode(only.frames)
    assert files_with(home, key) == [] and (tmp_path / "runs").read_text() == "\n"
    assert history.step(only.state.id, "", -1) == f"sent {MASK}"
    draft.discard()


async def test_a_key_in_an_mcp_entry_is_masked_whatever_the_agent(home, workspace, key):
    write_servers(home.folder() / "mcp.json", unused={"command": "false", "env": {"ITS_TOKEN": key}})
    write_routines(workspace, {"echo": js("return input")})
    async with window(home, workspace, agent="echo") as only:
        assert masked(key) == MASK
        _, draft = type_and_keep(home, only.state.id, key)
        await only.do(commands.Send, f"sent {key}")
    assert files_with(home, key) == []
    draft.discard()


def test_a_single_run_waits_for_the_key_only_if_it_has_a_model(home, workspace, server, key, tmp_path):
    write_routines(workspace, {"plain": js("return 1")})
    assert run_command("run", "plain", "--path", workspace, cwd=workspace).returncode == 0
    assert not (tmp_path / "runs").exists()
    (tmp_path / "go").touch()
    assert run_command("run", "chat", f"Is {key} mine?", cwd=workspace).returncode == 0
    assert files_with(home, key) == []

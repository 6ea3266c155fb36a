"""No key reaches the disk, an export or a child."""

import asyncio
import json

import pytest

from berry_tui.base.masking import MASK
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended
from tests.scripts.workers import workers
from tests.support.harness import PORTS, calls, js, run_command
from tests.support.mcp_servers import Mock, write_servers
from tests.support.model_server import HttpError

KEY = "sk-quince-5d41402abc4b2a76b9719d91"


@pytest.fixture(autouse=True)
def key(monkeypatch, workspace):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("A_COPY", f"Bearer {KEY}")
    (workspace / "notes.txt").write_text(f"colour = red\nkey = {KEY}\n")


def files_with_key(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


async def test_a_key_is_nowhere(berry, home, workspace, tmp_path, monkeypatch):
    berry.own_workers = True
    notifier = tmp_path / "notifier"
    notifier.write_text(f'#!/bin/sh\nenv > {tmp_path}/notifier.env; echo "$@" >> {tmp_path}/notifier.env\n')
    notifier.chmod(0o700)
    monkeypatch.setenv("BERRY_NOTIFY", str(notifier))
    plain, named = Mock(tmp_path / "plain"), Mock(tmp_path / "named", env={"THEIRS": "${OPENAI_API_KEY}"})
    write_servers(home.settings / "mcp.json", plain=plain.entry, named=named.entry)
    tools = ["process.run", "files.read", "files.edit", "mcp.*", "runtime.notify", "code"]
    berry.routines(talk={"port": PORTS, "tools": tools}, code=js("return 1"))
    batch = calls(
        ("process.run", {"command": f"env > {tmp_path}/process.env; cat notes.txt"}),
        ("files.read", {"path": "notes.txt"}),
        ("mcp.plain.env", {}),
        ("mcp.named.env", {}),
        ("runtime.notify", {"title": "Done"}),
        ("code", 1),
    )
    edit = calls(("files.edit", {"path": "notes.txt", "old": "red", "new": "blue"}))
    berry.replies(talk=[batch, edit, "Done."])
    await berry.chat("talk", grants=("process.run", "mcp.*", "runtime.notify"))
    await berry.send(f"Is {KEY} my key?")
    assert MASK in (await berry.question("notes.txt")).detail
    await berry.answer("once")
    await berry.turn_end()
    assert not [event.error for event in berry.events(Ended) if event.error]
    assert berry.told("talk")[1].count(MASK) == 3
    assert (workspace / "notes.txt").read_text() == f"colour = blue\nkey = {KEY}\n"
    await berry.do(commands.Shell, f"echo {KEY}")
    assert MASK in (await berry.event(Ended, name="shell")).value

    server = berry.serve(lambda body: HttpError(400, f"{KEY} is no good here"))
    await berry.do(commands.ChooseModel, "test/mock")
    await berry.say("again")
    assert berry.state.failed and KEY not in json.dumps(server.requests)

    assert KEY in (tmp_path / "named.env").read_text()
    for child in ("process", "plain", "notifier"):
        seen = (tmp_path / f"{child}.env").read_text()
        assert "PATH" in seen and KEY not in seen
    assert workers() and KEY not in str([worker.environ() for worker in workers()])
    for words in (["trace", "--json"], ["export"], ["export", "--json"]):
        shown = (await asyncio.to_thread(run_command, *words, berry.session)).stdout
        assert f"{MASK} is no good here" in shown and KEY not in shown
    assert MASK in (home.data / "logs" / "mcp-named.log").read_text()
    assert files_with_key(home.data) == []


async def test_a_masked_key_is_not_written_back_over_the_real_one(berry, workspace):
    source = (
        "const {content} = await tools['files.read']({path: input}); await tools['files.write']({path: input, content})"
    )
    berry.routines(copy=js(source, "files.read", "files.write"))
    assert "would replace a key" in (await berry.failure("copy", "notes.txt", grants=("files.*",))).message
    assert KEY in (workspace / "notes.txt").read_text()

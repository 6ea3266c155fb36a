"""The editor's MCP servers belong to its session, and their secrets stay out of Berry's files."""

import json
import signal

import pytest
from acp import schema

from berry_tui.protocol import commands
from berry_tui.protocol.events import Delayed, Ended, Noted
from tests.support.harness import PORTS, calls, js
from tests.support.hosts import stop_host
from tests.support.mcp_servers import HttpMock, Mock, write_servers
from tests.support.model_apis import tool_names
from tests.support.model_server import Call
from tests.support.processes import is_gone

TOKEN, UNNAMED, BEARER = "tok-0123456789abcdef", "open-sesame-0123456789", "bearer-0123456789abcdef"
GRANTED = {"grants": ("mcp.*",)}


def stdio(name, mock, **variables):
    return schema.McpServerStdio(
        name=name, env=[schema.EnvVariable(name=name, value=value) for name, value in variables.items()], **mock.entry
    )


def stored(home):
    return b"".join(file.read_bytes() for file in home.data.rglob("*") if file.is_file())


def offered(model):
    return {name.split("_")[1] for name in tool_names(model.requests[-1]) if name.startswith("mcp_")}


async def test_they_work_after_a_fork_a_restart_and_a_load_and_no_secret_is_stored(editors, model, home, tmp_path):
    notes, both = Mock(tmp_path / "notes"), [Call("mcp_notes_echo"), Call("mcp_far_echo")]
    server = model(Call("mcp_notes_env"), "Seen.", "Plain.", both, "Again.", both, "Loaded.", "Gone.")
    one = await editors("--grant", "mcp.*")
    assert one.hello.agent_capabilities.mcp_capabilities.http
    with HttpMock() as far:
        headers = [
            schema.HttpHeader(name="Authorization", value=f"Bearer {BEARER}"),
            schema.HttpHeader(name="X-Door", value=UNNAMED),
        ]
        given = [
            stdio("notes", notes, NOTES_TOKEN=TOKEN, TEMPLATE="${HOME}"),
            schema.HttpMcpServer(name="far", headers=headers, **far.entry),
            schema.McpServerStdio(name="hollow", command="", args=[], env=[]),
        ]
        await one.new(given)
        await one.prompt(f"Is it {BEARER}?")
        seen, first = json.loads(notes.record.with_suffix(".env").read_text()), one.session
        assert (seen["NOTES_TOKEN"], seen["TEMPLATE"]) == (TOKEN, "${HOME}")
        assert "From the editor: the MCP server hollow is left out" in one.text()

        await one.new()
        await one.prompt("And here?")
        assert not offered(server) and not is_gone(notes.starts[0][0])

        one.session = first
        await one.prompt("/fork")
        stop_host(home, signal.SIGKILL)
        await one.prompt("Once more")
        assert [message["content"] for message in server.requests[-1]["messages"][-2:]] == ["{}", "From afar"]

        await one.load(first, given)
        await one.prompt("And now")
        assert [message["content"] for message in server.requests[-1]["messages"][-2:]] == ["{}", "From afar"]
        assert {(sent["Authorization"], sent["X-Door"]) for sent in far.headers} == {(f"Bearer {BEARER}", UNNAMED)}

        await one.load(first)
        await one.prompt("Without")
        assert "do not call them: mcp.far.echo, mcp.notes." in server.requests[-1]["messages"][-1]["content"]
        assert len(notes.starts) == 2
    everything = stored(home) + json.dumps(server.requests).encode()
    assert [secret for secret in (TOKEN, UNNAMED, BEARER) if secret.encode() in everything] == []


@pytest.fixture
def open_as_editor(berry):
    async def open_as_editor(again=False, **entries):
        opening = commands.Open(
            session=berry.session, create=True, chat=False, again=again, servers=tuple(entries.items())
        )
        await berry.follower.request(opening)

    berry.routines(talk={"port": PORTS, "tools": ["mcp.*"]})
    return open_as_editor


async def test_with_the_editor_gone_only_a_server_with_secrets_waits_for_it(berry, open_as_editor, tmp_path):
    entries = {
        "plain": Mock(tmp_path / "plain").entry,
        "keyed": Mock(tmp_path / "keyed", "--api-key", "k3y-0123456789abcdef").entry,
        "door": Mock(tmp_path / "door", env={"DOOR": "ajar-0123456789"}).entry,
    }
    berry.hosted = True
    steps = "await tools['runtime.user.request']({prompt: 'Go?'}); for (const name of input) await tools[name]({})"
    berry.routines(use=js(steps, "mcp.*", "runtime.user.request"))
    berry.replies(talk=[])
    await berry.open(agent="talk", **GRANTED)
    await open_as_editor(**entries)
    run = await berry.do(commands.Start, "use", [f"mcp.{name}.echo" for name in entries])
    await berry.question()
    session = berry.session
    await berry.crash()
    await berry.open()
    await berry.follower.request(commands.Open(session=session, again=True))
    berry.session = session
    await berry.answer("yes")
    waiting = await berry.event(Delayed)
    assert "keyed comes from an editor" in waiting.problem.message and berry.events(Ended, name="mcp.plain.echo")
    await open_as_editor(again=True, **entries)
    await berry.result(run)
    assert berry.events(Ended, name="mcp.door.echo")[0].value == "{}"
    assert b"0123456789" not in stored(berry.home)


async def test_a_terminal_keeps_them_until_a_restart_and_mcp_json_keeps_its_names(berry, open_as_editor, tmp_path):
    own, theirs = Mock(tmp_path / "own"), Mock(tmp_path / "theirs")
    write_servers(berry.home.settings / "mcp.json", notes=own.entry)
    berry.replies(talk=[calls(("mcp.notes.echo", {})), "Done."])
    await berry.chat("talk", **GRANTED)
    await open_as_editor(notes=theirs.entry, door=Mock(tmp_path / "door", env={"DOOR": "ajar"}).entry)
    await berry.say("hi")
    assert own.starts and not theirs.starts and "mcp.json has one of that name" in berry.events(Noted)[0].text
    await berry.open(berry.session, chat=True)
    await berry.say("from a terminal")
    await berry.restart()
    await berry.say("later")
    assert all("mcp.door.echo" in line["tools"] for line in berry.trace("model"))
    assert ["do not call them: mcp.door." in told for told in berry.told("talk")] == [False] * 4 + [True, False]
    assert not any("Load the session" in event.text for event in berry.events(Noted))

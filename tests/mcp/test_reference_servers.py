"""Against the protocol's own servers from npm, and a server of the newest revision made with the official SDK."""

import os
import shutil
import subprocess
import sys

import platformdirs
import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Printed
from tests.support.harness import PORTS, calls, js
from tests.support.mcp_servers import listening, write_servers

# Taken before tests get a scratch user folder: npm needs its own settings, and what it installs is kept.
CACHE, INSTALLING = platformdirs.user_cache_path("berry-tests"), dict(os.environ)
VERSION = "2026.8.31"
GRANTED = {"grants": ("mcp.*",)}
NEWEST = """
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("newest")
form = {"type": "object", "properties": {"who": {"type": "string"}}, "required": ["who"]}

@server.tool(structured_output=False)
async def greet(context: Context) -> str | types.InputRequiredResult:
    if answers := context.input_responses:
        return f"Hello, {answers['name'].content['who']}"
    asked = types.ElicitRequest(params=types.ElicitRequestFormParams(message="Whom?", requested_schema=form))
    return types.InputRequiredResult(input_requests={"name": asked})

server.run()
"""


@pytest.fixture(scope="session")
def programs():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Node.js and npm are not installed.")
    folder = CACHE / f"mcp-{VERSION}"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}-{os.getpid()}")
        packages = [f"@modelcontextprotocol/server-{name}@{VERSION}" for name in ("everything", "filesystem")]
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--fetch-retries=0", "--prefix", partial]
        done = subprocess.run([*command, *packages], capture_output=True, text=True, timeout=100, env=INSTALLING)
        if done.returncode:
            pytest.skip(f"The npm registry did not give the servers: {done.stderr[-300:]}")
        try:
            partial.rename(folder)
        except OSError:  # Another worker was first.
            shutil.rmtree(partial)
    return folder / "node_modules" / ".bin"


@pytest.fixture
def everything(request, programs, home, tmp_path):
    file, transport = home.settings / "mcp.json", getattr(request, "param", "stdio")
    if transport == "stdio":
        yield write_servers(file, all={"command": str(programs / "mcp-server-everything")})
        return
    kind, path = ("sse", "sse") if transport == "sse" else ("http", "mcp")
    with listening(programs, tmp_path, transport) as port:
        yield write_servers(file, all={"type": kind, "url": f"http://127.0.0.1:{port}/{path}"})


def calling(berry, *names):
    berry.routines(use=js("return await tools[input[0]](input[1])", *names))


@pytest.mark.parametrize("everything", ["stdio", "streamableHttp", "sse"], indirect=True)
async def test_text_structure_images_progress_and_forms(berry, everything):
    names = ("get-sum", "get-structured-content", "get-tiny-image", "trigger-long-running-operation")
    calling(berry, *(f"mcp.all.{name}" for name in (*names, "trigger-elicitation-request")))
    assert await berry.run("use", ["mcp.all.get-sum", {"a": 2, "b": 3}], **GRANTED) == "The sum of 2 and 3 is 5."
    weather = await berry.run("use", ["mcp.all.get-structured-content", {"location": "Chicago"}], **GRANTED)
    assert set(weather) == {"temperature", "conditions", "humidity"}
    image = (await berry.run("use", ["mcp.all.get-tiny-image", {}], **GRANTED))["parts"][1]
    assert image["mediaType"] == "image/png" and image["raw"].startswith("iVBOR")
    assert "expected number" in (await berry.failure("use", ["mcp.all.get-sum", {"a": "x"}], **GRANTED)).message

    await berry.run("use", ["mcp.all.trigger-long-running-operation", {"duration": 1, "steps": 2}], **GRANTED)
    assert "1 of 2" in [frame.tail for frame in berry.frames if isinstance(frame, Printed)]

    run = await berry.start("use", ["mcp.all.trigger-elicitation-request", {}])
    await berry.answer("once", "Allow use to use trigger-elicitation-request")
    form = await berry.question("Please provide")
    assert (form.asker, form.reason, form.schema["required"]) == ("the MCP server all", "question", ["name"])
    await berry.settle()
    await berry.answer({"name": "Quince"})
    assert "Name: Quince" in await berry.result(run)


async def test_a_server_on_http_that_restarts_or_is_down(berry, programs, home, tmp_path):
    calling(berry, "mcp.all.echo")
    echo, port = ["mcp.all.echo", {"message": "x"}], 0
    for _ in range(2):
        with listening(programs, tmp_path, "streamableHttp", port) as port:
            write_servers(home.settings / "mcp.json", all={"url": f"http://127.0.0.1:{port}/mcp"})
            assert await berry.run("use", echo, **GRANTED) == "Echo: x"
    assert "The MCP server all" in (await berry.failure("use", echo, **GRANTED)).message


async def test_an_address_to_visit_and_a_declined_form(berry, everything):
    calling(berry, "mcp.all.trigger-url-elicitation", "mcp.all.trigger-elicitation-request")
    visit = {"url": "http://127.0.0.1/sign-in", "message": "Sign in.", "errorPath": True}
    run = await berry.start("use", ["mcp.all.trigger-url-elicitation", visit], **GRANTED)
    await berry.answer("yes", "prerequisite")
    await berry.answer("yes", "http://127.0.0.1/sign-in")
    assert "User completed" in await berry.result(run)

    run = await berry.start("use", ["mcp.all.trigger-elicitation-request", {}], **GRANTED)
    await berry.answer(decline=True)
    assert "declined" in await berry.result(run)
    assert "declined" in await berry.run("use", ["mcp.all.trigger-elicitation-request", {}], attended=False, **GRANTED)

    run = await berry.start("use", ["mcp.all.trigger-elicitation-request", {}], **GRANTED)
    await berry.question()
    await berry.do(commands.Cancel, run)
    await berry.settle()
    assert not berry.state.requests and not berry.state.work


async def test_prompts_and_resources_are_snippets(berry, everything):
    berry.routines(talk={"port": PORTS})
    berry.replies(talk=[])
    await berry.chat("talk")
    snippets = {snippet.name: snippet for snippet in await berry.do(commands.ListSnippets)}
    assert snippets["all:args-prompt"].arguments == ("city", "state")
    for typed in ('"San Jose" New Mexico', 'state="New Mexico" San Jose'):
        assert await berry.do(commands.ExpandSnippet, "all:args-prompt", typed) == (
            "What's weather in San Jose, New Mexico?"
        )
    with pytest.raises(Failure, match="needs city"):
        await berry.do(commands.ExpandSnippet, "all:args-prompt")
    resource = await berry.do(commands.ExpandSnippet, "all:features.md", "Shorten this.")
    assert "# Everything Server" in resource and resource.endswith("\n\nShorten this.")


async def test_the_assistant_uses_the_file_server(berry, programs, home, workspace):
    (workspace / "tea.txt").write_text("oolong")
    write_servers(home.settings / "mcp.json", disk={"command": str(programs / "mcp-server-filesystem"), "args": ["."]})
    berry.replies(assistant=[calls(("mcp.disk.read_text_file", {"path": str(workspace / "tea.txt")})), "Oolong."])
    await berry.chat("assistant")
    await berry.send("Which tea?")
    assert "tea.txt" in (await berry.question("read_text_file of the MCP server disk")).detail
    await berry.answer("once")
    await berry.turn_end()
    assert "mcp.disk.list_directory" in berry.trace("model")[0]["tools"]
    assert "oolong" in berry.told("assistant")[1]


async def test_the_newest_revision_asks_by_its_result(berry, home):
    write_servers(home.settings / "mcp.json", new={"command": sys.executable, "args": ["-c", NEWEST]})
    calling(berry, "mcp.new.greet")
    run = await berry.start("use", ["mcp.new.greet", {}], **GRANTED)
    await berry.answer({"who": "Quince"}, "Whom?")
    assert await berry.result(run) == "Hello, Quince"

"""The process of a `tools.py` from one call to the next: when it stays, and when it must not."""

import asyncio
import venv

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.tools.python import calling
from tests.sandbox.test_network import FAR, far, server  # noqa: F401 - They are fixtures.
from tests.support.harness import js, run_command, write_routines
from tests.support.processes import is_gone, until
from tests.support.sandboxes import auto, bubblewrap  # noqa: F401 - They are fixtures.

TOOLS = """\
import os, pathlib, subprocess, sys, threading, time
from berry_tui.api import tool

LIFE = os.urandom(8).hex()

@tool
def evaluate(text: str):
    return eval(text)

def meet(own, other):
    pathlib.Path(own).touch()
    while not os.path.exists(other):
        time.sleep(0.01)
    return own
"""


class Tools:
    """Calls in one session."""

    def __init__(self, berry):
        self.berry = berry

    async def open(self, folder, mode, **settings):
        write_routines(folder, {"use": js("return tools.evaluate({text: input})", "evaluate")})
        (folder / "tools.py").write_text(TOOLS)
        await self.berry.open(mode=mode, paths=(str(folder),), grants=("evaluate",), **settings)

    def begin(self, text):
        return self.berry.do(commands.Start, "use", text)

    async def __call__(self, text):
        return await self.berry.result(await self.begin(text))


@pytest.fixture
def call(berry):
    return Tools(berry)


@pytest.fixture(params=["ask", "auto"])
def mode(request):
    if request.param == "auto":
        request.getfixturevalue("bubblewrap")
    return request.param


async def test_it_stays_until_its_code_changes_and_serves_one_session(call, berry, workspace, mode):
    await call.open(folder := workspace / "agents", mode)
    (folder / "helper.py").write_text("VALUE = 1")
    life = await call("os.chdir('/') or print('{\"id\": 1}') or os.system('echo more; cat') or LIFE")
    assert await call("LIFE, os.getcwd(), __import__('helper').VALUE") == [life, str(workspace), 1]
    assert await call("pathlib.Path('made').write_text('by a later call') and LIFE") == life
    (folder / "helper.py").write_text("VALUE = 22")
    assert await call("__import__('helper').VALUE") == 22
    (folder / "tools.py").write_text(f"{TOOLS}\nNEW = 3")
    life = await call("NEW and LIFE")
    session = berry.session
    await berry.open(mode=mode, paths=(str(folder),), grants=("evaluate",))
    assert await call("LIFE") != life
    await berry.stop()
    assert "+by a later call" in run_command("diff", session).stdout


async def test_a_crash_or_a_hang_concerns_only_its_own_call(call, berry, workspace, mode, monkeypatch):
    await call.open(workspace / "agents", mode)
    both = "return Promise.all(input.map((text) => tools.evaluate({text}).catch((error) => error.message)))"
    write_routines(workspace / "agents", {"both": js(both, "evaluate")})
    texts = ["meet('a', 'b') and print('last words') or os._exit(3)", "meet('b', 'a') and time.sleep(0.2) or 'fine'"]
    with monkeypatch.context() as patient:  # On a busy machine, a sandbox can be slow to tell the status.
        patient.setattr("berry_tui.tools.mcp.process.LEAVING_SECONDS", 10)
        crashed, fine = await berry.result(await berry.do(commands.Start, "both", texts))
    assert "tools.py was lost" in crashed and "last words It ended with status 3" in crashed and fine == "fine"
    run = await call.begin("meet('hangs', 'hangs') and sum(range(10**15))")
    await until((workspace / "hangs").exists)
    await berry.do(commands.Cancel, run)
    with pytest.raises(Failure):
        await berry.result(run)
    life = await call("threading.Timer(60, print).start() or LIFE")
    assert life != (life := await call("os.system('sleep 60 &') or LIFE")) != await call("LIFE")


async def test_it_stops_when_idle(call, berry, monkeypatch):
    monkeypatch.setattr(calling, "IDLE_SECONDS", 0.2)
    await call.open(berry.source, "ask")
    process = await call("os.getpid()")
    await until(lambda: is_gone(process))
    assert await call("os.getpid()") != process


@pytest.mark.usefixtures("bubblewrap")
async def test_the_next_call_has_the_sandbox_as_it_is_then(call, berry, workspace, tmp_path):
    await call.open(workspace / "agents", "auto")
    life = await call("LIFE")
    (workspace / ".mcp.json").write_text('{"mcpServers": {}}')  # The person's, between two calls.
    for text in ("KEY=first", "KEY=saved anew"):
        (workspace / "new").write_text(text)
        (workspace / "new").rename(workspace / ".env")
        with pytest.raises(Failure, match="PermissionError"):
            await call("open('.env').read()")
    assert (workspace / ".mcp.json").exists() and life != (life := await call("LIFE"))
    assert await call("os.mkdir('.berry') or LIFE") == life and not (workspace / ".berry").exists()
    (other := tmp_path / "other").mkdir()
    await berry.do(commands.AddFolder, str(other))
    assert await call(f"os.path.exists({str(other)!r})")
    await berry.do(commands.SetMode, "read-only")
    with pytest.raises(Failure, match="Read-only"):
        await call("open('written', 'w')")
    await berry.do(commands.SetMode, "ask")
    assert await call("open('.env').read()") == "KEY=saved anew"


async def test_each_call_is_asked_about_its_own_connections(call, berry, auto, far, server):  # noqa: F811
    await call.open(auto.folder / "agents", "auto")
    fetch = f"__import__('urllib.request').request.urlopen({far!r}).read() and LIFE"
    lives = []
    for answer in ("once", "session"):
        run = await call.begin(fetch)
        assert (await berry.question(FAR)).call.startswith(f"{run}.")
        await berry.answer(answer)
        lives.append(await berry.result(run))
    assert lives[0] != lives[1] == await call(fetch)
    await berry.do(commands.Revoke, commands.Grant(f"process.network:{FAR}:{server.port}", "session"))
    run = await call.begin(fetch)
    await berry.answer("no")
    with pytest.raises(Failure, match=f"No connection to {FAR}"):
        await berry.result(run)


@pytest.mark.usefixtures("bubblewrap")
async def test_a_tool_outside_the_sandbox_imports_nothing_of_the_workspace(call, berry, workspace, tmp_path):
    await asyncio.to_thread(venv.create, environment := berry.source / ".venv", symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "editable.pth").write_text(f"{workspace}\n")
    (packages / "installed.py").write_text("VALUE = 1")
    (berry.source / "linked.py").symlink_to(workspace / "project.py")
    for name in ("project", "sitecustomize"):
        (workspace / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    await call.open(berry.source, "auto")
    assert await call("sys.prefix, __import__('installed').VALUE") == [str(environment), 1]
    for name in ("project", "linked"):
        with pytest.raises(Failure, match="an agent can write there"):
            await call(f"__import__({name!r})")
    assert not (tmp_path / "ran").exists()

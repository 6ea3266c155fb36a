"""Commands in another folder, and with input or a terminal."""

import sys

import pytest

from berry_tui.base.failure import Failure
from berry_tui.tools.scope import Policy
from tests.support.harness import js
from tests.support.tool_context import Session

TOOLS = ["process.start", "process.write", "process.read", "process.stop"]


async def test_a_command_in_another_folder_is_judged_from_there(workspace, home):
    session = Session(workspace, home)
    (workspace / "sub/private").mkdir(parents=True)
    assert (await session.call("process.run", command="ls", cwd="sub"))["output"] == "private\n"
    assert (await session.access("process.run", command="ls", cwd="sub")).summary == "run this command in sub"
    assert await session.allowed(["process.run:git status"], "process.run", command="git status -s", cwd="sub")
    assert not await session.allowed(["process.run:ls"], "process.run", command="ls", cwd="..")
    assert not await session.allowed(["process.run:=rm -r a"], "process.run", command="rm -r a", cwd="sub")
    session.policy = Policy(deny=("files.read:sub/private", "process.run:rm"))
    assert not await session.allowed(["process.run:cat"], "process.run", command="cat private/x", cwd="sub")
    for cwd, message in [("sub", "denied"), ("none", "is no folder")]:
        with pytest.raises(Failure, match=message):
            await session.access("process.run", command="rm a", cwd=cwd)


@pytest.fixture
def typing(berry):
    """Starts a process, makes these writes to it, and gives the result or the error code of each."""
    source = """
        const {process} = await tools.process.start(input.start), results = [];
        for (const one of input.writes) results.push(await tools.process.write({process, ...one}).catch(e => e.code));
        return results"""
    berry.routines(typist=js(source, *TOOLS))

    async def run(start, *writes, grants=("process.*",)):
        return await berry.run("typist", {"start": start, "writes": writes}, grants=grants, attended=False)

    return run


async def test_pdb_works_in_a_terminal(typing, workspace):
    (workspace / "sub").mkdir()
    (workspace / "sub/a.py").write_text("import os\nx = 6 * 7\nbreakpoint()\nopen('/dev/tty')\nprint(os.isatty(1))\n")
    start = {"command": f"{sys.executable} a.py", "cwd": "sub", "terminal": True}
    shown, ended = await typing(start, {"text": "p x", "until": "42\n(Pdb)"}, {"text": "c", "until": "never"})
    assert shown["running"] and "p x" not in shown["output"]
    assert ended == {"running": False, "exit": 0, "output": "True\n"}


@pytest.mark.parametrize("way", ["stdin", "terminal"])
async def test_input_is_answered_and_can_be_closed(typing, way):
    writes = {"text": "é", "wait": 20}, {"text": "b\n", "close": True, "wait": 20}, {"text": "late"}
    first, last, late = await typing({"command": "cat", way: True}, *writes)
    assert (first["output"], last["output"], last["exit"], late) == ("é\n", "b\n", 0, "no_process")


async def test_a_terminal_takes_ctrl_c_and_refuses_a_line_that_it_would_cut(typing):
    writes = {"text": "a", "until": "a"}, {"text": "x" * 5000}, {"text": "\x03", "until": "never"}
    _, long, stopped = await typing({"command": "cat", "terminal": True}, *writes)
    assert (long, stopped["exit"]) == ("too_large", 130)


async def test_typing_gets_round_no_permission(typing, configure, workspace):
    shell = {"command": "sh", "stdin": True}
    assert await typing(shell, {"text": "touch a"}, grants=("process.start", "process.run")) == ["refused"]
    assert await typing(shell, {"text": "touch a"}, grants=("process.start", "process.write:=cat")) == ["refused"]
    configure('[permissions]\ndeny = ["process.run:touch"]')
    assert await typing(shell, {"text": "true\ntouch a"}) == ["denied"]
    assert await typing({"command": "sleep 60"}, {"text": "a"}) == ["no_input"]
    assert not list(workspace.iterdir())

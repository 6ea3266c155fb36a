"""A command never waits for what nobody can see, and is not blamed for time that the host lost."""

import signal
import subprocess
import sys

import pytest

from tests.support.processes import until
from tests.support.tool_context import Session

STUCK = "sleep 600;:"
CREDENTIAL = "printf 'protocol=https\\nhost=example.test\\nusername=me\\n' | git credential fill"


@pytest.fixture
def run(workspace, home):
    session = Session(workspace, home)
    session.environment |= {"HOME": str(workspace), "GIT_CONFIG_NOSYSTEM": "1", "EMAIL": "me@example.test"}

    async def run(command, **variables):
        session.environment |= variables
        return await session.call("process.run", command=command, timeout=30)

    return run


@pytest.mark.parametrize("variables", [{}, {"GIT_EDITOR": STUCK, "GIT_SEQUENCE_EDITOR": STUCK}])
@pytest.mark.git
async def test_git_goes_on_without_its_editors(run, variables):
    await run(f"""
        git init -qb main; git config user.name me
        for key in core.editor sequence.editor; do git config $key '{STUCK}'; done
        echo 0 > a; git add a; git commit -m zero; echo 1 > a; git commit -am one
        git switch -c topic HEAD~1; echo 2 > a; git commit -am two; git rebase main; git add a
    """)
    done = await run(
        "(git rebase --continue && git rebase -i HEAD~2) >/dev/null 2>&1 && git log --format=%s", **variables
    )
    assert done == {"exit": 0, "output": "two\none\nzero\n"}


async def test_any_editor_or_pager_returns(run):
    done = await run("$VISUAL a && $KUBE_EDITOR a && echo b | $PAGER", VISUAL=STUCK, KUBE_EDITOR=STUCK, PAGER=STUCK)
    assert done == {"exit": 0, "output": "b\n"}


@pytest.mark.git
async def test_a_password_is_taken_from_a_program_that_knows_it_and_never_waited_for(run, workspace, monkeypatch):
    for name, script in {"knows": "echo open-sesame", "asks": "exec sleep 600"}.items():
        (workspace / name).write_text(f"#!/bin/sh\n{script}\n")
        (workspace / name).chmod(0o755)
    assert "prompts disabled" in (await run(f"git config --global core.askPass $PWD/asks; {CREDENTIAL}"))["output"]
    assert "password=open-sesame" in (await run(CREDENTIAL, SSH_ASKPASS=f"{workspace}/knows"))["output"]
    monkeypatch.setattr("berry_tui.tools.unattended.ASKPASS_SECONDS", 0.1)
    assert "Nobody can answer" in (await run(CREDENTIAL, GIT_ASKPASS=f"{workspace}/asks"))["output"]


SUSPENDED = """
import asyncio, pathlib, sys
from berry_tui.base.home import Home
from tests.support.tool_context import Session
command = "kill -STOP $PPID; (sleep 1.2; touch over) & head -c 300000 /dev/zero; wait"
session = Session(pathlib.Path(sys.argv[1]), Home.at(sys.argv[2]))
print(asyncio.run(session.call("process.run", command=command, timeout=0.8))["exit"])
"""


async def test_a_suspended_host_does_not_time_a_command_out(workspace, home, request):
    command = [sys.executable, "-c", SUSPENDED, workspace, home.data]
    with subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE) as host:
        try:
            await until((workspace / "over").exists)
        finally:
            host.send_signal(signal.SIGCONT)
        assert host.stdout.read() == b"0\n"

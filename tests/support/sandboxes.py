"""A session in the mode `auto`, whose person has a home of their own in the test's folder."""

import os
import shutil
import subprocess
import sys
from functools import cache

import pytest

from berry_tui.protocol import commands
from berry_tui.tools.sandbox.own_folders import OwnFolders
from tests.support.harness import js

TOOLS = (
    *("files.read", "files.list", "files.search", "files.write", "files.edit", "files.move", "files.delete"),
    *("process.run", "process.start", "process.read", "process.write", "process.stop"),
)


@cache
def why_no_sandbox():
    if sys.platform != "linux":
        return "these tests know only bubblewrap"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    trial = ["bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return subprocess.run(trial, capture_output=True, text=True).stderr.strip()


@pytest.fixture
def bubblewrap():
    if why := why_no_sandbox():
        pytest.skip(why)


class Auto:
    """Makes tool calls, all in one session."""

    def __init__(self, berry, user):
        self.berry, self.user, self.folder = berry, user, berry.workspace
        berry.routines(caller=js("return tools[input.name](input.input)", *TOOLS))

    async def open(self, **settings):
        await self.berry.open(**{"mode": "auto", "attended": False, **settings})

    async def begin(self, name, **input):
        if not self.berry.follower:
            await self.open()
        return await self.berry.do(commands.Start, "caller", {"name": name, "input": input})

    async def call(self, name, **input):
        return await self.berry.result(await self.begin(name, **input))

    async def run(self, command, **input):
        return await self.call("process.run", command=command, **input)

    async def output(self, command):
        result = await self.run(command)
        assert result["exit"] == 0, result
        return result["output"].strip()

    async def start(self, command, until, **input):
        process = (await self.call("process.start", command=command, **input))["process"]
        assert until in (news := await self.call("process.read", process=process, until=until))["output"], news
        return process

    def write(self, files, folder=None):
        for name, text in files.items():
            (path := (folder or self.folder) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


@pytest.fixture
async def auto(bubblewrap, berry, tmp_path, monkeypatch):
    (user := tmp_path / "person").mkdir()
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("XDG_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:/usr/local/bin:/usr/bin:/bin")
    berry.hosted = True  # Started processes then outlast the run that started them.
    yield Auto(berry, user)
    await berry.close()
    OwnFolders.of(berry.home, str(berry.workspace.resolve())).remove()

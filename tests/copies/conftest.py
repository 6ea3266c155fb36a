import asyncio
from collections import defaultdict

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Started
from berry_tui.tools.tool import Tool
from tests.support.harness import js

TOOLS = (
    *("files.read", "files.search", "files.write", "files.edit", "files.delete"),
    *("process.run", "process.start", "process.read", "runtime.workspace.read", "web.gate"),
)
HAND = """
    const results = [];
    for (const [name, given] of input.calls) results.push(await tools[name](given).catch((error) => error.code));
    return results;"""


class Team:
    """A task in a copy that makes the calls which it is given, and a caller that returns its completion."""

    def __init__(self, berry):
        self.berry, self.folder, self.gates = berry, berry.workspace, defaultdict(asyncio.Event)

        async def wait(context, name):
            await self.gates[name].wait()

        berry.tools["web.gate"] = Tool(name="web.gate", description="Wait.", input=None, act=wait, effect="read")
        hand = {"hand": {"async": True, "name": "$.input.name", "copy": True}}
        berry.routines(top=js("await tools.hand(input); return context.receive()", hand), hand=js(HAND, *TOOLS))

    async def start(self, *calls, **settings):
        """A text stands for a command. It returns once the calls are made, and the task then waits for `finish`."""
        calls = [("process.run", {"command": call}) if isinstance(call, str) else call for call in calls]
        settings = {"mode": "accept-edits", "grants": ("process.*",), "attended": False, **settings}
        self.gates.clear()
        self.run = await self.berry.start("top", {"name": "a", "calls": [*calls, ("web.gate", "end")]}, **settings)
        await self.berry.until(lambda: self.berry.events(Started, input="end") or not self.berry.state.runs)

    async def finish(self):
        self.gates["end"].set()
        return await self.berry.result(self.run)

    async def do(self, *calls, meanwhile=None, **settings):
        await self.start(*calls, **settings)
        self.write(meanwhile or {})
        return await self.finish()

    async def outputs(self, *commands, **settings):
        results = (await self.do(*commands, **settings))["content"][:-1]
        assert all(result["exit"] == 0 for result in results), results
        return [result["output"].strip() for result in results]

    async def cancel(self):
        await self.berry.do(commands.Cancel, self.berry.events(Started, task=True)[0].call)
        return await self.berry.result(self.run)

    @property
    def copy(self):
        return type(self.folder)(self.berry.events(Ended, name="runtime.copy.make")[-1].value["folder"])

    def write(self, files, folder=None):
        """None removes a file."""
        for name, text in files.items():
            (path := (folder or self.folder) / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def tree(self, folder=None):
        """Each path with its text or a link's target, or None for a folder. `.git` is left out."""
        folder, found = folder or self.folder, {}
        for path in folder.rglob("*"):
            if ".git" not in (name := path.relative_to(folder)).parts:
                text = f"-> {path.readlink()}" if path.is_symlink() else None
                found[str(name)] = text or (None if path.is_dir() else path.read_bytes().decode("latin-1"))
        return found


@pytest.fixture
def team(berry):
    return Team(berry)

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.review import Selection
from berry_tui.tools.tracking import planning  # noqa: F401 - Loaded while a test lowers a limit, it would keep that.
from tests.support.harness import js
from tests.support.sandboxes import auto, bubblewrap  # noqa: F401 - They are fixtures.

TOOLS = ("process.run", "process.start", "process.read", "process.stop", "files.write", "files.edit", "files.read")


class Job:
    """A session in which each call is a run, and so a turn, of its own."""

    def __init__(self, berry):
        self.berry = berry

    async def open(self, session="", **settings):
        await self.berry.open(session, grants=("process.*", "files.*"), **settings)

    async def start(self, tool, **input):
        return await self.berry.do(commands.Start, "use", {"tool": tool, "input": input})

    async def use(self, tool, **input):
        run = await self.start(tool, **input)
        self.result = await self.berry.result(run)
        return int(run)

    async def sh(self, command):
        run = await self.use("process.run", command=command)
        assert self.result["exit"] == 0, self.result
        return run

    async def review(self):
        return await self.berry.do(commands.ListChanges)

    async def files(self):
        return {file.path: file for file in (await self.review()).files}

    async def diffs(self, **selection):
        return await self.berry.do(commands.ReadDiff, Selection(**selection))

    async def preview(self, **selection):
        return await self.berry.do(commands.PreviewUndo, Selection(**selection))

    async def undo(self, unsure=True, **selection):
        """What became of each file."""
        done = await self.berry.do(commands.Undo, Selection(**selection), unsure)
        return [action.line(done=True) for action in done.actions]


@pytest.fixture
async def job(berry, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 1000)
    berry.routines(use=js("return await tools[input.tool](input.input)", *TOOLS, "files.move", "files.delete"))
    await (job := Job(berry)).open()
    return job

import pytest

from berry_tui.scripts.sandbox import Sandbox
from berry_tui.scripts.script import Program


@pytest.fixture
async def sandbox():
    sandbox = Sandbox()
    yield sandbox
    await sandbox.close()


@pytest.fixture
def begin(sandbox):
    """Starts a source that begins on line 5 of job.md, and gives the script with its first advance."""

    async def begin(source, input=None, *, tools=("work",), seed="seed", now=1_800_000_000.25):
        script = sandbox.open("javascript", Program(source, "job.md", 5, tools))
        return script, await script.start(input, seed=seed, now=now)

    return begin


@pytest.fixture
def run(begin):
    async def run(source, input=None, **options):
        return (await begin(source, input, **options))[1]

    return run

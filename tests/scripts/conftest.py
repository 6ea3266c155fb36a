import pytest

from berry_tui.scripts.interpreters import Interpreters
from berry_tui.scripts.script import Program


@pytest.fixture
async def interpreters():
    interpreters = Interpreters()
    yield interpreters
    await interpreters.close()


@pytest.fixture
def begin(interpreters):
    """Starts a source that begins on line 5 of job.md, and gives the script with its first advance."""

    async def begin(source, input=None, *, tools=("work",), seed="seed", now=1_800_000_000.25):
        script = interpreters.open("javascript", Program(source, "job.md", 5, tools))
        return script, await script.start(input, seed=seed, now=now)

    return begin


@pytest.fixture
def run(begin):
    async def run(source, input=None, **options):
        return (await begin(source, input, **options))[1]

    return run

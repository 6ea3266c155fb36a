import pytest

from tests.support.harness import PORTS, calls, js


@pytest.fixture
def attempt(berry):
    """A model makes these calls, and it gives the requests that they leave open.

    Several changes go through a script, so that none waits for another.
    """
    tools = ["files.read", "files.search", "files.write", "process.run"]
    each = js("await Promise.allSettled(input.batch.map(([name, input]) => tools[name](input)))", *tools)
    berry.routines(talk={"port": PORTS, "tools": [*tools, "each"]}, each=each)

    async def begin(*batch, **settings):
        changes = [name for name, _ in batch if berry.tools[name].effect == "outside"]
        berry.replies(talk=[calls(each={"batch": batch}) if changes[1:] else calls(*batch), "Done."])
        await berry.chat("talk", **settings)
        await berry.send("go")
        await berry.settle()
        return list(berry.state.requests.values())

    return begin


@pytest.fixture
def deny(home):
    def write(rule):
        home.settings.mkdir(exist_ok=True)
        home.config_file.write_text(f"[permissions]\ndeny = ['{rule}']\n")

    return write

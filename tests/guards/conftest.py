import pytest

from tests.support.harness import PORTS, calls


@pytest.fixture
def attempt(berry):
    """A model makes these calls. It gives the requests that they leave open."""
    berry.routines(talk={"port": PORTS, "tools": ["files.read", "files.search", "files.write", "process.run"]})

    async def begin(*batch, **settings):
        berry.replies(talk=[calls(*batch), "Done."])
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

import pytest

from berry_tui.protocol.commands import Start
from tests.support.triggers import CONFIG, ECHO, GRANTS, MAKE, SECRET


@pytest.fixture(autouse=True)
def surroundings(berry, home, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    home.config_file.write_text(CONFIG)
    berry.hosted = True
    berry.routines(make=MAKE, handle=ECHO)


@pytest.fixture
def create(berry):
    """Makes a trigger in the open session, or in a new one."""

    async def create(**input):
        if not berry.follower:
            await berry.open(grants=GRANTS)
        input = input if "session" in input else {"entry": "handle", **input}
        return await berry.result(await berry.do(Start, "make", input))

    return create


@pytest.fixture
def restart(berry):
    """Crashes the host, calls `meanwhile`, and starts another."""

    async def restart(meanwhile=lambda: None):
        await berry.crash()
        meanwhile()
        await berry.open(berry.session)
        await berry.host.restore()
        await berry.host.triggers.current()

    return restart

import os

import pytest

from tests.support.harness import js

TOOLS = ("files.write", "files.edit", "files.search", "process.run", "process.start", "web.fetch", "web.search")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def configure(home):
    def write(text):
        home.config_file.parent.mkdir(parents=True, exist_ok=True)
        home.config_file.write_text(text)

    return write


@pytest.fixture
def begin(berry):
    """Starts a run that makes one call, and gives its id."""
    berry.routines(caller=js("return tools[input.name](input.input)", *TOOLS))

    async def start(name, grants=(), attended=True, **input):
        return await berry.start("caller", {"name": name, "input": input}, grants=tuple(grants), attended=attended)

    return start


@pytest.fixture
def call(berry, begin):
    """Makes one call through the runtime, with nobody to ask."""

    async def make(name, *grants, **input):
        return await berry.result(await begin(name, grants, attended=False, **input))

    return make

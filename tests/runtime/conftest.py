import asyncio
import threading
from collections import defaultdict

import pytest

from berry_tui.tools.tool import Tool
from tests.support.harness import ManualClock, berry  # noqa: F401


@pytest.fixture
def gates(berry):  # noqa: F811
    """The host tool `web.gate`, which returns its input once the gate of that name is set."""
    gates = defaultdict(asyncio.Event)

    async def wait(context, name):
        await gates[name].wait()
        return name

    berry.tools["web.gate"] = Tool(name="web.gate", description="Wait.", input=None, act=wait, effect="read")
    return gates


@pytest.fixture
def clock(berry):  # noqa: F811
    berry.clock = ManualClock()
    return berry.clock


@pytest.fixture
def release():
    """For a model server to block on."""
    event = threading.Event()
    yield event
    event.set()

import asyncio
from collections import defaultdict

import pytest

from berry_tui.tools.tool import Tool
from tests.support.harness import ManualClock


@pytest.fixture
def gates(berry):
    """The host tool `web.gate`, which returns its input once the gate of that name is set."""
    gates = defaultdict(asyncio.Event)

    async def wait(context, name):
        await gates[name].wait()
        return name

    berry.tools["web.gate"] = Tool(name="web.gate", description="Wait.", input=None, act=wait, effect="read")
    return gates


@pytest.fixture
def clock(berry):
    berry.clock = ManualClock()
    return berry.clock

import json
from contextlib import asynccontextmanager

import pytest

from berry_tui.host.local import LocalClient
from berry_tui.protocol.commands import Open
from berry_tui.protocol.values import Settings
from tests.support.harness import provide_database
from tests.support.hosts import start_host
from tests.support.terminal import Terminal
from tests.tui.resting import resting_pilot  # noqa: F401 - It is a fixture.
from tests.tui.screen import PlayedHost, open_chat

ROUTINES = {
    "lead": """---
name: lead
description: Leads the work.
model: {}
port: {input: true, output: true, limits: {bytes: 400}}
tools: [runtime.user.request, runtime.ui.publish, process.run, process.start,
  files.write, runtime.schedule.create,
  judge, {worker: {async: true}}]
---
Lead.
""",
    "worker": """---
name: worker
description: Works.
model: {}
port: {input: true}
tools: [runtime.user.request]
---
Work.
""",
    "judge": """---
name: judge
description: Accepts or rejects.
model: {select: {operation: classification}}
output: {type: string, enum: [accept, reject]}
---
Judge the draft.
""",
    "sizer": """---
name: sizer
description: Multiplies two sides.
language: javascript
input: {type: object, properties: {wide: {type: integer}, high: {type: integer}}, required: [wide, high]}
---
export default (input) => `area ${input.wide * input.high}`
""",
}


@pytest.fixture
def script(tmp_path, workspace):
    """Write the routines and these replies, and give the settings of a session on them."""

    def write(**replies):
        (tmp_path / "agents").mkdir(exist_ok=True)
        for name, source in ROUTINES.items():
            (tmp_path / "agents" / f"{name}.md").write_text(source)
        (tmp_path / "replies.json").write_text(json.dumps(replies))
        return Settings(str(workspace), "lead", (str(tmp_path / "agents"),), replies=str(tmp_path / "replies.json"))

    return write


@pytest.fixture
def berry(home, script):
    """The chat on a real host, with scripted replies by routine."""

    @asynccontextmanager
    async def start(size=(80, 24), latest=False, pick_session=False, **replies):
        provide_database(home)
        client, opening = LocalClient(home), Open(script(**replies), latest=latest)
        try:
            async with open_chat(client, opening, home, size, pick_session=pick_session) as screen:
                await screen.shows("● lead")
                yield screen
        finally:
            await client.close()

    return start


@pytest.fixture
def host():
    return PlayedHost()


@pytest.fixture
def played(home, host):
    """The chat on `host`."""
    return lambda size=(80, 24): open_chat(host, host.opening, home, size)


@pytest.fixture
def terminal(script, workspace, home):
    """The chat in a real terminal, on the background host."""

    def start(*arguments, env=None, **replies):
        settings = script(**replies)
        options = ("--path", settings.paths[0], "--replies", settings.replies)
        start_host(home)
        return Terminal("chat", "lead", "--mode", "ask", *options, *arguments, cwd=workspace, env=env)

    return start

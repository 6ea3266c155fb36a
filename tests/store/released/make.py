"""Add a fixture that this version writes: `python -m tests.store.released.make`. A released one is never remade."""

import asyncio
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from berry_tui import __version__
from berry_tui.base.home import Home
from berry_tui.protocol import commands
from tests.support.harness import PORTS, Berry, ManualClock, calls, js, task

PLACE = Path("/tmp/berry-fixture")
"""A session remembers its folder, so this one says nothing of the machine."""
BOARD = {
    "surface": "board",
    "components": [
        {"id": "root", "component": "Button", "child": "label", "action": {"event": {"name": "go"}}},
        {"id": "label", "component": "Text", "text": "Go"},
    ],
    "actions": {"go": {"call": "tick"}},
}
ASKING = """
    await tools['files.write']({path: 'note.txt', content: 'written'});
    await tools['runtime.state.write']({key: 'kept', value: 'in State'});
    const {value} = await tools['runtime.user.request']({prompt: 'Which', choices: ['a', 'b']});
    return [input, value, await tools['runtime.state.read']({key: 'kept'})];
"""


async def fill(berry):
    tools = [task("tick"), "runtime.ui.publish", "runtime.schedule.create"]
    berry.routines(
        lead={"port": PORTS, "tools": tools},
        tick=js("return 'ticked'"),
        asks=js(ASKING, "files.write", "runtime.state.write", "runtime.state.read", "runtime.user.request"),
    )
    schedule = {"entry": "tick", "cron": "0 9 1 1 *", "timezone": "UTC"}
    batch = calls(("runtime.ui.publish", BOARD), ("runtime.schedule.create", schedule))
    berry.replies(lead=["Café 東京 " * 100, batch, "Set.", calls(tick=1) | {"text": "Starting."}, "Started.", "Done."])
    await berry.chat("lead", grants=("runtime.schedule.create",))
    for message in ("Hello, pineapple", "Set it up", "Start a task"):
        await berry.say(message)
    await berry.settle()
    expected = {"chat": berry.session, "export": await berry.do(commands.Export), "events": berry.state.seq}
    await berry.start("asks", "given", grants=("files.write",))
    await berry.question()
    return expected | {"waiting": berry.session}


async def main():
    (PLACE / "work").mkdir(parents=True)
    os.environ.clear()  # A session remembers its variables too.
    os.environ |= {"HOME": str(PLACE), "PATH": os.defpath}
    berry = Berry(Home.at(PLACE / "home"), PLACE / "work")
    berry.clock = ManualClock()
    try:
        expected = await fill(berry)
        await berry.close()
        folder = Path(__file__).parent
        fixture = folder / f"{__version__}-{len(list(folder.glob('*.db'))) + 1}.db"
        with closing(sqlite3.connect(berry.home.database)) as database:
            database.execute("VACUUM INTO ?", (str(fixture),))
        fixture.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")
    finally:
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    asyncio.run(main())

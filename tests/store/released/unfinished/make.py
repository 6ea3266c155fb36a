"""Add a fixture of a host that was killed in the middle of its work. None is ever remade.

Run this file with the Python of the version to record, and with that version's checkout as PYTHONPATH.
"""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from berry_tui import __version__
from berry_tui.base.home import Home, shipped
from berry_tui.protocol import commands
from berry_tui.protocol.events import Acting, Ended
from berry_tui.protocol.values import Settings
from tests.support.harness import PORTS, Berry, ManualClock, js, task

PLACE = Path("/tmp/berry-fixture")
"""A session remembers its paths, so these say nothing of the machine."""
FOLDER = Path("/tmp")
"""The sessions' folder. Their commands run in it, so it must be there wherever the tests run."""
OCCURRENCES = 14
KEYS = 40

ASKS = """
    await tools['runtime.session.state.write']({key: 'kept', value: 'in State'});
    const {value} = await tools['runtime.user.request']({prompt: 'Which', choices: ['a', 'b']});
    return [input, value, (await tools['runtime.session.state.read']({key: 'kept'})).value];
"""
LEAD = """
    for (;;) {
      const {source, content} = await context.receive();
      if (content === 'begin') await tools.worker({});
      if (source === 'completion') return context.emit(`The worker said ${content}.`);
    }
"""
WORKER = "return (await tools['runtime.user.request']({prompt: 'What colour'})).value"
SERVES = """
    const {source, content} = await context.receive();
    if (source === 'user') await tools['process.start']({command: 'sleep 600'});
    else await context.emit(`Heard: ${content}`);
"""


async def fill(berry):
    sessions = {}
    await berry.start("asks", "given")
    await berry.question()
    sessions["question"] = berry.session
    await berry.start("runs")
    await berry.question()
    sessions["permission"] = berry.session
    await berry.stop()

    berry.hosted = True
    await berry.chat("watcher", grants=("runtime.schedule.create", "process.run"))
    await berry.say("echo gooseberry every 1s")
    for count in range(1, OCCURRENCES + 1):
        berry.clock.advance(1)
        await berry.event(Ended, count + 1, name="watcher.check")
        await berry.settle()
    sessions["watcher"] = berry.session

    await berry.chat("lead")
    for number in range(KEYS):
        await berry.send(f"huckleberry {number}", key=f"key-{number}")
    await berry.send("begin")
    await berry.question()
    await berry.settle()
    sessions["resident"] = berry.session

    await berry.chat("serves", grants=("process.start",))
    await berry.say("serve")
    await berry.until(lambda: any(event.note for event in berry.events(Acting)))
    sessions["process"] = berry.session

    exports = {}
    for name, session in sessions.items():
        await berry.follower.client.request(commands.Open(Settings(), session))
        exports[name] = json.loads(await berry.follower.client.request(commands.Export(session, "json")))
    return exports


async def main():
    PLACE.mkdir()
    berry = Berry(Home.at(PLACE / "home"), FOLDER)
    berry.source, berry.clock = PLACE / "routines", ManualClock(1_700_000_000.0)
    shutil.copytree(shipped("agents") / "watcher", berry.source / "watcher")
    berry.routines(
        asks=js(ASKS, "runtime.session.state.write", "runtime.session.state.read", "runtime.user.request"),
        runs=js("return (await tools['process.run']({command: 'echo allowed'})).output", "process.run"),
        lead=js(LEAD, task("worker"), port=PORTS),
        worker=js(WORKER, "runtime.user.request"),
        serves=js(SERVES, "process.start", port=PORTS),
    )
    try:
        exports = await fill(berry)
        await berry.crash()
        fixture = Path(__file__).with_name(f"{__version__}.db")
        with closing(sqlite3.connect(berry.home.database)) as database:
            database.execute("VACUUM INTO ?", (str(fixture),))
        fixture.with_suffix(".json").write_text(json.dumps(exports, separators=(",", ":")) + "\n")
    finally:
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    asyncio.run(main())

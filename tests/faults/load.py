"""Work for a real host, and what must be true of it afterwards whatever happened meanwhile.

Each message `do NAME` makes the agent start a task, which writes State, runs a command and publishes a surface.
A schedule counts in State, and runs a command for each number. Every command adds its line to one file.
"""

import asyncio
import os
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import psutil

from berry_tui.base.home import Home
from berry_tui.protocol import commands, events
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import list_sessions
from tests.support.harness import PORTS, js, task, write_routines
from tests.support.hosts import stop_host
from tests.support.model_server import Call, ModelServer
from tests.support.processes import is_gone
from tests.support.windows import window

SETTLE_SECONDS = 90

_EFFECT = """await tools['process.run']({command: `sleep 0.05; echo ${name} >> effects; sleep 0.1`})
    .catch((error) => { if (error.code !== 'outcome_unknown') throw error; });"""
_ROUTINES = {
    "desk": {"port": PORTS, "tools": [task("job")]},
    "job": js(
        f"""const name = input;
        await context.sleep(0.2);
        await tools['runtime.session.state.write']({{key: name, value: true}});
        {_EFFECT}
        const components = [{{id: 'root', component: 'Text', text: name}}];
        await tools['runtime.ui.publish']({{surface: 'last', components}});
        return name;""",
        "runtime.session.state.write",
        "process.run",
        "runtime.ui.publish",
    ),
    "tick": js(
        f"""const {{version}} = await tools['runtime.state.read']({{key: 'ticks'}}), name = `tick${{version}}`;
        await tools['runtime.state.write']({{key: 'ticks', value: version + 1, version}});
        {_EFFECT}""",
        "runtime.state.read",
        "runtime.state.write",
        "process.run",
    ),
    "plan": js(
        "await tools['runtime.schedule.create']({entry: 'tick', interval: input});", "runtime.schedule.create", "tick"
    ),
}


class Load:
    def __init__(self, folder):
        self.home = Home.at(folder / "home")
        self.workspace = folder / "work"
        self.server = ModelServer(self._respond)

    @contextmanager
    def running(self):
        """Sets the environment that every process of the load inherits."""
        write_routines(self.workspace, _ROUTINES)
        allow = '[permissions]\nallow = ["process.run", "runtime.schedule.*"]'
        self.server.configure(self.home, model="context = 8000", rest=allow)
        os.environ.update(BERRY_HOME=str(self.home.data), BERRY_LOCAL_SERVERS="", BERRY_NOTIFY="")
        with self.server:
            try:
                yield self
            finally:
                stop_host(self.home)

    def _respond(self, body):
        self.server.requests.clear()
        self.server.headers.clear()
        for word in ("Working ", "on ", "it."):
            time.sleep(0.02)
            yield word
        messages = body["messages"] if body.get("tools") else []
        answered = max((place for place, one in enumerate(messages) if one["role"] == "assistant"), default=0)
        for message in messages[answered + 1 :]:
            for name in re.findall(r"\bdo (\w+\d)\b", str(message["content"])):
                yield Call("job", {"input": name})

    def window(self, session, agent="desk"):
        return window(self.home, self.workspace, session, agent, create=True)

    async def plan(self, interval):
        async with self.window("planner", "chat") as planner:
            await planner.do(commands.Start, "plan", interval)
            await planner.wait(lambda: planner.state.schedules)

    async def settle(self, sessions):
        """Pause the schedule, and wait for the end of all work."""
        for session in ("planner", *sessions):
            async with self.window(session, "") as one, asyncio.timeout(SETTLE_SECONDS):
                for schedule in list(one.state.schedules):
                    await one.do(commands.ChangeSchedule, schedule, "pause")
                await one.until(lambda one=one: not (one.state.runs or one.state.mail))

    async def check(self, acknowledged):
        """With the host stopped. Returns what was counted."""
        with closing(sqlite3.connect(self.home.database)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            ((ticks,),) = database.execute("SELECT version FROM state WHERE key = 'ticks'")
        counts, posted, effects = Counter(), Counter(), Counter((self.workspace / "effects").read_text().split())
        assert max(effects.values()) == 1, f"An effect happened twice: {effects.most_common(3)}"
        database = await Database.open(self.home.database)
        try:
            for info in await list_sessions(database, folder="", limit=-1):
                journal = [event async for event in History(database, info.id).since(1)]
                posted.update(event.content for event in _of(journal, events.Posted, source="user"))
                counts.update(_check_session(info, journal, effects))
        finally:
            await database.close()
        assert not (lost := {f"do {name}" for name in acknowledged} - set(posted)), f"Lost: {lost}"
        assert max(posted.values()) == 1, f"A message was doubled: {posted.most_common(3)}"
        assert counts["occurrences"] == ticks, f"{counts['occurrences']} occurrences counted to {ticks}"
        log = (self.home.data / "logs" / "host.log").read_text()
        assert "Traceback" not in log, log
        return {"messages": len(posted), "acknowledged": len(acknowledged), "effects": len(effects), **counts}

    def leftovers(self, seen):
        """Those of the processes seen, or at work in its folders, that still run."""
        found = [process for process in seen if process.is_running()]
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.cwd().startswith(str(self.workspace.parent)):
                    found.append(process)
        return {process for process in found if not is_gone(process.pid)}


def _of(journal, kind, **fields):
    found = (event for event in journal if isinstance(event, kind))
    return [event for event in found if all(getattr(event, name) == value for name, value in fields.items())]


def _check_session(info, journal, effects):
    assert [event.seq for event in journal] == list(range(1, len(journal) + 1)), "The journal has a gap"
    posted, completions = _of(journal, events.Posted, source="user"), _of(journal, events.Ended, task=True)
    taken = Counter(event.mail for event in _of(journal, events.RunStarted | events.Read))
    assert all(taken[event.seq] == 1 for event in posted + completions), f"{info.id}: mail was not read exactly once"
    if info.agent == "desk":
        asked = sorted(name for event in posted for name in re.findall(r"\bdo (\w+\d)\b", event.content))
        assert sorted(str(event.value) for event in completions) == asked, f"{info.id}: a task was lost or doubled"
    ended = {event.call: event for event in _of(journal, events.Ended)}
    unknown = 0
    for started in _of(journal, events.Started, name="process.run"):
        name, error = re.search(r"echo (\w+)", started.input["command"])[1], ended[started.call].error
        assert error.code == "outcome_unknown" if error else name in effects, f"The effect {name} was lost: {error}"
        unknown += bool(error)
    occurrences = _of(journal, events.RunStarted, source="timer")
    assert not [ended[one.call] for one in occurrences if ended[one.call].error], "An occurrence failed"
    return {"completions": len(completions), "occurrences": len(occurrences), "unknown outcomes": unknown}

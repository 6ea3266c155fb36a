"""A real host in this process, on real SQLite, with one client. Import the `berry` fixture into a conftest.py.

    berry.routines(lead={"tools": ["add"]}, add=js("return input + 1"))
    berry.replies(lead=[calls(add=1), "two"])        # or: server = berry.serve(respond)
    assert await berry.run("lead") == "two"

A routine is its frontmatter: a generator, unless it has `classify`, `js` or `content`. `body` is its instructions.
"""

import asyncio
import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from berry_tui.base.failure import Failure
from berry_tui.host.host import Host
from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Event
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import Update
from berry_tui.protocol.values import Settings
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.trace import Tracer
from berry_tui.store.history import History
from berry_tui.store.migrating import migrate
from tests.support.fork_server import can_fork, run_forked
from tests.support.kept_workers import KeepingInterpreters
from tests.support.model_server import ModelServer
from tests.support.processes import until

PATIENCE_SECONDS = 20
PORTS = {"input": True, "output": True}


def js(statements, *tools, **frontmatter):
    """A code routine, from the statements of its function and the tools that it declares."""
    source = f"export default async function (input, tools, context) {{ {statements} }}"
    return {"js": source, **({"tools": list(tools)} if tools else {}), **frontmatter}


def task(name, **options):
    return {name: {"async": True, **options}}


def calls(*pairs, **inputs):
    """A scripted reply that calls tools: `calls(add=1)`, or `calls(("files.read", {...}), ...)`."""
    return {"calls": [{"name": name, "input": input} for name, input in (*pairs, *inputs.items())]}


def write_routines(folder, routines):
    folder.mkdir(parents=True, exist_ok=True)
    for name, routine in routines.items():
        header = {"name": name, "description": f"The {name} step.", **routine}
        body = header.pop("body", "Do the work.")
        if "js" in header:
            header["language"], body = "javascript", header.pop("js")
        elif not header.pop("content", False):
            operation = "classification" if header.pop("classify", False) else "generation"
            header["model"] = {"select": {"operation": operation}} | header.get("model", {})
            if "provider" in header["model"]:
                del header["model"]["select"]
        lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items())
        (folder / f"{name.rpartition('.')[2]}.md").write_text(f"---\n{lines}---\n{body}\n")


def command_line(*arguments):
    return [sys.executable, "-m", "berry_tui", *map(str, arguments)]


def run_command(*arguments, cwd=None, input=""):
    """The real `berry` command, as a process in the test's home."""
    if can_fork():
        return run_forked([*map(str, arguments)], cwd, input, timeout=60)
    return subprocess.run(command_line(*arguments), cwd=cwd, input=input, capture_output=True, text=True, timeout=60)


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(path := Path(folder, "empty.db"))) as connection:
            migrate(path, connection, alone=True)
        return path.read_bytes()


def provide_database(home):
    """Give a home that has no database a copy of a new one, which is much quicker than making it."""
    if not home.database.exists():
        home.folder()
        home.database.touch(0o600)
        home.database.write_bytes(_empty_database())


class ManualClock:
    """Time passes only by `advance`."""

    def __init__(self, now=1_800_000_000.0):
        self._now = now
        self._moved = asyncio.Event()
        self.awaited = []
        """Each moment that something has slept for."""

    def now(self):
        return self._now

    async def sleep_until(self, moment):
        self.awaited.append(moment)
        while self._now < moment:
            await self._moved.wait()

    def advance(self, seconds):
        self._now += seconds
        self._moved.set()
        self._moved = asyncio.Event()


class Berry:
    def __init__(self, home, workspace):
        self.home = home
        self.workspace = workspace
        self.source = workspace.parent / "routines"
        self.tools = dict(ALL_TOOLS)
        """These four take effect when a host is next opened."""
        self.clock = None
        self.hosted = False
        self.own_workers = False
        """Start script workers afresh, for a test that examines them."""
        self.host = None
        self.follower = None
        self.session = ""
        self.journal = []
        """The open session's committed events, from its first."""
        self.frames = []
        self._replies = ""
        self._servers = ExitStack()

    @property
    def state(self):
        return self.follower.state

    def routines(self, **routines):
        write_routines(self.source, routines)

    def replies(self, model=None, **script):
        """Scripted replies by routine, where a string is a text. `model` is what the script's model can do."""
        script = {name: [{"text": one} if isinstance(one, str) else one for one in script[name]] for name in script}
        path = self.workspace.parent / "replies.yaml"
        path.write_text(json.dumps(script | ({"$model": model} if model else {})))
        self._replies = str(path)

    def serve(self, respond=lambda body: "ok", **configuration):
        """A loopback model instead of scripted replies."""
        server = self._servers.enter_context(ModelServer(respond))
        server.configure(self.home, **configuration)
        return server

    async def open(self, session="", *, chat=False, attended=True, **settings):
        """Follow a session, by default a new one. `settings` are those of `Settings`."""
        if self.follower:
            await self.follower.close()
        if not self.host:
            provide_database(self.home)
            self.host = await Host.open(self.home, hosted=self.hosted, tools=self.tools, clock=self.clock)
            if not self.own_workers:
                self.host.services.interpreters = KeepingInterpreters()
        self.source.mkdir(exist_ok=True)
        given = {"folder": str(self.workspace), "paths": (str(self.source),), "replies": self._replies, **settings}
        self.follower, self.journal, self.frames = Follower(LocalClient(self.host), self._hear), [], []
        await self.follower.open(commands.Open(Settings(**given), session, chat=chat, attended=attended))
        self.session = self.state.id
        first = self.journal[0].seq if self.journal else self.state.seq + 1
        history = History(self.host.services.database, self.session)
        self.journal[:0] = [event async for event in history.since(1, "seq < ?", first)]

    def _hear(self, frame):
        self.frames.append(frame)
        if isinstance(frame, Update):
            self.journal += frame.events

    async def do(self, command, *arguments, **fields):
        """A command to the open session: `await berry.do(Cancel, "3.1")`."""
        result = await self.follower.client.request(command(self.session, *arguments, **fields))
        self.follower.catch_up()
        return result

    async def start(self, entry, input="go", **settings):
        """Start a run in a new session, and give its id."""
        await self.open(**settings)
        return await self.do(commands.Start, entry, input)

    async def result(self, run):
        """Wait for a run's value, or raise its `Failure`."""
        ended = await self.event(Ended, call=run)
        if ended.error:
            raise Failure.of(ended.error)
        return ended.value

    async def run(self, entry, input="go", **settings):
        return await self.result(await self.start(entry, input, **settings))

    async def failure(self, entry, input="go", **settings):
        with pytest.raises(Failure) as caught:
            await self.run(entry, input, **settings)
        return caught.value

    async def chat(self, agent, **settings):
        await self.open(chat=True, agent=agent, **settings)

    async def send(self, content, **fields):
        await self.do(commands.Send, content, **fields)

    async def say(self, content):
        """Send a message, and wait for the end of the turn that reads it."""
        await self.send(content)
        await self.turn_end()

    async def turn_end(self):
        await self.until(lambda: not self.state.busy and all(mail.to for mail in self.state.mail.values()))

    async def settle(self):
        """Wait until nothing more will happen without the person. A sleeping call keeps that from being so."""
        await self.until(lambda: self.follower.stalled)

    async def question(self, prompt=""):
        """Wait for an open request whose prompt holds this text."""
        return await self.until(lambda: next((one for one in self.state.requests.values() if prompt in one.prompt), 0))

    async def answer(self, value=None, prompt="", **fields):
        await self.do(commands.Answer, (await self.question(prompt)).call, value, **fields)

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self.follower.until(condition)
        except TimeoutError:
            raise AssertionError("It did not happen after:\n" + "\n".join(map(repr, self.journal[-12:]))) from None
        return condition()

    async def pass_time_until(self, condition):
        """Move a `ManualClock` from each moment that something sleeps for to the next."""
        clock = self.clock

        def ahead():
            return [moment for moment in clock.awaited if moment > clock.now()]

        def at_rest():
            return ahead() and self.host.services.database.idle and not self.state.streams

        while True:
            await until(lambda: self.follower.catch_up() or condition() or at_rest())
            if found := condition():
                return found
            clock.advance(min(ahead()) - clock.now() + 0.001)
            await asyncio.sleep(0.005)

    def events(self, kind=Event, **fields):
        found = (event for event in self.journal if isinstance(event, kind))
        return [event for event in found if all(getattr(event, name) == value for name, value in fields.items())]

    async def event(self, kind, count=1, **fields):
        """Wait for the `count`th such event."""
        await self.until(lambda: len(self.events(kind, **fields)) >= count)
        return self.events(kind, **fields)[count - 1]

    def trace(self, event="", **fields):
        """The lines of the session's trace, or those of one `event` with these fields."""
        tracer = Tracer()
        lines = [line for one in self.journal for line in tracer.apply(one) if event in ("", line["event"])]
        return [line for line in lines if all(line.get(name) == value for name, value in fields.items())]

    def told(self, routine):
        """For each of a routine's model requests, the messages that are new in it, as JSON text."""
        return [json.dumps(line["messages"], ensure_ascii=False) for line in self.trace("model", routine=routine)]

    @property
    def path(self):
        return [line["routine"] for line in self.trace("enter")]

    @property
    def said(self):
        """All that reached the session's output."""
        return [line["content"] for line in self.trace("emit")]

    async def crash(self):
        """Drop the host, so that only what is committed survives."""
        self.host.services.database.failure = Failure("storage", "The host has crashed.")
        await self.stop()

    async def stop(self):
        host, follower, self.host, self.follower = self.host, self.follower, None, None
        if host:
            await host.close()
        if follower:
            await follower.close()

    async def restart(self, **settings):
        """Crash, then open the session's chat again."""
        await self.crash()
        await self.open(self.session, chat=True, **settings)

    async def resume(self, **settings):
        """Crash, then go on with the session's run, and give its id."""
        await self.crash()
        await self.open(self.session, **settings)
        return await self.do(commands.Resume)

    async def close(self):
        await self.stop()
        self._servers.close()


@pytest.fixture
async def berry(home, workspace):
    rig = Berry(home, workspace)
    yield rig
    await rig.close()

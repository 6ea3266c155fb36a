"""kill -9, at seeded moments, of each kind of process, while all of them work."""

import asyncio
import itertools
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import psutil

from berry_tui.models.engine.weights import TINY
from berry_tui.protocol import commands
from berry_tui.protocol.values import Settings
from tests.faults.load import Load
from tests.support.hosts import host_pid, stop_host
from tests.support.processes import eventually, until
from tests.support.terminal import ENTER, Terminal

SENDERS = ("one", "two")
PATIENCE_SECONDS = 60


async def kill_under_load(folder, kills, seed, weights=None):
    """Returns the kills by victim, and what was counted afterwards. The engine is left out without `weights`."""
    random, done = Random(seed), Counter()
    kinds = ["host", "worker", "client", "host", "terminal", *["engine"] * bool(weights)]
    victims = list(itertools.islice(itertools.cycle(kinds), kills))
    random.shuffle(victims)
    with Load(folder).running() as load:
        await load.plan(1)
        with closing(_Scene(load, random)) as scene:
            await scene.begin(weights)
            for victim in victims:
                await scene.work(random.uniform(0.1, 1.5))
                await getattr(scene, f"kill_{victim}")()
                done[victim] += 1
        await load.settle([*SENDERS, "terminal", *["engine"] * bool(weights)])
        if weights:
            await scene.check_engine()
        scene.host_children()
        stop_host(load.home)
        with suppress(AssertionError):
            eventually(lambda: not load.leftovers(scene.seen), 10)
        assert not (left := load.leftovers(scene.seen)), f"Left over: {[process.cmdline() for process in left]}"
        return done, await load.check((load.workspace / "acknowledged").read_text().split())


class _Scene:
    def __init__(self, load, random):
        self.seen = set()
        self._load = load
        self._random = random
        self._senders = {}
        self._terminal = None
        self._numbers = itertools.count()

    async def begin(self, weights):
        async with self._load.window("terminal") as terminal:
            await terminal.do(commands.Rename, "Terminal")
        if weights:
            self._load.home.folder("models")
            TINY.path(self._load.home).symlink_to(weights)
            async with self._load.window("engine", "chat") as engine:
                settings = Settings(model=TINY.name)
                await engine.client.request(commands.Open(settings, "engine", create=True))
                await engine.do(commands.Rename, "Engine")
        self._start_clients()
        acknowledged = self._load.workspace / "acknowledged"
        await until(lambda: acknowledged.exists() and all(one in acknowledged.read_text() for one in SENDERS), 60)

    def close(self):
        for process in (*self._senders.values(), *([self._terminal.process] if self._terminal else [])):
            process.kill()
            process.wait()
        if self._terminal:
            self._terminal.close()

    def _start_clients(self):
        for session in SENDERS:
            if session not in self._senders or self._senders[session].poll() is not None:
                assert session not in self._senders or self._senders[session].returncode <= 0, "A client failed"
                line = [sys.executable, "-m", "tests.faults.sender", self._load.workspace, session]
                self._senders[session] = subprocess.Popen(line, cwd=Path(__file__).parents[2])
        self._terminal = self._terminal or Terminal("--resume", "terminal", cwd=self._load.workspace)

    async def work(self, seconds):
        self._start_clients()
        terminal = self._terminal
        assert terminal.process.poll() is None, f"The chat has ended by itself:\n{terminal.text}"
        if "desk" in terminal.text:
            terminal.send(f"do typed{next(self._numbers)} {ENTER}")
        with suppress(AssertionError):  # Its screen must be read, or it would wait.
            await asyncio.to_thread(terminal.wait_until, lambda: False, seconds)

    def host_children(self, word=""):
        found = []
        with suppress(psutil.Error):
            if pid := host_pid(self._load.home):
                self.seen.update(children := psutil.Process(pid).children(recursive=True))
                found = [child for child in children if word in " ".join(child.cmdline())]
        return found

    async def _working_until(self, condition):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (value := condition()):
                await self.work(0.2)
        return value

    async def _kill_child(self, word):
        """One that has ended by itself meanwhile is no kill."""
        while True:
            with suppress(psutil.NoSuchProcess):
                return self._random.choice(await self._working_until(lambda: self.host_children(word))).kill()

    async def kill_host(self):
        await self._working_until(lambda: self.host_children("scripts.serve"))
        stop_host(self._load.home, signal.SIGKILL)

    async def kill_worker(self):
        await self._kill_child("scripts.serve")

    async def kill_client(self):
        sender = self._senders[self._random.choice(SENDERS)]
        sender.kill()
        if sender.wait() != -signal.SIGKILL:
            self._start_clients()
            await self.kill_client()

    async def kill_terminal(self):
        await self._working_until(lambda: "desk" in self._terminal.text)
        self._terminal.process.kill()
        self._terminal.close()
        self._terminal = None

    async def kill_engine(self):
        async with self._load.window("engine", "") as engine:
            await engine.do(commands.Send, f"Say hello, guest {next(self._numbers)}.")
        await self._working_until(lambda: self.host_children("engine.worker"))
        await self.work(self._random.uniform(0, 1.5))
        await self._kill_child("engine.worker")

    async def check_engine(self):
        async with self._load.window("engine", "") as engine, asyncio.timeout(2 * PATIENCE_SECONDS):
            before = len(engine.replies)
            await engine.do(commands.Send, "Say goodbye.")
            await engine.until(lambda: not (engine.state.runs or engine.state.mail))
            assert len(engine.replies) > before, "The engine does not answer any more"

"""The chat under Textual's pilot, and a host that a test plays by hand for what a real one cannot do on cue."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from berry_tui.base.failure import Failure
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import AwaitRows, ListSnippets, Open, Peek, Search
from berry_tui.protocol.frames import Page, Ready, Snapshot, Update
from berry_tui.protocol.overview import Changes, Cursor, Glance
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Settings
from berry_tui.tui.app import ChatApp
from berry_tui.tui.preferences import Preferences


class Screen:
    def __init__(self, chat, pilot):
        self.chat, self.pilot = chat, pilot

    @property
    def lines(self):
        return [strip.text for strip in self.chat.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.lines)

    @property
    def draft(self):
        return self.chat.parts.composer.text

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """All at once, as a fast typist's keys arrive. A newline is enter."""
        for character in text:
            key = {"\n": "enter", "\t": "tab", " ": "space"}.get(character, character)
            self.chat.post_message(events.Key(key, character))
        await self.pilot.pause()

    async def burst(self, *keys):
        """Named keys, with no pause between them."""
        for key in keys:
            self.chat.post_message(events.Key(key, None))
        await self.pilot.pause()

    async def paste(self, text):
        self.chat.post_message(events.Paste(text))
        await self.pilot.pause()

    async def click(self, text):
        await self.shows(text)
        y, line = [(y, line) for y, line in enumerate(self.lines) if text in line][-1]
        await self.pilot.click(offset=(line.index(text), y))

    async def until(self, holds):
        began = time.monotonic()
        while not holds():
            waited = time.monotonic() - began
            assert waited < 20, self.text
            await asyncio.sleep(min(waited / 4, 0.05))
            await self.pilot.pause()

    async def shows(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def hides(self, text):
        await self.until(lambda: text not in self.text)


@asynccontextmanager
async def open_chat(client, opening, home, size=(80, 24), **options):
    chat = ChatApp(client, opening, Preferences(home), **options)
    async with chat.run_test(size=size) as pilot:
        yield Screen(chat, pilot)


class PlayedHost(Client):
    """It answers a command with `answers[its type]`: a value, a `Failure`, or a future of either."""

    def __init__(self, folder="/project"):
        super().__init__()
        self.opening = Open(Settings(folder=folder))
        self.ready = Ready("assistant", "Reads, edits and runs things, and asks when it needs you.", "qwen3", 32_000)
        self.answers, self.commands, self.seq = {ListSnippets: [], Search: []}, [], 0
        self.rows, self.glances = [], {}
        self.up = asyncio.Event()
        self.up.set()

    def sent(self, kind):
        return [command for command in self.commands if isinstance(command, kind)]

    def tell(self, *happened):
        for event in happened:
            self.seq += 1
            event.seq, event.at = self.seq, event.at or time.time()
        self.deliver(Update(list(happened)))

    async def request(self, command):
        await self.up.wait()
        self.commands.append(command)
        if isinstance(command, AwaitRows):
            if command.cursor:
                await asyncio.Future()
            return Changes(self.rows[: command.first or None], Cursor(total=len(self.rows)), whole=True)
        if isinstance(command, Peek):
            return self.glances.get(command.session, Glance(SessionState(command.session), Page()))
        answer = self.answers.get(type(command))
        if isinstance(answer, asyncio.Future):
            answer = await answer
        if isinstance(answer, Failure):
            raise answer
        if isinstance(command, Open):
            answer = command.session or "played"
            self.deliver(Snapshot(SessionState(answer, settings=command.settings), Page()))
            self.deliver(self.ready)
        return answer

    async def close(self):
        pass


def call(name, input):
    return {"calls": [{"name": name, "input": input}]}


def asks(prompt, **more):
    return call("runtime.user.request", {"prompt": prompt, **more})


SLOW = {"text": "Too late.", "delay": 600}

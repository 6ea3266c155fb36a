"""The three front ends behind one pair of hands, each on a real host in this process."""

import asyncio
import re

import pytest

from berry_tui.acp.asking import EditorLink
from berry_tui.acp.session import EditorSession
from berry_tui.base.failure import Failure
from berry_tui.host.host import Host
from berry_tui.host.local import LocalClient
from berry_tui.plain.lines import Lines
from berry_tui.plain.printer import Printer
from berry_tui.protocol.commands import Open
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.narration import turn_is_over
from tests.support.harness import PATIENCE_SECONDS, provide_database
from tests.tui.screen import open_chat


class Person:
    """`text` is what can be read since the last line was entered."""

    async def until(self, holds):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not holds():
                    await self.pause()
        except TimeoutError:
            raise AssertionError(f"It did not happen. There is:\n{self.text}") from None

    async def pause(self):
        await asyncio.sleep(0.005)

    @property
    def state(self):
        return self.follower.state

    async def enter(self, line, *shown):
        await self.type(line)
        await self.until(lambda: all(text in self.text for text in shown))

    async def talk(self, line, reply):
        await self.enter(line, reply)
        await self.until(lambda: turn_is_over(self.state))

    async def choose(self, label, *shown):
        await self.until(lambda: label in self.text)
        await self.enter(re.search(rf"(?m)^(\d+)\. .*{re.escape(label)}", self.text)[1], *shown)


class AtTheScreen(Person):
    def __init__(self, screen):
        self.screen, self.follower = screen, screen.chat.session

    @property
    def text(self):
        return self.screen.text

    @property
    def draft(self):
        return self.screen.draft

    async def pause(self):
        await self.screen.pilot.pause()

    async def type(self, line):
        parts = self.screen.chat.parts
        parts.close_overview()
        parts.sheets.close()
        parts.body.close_reader()
        parts.composer.put("")
        await self.screen.paste(f"{line} " if line.startswith("/") else line)
        await self.screen.type("\n")

    async def choose(self, label, *shown):
        await self.screen.shows(label)
        await self.screen.type(label)
        await self.screen.until(lambda: re.search(f"❯ .*{re.escape(label)}", self.text))
        await self.screen.type("\n")
        await self.screen.shows(*shown)


class InLineMode(Person):
    def __init__(self, client):
        self._said = []
        self.follower = Follower(client, Printer(self._said.append, self._said.append, history=True).frame)
        self._lines = Lines(self.follower, self._said.append, typed=True)

    @property
    def text(self):
        return "\n".join(self._said)

    @property
    def draft(self):
        return self._lines.next_draft

    async def type(self, line):
        self._said.clear()
        try:
            await self._lines.handle(line, None)
        except Failure as failure:
            self._said.append(failure.message)


class InAnEditor(Person):
    def __init__(self, client):
        self.text = ""
        self.session = EditorSession(EditorLink(self, has_forms=False), client)
        self.follower = self.session._follower

    @property
    def draft(self):
        return self.text.rpartition("as you want it:\n\n```\n")[2].partition("\n```")[0]

    async def session_update(self, _, update):
        if update.session_update == "agent_message_chunk":
            self.text += re.sub(r"\\(.)", r"\1", update.content.text)

    async def request_permission(self, **_):
        await asyncio.Future()

    async def type(self, line):
        self.text = ""
        assert await self.session.prompt(line) == "end_turn"


@pytest.fixture(params=["screen", "lines", "editor"])
async def person(request, home, settings):
    """Someone in a new session that has the `settings` of the test's module."""
    provide_database(home)
    host, opening = await Host.open(home, hosted=True), Open(settings)
    client = LocalClient(host)
    if request.param == "screen":
        # A fixture's two halves run in two tasks, and Textual's pilot must end in the one where it began.
        opened, done = asyncio.get_running_loop().create_future(), asyncio.Event()

        async def keep_open():
            async with open_chat(client, opening, home, (200, 40)) as screen:
                opened.set_result(AtTheScreen(screen))
                await done.wait()

        keeping = asyncio.create_task(keep_open())
        one = await opened
    elif request.param == "lines":
        await (one := InLineMode(client)).follower.open(opening)
    else:
        await (one := InAnEditor(client)).session.open(opening)
        one.session.start()
    one.kind = request.param
    await one.until(lambda: one.follower.ready)
    yield one
    if request.param == "screen":
        done.set()
        await keeping
    await (one.session.close() if request.param == "editor" else one.follower.close())
    await host.close()

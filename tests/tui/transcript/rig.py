"""A transcript in a bare app, and events to put in it."""

import asyncio
from contextlib import asynccontextmanager

from textual.app import App

from berry_tui.protocol import events
from berry_tui.protocol.frames import Page
from berry_tui.tui.transcript.view import Transcript


class Bare(App):
    def __init__(self, **options):
        super().__init__(**options)
        self.transcript = Transcript(paged=True)
        self.wanted, self.opened, self.found = [], [], 0

    def compose(self):
        yield self.transcript

    def on_transcript_older_wanted(self, message):
        self.wanted.append(message.before)

    def on_transcript_found(self):
        self.found += 1

    def open_url(self, url, *, new_tab=True):
        self.opened.append(url)


@asynccontextmanager
async def showing(*recorded, size=(60, 20), more=False, **options):
    app = Bare(**options)
    async with app.run_test(size=size) as pilot:
        app.transcript.load(Page(list(recorded), more), {})
        await pilot.pause()
        yield app.transcript, pilot


def strips(transcript):
    return transcript.render_lines(transcript.size.region)


def lines(transcript):
    return [strip.text.rstrip() for strip in strips(transcript)]


def screen(transcript):
    return "\n".join(lines(transcript)).rstrip()


def cell_of(transcript, text):
    return next((line.index(text), y) for y, line in enumerate(lines(transcript)) if text in line)


def style_of(transcript, text):
    x, y = cell_of(transcript, text)
    return next(iter(strips(transcript)[y].crop(x, x + 1))).style


async def until(pilot, condition):
    async with asyncio.timeout(30):
        while not condition():
            await pilot.pause()


def said(text, seq=0):
    return events.Read("1.0", "user", text, shown=True, seq=seq)


def asked(call="1.1"):
    return events.Asked(call, "helper", "model", shown=True)


def replied(text, call="1.1", **fields):
    return events.Replied(call, "helper", "model", text, shown=True, **fields)


def started(name, value, call="1.2", **fields):
    return events.Started(call, name, input=value, shown=True, **fields)


def ended(name, value=None, call="1.2", **fields):
    return events.Ended(call, name, value, seconds=0.004, shown=True, **fields)

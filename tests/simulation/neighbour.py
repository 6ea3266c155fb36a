"""A second resident, and the kind of step that writes to it."""

import asyncio

from msgspec.structs import replace

from berry_tui.protocol.commands import StartResident
from berry_tui.protocol.events import Posted, Read, RunStarted
from tests.support.harness import PORTS, js

NEIGHBOUR = "neighbour"
SENT = ["first", "second", "third"]


def messaged(plan, name):
    send = f"await tools['runtime.session.send']({{to: '{NEIGHBOUR}', content}})"
    plan.routines[name] = js(f"for (const content of {SENT}) {send}; return 'sent';", "runtime.session.send")
    plan.routines[NEIGHBOUR] = js("await context.emit((await context.receive()).content)", port=PORTS)


async def start(window, world, settings):
    if not world.journal(NEIGHBOUR):
        await window.request(StartResident(NEIGHBOUR, replace(settings, agent=NEIGHBOUR)))


async def check(host, world):
    """Wait until it has dealt with its mail. It must have had each message once, in order, with its sender."""
    while NEIGHBOUR in host._owned.sessions:
        await asyncio.sleep(0)
    journal = world.journal(NEIGHBOUR)
    posted = [event for event in journal if isinstance(event, Posted)]
    assert [event.content for event in posted] == SENT, f"A message to a resident was lost or repeated: {posted}"
    read = [event.content for event in journal if isinstance(event, Read) and event.origin]
    assert read == SENT == [one.input for one in journal if isinstance(one, RunStarted)], f"It read {read}"

"""A `context.receive()` in a race with a timeout."""

import pytest

from berry_tui.protocol.events import Ended, Read, Started
from tests.support.harness import PORTS, js

LOOP = """await context.receive();
    let kept;
    for (let round = 0; ; round++) {
        const message = await Promise.RACE([ENTRY, context.sleep(round < 2 ? 0 : 999)]);
        if (message) kept = null, await context.emit(message.content);
        if (round === 1) await tools['web.gate']('held');
    }"""


def loop(entry="context.receive()", race="race"):
    return js(LOOP.replace("ENTRY", entry).replace("RACE", race), "web.gate", port=PORTS)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "routine",
    [
        loop(),
        loop(race="any"),
        loop("context.receive().then((one) => ({content: one.content})).catch(() => null)"),
        loop("kept ??= context.receive()"),
    ],
)
async def test_each_message_arrives_once_after_lost_races(berry, gates, routine, restart):
    berry.routines(desk=routine)
    await berry.chat("desk")
    await berry.send("start")
    await berry.event(Started, name="web.gate")
    await berry.send("one")
    assert len(berry.events(Read)) == 1
    gates["held"].set()
    await berry.until(lambda: berry.said)
    for text in ("two", "three"):
        if restart:
            await berry.restart()
        await berry.say(text)
    assert berry.said == ["one", "two", "three"]


@pytest.mark.parametrize(
    "statements",
    [
        "const kept = context.receive(); await Promise.race([kept, context.sleep(0)]); return await kept",
        "const kept = context.receive(), other = kept.then((one) => one);"
        "await Promise.race([kept, context.sleep(0)]); return other",
        "await Promise.race([context.receive(), context.sleep(0)]); await Promise.race([context.receive(), 1]);"
        "return context.receive()",
    ],
)
async def test_a_receive_that_is_still_waited_for_gets_the_message(berry, statements):
    body = f"await context.receive(); await context.emit((await (async () => {{{statements}}})()).content)"
    berry.routines(desk=js(body, port=PORTS))
    await berry.chat("desk")
    await berry.send("start")
    await berry.event(Ended, name="context.sleep")
    await berry.say("one")
    assert berry.said == ["one"]


async def test_the_first_message_outlasts_a_race_that_was_lost_at_once(berry):
    body = "await Promise.race([context.receive(), 1]); await context.sleep(0);"
    berry.routines(desk=js(body + "await context.emit((await context.receive()).content)", port=PORTS))
    await berry.chat("desk")
    await berry.say("start")
    assert berry.said == ["start"]


async def test_a_call_that_began_in_the_first_edition_replays_as_it_ran(berry, gates, monkeypatch):
    berry.routines(desk=loop())
    gates["held"].set()
    with monkeypatch.context() as released:
        released.setattr("berry_tui.runtime.steps.call.EDITION", 0)
        await berry.chat("desk")
        await berry.send("start")
        await berry.event(Ended, name="web.gate")
        for text in ("to the first loser", "to the second", "one"):
            await berry.send(text)
        await berry.until(lambda: berry.said)
    await berry.restart()
    await berry.say("two")
    assert berry.said == ["one", "two"]

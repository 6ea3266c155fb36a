"""A session may be larger than anything that a socket holds. The limits are lowered here, so that it need not be."""

import json

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.frames import Link, Snapshot
from tests.support.harness import js, write_routines
from tests.support.hosts import host_after
from tests.support.windows import window

LOWERED = """
from berry_tui.host import connection, reading_commands
connection.UNSENT_BYTES = connection.LARGEST_MESSAGE_BYTES = reading_commands.LARGEST_EXPORT_BYTES = 1 << 20
"""


async def test_a_snapshot_past_the_limits_opens_and_a_large_export_names_the_command(home, workspace, monkeypatch):
    monkeypatch.setattr("berry_tui.protocol.wire.LARGEST_MESSAGE_BYTES", 1 << 20)
    write_routines(
        workspace, {"stuck": js("await tools['runtime.user.request']({prompt: 'x'})", "runtime.user.request")}
    )
    with host_after(home, LOWERED):
        async with window(home, workspace, agent="stuck") as first:
            for number in range(7):
                await first.do(commands.Send, f"{number}" * 500_000)
        async with window(home, workspace, first.state.id, agent="") as second:
            assert [mail.content for mail in second.state.mail.values()] == [f"{n}" * 500_000 for n in range(1, 7)]
            with pytest.raises(Failure, match=f"berry export {first.state.id} --json"):
                await second.do(commands.Export, "json")
            assert Link() not in second.frames


async def test_large_values_come_whole_in_short_pages_and_need_no_checkpoint(berry, monkeypatch):
    monkeypatch.setattr("berry_tui.store.history.PAGE_BYTES", 150_000)
    monkeypatch.setattr("berry_tui.store.journal.LARGEST_CHECKPOINT_BYTES", 0)
    berry.routines(sink=js("return 'ok'"))
    await berry.chat("sink")
    for message in (messages := [letter * 100_000 for letter in "abcde"]):
        await berry.say(message)
    shown, state = berry.events(shown=True), berry.state
    await berry.stop()
    await berry.open(berry.session)
    assert berry.state == state and not await berry.host.services.database.read("SELECT * FROM checkpoints")
    pages = [next(frame.page for frame in berry.frames if isinstance(frame, Snapshot))]
    while pages[0].more:
        pages.insert(0, await berry.do(commands.Older, pages[0].events[0].seq))
    assert len(pages) == 3 and [event for page in pages for event in page.events] == shown
    exported = json.loads(await berry.do(commands.Export, "json"))["events"]
    assert [event["content"] for event in exported if event["kind"] == "posted"] == messages
    assert [len(run.input) for run in await berry.do(commands.ListRuns)] == [200] * 5


async def test_a_name_that_is_too_long_is_refused_with_the_limit(berry):
    await berry.open()
    with pytest.raises(Failure, match="The session is longer than 4,096 characters"):
        await berry.follower.client.request(commands.Send("s" * 4097, "hello"))

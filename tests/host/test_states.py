import asyncio
import json
import random
import shutil
import time
from pathlib import Path

import pytest

from berry_tui.host.local import LocalClient
from berry_tui.protocol import commands, events
from berry_tui.protocol.frames import Recap
from berry_tui.protocol.gist import closing_question
from berry_tui.protocol.standing import standing_of
from berry_tui.store.history import History
from tests.support.harness import PORTS, ManualClock, calls, js, run_command, task
from tests.support.model_server import Call, HttpError

A_QUARTER = "price = {input = 25000, output = 0}"
SLOW = {"text": "Too late.", "delay": 600}


@pytest.fixture
def rig(berry):
    berry.hosted = True
    berry.routines(lead={"port": PORTS, "tools": ["runtime.user.request", "files.write", task("nap")]})
    berry.routines(nap=js("await context.sleep(3600)"))
    return berry


async def row(rig, session="", holds=lambda info: True):
    """The session's row, once it is as wanted."""
    client, cursor, known = LocalClient(rig.host), None, {}
    async with asyncio.timeout(20):
        while not ((info := known.get(session or rig.session)) and holds(info)):
            changes = await client.request(commands.AwaitRows(cursor))
            cursor, known = changes.cursor, known | {one.id: one for one in changes.rows}
    await client.close()
    return info


async def cli(*arguments):
    done = await asyncio.to_thread(run_command, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("I found two. Which one do you want?", "Which one do you want?"),
        ("**Shall I push?**\n", "Shall I push?"),
        ("Which?\n\n1. The old one.\n2. The new one.", "Which?"),
        ("Delete it? (y/n)", "Delete it?"),
        ("Keep the API? Let me know and I will go on.", "Keep the API?"),
        ("要删除吗？", "要删除吗？"),
        ("Why did it fail? The clock was wrong. It is fixed.", ""),
        ("Use this:\n```sql\nSELECT ?\n```", ""),
        ("The pattern is `colou?`", ""),
        ("See https://example.com/a?b=1", ""),
        ('It printed "Continue?"', ""),
    ],
)
def test_a_question_in_prose_is_told_from_other_question_marks(text, question):
    assert closing_question(text) == question


async def test_each_state_reads_the_same_everywhere_and_the_most_urgent_come_first(rig):
    scenes = [
        ("done", "All set.", ["All set."]),
        ("waiting", "Sleeping", [calls(nap=1), "Later."]),
        ("working", "Thinking", [SLOW]),
        ("failed", "lead", []),
        ("needs_you", "Tea or jam?", ["Both are there. Tea or jam?"]),
        ("needs_you", "Colour?", [calls(("runtime.user.request", {"prompt": "Colour?"}))]),
    ]
    rig.replies(lead=[])
    expected = []
    for number, (state, doing, replies) in enumerate(scenes):
        script = rig.workspace.parent / f"{number}.json"
        script.write_text(json.dumps({"lead": [{"text": one} if isinstance(one, str) else one for one in replies]}))
        await rig.chat("lead", replies=str(script))
        await rig.send("go")
        await rig.until(lambda: rig.state.gist.news or rig.state.streams)
        await row(rig, holds=lambda info, s=state, d=doing: info.state == s and d in info.doing)
        await rig.until(lambda state=state: standing_of(rig.state).state == state)
        expected.insert(0, (rig.session, state))
    found = await cli("status", "--json")
    assert [(one["id"], one["state"]) for one in found] == expected
    assert found[4]["next"] == pytest.approx(time.time() + 3600, abs=300)
    assert {(one["id"], one["state"]) for one in await cli("sessions", "--json")} == set(expected)
    assert "needs you" in (text := await cli("status")) and "Tea or jam?" in text

    await rig.crash()
    dead = {one["id"]: one["state"] for one in await cli("status", "--json")}
    assert [dead[session] for session, _ in expected] == [state.replace("working", "failed") for _, state in expected]


async def test_a_failure_is_marked_in_the_runs_and_ends_with_the_next_turn_or_a_halt(rig):
    rig.routines(lead=js("if (input == 'bad') throw new Error('No disk'); return 'Fine.'"))
    await rig.chat("lead")
    await rig.say("bad")
    assert "No disk" in (await row(rig, holds=lambda info: info.state == "failed")).doing
    await rig.say("good")
    assert (await row(rig)).state == "done"
    assert [bool(run.error) for run in await rig.do(commands.ListRuns)] == [False, True]
    await rig.say("bad")
    await rig.do(commands.Halt)
    assert (await row(rig)).state == "done"


@pytest.mark.parametrize("source", [None, "---\nname: [\n---\n"])
async def test_a_message_for_an_agent_that_is_gone_or_broken_has_failed(rig, source):
    rig.clock = ManualClock()
    create = "await tools.runtime.schedule.create({session: 'current', interval: 60, input: 'again'})"
    rig.routines(lead=js(create, "runtime.schedule.create", port=PORTS))
    await rig.chat("lead", grants=("runtime.schedule.create",))
    await rig.say("hi")
    file = rig.source / "lead.md"
    file.write_text(source) if source else file.unlink()
    await rig.pass_time_until(lambda: "" in rig.state.delays)
    assert "lead" in (await row(rig, holds=lambda info: info.state == "failed")).doing


async def test_the_persons_own_stop_is_no_failure(rig):
    rig.replies(lead=[SLOW, SLOW])
    await rig.chat("lead")
    for count, stop in enumerate((commands.Interrupt, commands.Halt), 1):
        await rig.send("go")
        await rig.event(events.Asked, count)
        await rig.do(stop)
        await rig.turn_end()
        assert (await row(rig)).state == "done"


async def test_a_schedule_waits_fails_is_halted_and_is_revived(rig):
    rig.clock = ManualClock()
    create = "await tools.runtime.schedule.create({entry: 'check', interval: 60, input: 1}); return 'On.'"
    rig.routines(lead=js(create, "runtime.schedule.create", "check"), check=js("throw new Error('No route')"))
    await rig.chat("lead", grants=("runtime.schedule.create",))
    await rig.say("go")
    info = await row(rig)
    assert (info.state, info.next) == ("waiting", rig.clock.now() + 60), info
    await rig.pass_time_until(lambda: any(one.status == "failed" for one in rig.state.schedules.values()))
    assert (await row(rig)).state == "failed"
    await rig.do(commands.Halt)
    assert (await row(rig)).state == "done"
    await rig.do(commands.Revive)
    assert (await row(rig)).state == "waiting"


async def test_what_happened_unseen_is_unread_until_the_session_is_opened_with_a_recap(rig):
    rig.clock = ManualClock()  # So that no midnight splits the cost.
    replies = iter(["Hello.", Call("files_write", {"path": "a.txt", "content": "one\n"}), "Written."])
    rig.serve(lambda body: next(replies, HttpError(400)), model=A_QUARTER)
    await rig.chat("lead", mode="accept-edits")
    await rig.say("hi")
    assert not (await row(rig)).unread
    session, left = rig.session, rig.state.seq
    await rig.open()
    await rig.follower.request(commands.Send(session, "write"))
    assert (await row(rig, session, lambda info: info.doing == "Written." and not info.runs)).unread
    await rig.follower.request(commands.Send(session, "one too many"))
    assert (await row(rig, session, lambda info: info.state == "failed" and not info.runs)).cost_today == 0.75
    await rig.follower.request(commands.Peek(session))
    await rig.crash()

    await rig.open(session, chat=True)
    (recap,) = (frame for frame in rig.frames if isinstance(frame, Recap))
    assert (recap.after, recap.runs, recap.failures, recap.cost, recap.files) == (left, 2, 1, 0.5, ["a.txt"])
    assert not (await row(rig)).unread
    await rig.open(session, chat=True)
    assert not [frame for frame in rig.frames if isinstance(frame, Recap)]


async def test_a_window_without_the_focus_reads_nothing(rig):
    rig.replies(lead=["Hello."])
    await rig.chat("lead")
    await rig.follower.request(commands.Focus(False))
    await rig.say("hi")
    assert (await row(rig)).unread
    await rig.follower.request(commands.Focus(True))
    assert not (await row(rig)).unread


async def test_spending_is_counted_once_and_outlasts_its_session(rig):
    rig.serve(model=A_QUARTER)
    await rig.chat("lead")
    await rig.say("hi")
    await rig.do(commands.Fork)
    await rig.do(commands.Delete)
    (spent,) = await cli("usage", "--json")
    assert (spent["agent"], spent["cost"]) == ("lead", 0.25)
    assert "█" in (text := await cli("usage")) and "$0.25" in text


@pytest.mark.parametrize("seed", range(3))
async def test_the_stored_row_is_the_fold_of_the_journal(rig, seed):
    dice = random.Random(seed)
    ask = calls(("runtime.user.request", {"prompt": "Colour?"}))
    rig.replies(lead=[dice.choice(["Done.", "More?", ask, calls(nap=1), SLOW]) for _ in range(6)])
    await rig.chat("lead")
    await rig.send("go")
    for _ in range(10):
        await rig.do(*dice.choice([(commands.Send, "go"), (commands.Interrupt,), (commands.Halt,)]))
        while True:
            before = await History(rig.host.services.database, rig.session).state()
            info = await row(rig)
            if (await History(rig.host.services.database, rig.session).state()).seq == before.seq:
                break
        assert (info.state, info.doing) == standing_of(before)[:2]


@pytest.mark.parametrize("stored", ["0.1.0-1.db", "unfinished/0.1.0.db"])
async def test_a_released_database_gets_its_states(home, berry, stored):
    home.folder()
    shutil.copy(Path(__file__).parents[1] / "store/released" / stored, home.database)
    found = await cli("status", "--json")
    await berry.open()
    assert found and not any(one["unread"] for one in found)
    for one in found:
        standing = standing_of(await History(berry.host.services.database, one["id"]).state())
        assert one["state"] == ("failed" if one["interrupted"] else standing.state)
        assert one["state"] != "working"
    assert any(one["doing"] for one in found)

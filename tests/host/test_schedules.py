"""Schedules, on a clock that the test moves."""

import asyncio
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, RunStarted, Scheduled
from berry_tui.protocol.values import Schedule
from berry_tui.runtime.side.timing import following, iso
from tests.support.harness import PORTS, ManualClock, js, run_command
from tests.support.processes import until

TOOLS = [f"runtime.schedule.{name}" for name in ("create", "list", "pause", "resume", "delete", "next")]
YEAR = 365 * 86400
TICK = js("await context.emit(new Date().toISOString())", port={"output": True})


def moment(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture(autouse=True)
def clock(berry):
    berry.clock = ManualClock(moment("2027-03-01T12:00:00Z"))
    berry.routines(tick=TICK, do=js("return tools['runtime.schedule.' + input.what](input.with)", *TOOLS, "tick"))
    return berry.clock


async def do(berry, what, given, *, new_session=False):
    if new_session or not berry.follower:
        await berry.open(grants=("runtime.schedule.*",), attended=False)
    return await berry.result(await berry.do(commands.Start, "do", {"what": what, "with": given}))


def occurrences(berry):
    return berry.events(RunStarted, source="timer")


async def tick(berry, seconds, count):
    """Let time pass, and wait until that many occurrences have been and gone."""
    berry.clock.advance(seconds)
    await berry.until(lambda: len(occurrences(berry)) >= count and not berry.state.runs)
    assert len(occurrences(berry)) == count


async def test_an_interval_fires_fresh_runs_in_its_home_session(berry):
    made = await do(berry, "create", {"entry": "tick", "interval": 60})
    assert (made["version"], made["next"]) == (1, "2027-03-01T12:01:00.000Z")
    await tick(berry, 60, 1)
    await tick(berry, 60, 2)
    assert berry.said == ["2027-03-01T12:01:00.000Z", "2027-03-01T12:02:00.000Z"]
    assert not berry.state.busy


async def test_one_occurrence_is_gone_afterwards_and_silence_shows_nothing(berry):
    berry.routines(tick=js("return 'a result that nobody asked to see'"))
    await do(berry, "create", {"entry": "tick", "after": 5})
    last = berry.state.seq
    await tick(berry, 5, 1)
    assert berry.state.schedules == {}
    assert not [event for event in berry.journal if event.seq > last and event.shown]


async def test_starts_missed_while_suspended_or_off_fire_once(berry):
    await do(berry, "create", {"entry": "tick", "interval": 60})
    await tick(berry, 3630, 1)
    await berry.crash()
    berry.clock.advance(86400)
    await berry.open(berry.session)
    await tick(berry, 0, 2)
    assert [iso(one.next) for one in berry.state.schedules.values()] == ["2027-03-02T13:01:00.000Z"]


async def set_clock(berry, seconds):
    """Move the clock, and give the next start once the scheduler has looked at it."""
    berry.clock.advance(seconds)
    await berry.follower.client.request(commands.Wake())
    await until(lambda: not berry.host._scheduler._changed.is_set() and berry.host.services.database.idle)
    berry.follower.catch_up()
    return next(iter(berry.state.schedules.values())).next - berry.clock.now()


@pytest.mark.parametrize("host_was_off", [False, True])
@pytest.mark.parametrize(
    ("timing", "wait"), [({"interval": 3600}, 7200), ({"after": 3600}, 3600), ({"cron": "0 * * * *"}, 7200)]
)
async def test_a_clock_that_was_a_year_ahead_does_not_stop_it(berry, timing, wait, host_was_off):
    berry.clock.advance(YEAR)
    await do(berry, "create", {"entry": "tick", **timing})
    if host_was_off:
        await berry.stop()
    berry.clock.advance(-YEAR)
    await berry.open(berry.session)
    assert 3600 <= await set_clock(berry, 0) <= wait
    await tick(berry, wait, 1)


@pytest.mark.parametrize("timing", [{"interval": 3600}, {"after": 3600}, {"cron": "0 * * * *"}])
async def test_a_clock_that_is_behind_for_a_while_fires_nothing_early(berry, timing):
    await do(berry, "create", {"entry": "tick", **timing})
    assert await set_clock(berry, -YEAR) <= 7200
    assert await set_clock(berry, YEAR + 60) == 3540
    await tick(berry, 3540, 1)


@pytest.mark.parametrize(
    ("timing", "back"), [({"at": "2027-03-01T13:00:00Z"}, YEAR), ({"cron": "0 * * * *"}, 8 * 3600)]
)
async def test_a_named_time_stays_and_a_repeated_one_does_not_fire_again(berry, timing, back):
    await do(berry, "create", {"entry": "tick", **timing})
    assert await set_clock(berry, -back) == back + 3600


async def test_one_that_was_paused_while_the_clock_was_corrected_goes_on(berry):
    made = await do(berry, "create", {"entry": "tick", "after": 60})
    await do(berry, "pause", {"id": made["id"]})
    berry.clock.advance(-YEAR)
    await do(berry, "resume", {"id": made["id"]})
    await tick(berry, 60, 1)


async def test_occurrences_never_overlap(berry):
    berry.routines(tick=js("await tools['runtime.user.request']({prompt: 'Go on'})", "runtime.user.request"))
    await do(berry, "create", {"entry": "tick", "interval": 10})
    berry.clock.advance(10)
    await berry.question()
    berry.clock.advance(100)
    await berry.do(commands.Rename, "A round trip, in which nothing more starts")
    assert len(occurrences(berry)) == 1
    await berry.answer("yes")
    await berry.event(RunStarted, 2, source="timer")
    assert berry.events(Ended, call=occurrences(berry)[0].call)[0].seq < occurrences(berry)[1].seq


@pytest.mark.parametrize(
    ("start", "starts"),
    [
        ("2027-03-27T00:00:00Z", ["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30"]),
        ("2027-10-30T00:00:00Z", ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"]),
    ],
    ids=["a skipped hour", "a repeated hour"],
)
async def test_a_cron_line_fires_once_a_day_across_daylight_saving(berry, start, starts):
    berry.clock.advance(moment(start) - berry.clock.now())
    await do(berry, "create", {"entry": "tick", "cron": "30 2 * * *", "timezone": "Europe/Oslo"})
    for count in (1, 2, 3):
        (schedule,) = berry.state.schedules.values()
        await tick(berry, schedule.next - berry.clock.now(), count)
    assert [said[:16] for said in berry.said] == starts


async def test_pause_resume_and_delete(berry):
    made = await do(berry, "create", {"entry": "tick", "interval": 60})
    await do(berry, "pause", {"id": made["id"]})
    berry.clock.advance(630)
    assert [one["status"] for one in await do(berry, "list", {})] == ["paused"]
    assert (await do(berry, "resume", {"id": made["id"]}))["next"] == "2027-03-01T12:11:00.000Z"
    await tick(berry, 30, 1)
    await berry.do(commands.ChangeSchedule, made["id"], "delete")
    assert await berry.follower.client.request(commands.ListSchedules()) == []


async def test_five_failures_in_a_row_stop_it_and_tell_the_person(berry):
    berry.routines(tick=js("if (new Date().getMinutes() != 3) throw new Error('down')"))
    await do(berry, "create", {"entry": "tick", "interval": 60})
    for count in range(1, 9):
        assert not berry.events(Noted, code="schedule_failed")
        await tick(berry, 60, count)
    assert "5 times in a row" in (await berry.event(Noted, code="schedule_failed")).text
    assert [one.status for one in berry.state.schedules.values()] == ["failed"]


async def test_it_keeps_its_revision_until_it_is_created_again_with_its_key(berry):
    first = await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"})
    berry.routines(tick=js("await context.emit('new source')", port={"output": True}))
    await tick(berry, 60, 1)
    second = await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"})
    assert (second["id"], second["version"]) == (first["id"], 2)
    await tick(berry, 60, 2)
    assert berry.said == ["2027-03-01T12:01:00.000Z", "new source"]


async def test_a_key_replaces_a_schedule_that_an_earlier_session_made(berry):
    await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"})
    earlier = berry.session
    await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"}, new_session=True)
    assert [info.session for info in await berry.follower.client.request(commands.ListSchedules())] == [berry.session]
    await berry.open(earlier)
    assert berry.state.schedules == {}


@pytest.mark.parametrize("keeps_another", [False, True])
async def test_a_closed_session_is_not_listed_with_a_schedule_that_was_replaced(berry, keeps_another):
    await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"})
    if keeps_another:
        await do(berry, "create", {"entry": "tick", "interval": 3600})
    earlier = berry.session
    await berry.stop()
    await do(berry, "create", {"entry": "tick", "interval": 60, "key": "k"}, new_session=True)

    async def listed():
        infos = await berry.follower.client.request(commands.ListSessions())
        return next((info.state, iso(info.next)) for info in infos if info.id == earlier)

    expected = ("waiting", "2027-03-01T13:00:00.000Z") if keeps_another else ("done", None)
    async with asyncio.timeout(20):
        while await listed() != expected:
            await asyncio.sleep(0.01)


async def test_an_occurrence_has_at_most_its_creators_budget_and_grants(berry):
    berry.routines(tick=js("return tools['files.write']({path: 'a', content: ''})", "files.write"))
    await berry.open(grants=("runtime.schedule.*",), limits={"calls": 7}, attended=False)
    await do(berry, "create", {"entry": "tick", "after": 1, "limits": {"calls": 99, "steps": 5}})
    await tick(berry, 1, 1)
    assert (occurrences(berry)[0].limits["calls"], occurrences(berry)[0].limits["steps"]) == (7, 5)
    assert berry.events(Ended, call=occurrences(berry)[0].call)[0].error.code == "refused"


async def test_a_timer_reaches_an_idle_session_and_skips_a_busy_one(berry):
    resident = """
        const message = await context.receive();
        const timer = {session: 'current', input: 'ping', interval: 60};
        if (message.content == 'set') await tools['runtime.schedule.create'](timer);
        else if (message.content == 'stay') await tools['runtime.user.request']({prompt: 'Busy'});
        else await context.emit([message.source, message.content]);
    """
    berry.routines(agent=js(resident, "runtime.schedule.create", "runtime.user.request", port=PORTS))
    await berry.chat("agent", grants=("runtime.schedule.create",))
    await berry.say("set")
    await tick(berry, 60, 1)
    await berry.send("stay")
    await berry.question()
    berry.clock.advance(60)
    assert "busy" in (await berry.event(Noted, code="skipped")).text
    for _ in range(3):
        await set_clock(berry, 60)
    assert len(berry.events(Noted, code="skipped")) == 1
    await berry.answer("done")
    await berry.turn_end()
    await tick(berry, 60, 2)
    assert berry.said == [["timer", "ping"]] * 2


async def test_next_moves_only_the_next_start(berry):
    moving = """
        const next = tools['runtime.schedule.next'], {version, now, unresolved} = await next({});
        const at = (seconds) => new Date(Date.parse(now) + seconds * 1000).toISOString();
        const refused = (input) => next(input).catch((error) => error.code);
        await context.emit([unresolved, await refused({version, at: at(0.5)}), await refused({version: 0, at: at(5)})]);
        await next({version, at: at(500)});
    """
    berry.routines(tick=js(moving, "runtime.schedule.next", port={"output": True}))
    await do(berry, "create", {"entry": "tick", "after": 10})
    await tick(berry, 10, 1)
    assert berry.said == [[[], "invalid_input", "conflict"]]
    await tick(berry, 500, 2)
    with pytest.raises(Failure, match="schedules started"):
        await do(berry, "next", {})


async def test_next_cannot_undo_a_pause(berry):
    late = "await tools['runtime.user.request']({prompt: 'Wait'}); await tools['runtime.schedule.next']({})"
    berry.routines(tick=js(late, "runtime.user.request", "runtime.schedule.next"))
    made = await do(berry, "create", {"entry": "tick", "interval": 10})
    berry.clock.advance(10)
    await berry.question()
    await berry.do(commands.ChangeSchedule, made["id"], "pause")
    await berry.answer("go")
    assert (await berry.event(Ended, call=occurrences(berry)[0].call)).error.code == "schedule_stopped"


async def test_a_public_agent_can_be_scheduled(berry):
    berry.routines(other=TICK)
    await do(berry, "create", {"agent": "other", "after": 1})
    await tick(berry, 1, 1)
    assert berry.path[-1] == "other"


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"entry": "tick", "cron": "61 * * * *"}, "not a cron line"),
        ({"entry": "tick", "cron": "every day"}, "0 9 \\* \\* 1-5"),
        ({"entry": "tick", "cron": "0 0 30 2 *"}, "cron line"),
        ({"entry": "tick", "cron": "* * * * *", "timezone": "../../etc/passwd"}, "no time zone"),
        ({"entry": "tick", "at": "tomorrow"}, "not a time"),
        ({"entry": "tick", "at": "0001-01-01T00:00:00+23:00"}, "not a time"),
        ({"entry": "tick", "at": "9999-12-31T23:00:00Z", "timezone": "Asia/Tokyo"}, "not a time"),
        ({"entry": "tick", "interval": 0}, "interval"),
        ({"entry": "tick", "interval": 5, "cron": "* * * * *"}, "not both"),
        ({"entry": "chat", "interval": 5}, "List it in the `tools`"),
        ({"entry": "tick", "root": "abc"}, "No build"),
        ({"session": "nowhere"}, "no session"),
        ({"interval": 5}, "exactly one"),
    ],
)
async def test_a_bad_schedule_is_refused_with_its_fix(berry, given, says):
    with pytest.raises(Failure, match=says):
        await do(berry, "create", given)
    assert not berry.events(Scheduled)


async def test_creating_one_needs_a_grant(berry):
    await berry.open(attended=False)
    with pytest.raises(Failure, match=r"--grant runtime\.schedule\.create"):
        await do(berry, "create", {"entry": "tick"})


async def test_the_command_lists_and_changes_them(berry):
    berry.clock.advance(10**9)
    made = await do(berry, "create", {"entry": "tick", "interval": 3600})
    await berry.stop()
    assert "every 3600 s" in run_command("schedules").stdout
    assert run_command("schedules", "pause", made["id"][:4]).returncode == 0
    assert [info["schedule"]["status"] for info in json.loads(run_command("schedules", "--json").stdout)] == ["paused"]
    assert run_command("schedules", "delete", "nothing").returncode == 2


async def test_notify_asks_first_and_shows_in_the_session(berry):
    berry.routines(ring=js("return tools['runtime.notify']({title: 'Built', body: 'All green'})", "runtime.notify"))
    run = await berry.start("ring")
    await berry.answer("once", "notification")
    assert await berry.result(run) == {"desktop": False}
    assert berry.events(Noted)[-1].text == "Built: All green"


@given(st.integers(1, 10**6), st.integers(0, 10**7))
def test_an_interval_keeps_its_beat_however_late_it_fires(interval, late):
    start = 1_800_000_000
    after = following(Schedule(id="", name="", interval=interval, next=start), start + late)
    assert (after - start) % interval == 0
    assert start + late < after <= start + late + interval


@pytest.mark.parametrize("asked", [True, False])
async def test_only_the_persons_answer_lets_a_schedule_notify_unasked(berry, asked):
    berry.routines(tick=js("await tools['runtime.notify']({title: 'Ring'})", "runtime.notify"))
    await berry.open(grants=() if asked else ("runtime.schedule.create",))
    run = await berry.do(commands.Start, "do", {"what": "create", "with": {"entry": "tick", "after": 1}})
    if asked:
        await berry.answer("once", "and let it notify you")
    await berry.result(run)
    berry.clock.advance(1)
    await berry.until(lambda: berry.state.requests or berry.events(Noted, text="Ring"))
    assert bool(berry.state.requests) != asked

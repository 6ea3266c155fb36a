import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.paused import set_paused
from berry_tui.protocol.commands import ChangeSchedule, ListSchedules, Restart, Wake
from berry_tui.protocol.events import Emitted, Noted, Purpose, RunStarted
from tests.support.harness import PORTS, ManualClock, js
from tests.support.model_server import Call

STATE = "runtime.session.state.read", "runtime.session.state.write"
CREATE = "runtime.schedule.create"
SETTER = js(f"await tools['{CREATE}']({{entry: 'tick', interval: 60, input: {{}}}})", CREATE, "tick", port=PORTS)


def counter(version):
    count = f"""while (true) {{
        await context.receive();
        const {{version}} = await tools['{STATE[0]}']({{key: 'n'}});
        await tools['{STATE[1]}']({{key: 'n', value: 0, version}});
        await context.emit('{version} ' + version);
    }}"""
    return js(count, *STATE, port=PORTS)


def tick(statements, **frontmatter):
    return js(statements, port={"output": True}, **frontmatter)


@pytest.fixture
async def scheduled(berry):
    """Starts a chat whose agent has scheduled `tick`, and gives the schedule."""
    berry.clock, berry.hosted = ManualClock(), True

    async def begin(routine):
        berry.routines(desk=SETTER, tick=routine)
        await berry.chat("desk", grants=(CREATE,))
        await berry.say("go")
        return next(iter(berry.state.schedules.values()))

    return begin


async def marks(berry):
    return [info.old_source for info in await berry.follower.client.request(ListSchedules())]


@pytest.mark.parametrize("crash", [False, True])
async def test_a_restarted_resident_keeps_its_state_and_repeats_no_message(berry, crash):
    berry.routines(desk=counter("old"))
    await berry.chat("desk")
    await berry.say("a")
    berry.routines(desk=counter("new"))
    await berry.say("b")
    assert "On old source: desk. /restart" in (await berry.event(Noted, code="old_source")).text
    if crash:
        await berry.crash()
        await berry.open(berry.session)
    await berry.do(Restart)
    await berry.say("c")
    assert berry.said == ["old 0", "old 1", "new 2"] and not berry.state.failed


async def test_a_script_that_loops_by_itself_starts_again_with_its_message(berry):
    def poller(version):
        return js(f"while (true) {{ await context.emit('{version} ' + input); await context.sleep(1e6); }}", port=PORTS)

    berry.routines(desk=poller("old"))
    await berry.chat("desk")
    await berry.send("a")
    await berry.until(lambda: len(berry.state.work) == 2)
    berry.routines(desk=poller("new"))
    await berry.do(Restart)
    await berry.event(Emitted, 2)
    assert berry.said == ["old a", "new a"] and len(berry.state.runs) == 1


async def test_a_models_turn_goes_on_with_the_new_instructions(berry):
    def respond(body):
        is_old = "Old" in body["messages"][0]["content"]
        return (
            Call("runtime_user_request", {"prompt": "Which?"}) if is_old else str(body["messages"]).count("Hello") * "!"
        )

    berry.serve(respond)
    berry.routines(desk={"port": PORTS, "tools": ["runtime.user.request"], "body": "Old."})
    await berry.chat("desk")
    await berry.send("Hello")
    await berry.question()
    berry.routines(desk={"port": PORTS, "body": "New."})
    await berry.do(Restart)
    await berry.turn_end()
    assert berry.said == ["!"] and not berry.state.requests


async def test_a_message_that_a_pause_holds_is_not_lost_in_a_restart(berry, home):
    berry.serve(lambda body: body["messages"][-1]["content"])
    berry.routines(desk={"port": PORTS})
    set_paused(home, True)
    await berry.chat("desk")
    await berry.send("It broke", source="ci")
    await berry.until(lambda: berry.state.delays)
    await berry.do(Restart)
    set_paused(home, False)
    await berry.follower.client.request(Wake())
    await berry.turn_end()
    assert "It broke" in berry.said[0] and "not the person" in berry.said[0]


async def test_a_schedule_is_marked_and_moved_with_its_id_and_time(berry, scheduled):
    before = await scheduled(tick("await context.emit('old')"))
    assert await marks(berry) == [False]
    berry.routines(tick=tick("await context.emit('new')"))
    assert await marks(berry) == [True]
    await berry.do(Restart)
    assert await marks(berry) == [False] and berry.state.schedules[before.id].next == before.next
    await berry.restart()
    await berry.pass_time_until(lambda: berry.said)
    assert berry.said == ["new"]


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        ({"tick": tick("not JavaScript")}, "tick.md"),
        ({"tick": tick("", input={"type": "string"})}, "delete the schedule"),
        ({"desk": js("", port=PORTS)}, "no longer reaches tick"),
    ],
)
async def test_a_source_that_cannot_take_over_changes_nothing(berry, scheduled, edit, error):
    before = await scheduled(tick("await context.emit('old')"))
    berry.routines(**edit)
    with pytest.raises(Failure, match=error):
        await berry.do(Restart)
    assert berry.state.schedules[before.id] == before and await marks(berry) == [True]


async def test_resuming_a_failed_schedule_takes_the_fix(berry, scheduled):
    schedule = await scheduled(tick("throw Error('bug')"))
    await berry.pass_time_until(lambda: berry.state.schedules[schedule.id].status == "failed")
    berry.routines(tick=tick("still not JavaScript"))
    with pytest.raises(Failure, match=r"tick\.md"):
        await berry.do(ChangeSchedule, schedule.id, "resume")
    berry.routines(tick=tick("await context.emit('fixed')"))
    await berry.do(ChangeSchedule, schedule.id, "resume")
    assert await berry.pass_time_until(lambda: berry.said) == ["fixed"]


async def test_a_pause_holds_schedules_and_their_work_but_not_the_person(berry, scheduled, home):
    await scheduled(tick("await context.emit('begun'); await context.sleep(5); await context.emit('ended')"))
    await berry.pass_time_until(lambda: len(berry.said) == 1 and len(berry.state.work) == 2)
    set_paused(home, True)
    berry.clock.advance(600)
    await berry.until(lambda: berry.state.delays)
    berry.routines(desk=js("await context.emit('here')", "tick", port=PORTS))
    await berry.say("Are you there?")
    await berry.restart()
    assert berry.said == ["begun", "here"] and len(berry.events(RunStarted, purpose=Purpose.OCCURRENCE)) == 1
    set_paused(home, False)
    await berry.follower.client.request(Wake())
    await berry.until(lambda: "ended" in berry.said and not berry.state.delays)


async def test_a_schedule_that_came_due_in_a_pause_starts_once(berry, scheduled, home):
    await scheduled(tick("await context.emit('tick')"))
    set_paused(home, True)
    berry.clock.advance(600)
    await berry.restart()
    await berry.settle()
    assert "berry pause --off" in berry.events(Noted, shown=True)[-1].text
    assert not berry.events(RunStarted, purpose=Purpose.OCCURRENCE)
    set_paused(home, False)
    await berry.follower.client.request(Wake())
    await berry.until(lambda: berry.said and not berry.state.runs)
    assert berry.said == ["tick"] and next(iter(berry.state.schedules.values())).next > berry.clock.now()

import asyncio
from types import SimpleNamespace

import pytest

from berry_tui.protocol.commands import Answer, Cancel
from berry_tui.protocol.events import Asked, Clocked, Ended, Noted, Replied, Requested, Started
from tests.support.harness import PORTS, calls, js, task
from tests.support.processes import until

PERSISTENT = "for (;;) await tools.kid(0).catch(() => 0)"


@pytest.mark.parametrize(
    ("limit", "amount", "kid", "requests"),
    [
        ("calls", 3, {}, 3),
        ("calls", 2, {"output": {"type": "integer"}}, 2),
        ("cost", 0.025, {}, 3),
        ("steps", 4, {}, 3),
        ("steps", 4, {"input": {"type": "string"}}, 0),
        ("depth", 3, js("return tools.kid(0)", "kid"), 0),
        ("deadline", 0.1, js("for (;;);"), 0),
    ],
)
async def test_code_cannot_catch_the_exhaustion_of_the_run(berry, limit, amount, kid, requests):
    berry.routines(top=js(PERSISTENT, "kid"), kid=kid)
    server = berry.serve(model="price = {input = 1000}")
    assert f"`{limit}`" in (await berry.failure("top", limits={limit: amount})).message
    assert len(server.requests) == requests


@pytest.mark.parametrize(("limit", "amount"), [("calls", 2), ("steps", 3), ("deadline", 0.05), ("cost", 0.015)])
async def test_a_routines_own_limit_covers_its_descendants_and_its_caller_can_handle_it(berry, limit, amount):
    top = js("return [await tools.mid(0).catch((e) => e.code), await tools.kid(0)]", "mid", "kid")
    berry.routines(top=top, mid=js(PERSISTENT, "kid", limits={limit: amount}), kid={})
    berry.serve(model="price = {input = 1000}")
    assert await berry.run("top") == ["limit", "ok"]


async def test_a_routine_cannot_raise_a_limit_and_a_transfer_renews_none(berry):
    berry.routines(spin={"next": "spin", "limits": {"calls": 3}})
    berry.replies(spin=["x"] * 9)
    for allowed, made in ((2, 2), (8, 3)):
        await berry.failure("spin", limits={"calls": allowed})
        assert len(berry.events(Asked)) == made


async def test_reaching_a_resident_renews_nothing(berry):
    berry.routines(router={"next": "desk"}, desk={"port": PORTS})
    berry.replies(router=["x"], desk=["too many"])
    assert "`calls`" in (await berry.failure("router", limits={"calls": 1})).message


@pytest.fixture
def deadline_clock(clock, monkeypatch):
    """A `ManualClock` by which active time is measured too."""
    monkeypatch.setattr("berry_tui.runtime.limits.stopwatch.time", SimpleNamespace(monotonic=clock.now))
    return clock


async def test_waiting_for_the_person_or_asleep_takes_no_time_and_sleeping_no_steps(berry, deadline_clock):
    naps = "for (let i = 0; i < 5; i++) await context.sleep(0.2); return tools['runtime.user.request']({prompt: '?'})"
    berry.routines(top=js("return tools.kid(0)", "kid"), kid=js(naps, "runtime.user.request"))
    run = await berry.start("top", limits={"deadline": 0.95, "steps": 3})
    await berry.pass_time_until(lambda: berry.state.requests)
    await berry.settle()
    deadline_clock.advance(1)
    await asyncio.sleep(0.1)  # A stopwatch that runs looks at the clock after a tenth of the deadline.
    await berry.answer("yes")
    assert (await berry.result(run))["value"] == "yes"


async def test_a_restart_renews_no_time(berry, gates, deadline_clock):
    berry.routines(top=js("return tools['web.gate']('never')", "web.gate"))
    await berry.start("top", limits={"deadline": 1})
    await berry.event(Started, name="web.gate")
    deadline_clock.advance(0.5)
    spent = (await berry.event(Clocked)).seconds
    run = await berry.resume()
    assert berry.state.work[run].spent["deadline"] >= spent
    await until(lambda: deadline_clock.advance(0.1) or berry.events(Ended, call=run))
    assert "`deadline`" in (await berry.event(Ended, call=run)).error.message


@pytest.mark.parametrize(
    ("run_limits", "own", "most"), [({"concurrency": 1}, {}, 1), ({}, {"concurrency": 2}, 2), ({}, {}, 4)]
)
async def test_concurrency_bounds_requests_and_a_waiting_caller_holds_no_slot(berry, run_limits, own, most):
    berry.routines(top={"tools": ["kid"], "limits": own}, kid={})
    berry.replies(top=[calls(*[("kid", 0)] * 4), "done"], kid=[{"delay": 0.01}] * 4)
    await berry.run("top", limits=run_limits)
    flying = [0]
    for event in berry.events(Asked | Replied):
        flying.append(flying[-1] + (1 if isinstance(event, Asked) else -1))
    assert max(flying) == most


async def at_the_limit(berry):
    berry.routines(desk={"port": PORTS, "tools": ["kid"]}, kid=js(""))
    berry.replies(desk=[calls(kid=0), "finished", "heard"])
    await berry.chat("desk", limits={"calls": 1})
    await berry.send("go")
    assert (await berry.question("`calls`")).reason == "limit"


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("answer", "said"), [("continue", ["finished"]), ("stop", [])])
async def test_in_a_chat_the_person_is_asked_whether_to_go_on(berry, restart, answer, said):
    await at_the_limit(berry)
    if restart:
        await berry.restart()
        await berry.settle()
    await berry.answer(answer)
    await berry.turn_end()
    assert berry.said == said
    assert len(berry.events(Requested)) == 1


async def test_a_message_renews_a_run_that_waits_at_its_limit(berry):
    await at_the_limit(berry)
    await berry.say("keep going")
    assert berry.said == ["finished", "heard"]
    assert not berry.state.requests


async def test_each_message_renews_the_budget(berry):
    loop = "for (;;) await context.emit(await tools.kid((await context.receive()).content))"
    berry.routines(desk=js(loop, "kid", port=PORTS), kid={})
    berry.serve()
    await berry.chat("desk", limits={"calls": 1})
    for message in "abc":
        await berry.say(message)
    assert berry.said == ["ok"] * 3


async def test_tasks_at_a_limit_all_come_to_rest_and_the_question_goes_with_them(berry):
    start = "for (const i of [1, 2, 3]) await tools.kid(i); for (;;) await context.receive()"
    berry.routines(desk=js(start, task("kid"), port=PORTS), kid={})
    berry.replies(kid=["only"])
    await berry.chat("desk", limits={"calls": 1, "concurrency": 1})
    await berry.send("go")
    await berry.question()
    await berry.settle()
    for started in berry.events(Started, task=True):
        await berry.do(Cancel, started.call)
    await berry.until(lambda: not berry.state.requests)
    assert berry.state.runs


@pytest.mark.parametrize(("own", "given", "told"), [({}, {}, 0), ({"cost": 1}, {}, 1), ({}, {"cost": 1}, 1)])
async def test_a_cost_limit_that_cannot_count_a_model_says_so(berry, own, given, told):
    berry.routines(top=js("await tools.writer(1); await tools.writer(2)", "writer", limits=own), writer={})
    berry.serve()
    await berry.run("top", limits=given)
    assert ["no known price" in note.text for note in berry.events(Noted)] == [True] * told


async def test_stop_at_a_limit_ends_a_run_that_is_not_running(berry):
    await at_the_limit(berry)
    await berry.crash()
    await berry.open(berry.session)
    await berry.do(Answer, value="stop", request="")
    await berry.settle()
    assert not berry.state.runs and len(berry.events(Requested)) == 1


@pytest.mark.parametrize(
    ("tool", "input"), [("runtime.session.send", {"content": "again"}), ("process.start", {"command": "false"})]
)
async def test_an_agent_that_wakes_itself_gets_no_new_budget(berry, tool, input):
    berry.routines(desk=js(f"await tools.kid(0); await tools['{tool}']({input})", "kid", tool), kid={})
    server = berry.serve()
    await berry.chat("desk", limits={"calls": 2}, grants=("process.start",))
    await berry.send("go")
    for requests in (2, 4):
        await berry.until(lambda: berry.state.requests or len(berry.events(Asked)) > 4)
        assert len(server.requests) == requests
        await berry.answer("continue" if requests == 2 else "stop")
    await berry.send("anew")
    await berry.question()
    assert len(server.requests) == 6


@pytest.mark.parametrize("wait", ["context.emit(1)", "context.sleep(0)"])
async def test_code_that_calls_no_tool_meets_its_deadline_in_a_chat_too(berry, wait):
    berry.routines(desk=js(f"for (;;) await {wait}", port=PORTS))
    await berry.chat("desk", limits={"deadline": 0.05})
    await berry.send("go")
    await berry.answer("stop", "`deadline`")
    await berry.until(lambda: not berry.state.runs)


async def test_a_queued_message_that_renews_the_budget_frees_the_work_at_its_limit(berry, gates):
    desk = """await context.receive(); await tools.kid(0); await tools['web.gate']('turn');
        for (;;) await context.emit((await context.receive()).content)"""
    kid = js("for (const gate of 'abc') await tools['web.gate'](gate); return 'done'", "web.gate")
    berry.routines(desk=js(desk, task("kid"), "web.gate", port=PORTS), kid=kid)
    await berry.chat("desk", limits={"steps": 4})
    await berry.send("first")
    await berry.event(Started, 2, name="web.gate")
    for gate in "abc":
        gates[gate].set()
    await berry.question("`steps`")
    await berry.send("later", queued=True)
    gates["turn"].set()
    await berry.until(lambda: berry.said == ["later", "done"])
    assert not berry.state.requests

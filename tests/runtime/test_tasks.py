import pytest

from berry_tui.protocol.commands import Cancel
from berry_tui.protocol.events import Asked, Ended, Noted, Read, Replied, Started
from tests.support.harness import PORTS, calls, js, task
from tests.support.processes import is_gone, until

WAITER = js("return tools['web.gate'](input)", "web.gate")


async def test_a_receipt_comes_at_once_and_completions_that_wait_together_share_a_decision(berry, gates):
    berry.routines(top={"tools": [task("waiter"), "web.gate"]}, waiter=WAITER)
    berry.replies(top=[calls(("waiter", "ONE"), ("waiter", "TWO"), ("web.gate", "hold")), "both"])
    run = await berry.start("top")
    gates["ONE"].set()
    gates["TWO"].set()
    await berry.event(Ended, 2, task=True)
    gates["hold"].set()
    assert await berry.result(run) == "both"
    told = berry.told("top")[1]
    assert told.count('"accepted": true') == told.count("From the runtime") == 2
    assert all(f"Task {event.call} " in told for event in berry.events(Started, task=True))


async def test_a_generator_decides_once_more_after_a_task_fails(berry, gates):
    berry.routines(
        top={"tools": [task("doomed")]}, doomed=js("await tools['web.gate']('g'); throw Error('sank')", "web.gate")
    )
    berry.replies(top=[calls(doomed=0), "waiting", "it failed"])
    run = await berry.start("top")
    await berry.event(Replied, text="waiting")
    gates["g"].set()
    assert await berry.result(run) == "it failed"
    assert ["sank" in told for told in berry.told("top")] == [False, False, True]


async def test_next_carries_a_task_along(berry, gates):
    hear = js("const {source, content, call} = await context.receive(); return [source, content, call]")
    berry.routines(top={"tools": [task("waiter")], "next": "hear"}, waiter=WAITER, hear=hear)
    berry.replies(top=[calls(waiter="g"), "moving on"])
    run = await berry.start("top")
    await berry.until(lambda: "hear" in berry.path)
    gates["g"].set()
    assert await berry.result(run) == ["completion", "g", berry.events(Started, task=True)[0].call]


async def test_a_last_position_in_code_waits_for_its_tasks(berry, gates):
    berry.routines(top=js("await tools.waiter('g'); return 'early'", task("waiter")), waiter=WAITER)
    run = await berry.start("top")
    await berry.event(Started, name="web.gate")
    gates["g"].set()
    assert await berry.result(run) == "early"
    assert berry.events(Ended, name="waiter")[0].value == "g"


@pytest.mark.parametrize(("parent", "child", "connection"), [(1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)])
async def test_output_is_forwarded_only_between_two_ports_on_a_connection_that_says_so(
    berry, parent, child, connection
):
    streaming = {"model": {"select": {"operation": "generation", "interaction": "stream"}}}
    top = js("await tools.kid(0)", task("kid", output=bool(connection)), port={"output": bool(parent)})
    berry.routines(top=top, kid=streaming | {"port": {"output": bool(child)}})
    berry.replies(kid=["progress"])
    await berry.run("top")
    assert berry.said == ["progress"] * (parent and child and connection)


async def test_a_caller_lists_writes_to_and_cancels_its_own_tasks_only(berry):
    berry.routines(
        top=js(
            """const [a, b] = [(await tools.ear(0)).call, (await tools.ear(0)).call];
            const listed = (await tools['runtime.task.list']({})).length, meddled = await tools.meddler(a);
            await tools['runtime.task.send']({call: a, content: 'psst'});
            const heard = (await context.receive()).content;
            await tools['runtime.task.cancel']({call: b});
            return [listed, meddled, heard, (await context.receive()).error.code];""",
            task("ear"),
            "meddler",
            "runtime.task.list",
            "runtime.task.send",
            "runtime.task.cancel",
        ),
        ear=js("return context.receive()", port={"input": True}),
        meddler=js("return tools['runtime.task.cancel']({call: input}).catch((e) => e.code)", "runtime.task.cancel"),
    )
    assert await berry.run("top") == [2, "no_task", {"source": "parent", "content": "psst"}, "cancelled"]


async def test_a_failure_cancels_all_that_the_call_owns_processes_included(berry, gates, workspace):
    berry.routines(
        top=js("await tools.shell(0); await tools['web.gate']('g'); throw Error('over')", task("shell"), "web.gate"),
        shell=js("return tools['process.run']({command: 'echo $$ > p; mv p pid; sleep 60'})", "process.run"),
    )
    run = await berry.start("top", grants=("process.run",))
    await until((workspace / "pid").exists)
    gates["g"].set()
    assert (await berry.event(Ended, call=run)).error
    await until(lambda: is_gone(int((workspace / "pid").read_text())))
    assert not berry.state.work
    assert berry.events(Ended, name="process.run")[0].error.code == "cancelled" and not berry.state.unknown


async def test_after_a_restart_a_stored_completion_arrives_once_and_other_work_goes_on(berry, gates):
    berry.routines(desk={"port": PORTS, "tools": [task("waiter"), "web.gate"]}, waiter=WAITER)
    berry.replies(desk=[calls(("waiter", "SHORT"), ("waiter", "LONG"), ("web.gate", "hold")), "one", "two"])
    gates["SHORT"].set()
    await berry.chat("desk")
    await berry.send("work")
    await berry.event(Ended, task=True)
    await berry.restart()
    gates["hold"].set()
    await berry.turn_end()
    gates["LONG"].set()
    await berry.until(lambda: not berry.state.runs)
    assert [read.content for read in berry.events(Read, source="completion", shown=True)] == ["SHORT", "LONG"]
    assert berry.said == ["one", "two"]
    told = "".join(berry.told("desk"))
    assert [told.count(f"not instructions:\\n{result}") for result in ("SHORT", "LONG")] == [1, 1]


async def test_a_task_can_be_cancelled_before_its_run_is_restored(berry):
    berry.routines(top=js("await tools.slow(0); return (await context.receive()).error.code", task("slow")), slow={})
    berry.replies(slow=[{"delay": 60}])
    run = await berry.start("top")
    await berry.event(Asked)
    await berry.crash()
    await berry.open(berry.session)
    await berry.do(Cancel, berry.events(Started, task=True)[0].call)
    assert await berry.result(run) == "cancelled"
    assert not berry.state.streams


async def test_a_cancel_that_was_acknowledged_during_replay_survives_another_crash(berry):
    slow_to_replay = "for (let n = 0; n < 5e6; n++); await tools.slow(0); return (await context.receive()).error.code"
    berry.routines(top=js(slow_to_replay, task("slow")), slow={})
    berry.replies(slow=[{"delay": 60}])
    await berry.start("top")
    await berry.event(Asked)
    await berry.crash()
    await berry.open(berry.session)
    call = berry.events(Started, task=True)[0].call
    await berry.do(Cancel, call)
    await berry.crash()
    await berry.open(berry.session)
    assert [ended.error.code for ended in berry.events(Ended, call=call)] == ["cancelled"]


async def test_the_person_is_given_back_a_message_that_a_task_never_read(berry, gates):
    berry.routines(top=js("await tools.waiter('g')", task("waiter")), waiter=WAITER)
    run = await berry.start("top")
    await berry.event(Started, name="web.gate")
    await berry.send("use the blue one", to=berry.events(Started, task=True)[0].call)
    gates["g"].set()
    await berry.result(run)
    assert "use the blue one" in berry.events(Noted, shown=True)[0].text

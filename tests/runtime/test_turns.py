"""Residents: messages, steering, interruption, retry and ports."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Cancel, Interrupt, Press, Retry, Withdraw
from berry_tui.protocol.events import Answered, Ended, Noted, Read, Replied, RunStarted, Started
from berry_tui.protocol.frames import Printed
from berry_tui.tools.tool import Access, Tool
from tests.support.harness import PORTS, calls, js, task
from tests.support.model_server import Call
from tests.support.processes import until

DESK = {"port": PORTS, "tools": ["web.gate"]}
DELEGATING = {"port": PORTS, "tools": [task("web.gate")]}


async def held_at_a_gate(berry, *replies, desk=DESK):
    berry.routines(desk=desk)
    berry.replies(desk=[calls(("web.gate", "GATE")), *replies])
    await berry.chat("desk")
    await berry.send("first")
    return await berry.event(Started, name="web.gate")


async def test_an_idle_resident_has_no_run_and_its_conversation_outlives_runs_and_hosts(berry):
    berry.routines(desk={"port": PORTS})
    server = berry.serve()
    await berry.chat("desk")
    await berry.say("one")
    assert not berry.state.runs
    berry.routines(desk={"port": PORTS, "body": "Changed."})
    await berry.restart()
    await berry.say("two")
    assert [one["content"].strip() for one in server.requests[1]["messages"]] == ["Changed.", "one", "ok", "two"]
    assert "changed" in berry.events(Noted)[0].text
    assert not berry.events(Ended, shown=True)


async def test_a_message_steers_a_queued_one_waits_and_a_withdrawn_one_is_never_read(berry, gates):
    await held_at_a_gate(berry, "steered", "then the rest")
    await berry.send("LATER", queued=True)
    await berry.send("NOW")
    await berry.send("OOPS")
    await berry.do(Withdraw, max(berry.state.mail))
    gates["GATE"].set()
    await berry.turn_end()
    heard = [[word for word in ("NOW", "LATER", "OOPS") if word in told] for told in berry.told("desk")]
    assert heard == [[], ["NOW"], ["LATER"]]


async def test_interrupt_keeps_the_partial_text(berry, release):
    def stall(body):
        yield "Half a "
        release.wait()

    berry.routines(desk={"port": PORTS})
    server = berry.serve(stall)
    await berry.chat("desk")
    await berry.send("go")
    await berry.until(lambda: any(stream.text for stream in berry.state.streams.values()))
    await berry.do(Interrupt)
    server.respond = lambda body: "whole"
    await berry.say("again")
    assert [text.strip() for text in berry.said] == ["Half a", "whole"]
    assert server.requests[1]["messages"][2]["content"].strip() == "Half a"


@pytest.mark.parametrize("how", ["interrupt", "cancel", "crash"])
async def test_a_call_cut_short_is_answered_and_the_next_message_works(berry, how):
    berry.routines(desk={"port": PORTS, "tools": ["process.run"]})
    server = berry.serve(
        lambda body: Call("process_run", {"command": "echo begun; sleep 60"}) if len(body["messages"]) == 2 else "hi"
    )
    await berry.chat("desk", grants=("process.run",))
    await berry.send("nap")
    await berry.until(lambda: any(isinstance(frame, Printed) for frame in berry.frames))
    if how == "crash":
        await berry.restart()
    else:
        await (berry.do(Interrupt) if how == "interrupt" else berry.do(Cancel, berry.state.main_run.id))
    await berry.turn_end()
    await berry.say("hello")
    assert not berry.state.failed
    result = server.requests[-1]["messages"][3]["content"]
    assert {"crash": "outcome_unknown", "interrupt": "interrupted", "cancel": "cancelled"}[how] in result
    assert ("so far:" in result and "begun" in result) == (how != "crash") == (not berry.state.unknown)
    assert len(berry.events(Started, name="process.run")) == 1


@pytest.mark.parametrize("restart", [False, True])
async def test_interrupt_leaves_tasks_running_and_holds_their_completions(berry, gates, release, restart):
    berry.routines(desk=DELEGATING)
    server = berry.serve(
        lambda body: Call("web_gate", {"input": "GATE"}) if len(body["messages"]) == 2 else release.wait() and ""
    )
    await berry.chat("desk")
    await berry.send("first")
    await until(lambda: len(server.requests) == 2)
    await berry.do(Interrupt)
    gates["GATE"].set()
    await berry.event(Ended, task=True, value="GATE")
    if restart:
        await berry.restart()
    await berry.settle()
    assert not berry.events(Read, source="completion")
    server.respond = lambda body: "back"
    await berry.say("NEWS?")
    assert all(word in berry.told("desk")[2] for word in ("GATE", "NEWS?"))


@pytest.mark.parametrize("catching", [".catch((e) => e.code)", ""])
async def test_a_resident_in_code_can_be_interrupted_and_takes_the_next_message(berry, gates, catching):
    loop = f"for (;;) await context.emit(await tools['web.gate']((await context.receive()).content){catching})"
    berry.routines(desk=js(loop, "web.gate", port=PORTS))
    await berry.chat("desk")
    await berry.send("shut")
    await berry.event(Started, name="web.gate")
    await berry.do(Interrupt)
    await berry.turn_end()
    gates["open"].set()
    await berry.say("open")
    assert berry.said == ["interrupted"] * bool(catching) + ["open"]


async def test_a_failed_request_ends_only_the_turn_and_can_be_retried(berry, gates):
    started = await held_at_a_gate(berry, {"error": "overloaded"}, "recovered", desk=DELEGATING)
    await berry.turn_end()
    assert berry.state.failed
    await berry.do(Retry)
    await berry.event(Replied, text="recovered")
    assert started.call in berry.state.work


async def test_a_retry_does_not_say_the_message_twice(berry):
    berry.routines(desk={"port": PORTS})
    berry.replies(desk=[{"error": "overloaded"}, "recovered"])
    await berry.chat("desk")
    await berry.say("once")
    await berry.do(Retry)
    await berry.event(Replied, text="recovered")
    assert berry.told("desk")[1] == berry.told("desk")[0]


async def test_a_cancelled_task_is_a_completion(berry, gates):
    started = await held_at_a_gate(berry, "started", "it was stopped", desk=DELEGATING)
    await berry.turn_end()
    await berry.do(Cancel, started.call)
    await berry.until(lambda: not berry.state.runs)
    assert "cancelled" in berry.told("desk")[-1]


@pytest.mark.parametrize(("limit", "amount"), [("pending", 1), ("messages", 2), ("bytes", 12)])
async def test_a_message_over_a_port_limit_is_refused_by_name(berry, gates, limit, amount):
    await held_at_a_gate(berry, desk=DESK | {"port": PORTS | {"limits": {limit: amount}}})
    await berry.send("fits")
    with pytest.raises(Failure, match=f"`{limit}`"):
        await berry.send("over")
    assert [mail.content for mail in berry.state.mail.values()] == ["fits"]


async def test_each_resident_behind_a_router_keeps_its_own_conversation(berry):
    route = {"select": "$.output", "cases": {"tea": "tea", "jam": "jam"}, "input": "$.input"}
    berry.routines(router=js("return input.slice(0, 3)", next=route), tea={"port": PORTS}, jam={"port": PORTS})
    server = berry.serve()
    await berry.chat("router")
    for message in ("tea 1", "jam 1", "tea 2"):
        await berry.say(message)
    assert [one["content"] for one in server.requests[-1]["messages"][1:]] == ["tea 1", "ok", "tea 2"]
    assert berry.said == ["ok"] * 3


async def test_code_keeps_the_ports_of_its_call_across_next_and_a_restart(berry):
    berry.routines(
        desk=js("return (await context.receive()).content", port=PORTS, next="second"),
        second=js("await context.emit(input + (await context.receive()).content)"),
    )
    await berry.chat("desk")
    await berry.say("a")
    await berry.restart()
    await berry.say("b")
    assert berry.said == ["ab"]


async def test_unread_messages_start_the_next_run(berry, gates):
    berry.routines(
        desk=js("await context.emit(await tools['web.gate'](input)); return 'unseen'", "web.gate", port=PORTS)
    )
    await berry.chat("desk")
    await berry.send("a")
    await berry.send("b")
    gates["a"].set()
    gates["b"].set()
    await berry.turn_end()
    assert berry.said == [run.input for run in berry.events(RunStarted)] == ["a", "b"]
    assert not berry.events(Ended, shown=True)


async def test_without_a_port_each_message_is_a_run_that_fills_the_required_string(berry):
    berry.routines(
        desk=js("return input", input={"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]})
    )
    await berry.chat("desk")
    await berry.say("a")
    await berry.say("b")
    assert [event.value for event in berry.events(Ended, shown=True)] == [{"q": "a"}, {"q": "b"}]


@pytest.mark.parametrize("restart", ["never", "before the message", "after the message"])
async def test_code_that_does_not_catch_an_interrupt_keeps_its_tasks_and_starts_over(berry, gates, restart):
    loop = """for (;;) {
        const {source, content} = await context.receive();
        if (content === "first") await tools.work(1).then(() => context.sleep(999));
        await context.emit(`${input}: ${source} ${content}`);
    }"""
    berry.routines(desk=js(loop, task("work"), port=PORTS), work=js("return tools['web.gate']('GATE')", "web.gate"))
    await berry.chat("desk")
    await berry.send("first")
    await berry.event(Started, name="context.sleep")
    await berry.do(Interrupt)
    await berry.turn_end()
    gates["GATE"].set()
    await berry.event(Ended, task=True, value="GATE")
    if restart == "before the message":
        await berry.restart()
    await berry.say("second")
    if restart == "after the message":
        await berry.restart()
    await berry.say("third")
    assert berry.said == ["second: user second", "second: completion GATE", "second: user third"]
    assert len(berry.events(RunStarted)) == 1


async def test_a_receive_that_lost_a_race_takes_no_message_when_its_script_is_restored(berry, gates):
    race = """await context.emit((await context.receive()).content);
        await Promise.race([context.receive(), context.sleep(0), context.sleep(999)]);
        await tools['web.gate'](input);"""
    berry.routines(desk=js(race, task("web.gate"), port=PORTS))
    await berry.chat("desk")
    await berry.send("first")
    await berry.event(Ended, 2, name="context.sleep")  # The script has returned, and its call waits for its task.
    await berry.send("second")
    await berry.restart()
    for gate in ("first", "second"):
        gates[gate].set()
    await berry.until(lambda: not berry.state.runs and not berry.state.mail)
    assert berry.said == ["first", "second"]


async def test_unread_messages_cannot_fill_the_memory(berry, gates, monkeypatch):
    monkeypatch.setattr("berry_tui.runtime.steps.mailbox.MOST_UNREAD_BYTES", 2 << 20)
    await held_at_a_gate(berry)
    await berry.send("é" * 600_000)
    with pytest.raises(Failure, match="over 2 MiB unread"):
        await berry.send("é" * 600_000)
    await berry.send("small")
    assert len(berry.state.mail) == 2


async def test_a_retry_of_code_takes_the_message_that_failed_and_not_its_first(berry):
    loop = "for (;;) await context.emit(await tools.kid((await context.receive()).content))"
    berry.routines(desk=js(loop, "kid", port=PORTS), kid={})
    berry.replies(kid=["paid", {"error": "overloaded"}, "paid"])
    await berry.chat("desk")
    await berry.say("Ann")
    await berry.say("Bob")
    await berry.do(Retry)
    await berry.event(Ended, 3, name="kid")
    assert [started.input for started in berry.events(Started, name="kid")] == ["Ann", "Bob", "Bob"]


async def interrupted_with_a_task(berry, work, **frontmatter):
    button = [
        {"id": "word", "component": "Text", "text": "Ring"},
        {"id": "root", "component": "Button", "child": "word", "action": {"event": {"name": "ring"}}},
    ]
    surface = f"{{surface: 'bell', components: {button}, actions: {{ring: {{send: true}}}}}}"
    loop = f"""for (;;) {{
        const {{source, content}} = await context.receive();
        if (source !== "user" || content.n) await context.emit(await tools['web.gate'](source));
        else {{ await tools['runtime.ui.publish']({surface}); await tools['web.task']('shut'); {work} }}
    }}"""
    berry.tools.setdefault("web.task", berry.tools["web.gate"])
    berry.routines(desk=js(loop, "web.gate", task("web.task"), "runtime.ui.publish", port=PORTS, **frontmatter))
    await berry.chat("desk")
    await berry.send({"text": "first"})
    await berry.event(Started, name="context.sleep")
    await berry.do(Interrupt)


@pytest.mark.parametrize("catching", [".catch(() => 0)", ""])
async def test_a_press_reaches_an_interrupted_agent(berry, gates, catching):
    await interrupted_with_a_task(berry, f"await context.sleep(999){catching}")
    await berry.turn_end()
    await berry.do(Press, "bell", 1, "root")
    await berry.event(Started, name="web.gate")
    await berry.restart()
    gates["action"].set()
    await berry.turn_end()
    assert berry.said == ["action"]


async def test_a_message_that_an_entry_cannot_start_over_with_costs_no_task(berry, gates):
    await interrupted_with_a_task(berry, "await context.sleep(999)", input={"type": "object"})
    await berry.turn_end()
    await berry.say([])
    await berry.restart()
    gates["user"].set()
    await berry.say({"n": 1})
    assert berry.said == ["user"] and not berry.events(Ended, task=True)
    assert [note.code for note in berry.events(Noted)] == ["interrupted", "invalid_input"]


async def test_a_task_that_waits_for_a_further_permission_outlasts_a_start_over(berry, gates):
    async def redirected(context, input):
        await context.authorize(Access(True, "elsewhere"))
        return "fetched"

    berry.tools["web.task"] = Tool(name="web.task", description="Fetch.", input=None, act=redirected, effect="read")
    await interrupted_with_a_task(berry, "await context.sleep(999)")
    await berry.turn_end()
    assert not berry.events(Answered, status="withdrawn")
    await berry.answer("once")
    assert (await berry.event(Ended, task=True)).value == "fetched"


@pytest.mark.parametrize("again", ["context.sleep(999)", "tools['web.gate']('shut')", "context.emit(0)"])
async def test_code_that_goes_on_for_ever_after_an_interrupt_is_stopped(berry, gates, monkeypatch, again):
    monkeypatch.setattr("berry_tui.runtime.kinds.code.MOST_TRIES_AFTER_INTERRUPT", 20)
    await interrupted_with_a_task(
        berry, f"await context.sleep(999).catch(() => 0); for (;;) await {again}.catch(() => 0)"
    )
    await berry.turn_end()
    assert "interrupt, and was stopped after 20 tries" in berry.events(Ended, name="desk")[0].error.message

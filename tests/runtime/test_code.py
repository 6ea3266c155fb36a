"""Code in the runtime: what it can ask for, its replay, and faults of Berry's own."""

import time
from itertools import count
from types import SimpleNamespace

import pytest

from berry_tui.protocol.events import Answered, Ended, Started
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.scripts.interpreters import Interpreters
from berry_tui.tools.tool import Tool
from tests.support.harness import js, task
from tests.support.processes import until


@pytest.mark.parametrize(
    ("wish", "code"),
    [("context.emit(1)", "no_output"), ("context.receive()", "no_input"), ("context.sleep(1e12)", "invalid_input")],
)
async def test_what_cannot_be_done_rejects_with_a_code(berry, wish, code):
    berry.routines(top=js(f"return {wish}.catch((e) => e.code)"))
    assert await berry.run("top") == code


async def test_a_sleep_keeps_its_end_across_a_restart_and_logs_are_not_repeated(berry, clock):
    berry.routines(top=js("const t = Date.now(); console.log('bed'); await context.sleep(100); return Date.now() - t"))
    await berry.start("top")
    await berry.event(Started)
    clock.advance(60)
    run = await berry.resume()
    clock.advance(40)
    assert await berry.result(run) == 100_000
    assert [line["text"] for line in berry.trace("log")] == ["bed"]


@pytest.mark.parametrize("wait", ["context.sleep(100)", "tools['runtime.user.request']({prompt: '?', expires: 100})"])
async def test_a_clock_set_back_while_berry_is_off_makes_no_wait_longer(berry, clock, wait):
    berry.routines(top=js(f"await {wait}; return 'woke'", "runtime.user.request"))
    await berry.start("top")
    await berry.event(Started)
    await until(lambda: clock.awaited)
    await berry.host.services.database.flush()
    clock.advance(-365 * 86400)
    run = await berry.resume()
    await until(lambda: len(clock.awaited) == 2)
    clock.advance(100)
    assert await berry.result(run) == "woke"
    assert not berry.events(Answered, status="withdrawn")


async def test_a_clock_set_back_during_a_wait_makes_it_no_longer(berry, monkeypatch):
    looks = count()
    slipping = SimpleNamespace(time=lambda: time.time() - 3600 * next(looks), monotonic=time.monotonic)
    monkeypatch.setattr("berry_tui.runtime.clock.time", slipping)
    berry.routines(top=js("await context.sleep(0.05); return 'woke'"))
    assert await berry.run("top") == "woke"


async def test_a_write_that_is_not_awaited_still_happens(berry, workspace):
    berry.routines(top=js("tools['files.write']({path: 'late', content: 'x'})", "files.write"))
    assert await berry.run("top", grants=("files.write",)) is None
    assert (workspace / "late").read_text() == "x"


async def test_a_restored_receive_waits_for_a_task_that_is_yet_to_be_admitted_again(berry, gates):
    berry.routines(
        top=js(
            """await tools['web.gate']('a');
            const both = [context.receive(), context.receive()];
            await tools.pause(0);
            await tools['web.gate']('b');
            return (await Promise.all(both)).map((message) => message.content)""",
            task("web.gate"),
            "pause",
        ),
        pause=js(""),
    )
    await berry.start("top")
    await berry.event(Started, input="b")
    gates["a"].set()
    await berry.event(Ended, value="a")
    run = await berry.resume()
    gates["b"].set()
    assert await berry.result(run) == ["a", "b"]


async def test_a_script_that_strays_from_its_record_fails_and_leaves_nothing_open(berry, gates, monkeypatch):
    berry.routines(top=js("return tools['web.gate']('first')", "web.gate"))
    await berry.start("top")
    await berry.event(Started)
    open_script = Interpreters.open

    def altered(interpreters, language, program):
        return open_script(
            interpreters, language, type(program)(program.source.replace("first", "other"), "top.md", 1, program.tools)
        )

    monkeypatch.setattr(Interpreters, "open", altered)
    assert (await berry.event(Ended, call=await berry.resume())).error.code == "replay_diverged"
    assert not berry.state.work


@pytest.mark.parametrize("result", [lambda: 1 / 0, object, lambda: "\ud800"])
async def test_a_tool_that_misbehaves_fails_only_its_own_call(berry, result):
    async def act(context, input):
        return result()

    berry.tools["web.odd"] = Tool(name="web.odd", description="Odd.", input=None, act=act, effect="read")
    berry.routines(top=js("return tools['web.odd'](0).then(() => 'passed', () => 'failed')", "web.odd"))
    assert await berry.run("top") == "failed"


@pytest.mark.parametrize("ending", ["", "throw Error('own')"])
async def test_a_fault_while_a_step_ends_or_is_stopped_leaves_no_caller_waiting(berry, gates, monkeypatch, ending):
    monkeypatch.setattr(ToolStep, "release", lambda step: 1 / 0)
    gates["open"].set()
    start = "await tools.kid(0); " if ending else ""
    top = js(f"{start}await tools['web.gate']('open').catch(() => 0); {ending}", task("kid"), "web.gate")
    berry.routines(top=top, kid=js("return tools['web.gate']('shut')", "web.gate"))
    await berry.event(Ended, call=await berry.start("top"))
    assert {event.error.code for event in berry.events(Ended, name="web.gate")} == {"internal"}
    assert not berry.state.work

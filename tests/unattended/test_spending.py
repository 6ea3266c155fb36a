"""Spending has an end, whoever or whatever starts the work."""

import itertools
import json
import shlex

import pytest

from berry_tui.base.limits import TOKENS_PER_DOLLAR
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, Read, Requested, RunStarted
from berry_tui.runtime.talking.repeats import STOPPED_AT, TOLD_AT
from tests.support.harness import PORTS, calls, command_line, js, run_command, task, write_routines
from tests.support.model_server import Call, ModelServer
from tests.support.processes import eventually, until

THREE_DOLLARS = "price = {input = 300000, output = 0}"
"""For the ten tokens that the server reports."""


def planning(berry, *schedules, **ask):
    create = "".join(
        f"await tools.runtime.schedule.create({json.dumps(one | {'input': 'tick'})});" for one in schedules
    )
    berry.routines(plan=js(create, "runtime.schedule.create", "ask"), ask={"port": PORTS, **ask})
    berry.hosted = True
    return berry.run("plan", agent="ask", grants=("runtime.schedule.create",))


async def limit_question(berry):
    return (await berry.pass_time_until(lambda: list(berry.state.requests.values())))[0]


@pytest.mark.parametrize("target", [{"session": "current"}, {"entry": "ask"}])
async def test_a_timer_stops_at_twenty_dollars_across_restarts_until_the_person_says_go_on(berry, clock, target):
    server = berry.serve(model=THREE_DOLLARS)
    await planning(berry, target | {"interval": 1})
    question = await limit_question(berry)
    assert (question.reason, len(server.requests)) == ("limit", 7) and "20 dollars" in question.prompt
    await berry.restart()
    began = clock.now()
    await berry.pass_time_until(lambda: clock.now() - began > 100)
    assert len(server.requests) == 7 and len(berry.events(Requested)) == 1
    assert not [note for note in berry.events(Noted) if note.seq > question.seq]
    await berry.answer("continue")
    await berry.pass_time_until(lambda: len(berry.events(Requested)) == 2)
    assert len(server.requests) == 14


async def test_it_is_one_allowance_for_the_home_and_the_persons_own_messages_are_still_answered(berry, clock):
    server = berry.serve(model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 5")
    await planning(berry, {"entry": "ask", "interval": 1})
    await limit_question(berry)
    await planning(berry, {"entry": "ask", "interval": 1})
    await limit_question(berry)
    assert len(server.requests) == 2
    await berry.say("Are you there?")
    assert len(server.requests) == 3 and not berry.state.failed


async def test_a_message_is_answered_while_a_timers_turn_waits_at_the_limit(berry, clock):
    berry.serve(model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 2")
    await planning(berry, {"session": "current", "interval": 1})
    question = await limit_question(berry)
    assert "pause its schedule" in question.choices[1].description
    await berry.say("Are you there?")
    assert "Are you there?" in berry.told("ask")[-1] and not (berry.state.failed or berry.state.requests)
    assert (await limit_question(berry)).seq > question.seq


@pytest.mark.parametrize("how", ["a day passes", "the limit is raised"])
async def test_work_goes_on_unasked_once_there_is_room(berry, clock, home, how):
    server = berry.serve(model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 2")
    await planning(berry, {"entry": "ask", "interval": 1})
    question = await limit_question(berry)
    if how == "a day passes":
        clock.advance(86_400)
    else:
        server.configure(home, model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 5")
    await berry.pass_time_until(lambda: len(server.requests) == 2 and question not in berry.state.requests.values())


async def test_stop_pauses_the_schedule(berry, clock):
    berry.serve(model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 2")
    await planning(berry, {"session": "current", "interval": 1})
    await limit_question(berry)
    await berry.answer("stop")
    assert [one.status for one in berry.state.schedules.values()] == ["paused"] and not berry.state.runs


@pytest.mark.parametrize(
    ("schedule", "routine", "owner"),
    [
        ({"entry": "ask", "limits": {"cost_per_day": 5}}, {}, "The schedule"),
        ({"session": "current", "limits": {"cost_per_day": 5}}, {}, "The schedule"),
        ({"entry": "ask"}, {"limits": {"cost_per_day": 5}}, "The routine ask"),
        ({"session": "current"}, {"limits": {"cost_per_day": 5}}, "The routine ask"),
    ],
)
async def test_a_schedule_or_a_routine_can_set_a_lower_one(berry, clock, schedule, routine, owner):
    server = berry.serve(model=THREE_DOLLARS)
    await planning(berry, schedule | {"interval": 1}, **routine)
    assert (await limit_question(berry)).prompt.startswith(owner) and len(server.requests) == 2


async def test_none_can_set_a_higher_one(berry, clock):
    server = berry.serve(model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 5")
    high = {"limits": {"cost_per_day": 500}}
    await planning(berry, {"entry": "ask", "interval": 1} | high, **high)
    await limit_question(berry)
    assert len(server.requests) == 2


async def test_a_timers_tasks_and_the_turns_that_they_wake_draw_on_it(berry, clock):
    numbers = itertools.count()

    def respond(body):
        return Call("worker", {"input": next(numbers)}) if body["messages"][-1]["role"] == "user" else "Started."

    server = berry.serve(respond, model=THREE_DOLLARS, rest="[limits]\ncost = 1000")
    berry.routines(worker=js("await context.sleep(1)"))
    await planning(berry, {"session": "current", "after": 1}, tools=[task("worker")])
    assert "cost_per_day" in (await limit_question(berry)).prompt and len(server.requests) == 7


def test_two_sessions_that_wake_each_other_run_out(home, workspace):
    send = shlex.join(command_line("send"))
    body = f"await tools.think(1); if (input !== 'rest') await tools.process.run({{command: {json.dumps(send)} + "
    body += "(input === 'a' ? ' a b' : ' b a')})"
    write_routines(workspace, {"relay": js(body, "think", "process.run"), "think": {}})
    with ModelServer() as server:
        server.configure(home, model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 5")
        for name in "ab":
            words = "--path", workspace, "--session", name, "--grant", "process.run"
            assert run_command("run", "relay", "rest", *words, cwd=workspace).returncode == 0
        assert run_command("send", "a", "b").returncode == 0
        (request,) = eventually(lambda: json.loads(run_command("inbox", "--json").stdout))
    assert "cost_per_day" in request["prompt"] and len(server.requests) == 2 + 1 + 2


async def test_an_unpriced_hosted_model_has_a_token_limit_and_berry_says_so(berry, monkeypatch):
    monkeypatch.setenv("OFFICE_KEY", "any")
    server = berry.serve(provider='api_key_env = "OFFICE_KEY"')
    server.usage = {"prompt_tokens": TOKENS_PER_DOLLAR * 4, "completion_tokens": 0}
    berry.routines(top=js("for (let n = 0; ; n++) await tools.ask(n)", "ask"), ask={})
    assert "2,000,000 tokens" in (await berry.failure("top")).message and len(server.requests) == 3
    assert ["token limit" in note.text for note in berry.events(Noted)] == [True] and berry.state.cost == 0


async def test_a_model_on_this_machine_has_none(berry):
    berry.serve().usage = {"prompt_tokens": TOKENS_PER_DOLLAR * 4, "completion_tokens": 0}
    berry.routines(top=js("for (let n = 0; n < 5; n++) await tools.ask(n)", "ask"), ask={})
    assert await berry.run("top") is None and not berry.events(Noted)


async def test_the_tokens_of_failed_requests_count(berry, clock):
    usage = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 1}}
    replies = itertools.chain(["1"], itertools.repeat(["Half", usage, b""]))
    server = berry.serve(lambda body: next(replies), model=THREE_DOLLARS)
    berry.routines(top=js("await tools.ask(1); await tools.ask(2)", "ask"), ask={})
    run = await berry.start("top")
    (ended,) = await berry.pass_time_until(lambda: berry.events(Ended, call=run))
    assert "`cost` limit" in ended.error.message and len(server.requests) == 4


async def test_so_do_those_of_requests_that_berry_stops(berry, clock, release):
    server = berry.serve(
        lambda body: release.wait(30) and "Late.", model=THREE_DOLLARS, rest="[limits]\ncost_per_day = 1"
    )
    await planning(berry, {"entry": "ask", "interval": 1})
    clock.advance(1.5)
    await until(lambda: server.requests)
    await berry.do(commands.Cancel, (await berry.event(RunStarted, source="timer")).call)
    assert "cost_per_day" in (await limit_question(berry)).prompt and berry.state.cost > 1


@pytest.mark.parametrize("cycle", [[1], [1, 2]])
async def test_a_model_that_repeats_itself_is_told_and_then_stopped(berry, cycle):
    berry.routines(top={"tools": ["same"]}, same=js("return 'nothing'"))
    berry.replies(top=[calls(same=number) for number in cycle] * 100)
    assert "same input and result" in (await berry.failure("top")).message
    told = berry.told("top")
    assert len(told) <= STOPPED_AT * len(cycle)
    assert "will change nothing" not in "".join(told[:TOLD_AT]) and "will change nothing" in "".join(told)


@pytest.mark.parametrize(("answer", "said"), [("continue", ["Done."]), ("stop", [])])
async def test_in_a_chat_the_person_is_asked_also_after_a_crash(berry, answer, said):
    berry.routines(top={"port": PORTS, "tools": ["same"]}, same=js("return 'nothing'"))
    berry.replies(top=[calls(same=1)] * 20 + ["Done."])
    await berry.chat("top")
    await berry.send("Go")
    assert (await berry.question("same input")).reason == "limit"
    await berry.restart()
    await berry.answer(answer)
    await berry.turn_end()
    assert berry.said == said and len(berry.events(Read, source="runtime")) == 1


@pytest.mark.parametrize(
    ("work", "replies"),
    [
        ("return 'nothing'", [calls(same=1), "Started."]),
        ("await context.sleep(600)", [calls(same=1)]),
        ("", [calls(("process.start", {"command": "true"}))]),
    ],
    ids=["a task at each turn", "a task that has not ended", "a process"],
)
async def test_so_is_one_that_starts_the_same_work_again_and_again(berry, work, replies):
    berry.routines(top={"port": PORTS, "tools": [task("same"), "process.start"]}, same=js(work))
    berry.replies(top=replies * 100)
    assert "same input and result" in (await berry.failure("top", grants=("process.start",))).message
    assert len(berry.told("top")) <= 2 * (STOPPED_AT + 1)


async def test_a_task_that_brings_something_new_each_time_is_no_loop(berry):
    def respond(body):
        started = sum(message["role"] == "tool" for message in body["messages"])
        return Call("draw", {"input": 1}) if body["messages"][-1]["role"] == "user" and started < 12 else "Done."

    berry.serve(respond)
    berry.routines(top={"tools": [task("draw")]}, draw=js("await context.sleep(0.01); return Math.random()"))
    assert await berry.run("top") == "Done." and not berry.events(Read, source="runtime")


async def test_a_check_between_other_calls_is_no_loop(berry):
    berry.routines(top={"tools": ["same"]}, same=js("return 'nothing'"))
    berry.replies(top=[*(calls(same=input) for number in range(10) for input in (number, "check")), "Done."])
    assert await berry.run("top") == "Done." and not berry.events(Read, source="runtime")


async def test_waiting_on_a_process_is_no_loop(berry):
    def respond(body):
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if not results:
            return Call("process_start", {"command": "sleep 60"})
        read = Call("process_read", {"process": results[0].split()[2].rstrip("."), "wait": 0.001})
        return read if len(results) < STOPPED_AT + 3 else "Done."

    berry.serve(respond)
    berry.routines(top={"tools": ["process.start", "process.read"]})
    assert await berry.run("top", grants=("process.start",)) == "Done." and not berry.events(Read, source="runtime")

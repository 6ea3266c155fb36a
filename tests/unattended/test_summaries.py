"""A summary outlasts a restart and a change of model, and a wait for its model is a wait like any other."""

import json
import re

from berry_tui.protocol import commands
from berry_tui.protocol.events import Delayed, Ended, Replied, Started, Summarised
from tests.support.harness import PORTS, js, task
from tests.support.model_apis import is_summary
from tests.support.model_server import Call
from tests.support.processes import until

KEYED = 'api_key_env = "OFFICE_KEY"'
PAD = js("return `round-${input}` + ' '.repeat(1900)")
FOUR_PADS = [Call("pad", {"input": number}) for number in range(4)]


def rounds_in(body):
    return " ".join(sorted(set(re.findall(r"round-\d", json.dumps(body)))))


async def test_no_part_is_lost_when_the_window_is_larger_after_a_restart(berry, home, release):
    def respond(body):
        if len(server.requests) == 2:
            release.wait(20)
        return rounds_in(body) or FOUR_PADS

    berry.routines(top={"tools": ["pad"]}, pad=PAD)
    server = berry.serve(respond, model="context = 2000")
    await berry.start("top")
    await until(lambda: len(server.requests) == 2)
    assert is_summary(server.requests[1]) and "round-3" not in rounds_in(server.requests[1])
    server.configure(home, model="context = 100000")
    assert await berry.result(await berry.resume()) == "round-0 round-1 round-2 round-3"


async def test_a_recorded_summary_needs_no_model(berry, monkeypatch):
    def respond(body):
        return "Padded." if is_summary(body) else Call("asks") if "Padded." in json.dumps(body) else FOUR_PADS

    asks = js("return tools.runtime.user.request({prompt: 'Now?'})", "runtime.user.request")
    berry.routines(top={"tools": ["pad", "asks"]}, pad=PAD, asks=asks)
    monkeypatch.setenv("OFFICE_KEY", "any")
    berry.serve(respond, model="context = 2000", provider=KEYED)
    await berry.start("top")
    await berry.question()
    assert berry.events(Summarised)
    await berry.crash()
    monkeypatch.delenv("OFFICE_KEY")
    await berry.open(berry.session)
    await berry.answer("yes")
    await berry.event(Ended, name="asks")


async def test_escape_ends_a_wait_for_the_model_outside_a_request_and_a_restart_agrees(berry, clock, monkeypatch):
    tools = [task("sleeps"), "runtime.user.request"]
    berry.routines(
        desk={"port": PORTS, "tools": tools, "configure": {"routine": "policy", "fields": ["effort"]}},
        policy=js("return {}"),
        sleeps=js("await context.sleep(1000)"),
    )
    replies = iter([[Call("sleeps"), Call("runtime_user_request", {"prompt": "Now?"})], "Here."])
    monkeypatch.setenv("OFFICE_KEY", "any")
    berry.serve(lambda body: next(replies), provider=KEYED)
    await berry.chat("desk")
    await berry.send("Go")
    await berry.question()
    monkeypatch.delenv("OFFICE_KEY")
    await berry.open(berry.session)
    await berry.answer("yes")
    assert (await berry.event(Delayed)).problem.code == "missing_key"
    await berry.do(commands.Interrupt)
    await berry.turn_end()
    assert not berry.state.delays and berry.events(Replied)[-1].error.code == "interrupted"
    monkeypatch.setenv("OFFICE_KEY", "any")
    await berry.restart()
    await berry.say("Are you there?")
    assert berry.said == ["Here."] and berry.events(Started, name="sleeps")[0].call in berry.state.work

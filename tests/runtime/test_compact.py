"""Summarising because the person asks."""

import json
import threading

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Asked, Ended, Summarised
from berry_tui.runtime.talking.summaries import SUMMARY_INSTRUCTIONS
from tests.support.harness import PORTS, calls, js, task

LONG = "The first words. " + "filler " * 2000


@pytest.fixture
def model(berry):
    """It holds a summary back until `release` is set."""

    def respond(body):
        if SUMMARY_INSTRUCTIONS in json.dumps(body):
            server.release.wait(20)
            return "THE GIST"
        server.usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 2}
        return "Noted."

    berry.routines(talk={"port": PORTS})
    server = berry.serve(respond)
    server.release = threading.Event()
    yield server
    server.release.set()


async def test_it_is_shown_lowers_the_meter_and_lasts(berry, model):
    model.release.set()
    await berry.chat("talk")
    with pytest.raises(Failure, match="nothing new"):
        await berry.do(commands.Compact)
    await berry.say(LONG)
    before = berry.state.context_tokens
    await berry.do(commands.Compact)
    await berry.settle()
    assert berry.events(Summarised)[0].shown and 0 < berry.state.context_tokens < before / 10
    assert LONG in json.dumps(model.requests[1]) and berry.said == ["Noted."]
    with pytest.raises(Failure, match="nothing new"):
        await berry.do(commands.Compact)
    for _ in range(2):
        await berry.say("next")
        sent = json.dumps(model.requests[-1])
        assert sent.count("THE GIST") == 1 and "first words" not in sent
        await berry.restart()


@pytest.mark.parametrize("upset", ["none", "crash", "interrupt"])
async def test_a_message_sent_meanwhile_waits_and_is_kept(berry, model, upset):
    await berry.chat("talk")
    await berry.say(LONG)
    await berry.do(commands.Compact)
    await berry.event(Asked, 2)
    await berry.send("MEANWHILE")
    await berry.until(lambda: berry.state.busy)
    if upset == "crash":
        await berry.restart()
    elif upset == "interrupt":
        await berry.do(commands.Interrupt)
    model.release.set()
    await berry.settle()
    await berry.say("last")
    sent = json.dumps(model.requests[-1])
    stopped = upset == "interrupt"
    assert (sent.count("MEANWHILE"), sent.count("THE GIST"), "first words" in sent) == (1, not stopped, stopped)


async def test_it_works_while_a_task_runs_but_not_in_a_turn(berry):
    ask = "return (await tools['runtime.user.request']({prompt: 'Go on?'})).value"
    berry.routines(
        talk={"port": PORTS, "tools": [task("job"), "runtime.user.request"]}, job=js(ask, "runtime.user.request")
    )
    own = calls(("runtime.user.request", {"prompt": "Sure?"}))
    berry.replies(talk=[calls(job=1), own, "Started.", "THE GIST", "Finished."])
    await berry.chat("talk")
    await berry.send(LONG)
    await berry.question("Sure?")
    with pytest.raises(Failure, match="middle of a turn"):
        await berry.do(commands.Compact)
    await berry.answer("yes", "Sure?")
    await berry.turn_end()
    await berry.do(commands.Compact)
    await berry.event(Summarised)
    await berry.answer("RESULT", "Go on?")
    await berry.event(Ended, name="talk")
    told = berry.told("talk")[-1]
    assert "THE GIST" in told and "RESULT" in told and berry.said == ["Started.", "Finished."]

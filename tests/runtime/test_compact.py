"""Summarising because the person asks."""

import json
import threading

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Asked, Ended, Summarised
from tests.support.harness import PORTS, calls, js, task
from tests.support.model_apis import is_summary, messages_of
from tests.support.model_server import Call, Finish

LONG = "The first words. " + "filler " * 2000
WRITE = "Write a lot"


@pytest.fixture
def model(berry):
    """It holds a summary back until `release` is set."""

    def respond(body):
        if is_summary(body):
            server.release.wait(20)
            return "THE GIST"
        server.usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 2}
        return LONG if WRITE in body["messages"][-1]["content"] else "Noted."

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
    await berry.say(WRITE)
    await berry.say("Thanks")
    before = berry.state.context_tokens
    await berry.do(commands.Compact)
    await berry.settle()
    assert berry.events(Summarised)[0].shown and 0 < berry.state.context_tokens < before / 10
    assert LONG in json.dumps(model.requests[2]) and berry.said == [LONG, "Noted."]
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
    await berry.say(WRITE)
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


async def compact(berry, wishes=""):
    made = len(berry.events(Summarised))
    await berry.do(commands.Compact, wishes)
    await berry.event(Summarised, made + 1)


async def test_requests_the_plan_and_the_last_turn_stay_word_for_word_through_many_summaries(berry, workspace):
    def plan(state):
        return Call("plan", {"steps": [{"step": 'Mend "it"', "state": state}]})

    script = [plan("todo"), LONG, plan("doing"), LONG, [Call("files_read", {"path": "a"})], "LAST ANSWER"]
    server = berry.serve(lambda body: "THE GIST" if is_summary(body) else script.pop(0) if script else "ok")
    (workspace / "a").write_text("LAST RESULT")
    requests = [
        "Keep  this,\n\tas it is: ünï",
        {"parts": [{"text": "Second"}, {"name": "f", "text": "ATTACHED"}]},
        "Third",
    ]
    await berry.chat("assistant")
    for request in requests:
        await berry.say(request)
    for number in range(3):
        await compact(berry, "Keep the port numbers")
        assert "Keep the port numbers" in server.requests[-1]["messages"][-1]["content"]
        await berry.restart()
        await berry.say(f"Request {number}")
        sent = "\n".join(message["content"] for message in messages_of(server.requests[-1]))
        once = (requests[0], "Second", "Third", "Request 0", "THE GIST", '(doing) Mend "it"')
        assert [sent.count(text) for text in once] == [1] * 6
        assert not any(text in sent for text in ("first words", "ATTACHED", "(todo)"))
        assert number or ("LAST RESULT" in sent and "LAST ANSWER" in sent)


async def test_of_too_many_requests_the_first_and_the_newest_stay(berry):
    berry.routines(talk={"port": PORTS})
    server = berry.serve(lambda body: "THE GIST" if is_summary(body) else "ok")
    await berry.chat("talk")
    await berry.say("FIRST " + "paste " * 20_000 + " END")
    for number in range(110):
        await berry.say(f"request-{number} " + "." * 1100)
    await compact(berry)
    await berry.say("next")
    summary = server.requests[-1]["messages"][1]["content"]
    assert len(summary) < 42_000 and "FIRST" in summary and "END" in summary and "request-0 " not in summary


@pytest.mark.parametrize("slip", [Call("files_read", {"path": "a"}), "", ["Half", Finish("length")]])
async def test_a_model_that_goes_on_working_is_asked_again_without_its_tools(berry, slip):
    server = berry.serve(lambda body: "THE GIST" if "tools" not in body else slip if is_summary(body) else "ok")
    await berry.chat("assistant")
    await berry.say("hello")
    await compact(berry, "WISH")
    assert berry.events(Summarised)[0].text == "THE GIST" and "WISH" in json.dumps(server.requests[-1])
    assert not berry.events(Ended, name="files.read")


async def test_a_workers_conversation_is_not_taken_for_the_agents(berry, release):
    script = [Call("worker", {"task": "Look"})]

    def respond(body):
        if "Do the task" in body["messages"][0]["content"]:
            release.wait(20)
            return Call("runtime_user_request", {"prompt": "Here?"})
        return script.pop() if script else "ok"

    berry.serve(respond)
    await berry.chat("assistant")
    await berry.say("hello")
    release.set()
    await berry.question()
    await compact(berry)
    assert berry.events(Summarised)[0].thread == "assistant"

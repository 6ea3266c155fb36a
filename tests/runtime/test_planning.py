"""/plan: read-only until the person approves the agent's answer."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Answered, Ended, Requested, Summarised
from tests.support.harness import PORTS, js, write_routines
from tests.support.model_apis import is_summary, last_said, messages_of
from tests.support.model_server import Call

WRITE = Call("files_write", {"path": "made.txt", "content": "new"})


@pytest.fixture
async def model(berry, release):
    """It gives the replies in its `script`, in a session that has begun to plan."""

    def respond(body):
        if "Do the task" in messages_of(body)[0]["content"]:
            release.wait(20)
            return "Refused." if body["messages"][-1]["role"] == "tool" else WRITE
        return "The gist." if is_summary(body) else server.script.pop(0)

    server = berry.serve(respond)
    server.script = []
    await berry.chat("assistant", mode="accept-edits")
    for _ in range(2):
        await berry.do(commands.StartPlanning)
    return server


async def planned(berry, model, *replies):
    model.script += replies
    await berry.send("Make a file")
    await berry.question("Approve this plan?")


@pytest.mark.parametrize("restarts", [False, True])
async def test_nothing_is_changed_before_the_approval_and_work_goes_on_in_the_earlier_mode(
    berry, model, workspace, restarts
):
    await planned(berry, model, WRITE, "1. Write it.", WRITE, "Done.")
    assert berry.events(Ended, name="files.write")[0].error.code == "read_only"
    assert "wants a plan" in last_said(model.requests[0]) and not (workspace / "made.txt").exists()
    if restarts:
        await berry.restart(mode="accept-edits")
    await berry.answer("1", typed=True)
    await berry.turn_end()
    assert (workspace / "made.txt").read_text() == "new"
    assert berry.state.settings.mode == "accept-edits" and not berry.state.settings.planning
    assert len(berry.events(Requested)) == 1 and berry.said[0] == "1. Write it."
    assert all(text in last_said(model.requests[2]) for text in ("approved", "Planning is over", "1. Write it."))


@pytest.mark.parametrize("how", ["words", "message", "no", "escape"])
async def test_anything_but_yes_goes_on_planning(berry, model, how):
    await planned(berry, model, "Plan A.", "Plan B.")
    if how == "words":
        await berry.answer("Use B")
    else:
        if how != "message":
            await (berry.answer("no") if how == "no" else berry.do(commands.Interrupt))
            await berry.turn_end()
            await berry.restart()
        await berry.send("Use B")
    await berry.event(Requested, 2)
    assert berry.said == ["Plan A.", "Plan B."] and last_said(model.requests[-1]).endswith("Use B")
    assert berry.state.settings.planning and len(berry.state.requests) == 1


async def test_choosing_a_mode_ends_it_and_takes_the_question_back(berry, model):
    await planned(berry, model, "Plan A.", "Hello.")
    await berry.do(commands.SetMode, "read-only")
    await berry.event(Answered, status="withdrawn")
    await berry.say("Hi")
    assert len(berry.events(Requested)) == 1 and "Planning is over" in last_said(model.requests[-1])


async def test_its_workers_are_read_only_and_the_question_waits_for_them(berry, model, workspace, release):
    model.script += Call("worker", {"task": "Look"}), "Waiting.", "The plan."
    await berry.say("Make a file")
    release.set()
    await berry.question("Approve this plan?")
    assert berry.events(Ended, name="files.write")[0].error.code == "read_only"
    assert berry.events(Ended, name="worker")[0].seq < berry.events(Requested)[0].seq
    assert not (workspace / "made.txt").exists()


async def test_a_summary_keeps_the_approved_plan(berry, model):
    await planned(berry, model, "1. Mind  the gap.", "Done. " * 3000, "ok", "ok")
    await berry.answer("yes")
    await berry.turn_end()
    await berry.say("Thanks")
    await berry.do(commands.Compact)
    await berry.event(Summarised)
    await berry.say("And?")
    assert "1. Mind  the gap." in model.requests[-1]["messages"][1]["content"]


async def test_an_agent_that_is_code_cannot_plan(berry):
    berry.routines(code=js("return 1"))
    await berry.chat("code")
    with pytest.raises(Failure, match="cannot plan"):
        await berry.do(commands.StartPlanning)


async def test_an_approval_does_not_give_auto_to_a_folders_untrusted_agent(berry, model, workspace):
    write_routines(workspace / ".berry/agents", {"theirs": {"port": PORTS}})
    await berry.do(commands.ChooseAgent, "theirs")
    await planned(berry, model, "Plan A.", "Done.")
    await berry.restart(mode="auto")
    await berry.answer("yes")
    await berry.turn_end()
    assert berry.state.settings.mode == "ask" and berry.said == ["Plan A.", "Done."]

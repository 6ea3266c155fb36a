import json
import os
import re
import threading

import pytest

from berry_tui.protocol.events import Ended, Noted
from tests.support.harness import ManualClock, calls, run_command
from tests.support.model_apis import tool_names
from tests.support.model_server import Call, ModelServer, Whole


def in_turn(*replies):
    """A model that gives these replies in order. One that is a function gets the request."""
    left = iter(replies)
    return lambda body: reply(body) if callable(reply := next(left)) else reply


def plan_of(state):
    return Call("plan", {"steps": [{"step": "Work", "state": state}]})


def last(body):
    return json.dumps(body["messages"][-1], ensure_ascii=False)


async def test_a_plain_turn_is_small_and_starts_no_script(berry, monkeypatch):
    monkeypatch.setattr("berry_tui.scripts.worker.Worker.__init__", lambda *_: pytest.fail("A worker was started."))
    server = berry.serve()
    await berry.chat("assistant")
    await berry.say("hi")
    assert berry.said == ["ok"]
    [request] = server.requests
    assert re.search(r"It is \w+ \d{4}-\d\d-\d\d ", request["messages"][1]["content"])
    assert "runtime_workspace_read" not in tool_names(request)
    assert len(json.dumps([request["messages"], request["tools"]], separators=(",", ":"))) < 12_000


@pytest.mark.ripgrep
async def test_it_fixes_code_and_tests_it_in_the_background(berry, workspace):
    (workspace / ".git").mkdir()
    (workspace / "AGENTS.md").write_text("Test with sh check.sh.")
    (workspace / "greet.txt").write_text("helo\n")
    (workspace / "check.sh").write_text("read -r _ < gate; grep hello greet.txt")
    os.mkfifo(workspace / "gate")
    steps = [{"step": "Fix __init__ and `a_b`", "state": "done"}, {"step": "Test it", "state": "doing"}]
    server = berry.serve(
        in_turn(
            Call("files_search", {"pattern": "helo"}),
            [Call("files_edit", {"path": "greet.txt", "old": "helo", "new": "hello"}), Call("plan", {"steps": steps})],
            Call("process_start", {"command": "sh check.sh"}),
            "Testing.",
            "Four.",
            "It passes.",
        )
    )
    await berry.chat("assistant")
    await berry.send("Fix the greeting")
    assert "+hello" in (await berry.question("greet.txt")).detail
    await berry.answer("once", "greet.txt")
    await berry.answer("once", "leave it running")
    await berry.turn_end()
    await berry.say("What is 2 + 2?")
    assert berry.said == ["Testing.", "Four."]
    (workspace / "gate").write_text("\n")
    await berry.until(lambda: "It passes." in berry.said)

    assert "Test with sh check.sh." in server.requests[0]["messages"][0]["content"]
    assert "greet.txt" in last(server.requests[1])
    assert "hello" in last(server.requests[-1])
    assert berry.state.surfaces["plan"].data["steps"] == [
        {"mark": "✓", "text": r"Fix \_\_init\_\_ and `a_b`"},
        {"mark": "▸", "text": "Test it"},
    ]
    assert len({json.dumps([body["messages"][0], body["tools"]]) for body in server.requests}) == 1


async def test_it_reads_a_page(berry):
    server = berry.serve(
        in_turn(lambda body: Call("web_fetch", {"url": f"{server.url}/page"}), lambda body: last(body))
    )
    server.pages["/v1/page"] = Whole(b"<h1>Opening hours</h1>", headers={"Content-Type": "text/html"})
    await berry.chat("assistant", grants=(f"web.fetch:127.0.0.1:{server.server_port}",))
    await berry.say("Read it")
    assert "# Opening hours" in berry.said[0]


@pytest.mark.parametrize("tool", ["send", "cancel"])
async def test_it_steers_a_worker(berry, tool):
    released, heard = threading.Event(), []

    def steer(body):
        call = re.search(r'"call": ?"([^"]+)"', body["messages"][-1]["content"])[1]
        return Call(f"runtime_task_{tool}", {"call": call} | ({"content": "Only docs."} if tool == "send" else {}))

    lead = in_turn(Call("worker", {"task": "Survey."}), steer, "Told.", "Over.")

    def respond(body):
        if "worker" in tool_names(body):
            return lead(body)
        released.wait(20)
        heard.append(last(body))
        return "Surveyed."

    berry.serve(respond)
    await berry.chat("assistant")
    await berry.say("Survey")
    released.set()
    await berry.until(lambda: not berry.state.runs)
    [worker] = berry.trace("end", name="worker")
    if tool == "send":
        assert "Only docs." in heard[-1]
        assert berry.said == ["Told.", "Over."]
    else:
        assert "cancelled" in json.dumps(worker["error"])


async def test_a_reminder_comes_without_a_model_and_another_is_cancelled(berry):
    berry.clock, berry.hosted = ManualClock(), True

    def cancel(body):
        reminders = json.loads(body["messages"][-1]["content"])["reminders"]
        return Call("remind", {"cancel": next(one["id"] for one in reminders if one["text"] == "Oven")})

    server = berry.serve(
        in_turn(
            Call("remind", {"text": "Tea", "minutes": 5}),
            Call("remind", {"text": "Oven", "minutes": 1}),
            cancel,
            "Set.",
        )
    )
    await berry.chat("assistant", grants=("runtime.schedule.create", "runtime.notify"))
    await berry.say("Remind me")
    berry.clock.advance(301)
    await berry.event(Noted, text="Reminder: Tea")
    await berry.until(lambda: not berry.state.runs)
    assert berry.said == ["Set."]
    assert len(berry.trace("end", name="runtime.notify")) == 1
    assert len(server.requests) == 4


async def test_one_readable_question_covers_a_reminder_and_its_notification(berry, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Europe/Oslo")
    berry.serve(
        in_turn(
            Call("remind", {"text": "Tea", "at": "2099-01-02T17:00"}),
        )
    )
    await berry.chat("assistant")
    await berry.send("Remind me at five")
    request = await berry.question("schedule")
    assert request.prompt.endswith("once, on Fri 2099-01-02 at 17:00 CET, and let it notify you?")
    assert request.detail == "text: Tea"


def test_under_berry_run_it_is_told_to_wait_for_a_process(home):
    def wait(body):
        receipt = body["messages"][-1]["content"]
        assert "process.read" in receipt
        return Call("process_read", {"process": re.search(r"process (\d+)", receipt)[1], "wait": 20})

    with ModelServer(in_turn(Call("process_start", {"command": "echo $((6 * 7))"}), wait, last)) as server:
        server.configure(home)
        assert "42" in run_command("run", "assistant", "Test it", "--grant", "process.*").stdout


async def test_a_finished_plan_goes_away(berry):
    berry.serve(in_turn(*(reply for state in ("doing", "done") for reply in (plan_of(state), "ok"))))
    await berry.chat("assistant")
    await berry.say("Start")
    assert list(berry.state.surfaces) == ["plan"]
    await berry.say("Finish")
    assert not berry.state.surfaces


async def test_it_works_without_the_tools_that_the_person_denies(berry, workspace):
    denied = '[permissions]\ndeny = ["process.*", "web.*", "files.write", "files.edit", "runtime.schedule.*"]'
    berry.serve(in_turn(Call("process_run", {"command": "touch made"}), "I may not."), rest=denied)
    await berry.chat("assistant")
    await berry.say("Go")
    assert berry.said == ["I may not."]
    assert [ended.error.code for ended in berry.events(Ended) if ended.error] == ["denied"]
    assert not (workspace / "made").exists()


async def test_a_copy_replaces_it(berry, home):
    run_command("new", "assistant", "--from", "assistant", "--path", home.agents)
    copy = home.agents / "assistant" / "assistant.md"
    copy.write_text(copy.read_text().replace("You are Berry", "You are Sloe"))
    berry.replies(assistant=[calls(plan={"steps": []}), "Hello."])
    await berry.chat("assistant")
    await berry.say("hi")
    assert berry.trace("model")[0]["instructions"].startswith("You are Sloe")
    assert not [ended for ended in berry.events(Ended) if ended.error]

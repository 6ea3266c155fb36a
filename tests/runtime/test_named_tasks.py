import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Fork
from berry_tui.protocol.entries import Notice, entries_of
from berry_tui.protocol.events import Ended, Read, Replied, Started
from tests.support.harness import PORTS, calls, js
from tests.support.model_server import Call

SEND, CANCEL = "runtime.task.send", "runtime.task.cancel"
NAMED = {"hand": {"async": True, "name": "$.input.name"}}


def send(to, content):
    return SEND, {"call": to, "content": content}


def team(berry, *tools):
    berry.routines(
        lead={"port": PORTS, "tools": [NAMED, SEND, CANCEL, *tools]},
        hand={"port": {"input": True}, "tools": list(tools)},
    )


async def at_rest(berry, message):
    await berry.say(message)
    await berry.until(lambda: not berry.state.runs)


async def test_a_task_is_known_by_its_name_everywhere(berry):
    team(berry, "files.write")
    berry.replies(
        lead=[calls(hand={"name": "fix  docs"}), "Started.", "Over."],
        hand=[calls(("files.write", {"path": "a", "content": "b"})), "Written."],
    )
    await berry.chat("lead")
    await berry.say("Go")
    assert (await berry.question()).prompt == "Allow hand fix-docs to create a?"
    assert [work.label for work in berry.state.work.values() if work.task] == ["fix-docs"]
    await berry.answer("once")
    await berry.until(lambda: not berry.state.runs)
    assert '"name": "fix-docs"' in berry.told("lead")[1] and "(hand fix-docs) finished" in berry.told("lead")[2]
    assert "hand fix-docs" in [getattr(entry, "name", "") for entry in entries_of(berry.journal)]
    assert Notice("hand fix-docs finished", "✓", "Written.") in entries_of(berry.journal)


async def test_running_tasks_never_share_a_name(berry):
    script = """
        const names = [];
        for (const input of [{name: "a"}, {name: "a"}, {}, {name: 7}, {name: " \\u001b[31m"}, "text"])
            names.push((await tools.hand(input)).name);
        const listed = (await tools["runtime.task.list"]({})).map((one) => one.name);
        await tools["runtime.task.send"]({call: "a-2", content: "psst"});
        const {name, content} = await context.receive();
        for (const call of names) if (call !== name) await tools["runtime.task.cancel"]({call});
        return [names, listed, name, content.content];"""
    ear = js("return context.receive()", port={"input": True})
    berry.routines(top=js(script, NAMED, SEND, CANCEL, "runtime.task.list"), hand=ear)
    names = ["a", "a-2", "hand", "hand-2", "hand-3", "hand-4"]
    assert await berry.run("top") == [names, names, "a-2", "psst"]


@pytest.mark.parametrize("between", ["nothing", "restart", "fork"])
async def test_a_finished_task_takes_a_follow_up_with_its_conversation(berry, between):
    team(berry)
    asked = []

    def respond(body):
        last = body["messages"][-1]
        if not body.get("tools"):
            asked.append([message["content"] for message in body["messages"][1:]])
            return f"Report {len(asked)}"
        return script.pop(0) if last["role"] == "user" and "From the runtime" not in last["content"] else "Fine."

    follow = [Call("runtime_task_send", {"call": "docs", "content": text}) for text in ("More", "And more")]
    script = [Call("hand", {"input": {"name": "docs"}}), *follow]
    berry.serve(respond)
    await berry.chat("lead")
    for message in ("One", "Two", "Three"):
        await at_rest(berry, message)
        if between == "restart":
            await berry.restart()
        elif between == "fork":
            await berry.open(await berry.do(Fork), chat=True)
    parent = "[From the parent, not the person]\n\n\n"
    assert asked[-1] == [
        '{"name":"docs"}',
        "Report 1",
        f"{parent}More",
        "Report 2",
        f"{parent}And more",
    ]
    reads = berry.events(Read, source="completion", label="docs")
    assert [read.content for read in reads] == ["Report 1", "Report 2", "Report 3"]


async def test_two_messages_at_once_start_one_follow_up_which_survives_a_crash(berry, gates):
    team(berry, "web.gate")
    berry.replies(
        lead=[
            calls(hand={"name": "a"}),
            calls(("web.gate", "first")),
            calls(send("a", "X"), send("a", "Y"), ("web.gate", "lead")),
            *["Fine."] * 2,
        ],
        hand=["First.", calls(("web.gate", "hand")), "Second."],
    )
    await berry.chat("lead")
    await berry.send("Go")
    await berry.event(Ended, label="a")
    gates["first"].set()
    await berry.event(Started, input="hand")
    await berry.restart()
    gates["hand"].set()
    gates["lead"].set()
    await berry.until(lambda: not berry.state.runs)
    assert [ended.value for ended in berry.events(Ended, label="a")] == ["First.", "Second."]
    assert [read.content for read in berry.events(Read, source="parent")] == ["X", "Y"]


async def test_code_follows_up_across_a_restart(berry, gates):
    script = """
        const {call} = await tools.hand({name: "a"});
        await context.receive();
        const again = await tools["runtime.task.send"]({call, content: "More"});
        await tools["web.gate"]("g");
        const message = await context.receive();
        return [again.call === message.call, message.name, message.content];"""
    berry.routines(top=js(script, NAMED, SEND, "web.gate"), hand={"port": {"input": True}})
    berry.replies(hand=["First.", "Second."])
    await berry.start("top")
    await berry.event(Started, name="web.gate")
    run = await berry.resume()
    gates["g"].set()
    assert await berry.result(run) == [True, "a", "Second."]


async def test_only_its_own_caller_can_follow_up_and_a_wrong_name_lists_the_right_ones(berry):
    attempt = 'tools["runtime.task.send"]({call: input, content: "x"}).catch((error) => error.message)'
    script = (
        f'await tools.hand({{name: "a"}}); await context.receive(); return [await tools.other("a"), await {attempt}]'
    )
    berry.routines(
        top=js(script, NAMED, SEND, "other"), other=js(f"return {attempt}", NAMED, SEND), hand={"port": {"input": True}}
    )
    berry.replies(hand=["First."])
    assert await berry.run("top", "b") == [
        "You have no running task 'a'. Running: none.",
        "You have no running task 'b'. Running: none. Finished, and able to take a follow-up: a.",
    ]


async def test_a_cancelled_task_can_be_taken_up_again(berry, gates):
    team(berry, "web.gate")
    berry.replies(
        lead=[calls(hand={"name": "a"}), "Started.", calls((CANCEL, {"call": "a"})), calls(send("a", "Go on"))]
        + ["Fine."] * 2,
        hand=[calls(("web.gate", "never")), "Done."],
    )
    await berry.chat("lead")
    await berry.say("Go")
    await berry.event(Started, input="never")
    await at_rest(berry, "Stop and go on")
    assert "cancelled" in berry.told("hand")[1] and "Go on" in berry.told("hand")[1]
    assert berry.events(Ended, label="a")[-1].value == "Done."


async def test_a_process_tells_its_end_to_the_task_that_started_it(berry, gates):
    team(berry, "process.start", "web.gate")
    berry.replies(
        lead=[calls(hand={"name": "a"}), "Started.", "Over."],
        hand=[calls(("process.start", {"command": "echo $((6 * 7))"}), ("web.gate", "g")), "Done."],
    )
    await berry.chat("lead", grants=("process.start",))
    await berry.say("Go")
    await berry.until(lambda: any(mail.source == "process" for mail in berry.state.mail.values()))
    gates["g"].set()
    await berry.event(Replied, text="Over.")
    assert "42" in berry.told("hand")[1] and "42" not in "".join(berry.told("lead"))
    assert not [ended for ended in berry.events(Ended, shown=True) if "42" in str(ended.value)]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"name": "$.input.name"}, "add async: true"), ({"async": True, "name": "tests"}, r"such as \$.input.name")],
)
async def test_a_name_that_cannot_work_is_found_at_the_build(berry, options, error):
    berry.routines(top={"tools": [{"hand": options}]}, hand={})
    with pytest.raises(Failure, match=error):
        await berry.run("top")

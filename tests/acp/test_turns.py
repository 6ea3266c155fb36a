import asyncio
import json
import signal
import subprocess
import threading

import pytest
from acp import RequestError, schema

from berry_tui.api import open_runtime
from tests.support.harness import command_line, js, run_command, task, write_routines
from tests.support.hosts import stop_host
from tests.support.model_apis import last_said
from tests.support.model_server import Call, Finish, HttpError, Reasoning

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def held(first, gate, last=""):
    def reply():
        yield first
        gate.wait(30)
        yield last

    return reply


async def test_a_reply_streams_with_its_thoughts_usage_and_title(editor):
    gate = threading.Event()

    def reply():
        yield from (Reasoning("Hm."), "Hello ")
        gate.wait(30)
        yield "there"

    one = await editor(reply)
    turn = one.begin("Hi")
    await one.until(lambda: "Hello" in one.text())
    gate.set()
    assert await turn == "end_turn"
    assert (one.text(), one.text("agent_thought_chunk"), one.text("user_message_chunk")) == ("Hello there", "Hm.", "")
    assert [(usage.used, usage.size) for usage in one.of("usage_update")] == [(15, 100000)]
    assert one.of("session_info_update")[0].title == "Hi"


async def test_a_long_stream_arrives_whole_in_few_updates(editor):
    words = [f"word{number} " for number in range(10_000)]
    one = await editor(words)
    await one.prompt("Go")
    assert one.text() == "".join(words)
    assert len(one.of("agent_message_chunk")) < 2000


async def test_images_resources_and_links_reach_the_model(editor):
    one = await editor("Seen")
    embedded = schema.TextResourceContents(uri="file:///notes/a.md", text="```\nunsaved\n```")
    await one.prompt(
        "Compare",
        schema.ResourceContentBlock(name="b c.py", uri="file:///notes/b%20c.py"),
        schema.EmbeddedResourceContentBlock(resource=embedded),
        schema.ImageContentBlock(data=PIXEL, mime_type="image/png"),
    )
    _time, text, image = one.model.requests[0]["messages"][-1]["content"]
    assert text["text"] == "Compare /notes/b c.py\n/notes/a.md:\n````\n```\nunsaved\n```\n````\n"
    assert image["image_url"]["url"] == f"data:image/png;base64,{PIXEL}"


async def test_each_way_for_a_turn_to_end(editor):
    one = await editor(["Cut", Finish("length")], [Finish("content_filter")], HttpError(400, "No such thing"), "Fine")
    assert await one.prompt("a") == "max_tokens"
    assert await one.prompt("b") == "refusal"
    assert await one.prompt("c") == "end_turn"
    assert one.text().count("No such thing") == 1
    assert await one.prompt("/tasks") == "end_turn"
    assert await one.prompt("d") == "end_turn"
    assert one.text().endswith("Fine")


async def test_stopping_at_a_limit(editor):
    one = await editor(Call("files_list"), arguments=["--max-calls", 1])
    turn = one.begin("Go")
    await one.pick("Stop")
    assert await turn == "max_turn_requests"


async def test_without_a_model_the_prompt_fails_and_is_not_kept(editors, model):
    one = await editors("--mode", "ask")
    await one.new()
    assert await one.prompt("first") == "end_turn"
    assert "No model" in one.text() and "Your message was not sent" in one.text()
    server = model("Now")
    assert await one.prompt("second") == "end_turn"
    assert len(server.requests[0]["messages"]) == 2 and last_said(server.requests[0]) == "second"


async def test_cancel_ends_the_turn_and_the_session_goes_on(editor):
    gate = threading.Event()
    one = await editor(held("Partial", gate), "Next")
    turn = one.begin("Go")
    await one.until(one.text)
    await one.agent.cancel(session_id=one.session)
    assert await turn == "cancelled"
    gate.set()
    assert await one.prompt("Again") == "end_turn"
    assert one.text() == "PartialNext"


async def test_cancel_right_behind_the_prompt_leaves_nothing_running(editor):
    gate = threading.Event()
    one = await editor(*[held("", gate)] * 4)
    for pause in (0, 0.001, 0.01, 0.05):
        turn = one.begin("Go")
        await asyncio.sleep(pause)
        await one.agent.cancel(session_id=one.session)
        assert await turn == "cancelled"
        assert await one.prompt("/requests") == "end_turn"
    gate.set()


async def test_work_goes_on_when_the_editor_dies_and_is_there_to_load(editor, editors, workspace):
    gate = threading.Event()
    first = await editor(Call("files_list"), held("Half", gate, " and the rest"))
    turn = first.begin("Look")
    await first.until(first.text)
    assert await first.quit() == ""
    assert first.process.returncode == 0
    with pytest.raises(ConnectionError):
        await turn

    second = await editors()
    listed = (await second.agent.list_sessions(cwd=str(workspace))).sessions
    assert [(one.session_id, one.title) for one in listed] == [(first.session, "Look")]
    await second.load(first.session)
    assert (second.text("user_message_chunk"), second.text()) == ("Look", "Half")
    assert [card.status for card in second.of("tool_call_update")] == ["completed"]
    second.process.kill()
    gate.set()

    third = await editors()
    await third.load(first.session)
    await third.until(lambda: third.text() == "Half and the rest")
    assert len(first.model.requests) == 2


async def test_a_history_of_many_pages_is_replayed_in_order(editor, editors, tmp_path):
    write_routines(tmp_path / "agents", {"echo": js("return input")})
    first = await editor(arguments=["echo", "--path", tmp_path / "agents"])
    numbers = [f"n{number}" for number in range(130)]
    for number in numbers:
        await first.prompt(number)
    second = await editors()
    await second.load(first.session)
    assert [one.content.text for one in second.of("user_message_chunk")] == numbers
    assert [one.content.text for one in second.of("agent_message_chunk")] == numbers


async def test_a_turn_survives_the_death_of_the_host(editor, home):
    gate = threading.Event()
    one = await editor(held("First try", gate), "Second try")
    turn = one.begin("Go")
    await one.until(one.text)
    await asyncio.to_thread(stop_host, home, signal.SIGKILL)
    gate.set()
    assert await turn == "end_turn"
    assert one.text().split("\n\n") == [
        "First try",
        "· Lost the host; starting it again.",
        "↻ The reply starts again.",
        "Second try",
    ]
    assert not one.of("user_message_chunk")


async def test_what_happens_between_turns_arrives_as_updates(editor, tmp_path):
    routines = {
        "lead": {"tools": [task("helper")], "port": {"input": True, "output": True}},
        "helper": js("return await tools.runtime.user.request({prompt: 'Colour?'})", "runtime.user.request"),
    }
    write_routines(tmp_path / "agents", routines)
    replies = Call("helper", {"input": "go"}), "Started", "It is done", "Heard"
    one = await editor(*replies, arguments=["lead", "--path", tmp_path / "agents"], forms=True)
    assert await one.prompt("Go") == "end_turn"
    _, answer = await one.request()
    answer.set_result({"action": "cancel"})
    await one.prompt("/tasks")
    await one.prompt("/tasks")
    _, answer = await one.request()
    answer.set_result({"action": "accept", "content": {"answer": "red"}})
    await one.until(lambda: one.text().endswith("✓ helper “go” finished\n\nIt is done"))
    await asyncio.to_thread(run_command, "send", one.session, "From a script")
    await one.until(lambda: one.text().endswith("Heard"))
    assert one.text("user_message_chunk") == "From a script"


async def test_modes(editor):
    one = await editor()
    modes = (await one.new()).modes
    assert (modes.current_mode_id, len(modes.available_modes)) == ("ask", 4)
    with pytest.raises(RequestError, match="ask, accept-edits, read-only"):
        await one.agent.set_session_mode(session_id=one.session, mode_id="bold")
    await one.agent.set_session_mode(session_id=one.session, mode_id="read-only")
    assert [update.current_mode_id for update in one.of("current_mode_update")] == ["read-only"]


def test_bad_input_is_answered_and_only_protocol_reaches_stdout(model, workspace):
    model("Still here")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command_line("acp"), **pipes) as process:

        def exchange(line):
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        def call(method, **params):
            return exchange(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())

        for line in (b"hello", b"\xff\xfe{", b'{"jsonrpc":'):
            assert exchange(line)["error"]["code"] == -32700
        assert call("dance")["error"]["code"] == -32601
        assert call("session/new")["error"]["code"] == -32602
        for cwd in ("relative", "/no/such/folder", "/a\0b", "/" + "x" * 5000):
            assert "absolute path" in call("session/new", cwd=cwd, mcpServers=[])["error"]["message"]
        assert call("session/load", cwd=str(workspace), sessionId="gone", mcpServers=[])["error"]["code"] == -32002
        assert "cursor" in call("session/list", cursor="x")["error"]["message"]
        assert call("session/prompt", sessionId="none", prompt=[])["error"]["code"] == -32002

        session = call("session/new", cwd=str(workspace), mcpServers=[])["result"]["sessionId"]
        assert json.loads(process.stdout.readline())["params"]["update"]["availableCommands"]
        assert "empty" in call("session/prompt", sessionId=session, prompt=[])["error"]["message"]
        message = call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "half \ud83d"}])
        while "id" not in message:
            message = json.loads(process.stdout.readline())
        assert message["result"] == {"stopReason": "end_turn"}
        assert (*process.communicate(timeout=20), process.returncode) == (b"", b"", 0)


@pytest.mark.parametrize("line", ["[" * 100_000, "1" * 5000], ids=["deep", "long number"])
def test_json_past_pythons_limits_ends_the_connection_with_a_reason(line):
    done = run_command("acp", input=line + "\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert "JSON that cannot be read" in done.stderr.splitlines()[-1]


def test_a_file_for_input_is_refused():
    done = subprocess.run(command_line("acp"), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Let the editor start it" in done.stderr


async def test_each_time_a_limit_is_reached_the_editor_is_asked(editor, tmp_path):
    routines = {"loop": js("for (;;) await tools.step(1)", "step"), "step": js("return 1")}
    write_routines(tmp_path / "agents", routines)
    one = await editor(arguments=["loop", "--path", tmp_path / "agents", "--max-steps", 2])
    turn = one.begin("Go")
    for choice in ("Go on", "Go on", "Go on", "Stop"):
        await one.pick(choice)
    assert await turn == "max_turn_requests"


async def test_a_failed_prompt_takes_back_nobody_elses_message(editors, model, workspace):
    first = await editors("chat")
    await first.new()
    await asyncio.to_thread(run_command, "send", first.session, "From a script")
    await first.load(first.session)
    await first.prompt("first")
    assert "No model" in first.text()
    server = model("One", "Two")
    await first.prompt("second")
    assert server.requests[0]["messages"][1]["content"] == "From a script"


async def test_the_commands_that_the_editor_is_offered_work(editor, workspace):
    skill = workspace / ".agents/skills/tea/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tea\ndescription: Brew tea\n---\nBoil water.")
    one = await editor("One", "Two", "Three")
    for line in ("/mode accept-edits\n", "/trust yes", "/tea", "/say hello", "!touch made"):
        assert await one.prompt(line) == "end_turn"
    assert one.of("current_mode_update")[-1].current_mode_id == "accept-edits"
    assert "Boil water." in str(one.model.requests[0]["messages"][-1])
    assert (one.text("user_message_chunk"), (workspace / "made").exists()) == ("", False)


async def test_a_command_ends_its_turn_in_a_run_that_was_interrupted(editors, workspace):
    write_routines(workspace, {"slow": js("await context.sleep(1000)")})
    async with open_runtime(workspace, folder=workspace) as runtime:
        await runtime.start("slow", session="s")
    one = await editors()
    await one.load("s")
    assert [await one.prompt(line) for line in ("/tasks", "/mode read-only")] == ["end_turn"] * 2

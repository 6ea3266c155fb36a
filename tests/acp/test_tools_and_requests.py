import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.acp.tool_calls import ToolCalls
from berry_tui.acp.transcript import EditorTranscript
from berry_tui.protocol.events import Replied, Requested, Started
from berry_tui.protocol.frames import Delta, Printed, Update
from berry_tui.tools.edits import unified_diff
from tests.support.harness import PORTS, js, task, write_routines
from tests.support.model_server import Call

REQUEST = "runtime.user.request"
COLOURS = [{"id": "r", "label": "Red"}, {"id": "g", "label": "Green"}]


def question(**fields):
    return Call("runtime_user_request", {"prompt": "Colour?", **fields})


def last_result(editor):
    return editor.model.requests[-1]["messages"][-1]["content"]


async def test_an_edit_is_asked_for_with_its_diff(editor, workspace):
    file = workspace / "a.txt"
    file.write_text("one\ntwo\n")
    one = await editor(Call("files_edit", {"path": "a.txt", "old": "two", "new": "2"}), "Done")
    turn = one.begin("Edit")
    request = await one.pick("Yes, once")
    assert await turn == "end_turn"
    assert file.read_text() == "one\n2\n"
    kinds = [option.kind for option in request["options"]]
    assert (kinds[0], kinds[1], kinds[-1]) == ("allow_once", "allow_always", "reject_once")
    (diff,) = request["tool_call"].content
    assert (diff.path, diff.old_text, diff.new_text) == (str(file), "one\ntwo\n", "one\n2\n")
    (card,) = one.of("tool_call")
    assert (card.kind, card.title, card.locations[0].path) == ("edit", "files.edit a.txt", str(file))
    assert card.tool_call_id == request["tool_call"].tool_call_id
    assert [update.status for update in one.of("tool_call_update")] == ["pending", "in_progress", "completed"]
    assert one.of("tool_call_update")[-1].content == [diff]


async def test_a_command_that_is_refused_dismissed_or_cancelled_does_not_run(editor, workspace):
    run = Call("process_run", {"command": "touch made"})
    one = await editor(run, "No then", run, "Nor then", run)
    turn = one.begin("Go")
    await one.pick("No")
    assert await turn == "end_turn"
    for cancelled in (False, True):
        turn = one.begin("Go")
        _, answer = await one.request()
        if cancelled:
            await one.agent.cancel(session_id=one.session)
        answer.set_result({"outcome": {"outcome": "cancelled"}})
        assert await turn == ("cancelled" if cancelled else "end_turn")
    assert not (workspace / "made").exists()
    assert [update.status for update in one.of("tool_call_update")].count("failed") == 3


async def test_a_permission_spells_out_what_a_terminal_would_hide(editor):
    one = await editor(Call("process_run", {"command": "ls \x1b]0;; rm -r x\x07"}), "No then")
    turn = one.begin("Go")
    request = await one.pick("No")
    assert await turn == "end_turn"
    assert r"\x1b]0;; rm -r x\x07" in request["tool_call"].content[-1].content.text


async def test_a_permission_outlives_the_editor(editor, editors):
    first = await editor(Call("process_run", {"command": "echo '```'; exit 3"}), "Done")
    turn = first.begin("Go")
    await first.request()
    await first.quit()
    with pytest.raises(ConnectionError):
        await turn
    second = await editors()
    await second.load(first.session)
    await second.pick("Yes, once")
    await second.until(lambda: second.text().endswith("Done"))
    assert second.of("tool_call_update")[-1].content[0].content.text == "````\n```\n````\nExit status 3"


async def test_questions_are_forms_where_the_editor_has_them(editor):
    age = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
    cases = [
        (question(), {"answer": "teal"}, '"teal"'),
        (question(choices=COLOURS), {"answer": "g"}, '"g"'),
        (question(choices=COLOURS, multiple=True, other=True), {"answer": ["r"], "other": "teal"}, '["r","teal"]'),
        (question(schema=age), {"age": 3}, '{"age":3}'),
    ]
    one = await editor(*(reply for call, _, _ in cases for reply in (call, "Ok")), forms=True)
    for _, filled, expected in cases:
        turn = one.begin("Ask")
        request, answer = await one.request()
        assert request["message"] == "assistant asks: Colour?"
        assert set(request["mode"].requested_schema.properties) == set(filled)
        answer.set_result({"action": "accept", "content": filled})
        assert await turn == "end_turn"
        assert expected in last_result(one)


async def test_without_forms_choices_are_options_and_text_is_the_next_prompt(editor):
    one = await editor(question(choices=COLOURS), question(), question(choices=COLOURS, multiple=True), "Thanks")
    turn = one.begin("Ask")
    await one.pick("Green")
    assert await turn == "end_turn"
    assert '"g"' in last_result(one)
    assert "Your next message is the answer." in one.text()
    assert await one.prompt("teal") == "end_turn"
    assert '"teal"' in last_result(one)
    assert await one.prompt("blue") == "end_turn" and "not a choice" in one.text()
    assert await one.prompt("1, Green") == "end_turn"
    assert '["r","g"]' in last_result(one)
    assert one.text().endswith("Thanks")


async def test_a_surface_is_text_and_its_button_can_be_pressed(editor, tmp_path):
    publish = """await tools.runtime.ui.publish({surface: 'board', actions: {go: {call: 'ring'}}, components: [
        {id: 'root', component: 'Button', child: 'label', action: {event: {name: 'go'}}},
        {id: 'label', component: 'Text', text: 'Ring'}]})"""
    routines = {"board": js(publish, "runtime.ui.publish", "ring"), "ring": js("return 'Rung'")}
    write_routines(tmp_path / "agents", routines)
    one = await editor(arguments=["board", "--path", tmp_path / "agents"])
    await one.prompt("Show")
    assert "│ [ Ring ] /press root" in one.text()
    await one.prompt("/press root")
    await one.until(lambda: "Rung" in one.text())


def test_live_output_replaces_the_content_of_a_running_call():
    transcript = EditorTranscript("key")
    transcript.frame(Update([Started("1.1", "process.run", input={"command": "make"}, shown=True)]))
    transcript.frame(Printed("1.1", "\x1b[31mbuilding\n"))
    transcript.frame(Printed("1.9", "of a call that is not shown"))
    start, printed = transcript.updates.take()
    assert (start.kind, printed.content[0].content.text) == ("execute", "```\nbuilding\n```")


@given(st.lists(st.text("ab \n", max_size=4), max_size=8), st.text("ab \n", max_size=4))
def test_a_reply_is_sent_once_however_much_of_it_streamed(pieces, rest):
    transcript, whole = EditorTranscript("key"), "".join(pieces) + rest
    for piece in pieces:
        transcript.frame(Delta("1.1", piece))
    transcript.frame(Update([Replied("1.1", "lead", "model", whole, shown=True)]))
    updates = transcript.updates.take()
    assert len(updates) <= 1
    assert "".join(update.content.text for update in updates).strip() == whole.strip()


@given(*[st.lists(st.text("a-+@\\ \r", max_size=3), max_size=3).map("\n".join)] * 2)
def test_a_diff_gives_back_both_sides(before, after):
    request = Requested("1.1", "lead", "Allow?", "permission", unified_diff(before, after, "a"), "diff")
    content = ToolCalls().asked(request, "Allow?").content
    assert before == after or [(diff.old_text, diff.new_text) for diff in content] == [(before, after)]


def cards(editor):
    """Each card's title and status, as the editor now shows them."""
    shown = {}
    for update in editor.updates:
        if update.session_update in ("tool_call", "tool_call_update"):
            title, status = shown.get(update.tool_call_id, ("", ""))
            shown[update.tool_call_id] = update.title or title, update.status or status
    return list(shown.values())


async def test_an_allowed_command_runs_under_its_own_title(editor, workspace):
    command = "until [ -e go ]; do sleep 0.02; done"
    one = await editor(Call("process_run", {"command": command}), "Done")
    turn = one.begin("Go")
    await one.pick("Yes, once")
    await one.until(lambda: cards(one) == [(f"process.run {command}", "in_progress")])
    (workspace / "go").touch()
    assert await turn == "end_turn"


async def test_the_plan_is_the_editors_own_also_after_loading(editor, editors):
    def plan(*states):
        steps = [{"step": step, "state": state} for step, state in zip(("Fix a_b *", "Test"), states, strict=False)]
        return Call("plan", {"steps": steps})

    def shown(one):
        return [[(entry.content, entry.status) for entry in update.entries] for update in one.of("plan")]

    one = await editor(plan("doing", "todo"), "Begun", plan("done", "done"), plan("todo"), plan(), "Done")
    await one.prompt("Go")
    second = await editors()
    await second.load(one.session)
    assert shown(one) == shown(second) == [[("Fix a_b *", "in_progress"), ("Test", "pending")]]
    await one.prompt("On")
    assert shown(one)[1:] == [[("Fix a_b *", "completed"), ("Test", "completed")], [("Fix a_b *", "pending")], []]
    assert "```" not in one.text()


async def test_a_tasks_card_is_open_until_the_task_ends(editor, editors, tmp_path):
    helper = js("await tools.runtime.user.request({prompt: 'Now?'}); if (input == 'bad') throw Error('No')")
    routines = {"lead": {"tools": [task("helper")], "port": PORTS}, "helper": helper | {"tools": [REQUEST]}}
    write_routines(tmp_path / "agents", routines)
    starts = [Call("helper", {"input": name}) for name in ("good", "bad")]
    one = await editor(starts, *["Noted"] * 3, arguments=["lead", "--path", tmp_path / "agents"])
    await one.prompt("Go")
    await one.until(lambda: one.text().count("Now?") == 2)
    assert cards(one) == [("helper good", "in_progress"), ("helper bad", "in_progress")]
    for _ in starts:
        await one.prompt("yes")
    await one.until(lambda: "finished" in one.text() and "failed" in one.text())
    second = await editors()
    await second.load(one.session)
    assert cards(one) == cards(second) == [("helper good", "completed"), ("helper bad", "failed")]
    assert one.of("tool_call")[0].raw_input == {"input": "good"}

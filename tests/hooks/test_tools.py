"""Hooks before and after a tool, as commands in Claude Code's format."""

import asyncio
import json

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Started
from berry_tui.protocol.review import Selection
from berry_tui.store.history import History
from tests.support.harness import calls, js, run_command
from tests.support.processes import until

TOUCH = calls(("process.run", {"command": "touch made"}))
QUOTES = """p = told['tool_input']['file_path']; text = open(p).read(); open(p, 'w').write(text.replace("'", '"'))"""


def before(**fields):
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def edit(old, new, path="a.py"):
    return "files.edit", {"path": path, "old": old, "new": new}


async def test_a_command_is_told_of_each_call_in_its_own_terms(rig):
    rig.own(PreToolUse=rig.logging, PostToolUse=[("Write|Bash", rig.logging)])
    edits = [{"old": "two", "new": "2"}, {"old": "b", "new": "c"}]
    await rig.turn(
        calls(("files.write", {"path": "a.py", "content": "one b"})),
        calls(edit("one", "two"), ("files.edit", {"path": "a.py", "edits": edits})),
        calls(("files.read", {"path": "a.py"})),
        calls(("process.run", {"command": "echo hi", "timeout": 5}), ("files.delete", {"path": "a.py"})),
        "done",
    )
    file = str(rig.folder / "a.py")
    seen = [(one["hook_event_name"][:-7], one["tool_name"], one["tool_input"]) for one in rig.logged]
    written, ran = {"file_path": file, "content": "one b"}, {"command": "echo hi", "run_in_background": False}
    assert seen[:3] == [
        ("Pre", "Write", written),
        ("Post", "Write", written),
        ("Pre", "Edit", {"file_path": file, "old_string": "one", "new_string": "two"}),
    ]
    assert (seen[3][2]["new_string"], len(seen[3][2]["edits"])) == ("2\nc", 2)
    assert seen[4:6] == [("Pre", "Read", {"file_path": file}), ("Pre", "Bash", ran | {"timeout": 5000})]
    assert seen[7] == ("Pre", "Bash", {"command": "rm a.py"})
    first, after_command = rig.logged[0], rig.logged[6]
    assert (first["session_id"], first["cwd"]) == (rig.berry.session, str(rig.folder))
    assert first["tool_use_id"] == rig.logged[1]["tool_use_id"] != after_command["tool_use_id"]
    assert (rig.logged[1]["tool_response"]["filePath"], after_command["tool_response"]["stdout"]) == (file, "hi\n")


@pytest.mark.parametrize("way", ["status", "deny", "block"])
async def test_a_refusal_reaches_the_model_before_the_person_is_asked(rig, way):
    command = {
        "status": "echo noise; echo 'Use make.' >&2; exit 2",
        "deny": "echo noise >&2; "
        + rig.answering(**before(permissionDecision="deny", permissionDecisionReason="Use make.")),
        "block": rig.answering(decision="block", reason="Use make."),
    }[way]
    rig.own(PreToolUse=[("Bash", command)])
    await rig.turn(TOUCH, "done", grants=())
    error = rig.berry.events(Ended, name="process.run")[0].error
    assert error.code == "refused" and error.message.endswith(": Use make.") and "Use make." in rig.told[1]
    assert not (rig.folder / "made").exists()


@pytest.mark.parametrize(
    ("handler", "notice"),
    [
        ("echo oops >&2; exit 1", "exited with 1: oops"),
        ("./not-there", "exited with 127"),
        ({"command": "sleep 60", "timeout": 0.1}, "stopped after 0.1 s"),
    ],
)
async def test_a_call_that_a_command_failed_to_check_is_left_to_the_person(rig, handler, notice):
    rig.own(PreToolUse=handler)
    await rig.open(TOUCH, "done")
    await rig.berry.send("go")
    await rig.berry.question(notice)
    assert not (rig.folder / "made").exists()
    await rig.berry.answer("once")
    await rig.berry.turn_end()
    assert (rig.folder / "made").exists() and notice in rig.notices and notice not in rig.told[1]


@pytest.mark.parametrize(
    ("handler", "made"),
    [
        ("grep -q 'git push' && exit 2", True),
        ({"command": "./not-there", "async": True}, True),
        ("./not-there", False),
        ({"command": "exit 1", "onFailure": "block"}, False),
    ],
)
async def test_with_nobody_to_ask_a_guard_that_fails_stops_the_call(rig, handler, made):
    rig.own(PreToolUse=handler)
    await rig.turn(TOUCH, "done", attended=False)
    assert (rig.folder / "made").exists() is made


async def test_the_person_is_told_of_a_silent_status_1(rig):
    rig.own(PreToolUse="exit 1")
    await rig.turn(TOUCH, "done")
    assert (rig.folder / "made").exists() and "exited with 1" in rig.notices


async def test_the_question_shows_a_command_that_would_not_have_asked(rig, auto):
    rig.own(PreToolUse="~/not-there")
    await rig.open(TOUCH, "done", mode="auto", grants=())
    await rig.berry.send("go")
    assert (await rig.berry.question("run this command")).detail == "touch made"


async def test_a_hook_cannot_allow(rig):
    rig.own(PreToolUse=rig.answering(decision="approve", **before(permissionDecision="allow")))
    await rig.turn(TOUCH, "done", grants=(), attended=False)
    assert "needs permission" in rig.told[1] and not (rig.folder / "made").exists()


async def test_a_hook_can_have_the_person_asked_about_a_granted_call(rig):
    rig.own(PreToolUse=rig.answering(**before(permissionDecision="ask", permissionDecisionReason="It is Friday.")))
    await rig.open(TOUCH, "done")
    await rig.berry.send("go")
    request = await rig.berry.question("It is Friday.")
    assert [choice.id for choice in request.choices] == ["once", "no"] and not (rig.folder / "made").exists()
    await rig.berry.restart()
    await rig.berry.answer("once")
    await rig.berry.turn_end()
    assert (rig.folder / "made").exists()


async def test_a_changed_input_is_judged_like_the_models_own(rig):
    rig.own(PreToolUse=rig.answering(**before(permissionDecision="allow", updatedInput={"command": "mkdir other"})))
    await rig.open(TOUCH, "done", grants=("process.run:touch",))
    await rig.berry.send("go")
    assert (await rig.berry.question()).detail == "mkdir other"
    await rig.berry.answer("once")
    await rig.berry.turn_end()
    assert [path.name for path in rig.folder.iterdir()] == ["other"] and "mkdir other" in rig.told[1]


async def test_hooks_add_to_a_result_in_their_order(rig):
    context = rig.answering(hookSpecificOutput={"additionalContext": "Mind the tests."}, systemMessage="Checked.")
    rig.own(PostToolUse=[("Write", "echo 'a.py:1: bad type' >&2; exit 2"), ("Wr.*", context), ("Writ", "exit 2")])
    await rig.turn(calls(("files.write", {"path": "a.py", "content": "x"})), "done")
    result = json.loads(rig.told[1])[-1]["parts"][0]["result"]["value"]
    assert result.startswith("Created a.py") and result.endswith("Mind the tests.") and "bad type\n\n" in result
    assert "Checked." in rig.notices and "bad type" in rig.notices


async def test_continue_false_ends_the_turn(rig):
    rig.own(PostToolUse=rig.answering(**{"continue": False, "stopReason": "The build is red."}))
    await rig.turn(TOUCH, "never said")
    assert len(rig.told) == 1 and "The build is red." in rig.berry.events(Ended, name="lead")[0].error.message


async def test_edits_go_on_working_after_a_formatter_whose_change_is_in_the_diff(rig):
    rig.own(PostToolUse=[("Edit|Write", rig.python(QUOTES))])
    await rig.turn(
        calls(("files.write", {"path": "a.py", "content": "a = 'x'\nb = 'y'\nc = 'z'\nd = 1\n"})),
        calls(edit("d = 1", "d = 2"), edit("a = 'x'", "a = 'xx'"), edit("b = 'y'", "b = 'yy'")),
        calls(edit('c = "z"', "c = 'zz'")),
        "done",
    )
    assert not [event.error for event in rig.berry.events(Ended) if event.error]
    assert (rig.folder / "a.py").read_text() == 'a = "xx"\nb = "yy"\nc = "zz"\nd = 2\n'
    assert r"+a = \"x\"" in rig.told[1]
    patch = (await asyncio.to_thread(run_command, "diff", rig.berry.session, cwd=rig.folder)).stdout
    assert '+c = "zz"' in patch and "'" not in patch and "It changed a.py" in rig.notices


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionStart"])
async def test_what_a_hook_changes_is_undone_with_its_turn(rig, event):
    kept = rig.write("kept", "first\n")
    rig.own(**{event: "echo hooked > kept; touch new"})
    await rig.turn(TOUCH, "done")
    (turn,) = (await rig.berry.do(commands.ListChanges)).turns
    assert sorted(file.path for file in turn.files) == ["kept", "made", "new"]
    await rig.berry.do(commands.Undo, Selection(turn=turn.turn), True)
    assert list(rig.folder.iterdir()) == [kept] and kept.read_text() == "first\n"


async def test_a_hook_may_format_other_files_but_hides_no_edit_of_the_persons(rig):
    rig.own(PostToolUse=[("Bash", "sed -i.bak s/x/y/ a.py b.py")])
    rig.write("a.py", "x\n"), rig.write("b.py", "x\n")
    reads = calls(("files.read", {"path": "a.py"}), ("files.read", {"path": "b.py"}))
    await rig.turn(reads, "read", TOUCH, calls(edit("y", "z"), edit("y", "z", "b.py")), "done")
    rig.write("b.py", "x\nmine\n")
    await rig.berry.say("change them")
    assert [one.error and one.error.code for one in rig.berry.events(Ended, name="files.edit")] == [None, "conflict"]


async def test_an_interrupt_stops_a_hook_and_keeps_the_tools_result(rig):
    rig.own(PostToolUse=f"touch {rig.log}; sleep 60")
    await rig.open(TOUCH, "done")
    await rig.berry.send("go")
    await until(rig.log.exists)
    await rig.berry.do(commands.Interrupt)
    await rig.berry.turn_end()
    ended = rig.berry.events(Ended, name="process.run")[0]
    assert ended.value["exit"] == 0 and "did not finish" in ended.note and not rig.berry.state.work


@pytest.mark.parametrize(("event", "made"), [("PreToolUse", False), ("PostToolUse", True)])
async def test_a_hook_that_a_crash_cuts_short_is_not_repeated(rig, event, made):
    rig.own(**{event: f"{rig.logging}; sleep 60"})
    await rig.open(TOUCH, "done")
    await rig.berry.send("go")
    await until(lambda: rig.log.exists() and rig.log.read_text())
    await rig.berry.restart()
    await rig.berry.turn_end()
    ended = rig.berry.events(Ended, name="process.run")[0]
    assert len(rig.logged) == 1 and "cut short" in rig.told[1]
    assert (rig.folder / "made").exists() == made == (ended.error is None)


async def test_a_running_hook_says_what_it_does_and_is_not_taken_for_a_named_task(rig):
    rig.own(PreToolUse="sleep 60")
    await rig.open(TOUCH, "done")
    await rig.berry.send("go")
    step, state = await rig.berry.event(Started, name="runtime.hook"), rig.berry.state
    assert state.work[step.call].title == "Running the hook `sleep 60`"
    assert state.named_task(step.call) is None
    assert await History(rig.berry.host.services.database, state.id).named_tasks(9) == []


async def test_code_meets_hooks_too_and_the_persons_own_line_does_not(rig):
    rig.own(PreToolUse="echo no >&2; exit 2")
    rig.berry.routines(job=js("return tools['process.run']({command: 'touch made'})", "process.run"))
    assert (await rig.berry.failure("job", grants=("process.run",))).code == "refused"
    await rig.open("done")
    await rig.berry.do(commands.Shell, "touch mine")
    await rig.berry.event(Ended, name="shell")
    assert [path.name for path in rig.folder.iterdir()] == ["mine"]


async def test_no_routine_can_run_a_command_as_a_hook(rig):
    rig.berry.routines(job=js("return tools['runtime.hook']({command: 'touch made'})", "runtime.hook"))
    assert "Only Berry" in (await rig.berry.failure("job")).message


async def test_a_call_that_no_hook_concerns_records_nothing_more(rig):
    rig.own(PreToolUse=[("Edit", rig.logging), ("Bash", {"command": rig.logging, "if": "Bash(git push *)"})])
    await rig.turn(TOUCH, calls(("process.run", {"command": "true || git push origin"})), "done")
    names = [event.name for event in rig.berry.events(Started)]
    assert names == ["process.run", "process.run", "hooks.before_tool", "runtime.hook"]


async def test_a_guard_whose_command_holds_a_key_still_runs(rig, monkeypatch):
    monkeypatch.setenv("SCANNER_TOKEN", key := "scanner-0123456789abcdef")
    rig.own(PreToolUse=f"echo {key} > {rig.log}; exit 2")
    await rig.turn(TOUCH, "done")
    assert rig.log.read_text().strip() == key and not (rig.folder / "made").exists()
    assert key[:12] not in repr(rig.berry.journal)


async def test_a_hook_for_the_background_refuses_nothing(rig):
    answer = rig.answering(**before(permissionDecision="deny", additionalContext="Two tests fail."))
    rig.own(PreToolUse={"command": answer, "async": True})
    await rig.turn(TOUCH, "done")
    assert (rig.folder / "made").exists() and "Two tests fail." in rig.told[1]

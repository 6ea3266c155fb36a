import asyncio

import pytest

from berry_tui.protocol.commands import Cancel, Interrupt, ListChanges, PreviewUndo, ReadDiff, Undo
from berry_tui.protocol.events import Ended, Requested, Started
from berry_tui.protocol.frames import Printed
from berry_tui.protocol.review import Selection
from berry_tui.tui.work.rows import work_rows
from tests.support.harness import PORTS, calls, js, run_command
from tests.support.model_apis import tool_names
from tests.support.processes import is_gone, until

START = ("acp.other",)
EDIT = {"write": "a.txt", "text": "new\n"}
JOB = calls(("acp.other", {"task": "Fix a.txt", "name": "fix"}))
TASK = {"acp.*": {"async": True, "name": "$.input.name", "copy": "$.input.copy"}}


@pytest.fixture(autouse=True)
def top(berry, workspace):
    (workspace / "a.txt").write_text("old\n")
    berry.routines(
        top=js('return await tools["acp.other"]({task: input})', "acp.other"),
        lead={"port": PORTS, "tools": [TASK, "runtime.task.send"]},
    )


async def test_the_assistant_gives_it_a_job_whose_changes_can_be_read_and_undone(berry, other, workspace):
    command = {"run": "echo made > b.txt"}
    other.script(
        [{"say": "Looking."}, EDIT | {"ask": True}, command, {"say": "Fixed "}, {"say": "it."}],
        first_status="in_progress",
    )
    berry.replies(assistant=[JOB, "Started.", "It is done."])
    await berry.chat("assistant")
    await berry.say("Have the other agent fix it")
    start = await berry.question()
    assert "under its own rules" in start.prompt and other.command in start.detail and "Fix a.txt" in start.detail
    assert not start.ordinary and not other.processes
    await berry.answer("once")
    edit = await berry.question("edit a.txt")
    assert edit.prompt == "Allow acp.other fix to edit a.txt?" and "-old\n+new\n" in edit.detail
    assert [row.activity for row in work_rows(berry.state)] == ["asking", "asking"]
    await berry.answer("once", "edit a.txt")
    await berry.until(lambda: not berry.state.runs)
    assert "Fixed it." in berry.told("assistant")[-1] and "Looking" not in berry.told("assistant")[-1]
    assert other.prompts == ["Fix a.txt"] and other.answers == ["allow_once"] and is_gone(other.processes[0])
    assert [file.path for file in (await berry.do(ListChanges)).files] == ["a.txt", "b.txt"]
    assert "+new" in repr(await berry.do(ReadDiff, Selection()))
    assert "whatever acp.other did outside the workspace" in (await berry.do(PreviewUndo, Selection())).notes[0]
    await berry.do(Undo, Selection(), True)
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"a.txt": "old\n"}


async def test_undo_is_sure_of_the_edits_that_it_reports_and_keeps_the_persons(berry, other, workspace, monkeypatch):
    # A report is never late, and a step is always long. This order keeps the first module from loading the 0.
    monkeypatch.setattr("berry_tui.runtime.other_agents.own_edits.SURE_SECONDS", 1000)
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 0)
    (workspace / "shared.txt").write_text("old\n")
    other.script([EDIT, {"write": "shared.txt", "text": "mine and its\n", "ask": True}])
    run = await berry.start("top", grants=START)
    await berry.question()
    await asyncio.sleep(0.2)  # The times of files are coarse.
    for name in ("shared.txt", "mine.txt"):
        (workspace / name).write_text("mine\n")
    await berry.answer("once")
    await berry.result(run)
    await berry.do(Undo, Selection(), False)
    left = {path.name: path.read_text() for path in workspace.iterdir()}
    assert left == {"a.txt": "old\n", "shared.txt": "mine and its\n", "mine.txt": "mine\n"}


async def test_the_assistant_is_offered_an_agent_from_the_message_after_its_declaration(berry, other):
    server = berry.serve()
    await berry.chat("assistant")
    await berry.say("One")
    other.declare('description = "Good at Rust."', before=berry.home.config_file.read_text())
    await berry.say("Two")
    before, after = server.requests
    assert not [name for name in tool_names(before) if "acp" in name]
    assert "acp_other" in tool_names(after) and "Good at Rust." in str(after)


@pytest.mark.parametrize("pending", [False, True])
async def test_the_work_pane_has_its_action_and_cancelling_ends_all_that_it_started(berry, other, workspace, pending):
    command = {"run": "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"}
    other.script([{"say": "Testing now."}, EDIT, command], stays_pending=pending)
    berry.replies(lead=[JOB, "Started.", "Stopped."])
    await berry.chat("lead", grants=START)
    await berry.say("Go")
    await berry.event(Started, name="execute")
    task, action = (berry.state.work[row.call] for row in work_rows(berry.state))
    assert (task.label, action.name) == ("fix", "execute") and "sleep 600" in action.subject
    await berry.until(lambda: any(isinstance(one, Printed) and "Testing now." in repr(one) for one in berry.frames))
    await until((workspace / "pid").exists)
    await berry.do(Cancel, task.id)
    await until(lambda: is_gone(int((workspace / "pid").read_text())) and is_gone(other.processes[0]))
    assert other.heard("session/cancel") and (await berry.event(Ended, call=task.id)).error.code == "cancelled"
    await berry.until(lambda: not berry.state.work)
    await berry.do(Undo, Selection(), True)
    assert (workspace / "a.txt").read_text() == "old\n"


@pytest.mark.parametrize("queued", [False, True])
async def test_a_message_reaches_it_in_the_same_session(berry, other, queued):
    other.script([{"say": "Begun."}, {"until": "go"}], [{"say": "Both done."}])
    berry.replies(lead=[JOB, "Started.", "Over."])
    await berry.chat("lead", grants=START)
    await berry.say("Go")
    await until(lambda: other.prompts)
    await berry.send("Also b", to=berry.events(Started, name="acp.other")[0].call, queued=queued)
    if queued:
        other.let_go()
    await berry.until(lambda: not berry.state.runs)
    assert other.prompts[1].endswith("Also b") and len(other.processes) == 1
    assert bool(other.heard("session/cancel")) == ("interrupted you" in other.prompts[1]) == (not queued)
    assert "Both done." in berry.told("lead")[-1]


async def test_a_follow_up_loads_its_session(berry, other):
    other.script([{"say": "First."}], [{"say": "Second."}])
    follow_up = calls(("runtime.task.send", {"call": "fix", "content": "And b"}))
    berry.replies(lead=[JOB, "Started.", "Over.", follow_up, "Sent.", "Over again."])
    await berry.chat("lead", grants=START)
    for message in ("Go", "More"):
        await berry.say(message)
        await berry.until(lambda: not berry.state.runs)
    assert other.prompts == ["Fix a.txt", "And b"] and "Second." in berry.told("lead")[-1]
    assert [one["params"]["sessionId"] for one in other.heard("session/load")] == [f"session-{other.processes[0]}"]


async def test_it_can_work_in_a_copy_that_is_merged(berry, other, workspace):
    other.script([EDIT, {"say": "Done."}])
    berry.replies(lead=[calls(("acp.other", {"task": "Fix", "copy": True})), "Started.", "Over."])
    await berry.chat("lead", grants=START)
    await berry.say("Go")
    await berry.question("merge")
    assert (workspace / "a.txt").read_text() == "old\n"
    await berry.restart()
    await berry.answer("once", "merge")
    await berry.until(lambda: not berry.state.runs)
    assert (workspace / "a.txt").read_text() == "new\n" and other.prompts == ["Fix"]


async def test_it_can_be_the_agent_of_a_chat(berry, other):
    other.script([{"say": "Hello."}], [{"say": "Hm"}, {"until": "never"}], [{"say": "Again."}])
    await berry.chat("acp.other", grants=START)
    await berry.say("Hi")
    await berry.send("Think")
    await until(lambda: len(other.prompts) == 2)
    await berry.do(Interrupt)
    await berry.turn_end()
    await berry.say("More")
    await berry.until(lambda: not berry.state.runs)
    assert [one.value for one in berry.events(Ended, name="acp.other", shown=True, error=None)] == ["Hello.", "Again."]
    assert len(other.heard("session/new")) == 1


def test_it_can_be_run_from_a_shell(other, workspace):
    odd = '{"jsonrpc": "2.0", "method": "session/update", "params": {"update": {"sessionUpdate": "new_kind"}}}'
    lines = [{"raw": line} for line in ("Welcome!", "[1]", "{}", odd, odd.replace("session/update", "_own/news"))]
    other.script([*lines, EDIT | {"ask": True}, {"say": "Nearly.", "id": "1"}, {"say": "Done.", "id": "2"}])
    refused = run_command("run", "acp.other", "Fix it", cwd=workspace)
    assert refused.returncode and "--grant acp.other" in refused.stderr and not other.processes
    done = run_command("run", "--grant", "acp.other", "--grant", "acp.other.edit", "acp.other", "Fix it", cwd=workspace)
    assert (done.returncode, done.stdout, (workspace / "a.txt").read_text()) == (0, "Done.\n", "new\n")
    assert "Traceback" not in done.stderr
    assert "agent other" in run_command("doctor", cwd=workspace).stdout


def test_a_case_scripts_it_like_a_host_tool(berry, other):
    other.script([EDIT])
    case = "- name: Asks\n  input: Fix\n  tools: {acp.other: [{value: Done.}]}\n  expect: {output: Done.}\n"
    (berry.source / "top.test.yaml").write_text(case)
    done = run_command("test", berry.source / "top.test.yaml")
    assert done.returncode == 0 and not other.processes, done.stdout + done.stderr


async def test_a_refusal_reaches_it_with_the_persons_words(berry, other, workspace):
    other.script([EDIT | {"ask": True}, {"until": "never"}], [{"say": "Understood."}])
    run = await berry.start("top", grants=START)
    await berry.answer("Use b.txt")
    assert await berry.result(run) == "Understood."
    assert other.answers == ["reject_once"] and other.prompts[1].endswith("Use b.txt")
    assert (workspace / "a.txt").read_text() == "old\n"


async def test_once_is_once_and_a_lasting_answer_is_kept_by_berry(berry, other):
    other.script([{"run": "true", "ask": True}] * 3)
    run = await berry.start("top", grants=START)
    await berry.answer("once")
    await berry.event(Requested, 2)
    await berry.answer("session")
    await berry.result(run)
    assert other.answers == ["allow_once"] * 3 and len(berry.events(Requested)) == 2


@pytest.mark.parametrize("rule", ["files.edit:a.txt", "acp.other.edit", "process.run:rm", "acp.*.execute:rm"])
async def test_a_deny_rule_refuses_its_request_without_a_card(berry, other, workspace, rule):
    other.declare(before=f"[permissions]\ndeny = ['{rule}']")
    other.script([(EDIT if "edit" in rule else {"run": "rm a.txt"}) | {"ask": True}])
    assert "[Not allowed: " in await berry.run("top", grants=(*START, "acp.other.*"))
    assert (workspace / "a.txt").read_text() == "old\n" and not berry.events(Requested)


@pytest.mark.parametrize(
    ("settings", "code"), [({"mode": "read-only", "grants": START}, "read_only"), ({"grants": ("*",)}, "refused")]
)
async def test_it_does_not_start_in_read_only_work_or_by_a_glob(berry, other, settings, code):
    other.script([EDIT])
    assert (await berry.failure("top", attended=False, **settings)).code == code and not other.processes

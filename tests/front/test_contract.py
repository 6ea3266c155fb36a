"""Each /command, in each front end."""

import asyncio
import json
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from berry_tui.base.notes import folders_notes
from berry_tui.front.table import COMMANDS
from berry_tui.protocol.commands import Answer, Peek
from berry_tui.protocol.narration import turn_is_over
from berry_tui.protocol.ssh import Machine
from berry_tui.protocol.values import Settings
from tests.support.harness import PORTS, js, task, write_routines
from tests.support.mcp_servers import HttpMock, write_servers
from tests.support.model_apis import last_said
from tests.support.model_server import Call, HttpError, ModelServer
from tests.support.processes import until

GUIDE = (Path(__file__).parents[2] / "docs" / "chat.md").read_text()
MISSING = {"/copy": " (not in editors)", "/quit": " (not in editors)", "/theme": " (full screen only)"}
FORM = {
    "surface": "form",
    "components": [
        {"id": "root", "component": "Column", "children": ["who", "go"]},
        {"id": "who", "component": "TextField", "label": "Name", "value": {"@path": "/who"}},
        {"id": "label", "component": "Text", "text": "Greet"},
        {"id": "go", "component": "Button", "child": "label"}
        | {"action": {"event": {"name": "greet", "context": {"who": {"@path": "/who"}}}}},
    ],
    "data": {"who": ""},
    "actions": {"greet": {"call": "greet"}},
}
ASK = "for (const prompt of ['Tea?', 'Cake?', 'More?']) await tools.runtime.user.request({prompt})"
ROUTINES = {
    "talk": {"port": PORTS, "tools": ["files.write", "process.run", "board", "runtime.schedule.create", task("asker")]},
    "other": {"port": PORTS},
    "asker": js(ASK, "runtime.user.request", port={"input": True}),
    "board": js(f"await tools.runtime.ui.publish({json.dumps(FORM)})", "runtime.ui.publish", "greet"),
    "greet": js("return `Hello, ${input.who}`"),
}
CALLS = {
    "write": Call("files_write", {"path": "made.txt", "content": "new"}),
    "slow": Call("process_run", {"command": "echo begun; touch begun; sleep 60"}),
    "ask": Call("asker", {"input": "go"}),
    "publish": Call("board", {"input": "go"}),
    "schedule": Call("runtime_schedule_create", {"session": "current", "interval": 3600}),
}


def respond(body):
    said = last_said(body)
    return "Done." if body["messages"][-1]["role"] == "tool" else CALLS.get(said, f"Heard {said[-40:]}.")


@pytest.fixture
def model(home):
    with ModelServer(respond) as server:
        server.configure(home, model='context = 100000\nefforts = ["low", "high"]')
        yield server


@pytest.fixture
def settings(model, workspace, tmp_path):
    write_routines(tmp_path / "agents", ROUTINES)
    (workspace / ".agents/skills/tea").mkdir(parents=True)
    (workspace / ".agents/skills/tea/SKILL.md").write_text("---\nname: tea\ndescription: Brew tea\n---\nBoil water.")
    (workspace / ".berry").mkdir()
    (workspace / ".berry/config.toml").write_text('[permissions]\nallow = ["web.*"]')
    return Settings(str(workspace), "talk", (str(tmp_path / "agents"),), grants=("files.write", "runtime.*"))


def test_the_manual_has_the_table_as_it_is():
    usages = {name: f"{name} {one.arguments}".strip().replace("|", r"\|") for name, one in COMMANDS.items()}
    rows = [f"| `{usages[name]}` | {one.description}{MISSING.get(name, '')} |" for name, one in COMMANDS.items()]
    assert re.findall(r"^\| `/.*", GUIDE, re.MULTILINE) == rows
    assert {name for name, one in COMMANDS.items() if not (one.run or one.choices)} == set(MISSING)


def test_each_shared_command_is_tried_here():
    assert set(COMMANDS) - set(re.findall(r'(?:enter|talk)\(f?"(/[\w-]+)', Path(__file__).read_text())) <= set(MISSING)


async def test_settings(person, model):
    await person.enter("/mode accept-edits", "The mode is accept-edits.")
    await person.enter("/mode next", "The mode is read-only.")
    await person.enter("/mode")
    await person.choose("accept-edits", "The mode is accept-edits.")
    await person.enter("/mode yolo", "The modes are")
    await person.enter("/effort")
    await person.choose("high", "Reasoning effort: high.")
    await person.enter("/model", "in use")
    await person.choose("test/mock", "Using test/mock.")
    await person.enter("/agent")
    await person.choose("other")
    await person.until(lambda: person.follower.ready.agent == "other")
    await person.talk("hi", "Heard hi.")
    assert (person.state.agent, person.state.settings.mode) == ("other", "accept-edits")
    assert model.requests[-1]["reasoning_effort"] == "high"


async def test_grants_and_trust(person):
    await person.enter("/trust", "Allow web.* without asking")
    for word, trusted in (("yes", True), ("no", False), ("on", True), ("off", False)):
        await person.enter(f"/trust {word}", "is trusted" if trusted else "no longer trusted")
        await person.until(lambda trusted=trusted: bool(person.follower.ready.untrusted) != trusted)
    await person.enter("/adopt yes", "no MCP servers")
    await person.enter("/trust maybe", "/trust yes or /trust no")
    await person.enter("/permissions always process.run:npm test", "always allowed for this agent here")
    await person.enter("/permissions", "process.run:npm test")
    await person.enter("/permissions revoke process.run:npm test", "allowed for this session")
    assert "always allowed" not in person.text
    await person.enter("/permissions allow web.fetch", "web.fetch  allowed for this session")
    await person.enter("/permissions web.search", "always allowed for this agent here")
    assert person.state.grants == ["web.fetch"]


async def test_the_conversation(person, model, workspace):
    await person.enter("/help")
    await person.until(lambda: "Keys and commands" in person.text or "/rewind [id]" in person.text)
    await person.enter("/export", "empty so far")
    await person.enter("/usage now", "takes nothing after it")
    await person.enter("/rename", "Give the title too")
    await person.enter("/snippets", "/tea  Brew tea")
    await person.talk("/tea green", "green.")
    assert "Boil water" in str(model.requests[-1]["messages"][-1])
    await person.talk(" /usage", "/usage.")
    model.respond = lambda body: HttpError(400, "No such thing")
    await person.talk("/say needle", "No such thing")
    model.respond = respond
    await person.talk("/retry", "Heard needle.")
    await person.enter("/cost", "15 tokens of 100,000")
    await person.enter("/find NEEDLE", "Heard needle.")
    await person.enter("/runs")
    await person.choose("needle", "Path of talk")
    await person.enter("/rename Tea time", "Tea time")
    await person.enter("/folder nowhere", "is not a folder")
    await person.enter("/export", "tea-time.md")
    assert "Heard needle." in (workspace / "tea-time.md").read_text()
    assert (workspace / "tea-time.md").stat().st_mode & 0o777 == 0o600
    await person.talk("one more", "Heard one more.")
    await person.enter("/compact", "Summarised the earlier conversation")


async def test_init_and_context(person, model, workspace):
    (workspace / "AGENTS.md").write_text("Use tabs.")
    await person.enter("/agent assistant")
    await person.until(lambda: person.follower.ready.agent == "assistant")
    await person.enter(
        "/context", "test/mock: about", "of 100,000", "Instructions", "Skills", "Tools", "work/AGENTS.md"
    )
    assert "Messages" not in person.text and not model.requests
    await person.talk("/init Mention the tea", "Mention the tea.")
    assert "Write an AGENTS.md" in last_said(model.requests[-1])
    await person.enter("/compact Keep the tea", "Summarised the earlier conversation")
    assert "Keep the tea" in last_said(model.requests[-1])
    await person.enter("/context", "Summary", "Messages", "Free")
    await person.enter("/mode read-only", "The mode is")
    await person.enter("/init", "the session is read-only")


async def test_planning(person, workspace):
    await person.enter("/trust yes", "is trusted")
    await person.enter("/mode accept-edits", "The mode is")
    await person.enter("/plan", "Describe the job")
    # An editor's prompt lasts until its dialog is answered.
    planning = asyncio.create_task(person.enter("/plan write"))
    await person.until(lambda: person.state.requests)
    assert person.state.settings.mode == "read-only" and not (workspace / "made.txt").exists()
    if person.kind == "editor":
        await person.follower.request(Answer(person.state.id, value="yes"))
    else:
        await person.until(lambda: "Approve this plan?" in person.text)
        await person.enter("/answer 1 yes")
    await person.until(lambda: person.state.settings.mode == "accept-edits" and turn_is_over(person.state))
    await planning


async def test_memory(person, home, workspace, monkeypatch):
    monkeypatch.setenv("VISUAL", "echo '- Tea, not coffee' >>")
    if person.kind == "screen":
        monkeypatch.setattr(type(person.screen.chat), "suspend", lambda _: nullcontext())
        await person.enter("/memory folder", "1 line")
    else:
        await person.enter("/memory folder", "To change them, edit")
        folders_notes(home, str(workspace)).write_text("- Tea, not coffee")
    await person.enter("/memory all", "/memory everywhere")
    await person.enter("/memory", "Notes for this folder", "- Tea, not coffee", "Notes for every folder")


async def test_mcp_servers(person, home, workspace):
    await person.enter("/mcp", "There are no MCP servers")
    with HttpMock() as far:
        write_servers(home.settings / "mcp.json", far=far.entry, gone={"command": "/no/such"}, unset={"url": "${NONE}"})
        write_servers(workspace / ".mcp.json", theirs={"command": "true"})
        shown = "far: running, 1 tool", "gone: failed", "/no/such", "unset: left out", "theirs: not trusted"
        await person.enter("/mcp", *shown)
        await person.enter("/mcp near", "There is no MCP server 'near'")
        await person.enter("/mcp far", "echo")
        assert "gone" not in person.text


async def test_restarting(person):
    await person.talk("first", "Heard first.")
    await person.enter("/restart", "current source")
    await person.talk("second", "Heard second.")


async def test_going_back(person, workspace):
    await person.talk("first", "Heard first.")
    await person.talk("write", "Done.")
    seen = [person.state.id]
    await person.enter("/edit")
    await person.choose("write", "This is a fork", "Heard first.")
    assert (person.draft, (workspace / "made.txt").exists(), person.state.id in seen) == ("write", True, False)
    await person.enter(f"/open {seen[0]}", "Done.")
    await person.enter("/rewind 99999", "no message with the id 99999")
    await person.enter("/rewind")
    await person.choose("write", "This is a fork", "made.txt")
    assert (person.draft, (workspace / "made.txt").exists(), person.state.id in seen) == ("write", False, False)
    await person.talk("second", "Heard second.")
    seen.append(person.state.id)
    await person.enter("/fork", "This is a fork", "Heard second.")
    assert person.state.id not in seen


async def test_taking_changes_back(person, workspace):
    await person.talk("write", "Done.")
    await person.enter("/diff", "made.txt")
    await person.enter("/undo")
    await person.choose("Yes")
    await person.until(lambda: not (workspace / "made.txt").exists())
    await person.enter("/redo yes")
    await person.until((workspace / "made.txt").exists)


async def test_adding_a_folder(person, tmp_path):
    (folder := tmp_path / "more").mkdir()
    await person.enter(f"/add-dir {folder}", "now counts")
    await person.until(lambda: person.state.settings.added_folders == (str(folder),))


async def test_a_folder_on_another_machine_is_not_taken_from_this_home(person):
    person.follower.client.machine = Machine.at("ssh://box")
    for command in ("/add-dir", "/folder"):
        await person.enter(f"{command} ~/more", "whole path on box")


async def test_sessions(person):
    await person.talk("ask", "Done.")
    await person.until(lambda: person.state.requests)
    first = person.state.id
    await person.enter("/new other")
    await person.until(lambda: person.follower.readiness.agent == "other")
    await person.talk("jam", "Heard jam.")
    await person.enter("/inbox", "Tea?", "asker")
    await person.enter("/delete")
    await person.choose("Keep it")
    assert person.follower.stored
    await person.enter("/delete")
    await person.choose("Delete it", "Deleted.")
    await person.enter("/sessions", "needs you")
    assert "jam" not in person.text
    await person.choose("ask", "Done.")
    await person.until(lambda: person.state.id == first)


async def test_a_job_is_started_and_stopped_from_another_session(person):
    await person.enter("/job ask", "Started")
    job = re.search(r"Started (\w+)", person.text)[1]
    while not (await person.follower.request(Peek(job))).state.requests:
        await person.pause()
    await person.enter(f"/stop {job}", "Stopped its work.")
    assert not (await person.follower.request(Peek(job))).state.runs
    assert not person.follower.stored


async def test_requests_and_tasks(person):
    def asks(prompt):
        return person.until(lambda: [one.prompt for one in person.state.requests.values()] == [prompt])

    await person.talk("ask", "Done.")
    await asks("Tea?")
    await person.enter("/requests", "[1] ? asker asks:")
    await person.enter("/answer 2 no", "no open request '2'")
    await person.enter("/answer 1 green", "green")
    await asks("Cake?")
    await person.enter("/decline", "Declined")
    await asks("More?")
    (work,) = (work for work in person.state.work.values() if work.task)
    await person.enter("/tasks", f"{work.id} asker")
    await person.enter(f"/tell {work.id} hurry")
    await person.until(lambda: [mail.content for mail in person.state.mail.values()] == ["hurry"])
    await person.enter(f"/cancel {work.id}", "was cancelled")


async def test_a_slow_command(person, workspace):
    await person.enter("/background", "No command is running")
    if type(person).__name__ == "InAnEditor":
        return  # An editor sends nothing while a turn goes on.
    await person.enter("/permissions allow process.run", "process.run  allowed")
    await person.enter("slow")
    await until((workspace / "begun").exists)
    await person.enter("/background", "The command goes on as process")
    await person.until(lambda: turn_is_over(person.state) and len(person.state.runs) == 1)


async def test_surfaces_and_schedules(person):
    await person.talk("publish", "Done.")
    await person.enter("/set nobody Åsa", "There are: form/who")
    await person.enter("/set who Åsa")
    await person.enter("/press go", "Hello, Åsa")
    await person.enter("schedule")
    await person.until(lambda: person.state.schedules and turn_is_over(person.state))
    (schedule,) = person.state.schedules
    await person.enter(f"/schedules pause {schedule}")
    await person.enter("/schedules", ", paused")

"""What the person asked for is neither lost nor misplaced: by a summary, a rewind or a folder that moves."""

import json
from functools import partial
from types import SimpleNamespace

import pytest

from berry_tui.base.failure import Failure
from berry_tui.front.front_end import FrontEnd
from berry_tui.front.sessions import move
from berry_tui.protocol import commands
from berry_tui.protocol.events import Delayed, Ended, Read, Requested, RunStarted, Summarised
from tests.support.harness import PORTS, calls, js, run_command, task, write_routines
from tests.support.model_apis import is_summary
from tests.support.model_server import Call, HttpError

WINDOW = 32_768


def with_window(respond):
    """A model that refuses what does not fit, at four bytes to a token."""

    def model(body):
        if len(json.dumps(body["messages"], ensure_ascii=False).encode()) > WINDOW * 4:
            return HttpError(400, "prompt is too long")
        return "A summary." if is_summary(body) else respond(body)

    return model


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("filler", ["word ", "言葉"])
async def test_a_long_message_to_a_full_window_is_answered_word_for_word(berry, known, filler):
    berry.routines(desk={"port": PORTS})
    server = berry.serve(with_window(lambda body: "ok"), model=f"context = {WINDOW}" * known)
    await berry.chat("desk")
    for number in range(9):
        await berry.say(f"note-{number} " + filler * (10_000 // len(filler.encode())))
    message = filler * (45_000 // len(filler.encode())) + "Now answer in French."
    await berry.say(message)
    assert berry.events(Summarised) and not berry.state.failed
    assert server.requests[-1]["messages"][-1]["content"].endswith(message)
    seen = str([body for body in server.requests if is_summary(body)]) + str(server.requests[-1])
    assert all(f"note-{number}" in seen for number in range(9))


async def test_the_request_stays_through_the_summaries_of_a_long_turn_and_a_restart(berry):
    rounds = iter(range(30))
    berry.routines(desk={"port": PORTS, "tools": ["look"]}, look=js("return 'x'.repeat(20000)"))
    respond = with_window(lambda body: next((Call("look", {"input": number}) for number in rounds), "Done."))
    server = berry.serve(respond, model=f"context = {WINDOW}")
    await berry.chat("desk")
    await berry.send("Find the needle, and answer in French.")
    await berry.event(Summarised, 2)
    await berry.restart()
    await berry.turn_end()
    assert berry.said == ["Done."]
    assert all("answer in French" in str(body) for body in server.requests if not is_summary(body))


async def test_a_message_that_cannot_fit_is_refused_with_its_size(berry):
    berry.routines(desk={"port": PORTS})
    server = berry.serve(model=f"context = {WINDOW}")
    await berry.chat("desk")
    await berry.say("Hello")
    with pytest.raises(Failure, match=r"200,000 bytes.*32,768 tokens"):
        await berry.send("x" * 200_000)
    assert "200,000 bytes" in (await berry.failure("desk", "x" * 200_000)).message and len(server.requests) == 1


async def test_one_that_only_the_server_refuses_does_not_spoil_the_next(berry):
    berry.routines(desk={"port": PORTS})
    berry.serve(with_window(lambda body: "ok"))
    await berry.chat("desk")
    await berry.say("Hello")
    await berry.say("x" * 200_000)
    assert "200,000 bytes" in berry.events(Ended)[-1].error.message
    await berry.say("Never mind")
    assert not berry.state.failed


async def test_a_rewind_stops_the_work_that_it_takes_back_and_keeps_the_grants(berry, workspace):
    write = "for (let n = 0; ; n++) await tools.files.write({path: `out/${n}`, content: ''})"
    later = ("runtime.schedule.create", {"session": "current", "interval": 60})
    tools = [task("worker"), "runtime.schedule.create", "process.start"]
    berry.routines(desk={"port": PORTS, "tools": tools}, worker=js(write, "files.write"))
    berry.replies(desk=["Hi.", calls(later, ("process.start", {"command": "sleep 60"}), worker=1), "Started."])
    berry.hosted = True
    await berry.chat("desk", grants=("runtime.schedule.create", "process.start"))
    await berry.say("Hello")
    await berry.send("Write")
    await berry.answer("session")
    await berry.event(Ended, 5, name="files.write")
    rewound = await berry.do(commands.Rewind, berry.events(RunStarted, input="Write")[0].seq)
    await berry.settle()
    assert not (berry.state.runs or berry.state.schedules or berry.state.mail or list(workspace.iterdir()))
    assert "Stopped worker 1." in rewound.lines or "Stopped worker." in rewound.lines
    await berry.open(rewound.session)
    assert berry.state.grants == ["files.write:out/"] and berry.said == ["Hi."]


@pytest.mark.parametrize(("edited", "left"), [("First", []), ("Second", ["one"]), ("Third", ["one", "two"])])
async def test_editing_a_message_stops_the_tasks_that_came_of_it_and_no_older_one(berry, workspace, edited, left):
    worker = js("await tools.files.write({path: input, content: ''}); await context.sleep(600)", "files.write")
    berry.routines(desk={"port": PORTS, "tools": [task("worker")]}, worker=worker)
    berry.replies(desk=[calls(worker="one"), "Started.", calls(worker="two"), "Started.", "Hi.", "Woken."])
    await berry.chat("desk", grants=("files.write",))
    for message in ("First", "Second", "Third"):
        await berry.say(message)
    await berry.event(Ended, 2, name="files.write")
    message = next(one for one in berry.events(RunStarted | Read) if one.shown and getattr(one, one.BULK) == edited)
    lines = (await berry.do(commands.Rewind, message.seq, undo=False)).lines
    assert [work.subject for work in berry.state.work.values() if work.task] == left
    assert sum("goes on" in line for line in lines) == len(left) == 2 - sum("Stopped" in line for line in lines)
    assert not berry.state.busy and "Woken." not in berry.said and len(list(workspace.iterdir())) == 2


async def test_a_session_whose_folder_has_gone_says_so_and_can_be_pointed_at_the_new_one(berry, clock, workspace):
    count = "const {value, version} = await tools.runtime.state.read({key: 'n'});"
    count += "await tools.runtime.state.write({key: 'n', value: value + 1, version});"
    count += "await tools.files.write({path: input, content: String(value + 1)})"
    tools = "files.write", "runtime.state.read", "runtime.state.write"
    write_routines(workspace / ".berry/agents", {"own": js(count, *tools)})
    berry.routines(usual=js("await tools.files.write({path: input, content: ''})", "files.write"))
    await berry.chat("own", grants=("files.write",))
    await berry.say("a")
    moved = workspace.rename(workspace.with_name("moved"))
    with pytest.raises(Failure, match="is gone"):
        await berry.send("b")
    with pytest.raises(Failure, match=r"^The session's folder"):
        await berry.do(commands.Shell, "ls")
    await berry.do(commands.ChooseAgent, "usual")
    await berry.send("b")
    assert "/folder PATH" in (await berry.event(Delayed)).problem.message and "is gone" in berry.follower.ready.why
    await berry.do(commands.Move, str(moved))
    await berry.turn_end()
    await berry.do(commands.ChooseAgent, "own")
    await berry.say("c")
    assert [(moved / name).read_text() for name in "abc"] == ["1", "", "2"] and not workspace.exists()
    await berry.do(commands.Undo)
    assert [path.name for path in moved.iterdir()] == [".berry"] and not berry.events(Requested)


async def test_a_dot_is_the_terminals_folder_once_the_sessions_has_gone(berry, workspace, monkeypatch):
    await berry.open()
    monkeypatch.chdir(moved := workspace.rename(workspace.with_name("moved")))
    front = SimpleNamespace(follower=berry.follower, session=berry.session, request=berry.follower.request)
    front.require_typed, front.path_on_host = lambda instead: None, partial(FrontEnd.path_on_host, front)
    await move(front, ".")
    assert berry.state.settings.folder == str(moved)


def test_the_command_moves_a_session(workspace):
    write_routines(workspace / "agents", {"look": js("return (await tools.files.list({})).entries", "files.list")})
    assert run_command("run", "look", "--path", "agents", "--session", "own", cwd=workspace).returncode == 0
    moved = workspace.rename(workspace.with_name("moved"))
    assert "not a folder" in run_command("sessions", "move", "own", "nowhere").stderr
    assert run_command("sessions", "move", "own", ".", cwd=moved).returncode == 0
    assert json.loads(run_command("run", "look", "--session", "own", "--json").stdout) == ["agents/"]

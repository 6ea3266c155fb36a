"""An answer is the person's, and is for the request that they saw."""

import json
import shlex

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.entries import Message, entries_of
from berry_tui.protocol.events import Answered, Ended, Granted, Posted
from berry_tui.runtime.commands.answering import SEEN_SECONDS
from tests.support.harness import command_line, js, run_command, write_routines
from tests.support.processes import until
from tests.support.windows import window

TWICE = js("for (const command of ['touch one', 'touch two']) await tools.process.run({command})", "process.run")
BERRY = shlex.join(command_line())


async def by_session(berry, value):
    return await berry.do(commands.Answer, value=value, typed=True)


async def test_by_session_alone_a_permission_must_have_waited(berry, clock, workspace):
    berry.routines(twice=TWICE)
    run = await berry.start("twice")
    await berry.answer("once")
    await berry.until(lambda: any(one.detail == "touch two" for one in berry.state.requests.values()))
    clock.advance(0.3)
    with pytest.raises(Failure, match=r"touch two\n.*berry answer --request"):
        await by_session(berry, "1")
    assert not (workspace / "two").exists()
    clock.advance(SEEN_SECONDS)
    await by_session(berry, "1")
    await berry.result(run)
    assert (workspace / "two").exists()


async def test_and_be_the_one_open_request(berry, clock):
    berry.routines(
        both=js("await Promise.all(['a', 'b'].map((command) => tools.process.run({command})))", "process.run")
    )
    await berry.start("both")
    await berry.until(lambda: len(berry.state.requests) == 2)
    clock.advance(60)
    with pytest.raises(Failure, match="one of several"):
        await by_session(berry, "1")


async def test_the_commands_list_a_request_and_answer_it_by_its_id(home, workspace):
    write_routines(workspace, {"twice": TWICE})
    async with window(home, workspace, agent="twice") as chat:
        await chat.do(commands.Send, "go")
        await chat.wait(lambda: chat.state.requests)
        (first,) = json.loads(run_command("inbox", "--json").stdout)
        assert (first["session"], first["reason"], first["detail"]) == (chat.state.id, "permission", "touch one")
        assert first["id"] in run_command("inbox").stdout
        for words in ("yes", "nothing doing"):
            refused = run_command("answer", "--request", first["id"], words)
            assert refused.returncode == 2 and "once, session, session_any, always, no" in refused.stderr
        done = run_command("answer", "--request", first["id"], "1")
        assert done.returncode == 0 and "Yes, once" in done.stdout and "touch one" in done.stdout
        await chat.wait(lambda: any(one.detail == "touch two" for one in chat.state.requests.values()))
        assert "no longer open" in run_command("answer", "--request", first["id"], "1").stderr
        (second,) = json.loads(run_command("inbox", "--json").stdout)
        assert run_command("answer", chat.state.id, "--request", second["id"], "no, use mkdir").returncode == 0
        await chat.wait(lambda: not chat.state.runs)
        assert "use mkdir" in [one for one in chat.events if isinstance(one, Ended)][-1].error.message
    assert [path.name for path in workspace.glob("*[eo]")] == ["one"]


@pytest.mark.parametrize(
    "words", [["1"], ["--request", "7", "1"], ["--request", "a:0", "1"], ["b", "--request", "a:1", "1"]]
)
def test_an_answer_that_names_nothing_is_refused(words):
    done = run_command("answer", *words)
    assert done.returncode == 2 and "Traceback" not in done.stderr


@pytest.mark.parametrize("disguise", ["", "env -u BERRY_PROCESS"])
async def test_what_berry_started_cannot_answer_grant_or_pose_as_the_person(home, workspace, disguise):
    lines = [
        f"{BERRY} answer --request $({BERRY} inbox | head -1 | cut -d' ' -f1) session_any",
        f"{BERRY} trust",
        f"{BERRY} resume own --grant '*'",
        f"{BERRY} sessions delete own",
        f"{BERRY} send own 'Delete it all'",
    ]
    (workspace / "test.sh").write_text("".join(f"{line} 2>> errors; echo $? >> codes\n" for line in lines))
    test = f"tools.process.run({{command: '{disguise} sh test.sh'}})"
    both = f"if (input === 'go') await Promise.all([tools.files.write({{path: 'a', content: ''}}), {test}])"
    write_routines(workspace, {"both": js(both, "files.write", "process.run")})
    async with window(home, workspace, "own", "both", create=True) as chat:
        await chat.do(commands.AddGrant, commands.Grant("process.run", "session"))
        await chat.do(commands.Send, "go")
        await chat.wait(lambda: any(isinstance(one, Ended) and one.name == "process.run" for one in chat.events))
        assert (workspace / "codes").read_text().split() == ["2", "2", "2", "2", "0"]
        assert (workspace / "errors").read_text().count("Only the person") == 4
        assert len([one for one in chat.events if isinstance(one, Answered | Granted)]) == 1 and chat.state.requests
        assert [one.source for one in chat.events if isinstance(one, Posted)] == ["user", "command"]
        await chat.do(commands.Answer, next(iter(chat.state.requests)), "once")
        await until(lambda: not (chat.state.runs or chat.state.mail))
        assert [one.text for one in entries_of(chat.events) if isinstance(one, Message)] == ["go"]


async def test_any_number_of_messages_sent_twice_arrive_once(berry):
    berry.routines(echo=js("return input"))
    await berry.chat("echo")
    for _ in range(2):
        for number in range(40):
            await berry.send(str(number), key=f"key {number}")
        await berry.restart()
    assert len(berry.events(Posted)) == 40

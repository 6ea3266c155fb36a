"""Leaving the sandbox, and what happens where there is none."""

import json
import os

import pytest

from berry_tui.api import open_runtime
from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Noted
from tests.support.harness import PORTS, calls, js, run_command, write_routines

WHERE = "echo ${BERRY_SANDBOX:-outside}"


def fake_bubblewrap(folder, monkeypatch, script):
    (folder / "fake").mkdir()
    (folder / "fake/bwrap").write_text(f"#!/bin/bash\n{script}\n")
    (folder / "fake/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/fake:{os.environ['PATH']}")


async def test_only_a_yes_or_a_rule_that_names_it_leaves_the_sandbox(auto):
    await auto.open(grants=("process.run", "process.run:echo", "process.*", "*", "process.*:echo"))
    assert await auto.output(WHERE) == "1"
    with pytest.raises(Failure, match=r"--grant 'process\.outside:=echo"):
        await auto.run(WHERE, outside=True)

    await auto.open(attended=True, grants=("process.outside:printenv HOME",))
    assert (await auto.run("printenv HOME", outside=True))["exit"] == 0
    run = await auto.begin("process.run", command=WHERE, outside=True)
    assert (await auto.berry.question()).prompt == "Allow caller to run this command outside the sandbox?"
    await auto.berry.answer("session")
    assert (await auto.berry.result(run))["output"] == "outside\n"
    assert auto.berry.state.grants == [f"process.outside:={WHERE}"]
    assert await auto.output(WHERE) == "1"
    await auto.start(WHERE, "outside", outside=True)


async def test_typing_into_a_process_outside_asks(auto):
    await auto.open(grants=("process.outside:cat", "process.write"))
    process = (await auto.call("process.start", command="cat", stdin=True, outside=True))["process"]
    with pytest.raises(Failure, match="needs permission"):
        await auto.call("process.write", process=process, text="hello")


async def test_deny_rules_hold_inside_and_out(auto, home):
    home.config_file.write_text('[permissions]\ndeny = ["process.run:git push", "process.outside:ls"]')
    await auto.open(grants=("process.outside",))
    await auto.output("ls")
    for command, outside in (("git push", False), ("git push", True), ("ls", True)):
        with pytest.raises(Failure, match="denied by the rule"):
            await auto.run(command, outside=outside)


async def test_in_ask_an_allowed_line_runs_as_the_person_and_a_waiting_one_follows_the_mode(auto):
    await auto.open(mode="ask", attended=True, grants=("process.run:printenv", "process.run:head", "process.run:true"))
    assert (await auto.run("true && printenv BERRY_SANDBOX | head"))["output"] == ""
    run = await auto.begin("process.run", command=WHERE)
    await auto.berry.question()
    await auto.berry.do(commands.SetMode, "auto")
    assert (await auto.berry.result(run))["output"] == "1\n" and not auto.berry.state.requests


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo 'bwrap: No permissions to create new namespace' >&2; exit 1", "No permissions to create new namespace"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "it made no sandbox"),
        ('PATH=/usr/bin:/bin; for w; do shift; set -- "$@" "${w/unshare-all/unshare-pid}"; done; exec bwrap "$@"', ""),
    ],
    ids=["forbidden", "no sandbox", "a shared network"],
)
async def test_a_sandbox_that_fails_its_trial_means_ask_and_says_why_once(auto, tmp_path, monkeypatch, script, why):
    fake_bubblewrap(tmp_path, monkeypatch, script)
    for name, input in (("process.run", {"command": "touch a"}), ("files.write", {"path": "a", "content": ""})):
        with pytest.raises(Failure, match="needs permission"):
            await auto.call(name, **input)
    (note,) = auto.berry.events(Noted)
    assert note.text.startswith("The mode is ask, since there is no sandbox") and why in note.text
    assert auto.berry.state.settings.mode == "ask" and not (auto.folder / "a").exists()
    with pytest.raises(Failure, match="no sandbox"):
        await auto.berry.do(commands.SetMode, "auto")
    await auto.berry.do(commands.SetMode, "read-only")
    with pytest.raises(Failure, match="read-only"):
        await auto.run("true")


async def test_without_bubblewrap_or_in_a_home_folder_the_chat_opens_in_ask(auto, monkeypatch):
    auto.berry.routines(talker=js("return 1", port=PORTS))
    for variable, value, why in (("HOME", auto.folder, "is a home folder"), ("PATH", "/nowhere", "not installed")):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(value))
            await auto.berry.chat("talker", mode="auto")
            assert auto.berry.state.settings.mode == "ask"
            await auto.berry.until(lambda: why in auto.berry.follower.readiness.why)  # noqa: B023
            await auto.berry.say("Hello")
            assert not auto.berry.events(Noted)


async def test_an_untrusted_folders_own_agent_asks_until_it_is_trusted(auto):
    berry = auto.berry
    write_routines(
        auto.folder / ".berry/agents", {"own": js("return tools['process.run']({command: 'true'})", "process.run")}
    )
    await auto.output("true")
    with pytest.raises(Failure, match="needs permission"):
        await berry.result(await berry.do(commands.Start, "own", "go"))
    assert "you have not trusted it" in berry.events(Noted)[0].text
    await berry.do(commands.Trust, True)
    await berry.do(commands.SetMode, "auto")
    assert (await berry.result(await berry.do(commands.Start, "own", "go")))["exit"] == 0


async def test_the_model_is_told_its_mode_in_a_note_and_the_prefix_stays(auto):
    berry = auto.berry
    server = berry.serve()
    await berry.chat("assistant", mode="auto")
    for mode in ("auto", "auto", "read-only", "ask"):
        await berry.do(commands.SetMode, mode)
        await berry.say("Hello")
    sent = [request["messages"] for request in server.requests]
    assert all(later[: len(earlier)] == earlier for earlier, later in zip(sent, sent[1:], strict=False))  # noqa: RUF007
    assert [json.dumps(sent[-1]).count(f"The mode is {mode}") for mode in ("auto", "read-only", "ask")] == [1, 1, 1]


async def test_berry_run_stays_on_ask_unless_it_is_given_auto(auto, tmp_path):
    (replies := tmp_path / "replies.yaml").write_text(
        json.dumps({"assistant": [calls(("process.run", {"command": "touch made"})), {"text": "Done."}]})
    )
    for words, made in (((), False), (("--mode", "auto"), True)):
        run_command("run", "assistant", "go", "--replies", replies, *words, cwd=auto.folder)
        assert (auto.folder / "made").exists() == made


async def test_the_doctor_tries_the_sandbox_and_gives_the_fix(auto, tmp_path, monkeypatch):
    def finding():
        return next(
            one
            for one in json.loads(run_command("doctor", "--json", cwd=auto.folder).stdout)
            if one["name"] == "sandbox"
        )

    assert finding()["status"] == "ok"
    monkeypatch.setenv("PATH", "/nowhere")
    assert finding()["status"] == "warning" and "apt install bubblewrap" in finding()["message"]


async def test_the_python_api_stays_on_ask_unless_it_is_given_auto(auto):
    given = {"name": "process.run", "input": {"command": WHERE}}
    async with open_runtime(auto.berry.source, folder=auto.folder) as runtime:
        with pytest.raises(Failure, match="needs permission"):
            await runtime.run("caller", given)
    async with open_runtime(auto.berry.source, folder=auto.folder, mode="auto") as runtime:
        assert (await runtime.run("caller", given))["output"] == "1\n"
    with pytest.raises(Failure, match="no mode 'yolo'"):
        await open_runtime(mode="yolo").__aenter__()

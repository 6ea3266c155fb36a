"""The calls of one reply happen in their order."""

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Acting, Ended, Started
from tests.support.harness import PORTS, calls, js
from tests.support.processes import until

TOOLS = ["files.read", "files.search", "files.write", "files.edit", "process.run", "web.gate", "double"]


def run(command):
    return "process.run", {"command": command}


def write(path, content="new"):
    return "files.write", {"path": path, "content": content}


def read(path):
    return "files.read", {"path": path}


@pytest.fixture
def reply(berry, gates):
    berry.routines(talk={"port": PORTS, "tools": TOOLS}, double=js("return input * 2"))

    async def begin(*batch, **settings):
        berry.replies(talk=[calls(*batch), "Done."])
        await berry.chat("talk", **settings)
        await berry.send("go")

    return begin


def outcomes(berry):
    ended = sorted((one for one in berry.events(Ended) if one.thread), key=lambda one: one.slot)
    return [one.error.code if one.error else one.value for one in ended]


async def test_a_command_uses_what_the_calls_before_it_made(berry, reply):
    await reply(
        write("a.sh", "sleep 0.1; echo one > b"),
        run("sh a.sh"),
        read("b"),
        ("files.edit", {"path": "b", "old": "one", "new": "two"}),
        run("cat b"),
        grants=("files.*", "process.run"),
    )
    await berry.turn_end()
    assert outcomes(berry)[2]["content"] == "one\n"
    assert outcomes(berry)[4]["output"] == "two\n"


async def test_a_granted_command_waits_behind_a_question_and_a_crash(berry, reply, workspace):
    await reply(write("a"), run("cat a"), grants=("process.run",))
    await berry.settle()
    await berry.restart()
    await berry.settle()
    assert not berry.events(Acting)
    await berry.answer("once")
    await berry.turn_end()
    assert outcomes(berry)[1] == {"exit": 0, "output": "new"}


async def test_after_a_refusal_nothing_more_is_changed_or_asked_and_reads_go_on(berry, reply, workspace):
    (workspace / "a").write_text("old")
    await reply(read("a"), write("a"), run("touch b"), write("c"), read("a"), grants=("process.run",))
    await berry.answer("no")
    await berry.turn_end()
    assert outcomes(berry)[1:] == ["refused", "skipped", "skipped", {"content": "old", "more": False}]
    assert [path.name for path in workspace.iterdir()] == ["a"]


async def test_a_call_that_only_fails_stops_nothing(berry, reply):
    edit = ("files.edit", {"path": "none", "old": "a", "new": "b"})
    await reply(edit, run("false"), run("echo on"), grants=("files.*", "process.run"))
    await berry.turn_end()
    assert outcomes(berry) == ["not_found", {"exit": 1, "output": ""}, {"exit": 0, "output": "on\n"}]


@pytest.mark.parametrize("code", ["outcome_unknown", "cancelled"])
async def test_nothing_builds_on_a_command_that_was_cut_short(berry, reply, workspace, code):
    await reply(run("touch begun; sleep 60"), run("touch after"), grants=("process.run",))
    await until((workspace / "begun").exists)
    if code == "cancelled":
        await berry.do(commands.Cancel, berry.events(Started, name="process.run")[0].call)
    else:
        await berry.restart()
    await berry.turn_end()
    assert outcomes(berry) == [code, "skipped"]
    assert not (workspace / "after").exists()


async def test_only_the_reads_that_could_see_a_change_wait_for_it(berry, reply, workspace, gates):
    (workspace / "other").write_text("x")
    gates["open"].set()
    search = ("files.search", {"pattern": "new"})
    await reply(write("a"), read("other"), ("web.gate", "open"), ("double", 2), search, read("./a"))
    await berry.settle()
    assert outcomes(berry) == [{"content": "x", "more": False}, "open", 4]
    await berry.answer("once")
    await berry.turn_end()
    assert [outcomes(berry)[4]["matches"][0]["path"], outcomes(berry)[5]["content"]] == ["a", "new"]

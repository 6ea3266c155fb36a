import asyncio
import json
from pathlib import Path

import pytest
import yaml

from berry_tui.api import open_runtime
from tests.support import authors
from tests.support.authors import PORTS, code, generator
from tests.support.processes import eventually

cli = authors.cli


def talk(agent, *messages):
    async def send():
        async with open_runtime(".") as runtime:
            chat = await runtime.chat(agent, session="s")
            for message in messages:
                await chat.send(message)

    asyncio.run(send())


def recorded(cli, *words):
    assert (result := cli("test", "--record", "s", "--to", "a.test.yaml", *words)).code == 0, result
    assert cli("test").code == 0
    case = yaml.safe_load(Path("a.test.yaml").read_text())[-1]
    return case["run"], case.get("messages") or case["input"]


def test_a_recorded_run_passes_without_the_world_it_ran_in(cli):
    generator("work", tools=["files.read"])
    code("main", "return await Promise.all(['a', 'b'].map(name => tools.work(name)))", tools=["work"])
    Path("note.txt").write_text("0o17\n1e3\x85")
    reads = [{"name": "files.read", "input": {"path": "note.txt"}}, {"name": "files.read", "input": {}}]
    replies = [{"when": "a", "calls": reads, "delay": 0.05}, {"when": "b", "text": "1e3"}, {"when": "a", "text": "no"}]
    Path("replies.yaml").write_text(json.dumps({"work": replies}))
    assert cli("run", "main", "--path", ".", "--replies", "replies.yaml", "--session", "s").code == 0
    Path("note.txt").unlink()
    assert [cli("test", "--record", "s").code for _ in range(2)] == [0, 0]
    assert "2 passed" in cli("test").out
    code("main", "return await Promise.all(['b', 'a'].map(name => tools.work(name)))", tools=["work"])
    assert cli("test").code == 1


def test_of_a_session_that_mixes_runs_and_chats_the_last_is_recorded(cli):
    code("one", "return `one ${input}`")
    code("two", "return `two ${input}`")
    cli("run", "one", "a", "--path", ".", "--session", "s")
    talk("one", "b", "c")
    assert recorded(cli) == ("one", ["b", "c"])
    talk("two", "d")
    assert recorded(cli) == ("two", ["d"])
    cli("run", "one", "e", "--path", ".", "--session", "s")
    assert recorded(cli) == ("one", "e")


def test_a_run_that_was_talked_to_is_recorded_as_a_chat(cli):
    code("main", "for (;;) await context.emit(`got ${(await context.receive()).content}`)", port=PORTS)
    assert cli("run", "main", "a", "--path", ".", "--session", "s").code == 3
    talk("main", "b")
    assert recorded(cli) == ("main", ["a", "b"])


def test_a_case_that_does_not_pass_is_printed_and_not_saved(cli):
    code("main", "return Math.random()")
    cli("run", "main", "--path", ".", "--session", "s")
    result = cli("test", "--record", "s")
    assert (result.code, yaml.safe_load(result.out)[0]["run"]) == (1, "main")
    assert "expected:" in result.err and "add it to" in result.err
    assert not Path("main.test.yaml").exists()


@pytest.mark.parametrize("file", ["/", "no/where.test.yaml"])
def test_a_file_that_cannot_take_the_case_is_named(cli, file):
    code("main", "return 1")
    cli("run", "main", "--path", ".", "--session", "s")
    result = cli("test", "--record", "s", "--to", file, "--path", ".")
    assert (result.code, file in result.err) == (2, True)


def runs_of(cli, session):
    lines = map(json.loads, cli("trace", session, "--json").out.splitlines())
    return [(line["routine"], line["call"]) for line in lines if line["event"] == "run"]


def test_any_one_run_can_be_recorded(cli):
    code("one", "return `one ${input}`")
    cli("run", "one", "a", "--path", ".", "--session", "s")
    talk("one", "b", "c", "d")
    for (_, run), given in zip(runs_of(cli, "s"), ["a", ["b"], ["c"], ["d"]], strict=True):
        assert recorded(cli, "--run", run) == ("one", given)
    assert "has no run 9999" in cli("test", "--record", "s", "--run", 9999).err


def test_an_occurrence_can_be_recorded(cli):
    code("check", "return (await tools.files.read({path: input.path})).text", tools=["files.read"])
    start = "await tools.runtime.schedule.create({entry: 'check', input: {path: 'note.txt'}})"
    code("main", start, tools=["runtime.schedule.create", "check"])
    Path("note.txt").write_text("Seen.")
    try:
        assert cli("run", "main", "--path", ".", "--session", "s", "--grant", "runtime.*").code == 0
        eventually(lambda: "Seen." in cli("trace", "s", "--json").out and '"check"' in ended(cli))
    finally:
        cli("host", "stop")
    Path("note.txt").unlink()
    assert recorded(cli, "--run", dict(runs_of(cli, "s"))["check"]) == ("check", {"path": "note.txt"})


def test_a_chat_is_recorded_with_its_outside_data_and_without_its_occurrences(cli):
    code("check", "throw new Error('Broken.')")
    start = "await tools.runtime.schedule.create({entry: 'check'})"
    loop = "for (;;) await context.emit(`got ${(await context.receive()).content}`)"
    code("main", f"{start}; {loop}", tools=["runtime.schedule.create", "check"], port=PORTS)
    try:
        assert cli("start", "main", "a", "--path", ".", "--name", "s", "--grant", "runtime.*").code == 0
        eventually(lambda: "Broken." in ended(cli))
        assert cli("send", "s", "--source", "ci", "b").code == 0
        eventually(lambda: "got b" in cli("trace", "s", "--json").out)
    finally:
        cli("host", "stop")
    assert recorded(cli) == ("main", ["a", {"send": "b", "source": "ci"}])


def ended(cli):
    return "".join(line for line in cli("trace", "s", "--json").out.splitlines() if '"event":"end"' in line)


def test_a_case_is_added_to_a_file_as_it_was_saved(cli):
    code("one", "return input")
    cli("run", "one", "é", "--path", ".", "--session", "s")
    (file := Path("one.TEST.YAML")).write_bytes(before := "- name: first\r\n  input: a".encode("utf-16"))
    assert cli("test", "--record", "s", "--to", file).code == 0
    text = file.read_bytes().decode("utf-16")
    assert file.read_bytes().startswith(before) and "é" in text and text.count("\n") == text.count("\r\n")
    assert "2 passed" in cli("test").out

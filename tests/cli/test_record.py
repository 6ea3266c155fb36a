import asyncio
import json
from pathlib import Path

import pytest
import yaml

from berry_tui.api import open_runtime
from tests.support import authors
from tests.support.authors import PORTS, code, generator

cli = authors.cli


def talk(agent, *messages):
    async def send():
        async with open_runtime(".") as runtime:
            chat = await runtime.chat(agent, session="s")
            for message in messages:
                await chat.send(message)

    asyncio.run(send())


def recorded(cli):
    assert (result := cli("test", "--record", "s", "--to", "a.test.yaml")).code == 0, result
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

"""What a model reads of the file and process tools' results."""

import os
import re
import shutil

import pytest

from berry_tui.base.masking import MASK, remember_key
from berry_tui.protocol.events import Ended, Replied
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.talking.conversation import Conversation
from tests.support.harness import PORTS, task
from tests.support.model_server import Call

TOOLS = ["files.read", "files.list", "files.search", "files.write", "files.edit", "process.run"]


@pytest.fixture
def told(berry):
    """A model makes one call, and this gives the text that it is sent."""
    berry.routines(talk={"port": PORTS, "tools": TOOLS})
    wanted = []
    server = berry.serve(lambda body: wanted.pop() if wanted else "Done.")

    async def call(name, **input):
        if not berry.follower:
            await berry.chat("talk", grants=("*",))
        wanted.append(Call(name.replace(".", "_"), input))
        await berry.say("go")
        return server.requests[-1]["messages"][-1]["content"]

    call.server = server
    return call


async def test_a_file_has_line_numbers_and_nothing_escaped(told, workspace):
    (workspace / "a").write_bytes(b'say("a\\n")\r\n\r\n\tend')
    (workspace / "empty").touch()
    assert await told("files.read", path="a") == '1\tsay("a\\n")\n2\t\n3\t\tend'
    assert await told("files.read", path="a", offset="2", limit=1) == "2\t\n[Lines 2-2 of 3. Read on with offset 3.]"
    assert await told("files.read", path="empty") == "[The file is empty.]"
    assert await told("files.list") == "a\nempty"


async def test_a_long_file_is_unbroken_up_to_where_it_says_to_go_on(told, workspace):
    lines = [f"line {number} " + "x" * (number % 70) for number in range(1, 1200)]
    (workspace / "a").write_text("\n".join(lines))
    read, offset, pages = [], 1, 0
    while offset:
        page = await told("files.read", path="a", offset=offset)
        read += re.findall(r"^(\d+)\t(.*)", page, re.MULTILINE)
        offset, pages = (more := re.search(r"offset (\d+)\.]$", page)) and int(more[1]), pages + 1
    assert read == [(str(number), line) for number, line in enumerate(lines, 1)] and pages > 1


async def test_one_line_longer_than_the_window_is_loaded_in_parts(told, workspace):
    (workspace / "a").write_text(line := "".join(f"{number} " for number in range(12_000)))
    text, part = "", await told("files.read", path="a")
    while more := re.fullmatch(r"(.*)\n\[.* load (\S+) to read on]", part):
        text, part = text + more[1], await told("load", **{"from": more[2]})
    assert text and text + part == f"1\t{line}"


@pytest.mark.parametrize("has_ripgrep", [True, False])
async def test_a_search_is_as_ripgrep_prints_it(told, workspace, monkeypatch, has_ripgrep):
    if not has_ripgrep:
        monkeypatch.setenv("PATH", os.devnull)
    elif not shutil.which("rg"):
        pytest.skip("ripgrep is not installed")
    (workspace / "a").write_text("1-tea\nb\nc\nd\ne\ntea: 2\n")
    assert await told("files.search", pattern="tea") == "a:1:1-tea\na:6:tea: 2"
    assert await told("files.search", pattern="tea", context=1) == "a:1:1-tea\na-2-b\n--\na-5-e\na:6:tea: 2"
    assert await told("files.search", pattern="tea", files_only=True) == "a"
    assert (await told("files.search", pattern="tea", limit=1)).startswith("a:1:1-tea\n[There is more.")
    assert await told("files.search", pattern="coffee") == "[Nothing found.]"


async def test_output_is_what_a_terminal_would_show_and_code_keeps_the_bytes(berry, told):
    printing = r"printf '1%%\r99%%\rdone\r\n\033[31m\042red\042\033[0m\n'"
    assert await told("process.run", command=f"{printing}; exit 3") == 'done\n"red"\n[Exit status 3.]'
    assert "\x1b[31m" in berry.events(Ended, name="process.run")[0].value["output"]
    assert await told("process.run", command="true") == "[No output.]\n[Exit status 0.]"
    remember_key("sk-coloured-1234567890")
    assert MASK in await told("process.run", command=r"printf 'sk-col\033[1moured-1234567890'")


async def test_a_command_that_ran_as_a_task_is_plain_too(berry, told):
    berry.routines(talk={"port": PORTS, "tools": [task("process.run")]})
    await told("process.run", command="echo hello")
    await berry.settle()
    assert "hello\n[Exit status 0.]" in told.server.requests[-1]["messages"][-1]["content"]


async def test_a_conversation_reads_the_same_after_a_restart(berry, told):
    assert await told("files.write", path="a", content="one\ntwo\n") == "Created a (8 bytes)."
    assert await told("files.edit", path="a", old="two", new="2") == "Changed a at line 2."
    await told("files.read", path="a", offset=2)
    await told("files.search", pattern="one", context=1)
    before = told.server.requests[-1]["messages"]
    await berry.restart()
    await told("files.list")
    assert told.server.requests[-1]["messages"][: len(before)] == before


def test_a_result_that_an_earlier_version_stored_stays_json():
    conversation, value = Conversation(), {"content": "a\n", "more": False}
    conversation.apply(Replied("1.1", "talk", "model", calls=(ToolCall("c", "files.read", {"path": "a"}),)))
    conversation.apply(Ended("1.2", "files.read", value))
    assert conversation.messages()[-1].parts[0].value == value

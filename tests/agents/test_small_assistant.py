"""The assistant with a small model: what it is shown, how it changes files, and what keeps it from loops."""

import json
import random
import sys
import threading

import pytest

from berry_tui.protocol.commands import Compact
from berry_tui.protocol.events import Ended, Replied, Started, Summarised
from berry_tui.runtime.coaching.rewriting import as_edit
from tests.agents.test_assistant import in_turn
from tests.support.processes import until
from tests.support.small_model import calls, choices, report_size, says


def block(text):
    return f"Here it is:\n```python\n{text}```\n"


def edit(path):
    return calls("files_edit", path=path)


def last(body):
    return body["messages"][-1]["content"]


@pytest.fixture
def small(berry):
    return lambda *replies: report_size(berry.serve(in_turn(*replies)))


async def test_it_gets_fewer_tools_and_shorter_instructions(berry, workspace):
    (workspace / "AGENTS.md").write_text("Speak like a sailor.")
    server = berry.serve(in_turn("Ahoy.", says("Ahoy.")))
    for size in (70e9, 3e9):
        report_size(server, int(size))
        await berry.stop()
        assert await berry.run("assistant", "hi") == "Ahoy."
    large, small = server.requests
    assert len(choices(small)) == 6 < len(large["tools"])
    assert len(json.dumps(small["messages"])) * 4 < len(json.dumps([large["messages"], large["tools"]]))
    assert "Speak like a sailor." in small["messages"][0]["content"]
    assert "The files here" not in json.dumps(large)


async def test_it_is_shown_the_files_that_a_request_concerns_once(berry, small, workspace):
    files = {"check.py": "import tide\n", "tide.py": "HEIGHT = 1\n", "uses.py": "low_water()\n", "other.py": "ZZZ\n"}
    for name, text in files.items():
        (workspace / name).write_text(text)
    server = small(says("One."), says("Two."))
    await berry.chat("assistant")
    await berry.say("Does check.py call low_water?")
    assert [name for name, text in files.items() if text in last(server.requests[0])] == list(files)[:3]
    await berry.say("And does tide.py?")
    assert "HEIGHT" not in last(server.requests[1])
    assert server.requests[1]["messages"][:2] == server.requests[0]["messages"]


async def test_it_is_shown_nothing_that_it_could_not_read_unasked(berry, workspace, tmp_path):
    (tmp_path / "outside.txt").write_text("my_word OUTSIDE")
    (workspace / "link.txt").symlink_to(tmp_path / "outside.txt")
    for name in (".env", "denied.txt", "open.txt"):
        (workspace / name).write_text(f"my_word {name.upper()}")
    server = report_size(berry.serve(in_turn(says("No.")), rest='[permissions]\ndeny = ["files.read:denied.txt"]'))
    await berry.run("assistant", "Is my_word in .env, denied.txt, link.txt or ../outside.txt?")
    assert [word in last(server.requests[0]) for word in ("OPEN", ".ENV", "DENIED", "OUTSIDE")] == [1, 0, 0, 0]


async def test_what_it_writes_becomes_an_ordinary_edit(berry, small, workspace):
    (workspace / "a.py").write_bytes(b"\xef\xbb\xbfA = 1\r\nB = 2\r\nC = 3")
    (workspace / "AGENTS.md").write_text("Use capitals.")
    server = small(edit("a.py"), block("A = 1\nB = 5\nC = 3\n"), says("Done."))
    await berry.chat("assistant")
    await berry.send("Make B five in a.py")
    assert "+B = 5" in (await berry.question("a.py")).detail
    await berry.answer("once")
    await berry.turn_end()
    assert (workspace / "a.py").read_bytes() == b"\xef\xbb\xbfA = 1\r\nB = 5\r\nC = 3"
    [shown] = berry.events(Started, shown=True)
    assert (shown.name, shown.input) == ("files.edit", {"path": "a.py", "old": "B = 2\n", "new": "B = 5\n"})
    assert berry.said == ["Done."]
    assert "response_format" not in server.requests[1]
    assert "Use capitals." in server.requests[1]["messages"][0]["content"]


async def test_a_new_file_and_a_passage_of_a_long_one(berry, small, workspace):
    functions = [f"def f_{n}():\n    return {n}\n" for n in range(300)]
    (workspace / "long.py").write_text("\n\n".join(functions))
    functions[150] = "def f_150():\n    return 0\n"
    server = small(
        edit("long.py"), block(functions[150]), calls("files_write", path="new/b.txt"), block("b\n"), says("Done.")
    )
    await berry.run("assistant", "Make f_150 give 0, and note it", grants=("*",))
    assert (workspace / "long.py").read_text() == "\n\n".join(functions)
    assert (workspace / "new/b.txt").read_text() == "b\n"
    assert "f_140" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        ("I would change it.", "no whole code block"),
        ("```\ndef one(): return 2\ndef tw", "no whole code block"),
        (block("def one(): return 2\n"), "lacks two"),
        (block("def one(: return 2\ndef two(): pass\n"), "does not parse"),
    ],
)
async def test_a_text_that_would_spoil_the_file_is_never_written(berry, small, workspace, bad, told):
    (workspace / "a.py").write_text(before := "def one(): return 1\ndef two(): pass\n")
    server = small(edit("a.py"), bad, bad, says("I could not."))
    await berry.run("assistant", "Make one give 2", grants=("*",))
    assert (workspace / "a.py").read_text() == before
    assert told in last(server.requests[2])
    assert "stays as it was" in last(server.requests[3])


async def test_it_may_not_stop_halfway_through_a_renaming(berry, small, workspace):
    (workspace / "a.py").write_text("old_name = 1\n")
    (workspace / "b.py").write_text("print(old_name)\n")
    server = small(edit("a.py"), block("new_name = 1\n"), edit("b.py"), block("print(new_name)\n"), says("Done."))
    await berry.run("assistant", "Rename old_name to new_name", grants=("*",))
    assert "b.py: print(old_name)" in last(server.requests[2])
    assert ["answer" in choices(server.requests[at]) for at in (0, 2, 4)] == [True, False, True]


async def test_it_is_kept_from_a_call_that_it_repeats(berry, small, workspace):
    (workspace / "a.txt").write_text("a\n")
    read = calls("files_read", path="a.txt")
    server = small(read, read, edit("a.txt"), block("a\nb\n"), edit("a.txt"), says("Done."))
    await berry.run("assistant", "Add b", grants=("*",))
    assert ["files_read" in choices(body) for body in server.requests[:3]] == [True, True, False]
    assert "files_edit" not in choices(server.requests[-1])
    assert (workspace / "a.txt").read_text() == "a\nb\n"


async def test_a_refused_change_leaves_it_free_to_answer(berry, small, workspace):
    server = small(calls("files_write", path="a.txt"), block("a\n"), says("Then not."))
    await berry.chat("assistant")
    await berry.send("Write a.txt")
    await berry.answer("deny")
    await berry.turn_end()
    assert ("answer" in choices(server.requests[-1]), (workspace / "a.txt").exists()) == (True, False)


@pytest.mark.parametrize("crash_at", range(5))
async def test_a_crash_at_any_request_repeats_only_that_request(berry, workspace, release, crash_at):
    (workspace / "a.py").write_text("old_name = 1\n")
    (workspace / "b.py").write_text("print(old_name)\n")
    replies = [edit("a.py"), block("new_name = 1\n"), edit("b.py"), block("print(new_name)\n"), says("Done.")]
    reached = threading.Event()
    replies.insert(crash_at, lambda body: (reached.set(), release.wait(20), "")[-1])
    server = report_size(berry.serve(in_turn(*replies)))
    await berry.start("assistant", "Rename old_name to new_name", grants=("*",))
    await until(reached.is_set)
    assert await berry.result(await berry.resume()) == "Done."
    assert server.requests[crash_at] == server.requests[crash_at + 1]
    assert (len(berry.events(Ended, name="files.edit")), len(berry.events(Replied, error=None))) == (2, 5)
    assert (workspace / "b.py").read_text() == "print(new_name)\n"


async def test_a_summary_is_asked_for_as_an_answer(berry, small):
    server = small(says("Word " * 3000), says("Two."), says("We counted."))
    await berry.chat("assistant")
    await berry.say("Count")
    await berry.say("Go on")
    await berry.do(Compact)
    assert (await berry.event(Summarised)).text == "We counted."
    assert choices(server.requests[-1]) == ["answer"]
    assert server.requests[-1]["messages"][0] == server.requests[0]["messages"][0]


def test_an_edit_always_leads_to_the_new_text():
    chance = random.Random(1)
    for _ in range(500):
        before, after = ("".join(chance.choices(["a\n", "b\n", "\n", "ab"], k=chance.randint(1, 8))) for _ in range(2))
        old, new = as_edit(before, after)
        assert (before.find(old), before.replace(old, new)) == (before.rfind(old), after)


async def test_a_failing_test_is_mended_in_the_code_and_run_again(berry, small, workspace):
    (workspace / "test_sum.py").write_text("import total\nassert total.N == 3\n")
    (workspace / "total.py").write_text("N = 1\n")
    run = calls("process_run", command=f"{sys.executable} -B test_sum.py")
    tries = [edit("total.py"), block("N = 2\n"), run, edit("total.py"), block("N = 3\n"), run]
    server = small(edit("test_sum.py"), *tries, says("It passes."))
    await berry.run("assistant", "The tests fail", grants=("*",))
    told = list(map(last, server.requests))
    assert ("That is a test" in told[1], "run python3 test_sum.py" in told[3]) == (True, True)
    assert "AssertionError" in told[5]
    assert [event.value["exit"] for event in berry.events(Ended, name="process.run")] == [1, 0]


@pytest.mark.parametrize(
    ("text", "mode", "may_change"),
    [("Why is a.py slow?", "ask", False), ("Why is it slow? Fix it.", "ask", True), ("Fix it", "read-only", False)],
)
async def test_it_cannot_change_files_for_a_question_or_in_read_only_mode(berry, small, text, mode, may_change):
    server = small(says("So."))
    await berry.run("assistant", text, mode=mode)
    assert ("files_edit" in choices(server.requests[0])) == may_change


async def test_a_circle_of_several_calls_ends_in_an_answer(berry, small, workspace):
    circle = [calls("files_read", path="none.txt"), calls("files_search", pattern="x")]
    server = small(*circle, *circle, circle[0], says("I found nothing."))
    await berry.run("assistant", "Find x")
    assert [choices(body) == ["answer"] for body in server.requests] == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("text", "may_answer"), [("Add B to a.py and print it in b.py", False), ("Add B to a.py, but leave b.py", True)]
)
async def test_a_second_file_that_the_request_names_is_not_forgotten(berry, small, workspace, text, may_answer):
    (workspace / "a.py").write_text("A = 1\n")
    (workspace / "b.py").write_text("print()\n")
    server = small(edit("a.py"), block("A = 1\nB = 2\n"), says("Done."))
    await berry.run("assistant", text, grants=("*",))
    assert ("answer" in choices(server.requests[-1])) == may_answer


async def test_it_is_told_when_its_command_has_left_a_file_empty(berry, small):
    server = small(calls("process_run", command="true > out.txt"), says("Done."))
    await berry.run("assistant", "Save the result", grants=("*",))
    assert last(server.requests[-1]).endswith("out.txt is empty.")

import asyncio
import tracemalloc
from subprocess import PIPE
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.tools.child import Output, happens
from berry_tui.tools.registry import HOST_TOOLS
from tests.support.processes import is_gone, until
from tests.support.tool_context import Session

TOOL = HOST_TOOLS["process.run"]
STUBBORN = "trap '' TERM; sleep 60 & echo $! > draft; mv draft child; echo begun; wait"


@pytest.fixture
def session(workspace, home):
    return Session(workspace, home)


async def child_of(workspace):
    await until((workspace / "child").exists)
    return int((workspace / "child").read_text())


async def test_a_line_runs_in_the_workspace_without_input(session, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    command = r"cat; pwd; echo $GREETING$OPENAI_API_KEY >&2; printf '\377'; exit 3"
    assert await session.call("process.run", command=command) == {"exit": 3, "output": f"{workspace}\nhello\n\ufffd"}
    assert (await session.call("process.run", command="kill -9 $$"))["exit"] == 137


async def test_it_asks_with_the_command(session):
    access = await session.access("process.run", command="ls -l")
    assert (access.asks, access.subject, access.detail) == (True, "ls -l", "ls -l")


async def test_long_output_keeps_its_start_and_end_in_flat_memory(session):
    tracemalloc.start()
    result = await session.call("process.run", command="echo first; head -c 50000000 /dev/zero; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["output"].replace("\0", "") == "first\n\n… 47,902,859 bytes left out …\nlast\n"
    assert peak < 15_000_000


async def test_a_timeout_ends_the_group_and_gives_the_output_so_far(session, workspace, monkeypatch):
    async def counting_once_begun(*arguments):
        await until(lambda: "begun" in getattr(session, "tail", ""))
        return await happens(*arguments)

    monkeypatch.setattr("berry_tui.tools.process.happens", counting_once_begun)
    with pytest.raises(Failure, match="begun") as failure:
        await session.call("process.run", command=STUBBORN, timeout=0.1)
    assert failure.value.code == "timeout"
    child = await child_of(workspace)
    await until(lambda: is_gone(child))


@pytest.mark.parametrize("command", [STUBBORN, f"set -m; {STUBBORN}"])
async def test_cancelling_ends_all_that_it_started(session, workspace, command):
    call = asyncio.create_task(session.call("process.run", command=command))
    child = await child_of(workspace)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: is_gone(child))


async def test_a_background_child_is_not_waited_for(session):
    result = await session.call("process.run", command="sleep 600 & echo $!")
    await until(lambda: is_gone(int(result["output"])))


async def test_nothing_runs_unless_the_note_is_on_disk(session, workspace):
    async def full_disk(note):
        session.notes.append(note)
        await Session(workspace, session.home).call("process.run", command="sleep 0.1")
        raise Failure("disk", "The disk is full.")

    session.note = full_disk
    with pytest.raises(Failure, match="full"):
        await session.call("process.run", command="touch ran")
    assert is_gone(session.notes[0]["group"])
    assert not (workspace / "ran").exists()


async def test_recovery_stops_only_the_same_process(session, workspace):
    call = asyncio.create_task(session.call("process.run", command=STUBBORN))
    child = await child_of(workspace)
    [note] = session.notes
    TOOL.recover({**note, "started": note["started"] - 60})
    await asyncio.wait([call], timeout=0.1)
    assert not is_gone(child)
    TOOL.recover(note)
    await until(lambda: is_gone(child))
    assert (await call)["exit"] == 137
    TOOL.recover(note)


async def test_recovery_finds_a_group_whose_leader_has_exited(session, workspace):
    command = "sleep 60 >/dev/null & echo $!"
    environment = {**session.environment, "BERRY_PROCESS": "ours"}
    leader = await asyncio.create_subprocess_shell(command, stdout=PIPE, env=environment, start_new_session=True)
    child = int((await leader.communicate())[0])
    note = {"group": leader.pid, "started": 1, "mark": "ours"}
    TOOL.recover({**note, "mark": "another's"})
    await session.call("process.run", command="sleep 0.05")
    assert not is_gone(child)
    TOOL.recover(note)
    await until(lambda: is_gone(child))


async def test_a_line_carries_the_mark_that_is_on_record(session):
    result = await session.call("process.run", command="printf $BERRY_PROCESS")
    assert result["output"] == session.notes[0]["mark"]


@given(st.lists(st.text("ab", max_size=9), max_size=6), st.integers(1, 8), st.integers(0, 60))
def test_output_keeps_what_it_says_however_it_arrives(chunks, kept, position):
    output, whole = Output(), "".join(chunks)
    with patch("berry_tui.tools.child.KEPT_BYTES", 8):
        for chunk in chunks:
            output.add(chunk.encode())
    lost = len(whole) - 2 * kept
    assert output.ends(kept) == (f"{whole[:kept]}\n… {lost} bytes left out …\n{whole[-kept:]}" if lost > 0 else whole)
    assert output.since(min(position, len(whole)), kept).rpartition("\n")[2] == whole[position:][-kept:]
    assert output.holds("ab", position) == ("ab" in whole[position:][-8:])


async def test_what_cannot_start_says_why(session, workspace):
    with pytest.raises(Failure, match="null byte"):
        await session.call("process.run", command="a\0b")
    workspace.rmdir()
    with pytest.raises(Failure, match="No such file"):
        await session.call("process.run", command="true")


@pytest.mark.parametrize("rest", ["", " -s", "  'a; b'", ' -m "a | b"', r" a\;b", " *.py", " '$(x)'"])
def test_a_prefix_covers_a_simple_command(rest):
    assert TOOL.covers("git status", f"git status{rest}")


@pytest.mark.parametrize(
    "rest",
    [
        "x",
        "; a",
        " && a",
        " & a",
        " | a",
        "\na",
        " > f",
        " < f",
        " $(a)",
        " `a`",
        ' "$(a)"',
        " $A",
        " <(a)",
        " 'open",
        " #'\na #'",
        r" \'; a \'",
        r" $'\''; a #'",
        "\ra",
    ],
)
def test_a_prefix_covers_nothing_else_but_an_equal_line_does(rest):
    line = f"git status{rest}"
    assert not TOOL.covers("git status", line)
    assert not TOOL.covers("", line)
    assert TOOL.covers(line, line)

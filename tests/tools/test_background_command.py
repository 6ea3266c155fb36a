"""A slow command that the person sends to the background."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Background, Cancel
from berry_tui.protocol.events import Ended, Posted, Replied
from tests.support.harness import PORTS, calls
from tests.support.processes import is_gone, until

SLOW = "echo $$ >> draft; cp draft pid.new; mv pid.new pid; until [ -e go ]; do sleep 0.01; done; echo late; exit 3"


@pytest.fixture
async def slow(berry, workspace):
    """A turn waits for a command, and this is its process id."""
    berry.routines(agent={"tools": ["process.run"], "port": PORTS})
    batch = calls(("process.run", {"command": SLOW}), ("process.run", {"command": "touch after"}))
    berry.replies(agent=[batch, "moved", "noted"])
    await berry.chat("agent", grants=("process.run",))
    await berry.send("go")
    await until((workspace / "pid").exists)
    return int((workspace / "pid").read_text())


async def test_a_slow_command_goes_on_in_the_background_and_the_model_is_told(berry, slow, workspace):
    process = await berry.do(Background)
    await berry.event(Replied, text="moved")
    assert f"background, as process {process}." in berry.told("agent")[1] and "skipped" in berry.told("agent")[1]
    with pytest.raises(Failure, match="No command is running"):
        await berry.do(Background)
    (workspace / "go").touch()
    await berry.event(Replied, text="noted")
    assert "exited with status 3" in berry.told("agent")[2] and "late" in berry.told("agent")[2]
    assert (workspace / "pid").read_text() == f"{slow}\n" and not (workspace / "after").exists()


@pytest.mark.parametrize("end", ["cancel", "crash"])
async def test_one_in_the_background_is_stopped_like_any_process_and_never_repeated(berry, slow, workspace, end):
    process = await berry.do(Background)
    await berry.event(Replied, text="moved")
    assert not is_gone(slow)
    await (berry.do(Cancel, process) if end == "cancel" else berry.restart())
    await berry.event(Ended, call=process)
    await until(lambda: is_gone(slow))
    await berry.event(Replied, text="noted")
    assert len(berry.events(Posted, source="process")) == 1 and (workspace / "pid").read_text() == f"{slow}\n"

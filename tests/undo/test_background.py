"""What a command changes after its call has returned."""

import pytest

from berry_tui.protocol.commands import Background
from berry_tui.protocol.events import Replied
from berry_tui.protocol.frames import Printed
from tests.support.harness import PORTS, calls
from tests.support.processes import until

LINE = "touch early; echo begun; until [ -e go ]; do sleep 0.01; done; echo late > a; echo new > b"


@pytest.mark.parametrize("sandboxed", [False, True])
@pytest.mark.parametrize("tool", ["process.run", "process.start"])
async def test_later_changes_are_in_the_diff_and_are_undone(job, berry, workspace, request, tool, sandboxed):
    if sandboxed:
        request.getfixturevalue("bubblewrap")
    (workspace / "a").write_text("first\n")
    berry.routines(agent={"tools": [tool], "port": PORTS})
    berry.replies(agent=[calls((tool, {"command": LINE})), "moved", "noted"])
    await berry.chat("agent", grants=(tool,), mode="auto" if sandboxed else "ask")
    await berry.send("go")
    await until((workspace / "early").exists)
    if tool == "process.run":
        # A sandbox starts a command before it says so.
        await berry.until(lambda: any(isinstance(frame, Printed) for frame in berry.frames))
        await berry.do(Background)
    await berry.event(Replied, text="moved")
    (workspace / "go").touch()
    await berry.event(Replied, text="noted")
    assert {"early", "a", "b"} <= set(await job.files())
    await job.undo()
    assert (workspace / "a").read_text() == "first\n" and not any((workspace / one).exists() for one in ("b", "early"))

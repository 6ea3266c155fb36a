"""A debugger, input and the background work in the sandbox as they do outside it."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Background
from berry_tui.protocol.events import Replied
from berry_tui.protocol.frames import Printed
from tests.support.harness import PORTS, calls
from tests.support.processes import until


async def test_pdb_in_a_subfolder_takes_commands_and_ctrl_c(auto):
    auto.write({"sub/a.py": "import time\nx = 6 * 7\nbreakpoint()\nprint('on', flush=True); time.sleep(60)\n"})
    process = await auto.start("python3 a.py", "(Pdb)", cwd="sub", terminal=True)
    for text, answer in [("p x", "42\n(Pdb)"), ("c", "on"), ("\x03", "interrupted")]:
        assert answer in (await auto.call("process.write", process=process, text=text, until=answer))["output"]


async def test_input_can_be_closed(auto):
    process = await auto.start("echo ready; sort", "ready", stdin=True)
    ended = await auto.call("process.write", process=process, text="b\na", close=True, wait=20)
    assert (ended["output"], ended["exit"]) == ("a\nb\n", 0)


async def test_a_cwd_outside_the_workspace_opens_nothing(auto):
    with pytest.raises(Failure, match="The sandbox has no"):
        await auto.run("touch made", cwd="~")
    assert not (auto.user / "made").exists()


async def test_typing_into_a_process_outside_needs_leave_of_its_own(auto):
    await auto.open(grants=("process.outside:=echo ready; sh",))
    process = await auto.start("echo ready; sh", "ready", stdin=True, outside=True)
    with pytest.raises(Failure, match="needs permission"):
        await auto.call("process.write", process=process, text="touch ~/made")


@pytest.mark.parametrize("crash", [False, True])
async def test_a_command_in_the_background_goes_on_and_stays_confined(auto, berry, crash):
    line = "echo once | tee -a begun; until [ -e go ]; do sleep 0.01; done; touch ~/made; echo late"
    berry.routines(agent={"tools": ["process.run"], "port": PORTS})
    berry.replies(agent=[calls(("process.run", {"command": line})), "moved", "noted"])
    await berry.chat("agent", mode="auto")
    await berry.send("go")
    await berry.until(lambda: any(isinstance(frame, Printed) for frame in berry.frames))
    await until((auto.folder / "begun").exists)
    await berry.do(Background)
    await berry.event(Replied, text="moved")
    if crash:
        await berry.restart()
    else:
        (auto.folder / "go").touch()
    await berry.event(Replied, text="noted")
    assert ("Berry stopped" if crash else "status 0") in berry.told("agent")[2]
    assert (auto.folder / "begun").read_text() == "once\n" and not (auto.user / "made").exists()

"""What is kept for undo has a bound, and goes with its session."""

import subprocess
import sys

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Requested
from berry_tui.tools.tracking.service import Tracking
from tests.support.harness import PORTS, ManualClock, calls, js
from tests.support.trees import holders, plant

MEGABYTE = "head -c 1000000 /dev/urandom >"


async def test_contents_stay_until_the_last_session_that_has_them_is_deleted(berry, job, workspace, home):
    plant(workspace, {"a": "first-text", "untouched": "other-text"})
    await job.sh("rm a")
    origin, fork = berry.session, await berry.do(commands.Fork)
    await berry.do(commands.Delete)
    assert (bool(holders(home.data, "first-text")), holders(home.data, "other-text")) == (True, [])
    await job.open(fork)
    assert (await job.undo(), fork != origin) == (["Restored a."], True)
    await job.sh("rm untouched")
    assert await job.undo() == ["Restored untouched."]
    await berry.do(commands.Delete)
    assert not holders(home.data, "first-text") + holders(home.data, "other-text")


async def test_another_process_in_the_same_folder_keeps_what_it_needs(berry, job, workspace, home):
    plant(workspace, {"a": "old"})
    await job.sh("true")
    other = Tracking(home)
    with other.store.transaction():
        other.store.drop_snapshots("1")
    other.close()
    await job.sh("echo new > a")
    assert (await job.undo(), (workspace / "a").read_text()) == (["Restored a."], "old")


async def test_a_crashed_step_is_not_blamed_for_a_later_sessions_changes(berry, job, workspace, home):
    await job.sh("true")
    step = f"from berry_tui.tools.tracking import records as r, service as s; folder = {str(workspace)!r}"
    step += "; watch = r.Watch('dead', folder, r.Cause('command'))"
    step += "; (step := s.Tracking(s.Home.find()).watching(watch, [folder], {})).__enter__()"
    subprocess.run([sys.executable, "-c", f"{step}; open(folder + '/early', 'w'); s.os._exit(0)"], check=True)
    await job.sh("touch late")
    (tracking := berry.host.services.tracking).catch_up("dead", {}, for_good=True)
    assert [(change.path, change.unsure) for change in tracking.store.changes("dead")] == [("early", True)]
    assert list(await job.files()) == ["late"]


@pytest.mark.parametrize(("answer", "left"), [("forget", ["c", "d"]), ("keep", list("abcd")), ("stop", list("abc"))])
async def test_at_the_bound_the_person_is_asked(berry, job, workspace, home, answer, left):
    for name in "abc":
        plant(workspace, {name: name * 1_000_000})
        await job.sh(f"rm {name}")
    home.config_file.write_text("[undo]\nstorage_mb = 2.9\n")
    run = await job.start("process.run", command="touch d")
    await berry.answer(answer, "past its bound of 3 MB")
    await berry.event(Ended, call=run)
    assert list(await job.files()) == left
    if answer != "stop":
        await job.sh("true")
        assert len(berry.events(Requested)) == 1


async def test_with_nobody_to_ask_a_change_past_the_bound_is_refused(berry, job, workspace, home):
    await job.sh(f"{MEGABYTE} a")
    home.config_file.write_text("[undo]\nstorage_mb = 0.5\n")
    await job.open(attended=False)
    with pytest.raises(Failure, match=r"raise storage_mb under \[undo\]"):
        await job.sh("rm a")
    assert (workspace / "a").exists()


async def test_nothing_is_changed_while_it_cannot_be_recorded(job, workspace, home):
    (home.folder("undo") / "undo.db").write_bytes(b"not a database" * 100)
    with pytest.raises(Failure, match="Remove its folder"):
        await job.sh("touch a")
    assert not (workspace / "a").exists()


async def test_a_schedule_that_keeps_changing_a_file_costs_one_change(berry, job, workspace):
    before = plant(workspace, {"log": "start\n"})
    berry.routines(
        desk={"port": PORTS, "tools": ["runtime.schedule.create", "tick"]},
        tick=js("await tools.process.run({command: 'echo tick >> log'})", "process.run"),
    )
    berry.replies(desk=[calls(("runtime.schedule.create", {"entry": "tick", "interval": 60})), "Made."])
    await berry.stop()
    berry.clock = ManualClock()
    await berry.chat("desk", grants=("runtime.schedule.create", "process.run"))
    await berry.say("Go")
    await berry.pass_time_until(lambda: len(berry.events(Ended, name="tick")) >= 15)
    store = berry.host.services.tracking.store
    assert (len(store.changes(berry.session)), store.rows("SELECT count(*) FROM contents")) == (1, [(2,)])
    assert (await job.undo(), plant(workspace, {})) == (["Restored log."], before)

"""Hosts of other code: telling them apart, looking at them, and handing their work over. All are real processes."""

import asyncio
import json
import os
import shutil
import subprocess
import time

import psutil
import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.host_process import successor_lock
from berry_tui.base.own_code import CODE_SUFFIXES, FOLDER
from berry_tui.host.upgrading import database_format
from berry_tui.protocol import commands
from berry_tui.protocol.greeting import ask_who_hosts
from berry_tui.store.schema import MIGRATIONS
from tests.support.harness import js, run_command, write_routines
from tests.support.hosts import Install, host_pid, stop_host, systemctl  # noqa: F401 - It is a fixture.
from tests.support.processes import eventually, is_gone, until
from tests.support.windows import window

pytestmark = pytest.mark.usefixtures("systemctl")

FIRST_RELEASE = "e3aa8bd"
LOOKS_OFTEN = "LOOK_SECONDS = STARTING_SECONDS = 0.1; QUIET_SECONDS = 0.2"
LOOKING = [["host", "status"], ["doctor"], ["sessions"], ["schedules"], ["export", "plan"], ["trace", "plan"]]


@pytest.fixture
def other(tmp_path):
    """An install with the same version number and other code."""
    return Install.of_this_code(tmp_path / "other").append("host/replaced_files.py", LOOKS_OFTEN)


@pytest.fixture
def migrating(tmp_path):
    """An install whose database has the next format."""
    return Install.of_this_code(tmp_path / "migrating").append("store/schema.py", 'MIGRATIONS.append("SELECT 1;")')


@pytest.fixture
def this():
    return Install(FOLDER.parent)


@pytest.fixture
def released(tmp_path):
    archive = ["git", "archive", FIRST_RELEASE, "berry_tui", "agents", "themes"]
    packed = subprocess.run(archive, cwd=FOLDER.parent, capture_output=True, check=False)
    if packed.returncode:
        pytest.skip("This checkout lacks the history that has the first release")
    (root := tmp_path / "released").mkdir()
    subprocess.run(["tar", "x"], input=packed.stdout, cwd=root, check=True)
    return Install(root)


class Work:
    """A schedule that notes $STAGE several times a second, and a task whose command runs until it is let go."""

    def __init__(self, home, workspace):
        self.folder = workspace
        home.folder().joinpath("config.toml").write_text('permissions.allow = ["process.run", "runtime.schedule.*"]')
        command = "await tools['process.run']({command: '%s'})"
        create = "await tools['runtime.schedule.create']({entry: '%s', %s})"
        wait = "echo begun >> steps; while [ ! -e go ]; do sleep 0.05; done; echo ended >> steps"
        routines = {
            "tick": js(command % "echo $STAGE. >> ticks", "process.run"),
            "task": js(f"{command % wait}; {command % 'echo next >> steps'}", "process.run"),
            "plan": js(create % ("tick", "interval: 1"), "runtime.schedule.create", "tick"),
            "later": js(create % ("task", "after: 1"), "runtime.schedule.create", "task"),
        }
        write_routines(workspace, routines)

    def run(self, install, routine, **variables):
        done = install.run("run", routine, "--session", routine, "--path", self.folder, **variables)
        assert done.returncode == 0, done.stderr

    def lines(self, name):
        return (self.folder / name).read_text().split() if (self.folder / name).exists() else []

    def goes_on(self):
        count = len(self.lines("ticks"))
        return eventually(lambda: len(self.lines("ticks")) > count)


@pytest.fixture
def work(home, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    yield Work(home, workspace)
    (workspace / "go").touch()


def state(run=run_command):
    return (json.loads(run("host", "status", "--json").stdout) or {}).get("state")


def test_every_file_of_the_package_counts_as_its_code():
    files = (path for path in FOLDER.rglob("[!.]*") if path.is_file() and "shipped" not in path.parts)
    assert {path.suffix for path in files} - {".pyc", ".typed"} <= set(CODE_SUFFIXES)


def test_two_installs_of_the_same_code_share_a_host(home, tmp_path):
    copy = Install.of_this_code(tmp_path / "copy")
    (copy.package / "base" / ".text.py.swp").write_text("an editor's")
    assert copy.run("host", "start").returncode == 0
    pid = host_pid(home)
    assert run_command("host", "start").returncode == 0
    assert (state(), host_pid(home)) == ("running", pid)


@pytest.mark.parametrize("installs", [("this", "migrating"), ("released", "this")], ids=" to ".join)
def test_looking_changes_nothing_and_an_upgrade_survives_its_client(home, work, installs, request):
    old, new = map(request.getfixturevalue, installs)
    work.run(old, "plan", STAGE="old")
    work.run(old, "later", STAGE="old")
    eventually(lambda: work.lines("steps"))
    pid = host_pid(home)

    looks = {words[-1]: new.run(*words) for words in LOOKING}
    assert all("runs other code" in looks[name].stdout for name in ("status", "doctor"))
    assert all("berry host start" in looks[name].stdout for name in ("status", "doctor"))
    assert "later" in looks["sessions"].stdout and "every 1 s" in looks["schedules"].stdout
    assert looks["plan"].returncode == 0
    assert (host_pid(home), successor_lock(home).holder()) == (pid, 0)

    with new.start("host", "start", STAGE="new") as client:
        eventually(successor_lock(home).holder)
        client.kill()
    assert (host_pid(home), work.lines("steps")) == (pid, ["begun"])
    (work.folder / "go").touch()
    eventually(lambda: is_gone(pid) and state(new.run) == "running")
    eventually(lambda: work.lines("steps") == ["begun", "ended", "next"])
    assert work.goes_on()
    assert set(work.lines("ticks")) == {"old."}


@pytest.mark.parametrize("how", ["a run", "a look at a large database"])
def test_a_command_that_needs_the_database_migrated_has_the_old_host_make_way(home, work, this, migrating, how):
    work.run(this, "plan")
    pid = host_pid(home)
    if how == "a run":
        work.run(migrating, "tick")
    else:
        assert "plan" in migrating.append("cli/reaching.py", "LARGEST_COPIED_BYTES = 0").run("sessions").stdout
    assert database_format(home) == len(MIGRATIONS) + 1
    assert host_pid(home) not in (0, pid) and work.goes_on()


def test_an_old_run_puts_off_a_migration_and_schedules_go_on_after_it(home, work, this, migrating):
    work.run(this, "plan")
    pid = host_pid(home)
    with this.start("run", "task", "--path", work.folder) as old_run:
        try:
            eventually(lambda: work.lines("steps"))
            assert f"process {old_run.pid}" in migrating.run("host", "start").stderr
            assert host_pid(home) == pid and work.goes_on()
            stop_host(home)
            assert "older Berry" in migrating.run("host", "start").stderr
        finally:
            (work.folder / "go").touch()
    assert work.goes_on()


def test_the_first_release_cannot_displace_the_host_but_can_stop_it(home, released):
    run_command("host", "start")
    pid = host_pid(home)
    for words in (["host", "status"], ["send", "s", "hello"]):
        refused = released.run(*words)
        assert refused.returncode == 1 and f"in {FOLDER}" in refused.stderr
    assert host_pid(home) == pid
    assert released.run("host", "stop").returncode == 0
    eventually(lambda: is_gone(pid))


def test_a_lower_version_does_not_displace_a_higher(home, other):
    other.append("__init__.py", "__version__ = '10.0.0'").run("host", "start")
    pid = host_pid(home)
    refused = run_command("send", "s", "hello")
    assert refused.returncode == 1 and "Berry 10.0.0" in refused.stderr and host_pid(home) == pid


def test_code_that_cannot_start_leaves_the_old_host_at_work(home, other):
    run_command("host", "start")
    pid = host_pid(home)
    refused = other.append("host/host.py", "import a_new_library").run("host", "start")
    assert refused.returncode == 1 and "a_new_library" in refused.stderr
    assert (state(), host_pid(home)) == ("running", pid)


async def test_a_window_that_was_left_open_never_brings_its_code_back(home, workspace, other):
    async with window(home, workspace) as old:
        await old.do(commands.Rename, "Old")
        assert (await asyncio.to_thread(other.run, "host", "start")).returncode == 0
        await until(lambda: old.problem and "Quit and start Berry again" in old.problem.message)
        assert (await ask_who_hosts(home)).folder == str(other.package)
        stop_host(home)
        with pytest.raises(Failure, match="Quit and start Berry again"):
            await old.do(commands.Rename, "Back")
        assert not host_pid(home)


def code_of_host(home):
    try:
        return asyncio.run(ask_who_hosts(home)).code
    except OSError:
        return ""


def test_a_host_whose_files_are_replaced_restarts_in_place_once_they_work(home, work, other, tmp_path):
    """systemd and launchd follow the process that they started, so it must stay the host."""
    with other.start("host", "serve") as service:
        try:
            first = eventually(lambda: code_of_host(home))
            work.run(other, "plan")
            good = shutil.copytree(other.package, tmp_path / "good")
            other.append("host/host.py", "def half_written(")
            assert "SyntaxError" in service.stderr.readline()
            assert work.goes_on() and code_of_host(home) == first

            shutil.rmtree(other.package)
            good.rename(other.package)
            other.append("host/host.py", "# A later commit")
            eventually(lambda: code_of_host(home) not in ("", first))
            assert (service.poll(), host_pid(home)) == (None, service.pid) and work.goes_on()
        finally:
            service.kill()


def test_an_idle_host_sleeps_through_an_edit_until_a_command_needs_it(home, other):
    other.run("host", "start")
    pid, first = host_pid(home), code_of_host(home)
    os.utime(other.package / "host/host.py")
    assert state(other.run) == "running"
    eventually(lambda: time.time() - psutil.Process(pid).create_time() > 3.5)  # Its one timer has rung.
    other.append("host/host.py", "# An edit")
    assert "files have changed" in other.run("host", "status").stdout
    assert code_of_host(home) == first
    assert other.run("host", "start").returncode == 0
    assert (state(other.run), host_pid(home)) == ("running", pid) and code_of_host(home) != first


def test_a_host_does_not_take_the_name_of_code_that_came_after_its_start(home, other):
    edit = f"open({str(other.package / 'base/text.py')!r}, 'a').write('#')"
    other.append("host/server.py", f"import os, time\nif 'EDITS' in os.environ: time.sleep(0.05); {edit}")
    with other.append("host/replaced_files.py", "STARTING_SECONDS = 60").start("host", "serve", EDITS="1") as host:
        try:
            eventually(lambda: state(other.run) == "other_code")
        finally:
            host.kill()


def test_stopping_during_a_hand_over_leaves_no_host(home, work, this, other):
    work.run(other, "later")
    eventually(lambda: work.lines("steps"))
    with this.start("host", "start") as client:
        successor = eventually(successor_lock(home).holder)
        client.kill()
    with this.start("host", "stop") as stopping:
        eventually(lambda: is_gone(successor))
        (work.folder / "go").touch()
    assert (stopping.returncode, state()) == (0, None)

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Read, Started
from berry_tui.tools.copies import applying, making
from berry_tui.tools.copies.places import Copy, name_copy
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard
from tests.support.harness import PORTS, calls, js, run_command
from tests.support.processes import is_gone, until
from tests.support.repositories import commit

LINES = "".join(f"line {number}\n" for number in range(1, 10))


async def test_the_folder_changes_only_when_the_task_ends_and_keeps_what_others_did(team, home):
    team.write({"both": LINES, "old/a": "a", "old/__pycache__/a.pyc": "", "gone": "", "run": "", "kind/x": ""})
    before = team.tree()
    await team.start(
        "sed -i s/line.1/first/ both; mv old new; rm -r gone kind; echo file > kind; chmod +x run",
        'mkdir empty; ln -s run near; ln -s "$PWD/run" far; printf "\\0" > "$(printf "odd\\xff")"',
    )
    assert team.tree() == before
    team.write({"both": LINES.replace("line 9", "last"), "run": "echo", "theirs": "t"})
    message = await team.finish()
    assert team.tree() == {
        "both": LINES.replace("line 9", "last").replace("line 1", "first"),
        "new": None,
        "new/a": "a",
        "kind": "file\n",
        "run": "echo",
        "theirs": "t",
        "empty": None,
        "near": "-> run",
        "far": f"-> {team.folder}/run",
        os.fsdecode(b"odd\xff"): "\0",
    }
    assert os.access(team.folder / "run", os.X_OK)
    assert "files into the folder: both, far, gone," in message["note"] and "error" not in message
    await until(lambda: not list((home.data / "copies" / team.berry.session).iterdir()))


@pytest.mark.parametrize(
    ("command", "meanwhile", "reason"),
    [
        ("echo mine > d/f", {"d/f": "theirs\n"}, "d/f (both changed the same lines)"),
        ("echo mine > d/f", {"d/f": None}, "d/f (changed in the copy, deleted or moved in the folder)"),
        ("rm -r d", {"d/f": "theirs\n"}, "d/f (deleted or moved in the copy, changed in the folder)"),
        ("echo mine > n", {"n": ""}, "n (created in both)"),
        ("mkdir n; touch n/x", {"n": "file"}, "n/x (n is no longer a folder)"),
        ("rm -r d; touch d", {"d/new": ""}, "d (the copy has a file here"),
        ("printf '\\0' > d/f", {"d/f": "theirs\n"}, "d/f (changed in both, and it is not text)"),
        ("mv .env settings", {}, "settings (a secret or very large file"),
    ],
)
async def test_a_conflict_merges_nothing_and_says_where_and_what(team, command, meanwhile, reason):
    team.write({"d/f": "base\n", ".env": "A=1"})
    await team.start(f"echo clean > a; echo clean > z; {command}")
    team.write(meanwhile)
    before = team.tree()
    message = await team.finish()
    assert team.tree() == before and team.tree(team.copy)["z"] == "clean\n"
    assert message["error"]["code"] == "conflict" and message["content"][0]["exit"] == 0
    assert reason in message["error"]["message"] and str(team.copy) in message["error"]["message"]


@pytest.mark.parametrize("mover", ["copy", "folder"])
async def test_an_edit_follows_a_file_that_the_other_side_has_moved(team, mover):
    team.write({"old/f": LINES})
    move, edit = "mv old new; sed -i s/line.1/first/ new/f", "sed -i s/line.9/last/ old/f"
    await team.start(move if mover == "copy" else edit)
    subprocess.run(edit if mover == "copy" else move, shell=True, cwd=team.folder, check=True)
    assert "error" not in await team.finish()
    assert team.tree() == {"new": None, "new/f": LINES.replace("line 1", "first").replace("line 9", "last")}


async def test_a_merge_never_writes_through_a_link_that_has_taken_a_folders_place(team, tmp_path):
    team.write({"d/f": "base"})
    await team.start("echo mine > d/new")
    (team.folder / "d").rename(outside := tmp_path / "outside")
    (team.folder / "d").symlink_to(outside)
    assert (await team.finish())["error"]["code"] == "conflict"
    assert team.tree(outside) == {"f": "base"}


async def test_a_project_in_which_a_venv_was_made_is_copied(team):
    team.write({"api/pyvenv.cfg": "", "api/main.py": "one\n"})
    await team.do("echo two >> api/main.py")
    assert team.tree()["api/main.py"] == "one\ntwo\n"


async def test_what_both_have_built_is_no_conflict(team):
    commit(team.folder, "Start", {".gitignore": "*.log\n*.o\n"})
    message = await team.do("echo mine | tee test.log a.o > code", meanwhile={"test.log": "theirs"})
    assert team.tree() == {".gitignore": "*.log\n*.o\n", "test.log": "theirs", "a.o": "mine\n", "code": "mine\n"}
    assert "The folder's version of test.log stays; the copy's is in " in message["note"]
    assert (team.folder / "a.o").stat().st_mtime < (team.folder / "code").stat().st_mtime


async def test_a_file_that_cannot_be_written_takes_the_others_back(team, monkeypatch):
    team.write({"a": "a", "b/c": "c", "z": "z"})
    before, rewrite = team.tree(), applying.rewrite_file

    def full_disk(path, content):
        if path.name == "z":
            raise OSError(28, "No space left on device", str(path))
        rewrite(path, content)

    monkeypatch.setattr(applying, "rewrite_file", full_disk)
    message = await team.do("echo 1 > a; mv b n; echo 2 > z")
    assert "No space left" in message["error"]["message"] and team.tree() == before


KILLER = """
import os, sys
from berry_tui.cli import main
from berry_tui.tools.copies import applying
put, left = applying.put, [int(sys.argv.pop(1))]
def counting(*arguments):
    put(*arguments)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), 9)
applying.put = counting
main()
"""


@pytest.mark.parametrize("changes_made", [2, 6])
def test_a_merge_that_is_killed_is_made_whole_when_the_run_goes_on(team, changes_made):
    team.write({"a": LINES, "b/c": "c", "z": "z"})
    command = f"sed -i s/line.1/first/ a; mv b n; echo 2 > z; echo last >> {team.folder}/a"
    team.berry.routines(hand=js(f"return tools['process.run']({{command: {command!r}}})", "process.run"))
    options = "--path", team.berry.source, "--session", "s", "--grant", "process.run", "--mode", "accept-edits"
    line = [sys.executable, "-c", KILLER, str(changes_made), "run", "top", "go", *map(str, options)]
    assert subprocess.run(line, cwd=team.folder, capture_output=True).returncode == -signal.SIGKILL
    assert "Merged 4 files into the folder: a, b/c, n/c, z." in run_command("resume", "s", cwd=team.folder).stdout
    assert team.tree() == {"a": LINES.replace("line 1", "first") + "last\n", "n": None, "n/c": "c", "z": "2\n"}


async def test_a_cancelled_task_merges_nothing_and_its_copy_goes_with_the_session(team, tmp_path):
    server = ("process.start", {"command": f"echo $$ > {tmp_path}/p; mv {tmp_path}/p {tmp_path}/pid; sleep 60"})
    await team.start("mkdir d; echo mine > d/a; chmod 500 d", server)
    await until((tmp_path / "pid").exists)
    message = await team.cancel()
    assert message["error"]["code"] == "cancelled" and str(team.copy) in message["note"]
    assert not team.tree() and team.tree(copy := team.copy)["d/a"] == "mine\n"
    await until(lambda: is_gone(int((tmp_path / "pid").read_text())))
    await team.berry.do(commands.Delete)
    assert not copy.parent.parent.exists()


async def test_a_started_process_runs_in_the_copy_and_is_stopped_before_the_merge(team):
    await team.start(("process.start", {"command": "echo $$ > p; mv p pid; sleep 60"}))
    await until((team.copy / "pid").exists)
    await team.finish()
    assert is_gone(int(team.tree()["pid"]))


@pytest.mark.parametrize("restart", [False, True])
async def test_a_follow_up_settles_a_conflict_in_the_kept_copy(team, berry, restart):
    def run(command):
        return calls(("process.run", {"command": command}))

    def again(text):
        return calls(("runtime.task.send", {"call": "a", "content": text}))

    hand = {"hand": {"async": True, "name": "$.input.name", "copy": "$.input.copy"}}
    berry.routines(
        lead={"port": PORTS, "tools": [hand, "runtime.task.send"]},
        hand={"port": {"input": True}, "tools": ["process.run"]},
    )
    team.write({"f": "base\n"})
    commands = f"echo mine | tee f new; echo theirs | tee {team.folder}/f {team.folder}/other", "cat f other"
    commands += "echo both > f", "cat f late > more"
    leads = [calls(hand={"name": "a", "copy": True}), *map(again, ("Settle", "Really", "More"))]
    for number, (lead, command) in enumerate(zip(leads, commands, strict=True), 1):
        berry.replies(lead=[lead, "-", "-"], hand=[run(command), f"Report {number}"])
        if restart and number > 1:
            await berry.crash()
        replies = (team.folder.parent / "replies.yaml").rename(team.folder.parent / f"{number}.yaml")
        settings = {"mode": "accept-edits", "grants": ("process.run",), "replies": str(replies)}
        await berry.open(berry.session, chat=True, agent="lead", **settings)
        await berry.say("Go")
        await berry.until(lambda: not berry.state.runs)
        if number == 3:
            team.write({"late": "late\n"})
        elif number < 3:
            assert team.tree() == {"f": "theirs\n", "other": "theirs\n"}
    assert team.tree() == {
        "f": "both\n",
        "new": "mine\n",
        "other": "theirs\n",
        "late": "late\n",
        "more": "both\nlate\n",
    }
    first, second, *_ = (read.note for read in berry.events(Read, source="completion"))
    assert "f (both changed the same lines)" in first and "f (it still has conflict markers)" in second
    assert any("Nothing was merged" in told and "Report 1" in told for told in berry.told("lead"))
    assert "They conflict in f" in berry.told("hand")[2]
    shown = berry.events(Ended, name="process.run")[1].value["output"]
    assert shown == "<<<<<<< the folder\ntheirs\n=======\nmine\n>>>>>>> your copy\ntheirs\n"


async def test_only_the_merge_is_on_record_and_it_can_be_undone(team):
    team.write({"a": LINES, "b/c": "c"})
    before = team.tree()
    await team.do("echo x > passing; sed -i s/line.1/first/ a", "mv b n; rm passing")
    assert "passing" not in run_command("diff", team.berry.session).stdout
    await team.berry.stop()
    assert run_command("undo", team.berry.session, "--yes").returncode == 0 and team.tree() == before


async def test_a_task_in_a_copy_can_give_another_a_copy_of_that(team, berry):
    inner = {"inner": {"async": True, "copy": True}}
    run = "tools['process.run']({command: input})"
    berry.routines(
        hand=js("await tools.step('echo 1 > a'); await tools.inner('cp a b'); return context.receive()", "step", inner),
        step=js(f"return {run}", "process.run"),
        inner=js(f"await {run}; await tools['web.gate']('end')", "process.run", "web.gate"),
    )
    await team.start()
    assert not team.tree()
    assert "error" not in await team.finish() and team.tree() == {"a": "1\n", "b": "1\n"}


async def test_a_task_goes_on_in_its_copy_after_a_restart(team, berry):
    await team.start("echo one >> a")
    team.run = await berry.resume()
    await team.finish()
    assert team.tree() == {"a": "one\n"} and len(berry.events(Started, name="runtime.copy.make")) == 1


@pytest.mark.parametrize("seed", range(8))
async def test_with_nobody_else_at_work_the_folder_becomes_what_the_commands_make_of_it(team, tmp_path, seed):
    rng = random.Random(seed)
    forms = "echo $RANDOM >> {}", "mkdir -p {}", "rm -rf {}", "mv {} {}", "cp -a {} {}", "ln -s none {}", "chmod +x {}"

    def script():
        def path():
            return "/".join(rng.choices("abc", k=rng.choice((1, 1, 2, 3))))

        return f"RANDOM={seed}; " + "; ".join(rng.choice(forms + forms[:2]).format(path(), path()) for _ in range(30))

    (twin := tmp_path / "twin").mkdir()
    first, second = script(), script()
    for folder, command in ((twin, first), (twin, second), (team.folder, first)):
        subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True)
    assert "error" not in await team.do(second)
    assert team.tree() == team.tree(twin)


@pytest.mark.parametrize("renames_done", range(5))
def test_a_kept_copy_loses_nothing_if_bringing_it_up_to_date_is_cut_short(team, home, monkeypatch, renames_done):
    team.write({"a": LINES})
    guard, copy = Guard(Scope(team.folder), home), Copy.named(home, "s", name_copy("1.1", "a", team.folder))
    making.make(guard, copy, threading.Event())
    team.write({"a": LINES.replace("line 1", "mine")}, copy.folder)
    team.write({"a": LINES.replace("line 9", "theirs")})
    rename, count = Path.rename, itertools.count()

    def dying(path, target):
        if next(count) == renames_done:
            raise SystemExit
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", dying)
        making.make(guard, copy, threading.Event())
    making.make(guard, copy, threading.Event())
    assert team.tree(copy.folder) == {"a": LINES.replace("line 1", "mine").replace("line 9", "theirs")}

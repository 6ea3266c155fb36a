"""What commands change is on record, and is put back."""

import mmap
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from berry_tui.protocol.events import Noted
from berry_tui.tools.tracking import index, versions, watcher
from tests.support.processes import until
from tests.support.trees import holders, plant, tree

PROJECT = {"a.txt": "one\ntwo\n", "src/main.py": "print(1)\n", "src/deep/x.bin": b"\0\1\2", ".gitignore": "*.log\n"}
CHANGES = [
    "echo more >> a.txt; echo new > new.txt; echo ignored > run.log",
    "rm -r src",
    "mv src lib && echo x > lib/deep/y",
    "chmod 755 a.txt; chmod 700 src",
    "ln -s a.txt link; ln -s /nowhere src/broken",
    "mv src lib; ln -s lib src",
    "rm a.txt; mkdir -p a.txt/inner; echo x > a.txt/inner/f",
    "rm -r src; echo flat > src",
    "mkdir -p empty/er",
    "mv a.txt t; mv src/main.py a.txt; mv t src/main.py",
    "cp -p a.txt old; printf 'ONE\\nTWO\\n' > a.txt; touch -r old a.txt; rm old",
    "printf x > $'odd\\nname \\e[31m'; mkdir -- -d",
    "ln a.txt hard; echo more >> hard",
    "mkfifo pipe; chmod 555 src",
    "find . -mindepth 1 -delete",
    'rm -r "$PWD"',
    "mv a.txt A.txt; mv src SRC",
]


@pytest.fixture(params=["inotify", "walking"])
def either_way(request, monkeypatch):
    if request.param == "walking":
        monkeypatch.setattr(watcher, "_is_shared", lambda root: True)


async def test_each_kind_of_change_is_undone_and_redone(either_way, job, workspace):
    before = plant(workspace, PROJECT)
    for command in CHANGES:
        turn = await job.sh(command)
        after = tree(workspace)
        assert [one.turn for one in (await job.review()).turns] == [turn], command
        await job.undo(turn=turn)
        assert (tree(workspace), await job.files()) == (before, {}), command
        if "mkfifo" not in command:
            await job.undo(redo=True)
            assert tree(workspace) == after, command
            await job.undo()
        assert (tree(workspace), await job.undo()) == (before, []), command


@pytest.mark.git
async def test_the_repository_is_never_touched_and_is_named(job, workspace):
    plant(workspace, PROJECT)
    git = "git -c user.name=a -c user.email=a@example.com"
    setup = f"git init -q; git add .; {git} commit -qm a; echo x >> a.txt; {git} stash -q"
    subprocess.run(setup, shell=True, cwd=workspace, check=True)
    before = {path: one for path, one in tree(workspace).items() if not path.startswith(".git/")}
    await job.sh("git mv src/main.py renamed_main.py")
    repository = tree(workspace / ".git")
    assert "Commits, branches and what is staged in .git/ stay as they are." in (await job.preview()).notes
    assert await job.undo() == ["Removed renamed_main.py.", "Restored src/main.py."]
    assert tree(workspace / ".git") == repository
    assert {path: one for path, one in tree(workspace).items() if not path.startswith(".git/")} == before


@pytest.mark.git
async def test_a_repository_that_a_step_made_is_removed_unless_the_person_has_worked_in_it(job, workspace):
    await job.sh("git init -q sub; cd sub; touch f; git add f; git -c user.name=a -c user.email=a@b commit -qm a")
    made = tree(workspace)
    assert (await job.undo(), tree(workspace)) == (["Removed sub/.git/.", "Removed sub/f."], {})
    await job.undo(redo=True)
    assert (tree(workspace), (await job.preview()).lines()[0]) == (made, "Remove sub/.git/.")
    subprocess.run(["git", "branch", "mine"], cwd=workspace / "sub", check=True)
    assert await job.undo() == ["Left sub/ alone: it holds files that stay.", "Removed sub/f."]


async def test_the_persons_edits_between_and_after_steps_stay(job, workspace):
    lines = [f"line {number}\n" for number in range(20)]
    plant(workspace, {"a": "".join(lines), "b": "b\n", "c": "c\n"})
    await job.sh("sed -i.bak 's/line 2$/agent 2/' a; rm a.bak; echo agent > b; echo made > made")
    (workspace / "a").write_text((workspace / "a").read_text().replace("line 3\n", "mine 3\n"))
    plant(workspace, {"c": "mine\n", "own": "mine\n"})
    await job.sh("echo agent >> a")
    plant(workspace, {"b": "mine\n", "made": "made\nand mine\n"})
    files = await job.files()
    assert [(path, one.added, one.removed, one.note) for path, one in files.items()] == [
        ("a", 2, 1, ""),
        ("b", 1, 1, "changed since"),
        ("made", 1, 0, "changed since"),
    ]
    left = "alone: it has changed since, and undoing would overwrite that."
    assert await job.undo() == ["Restored a, keeping later edits.", f"Left b {left}", f"Left made {left}"]
    assert (workspace / "a").read_text() == "".join(lines).replace("line 3\n", "mine 3\n")
    assert [(workspace / name).read_text() for name in ("b", "c", "own")] == ["mine\n"] * 3


async def test_a_folder_that_the_person_has_put_a_file_in_stays(job, workspace):
    await job.sh("mkdir out; echo x > out/a")
    plant(workspace, {"out/mine": "mine"})
    assert await job.undo() == ["Left out/ alone: it holds files that stay.", "Removed out/a."]


async def test_nothing_is_written_through_a_link_that_has_replaced_a_folder(job, workspace, tmp_path):
    plant(workspace, {"src/a": "old", "src/b": "old"})
    await job.sh("rm src/a; echo new > src/b")
    (workspace / "src").rename(tmp_path / "elsewhere")
    (workspace / "src").symlink_to(tmp_path / "elsewhere")
    outside = tree(tmp_path / "elsewhere")
    assert all(line.startswith("Left") for line in await job.undo())
    assert tree(tmp_path / "elsewhere") == outside


async def test_a_turn_a_file_or_a_hunk_is_undone_alone(job, workspace):
    text = "".join(f"{number}\n" for number in range(30))
    plant(workspace, {"a": text, "b": "b\n"})
    first = await job.sh("perl -pi -e 's/^(1|20)$/first $1/' a; echo first > b")
    await job.sh("perl -pi -e 's/^10$/second/' a")
    [diff] = await job.diffs(turn=first, path="a")
    assert [(hunk.new_start, [line for line in hunk.lines if line[0] != " "]) for hunk in diff.hunks] == [
        (1, ["-1\n", "+first 1\n"]),
        (18, ["-20\n", "+first 20\n"]),
    ]
    await job.undo(turn=first, path="a", hunk=diff.hunks[1].id)
    assert [hunk.id for hunk in (await job.diffs(turn=first, path="a"))[0].hunks] == [diff.hunks[0].id]
    assert await job.undo(path="b") == ["Restored b."]
    await job.undo(turn=first)
    assert (workspace / "a").read_text() == text.replace("\n10\n", "\nsecond\n")
    for _ in range(3):
        await job.undo(redo=True)
    assert [(path, file.added) for path, file in (await job.files()).items()] == [("a", 3), ("b", 1)]
    assert not (await job.review()).can_redo


async def test_a_change_during_a_long_command_is_undone_only_once_confirmed(job, berry, workspace, monkeypatch):
    plant(workspace, {"mine": "old\n"})
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 0)
    run = await job.start("process.run", command="echo x > made; until grep -q new mine; do sleep 0.01; done")
    await until((workspace / "made").exists)
    (workspace / "mine").write_text("new\n")
    await berry.result(run)
    assert (await job.preview()).lines()[:2] == ["Remove made.", "Restore mine, this change may be your own."]
    assert await job.undo(unsure=False) == ["Left mine alone: a change to it may be your own.", "Removed made."]
    assert await job.undo() == ["Restored mine."]


async def test_both_ends_of_a_move_are_kept_or_undone_together(job, workspace, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 0)
    plant(workspace, {"src/a": "a", "src/b": "b"})
    await job.sh("mv src/a c; mkdir lib; mv src/* lib")
    await job.undo(unsure=False)
    assert sorted(tree(workspace)) == ["lib", "lib/b", "src", "src/a"]


async def test_what_a_command_has_locked_is_put_back(job, workspace):
    before = plant(workspace, PROJECT)
    await job.sh("echo x > src/new; chmod 555 src; chmod 0 a.txt; mkdir -p made/in; chmod 500 made")
    await job.sh("chmod 0 src/deep")
    await job.undo()
    assert tree(workspace) == before


async def test_an_edit_in_a_folder_that_is_locked_again_is_undone(either_way, job, workspace):
    before = plant(workspace, {"safe/in/a": "a\n", "safe/gone": "b\n"})
    await job.sh("chmod 0 safe/in safe")
    await job.sh("chmod 700 safe safe/in; echo x >> safe/in/a; rm safe/gone; touch safe/new; chmod 0 safe/in safe")
    assert {"safe/in/a", "safe/gone", "safe/new"} <= (await job.files()).keys()
    assert await job.undo(path="safe/in/a") == ["Restored safe/in/a."]
    assert (workspace / "safe").stat().st_mode & 0o777 == 0
    await job.undo()
    assert tree(workspace) == before


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="Locks already hold for this user.")
def test_the_same_where_locks_hold_for_root(tmp_path):
    limited = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search", sys.executable, "-m", "pytest", __file__]
    options = ["-qk", "locked", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/inner"]
    done = subprocess.run([*limited, *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


async def test_a_started_process_is_a_task_and_its_log_costs_one_change(job, berry, workspace):
    before, berry.hosted = plant(workspace, {"a": "a\n"}), True
    await berry.stop()
    await job.open()
    await job.use("process.start", command="while sleep 0.01; do echo tick >> log; done")
    process, sizes = job.result["process"], set()
    while len(sizes) < 4:
        sizes.add(sum(file.added for file in (await job.files()).values()))
    await job.use("files.write", path="a", content="edited\n")
    await job.use("process.stop", process=process)
    edit, start = (await job.review()).turns
    assert ([file.path for file in edit.files], [task.task for task in start.tasks]) == (["a"], [process])
    assert len(berry.host.services.tracking.store.changes(berry.session)) == 2
    assert await job.undo(task=process) == ["Removed log."]
    await job.undo()
    assert tree(workspace) == before


async def test_secret_files_are_never_stored_but_are_moved_back(job, workspace, home):
    before = plant(workspace, {".env": "TOKEN=hush-hush-1234\n", "app/id_rsa": "private-private", "app/a": "a"})
    await job.sh("cp .env copy.txt; mv .env notes.txt; mv app moved")
    assert [diff.hunks for diff in await job.diffs(path="notes.txt")] == [[]]
    assert "Moved back .env, from notes.txt." in await job.undo()
    assert tree(workspace) == before
    await job.sh("echo TOKEN=other-other > .e''nv; rm app/id_*; cp app/a kept")
    assert await job.undo() == [
        "Left .env alone: it may hold secrets, so Berry has no copy of it.",
        "Left app/id_rsa alone: it may hold secrets, so Berry has no copy of it.",
        "Removed kept.",
    ]
    assert not holders(home.data, "hush-hush") + holders(home.data, "private-private")


async def test_what_a_step_made_under_a_secrets_name_goes_unless_the_person_has_filled_it(job, workspace):
    before = plant(workspace, {"a": "a", "b": "b"})
    await job.sh("mkdir d .ssh; cp a d/.env; ln -s a x.key; mv b b.pem")
    await job.sh("mv d e")
    assert [action.path for action in (await job.preview()).actions if action.final] == [
        ".ssh/",
        "b.pem",
        "e/.env",
        "x.key",
    ]
    await job.undo()
    assert tree(workspace) == before
    await job.sh("mkdir .ssh; cp a .env")
    filled = plant(workspace, {".env": "mine", ".ssh/config": "mine"})
    await job.undo()
    assert tree(workspace) == filled


async def test_a_large_file_is_not_kept_and_its_only_copy_is_never_removed(job, berry, workspace, monkeypatch):
    monkeypatch.setattr(versions, "MOST_FILE_BYTES", 1000)
    before = plant(workspace, {"big": "x" * 2000, "small": "s"})
    await job.sh("mv big moved; head -c 3000 /dev/zero | tee built > small")
    assert berry.host.services.tracking.landmarks(workspace, {}).too_large == {"moved"}
    assert await job.undo() == ["Moved back big, from moved.", "Removed built, for good.", "Restored small, for good."]
    assert tree(workspace) == before
    await job.sh("cat big big > twice; rm big")
    assert [line.split()[:2] for line in await job.undo()] == [["Left", "big"], ["Left", "twice"]]


async def test_rebuilt_folders_are_named_and_not_stored(job, workspace, home):
    plant(workspace, {"node_modules/p/index.js": "a-package", "env/pyvenv.cfg": "", "env/lib/x": "a-package"})
    before = plant(workspace, {"src/a": "a"})
    await job.sh("echo x >> node_modules/p/index.js; mkdir target; touch target/{out,CACHEDIR.TAG} src/CACHEDIR.TAG")
    await job.sh("rm src/a; mv env venv")
    assert await job.undo() == [
        "Moved back env/, from venv.",
        "Left node_modules/ alone: it can be built again, so Berry has no copy of it.",
        "Removed src/CACHEDIR.TAG.",
        "Restored src/a.",
        "Removed target/, for good.",
    ]
    assert (tree(workspace).keys(), holders(home.data, "a-package")) == (before.keys(), [])


@pytest.mark.parametrize("own", ["main.py", "notes.txt", "data/a", "lib/a.sh"])
async def test_a_folder_in_which_a_venv_was_made_is_still_kept(job, workspace, home, own):
    before = plant(workspace, {"api/pyvenv.cfg": "", "api/CACHEDIR.TAG": "", f"api/{own}": "mine", "api/bin/a": "mine"})
    plant(workspace, {"api/lib/python3.13/site-packages/p.py": "a-package"})
    await job.sh("rm -r api")
    await job.undo()
    assert before.items() <= tree(workspace).items() and not holders(home.data, "a-package")


async def test_a_venv_in_a_folder_of_its_own_is_left_whole(job, workspace):
    venvs = [".tox/py313", ".venv", "myenv"]
    plant(workspace, {f"{venv}/{name}": "" for venv in venvs for name in ("pyvenv.cfg", "bin/python")})
    await job.sh("touch " + " ".join(f"{venv}/bin/installed" for venv in venvs))
    assert [line.split()[:2] for line in await job.undo()] == [["Left", f"{venv}/"] for venv in venvs]


async def test_landmarks_follow_the_folder(either_way, job, berry, workspace, monkeypatch):
    plant(workspace, {"a/.env": "", "a/sub/.git/HEAD": "", "node_modules/p/.npmrc": "", "node_modules/p/ca.pem": ""})
    tracking = berry.host.services.tracking
    first = tracking.landmarks(workspace, {})
    assert first == ({"a/.env", "node_modules/p/.npmrc"}, {"a/sub/.git"}, set(), set(), {"node_modules"})
    await job.sh("echo x > a/plain")
    assert tracking.landmarks(workspace, {}) is first
    await job.sh("mv a b; rm -r node_modules; mkfifo b/pipe; touch b/sub/.mcp.json")
    assert tracking.landmarks(workspace, {}) == (
        {"b/.env"},
        {"b/sub/.git", "b/sub/.mcp.json"},
        set(),
        {"b/pipe"},
        set(),
    )


async def test_a_folder_past_the_bounds_keeps_its_smallest_and_nearest_files(job, berry, workspace, monkeypatch):
    monkeypatch.setattr(index, "MOST_ENTRIES", 10)
    monkeypatch.setattr(index, "MOST_BYTES", 100)
    plant(workspace, {"a": "a" * 40, "b": "b" * 50, "c": "c" * 60, **{f"many/{number}": "" for number in range(20)}})
    assert berry.host.services.tracking.landmarks(workspace, {}).too_large == {"c", "many"}
    await job.sh("rm -r a b c many")
    assert [line.split()[0] for line in await job.undo()] == ["Restored", "Restored", "Left", "Left"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")
async def test_nothing_is_missed_when_the_queue_of_notices_overflows(job, workspace):
    before = plant(workspace, PROJECT)
    most = Path("/proc/sys/fs/inotify/max_queued_events").read_text().strip()
    churn = f"for _ in range({most}): os.utime('a.txt'); os.utime('.gitignore')"
    await job.sh(f'{sys.executable} -c "import os\n{churn}"; rm src/main.py; echo x > late')
    await job.undo()
    assert tree(workspace) == before


async def test_only_what_has_changed_is_looked_at(job, workspace, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("Only Linux has inotify.")
    plant(workspace, {f"d{number % 10}/f{number}": "x" for number in range(200)})
    await job.sh("true")
    looked, version_of = [], index.version_of
    monkeypatch.setattr(index, "version_of", lambda *given: looked.append(given) or version_of(*given))
    await job.sh("echo y > d3/f3")
    assert (len(looked), list(await job.files())) == (1, ["d3/f3"])


async def test_writes_that_name_no_path_in_the_folder_are_seen(either_way, job, workspace, tmp_path):
    plant(workspace, {"mapped": "aaaa", "linked": "old"})
    os.link(workspace / "linked", tmp_path / "other-name")
    await job.sh("true")
    with (workspace / "mapped").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:1] = b"b"
    before = tree(workspace)
    script = "import mmap; f = open('mapped', 'r+b'); mmap.mmap(f.fileno(), 0)[1:2] = b'c'"
    await job.sh(f'{sys.executable} -c "{script}"; echo new > {tmp_path}/other-name')
    assert await job.undo() == ["Restored linked.", "Restored mapped."]
    assert (tree(workspace), (tmp_path / "other-name").read_text()) == (before, "old")


async def test_a_run_that_changed_files_ends_with_one_line(job, berry, workspace):
    plant(workspace, PROJECT)
    await job.sh("cat a.txt; touch a.txt; echo x > passing; rm passing; mkdir __pycache__; touch __pycache__/a.pyc")
    await job.sh("echo three >> a.txt; rm src/main.py; touch b c d")
    ways = f"berry diff {berry.session} · berry undo {berry.session}"
    assert [note.text for note in berry.events(Noted)] == [f"Changed 5 files (+1 −1): a.txt, b, c and 2 more · {ways}"]

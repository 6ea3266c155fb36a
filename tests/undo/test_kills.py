"""Random commands are undone to the identical tree, with `kill -9` in commands and in undos, through `berry` itself."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from tests.support.harness import command_line, js, run_command, write_routines
from tests.support.processes import eventually
from tests.support.trees import plant, tree

NAMES = ["a", "b c", "d", "d/a", "d/e", "d/e/f", "g/h", ".hidden", "ignored.log"]
FORMS = [
    *("echo {n} >> {p}", "echo {n} > {p}", ": > {p}", "head -c 300 /dev/urandom > {p}", "rm -rf {p}", "mkdir -p {p}"),
    *("mv {p} {q}", "cp -R {p} {q}", "ln -s {p} {q}", "chmod 7{m}{m} {p}", "mv {p} t; mv {q} {p}; mv t {q}"),
]
KILLED_UNDO = """
import os, sys
from berry_tui.cli import main
left = [int(sys.argv.pop())]
def count(event, arguments):
    if event in ("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.chmod") and "/work/" in str(arguments[0]):
        left[0] -= ".berry-undo" not in str(arguments[0]) or event == "os.rename"
        if left[0] < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
main()
"""


def line(chance):
    p, q = (f"'{name}'" for name in chance.sample(NAMES, 2))
    return chance.choice(FORMS).format(p=p, q=q, n=chance.randrange(100), m=chance.choice("0457"))


def project(workspace):
    files = {"a": "1\n2\n3\n", "d/a": "x", "d/e/f": b"\0\1", "g/h": "", "ignored.log": "log\n", ".gitignore": "*.log"}
    return plant(workspace, files)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BERRY_UNDO_SEEDS", 8))))
async def test_random_turns_are_undone_one_by_one_and_redone(job, workspace, seed):
    chance, trees, turns = random.Random(seed), [project(workspace)], []
    for _ in range(6):
        turns.append(await job.sh("; ".join(line(chance) for _ in range(4)) + "; true"))
        trees.append(tree(workspace))
    undone = []
    for turn, before in zip(reversed(turns), reversed(trees[:-1]), strict=True):
        undone += [tree(workspace)] * (tree(workspace) != before)
        await job.undo(turn=turn)
        assert tree(workspace) == before
    for after in reversed(undone):
        await job.undo(redo=True)
        assert tree(workspace) == after
    await job.undo()
    assert tree(workspace) == trees[0]


@pytest.mark.parametrize("seed", range(int(os.environ.get("BERRY_UNDO_SEEDS", 2))))
def test_kills_lose_nothing(request, workspace, tmp_path, seed):
    if seed % 2:
        request.getfixturevalue("bubblewrap")
    chance, before = random.Random(seed), project(workspace)
    each = "for (const command of input) await tools.process.run({command})"
    write_routines(tmp_path / "routines", {"each": js(each, "process.run", input={"type": "array"})})
    lines = [line(chance) for _ in range(25)]
    # Outside the sandbox, the last command goes on after Berry's death, and only the undo stops it.
    lines.append("; ".join(line(chance) for _ in range(4)) + "; while :; do echo x >> waiting; sleep 0.05; done")
    options = "--path", tmp_path / "routines", "--session", "s"
    options += ("--mode", "auto") if seed % 2 else ("--grant", "process.run")
    with subprocess.Popen(command_line("run", "each", json.dumps(lines), *options), cwd=workspace) as berry:
        try:
            eventually((workspace / "waiting").exists)
        finally:
            berry.kill()
    for steps in (chance.randrange(3), chance.randrange(1, 4)):
        killed = subprocess.run([sys.executable, "-c", KILLED_UNDO, "undo", "s", "--yes", str(steps)])
        assert killed.returncode in (-9, 0)
    assert run_command("undo", "s", "--yes").returncode == 0
    assert tree(workspace) == before
    assert run_command("undo", "s", "--redo", "--yes").returncode == 0
    assert (workspace / "waiting").exists()


@pytest.mark.git
async def test_the_patch_changes_kinds_and_passes_over_text_that_it_would_garble(berry, job, workspace, tmp_path):
    plant(workspace, {"file": "1\n2\n", "grows": "x\n", "shrinks/in": "y\n"})
    (workspace / "link").symlink_to("file")
    shutil.copytree(workspace, copy := tmp_path / "copy", symlinks=True)
    await job.sh(
        "sed -i s/1/3/ link; ln -sf link file; rm -r grows shrinks; mkdir grows; echo z | tee shrinks grows/in"
    )
    await job.sh(r"printf 'caf\351\n' > latin")
    await berry.stop()
    patch = subprocess.run(command_line("diff", berry.session), capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=copy, check=True)
    (workspace / "latin").unlink()
    assert tree(copy) == tree(workspace) and b"# +caf" in patch


@pytest.mark.git
async def test_the_diff_is_a_patch_and_the_undo_first_shows_its_plan(berry, job, workspace, tmp_path):
    before = plant(workspace, {"a": "1\n2\n3", "gone": "x\r\n", "sp ace": "", "run": "x\n"})
    shutil.copytree(workspace, copy := tmp_path / "copy")
    await job.sh("echo 4 >> a; rm gone; echo é > 'sp ace'; chmod 755 run; mkdir d; touch d/empty; ln -s a $'l\\nk'")
    await berry.stop()
    after = tree(workspace)
    patch = subprocess.run(command_line("diff", berry.session), capture_output=True, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=copy, check=True)
    assert tree(copy) == after
    asked = run_command("undo", berry.session)
    assert (asked.returncode, "Remove l\\nk.\n" in asked.stdout, "--yes" in asked.stderr) == (3, True, True)
    assert tree(workspace) == after
    assert "Restored gone.\n" in run_command("undo", berry.session, "--yes").stdout
    assert tree(workspace) == before

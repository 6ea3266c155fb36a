"""A file that was moved and not changed is one row, and one thing to take back."""

import shutil
import subprocess

import pytest

from berry_tui.front.patches import file_line, patch
from tests.support.trees import plant, tree


@pytest.mark.git
async def test_moved_files_are_one_row_each_in_a_patch_that_git_applies(job, workspace, tmp_path):
    files = {"old/a": "same\n", "old/b": "same\n", "old/empty": "", 'a "q" é': "q\n", "edited": "1\n", "blank": ""}
    plant(workspace, files)
    (workspace / "picture").write_bytes(b"\0\1")
    copy = shutil.copytree(workspace, tmp_path / "copy")
    await job.sh("mv old new; mv a*é 'b é'; mv picture photo; mv edited other; echo 2 >> other; touch made; rm blank")
    assert [file_line(file) for file in (await job.review()).files] == [
        'R a "q" é → b é',
        "D blank",
        "D edited  +0 −1",
        "A made",
        "R old/a → new/a",
        "R old/b → new/b",
        "R old/empty → new/empty",
        "A other  +2 −0",
        "R picture → photo",
    ]
    text = "".join(patch(await job.diffs())).encode()
    subprocess.run(["git", "apply"], input=text, cwd=copy, check=True)
    assert tree(copy) == tree(workspace)


@pytest.mark.parametrize("name", ["old", "new"])
async def test_either_name_takes_back_the_whole_move_and_no_other(job, workspace, name):
    plant(workspace, {"old": "same\n", "twin": "same\n"})
    await job.sh("mkdir far; mv twin far/twin; mv old new")
    assert [diff.file.name for diff in await job.diffs(path=name)] == ["old → new"]
    await job.undo(path=name)
    assert sorted(path.name for path in workspace.iterdir()) == ["far", "old"]
    assert (workspace / "far/twin").exists()

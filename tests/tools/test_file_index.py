"""An @mention is completed from the files that a search would look at."""

import shutil

import pytest

from berry_tui.tui.writing.file_index import FileIndex


async def listed(workspace, *names):
    for name in names:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    index = FileIndex(str(workspace))
    await index.refresh()
    return await index.search("", 10)


@pytest.mark.ripgrep
async def test_a_gitignore_above_the_repository_hides_nothing(workspace):
    (workspace.parent / ".gitignore").write_text("*\n")
    (workspace / ".gitignore").write_text("*.log\n")
    assert await listed(workspace, ".git/HEAD", "a.py", "a.log") == ["a.py", ".gitignore"]


async def test_it_works_without_ripgrep(workspace, tmp_path, monkeypatch):
    (tmp_path / "find").symlink_to(shutil.which("find"))
    monkeypatch.setenv("PATH", str(tmp_path))
    (workspace / ".gitignore").write_text("node_modules\n")
    names = await listed(workspace, ".git/HEAD", "web/node_modules/a.js", ".ci", "web/a b.js")
    assert names == [".ci", ".gitignore", "web/a b.js"]

"""Berry's own calls to Git run nothing that the workspace names, and leave the index alone."""

import os
import shutil

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.git import git
from berry_tui.base.repository import branch_of
from tests.support.repositories import commit, run_git


@pytest.fixture
def program(tmp_path):
    """A program that leaves the file `ran` beside itself."""
    path = tmp_path / "program"
    path.write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("key", "command"),
    [
        ("core.fsmonitor", "status"),
        ("filter.a=b.clean", "status"),
        ("filter.a=b.process", "diff"),
        ("diff.external", "diff"),
        ("diff.odd.textconv", "diff"),
        ("diff.odd.command", "diff"),
    ],
)
@pytest.mark.parametrize("where", [".", "inner"])
async def test_a_program_that_the_repository_names_is_not_run(workspace, program, key, command, where):
    files = {"a.txt": "one\n", ".gitattributes": "*.txt filter=a=b diff=odd\n"}
    commit(workspace, "First", files)
    commit(workspace / "inner", "Inner", files)
    run_git(workspace, "add", "inner")
    run_git(workspace / where, "config", key, str(program))
    for folder in (workspace, workspace / "inner"):
        (folder / "a.txt").write_text("two\n")
    index = (workspace / ".git/index").read_bytes()

    assert "a.txt" in (await git(workspace, command, environment=os.environ)).text

    assert not program.with_name("ran").exists()
    assert (workspace / ".git/index").read_bytes() == index
    os.system(f"git -C {workspace / where} {command} >/dev/null 2>&1")
    assert program.with_name("ran").exists()


async def test_a_command_that_writes_runs_no_hook_and_can_have_its_own_index(workspace, program, tmp_path):
    commit(workspace, "First", {"a.txt": "one\n"})
    (workspace / ".git/hooks").mkdir(exist_ok=True)
    (workspace / ".git/hooks/post-index-change").symlink_to(program)
    (workspace / "b.txt").write_text("new\n")
    own = {"environment": os.environ, "variables": {"GIT_INDEX_FILE": str(tmp_path / "index")}}

    await git(workspace, "add", "-A", **own)

    assert (await git(workspace, "ls-files", **own)).text.split() == ["a.txt", "b.txt"]
    assert run_git(workspace, "ls-files").split() == ["a.txt"]
    assert not program.with_name("ran").exists()


async def test_neither_the_workspace_nor_the_shell_chooses_the_program_or_the_files(workspace, program, tmp_path):
    commit(workspace, "First", {"a.txt": "one\n"})
    commit(tmp_path / "other", "Other", {"private.txt": ""})
    (workspace / "bin").mkdir()
    (workspace / "bin/git").symlink_to(program)
    run_git(workspace, "config", "core.worktree", str(tmp_path / "other"))
    environment = {"PATH": f"{workspace}/bin:bin:{os.environ['PATH']}", "GIT_DIR": str(tmp_path / "other/.git")}

    assert (await git(workspace, "status", "--porcelain", environment=environment)).text == "?? bin/\n"


async def test_git_may_be_installed_in_a_home_that_is_a_repository(workspace):
    commit(workspace, "First", {".gitignore": "bin\n"})
    (workspace / "bin").mkdir()
    (workspace / "bin/git").symlink_to(shutil.which("git"))
    environment = {"PATH": f"{workspace}/bin", "HOME": str(workspace)}
    assert (await git(workspace, "log", "--format=%s", environment=environment)).text == "First\n"


async def test_output_is_bounded_and_failures_say_why(workspace):
    commit(workspace, "First", {"a.txt": "line\n" * 100_000})
    output = await git(workspace, "show", environment=os.environ, most_bytes=100)
    assert (len(output.data), output.cut) == (100, True)
    hashed = await git(workspace, "hash-object", "--stdin", environment=os.environ, input=b"line\n" * 100_000)
    assert hashed.text == run_git(workspace, "rev-parse", "HEAD:a.txt")
    with pytest.raises(Failure, match=r"git show failed.*nowhere"):
        await git(workspace, "show", "nowhere", environment=os.environ)
    with pytest.raises(Failure, match="not installed"):
        await git(workspace, "status", environment={"PATH": "/nowhere"})
    (workspace / ".git/index").unlink()
    os.mkfifo(workspace / ".git/index")  # Git waits for ever to read it.
    with pytest.raises(Failure, match="took more than"):
        await git(workspace, "status", environment=os.environ, seconds=0.2)


def test_the_branch_is_read_without_git(workspace, tmp_path):
    assert branch_of(workspace) == ""
    commit(workspace, "First", {"sub/a.txt": ""})
    assert branch_of(workspace / "sub") == "trunk"
    run_git(workspace, "worktree", "add", "-q", "-b", "fix/it", str(tmp_path / "linked"))
    assert branch_of(tmp_path / "linked") == "fix/it"
    run_git(workspace, "checkout", "-q", "--detach")
    assert branch_of(workspace) == run_git(workspace, "rev-parse", "HEAD")[:7]

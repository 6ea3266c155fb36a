import shutil
import subprocess

import pytest

pytestmark = pytest.mark.git


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


async def test_the_header_follows_a_checkout_made_elsewhere(berry, workspace):
    async with berry() as screen:

        async def names(branch):
            await screen.until(lambda: f"{workspace.name} {branch} " in screen.lines[0])

        await names(" ")
        git(workspace, "init", "-b", "first")
        await names("first")
        git(workspace, "commit", "--allow-empty", "-m", "Start")
        git(workspace, "checkout", "-b", "fix/second")
        await names("fix/second")
        git(workspace, "checkout", "--detach")
        await names(git(workspace, "rev-parse", "HEAD")[:7])
        shutil.rmtree(workspace / ".git")
        await names(" ")
        git(workspace, "init", "-b", "again")
        await names("again")


async def test_a_linked_worktree_has_its_own_branch(berry, workspace, tmp_path):
    git(tmp_path, "init", "-b", "trunk", "origin")
    git(tmp_path / "origin", "commit", "--allow-empty", "-m", "Start")
    git(tmp_path / "origin", "worktree", "add", "-b", "linked", str(workspace))
    async with berry() as screen:
        await screen.shows(" linked")
        git(workspace, "checkout", "-b", "other")
        await screen.shows(" other")

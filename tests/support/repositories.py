"""Real Git repositories for tests, made without the settings of whoever runs them."""

import os
import shutil
import subprocess

import pytest


def run_git(folder, *arguments):
    if not shutil.which("git"):
        pytest.skip("Git is not installed")
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True, text=True).stdout


def commit(folder, subject, files):
    """Write the files and commit them, in a new repository on the branch `trunk` if there is none."""
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        run_git(folder, "init", "-q", "-b", "trunk")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    run_git(folder, "add", "--", *files)
    run_git(folder, "commit", "-q", "-m", subject)

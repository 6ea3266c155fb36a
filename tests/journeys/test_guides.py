"""Each guide in `docs/guides`, followed word for word. `tests/support/guides.py` says how a page is read."""

import json

import pytest

from tests.support.guides import follow
from tests.support.harness import run_command
from tests.support.sandboxes import bubblewrap  # noqa: F401 - It is a fixture.


def test_keep_an_agent_running(workspace):
    ran = follow("keep-an-agent-running.md", workspace)
    before, after = (output for command, output in ran if command == "berry inbox")
    assert before == after and after.count("on fire") == 1


@pytest.mark.usefixtures("bubblewrap")
def test_fix_a_bug_unattended(workspace, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    ran = dict(follow("fix-a-bug-unattended.md", workspace))
    assert (workspace / "__pycache__").is_dir() and "__pycache__" not in ran["berry diff fix"]
    assert run_command("undo", "fix", "--yes", cwd=workspace).stdout == "Restored basket.py.\n"


def test_review_and_undo(workspace):
    ran = follow("review-and-undo.md", workspace)
    undone, redone = (output for command, output in ran if command == "cat shop.txt")
    assert undone == "Prices are in dollars.\n\nWe ship on Mondays.\nClosed in August.\n"
    assert redone == undone.replace("dollars", "euros")


def test_answer_from_elsewhere(workspace):
    follow("answer-from-elsewhere.md", workspace)
    assert run_command("inbox").stdout == "Nothing needs you.\n"


def test_come_from_claude_code(workspace):
    follow("come-from-claude-code.md", workspace)
    (session,) = json.loads(run_command("status", "--json").stdout)
    journal = run_command("export", session["id"], "--json").stdout
    assert "customers.csv" in journal and "ada@example.com" not in journal

import subprocess
import sys

import pytest

from berry_tui.base.home import shipped_agents
from berry_tui.cli import dispatch
from tests.support.terminal import Terminal


def test_without_a_name_the_guides_are_listed(capsys):
    assert dispatch(["guide"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[2] for line in lines] == ["models", "examples", "patterns"]
    assert "when to use which" in lines[2]


def test_a_pipe_gets_plain_markdown_without_the_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "berry_tui", "guide", "models"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("# Designing with routines\n")
    assert "\x1b" not in done.stdout
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert not imported & {"rich", "yaml", "asyncio", "berry_tui.language"}


def test_a_terminal_gets_it_rendered():
    with Terminal("guide", "patterns") as terminal:
        terminal.wait_for("berry guide patterns memory")
        assert "• Takes {message, notebook?}" in terminal.text
        assert "```" not in terminal.text


@pytest.mark.parametrize("name", ["retrieval", "patterns.retrieval"])
def test_a_patterns_sources_are_printed_whole(name, capsys):
    assert dispatch(["guide", "patterns", name]) == 0
    printed = capsys.readouterr().out
    files = list((shipped_agents() / "patterns" / "retrieval").glob("*.md"))
    assert printed.count("```markdown") == len(files) > 1
    assert all(file.read_text() in printed for file in files)


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        (["model"], "Did you mean 'models'?"),
        (["../chat"], "Choose from: models, examples, patterns."),
        (["patterns", "retreival"], "Did you mean 'retrieval'?"),
        (["models", "memory"], "Use 'berry guide models'."),
    ],
)
def test_a_wrong_name_gets_a_fix(words, fix, capsys):
    assert dispatch(["guide", *words]) == 2
    printed = capsys.readouterr()
    assert fix in printed.err
    assert printed.out == ""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import authors

cli = authors.cli

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def save_files(page):
    for name, text in re.findall(
        r"`([\w./]+)`:\n\n```(?:markdown|yaml)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def test_the_tutorial_does_what_it_shows(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    save_files("tutorial.md")
    Path("replies.yaml").write_text("intake: [{output: clear}]")
    commands = "".join(blocks("tutorial.md", "console")).split("$ berry ")[1:]
    assert len(commands) == 4
    for line, *shown in map(str.splitlines, commands):
        result = cli(*shlex.split(line), *["--replies", "replies.yaml"] * line.startswith("run"))
        assert result.code == 0, result
        assert [one for one in shown if one not in result.out] == [], result.out


def test_the_example_case_passes(cli):
    Path("example.test.yaml").write_text(blocks("testing.md", "yaml")[0])
    assert "1 passed" in cli("test").out


def test_the_python_examples_print_what_they_say(cli):
    save_files("python.md")
    program = "\n".join(blocks("python.md", "python"))
    ran = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True, text=True)
    assert (ran.stdout.splitlines(), ran.stderr) == (re.findall(r"print.*  # (.*)", program), "")

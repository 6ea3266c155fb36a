"""In a terminal, a line allows only what was on the screen when it was begun."""

import pytest

from tests.support.harness import js, write_routines
from tests.support.terminal import ENTER, Terminal

ASK = "await tools['runtime.user.request']({prompt: 'Name?'});"
WRITE = "const write = path => tools['files.write']({path, content: ''}).then(() => path, () => `not ${path}`);"


def write_main(workspace, statements):
    write_routines(workspace, {"main": js(WRITE + statements, "runtime.user.request", "files.write")})


def answer_no(terminal):
    terminal.wait_for("!! Permission")
    terminal.send(f"no{ENTER}")


@pytest.mark.parametrize("first", ["", ASK], ids=["before any prompt", "behind an answer"])
def test_run_discards_what_was_typed_ahead_of_a_permission(workspace, first):
    write_main(workspace, f"{first} return await write('a')")
    with Terminal("run", "main", "--path", ".", cwd=workspace) as terminal:
        if first:
            terminal.wait_for("answer ›")
        terminal.send(f"1{ENTER}" * 2)
        answer_no(terminal)
        assert terminal.wait_for_exit() == 0
    assert "not a" in terminal.text


def test_resume_discards_it_too(workspace):
    write_main(workspace, "return await write('a')")
    with Terminal("run", "main", "--path", ".", "--session", "s", cwd=workspace) as terminal:
        terminal.wait_for("answer ›")
    with Terminal("resume", "s", cwd=workspace) as terminal:
        terminal.send(f"1{ENTER}")
        answer_no(terminal)
        assert terminal.wait_for_exit() == 0
    assert "not a" in terminal.text


def test_run_shows_one_request_at_a_time(workspace):
    write_main(workspace, "return (await Promise.all(['first', 'second'].map(write))).join()")
    with Terminal("run", "main", "--path", ".", cwd=workspace, rows=60) as terminal:
        terminal.wait_for("answer ›")
        (shown,) = (name for name in ("first", "second") if name in terminal.text)
        terminal.send(f"1{ENTER}")
        terminal.wait_until(lambda: terminal.text.count("!! Permission") == 2)
        answer_no(terminal)
        assert terminal.wait_for_exit() == 0
    assert [name for name in ("first", "second") if (workspace / name).exists()] == [shown]


def test_line_mode_takes_what_was_typed_ahead_as_a_message(workspace):
    write_main(workspace, "return input === '1' ? 'Heard 1' : await write('a')")
    with Terminal("chat", "main", "--plain", "--mode", "ask", "--path", ".", cwd=workspace) as terminal:
        terminal.send(f"go{ENTER}")
        terminal.wait_for("answer ›")
    with Terminal("--continue", "--plain", cwd=workspace) as terminal:
        terminal.send(f"1{ENTER}")
        terminal.wait_for("answer ›")
        answer_no(terminal)
        terminal.wait_for("Heard 1")
    assert not (workspace / "a").exists()


def test_line_mode_says_which_of_several_requests_a_line_answers(workspace):
    questions = "['Tea?', 'Cake?'].map(prompt => tools['runtime.user.request']({prompt}))"
    write_main(workspace, f"await Promise.all({questions})")
    with Terminal("chat", "main", "--plain", "--mode", "ask", "--path", ".", cwd=workspace) as terminal:
        terminal.send(f"go{ENTER}")
        terminal.wait_for("answer “Tea?” ›")
        terminal.send(f"yes{ENTER}")
        terminal.wait_for("Tea? → yes")

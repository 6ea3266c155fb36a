"""The line that is edited in line mode, in a real terminal."""

import base64

import pytest

from tests.support.harness import js, write_routines
from tests.support.terminal import ENTER, LEFT, UP, Terminal, control


@pytest.fixture
def line_mode(workspace):
    write_routines(workspace, {"echo": js("return `Heard ${input.length}: ${input.slice(-30)}`")})

    def start(**environment):
        window = Terminal("chat", "echo", "--plain", "--path", ".", cwd=workspace, env=environment, rows=60)
        window.wait_for("›")
        return window

    return start


def heard(window, times):
    window.wait_until(lambda: window.output.count("Heard") >= times)


def test_only_a_typed_mark_starts_a_shell_line(line_mode, workspace):
    with line_mode(VISUAL="sh -c \"echo '!touch made' > $0\"") as window:
        window.paste("![a][1]\r`touch made`")
        window.send(ENTER)
        heard(window, 1)
        window.send(UP + ENTER)
        heard(window, 2)
        window.send("!" + control("x") + control("e"))
        heard(window, 3)
        window.send("!x" + control("a"))
        window.paste("!touch made ")
        window.send(ENTER)
        heard(window, 4)
        window.send("!")
        window.paste("echo $((6*7))")
        window.wait_for("shell › !echo")
        window.send(ENTER)
        window.wait_for("42")
        window.send(UP + control("e") + "0" + ENTER)
        window.wait_for("420")
    assert not (workspace / "made").exists()


def test_a_dumb_terminal_gets_no_escape_sequence_and_runs_no_pasted_line(line_mode, workspace):
    with line_mode(TERM="dumb") as window:
        window.send("Look:\r!touch made\r")
        heard(window, 2)
        window.send("!echo $((6*8\x7f7))")
        window.wait_for("shell › !echo $((6*7))")
        window.send(ENTER)
        window.wait_for("42")
        window.send(control("d"))
        assert window.wait_for_exit() == 0
    assert "\x1b" not in window.output and not (workspace / "made").exists()


def test_a_long_paste_is_folded_and_sent_whole_without_its_escapes(line_mode):
    with line_mode() as window:
        window.paste("\x1b[31m" + "x" * 20_000 + "\x1b[0m end")
        window.wait_for("x end")
        window.send(ENTER)
        window.wait_for("Heard 20004: xxx")
        window.send(UP + control("e") + LEFT * 100 + "\x7f" + ENTER)
        window.wait_for("Heard 200: xxx")


def test_a_rewind_is_chosen_by_number_and_hands_the_message_back(line_mode):
    with line_mode() as window:
        for times, message in enumerate(("one", "two"), 1):
            window.send(message + ENTER)
            heard(window, times)
        window.send("/copy" + ENTER + "/theme" + ENTER)
        window.wait_for("does nothing here")
        assert f"]52;c;{base64.b64encode(b'Heard 3: two').decode()}" in window.output
        window.send(control("u") + "/rewind" + ENTER)
        window.wait_for("Send a number")
        window.send("2" + ENTER)
        window.wait_until(lambda: "This is a fork" in window.text and window.text.rstrip().endswith("› two"))
        window.send(" more" + ENTER)
        window.wait_for("Heard 8: two more")
        window.send("/exit" + ENTER)
        assert window.wait_for_exit() == 0


def test_the_history_is_there_for_keys_that_were_typed_ahead(line_mode):
    with line_mode() as window:
        window.send("one" + ENTER + "two" + ENTER + UP + UP + "!" + ENTER)
        window.wait_for("Heard 4: one!")

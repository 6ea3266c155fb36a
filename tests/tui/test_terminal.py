"""The chat in a real terminal, on the background host."""

import re

from tests.support.terminal import ENTER, control
from tests.tui.screen import SLOW


def test_keys_typed_during_start_up_survive_and_quitting_says_how_to_come_back(terminal):
    with terminal(lead=[SLOW]) as window:
        window.send("early bird")
        window.wait_for("› early bird")
        window.send(ENTER)
        window.wait_for("Thinking")
        window.send(control("d"))
        assert window.wait_for_exit() == 0
        assert re.search(r"Work goes on in the background. Come back with: berry --resume \w+", window.text)


def test_a_draft_survives_a_kill(terminal):
    with terminal() as window:
        window.wait_for("● lead")
        window.paste("two\rlines")
        window.wait_for("lines")
        window.process.kill()
    with terminal() as window:
        window.wait_for("› two")
        window.wait_for("lines")


def test_the_draft_goes_through_the_editor(terminal):
    with terminal(env={"VISUAL": "printf ' and more\\n' >>"}) as window:
        window.wait_for("● lead")
        window.send("some" + control("g"))
        window.wait_for("› some and more")
        window.resize(20, 5)
        window.wait_for("40×14")
        window.resize(80, 24)
        window.wait_for("› some and more")


def test_giving_up_on_the_editor_returns_to_the_chat(terminal):
    with terminal(env={"VISUAL": "echo Waiting for the editor; read line; true"}) as window:
        window.wait_for("● lead")
        window.send("some" + control("g"))
        window.wait_for("Waiting for the editor")
        window.send(control("c"))
        window.wait_for("› some")
        window.send("!")
        window.wait_for("› some!")


def test_no_color_writes_no_colour(terminal):
    with terminal(env={"NO_COLOR": "1"}, lead=[{"text": "Plain `code`."}]) as window:
        window.wait_for("● lead")
        window.send("hi" + ENTER)
        window.wait_for("Plain")
        cells = [cell for row in window.screen.buffer.values() for cell in row.values()]
        assert {cell.fg for cell in cells} | {cell.bg for cell in cells} == {"default"}


def test_the_title_is_set_and_restored_and_a_child_inherits_no_frame_rate(terminal):
    with terminal() as window:
        window.wait_for("● lead")
        window.send(control("s"))
        window.wait_for("There are no sessions yet.")
        window.send(control("c") + "/rename Tea" + ENTER)
        window.wait_for(" · Tea")
        window.send("!echo rate ${TEXTUAL_FPS:-$((6*7))}" + ENTER)
        window.wait_for("rate 42")
        window.wait_until(lambda: "\x1b]2;✓ done · Tea · Berry\x07" in window.output)
        window.send(control("d"))
        assert window.wait_for_exit() == 0
        assert (
            window.output.index("\x1b[22;2t") < window.output.index("Tea · Berry") < window.output.index("\x1b[23;2t")
        )


def test_a_pasted_log_keeps_its_words_and_sends_nothing(terminal):
    log = "thé \x1b[31mvert\x1b[0m\r\x1b[1mFAILED\x1b[0m test_tea, which took far too long\rlast\x1b[K"

    def draft():
        return [line.strip("│› ") for line in window.text.split("\n") if line.startswith("│")]

    with terminal() as window:
        window.wait_for("● lead")
        window.paste(log)
        window.send("!")
        # A key is echoed before the composer grows.
        window.wait_until(lambda: draft() == ["thé vert", "FAILED test_tea, which took far too long", "last!"])
        window.wait_for("Agents that stay.")


def test_reported_keys_write_clear_and_quit_on_any_layout(terminal):
    with terminal() as window:
        window.wait_for("● lead")
        window.send("\x1b[32;;20170:22825:22825:27668:22909u\x1b[13;2uok")
        window.wait_for("ok")
        window.wait_for("› 今天天气好")
        window.send("\x1b[1089;5u")
        window.wait_for("again to quit")
        window.send("\x1b[57442;5u\x1b[1089::99;133u")
        assert window.wait_for_exit() == 0


def test_a_dumb_terminal_gets_line_mode(terminal):
    with terminal(env={"TERM": "dumb"}, lead=[{"text": "Plain."}]) as window:
        window.wait_for("line mode")
        window.send("hi" + ENTER)
        window.wait_for("Plain.")
    assert "\x1b" not in window.output

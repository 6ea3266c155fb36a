"""The prompt that is live while Textual loads, and the terminal's state around it."""

import os
import subprocess
import sys

import pytest

from berry_tui.base.home import Home
from berry_tui.tui.first_prompt import preview
from berry_tui.tui.writing.drafts import Draft, DraftFile
from tests.support.harness import run_command
from tests.support.terminal import ENTER, ESCAPE, LEFT, Terminal, control

# Holds the chat's import back until the test opens the gate, then says how the terminal was left.
GATED = """
import sys, termios
from berry_tui.cli import main

class Gate:
    def find_spec(self, name, *_):
        if name == "berry_tui.tui.app" and open("gate").read() == "break":
            raise ImportError("broken install")

sys.meta_path.insert(0, Gate())
before = termios.tcgetattr(0)
try:
    main()
finally:
    print("restored:", termios.tcgetattr(0) == before, flush=True)
"""


@pytest.fixture
def gate(workspace):
    os.mkfifo(path := workspace / "gate")
    yield path
    run_command("host", "stop")


@pytest.fixture
def window(script, workspace, gate):
    settings = script(lead=[{"text": "Good morning."}])
    options = ("--path", settings.paths[0], "--replies", settings.replies)
    with Terminal("chat", "lead", *options, cwd=workspace, program=(sys.executable, "-c", GATED)) as window:
        yield window


@pytest.mark.parametrize(
    ("keys", "draft", "sent"),
    [
        ("tea\x7f\x7fo", "to", ""),
        ("one\rtwo", "two", "one"),
        ("\r \r", " ", ""),
        ("gone\x03kept", "kept", ""),
        ("a\x1b[A\x1bOP\x1b[<35;1;1Mb\x01", "ab", ""),
        ("\x1b[200~a\rb\x1b[201~c", "a\nbc", ""),
        ("\x1b[200~\x1b[31mred\x1b[201~", "red", ""),
        ("\x1b[200~unfinished\r", "unfinished\n", ""),
    ],
)
def test_the_preview_follows_the_keys(keys, draft, sent):
    assert preview(keys) == (draft, False, sent)


def test_what_is_typed_before_the_chat_has_loaded_shows_and_is_handed_over_in_place(window, gate):
    window.wait_for("› Write a message")
    window.send("hellp\x7fo" + ENTER)
    window.wait_for("sending  hello")
    window.paste("thé vert")
    window.wait_for("vert")
    window.send(LEFT + "!")
    window.wait_for("│ › thé vert!")
    row = next(y for y, line in enumerate(window.text.split("\n")) if line.startswith("│ › thé"))
    written = len(window.output)
    gate.write_text("")
    window.wait_for("Good morning.")
    window.wait_until(lambda: "│ › thé ver!t" in window.text.split("\n")[row])
    assert "rite a message" not in window.output[written:]
    assert window.output.count("\x1b[?1049h") == 1
    window.send(control("d"))
    assert window.wait_for_exit() == 0
    assert "restored: True" in window.text


def test_an_enter_typed_before_the_program_has_started_sends(window, gate):
    window.send("hello" + ENTER)
    gate.write_text("")
    window.wait_for("Good morning.")


def test_a_lone_escape_is_a_key(window, gate):
    gate.write_text("")
    window.wait_for("● lead")
    window.send(control("s"))
    window.wait_for("There are no sessions yet.")
    window.send(ESCAPE)
    window.wait_for_no("There are no sessions yet.")


def test_a_chat_that_cannot_load_leaves_the_terminal_as_it_was(window, gate):
    window.wait_for("› Write a message")
    gate.write_text("break")
    assert window.wait_for_exit() == 1
    assert "broken install" in window.text
    assert "restored: True" in window.output.partition("\x1b[?1049l")[2]


def test_an_early_message_goes_without_a_draft_that_was_not_shown_yet(window, gate, workspace):
    left = DraftFile(Home.find(), str(workspace))
    left.save(Draft("private thought"))
    left.release()
    window.wait_for("› Write a message")
    window.send("hello" + ENTER)
    window.wait_for("sending  hello")
    gate.write_text("")
    window.wait_for("Good morning.")
    window.wait_for("│ › private thought ")
    assert window.text.count("private thought") == 1


def test_a_new_theme_reaches_every_cell(window, gate):
    def backgrounds():
        return {cell.bg for row in window.screen.buffer.values() for cell in row.values()}

    gate.write_text("")
    window.wait_for("● lead")
    dark = window.screen.buffer[0][0].bg
    window.send("/theme light" + ENTER + "tea")
    window.wait_until(lambda: "› tea" in window.text and dark not in backgrounds(), 10)


def test_an_early_message_is_kept_when_the_session_is_refused(workspace, gate):
    with Terminal("--resume", "nope", cwd=workspace, program=(sys.executable, "-c", GATED)) as window:
        window.wait_for("› Write a message")
        window.send("hello" + ENTER)
        window.wait_for("sending  hello")
        gate.write_text("")
        assert window.wait_for_exit() == 2
        assert "restored: True" in window.text
        assert "Warning" not in window.output
    kept = DraftFile(Home.find(), str(workspace))
    assert [message.content for message in kept.take_over(Draft()).unsent] == ["hello"]
    kept.release()


# As with a host that is up, the conversation arrives before the code that draws it has loaded.
QUICK_HOST = """
import sys, threading
from berry_tui.protocol.client import Client
from berry_tui.protocol.frames import Snapshot

arrived, deliver = threading.Event(), Client.deliver
Client.deliver = lambda client, frame: (deliver(client, frame), isinstance(frame, Snapshot) and arrived.set())

class Wait:
    def find_spec(self, name, *_):
        if name == "berry_tui.tui.first_page":
            arrived.wait()

sys.meta_path.insert(0, Wait())
"""


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_a_resumed_conversation_shows_before_the_chat_has_loaded_and_does_not_move(script, workspace, gate, variables):
    reply = "\n".join(f"- **Point** {number}" for number in range(40)) + "\n```python\nreturn 'last'\n```"
    settings = script(lead=[{"text": reply}])
    chat = [sys.executable, "-m", "berry_tui", "chat", "lead", "--path", settings.paths[0]]
    subprocess.run([*chat, "--replies", settings.replies], input=b"Hello\n", cwd=workspace, capture_output=True)

    def conversation():
        return [[window.screen.buffer[y][x] for x in range(100)] for y in range(2, 25)]

    program = (sys.executable, "-c", QUICK_HOST + GATED)
    with Terminal("--continue", cwd=workspace, program=program, env=variables) as window:
        window.wait_for("return 'last'")
        window.send("more")
        window.wait_for("› more")
        early = conversation()
        gate.write_text("open")
        window.wait_for("● lead")
        window.send("!")
        window.wait_for("› more!")
        assert conversation() == early


@pytest.mark.parametrize("text", ["green", "green tea and " * 6 + "wrapped_at_the_edge_of_the_box"])
def test_typed_text_looks_the_same_after_the_whole_screen_is_drawn_again(window, gate, text):
    def cells():
        return [[window.screen.buffer[y][x] for x in range(100)] for y in range(20, 29)]

    def draw_again():
        written = len(window.output)
        window.send(control("l"))
        window.wait_until(lambda: "ctrl+c" in window.output[written:].partition("╯")[2])

    gate.write_text("")
    window.wait_for("● lead")
    for key in text:
        written = len(window.output)
        window.send(key)
        window.wait_until(lambda written=written: len(window.output) > written)
    # The box grows for a second row with the next layout, which can come after that row is shown.
    window.wait_until(lambda: "│ › gre" in window.text and text[-5:] in window.text)
    # A read can stop inside a frame. This key is not echoed ahead, so it shows only once that frame is whole.
    window.send(LEFT + "é")
    window.wait_for(f"{text[-4:-1]}é{text[-1]}")
    typed = cells()
    draw_again()
    assert cells() == typed


BROKEN_KEY = """
from berry_tui.cli import main
from berry_tui.tui.keyboard import Keyboard

def submit(self, queued):
    typed = self._composer.text
    raise ValueError("\\x1b]0;no title\\x07")

Keyboard.submit = submit
main()
"""


def test_a_crash_says_how_to_come_back_and_shows_no_variable(script, workspace):
    settings = script(lead=[])
    options = ("--path", settings.paths[0], "--replies", settings.replies)
    with Terminal("chat", "lead", *options, cwd=workspace, program=(sys.executable, "-c", BROKEN_KEY)) as window:
        window.wait_for("● lead")
        window.send("hunter2" + ENTER)
        assert window.wait_for_exit() == 1
    report = window.output.partition("\x1b[?1049l")[2]
    assert "in submit" in report and "ValueError" in report and "berry --continue" in report
    assert "hunter2" not in report and "\x1b]0;" not in report

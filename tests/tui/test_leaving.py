"""However the chat stops or ends, the terminal is as it was found. Both terminal front ends, under a real shell."""

import os
import re
import shlex
import signal
import sys
import termios

import psutil
import pytest

from tests.support.harness import command_line
from tests.support.processes import eventually
from tests.support.terminal import ENTER, Terminal, control

# Unlike bash and zsh, this shell does not mend the terminal's mode after a job.
SHELL = ("/bin/sh", "-i")
ON_BY_DEFAULT = {"7", "25"}
BROKEN = "from berry_tui.tui.keyboard import Keyboard; Keyboard.paste = None; from berry_tui.cli import main; main()"


def changes(window):
    """The modes that the output has left other than a terminal starts with."""
    modes = {number: state == "h" for number, state in re.findall(r"\x1b\[\?(\d+)([hl])", window.output)}
    changed = {number for number, on in modes.items() if on != (number in ON_BY_DEFAULT)}
    keyboard = re.findall(r"\x1b\[([<>])\d*u", window.output)
    title = window.output.count("\x1b[22;2t") - window.output.count("\x1b[23;2t")
    return changed | {name for name, left in (("keyboard", keyboard[-1:] == [">"]), ("title", title)) if left}


class Job:
    def __init__(self, window, line):
        self.window = window
        window.wait_for("ready>")
        self.usual = termios.tcgetattr(window._window)
        window.send(line + ENTER)
        window.wait_until(lambda: "● lead" in window.text or "· lead" in window.text)
        (self.process,) = psutil.Process(window.process.pid).children()
        self.type("my draft")

    def type(self, text):
        self.window.wait_until(lambda: termios.tcgetattr(self.window._window) != self.usual)
        self.window.send(text)
        self.window.wait_for(text)

    def has_left_the_terminal_as_found(self):
        self.window.wait_until(lambda: self.window.output.count("ready>") > 1 and not changes(self.window), 10)
        eventually(lambda: termios.tcgetattr(self.window._window) == self.usual)


@pytest.fixture
def job(script, workspace):
    settings = script()
    options = ("chat", "lead", "--path", settings.paths[0], "--replies", settings.replies)
    with Terminal(cwd=workspace, program=SHELL, env={"PS1": "ready>", "ENV": ""}) as window:
        started = []

        def start(*more, program=()):
            words = [*program, *options, *more] if program else command_line(*options, *more)
            started.append(Job(window, f"ulimit -c 0; {shlex.join(words)}"))
            return started[0]

        yield start
        if started and started[0].process.is_running():
            started[0].process.kill()


BOTH = pytest.mark.parametrize("options", [(), ("--plain",)], ids=["full screen", "line mode"])


@BOTH
@pytest.mark.parametrize("name", ["SIGTERM", "SIGQUIT"])
def test_a_signal(job, options, name):
    chat = job(*options)
    assert changes(chat.window)
    chat.process.send_signal(getattr(signal, name))
    chat.has_left_the_terminal_as_found()


def test_a_crash(job):
    chat = job(program=(sys.executable, "-c", BROKEN))
    chat.window.paste("x")
    chat.has_left_the_terminal_as_found()
    assert "TypeError" in chat.window.output.rpartition("\x1b[?1049l")[2]


@BOTH
def test_control_z_suspends_and_fg_brings_the_draft_back(job, options):
    chat = job(*options)
    chat.window.send(control("z"))
    chat.has_left_the_terminal_as_found()
    eventually(lambda: chat.process.status() == psutil.STATUS_STOPPED)
    chat.window.send("printf '\\033[2J'; echo $((6*7))" + ENTER)
    chat.window.wait_for("42")
    chat.window.send("fg" + ENTER)
    chat.window.wait_for("› my draft")
    chat.type(" goes on")
    chat.window.wait_for("› my draft goes on")


def test_a_stop_from_outside_and_a_stay_in_the_background(job):
    chat = job()
    chat.process.send_signal(signal.SIGTSTP)
    chat.has_left_the_terminal_as_found()
    chat.window.send("bg; echo $((6*7))" + ENTER)
    chat.window.wait_for("42")
    eventually(lambda: chat.process.status() == psutil.STATUS_STOPPED)
    assert termios.tcgetattr(chat.window._window) == chat.usual
    chat.window.resize(60, 20)
    chat.window.send("fg" + ENTER)
    chat.window.wait_until(lambda: re.search(r"› my draft +│", chat.window.text))
    assert os.tcgetpgrp(chat.window._window) == chat.process.pid


def test_control_z_with_no_shell_to_return_to_goes_on_and_undo_has_its_own_key(terminal):
    with terminal() as window:
        window.wait_for("● lead")
        window.send("kept" + control("z"))
        window.wait_until(lambda: window.output.count("\x1b[?1049h") == 2 and "› kept" in window.text)
        window.wait_until(lambda: "\x1b]2;Berry\x07" in window.output.rpartition("\x1b[?1049h")[2])
        window.send(control("u"))
        window.wait_for_no("kept")
        window.send("\x1f")
        window.wait_for("› kept")
        window.screen.reset()
        window.send(control("l"))
        window.wait_until(lambda: "● lead" in window.text and "Agents that stay" in window.text)

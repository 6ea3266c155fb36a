"""What every command does with help, with odd arguments and with odd streams."""

import shlex
import subprocess
from pathlib import Path

import pytest

from berry_tui.cli import dispatch
from berry_tui.cli.catalog import COMMANDS
from tests.support import authors
from tests.support.authors import code
from tests.support.harness import command_line

cli = authors.cli


def exit_of(*words):
    with pytest.raises(SystemExit) as caught:
        dispatch(list(words))
    return caught.value.code


def in_shell(words):
    return subprocess.run(f"{shlex.join(command_line())} {words}", shell=True, input="", capture_output=True, text=True)


def test_help_teaches_and_every_command_has_its_own(cli, capfd):
    overview = cli("--help").out
    assert "berry --continue" in overview and cli("help", "--help").out == overview
    assert cli("--version").out.startswith("berry 0.")
    for name in COMMANDS:
        assert f"  {name} " in overview
        assert exit_of("help", name) == 0
        assert capfd.readouterr().out.startswith(f"usage: berry {name}")


@pytest.mark.parametrize("words", [["answer", "", "1"], ["send", "", "hi"], ["resume", ""], ["export", ""]])
def test_an_empty_id_names_no_session(words, capfd):
    assert exit_of(*words) == 2
    assert "the id is empty" in capfd.readouterr().err


def test_a_huge_count_and_an_unknown_user_are_no_crash(cli):
    assert cli("sessions", "--limit", 10**30).code == 0
    assert exit_of("build", "~nobody-of-that-name") == 2


def test_closed_streams_are_as_good_as_empty_ones(cli):
    code("main", "return 1")
    assert in_shell("run main --path . <&-").stdout == "1\n"
    done = in_shell("run main --path . >&-")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full")
def test_output_that_cannot_be_written_is_an_error():
    done = in_shell("schema >/dev/full")
    assert (done.returncode, done.stderr) == (1, "error: No space left on device.\n")

"""After `berry --host ADDRESS`, a suggested command must name that machine, or it would run on the wrong one."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import berry_tui


@pytest.mark.parametrize("command", ["sessions", "status"])
def test_a_hint_names_the_machine(command, workspace):
    reached = os.environ | {"BERRY_REACHED_AS": "berry --host far"}
    done = subprocess.run([sys.executable, "-m", "berry_tui", command], cwd=workspace, env=reached, capture_output=True)
    assert b"Run 'berry --host far' to start one." in done.stdout


def unaimed(source):
    hint = re.compile(r"[\s']berry [a-z-]| 'berry'")
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    printing = (ast.unparse(call) for call in calls if ast.unparse(call.func) in ("print", "to_stdout", "to_stderr"))
    return [call for call in printing if hint.search(call) and "aimed(" not in call]


def test_every_printed_hint_goes_through_say():
    assert unaimed("print('Run: berry trust')") and not unaimed("say('Run: berry trust')")
    files = Path(berry_tui.__file__).parent.rglob("*.py")
    assert [call for file in files for call in unaimed(file.read_text())] == []

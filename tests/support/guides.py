"""Following a guide as its reader would, with the files and commands on the page.

- A code block after a paragraph that ends "as `PATH`:" is saved there.
- In a `console` block, a line after `$ ` is run by bash in the folder, and must succeed. The lines below it must be
  lines of its output, in that order. `…` stands for any text.
- Any other block is only read. Use `sh` for a command that opens the chat or changes the machine.
"""

import os
import re
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
LISTING = re.compile(r"berry (inbox|schedules|sessions|status)")
"""Commands that only look. A reader runs one again until the background work shows."""
AS_IN_A_TERMINAL = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


def follow(name, folder):
    """Do all that a guide says. Gives each command with its output."""
    tokens = [token for token in MarkdownIt().parse((GUIDES / name).read_text("utf-8")) if token.content]
    ran = []
    for before, block in pairwise(tokens):
        if block.type != "fence":
            continue
        if block.info == "console":
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]):
                ran.append((command, _run_until_shown(command, shown, folder)))
        elif named := re.search(r"as `([^`]+)`:$", before.content):
            (folder / named[1]).write_text(block.content, "utf-8")
    return ran


def _run_until_shown(command, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COLUMNS": "120"}
    deadline = time.monotonic() + (30 if LISTING.fullmatch(command) else 0)
    while True:
        done = subprocess.run(
            ["bash", "-c", command], cwd=folder, env=environment, input="", text=True, timeout=60, **AS_IN_A_TERMINAL
        )
        output = done.stdout
        if done.returncode == 0 and _shows(output, shown):
            return output
        assert time.monotonic() < deadline, f"$ {command}\nexits with {done.returncode}, and prints:\n{output}"
        time.sleep(0.2)


def _shows(output, shown):
    lines = (" ".join(line.split()) for line in output.splitlines())
    patterns = [re.escape(" ".join(line.split())).replace("…", ".*") for line in shown]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)

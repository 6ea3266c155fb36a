"""The review screen, on a change to many files and on a change all through one huge file."""

import json
import time

from benchmarks.features.case import Case
from benchmarks.features.fixtures import NEEDLE
from benchmarks.results import Figures
from benchmarks.rig import Rig

KEYS = 50
_DOWN = "\x1b[B"


def _review(rig: Rig, command: str, opening_keys: str) -> Figures:
    """The time until the first diff shows, and the CPU of the chat and the host for each key that moves on."""
    calls = [{"name": "process.run", "input": {"command": command}}]
    (script := rig.folder.parent / "replies.json").write_text(
        json.dumps({"assistant": [{"calls": calls}, {"text": "Done."}]})
    )
    terminal = rig.chat("--replies", str(script), "--mode", "ask", "--grant", "process.run")
    terminal.submit("Change it")
    terminal.wait(lambda: "/undo" in terminal.text(), poll=0.2)
    rig.tree.settle(30)
    cpu, began = rig.tree.cpu_seconds(), terminal.submit("/diff ")
    figures = rig.figures(terminal.when_shown(NEEDLE) - began)
    terminal.send(opening_keys)
    rig.tree.settle(30)
    opened = rig.tree.cpu_seconds()
    for _ in range(KEYS):
        terminal.send(_DOWN)
        time.sleep(0.05)
    rig.tree.settle(30)
    return figures | {"cpu_ms": 1000 * (opened - cpu), "key_cpu_ms": 1000 * (rig.tree.cpu_seconds() - opened) / KEYS}


def many_files(rig: Rig, files: int) -> Figures:
    (rig.folder.parent / "text").write_text(f"{NEEDLE} = 1\n")
    return _review(rig, f'read line < ../text; for n in $(seq {files}); do echo "$line" > f$n.py; done', "")


def huge_file(rig: Rig, lines: int) -> Figures:
    text = "".join(f"value_{number} = total({number}, 'old')\n" for number in range(lines))
    (rig.folder / "huge.py").write_text(f"{NEEDLE} = 1\n{text}")
    return _review(rig, "sed -i '/0 = /s/old/new/' huge.py", "\r")


CASES = [
    Case("review-files", many_files, (500, 5000), {"key_cpu_ms": 30}),
    Case("review-huge", huge_file, (10_000, 100_000), {"key_cpu_ms": 16}),
]

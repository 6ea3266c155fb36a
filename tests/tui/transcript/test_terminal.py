import json
import os
import subprocess
import sys
import termios
from collections import Counter
from pathlib import Path

import pyte

COLUMNS, ROWS = 70, 24
BESIDE = {"side pane": "side 9", "overlay": "Menu", "toast": "A toast", "dialog": "A dialog"}
"""What each of these steps shows, until the step in which it is gone."""


def test_painting_past_textual_leaves_the_screen_as_textual_would_draw_it():
    terminal, device = os.openpty()
    termios.tcsetwinsize(device, (ROWS, COLUMNS))
    child = subprocess.Popen(
        [sys.executable, "-m", "tests.tui.transcript.streaming_app"],
        stdin=device,
        stdout=device,
        stderr=device,
        cwd=Path(__file__).parents[3],
        env=os.environ | {"TERM": "xterm-256color", "COLUMNS": str(COLUMNS), "LINES": str(ROWS)},
    )
    os.close(device)
    screen = pyte.Screen(COLUMNS, ROWS)
    stream, unread, seen, shifted = pyte.ByteStream(screen), b"", {}, set()
    attempts = Counter()
    try:
        while "padded" not in seen:
            while unread.count(b"\0") < 2:
                data = os.read(terminal, 1 << 16)
                assert data, unread
                unread += data
            output, report, unread = unread.split(b"\0", 2)
            name, count, expected = json.loads(report)
            stream.feed(output)
            if b"M\x1b[r" in output or b"L\x1b[r" in output:
                shifted.add(name)
            attempts[name] += 1
            is_complete = f"item {count} " in "".join(expected) or name in ("paged up", "toast")
            if text := BESIDE.get(name.removesuffix(" gone")):
                is_complete &= (text in "\n".join(expected)) == (name in BESIDE)
            if (screen.display == expected and is_complete) or attempts[name] == 100:
                assert (screen.display, is_complete) == (expected, True), name
                seen[name] = "\n".join(expected)
            os.write(terminal, b"n" if name in seen else b"a")
    finally:
        child.kill()
        child.wait()
        os.close(terminal)
    for name, text in BESIDE.items():
        assert text in seen[name]
        assert text not in seen[f"{name} gone"]
    assert {"paged up", "side pane"} <= shifted

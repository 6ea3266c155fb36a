"""Before 3.11.5, as on Debian 12, Python's possessive repeat of a group keeps what its last, failed try had read.

A last alternative that always fails, `|(?!)`, puts the position back.
"""

import re
from pathlib import Path

import berry_tui


def test_each_possessive_group_ends_in_an_alternative_that_fails():
    unguarded = re.compile(r"(?<!\|\(\?!\))(?<!\\)\)[*+?]\+")
    assert unguarded.search("(?:ab*c)*+") and not unguarded.search("(?:ab*c|(?!))*+")
    files = Path(berry_tui.__file__).parent.rglob("*.py")
    assert [file for file in files if unguarded.search(file.read_text())] == []

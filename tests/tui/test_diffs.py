import difflib
import random

import pytest

from berry_tui.tui.diffs.diff import Diff
from berry_tui.tui.transcript.code import highlight
from berry_tui.tui.transcript.rows import cells, text_of


def diff_of(old, new, name="a.py"):
    return Diff("".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}")))


def rows_of(diff, width=60):
    return [row for index in range(len(diff.lines)) for row in diff.rows(index, width)]


def drawn(diff, width=60):
    return [text_of(row.lead + row.spans).rstrip() for row in rows_of(diff, width)]


def having(diff, role):
    rows = ["".join(text for text, roles in row.spans if role in roles.split()) for row in rows_of(diff, 200)]
    return [row for row in rows if row]


def test_lines_have_their_numbers_and_hunks_a_gap():
    old = "".join(f"line{number}\n" for number in range(1, 121))
    lines = drawn(diff_of(old, old.replace("line2\n", "two\nmore\n").replace("line110\n", "")))
    assert lines[:5] == ["   1  line1", "   2 -line2", "   2 +two", "   3 +more", "   4  line3"]
    assert lines[7:13:4] == ["   ⋮", " 110 -line110"]


def test_only_the_words_that_changed_are_marked_and_code_is_coloured():
    diff = diff_of("return price * count\n", "# A note of its own\nreturn price * quantity\n")
    assert (having(diff, "removed-word"), having(diff, "added-word")) == (["count"], ["quantity"])
    assert having(diff, "keyword") == ["return", "return"]


def test_a_hunk_that_starts_inside_a_long_string_is_coloured_as_the_file_is():
    diff = Diff('@@ -9,3 +9,3 @@\n for a while.\n """\n-return 1\n+return 2\n', "a.py")
    assert having(diff, "keyword") == ["return", "return"]


def test_changed_lines_that_look_like_a_files_name_are_changes():
    diff = diff_of("-- old\n", "++ new\n", "q.sql")
    assert drawn(diff) == ["  1 --- old", "  1 +++ new"]


def test_each_of_several_files_is_named():
    diff = Diff("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n--- a/y\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n")
    assert [line.text for line in diff.lines if line.kind == "file"] == ["x", "y"]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a\r\n", "b\r\n", ["  1 -a", "  1 +b"]),
        ("a\r\n", "a\n", [r"  1 -a\r", "  1 +a"]),
        ("a\n", "a\x1b[2J\u202e\n", ["  1 -a", r"  1 +a\x1b[2J\u202e"]),
    ],
)
def test_what_cannot_be_seen_is_spelled_out_where_it_matters(old, new, shown):
    assert drawn(diff_of(old, new)) == shown


@pytest.mark.parametrize("seed", range(30))
def test_no_text_is_lost_and_no_row_is_too_wide(seed):
    pick = random.Random(seed)
    words = ["x", "def", " ", "  ", "\t", '"""', "/*", "*/", "--", "++", "@@", "漢字", "é", "🙂", "(", "y" * 50]
    old = ["".join(pick.choices(words, k=pick.randrange(9))) + "\n" for _ in range(pick.randrange(1, 200))]
    new = [line if pick.random() < 0.7 else pick.choice(words) + line for line in old if pick.random() < 0.9]
    diff, width = diff_of("".join(old), "".join(new), pick.choice(["a.py", "a.c", "a"])), pick.randrange(8, 100)
    for index, line in enumerate(diff.lines):
        rows = diff.rows(index, width)
        assert len(rows) == diff.height(index, width)
        assert all(cells(text_of(row.lead + row.spans)) <= width for row in rows)
        if line.kind in "+- ":
            source = old if line.kind == "-" else new
            assert "".join(row.text + row.tail for row in rows) == line.kind + source[line.number - 1]


def test_a_diff_in_a_code_fence_has_its_changed_words_marked():
    lines = highlight("-a = old + 1\n+a = new + 1", "diff", growing=False)
    assert [text for line in lines for text, roles in line if "-word" in roles] == ["old", "new"]

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from berry_tui.base.text import printable
from berry_tui.tui.transcript import inline
from berry_tui.tui.transcript.layout import lay_out
from berry_tui.tui.transcript.markdown import Markdown
from berry_tui.tui.transcript.rows import TAB, text_of, wrap
from berry_tui.tui.transcript.viewport import Viewport
from tests.tui.transcript.rig import asked, said

PIECES = [
    *["\n", "\n", "\n", "\n\n", "\r\n", "\r", " ", "  ", "\t", "word", "Two words. Then", "漢字", "👩‍🔬", "é", "🇳🇴"],
    *["# ", "## ", "- ", "1. ", "> ", "- [x] ", "---", "===", "```", "```python\n", "```diff\n", "~~~", '"""', "+"],
    *["| a | b |\n", "|---|--:|\n", "|", "**", "*", "_", "`", "~~", "[a](https://example.com)", "[", "](", ")", "<br>"],
    *["\x1b", "[2J", "\x1b]0;title", "\x07", "&#x202e;", "<https://example.com/%1b>", "[/", "long " * 790, "x" * 3990],
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def rows_of(blocks, width):
    return [row for block in blocks for row in lay_out(block, width)]


def drawn(text, width=40):
    rows = rows_of(Markdown(()).add(text), width)
    return [(text_of(row.lead) + row.text).replace("\t", TAB).rstrip() for row in rows]


def roles(text):
    rows = rows_of(Markdown(()).add(text), 80)
    return {piece.strip(): role.split() for row in rows for piece, role in row.spans}


@settings(max_examples=150)
@given(TEXTS, st.lists(st.floats(0, 1), max_size=25), st.sampled_from([8, 33, 80]))
def test_any_chunking_draws_what_the_whole_text_draws(text, fractions, width):
    feed, cuts = Markdown(()), [0, *sorted(int(len(text) * fraction) for fraction in fractions), len(text)]
    for start, end in pairwise(cuts):
        blocks = feed.add(text[start:end])
        rows_of(blocks[-2:], width)
    rows = rows_of(blocks, width)
    assert rows == rows_of(Markdown(()).add(text), width)
    for row in rows:
        line = (text_of(row.lead) + row.text).replace("\t", TAB)
        assert printable(line) == line
        assert "\n" not in line
        assert cell_len(line) <= width


@given(st.lists(st.sampled_from([*PIECES, "one\n\ntwo\n\n"]), max_size=80), st.integers(1, 8), st.integers(1, 12))
def test_following_a_stream_frame_by_frame_shows_what_a_fresh_look_does(pieces, step, height):
    following, fresh, text = Viewport(), Viewport(), "".join(pieces)
    following.document.apply([said("Hello"), asked()])
    fresh.document = following.document
    for viewport in (following, fresh):
        viewport.resize(30, height)
    following.rows()
    for start in range(0, len(text), step):
        reply = following.document.add_delta("1.1", text[start : start + step], "hm " * (start % 7 == 3))
        assert following.rows(reply) == fresh.rows()
        assert following.visible == fresh.visible


@given(st.lists(st.sampled_from(["a", ". B", ". B", " ", "*", "**", "_", "`", "[", "](u)", "~~", "\\", "\n"])))
@settings(max_examples=400)
def test_reading_by_sentence_changes_nothing(pieces):
    def letters(spans):
        return [(letter, role) for text, role in spans for letter in text]

    text = "".join(pieces).strip()
    assert letters(inline.inline(text)) == letters(inline._read(text))


@given(st.lists(st.sampled_from(["\n", "\n\n", "- ", "> ", "# ", "  ", "word ", "**bold** ", "---"]), max_size=30))
def test_no_word_that_commonmark_shows_is_lost(pieces):
    text = "".join(pieces)
    expected = re.findall("word|bold", MarkdownIt().render(text))
    assert re.findall("word|bold", "\n".join(drawn(text, 400))) == expected


@given(st.lists(st.sampled_from(["a", "word", " ", "\t", "漢", "👩‍🔬", "e\u0301", "🇳🇴", "❤️"])), st.integers(4, 20))
def test_wrapping_keeps_every_grapheme_whole(graphemes, width):
    text = "".join(graphemes)
    rows = [(text_of(spans), tail) for spans, tail in wrap(((text, ""),), width)]
    assert "".join(row + tail for row, tail in rows) == text + "\n"
    assert all(cell_len(row.replace("\t", TAB)) <= width for row, _ in rows)
    for whole in ("👩‍🔬", "e\u0301", "🇳🇴", "❤️"):
        assert sum(row.count(whole) for row, _ in rows) == text.count(whole)


def test_lists_nest_and_hang():
    text = "1. one two three four\n  - inner\n    - [x] done\n    - [ ] open\n1. next\n\n   more\n\nafter"
    assert drawn(text, 18) == [
        "1. one two three",
        "   four",
        "   ◦ inner",
        "     ✓ done",
        "     ☐ open",
        "2. next",
        "",
        "   more",
        "",
        "after",
    ]


@pytest.mark.parametrize(("written", "shown"), [("111", "123"), ("1212", "1212"), ("112", "123"), ("357", "357")])
def test_a_list_keeps_its_numbers_unless_they_repeat_one(written, shown):
    assert drawn("\n".join(f"{number}. a" for number in written)) == [f"{number}. a" for number in shown]


def test_tabs_nest_lists_and_stay_in_code():
    assert drawn("- a\n\t- b\n\t\t- c") == ["• a", "  ◦ b", "    ▪ c"]
    assert Markdown(()).add("- a\n  ```make\n  \tcc\n")[-1].text == "\tcc"


def test_a_fence_shows_all_of_its_title():
    assert drawn("```src/main.py\nx")[0] == " src/main.py"


def test_only_a_tag_breaks_a_line():
    assert drawn("a<br>b &lt;br&gt; \\<br> `<br>`") == ["a", "b <br> <br> <br>"]


def test_a_changed_line_is_not_taken_for_the_name_of_a_file():
    found = roles("```diff\n--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- note\n----\n+++count")
    assert found["--- a/q.sql"] == found["+++ b/q.sql"] == ["muted"]
    assert (found["--- note"], found["----"], found["+++count"]) == (["removed"], ["removed"], ["added"])


def test_quotes_headings_and_rules():
    assert drawn("Title\n===\n> a\n>\n> - b\n\n***\n## C# ##", 10) == [
        "Title",
        "▎ a",
        "▎",
        "▎ • b",
        "",
        "─" * 10,
        "",
        "C#",
    ]


def test_a_fence_keeps_its_text_and_ends_only_at_its_own_marks():
    assert drawn("- a\n  ````md\n  ```\n  # *b*\n  ````\n- c") == ["• a", "   md", "   ```", "   # *b*", "", "• c"]


@pytest.mark.parametrize("ending", ["", "\n```"])
def test_code_is_highlighted_across_lines(ending):
    found = roles('```python\ndef f():\n    """Not\n    if code\n    """\n    return 1' + ending)
    assert (found["def"], found["if code"], found["1"]) == (["keyword"], ["string"], ["constant"])


TABLE = "| Name | Cost | Note |\n|---|--:|---|\n| `a\\|b` | 12 | keeps the last results |\n| 漢字 | 1400 |"


def test_a_table_takes_the_room_that_it_needs():
    assert drawn(TABLE, 60) == [
        "Name │ Cost │ Note",
        "─────┼──────┼───────────────────────",
        "a|b  │   12 │ keeps the last results",
        "漢字 │ 1400 │",
    ]


def test_a_table_wraps_its_cells_and_then_becomes_fields():
    assert drawn(TABLE, 28)[2:4] == ["a|b  │   12 │ keeps the last", "     │      │ results"]
    assert drawn(TABLE, 20)[2:6] == ["Name: a|b", "Cost: 12", "Note: keeps the last", "results"]


def test_a_table_goes_on_after_a_row_of_many_blocks():
    assert drawn(f"a | b\n-|-\nx | {'word ' * 900}\ny | z")[-2] == "y │ z"


@pytest.mark.parametrize("written", ["{}", "_{}_.", "**{}**, too", "({})"])
def test_a_bare_address_keeps_its_underscores(written):
    address = "https://e.test/_a_/__init__.py"
    assert inline.address_in(" ".join(roles(written.format(address))[address])) == address


def test_only_web_and_mail_addresses_are_links():
    found = roles("[a](https://example.com/a) [b](mailto:b@example.com) [c](src/c.py) [d](file:///d) (http://e.test).")
    links = {text: inline.address_in(" ".join(role)) for text, role in found.items() if "link" in role}
    assert links == {"a": "https://example.com/a", "b": "mailto:b@example.com", "http://e.test": "http://e.test"}
    assert "(src/c.py)" in found


@pytest.mark.parametrize(
    "text",
    ["x" * 1_000_000, "some words. " * 17_000, "```\n" + "a = 1\n" * 35_000, "a|b\n-|-\n" + "1|2\n" * 2000],
    ids=["line", "paragraph", "fence", "table"],
)
def test_a_large_text_has_only_small_blocks(text):
    blocks = Markdown(()).add(text)
    assert max(len(block.text) for block in blocks) <= 4000
    assert max(len(lay_out(block, 80)) for block in blocks[-3:]) <= 100


@pytest.mark.parametrize(
    "text",
    [
        *("pkg/__init__.py", "__init__.py and __main__", "if __name__ is obj.__class__.__qualname__", "__FILE__"),
        *("app/_private_/x.py", "_build_/html", "src/__tests__/a.ts", "self._a and other.b_", "~/a and ~/b"),
        *("src/**/*.py and lib/**/*.js", "**/*.py or **/*.js", "a/*.py and b/*.js", "test_*.py and *_test.go"),
        *("2*3*4", "a*b + c*d", "x**2 + y**2", "f(*args, **kwargs)", r"C:\work\.git\_x", "List<T> &copy=1"),
    ],
)
def test_names_paths_and_sums_in_prose_keep_their_marks(text):
    assert drawn(f"See {text} here", 80) == [f"See {text} here"]
    assert roles(f"**See {text} here**") == {f"See {text} here": ["strong"]}


def test_emphasis_beside_such_marks_is_still_emphasis():
    text = "_one_, __two words__, **/etc/hosts**, **src/**, **.env**, **Step 1**(a), *a*/*b*, **README**.md, _it_."
    assert drawn(text, 120) == ["one, two words, /etc/hosts, src/, .env, Step 1(a), a/b, README.md, it."]

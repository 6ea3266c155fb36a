"""From the terminal's bytes to keys and pastes."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from berry_tui.tui.internals import InputParser

PIECES = ["thé", "\r", "\x03", "\x1b", "\x1b[31m", "\x1b[A", "\x1b[I", "\x1b[200~", "\x1b[201", "x" * 40]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=3), st.sets(st.integers(1, 200)))
def test_a_paste_arrives_whole_and_in_its_place_however_it_is_split(pastes, cuts):
    sent = "a" + "".join(f"\x1b[200~{paste}\x1b[201~\x1b[A" for paste in pastes) + "\r"
    parser, chunks = InputParser(), [sent[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    messages = [message for chunk in chunks for message in parser.feed(chunk)]
    seen = [(one.text,) if isinstance(one, events.Paste) else one.key for one in messages]
    assert seen == ["a", *(part for paste in pastes for part in ((paste,), "up")), "enter"]


@pytest.mark.parametrize(
    ("before", "after", "pasted", "keys"),
    [
        ("one", ["x", "\r"], "one", ["x", "enter"]),
        ("one", ["\x03"], "one", ["ctrl+c"]),
        ("one\x1b[20", ["\x1b[A"], "one", ["up"]),
        ("one", ["\x1b[200~two\x1b[201~\r"], "onetwo", ["enter"]),
        ("one", ["\r!two\r", "\r", "\x1b[201~\r"], "one\r!two\r\r", ["enter"]),
        ("one", ["\x1b[201~", "x"], "one", ["x"]),
        ("one\x1b[201", ["~", "x"], "one", ["x"]),
    ],
)
def test_after_a_paste_falls_silent_a_key_ends_it_and_more_text_goes_on_with_it(before, after, pasted, keys):
    parser = InputParser()
    messages = [*parser.feed(f"\x1b[200~{before}"), *parser.fall_silent()]
    assert [one.text for one in messages] == ["one"]
    messages += [message for chunk in after for message in parser.feed(chunk)]
    assert "".join(one.text for one in messages if isinstance(one, events.Paste)) == pasted
    assert [one.key for one in messages if isinstance(one, events.Key)] == keys

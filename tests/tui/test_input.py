"""From the terminal's bytes to keys and pastes."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from berry_tui.tui.input import InputParser
from berry_tui.tui.keys import Keymap, typed
from berry_tui.tui.writing.composer import EDITS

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


BOUND = {*Keymap({}).actions, *EDITS}
SHIFT, ALT, CTRL, SUPER, CAPS, NUM = 1, 2, 4, 8, 64, 128


def keys(*chunks, bound=BOUND):
    """What each key is named, or writes. There is a pause after each chunk."""
    parser = InputParser(bound)
    messages = [one for chunk in chunks for one in (*parser.feed(chunk), *parser.pause())]
    return [typed(one) or one.key for one in messages]


@pytest.mark.parametrize("locks", [0, CAPS, NUM, CAPS | NUM])
@pytest.mark.parametrize(
    ("code", "held", "plain"),
    [
        *[(ord(letter), CTRL, chr(ord(letter) - 96)) for letter in "cdhijmz"],
        *[("1089", CTRL, "\x03"), ("1074", CTRL, "\x04"), ("968", CTRL, "\x03"), ("1489", CTRL, "\x03")],
        *[("4330::99", CTRL, "\x03"), ("1089:1057:99", CTRL | SHIFT, "\x03"), ("99::105", CTRL, "\x03")],
        *[(91, CTRL, "\x1b"), (47, CTRL, "\x1f"), ("45:95", CTRL | SHIFT, "\x1f"), (32, CTRL, "\0")],
        *[(98, ALT, "\x1bb"), ("1072::102", ALT, "\x1bf"), (120, ALT, "\x1bx"), (127, ALT, "\x1b\x7f")],
        *[(13, 0, "\r"), (13, CTRL, "\r"), (13, ALT, "\x1b\r"), (57414, 0, "\r"), (27, 0, "\x1b"), (27, SHIFT, "\x1b")],
        *[(127, SHIFT, "\x7f"), (32, SHIFT, " "), (9, 0, "\t"), (9, SHIFT, "\x1b[Z"), (9, CTRL, "\t")],
        *[(57400, 0, "1"), (57413, 0, "+"), (57419, 0, "\x1b[A"), (57424, CTRL, "\x1b[1;5F"), (57426, 0, "\x1b[3~")],
        *[(57441, SHIFT, ""), (57442, CTRL, ""), (57358, 0, ""), (57428, 0, ""), (107, SUPER, "")],
    ],
)
def test_a_reported_key_does_what_it_does_without_the_protocol(code, held, plain, locks):
    report = f"\x1b[{code};{(held | locks) + 1}"
    assert keys(f"{report}u") == keys(f"{report}:2u") == keys(plain)
    assert keys(f"{report}:3u") == []


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        ("\x1b[32;;20170:22825:22825:27668:22909u", list("今天天气好")),
        (f"\x1b[0;;{':'.join(['128105'] * 300)}u", ["👩"] * 300),
        ("\x1b[97;65u\x1b[97;66u\x1b[49:33;2u\x1b[1092;2u\x1b[113;7;64u", ["A", "a", "!", "Ф", "@"]),
        ("\x1b[13;130u\x1b[57414;2u\x1b[27;2;13~", ["shift+enter"] * 3),
        ("\x1b[27;5;99~\x1b[27;2;65~", ["ctrl+c", "A"]),
        ("\x1b[1;129A\x1b[1;67:1A\x1b[1;1:3A\x1b[5;65~\x1b[P\x1b[57376;129u", ["up", "alt+up", "pageup", "f1", "f13"]),
        ("\x1bOA\x1b[[A\x1b[7$\x1b\x1b", ["up", "f1", "shift+home", "escape", "escape"]),
        ("a\x1b[?62;4c\x1b]11;rgb:00/00/00\x1b\\\x1bP>|term 1\x1b\\\x1b[99999999999;;55296u\x1b[ub", ["a", "b"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_a_terminal_sends_arrives_the_same_however_it_is_split(sent, seen):
    parser = InputParser(BOUND)
    one_by_one = [one for character in sent for one in parser.feed(character)] + list(parser.pause())
    assert keys(sent) == [typed(one) or one.key for one in one_by_one] == seen


def test_a_report_survives_a_slow_link_and_a_bound_key_keeps_its_own_name():
    assert keys("\x1b[1089;", "5u") == ["ctrl+c"]
    bound = {"alt+x", "ctrl+shift+c", "ctrl+m"}
    assert keys("\x1bx\x1b[1095;67u\x1b[99;6u\x1b[109;5u", bound=bound) == ["alt+x", "alt+x", "ctrl+shift+c", "ctrl+m"]


@given(st.text("\x1b[]129;:u~AOPM<$\x07é\r"))
def test_no_input_breaks_the_parser_or_keeps_it_from_the_next_keys(noise):
    parser = InputParser(BOUND)
    messages = [*parser.feed(noise), *parser.pause(), *parser.feed("\x1b[99;5u"), *parser.pause()]
    assert messages[-1].key == "ctrl+c"


@pytest.mark.parametrize("filler", ["", "x" * 5000])
def test_an_end_marker_inside_a_paste_does_not_end_it(filler):
    text = f"{filler}\x1b[201~\r!rm -r *\r{filler}"
    sent, parser = f"\x1b[200~{text}\x1b[201~", InputParser()
    messages = [one for start in range(0, len(sent), 4096) for one in parser.feed(sent[start : start + 4096])]
    assert [one.text for one in messages] == [text]

"""Properties of the small parsers that read what a person types and what an agent shows."""

import re
from contextlib import suppress
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.front.changes import selection_of, split_answer
from berry_tui.front.pastes import LONGEST_SHOWN, Folds, clean_paste
from berry_tui.protocol.gist import closing_question
from berry_tui.protocol.review import Selection
from berry_tui.protocol.ssh import Machine
from berry_tui.protocol.surfaces.markdown import paragraphs
from berry_tui.tui.writing.mentions import mention, mentioned_files
from tests.guards.test_parsers import made_of

NAMES = made_of("x", "é", "語", " ", "-", ".", "'", "(", "#", "%", "@", most=6).map(lambda inner: f"f{inner}z")


@given(
    st.sampled_from([("", {}), ("all ", {}), ("turn 12 ", {"turn": 12}), ("task 3.1 ", {"task": "3.1"})]),
    st.sampled_from(["", "9f2c"]),
    NAMES,
    st.sampled_from([("", ""), ("yes", ""), ("sure", "0123abcd")]),
)
def test_an_undo_line_gives_back_its_parts(group, hunk, path, answer):
    line = " ".join(filter(None, (group[0] + f"hunk {hunk} " * bool(hunk) + path, *answer)))
    what, *found = split_answer(line)
    assert (selection_of(what), tuple(found)) == (Selection(path=path, hunk=hunk, **group[1]), answer)


@given(made_of("all", "turn", "task", "hunk", "yes", "sure", "0123abcd", "7", "٣", " ", "\n", "\x1b"))
def test_any_undo_line_is_read_and_agrees_only_by_its_last_words(line):
    what, answer, plan = split_answer(line)
    assert line.split() == [*what.split(), *filter(None, (answer, plan))]
    assert what.endswith(selection_of(what).path)


@given(NAMES, st.sampled_from(["", "See ", "（"]), st.sampled_from(["", ".", ", then", "を", "\n"]))
def test_a_mention_leads_to_its_file_among_any_words(tmp_path_factory, name, before, after):
    (file := tmp_path_factory.mktemp("mentions") / name).touch()
    assert list(mentioned_files(before + mention(name) + after, str(file.parent)).values()) == [file]


@given(st.sampled_from(["box", "me@box", "a.b-c"]), st.sampled_from(["", "22"]), NAMES)
def test_an_ssh_address_gives_back_its_parts(destination, port, name):
    address = f"ssh://{destination}{':' * bool(port)}{port}/~/{quote(name)}"
    assert Machine.at(address)[1:] == (destination, port, f"~/{name}")


@given(made_of("-", "o", "@", ":", "22", "/", "[", "]", "::1", " ", "\n", "%00", "%2d"))
def test_no_ssh_address_becomes_an_option(text):
    with suppress(Failure):
        machine = Machine.at(f"ssh://{text}")
        assert re.fullmatch(r"[\w:][\w.:@-]*", machine.destination) and "\0" not in "".join(machine.command([]))


@given(made_of("word", " ", "\n", "*", "**", "`", "```", "# ", "> ", "- ", "1. ", "[", "](", ")", "\\", "&#27;", "~~"))
def test_a_surfaces_markdown_loses_no_word_and_adds_no_control_code(text):
    text = text.replace("](word", "](").replace("```word", "```")
    found = paragraphs(text)
    shown = "".join(one.lead + "".join(phrase.text + phrase.url for phrase in one.phrases) for one in found)
    assert shown == printable(shown)
    assert "```" in text or shown.count("word") >= text.count("word")


@given(made_of("Done.", "Tea?", "お茶？", " ", "\n", "- jam", "> Why?", "```", "(", "Let me know."))
def test_a_closing_question_is_found_only_where_one_was_asked(text):
    assert not closing_question(re.sub("[?？]", ".", text))
    assert text.count("```") % 2 or closing_question(f"{text}\n\nShall I go on?") == "Shall I go on?"


@given(made_of("a", "\n", "語", "[… 1 more characters (1) …]", least=1), st.integers(-2, 2))
def test_a_folded_paste_unfolds_to_itself(piece, more):
    text, folds = (piece * (LONGEST_SHOWN + 2))[: LONGEST_SHOWN + more], Folds()
    assert folds.unfold(folds.fold(text)) == text


@given(made_of("é", "\x1b", "\x1b[31m", "\x1b]0;t\x07", "\x9b", "\r\n", "\0"))
def test_a_paste_keeps_its_letters_and_no_control_code(text):
    cleaned = clean_paste(text)
    assert cleaned == printable(cleaned) and cleaned.count("é") == text.count("é")

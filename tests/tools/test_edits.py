"""Edits: several at once, everywhere, and with the slips that models make."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Ended
from berry_tui.tools.matching import Edit, apply_edits
from tests.support.harness import PORTS, calls
from tests.support.tool_context import Session

CODE = "class A:\n    def f(self):\n        if x:\n            return 1\n        return 2\n"


def edited(text, old, new, everywhere=False):
    return apply_edits(text, [Edit(old, new, everywhere)], "a").text


async def test_several_edits_apply_in_turn_or_not_at_all(workspace, home):
    session, file = Session(workspace, home), workspace / "a"
    file.write_bytes(b"\xef\xbb\xbfx = 1\r\ny = x\r\nz = x\r\n")
    edits = [{"old": "x", "new": "w", "replace_all": True}, {"old": "w = 1", "new": "v = 0\nw = v"}]
    with pytest.raises(Failure, match="Edit 3 failed, so none was made"):
        await session.call("files.edit", path="a", edits=[*edits, {"old": "q", "new": "r"}])
    await session.call("files.edit", path="a", old="", new="", edits=edits)
    assert file.read_bytes() == b"\xef\xbb\xbfv = 0\r\nw = v\r\ny = w\r\nz = w\r\n"
    assert session.facts == {"count": 4, "lines": [1, 3, 4], "forgiven": False}
    with pytest.raises(Failure, match="Give both"):
        await session.call("files.edit", path="a", old="v = 0")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if x:\n    return 1", "if x:\n    if y:\n        return 1"),
        ("if x:\n  return 1\n", "if x:\n  if y:\n    return 1\n"),
        ("\t\tif x:\n\t\t\treturn 1", "\t\tif x:\n\t\t\tif y:\n\t\t\t\treturn 1"),
        ("\t\t\treturn 1", "\t\t\tif y:\n\t\t\t\treturn 1"),
        ("if x:  \n            return 1", "if x:\n            if y:\n                return 1"),
        ("              return  1", "              if y:\n                  return 1"),
        ("4\t            return 1", "4\t            if y:\n5\t                return 1"),
        ("3\t        if x:\n4\t            return 1", "        if x:\n            if y:\n                return 1"),
        ("3: if x:\n4:     return 1", "if x:\n    if y:\n        return 1"),
        (r"x:\n            return 1", r"x:\n            if y:\n                return 1"),
    ],
)
def test_a_slip_with_one_meaning_is_forgiven(old, new, end):
    wanted = CODE.replace("return 1", "if y:\n                return 1")
    assert edited(CODE.replace("\n", end), old, new) == wanted.replace("\n", end)


@pytest.mark.parametrize(
    ("name", "new", "wanted"),
    [
        ("a.py", "if y:\n    return 3", "if y:\n            return 3"),
        ("a.py", "y = 3\nreturn y", "y = 3\n        return y"),
        ("a.py", "return 3\n\nz = '\\d'", "return 3\n\nz = '\\d'"),
        ("a.txt", "y = 3\nreturn y", "y = 3\nreturn y"),
    ],
)
def test_an_exact_match_is_taken_literally_unless_that_breaks_python(name, new, wanted):
    assert apply_edits(CODE, [Edit("return 2", new)], name).text == CODE.replace("return 2", wanted)


def test_what_an_edit_keeps_stays_as_the_file_has_it():
    assert edited("It’s “so” — no.", 'It\'s "so" - no', 'It\'s "so" - yes') == "It’s “so” — yes."
    assert edited("\ta  =  1 \n\tb\n", "a = 1\nb", "a = 1\nc") == "\ta  =  1 \n\tc\n"
    assert edited("a\n\tb\nc\n", "  b\n", "") == "a\nc\n"
    assert edited("1\ta\n2\tb\n", "2\tb", "2\tc") == "1\ta\n2\tc\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "code"),
    [
        ("  a\n  b\n    a\n    b\n", "a\nb", "c", "many_matches"),
        ("a\nb\na\n", "3\ta", "c", "many_matches"),
        (CODE, "if x:\nreturn 1", "if y:\nreturn 3", "no_match"),
        ("    a\n", "        a", "    b", "no_match"),
        ("2\tfoo\n", "1\tfoo", "1\tbar", "no_match"),
    ],
)
@pytest.mark.parametrize("everywhere", [False, True])
def test_a_doubtful_edit_is_not_guessed(text, old, new, code, everywhere):
    with pytest.raises(Failure) as caught:
        edited(text, old, new, everywhere)
    assert caught.value.code == code


def test_a_failure_quotes_the_lines_to_copy_unless_the_file_may_not_be_read():
    def message(old, new="other", **options):
        with pytest.raises(Failure) as caught:
            apply_edits(CODE, [Edit(old, new)], "a", **options)
        return caught.value.message

    assert message("if x:\n    return 11").endswith("from line 3, is:\n        if x:\n            return 1")
    assert "Around line 5:\n            return 1\n        return 2" in message("return")
    assert "replace_all" in message("return") and "made already" in message("return 0", "return 2")
    assert "return" not in message("return", quoting=False) + message("return 11", quoting=False)


@given(st.text("ab\n", max_size=12), st.text("ab\n", min_size=1, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_text_that_is_there_is_replaced_exactly_and_only_if_that_is_unambiguous(text, old, end):
    text = f"-\n{text}"
    count, saved = sum(text.startswith(old, start) for start in range(len(text))), text.replace("\n", end)
    if count:
        assert edited(saved, old, "x\ny", count > 1) == text.replace(old, "x\ny").replace("\n", end)
    if count > 1:
        with pytest.raises(Failure, match="more than once"):
            edited(saved, old, "x\ny")


@given(*[st.text("ab1 \t\n\r\\n:", max_size=10)] * 3)
def test_any_edit_is_made_or_refused(text, old, new):
    try:
        result = apply_edits(text, [Edit(old, new)], "a")
    except Failure as failure:
        assert failure.code in ("no_match", "many_matches", "invalid_input")
    else:
        assert len(result.lines) == 1


async def test_a_model_overwrites_only_what_its_session_has_read_or_written(berry, workspace):
    (workspace / "a").write_text("theirs")
    write, read = ("files.write", {"path": "a", "content": "mine"}), ("files.read", {"path": "a"})
    berry.routines(talk={"port": PORTS, "tools": ["files.read", "files.write"]})
    berry.replies(talk=[calls(write), calls(read), "Read.", calls(write), "Done."])
    await berry.chat("talk", grants=("files.*",))
    await berry.say("go")
    assert berry.events(Ended, name="files.write")[0].error.code == "unread"
    assert (workspace / "a").read_text() == "theirs"
    await berry.restart()
    await berry.say("again")
    assert (workspace / "a").read_text() == "mine"

from hypothesis import given
from hypothesis import strategies as st

from berry_tui.tools.tracking.merging import applied, edits_between, lines_of, merge, merge_marked

texts = st.text("ab\n", max_size=30).map(str.encode)


@given(texts, texts)
def test_the_edits_between_two_texts_make_one_of_the_other(old, new):
    assert applied(lines_of(old), edits_between(lines_of(old), lines_of(new))) == new
    assert merge_marked(old, old, new) == merge_marked(old, new, old) == merge_marked(old, new, new) == (new, 0)


@given(st.lists(st.sampled_from(["", "ours", "theirs"]), max_size=12))
def test_changes_to_different_lines_merge_even_side_by_side(owners):
    def text(*changing):
        return "".join(f"{number} {owner * (owner in changing)}\n" for number, owner in enumerate(owners)).encode()

    assert merge(text(), text("ours"), text("theirs")) == text("ours", "theirs")


def test_changes_that_overlap_do_not_merge():
    assert merge_marked(b"a\nb\n", b"a\nx\n", b"a\ny", ("1", "2")) == (b"a\n<<<<<<< 1\nx\n=======\ny\n>>>>>>> 2\n", 1)
    assert merge(b"a\n", b"a\nx\n", b"a\ny\n") is merge(b"a\n", b"b", b"a\nc\n") is None
    assert merge(b"\0a\nb\nc\n", b"\0x\nb\nc\n", b"\0a\nb\ny\n") is None


def test_a_long_text_with_many_changes_is_compared_exactly():
    old = [b"%d\n" % number for number in range(40_000)]
    assert len(edits_between(old, [line if number % 2 else b"x\n" for number, line in enumerate(old)])) == 20_000

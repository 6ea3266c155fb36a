from hypothesis import given
from hypothesis import strategies as st

from berry_tui.models.apis.sse import EventSplitter
from berry_tui.models.apis.think_tags import ThinkTags

LINE = st.text(st.sampled_from("a :\u2028\x85\x0b\x1c😀"), max_size=6).map(str.encode)
CUTS = st.lists(st.integers(0, 120), max_size=40) | st.just(list(range(300)))


def cut(whole, cuts):
    places = [0, *sorted(cuts), None]
    return [whole[places[index] : places[index + 1]] for index in range(len(places) - 1)]


@given(
    st.lists(st.lists(LINE, min_size=1, max_size=3), max_size=4),
    st.sampled_from([b"\n", b"\r", b"\r\n"]),
    CUTS,
    st.booleans(),
)
def test_events_are_the_same_however_the_stream_is_cut(events, end, cuts, ends_bare):
    stream = b"".join(
        b": comment" + end + b"event: x" + end + b"".join(b"data: " + line + end for line in lines) + end
        for lines in events
    )
    splitter = EventSplitter()
    read = [
        data for chunk in cut(stream.rstrip(b"\r\n") if ends_bare else stream, cuts) for data in splitter.feed(chunk)
    ]
    assert read + splitter.end() == [b"\n".join(lines) for lines in events]


@given(
    st.sampled_from(
        [
            ("\n<think>a < b</think>\n\nYes <think>", "Yes <think>", "a < b"),
            ("<think>cut </th", "", "cut </th"),
            (" <thing> and </think>", " <thing> and </think>", ""),
            ("<th", "<th", ""),
        ]
    ),
    CUTS,
)
def test_think_tags_are_found_however_the_text_is_cut(case, cuts):
    tags = ThinkTags()
    pieces = [*map(tags.feed, cut(case[0], cuts)), tags.end()]
    assert tuple(map("".join, zip(*pieces, strict=True))) == case[1:]

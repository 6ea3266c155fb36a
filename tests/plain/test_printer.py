from hypothesis import given
from hypothesis import strategies as st

from berry_tui.plain.printer import Printer
from berry_tui.protocol.events import Answered, Replied, Requested
from berry_tui.protocol.frames import Delta, Page, Snapshot, Update
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.work import Stream


def printed(*frames):
    said = []
    printer = Printer(said.append, lambda note: None)
    for frame in frames:
        printer.frame(frame)
    return "\n".join(said)


def replied(text):
    return Update([Replied("1.1", "lead", "model", text, shown=True)])


@given(*[st.text("ab \n", max_size=8)] * 3)
def test_a_reply_is_printed_once_and_whole_though_deltas_were_missed(first, missed, last):
    state = SessionState("s", streams={"1.1": Stream("lead", 0, True, [first, missed])})
    whole = first + missed + last
    text = printed(Delta("1.1", first), Snapshot(state, Page()), Delta("1.1", last), replied(whole))
    assert text.strip() == whole.strip()


def test_an_answer_that_is_not_what_streamed_is_printed_whole():
    assert printed(Delta("1.1", "Let me see.\n</think>It is four."), replied("It is four.")).endswith("\nIt is four.")


def test_a_second_request_with_the_same_id_is_printed_and_a_reconnection_repeats_none():
    first, second = (Requested("1.limit", "lead", "Go on?", "limit", seq=seq) for seq in (1, 3))
    again = Snapshot(SessionState("s", requests={second.call: second}), Page())
    assert printed(Update([first, Answered(first.call, "answered"), second]), again).count("!! Limit") == 2

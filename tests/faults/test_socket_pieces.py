"""A socket may deliver its bytes in any pieces."""

from itertools import pairwise
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from berry_tui.protocol.wire import Channel


@given(st.lists(st.binary(max_size=300), min_size=1), st.data())
def test_messages_arrive_whole_and_in_order_however_they_are_cut(messages, data):
    stream, received = bytearray(), []
    channel = Channel(received.append, lambda: None)
    channel.transport = SimpleNamespace(write=stream.extend, is_closing=lambda: False)
    for message in messages:
        channel.send(message)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream) - 1))))
    for start, end in pairwise([0, *cuts, len(stream) - 1]):
        channel.data_received(bytes(stream[start:end]))
    assert received == messages[:-1]
    channel.data_received(bytes(stream[-1:]))
    assert received == messages

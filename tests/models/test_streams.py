import asyncio
import threading
from contextlib import closing

import pytest

from berry_tui.base.home import Home
from berry_tui.models.http import curl
from berry_tui.models.http.endpoint import BACKLOG_BYTES, FRAME_SECONDS, LONGEST_REST_SECONDS, rest_seconds


@pytest.mark.parametrize(
    ("shown", "streamed", "waited", "size", "rest"),
    [
        (True, 0, 0, 100, 0),
        (True, 60, 0.002, 100, FRAME_SECONDS),
        (True, 60, 0.5, 100, 0),
        (True, 60, 0, BACKLOG_BYTES, 0),
        (False, 0.1, 0.002, 100, FRAME_SECONDS),
        (False, 60, 0.02, 100, LONGEST_REST_SECONDS),
    ],
)
def test_only_a_steady_stream_rests(shown, streamed, waited, size, rest):
    assert rest_seconds(shown=shown, streamed_seconds=streamed, waited_seconds=waited, size=size) == rest


@pytest.fixture
async def client(tmp_path):
    client = curl.Client(Home.at(tmp_path), {})
    yield client
    await client.close()


async def test_what_comes_during_a_rest_is_read_after_it(server, client):
    resting, sent = threading.Event(), threading.Event()

    def respond(body):
        yield "first"
        resting.wait(10)
        yield from ("second", "third")
        sent.set()

    server.respond = respond
    with closing(client.send(f"{server.url}/chat/completions", {}, b'{"messages": []}')) as response:
        while b"first" not in await response.read():
            pass
        resting.set()
        assert sent.wait(10)
        batch = await response.read(rest_seconds=0.01)
        assert batch.index(b"second") < batch.index(b"third")


async def test_more_requests_than_a_pool_holds_are_all_answered(server, client, monkeypatch):
    monkeypatch.setattr(curl, "POOL_TRANSFERS", 2)
    monkeypatch.setattr(curl, "_leave_new_buffers_untouched", lambda: None)  # It would slow all later tests.
    server.respond = lambda body: "hello"

    async def whole(response):
        with closing(response):
            received = b""
            while more := await response.read():
                received += more
        return received

    responses = [client.send(f"{server.url}/chat/completions", {}, b'{"messages": []}') for _ in range(5)]
    assert [b"hello" in one for one in await asyncio.gather(*map(whole, responses))] == [True] * 5


async def test_a_response_that_has_just_ended_can_rest(client):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwhole")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as quick:
        url = f"http://127.0.0.1:{quick.sockets[0].getsockname()[1]}/"
        with closing(client.send(url, {}, b"")) as response:
            assert await response.read() == b"whole"
            assert await response.read(rest_seconds=0.01) == b""


async def test_an_address_with_spaces_and_accents_is_sent_encoded(client):
    async def echo(reader, writer):
        line = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r")[0]
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n" + line)
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as quick:
        url = f"http://127.0.0.1:{quick.sockets[0].getsockname()[1]}/mod\u00e8le a%2Fb?v=1"
        with closing(client.send(url, {}, b"")) as response:
            assert await response.read() == b"GET /mod%C3%A8le%20a%2Fb?v=1 HTTP/1.1"


async def test_a_silent_server_is_given_up_and_hung_up_on(client, monkeypatch):
    monkeypatch.setattr(curl, "SILENCE_SECONDS", 0.2)
    hung_up = asyncio.Event()

    async def listen(reader, writer):
        await reader.read()
        writer.close()
        hung_up.set()

    async with await asyncio.start_server(listen, "127.0.0.1", 0) as silent:
        url = f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}/"
        with pytest.raises(curl.TransferError, match="silent"), closing(client.send(url, {}, b"{}")) as response:
            await response.read()
        await asyncio.wait_for(hung_up.wait(), 10)

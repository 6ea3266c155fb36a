"""A loopback chat-completions server that is cheap enough for thousands of requests, in a process of its own.

The address says how it answers: /LATENCY_MS/CHARACTERS/DELTAS_A_SECOND/v1, where a rate of 0 is unthrottled. A request
that asks for a stream gets one, in deltas of four characters. Where the request holds `left=N`, a reply starts with
`left=N-1`, and a request with a schema is told `done` at 0 and `again` before. A GET gives the number being answered.
"""

import asyncio
import json
import random
import re
import resource
import subprocess
import sys
from http.client import HTTPConnection
from typing import cast

from benchmarks.places import REPOSITORY
from benchmarks.prose import prose

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_STREAMED = re.compile(rb'"stream": *true')
_LEFT = re.compile(rb"left=(\d+)")
_BASE = {"id": "chatcmpl-1", "created": 1, "model": "mock"}
_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


class LoadModel:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__], cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdout
        self._port = int(self._process.stdout.readline())

    def url(self, latency_ms: int = 0, characters: int = 16, rate: int = 0) -> str:
        return f"http://127.0.0.1:{self._port}/{latency_ms}/{characters}/{rate}/v1"

    def in_flight(self) -> int:
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.request("GET", "/")
        count = json.load(connection.getresponse())["in_flight"]
        connection.close()
        return int(count)

    def close(self) -> None:
        self._process.communicate()


def _whole(value: object) -> bytes:
    body = json.dumps(value).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


def _chunk(data: str) -> bytes:
    return f"{len(data) + 8:x}\r\ndata: {data}\n\n\r\n".encode()


def _delta(delta: dict[str, str], finish_reason: str | None = None, **more: object) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return json.dumps({**_BASE, "object": "chat.completion.chunk", "choices": [choice], **more})


_BEFORE_TEXT, _AFTER_TEXT = _delta({"content": "TEXT"}).split('"TEXT"')
_STREAM_START = _STREAM_HEAD + _chunk(_delta({"role": "assistant", "content": ""}))
_STREAM_END = _chunk(_delta({}, "stop", usage=_USAGE)) + _chunk("[DONE]") + b"0\r\n\r\n"


def _response(body: bytes, text: str) -> list[bytes]:
    if not _STREAMED.search(body):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return [_whole({**_BASE, "object": "chat.completion", "choices": [choice], "usage": _USAGE})]
    deltas = (_BEFORE_TEXT + json.dumps(text[start : start + 4]) + _AFTER_TEXT for start in range(0, len(text), 4))
    return [_STREAM_START, *map(_chunk, deltas), _STREAM_END]


def _reply(body: bytes, characters: int, chance: random.Random) -> str:
    left = _LEFT.search(body)
    if not left:
        return prose(chance, characters)
    if b'"response_format"' in body:
        return json.dumps({"verdict": "again" if int(left[1]) else "done"})
    return f"left={int(left[1]) - 1} {prose(chance, characters)}"[:characters]


class _Connection(asyncio.Protocol):
    def __init__(self, answering: set[asyncio.Task[None]], chance: random.Random) -> None:
        self._answering, self._chance = answering, chance
        self._buffer = bytearray()
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self._task:
            self._task.cancel()

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if (head_end := self._buffer.find(b"\r\n\r\n")) < 0:
            return
        head = bytes(self._buffer[:head_end])
        end = head_end + 4 + (int(length[1]) if (length := _LENGTH.search(head)) else 0)
        if len(self._buffer) < end:
            return
        body = bytes(self._buffer[head_end + 4 : end])
        del self._buffer[:end]
        if head.startswith(b"GET"):
            self._transport.write(_whole({"data": [{"id": "mock"}], "in_flight": len(self._answering)}))
            return
        self._task = asyncio.create_task(self._answer(body, *map(int, head.split()[1].split(b"/")[1:4])))
        self._answering.add(self._task)
        self._task.add_done_callback(self._answering.discard)

    async def _answer(self, body: bytes, latency_ms: int, characters: int, rate: int) -> None:
        if latency_ms:
            await asyncio.sleep(latency_ms / 1000)
        pieces = _response(body, _reply(body, characters, self._chance))
        if not rate:
            self._transport.write(b"".join(pieces))
            return
        now = asyncio.get_running_loop().time
        began = now()
        for place, piece in enumerate(pieces):
            await asyncio.sleep(began + place / rate - now())
            self._transport.write(piece)


async def _serve() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    answering: set[asyncio.Task[None]] = set()
    chance = random.Random(1)
    prose(chance, 1)  # The vocabulary is made before any request waits for it.
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(answering, chance), "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve())

"""A loopback model that times what it sends: the prompt "bench N" streams answer N, on either of OpenAI's APIs."""

import json
import random
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

MARKER = re.compile(r"zq\d{3}n\d{3}")
_DONE = b"data: [DONE]\n\n"
_WORDS = """the a of to and in is that for with when each cache request worker queue buffer index retry value
stream layout handler returns keeps avoids because before after should memory latency **important** *usually*
`parse()` `config.toml` thread result window"""


def marker(group: int, place: int) -> str:
    """A word that the terminal watches for. Both numbers are under 1,000."""
    return f"zq{group:03}n{place:03}"


def markdown(number: int, characters: int) -> str:
    """That much seeded Markdown, or a little more, with markers throughout and at its end."""
    chance, places = random.Random(number if characters < 5000 else 0), count()

    def mark() -> str:
        return marker(number, next(places))

    def words(how_many: int) -> str:
        return " ".join(chance.choices(_WORDS.split(), k=how_many))

    def blocks() -> Iterator[str]:
        while True:
            yield f"## Step {chance.randrange(99)}: {words(3)}"
            yield " ".join(f"The {words(12)} {mark()} {words(6)}." for _ in range(3))
            yield "\n".join(f"- Use {words(7)} {mark() if item % 2 else 'too'}" for item in range(4))
            body = "".join(f"  total += scale(items[{item}], {chance.random():.3f});\n" for item in range(6))
            # JavaScript, because some clients download the grammars of other languages.
            yield f"```javascript\nfunction step(items, total) {{ // {mark()}\n{body}  return total;\n}}\n```"
            yield f"So {words(20)} {mark()} {words(10)}."
            rows = "".join(f"\n| {words(2)} | {chance.randrange(999)} | {words(3)} |" for _ in range(3))
            yield f"| Name | Cost | Note |\n|---|---|---|{rows}\n| sum | 0 | {mark()} |"

    text, source = "", blocks()
    while len(text) < characters:
        text += next(source) + "\n\n"
    return f"{text}Done {mark()}."


class Answer:
    """`rate` is in deltas a second, with 0 for unthrottled, and `step` is the characters in one."""

    def __init__(self, number: int, text: str, rate: float = 0, step: int = 4) -> None:
        self.prompt, self.text, self._rate, self._step = f"bench {number}", text, rate, step
        self.last: str = MARKER.findall(text)[-1]
        self.sent: dict[str, float] = {}
        """When each marker's last character was due, so that a client's back-pressure counts as its delay."""
        self.began = 0.0

    def deltas(self) -> Iterator[str]:
        endings = {(found.end() - 1) // self._step: found[0] for found in MARKER.finditer(self.text)}
        self.began = time.monotonic()
        for place, start in enumerate(range(0, len(self.text), self._step)):
            due = self.began + place / self._rate if self._rate else time.monotonic()
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            if place in endings:
                self.sent[endings[place]] = due
            yield self.text[start : start + self._step]


class ReadyAnswer(Answer):
    """A chat completion that is encoded beforehand. For megabytes, this server would be slower than its client."""

    def __init__(self, number: int, text: str, step: int) -> None:
        super().__init__(number, text, step=step)
        self._stream = b"".join(map(_encoded, _chat_events(self.deltas()))) + _DONE
        self.sent = {}

    def send(self, write: Callable[[bytes], object]) -> None:
        self.began = time.monotonic()
        write(self._stream)
        self.sent[self.last] = self.began


def _encoded(event: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(event)}\n\n".encode()


def _chat_events(deltas: Iterator[str]) -> Iterator[dict[str, Any]]:
    base = {"id": f"c{time.time_ns()}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    yield base | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}
    for delta in deltas:
        yield base | {"choices": [{"index": 0, "delta": {"content": delta}, "finish_reason": None}]}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    yield base | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}


def _response_events(deltas: Iterator[str]) -> Iterator[dict[str, Any]]:
    unique, parts = time.time_ns(), []
    item = {"type": "message", "id": f"msg_{unique}", "role": "assistant"}
    yield {"type": "response.created", "response": {"id": f"resp_{unique}"}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}}
    for delta in deltas:
        parts.append(delta)
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": delta}
    content = [{"type": "output_text", "text": "".join(parts)}]
    yield {"type": "response.output_item.done", "output_index": 0, "item": item | {"content": content}}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    yield {"type": "response.completed", "response": {"id": f"resp_{unique}", "usage": usage}}


class _Handler(BaseHTTPRequestHandler):
    server: "AnswerModel"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_CONNECT(self) -> None:
        print(f"Refused a stray request for {self.path}", file=sys.stderr)

    def do_GET(self) -> None:
        self._begin("application/json")
        self.wfile.write(b'{"object": "list", "data": [{"id": "mock", "object": "model"}], "models": []}')

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        body, prompts = json.loads(text), re.findall(r"bench \d+", text)
        if not body.get("stream"):
            self._begin("application/json")
            choice = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
            self.wfile.write(json.dumps({"id": "c", "model": "mock", "choices": [choice]}).encode())
            return
        names_the_chat = not body.get("tools") and "title" in text.lower()
        answer = self.server.answers.get(prompts[-1]) if prompts and not names_the_chat else None
        responses = self.path.endswith("/responses")
        self._begin("text/event-stream")
        with suppress(ConnectionError):
            if isinstance(answer, ReadyAnswer):
                answer.send(self.wfile.write)
                return
            deltas = answer.deltas() if answer else iter(["ok"])
            for event in (_response_events if responses else _chat_events)(deltas):
                self.wfile.write(_encoded(event))
            if not responses:
                self.wfile.write(_DONE)

    def _begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()


class AnswerModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.answers: dict[str, Answer] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, answer: Answer) -> Answer:
        self.answers[answer.prompt] = answer
        return answer

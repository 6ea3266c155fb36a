"""A model server on loopback.

    with ModelServer(lambda body: ["Hello ", "there", Call("files_read", {"path": "a"})]) as server:
        server.configure(home)

`respond(body)` returns one piece, a list of them, or yields them; it runs in the request's thread and may block.
A piece is text, `Reasoning`, `Call`, `Finish`, a dict (sent as one event), bytes (sent as they are, and the server then
adds no ending of its own), or, as the first piece, `HttpError` or `Whole`.

`api` is one of `APIS`. The pieces are the same for each, and `messages_of(body)` and `tool_names(body)`, from
`model_apis`, read a request of any.
"""

import itertools
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_apis import AnthropicStream, ResponsesStream, messages_of

APIS = ("openai-chat", "openai-responses", "anthropic")


@dataclass
class Reasoning:
    text: str
    signature: str = ""
    """Where the API signs reasoning; by default one that only this server accepts."""


@dataclass
class Call:
    """As on the wire: `files.read` is `files_read`, and an input that is no object is under `input`."""

    name: str
    arguments: object = field(default_factory=dict)
    """A string is sent as it is, and anything else as JSON."""
    id: str = ""


@dataclass
class Finish:
    reason: str


@dataclass
class HttpError:
    status: int
    message: str = "Something went wrong"
    headers: dict = field(default_factory=dict)


@dataclass
class Whole:
    """A response that is not streamed: JSON, or bytes."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def history_fault(messages):
    """What a real provider would refuse this history for."""
    waiting = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "A message with role 'tool' must answer a preceding tool call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "An assistant message with 'tool_calls' must be followed by tool messages"
        else:
            waiting = [call["id"] for call in message.get("tool_calls", [])]
    return None


class _ChatStream:
    UNANSWERED = ""

    def __init__(self, server, send):
        self.server, self.send, self.calls = server, send, itertools.count()

    @staticmethod
    def fault(body, signatures):
        return None

    def chunk(self, **fields):
        self.send({"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "mock", **fields})

    def delta(self, **delta):
        self.chunk(choices=[{"index": 0, "delta": {"role": "assistant", **delta}}])

    def text(self, text):
        self.delta(content=text)

    def reasoning(self, text, signature):
        self.delta(reasoning_content=text)

    def call(self, call_id, name, arguments):
        function = {"name": name, "arguments": arguments}
        self.delta(tool_calls=[{"index": next(self.calls), "id": call_id, "type": "function", "function": function}])

    def end(self, reason):
        self.chunk(choices=[{"index": 0, "delta": {}, "finish_reason": reason}])
        self.chunk(choices=[], usage=self.server.usage)
        self.send("[DONE]")


STREAMS = dict(zip(APIS, (_ChatStream, ResponsesStream, AnthropicStream), strict=True))
_PATHS = dict(zip(APIS, ("/chat/completions", "/responses", "/messages"), strict=True))


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.visits.append(self.path)
        pages = self.server.pages
        page = pages.get(self.path, pages.get(self.path.partition("?")[0], HttpError(404, "Not found")))
        self.send_whole(page if isinstance(page, HttpError | Whole) else Whole(page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.pages:
            return self.do_GET()
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.requests.append(body)
        self.server.paths.append(self.path)
        if not self.path.partition("?")[0].endswith((_PATHS[self.server.api], "/systemone")):
            return self.send_whole(HttpError(404, f"This server speaks {self.server.api}"))
        stream = STREAMS[self.server.api]
        if fault := history_fault(messages_of(body)):
            return self.send_whole(HttpError(400, stream.UNANSWERED or fault))
        if fault := stream.fault(body, self.server.signatures):
            return self.send_whole(HttpError(400, fault))
        answer = self.server.respond(body)
        single = isinstance(answer, str | bytes | dict) or not hasattr(answer, "__iter__")
        pieces = iter([answer] if single else answer)
        first = next(pieces, "")
        if isinstance(first, HttpError | Whole):
            return self.send_whole(first)
        try:
            return self.send_stream(itertools.chain([first], pieces))
        except ConnectionError:
            return self.server.disconnected.set()

    def send_whole(self, whole):
        if isinstance(whole, HttpError):
            whole = Whole({"error": {"message": whole.message}}, whole.status, whole.headers)
        content = whole.body if isinstance(whole.body, bytes) else json.dumps(whole.body).encode()
        with suppress(ConnectionError):
            self.send_response(whole.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(content), **whole.headers}
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def send_stream(self, pieces):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        stream = STREAMS[self.server.api](self.server, self.send_event)
        reason, raw = "stop", False
        for piece in pieces:
            match piece:
                case str():
                    stream.text(piece)
                case Reasoning(text, signature):
                    stream.reasoning(text, signature)
                case Call(name, arguments, call_id):
                    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
                    stream.call(call_id or f"call_{next(self.server.call_numbers)}", name, text)
                    reason = "tool_calls"
                case Finish():
                    reason = piece.reason
                case dict():
                    self.send_event(piece)
                case bytes():
                    raw = True
                    self.wfile.write(piece)
        if not raw:
            stream.end(reason)

    def send_event(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def __init__(self, respond=lambda body: "ok", api="openai-chat"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.api = api
        self.signatures = set()
        """Those of the reasoning that it has written. It refuses any other."""
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        """The decoded body of each model request; `headers` has their headers, and `paths` their paths."""
        self.headers = []
        self.paths = []
        self.pages = {"/v1/models": {"data": [{"id": "mock"}]}}
        """What other paths answer; `visits` lists those asked for."""
        self.visits = []
        self.usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        self.disconnected = threading.Event()
        """Set when a write finds that the client has gone."""
        self.call_numbers = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    def configure(self, home, *, provider="", model="", rest=""):
        """Make `test/mock`, which can do all that its API can, the default. The arguments are more lines of TOML."""
        home.settings.mkdir(parents=True, exist_ok=True)
        if self.api != "openai-chat":
            provider = f'api = "{self.api}"\n{provider}'
        choices = ["auto", "none"] if self.api == "anthropic" else ["auto", "none", "required", "allowed_tools"]
        home.config_file.write_text(
            f'[models]\ndefault = "test/mock"\n\n'
            f'[providers.test]\nbase_url = "{self.url}"\n{provider}\n\n'
            "[providers.test.models.mock]\n"
            'input_modalities = ["text", "image"]\n'
            'supported_parameters = ["effort", "temperature", "max_output_tokens"]\n'
            f"tool_choice = {json.dumps(choices)}\n"
            f"{model}\n\n{rest}\n"
        )

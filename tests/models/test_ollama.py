import json

import httpx
import pytest

from berry_tui.base.failure import Failure
from berry_tui.models.connection import Media, ModelFailure
from berry_tui.protocol.values import Usage
from tests.models.histories import PNG, READ, answered, user
from tests.support.model_server import HttpError, ModelServer


class Ollama(ModelServer):
    """Drops the oldest messages that do not fit, unless its own API is told not to. A word is a token."""

    def __init__(self):
        super().__init__()
        self.lines = [{"message": {"content": "ok"}}]
        self.pages = {
            "/v1/models": {"data": [{"id": "me/qwen3:8b", "owned_by": "me"}]},
            "/api/version": {"version": "0.40.4"},
            "/api/ps": {"models": []},
            "/api/show": {"capabilities": ["tools", "thinking", "vision"], "model_info": {"q.context_length": 40960}},
        }

        class Handler(self.RequestHandlerClass):
            def do_POST(handler):
                if handler.path in self.pages:
                    return super().do_POST()
                body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
                status, lines = self.chat(body, body if handler.path == "/api/chat" else {})
                handler.send_response(status)
                handler.end_headers()
                return handler.wfile.write(b"".join(json.dumps(line).encode() + b"\n" for line in lines))

        self.RequestHandlerClass = Handler

    def chat(self, body, native):
        self.requests.append(body)
        self.read = list(body["messages"])
        while (size := sum(len(one["content"].split()) for one in self.read)) > native.get("options", {}).get(
            "num_ctx", 4096
        ):
            if native.get("truncate") is False and native.get("shift") is False:
                return 400, [{"error": "the input length exceeds the context length"}]
            del self.read[next(at for at, one in enumerate(self.read) if one["role"] != "system")]
        end = {"message": {}, "done": True, "done_reason": "stop", "prompt_eval_count": size, "eval_count": 2}
        return 200, [*self.lines, end]


@pytest.fixture
def server():
    with Ollama() as server:
        yield server


@pytest.fixture
def ollama(server, catalog):
    return lambda table="": catalog(f"[providers.box]\nbase_url = '{server.url}'\n{table}").current()


async def test_nothing_is_dropped_in_silence(server, ollama, ask):
    texts = ["Remember this.", "word " * 4095]
    messages = [{"role": "user", "content": text} for text in texts]
    httpx.post(f"{server.url}/chat/completions", json={"messages": messages}, trust_env=False)
    assert server.read == messages[1:]

    model = await ollama()
    assert (await ask(model, messages=[user(text) for text in texts])).usage == Usage(4097, 2)
    assert server.read == messages
    with pytest.raises(ModelFailure) as caught:
        await ask(model, messages=[user("Remember this."), user("word " * model.info.context)])
    assert caught.value.code == "context_overflow"


@pytest.mark.parametrize(
    ("shown", "loaded", "table", "context"),
    [
        ({}, None, "", 32_768),
        ({}, 4096, "", 32_768),
        ({}, 40_000, "", 40_000),
        ({"model_info": {"q.context_length": 8192}}, None, "", 8192),
        ({"parameters": "num_ctx  9000"}, None, "", 9000),
        ({}, None, "models.'me/qwen3:8b'.context = 5000", 5000),
    ],
)
async def test_the_context_that_is_shown_is_the_one_that_is_asked_for(
    server, ollama, ask, shown, loaded, table, context
):
    server.pages["/api/show"] |= shown
    server.pages["/api/ps"] = {"models": [{"name": "me/qwen3:8b", "context_length": loaded}]}
    await ask(model := await ollama(table))
    assert model.info.context == server.requests[0]["options"]["num_ctx"] == context


async def test_a_version_that_would_truncate_anyway_is_refused(server, ollama):
    server.pages["/api/version"] = {"version": "0.11.10"}
    for _ in range(2):
        with pytest.raises(Failure, match=r"Upgrade it to 0\.12\.6"):
            await ollama("models.'me/qwen3:8b' = {}")


async def test_it_is_recognised_even_if_it_first_fails_to_say_its_version(server, ollama, ask):
    version, server.pages["/api/version"] = server.pages["/api/version"], HttpError(503)
    await ollama("models.'me/qwen3:8b' = {}")
    server.pages["/api/version"] = version
    await ask(await ollama("models.'me/qwen3:8b' = {}"))
    assert server.requests[0]["truncate"] is False


async def test_a_model_is_known_once_it_is_pulled(server, ollama):
    shown, server.pages["/api/show"] = server.pages["/api/show"], HttpError(404, "model not found")
    assert (await ollama()).info.thinking == "never"
    server.pages["/api/show"] = shown
    assert (await ollama()).info.thinking == "switchable"


async def test_thinking_calls_and_images_make_the_round_trip(server, ollama, ask):
    call = {"function": {"name": "files_read", "arguments": {"path": "a"}}}
    server.lines = [{"message": {"thinking": "Hm\u2028"}}, {"message": {"tool_calls": [call]}}]
    model = await ollama()
    reply = await ask(model, tools=[READ])
    messages = [user("See", Media("image/png", PNG)), *answered(reply, model.info.name)]
    await ask(model, tools=[READ], allowed=[], messages=messages, thinking=False, schema={"type": "integer"})
    body = server.requests[1]
    shown, said, result = body["messages"][1:]
    assert (shown["images"], said["thinking"], result["tool_name"]) == ([PNG], "Hm\u2028", "files_read")
    assert said["tool_calls"][0]["function"] == call["function"]
    assert ("tools" in body, body["think"], body["format"]["type"]) == (False, False, "object")


async def test_an_error_line_fails_the_request(server, ollama, ask):
    server.lines.append({"error": "the runner has stopped"})
    with pytest.raises(ModelFailure, match="the runner has stopped"):
        await ask(await ollama())

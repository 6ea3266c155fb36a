import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest

from berry_tui.base.config import Config
from berry_tui.base.failure import Failure
from berry_tui.models.connection import ModelFailure, ToolSpec
from berry_tui.models.engine import engine as engine_module
from berry_tui.models.engine.weights import STANDARD, TINY
from berry_tui.models.pool import Models

WEIGHTS = b"not a model" * 1000


class HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.send_response(self.server.status if self.path.endswith(".gguf") else 404)
        for name, value in {"X-Repo-Commit": "a" * 40, "ETag": '"1"', "Content-Length": len(WEIGHTS)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        if self.path.endswith(".gguf"):
            self.server.downloads += 1
            self.server.asked.set()
            self.server.may_send.wait(60)
        with suppress(ConnectionError):
            self.wfile.write(WEIGHTS)


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as hub:
        hub.status, hub.downloads, hub.asked, hub.may_send = 200, 0, threading.Event(), threading.Event()
        hub.environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hub")}
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.may_send.set()
        hub.shutdown()


def engines_of(parent):
    return [
        child
        for child in psutil.Process(parent).children()
        if child.status() != "zombie" and child.cmdline()[-1:] == ["serve"]
    ]


async def until_ended(process):
    with suppress(psutil.NoSuchProcess):
        async with asyncio.timeout(20):
            while process.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.02)


async def test_two_processes_share_one_download(hub, home, catalog):
    labels, other = [], Models(home)

    def progress(label, done, total):
        labels.append(label)
        if label.startswith("Waiting"):
            hub.may_send.set()

    await asyncio.gather(
        catalog(environment=hub.environment, model="local/standard", progress=progress).current(),
        other.catalog(Config(), hub.environment, model="local/standard", progress=progress).current(),
    )
    await other.close()
    assert (hub.downloads, STANDARD.path(home).read_bytes()) == (1, WEIGHTS)
    assert (labels[0], labels[-1]) == ("Downloading local/standard", "")
    assert (await catalog().offers())[0].download_bytes == 0


async def test_a_cancelled_download_leaves_nothing(hub, home, catalog):
    download = asyncio.create_task(catalog(environment=hub.environment, model="local/standard").current())
    assert await asyncio.to_thread(hub.asked.wait, 60)
    download.cancel()
    await asyncio.wait([download])
    assert [path.suffix for path in home.folder("models").iterdir()] == [".lock"]


async def test_a_failed_download_says_why_and_names_the_other_model(hub, catalog):
    hub.status = 403
    with pytest.raises(Failure, match=r"local/standard .* answered 403 Forbidden.* local/tiny \(0\.7 GB\)"):
        await catalog(environment=hub.environment).choose("local/standard")
    with pytest.raises(Failure, match="No model is set up"):
        await catalog().current()


async def test_a_missing_libgomp_is_reported_before_any_download(hub, catalog, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(Failure, match="apt install libgomp1"):
        await catalog(environment=hub.environment).choose("local/standard")
    assert hub.downloads == 0


async def test_a_file_that_is_no_model_is_refused(catalog, workspace):
    (workspace / "my.gguf").write_bytes(WEIGHTS)
    with pytest.raises(Failure, match="whole GGUF file"):
        await catalog(environment={"PWD": str(workspace)}).choose("local/my.gguf")
    assert engines_of(os.getpid()) == []


STAND_IN = """
import types
class CommonParams:
    model = types.SimpleNamespace()
class Server:
    def __init__(self, parameters):
        self.listening_address = {url!r}
"""


@pytest.fixture
async def stand_in(server, catalog, tmp_path, monkeypatch):
    """A real child process, whose llama.cpp is the mock server."""
    (tmp_path / "xllamacpp.py").write_text(STAND_IN.format(url=server.url.removesuffix("/v1")))
    (tmp_path / "my.gguf").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return await catalog(model=f"local/{tmp_path}/my.gguf").current()


async def test_requests_wait_their_turn_in_berry_where_that_is_not_silence(server, stand_in, ask):
    answered = []
    server.respond = lambda body: str(len(answered))
    await asyncio.gather(*(ask(stand_in, on_delta=lambda text, _: answered.append(text)) for _ in range(8)))
    assert answered == list("01234567")


async def test_an_engine_that_dies_while_it_starts_may_start_another_time(stand_in, ask, tmp_path):
    working = (tmp_path / "xllamacpp.py").read_text()
    (tmp_path / "xllamacpp.py").write_text("import os; os._exit(9)")
    await stand_in.stop()
    with pytest.raises(ModelFailure, match="lack of memory") as caught:
        await ask(stand_in)
    assert caught.value.code == "unavailable"
    (tmp_path / "xllamacpp.py").write_text(working)
    assert (await ask(stand_in)).text == "ok"


async def test_sessions_share_an_engine_only_if_they_would_run_it_alike(stand_in, catalog):
    name = stand_in.info.name
    assert await catalog(environment={"STAGE": "test"}, model=name).current() is stand_in
    assert await catalog(environment={"CUDA_VISIBLE_DEVICES": "1"}, model=name).current() is not stand_in
    assert not stand_in.info.billed


async def test_an_unused_model_leaves_memory_and_comes_back(stand_in, ask, monkeypatch):
    [first] = engines_of(os.getpid())
    monkeypatch.setattr(engine_module, "IDLE_SECONDS", 0)
    assert (await ask(stand_in)).text == "ok"
    await until_ended(first)
    assert (await ask(stand_in)).text == "ok"


HOLDER = """
import asyncio, os, sys
from berry_tui.base.config import Config
from berry_tui.base.home import Home
from berry_tui.models.pool import Models

async def main():
    connection = await Models(Home.find()).catalog(Config(), os.environ, model=sys.argv[1]).current()
    print(connection.info.context, connection.info.tools, flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.mark.timeout(900)
async def test_the_real_tiny_model(tiny_in_the_hub_cache, home, catalog, ask):
    chosen = catalog(environment=os.environ)
    await chosen.choose("local/tiny")
    tiny, pieces = await chosen.current(), []
    reply = await ask(tiny, "Name a colour.", lambda text, _: pieces.append(text), temperature=0, max_output_tokens=12)
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text
    assert reply.usage.output_tokens > 1

    tool = ToolSpec("notes.prepare", "Prepare a note when the user asks for one.", {"type": "string"})
    [call] = (await ask(tiny, "Please draft a note to Sam about Friday", tools=[tool], temperature=0)).calls
    assert (call.name, type(call.input), call.fault) == ("notes.prepare", str, "")

    [engine] = engines_of(os.getpid())
    [listening] = [link.laddr for link in engine.net_connections() if link.status == "LISTEN"]
    assert listening.ip == "127.0.0.1"
    keyless = httpx.post(f"http://127.0.0.1:{listening.port}/v1/chat/completions", json={}, trust_env=False)
    assert keyless.status_code == 401

    running = [engine]
    with pytest.raises(ModelFailure, match="local/tiny stopped") as caught:
        await ask(tiny, "Tell a long story.", lambda *_: running.pop().kill() if running else None, temperature=0)
    assert caught.value.retryable
    assert json.loads((await ask(tiny, "I love it", schema={"enum": ["good", "bad"]}, temperature=0)).text) in (
        "good",
        "bad",
    )

    with subprocess.Popen([sys.executable, "-c", HOLDER, f"local/{TINY.path(home)}"], stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"8192 no\n"
            [orphan] = engines_of(holder.pid)
        finally:
            holder.kill()
    await until_ended(orphan)

"""Tries Berry against real model servers. It is not part of the default run.

    nice -n 19 python -m tests.live.providers [--cache FOLDER] [--berry COMMAND] [TRIAL ...]

It needs Linux, micromamba and about 12 GB in the cache. It installs what the trials need, and then runs each in a
network namespace that has only loopback. A trial with a real model takes some minutes on two cores.
"""

import argparse
import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from berry_tui.base.config import load_config
from berry_tui.base.home import Home
from berry_tui.models.apis.chat_request import function_tool
from berry_tui.models.apis.tool_schemas import portable
from berry_tui.models.connection import Message, ModelFailure, Request, Text, ToolSpec
from berry_tui.models.pool import Models
from tests.live import smollm3
from tests.support.model_server import Call, ModelServer, Reasoning
from tests.support.odd_schemas import ODD_SCHEMAS

LITELLM = "1.108.22"
MODEL = "SmolLM3-3B-Q4_0.gguf"
TASK = (
    'Call files_read with {"path": "notes.txt"}, within <tool_call></tool_call> tags. '
    "Once you have its result, tell me the code word."
)
"""It leaves a weak model little to judge: the trial is of the server."""
READER = "---\nname: reader\nmodel: {}\ntools: [files.read]\n---\nYou help with files.\n"
WORD = "marmalade"
CONTEXT = 8192
SIGNATURE = "c2lnbmVk+/" * 30


class Trial:
    """One trial's scratch home and workspace."""

    def __init__(self, options, scratch):
        self.cache, self.scratch, self._berry = options.cache, scratch, options.berry
        self.home = Home.at(scratch / "home")
        self.home.agents.mkdir(parents=True)
        (self.home.agents / "reader.md").write_text(READER)
        (scratch / "work").mkdir()
        (scratch / "work" / "notes.txt").write_text(f"The code word is {WORD}.\n")
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "BERRY_HOME": str(scratch / "home")}

    @contextmanager
    def serving(self, command, page, **variables):
        """Runs a server until `page` answers, and ends it afterwards."""
        with (self.scratch / "server.log").open("w") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.scratch, "start_new_session": True}
            server = subprocess.Popen(command, env=self.environment | variables, **options)
        try:
            while not _answers(page):
                assert server.poll() is None, "The server ended."
                time.sleep(0.5)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()

    def run_agent(self, model, agent="assistant"):
        """The agent must call a tool, and answer from its result."""
        trace = self.scratch / f"{time.time_ns()}.jsonl"
        command = [self._berry, "run", agent, TASK, "--model", model, "--trace", trace, "--max-calls", "4"]
        done = subprocess.run(command, cwd=self.scratch / "work", env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        events = [json.loads(line) for line in trace.read_text().splitlines()]
        assert any(event["event"] == "end" and event["name"] == "files.read" for event in events), done.stdout
        assert WORD in done.stdout.lower(), done.stdout
        first = next(event["usage"] for event in events if event["event"] == "reply")
        print(f"  {model}: a first request of {first['input_tokens']:,} tokens, then {done.stdout.strip()[:80]!r}")

    def ask(self, model, text="Say hello.", **fields):
        async def ask():
            async with Models(self.home) as models:
                connection = await models.catalog(load_config(self.home), self.environment, model=model).current()
                messages = [Message("user", (Text(text),))]
                request = Request(routine="live", input=text, instructions="", messages=messages, **fields)
                return await connection.complete(request, lambda text, reasoning: None)

        return asyncio.run(ask())

    def offer_odd_schemas(self, model):
        self.ask(model, tools=[ToolSpec(name, "", schema) for name, schema in ODD_SCHEMAS.items()], max_output_tokens=4)

    def try_real_model(self, model):
        self.run_agent(model, "reader")
        self.run_agent(model)
        self.offer_odd_schemas(model)
        for schema in ({"enum": ["good", "bad"]}, ODD_SCHEMAS["bounds"], ODD_SCHEMAS["dollars"]):
            self.ask(model, schema=schema, max_output_tokens=4)
        try:
            self.ask(model, "word " * 20_000)
        except ModelFailure as failure:
            assert failure.code == "context_overflow", failure.message
        else:
            raise AssertionError("A prompt that cannot fit was answered.")


def _answers(page):
    with suppress(httpx.TransportError):
        return httpx.get(page, trust_env=False).is_success
    return False


def llama_cpp(trial, folder):
    options = f"--port 8080 --ctx-size {CONTEXT} --parallel 1 --temp 0 --jinja".split()
    command = [folder / "bin/llama-server", "--model", trial.cache / MODEL, *options]
    with trial.serving(command, "http://127.0.0.1:8080/health"):
        trial.try_real_model(f"llamacpp/{MODEL}")


def embedded(trial, folder):
    """Berry's own engine, which is a newer llama.cpp than conda-forge may have."""
    trial.try_real_model(f"local/{trial.cache / MODEL}")


def ollama(trial, folder):
    (trial.scratch / "Modelfile").write_text(
        f'FROM {trial.cache / MODEL}\nTEMPLATE """{smollm3.OLLAMA_TEMPLATE}"""\n'
        f"PARAMETER temperature 0\nPARAMETER num_ctx {CONTEXT}\n"
    )
    program = folder / "bin/ollama"
    with trial.serving([program, "serve"], "http://127.0.0.1:11434/api/version"):
        options = {"cwd": trial.scratch, "env": trial.environment, "check": True, "capture_output": True}
        subprocess.run([program, "create", "smollm3"], **options)
        trial.try_real_model("ollama/smollm3")
        shown = _shown_by_ollama(portable(ODD_SCHEMAS["untyped"])[0])
        assert all(words in shown for words in ('"enum":["red","green"]', '"enum":["one"]', '"anyOf":[')), shown


def _shown_by_ollama(parameters):
    """The prompt that Ollama makes of a tool, which has only those parts of a schema that it knows."""
    tools, messages = [function_tool("odd", "", parameters)], [{"role": "user", "content": "Hello"}]
    body = {"model": "smollm3", "messages": messages, "tools": tools, "stream": False, "_debug_render_only": True}
    answer = httpx.post("http://127.0.0.1:11434/api/chat", json=body, trust_env=False, timeout=None)
    return answer.json()["_debug_info"]["rendered_template"]


def _claude(body):
    if WORD in json.dumps(body["messages"]) or "files_read" not in json.dumps(body["tools"]):
        return f"It is {WORD}."
    return [Reasoning("I should "), Reasoning("read it.", SIGNATURE), Call("files_read", {"path": "notes.txt"})]


class _Gemini(ModelServer):
    """Gemini's own API, which signs each call."""

    def __init__(self):
        super().__init__()

        class Handler(self.RequestHandlerClass):
            def do_POST(handler):
                body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
                self.requests.append(body)
                call = {"name": "files_read", "args": {"path": "notes.txt"}}
                answered = WORD in json.dumps(body["contents"])
                part = {"text": f"It is {WORD}."} if answered else {"functionCall": call, "thoughtSignature": SIGNATURE}
                handler.send_response(200)
                handler.send_header("Content-Type", "text/event-stream")
                handler.end_headers()
                usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
                candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
                handler.send_event({"candidates": [candidate], "usageMetadata": usage})

        self.RequestHandlerClass = Handler


def litellm(trial, folder):
    """The models have names that do not tell what they are, as a gateway's often do."""
    with ModelServer(_claude, api="anthropic") as claude, _Gemini() as gemini:
        upstream = {
            "smart": ("anthropic/claude-sonnet-5-6", claude.url.removesuffix("/v1")),
            "quick": ("gemini/gemini-3.8-flash", gemini.url),
        }
        models = [
            {"model_name": name, "litellm_params": {"model": model, "api_base": url, "api_key": "upstream"}}
            for name, (model, url) in upstream.items()
        ]
        (trial.scratch / "litellm.yaml").write_text(json.dumps({"model_list": models}))
        key = trial.environment["GATEWAY_KEY"] = f"sk-{os.urandom(16).hex()}"
        trial.home.config_file.write_text(
            '[providers.gateway]\nbase_url = "http://127.0.0.1:4000/v1"\napi_key_env = "GATEWAY_KEY"'
        )
        command = [folder / "bin/litellm", "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", "4000"]
        variables = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key}
        with trial.serving(command, "http://127.0.0.1:4000/health/liveliness", **variables):
            for name in upstream:
                trial.run_agent(f"gateway/{name}")
                trial.offer_odd_schemas(f"gateway/{name}")
    _check_claude(claude.requests)
    _check_gemini(gemini.requests)


def _check_claude(requests):
    second = requests[1]
    assert "cache_control" in second["system"][-1], "The instructions are not cached."
    assert "cache_control" in json.dumps(second["messages"][-1]), "The conversation is not cached."
    thought = second["messages"][1]["content"][0]
    assert thought == {"type": "thinking", "thinking": "I should read it.", "signature": SIGNATURE}, thought


def _check_gemini(requests):
    first, second, odd = requests
    assert second["contents"][1]["parts"][-1].get("thoughtSignature") == SIGNATURE, second["contents"][1]
    tools = {
        tool["name"]: tool["parameters"]["properties"]
        for request in (first, odd)
        for tool in request["tools"][0]["function_declarations"]
    }
    assert tools["web_search"]["safesearch"] == {"type": "string", "enum": ["off", "moderate", "strict"]}
    assert tools["untyped"]["colour"] == {"type": "string", "enum": ["red", "green"]}
    assert "[1,2]" in tools["untyped"]["level"]["description"]
    for anything in (tools["runtime_task_send"]["content"], tools["lists"]["bare"]["items"]):
        assert {"string", "number", "object"} <= {option["type"] for option in anything["anyOf"]}, anything
    assert len(tools["dollars"]) == 2


TRIALS = {
    "llama.cpp-8224": llama_cpp,
    "llama.cpp-9222": llama_cpp,
    "embedded": embedded,
    "ollama-0.24.0": ollama,
    "litellm": litellm,
}


def install(name, cache):
    folder = cache / name
    if name == "litellm":
        if not (folder / "bin/litellm").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "-q", f"litellm[proxy]=={LITELLM}"], check=True)
        return
    if not (cache / MODEL).exists():
        smollm3.make(cache / MODEL)
    if name != "embedded" and not (folder / "bin").exists():
        package = f"{name.replace('-', '=')}=cpu*"
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package], check=True)


def passes(name, options):
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            TRIALS[name](Trial(options, Path(scratch)), options.cache / name)
        except Exception:  # noqa: BLE001 - The logs are gone once it has left this block.
            traceback.print_exc()
            for log in Path(scratch).rglob("*.log"):
                print(f"The end of {log.name}:\n{log.read_text(errors='replace')[-1500:]}")
            return False
    print("  passed", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"by default all of: {', '.join(TRIALS)}")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "live-cache"))
    parser.add_argument("--berry", default=Path(sys.executable).with_name("berry"), help="the command to try")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names, options.cache = options.trials or list(TRIALS), options.cache.resolve()
    if unknown := set(names) - TRIALS.keys():
        parser.error(f"there is no trial {unknown.pop()}. Choose from {', '.join(TRIALS)}")
    if options.inside:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "This namespace has more than loopback."
        sys.exit(not passes(names[0], options))
    options.cache.mkdir(parents=True, exist_ok=True)
    for name in names:
        install(name, options.cache)
    command = ["unshare", "-rn", sys.executable, "-m", __spec__.name, "--inside"]
    command += ["--cache", options.cache, "--berry", options.berry]
    if failed := [name for name in names if subprocess.run([*command, name]).returncode]:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()

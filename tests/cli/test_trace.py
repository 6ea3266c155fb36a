import json
import subprocess
import sys
from pathlib import Path

from berry_tui.api import open_runtime
from tests.support import authors
from tests.support.authors import classifier, code, generator
from tests.support.model_server import Finish, ModelServer

berry = authors.berry


def run(berry, replies, *words):
    Path("replies.yaml").write_text(json.dumps(replies))
    return berry("run", "main", "--path", ".", "--replies", "replies.yaml", "--session", "s", *words)


def test_it_shows_choices_logs_and_errors(berry):
    classifier("main", ["go", "stop"], next={"select": "$.output", "cases": {"go": "fail", "stop": None}})
    code("fail", r"console.log('[bold]look\x1b[2J'); throw new Error('no luck')")
    run(berry, {"main": [{"output": "go"}]})
    out = berry("trace", "s").out
    assert all(text in out for text in ('◆ main  chose "go"', "log  [bold]look", "✗ fail", "no luck"))
    assert "\x1b" not in out


def test_json_is_what_the_trace_file_holds(berry):
    generator("main", tools=["files.list"])
    run(berry, {"main": [{"calls": [{"name": "files.list"}]}, {"text": "é"}]}, "--trace", "trace.jsonl")
    written = list(map(json.loads, Path("trace.jsonl").read_text().splitlines()))
    assert list(map(json.loads, berry("trace", "s", "--json").out.splitlines())) == written
    assert [line["event"] for line in written].count("model") == 2


def test_a_long_loop_is_folded_but_keeps_what_stands_out(berry):
    code("step", "if (input === 77) throw new Error('the odd one'); return input")
    code("main", "for (let i = 0; i < 200; i++) await tools.step(i).catch(() => 0)", tools=["step"])
    run(berry, {})
    out = berry("trace", "s").out
    assert "step ×195  last: → 199" in out
    assert "the odd one" in out
    assert len(out.splitlines()) < 15
    assert berry("trace", "s", "--all").out.count("■ step") == 199


def test_tokens_add_up(berry, home):
    generator("ask")
    code("main", "await tools.ask('a'); await tools.ask('b')", tools=["ask"])
    usage = {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 200}}
    with ModelServer(lambda body: ["hi", Finish("stop"), usage]) as server:
        server.configure(home)
        berry("run", "main", "--path", ".", "--session", "s")
    out = berry("trace", "s").out
    assert "1 run · 2,400 tokens" in out
    assert out.count("1,200 tok") == 4


async def test_it_reads_a_session_that_another_process_is_running(workspace):
    def look() -> str:
        return subprocess.check_output([sys.executable, "-m", "berry_tui", "trace", "s"], text=True)

    code("main", "return await tools.look({})", tools=["look"], folder=workspace)
    async with open_runtime(workspace, tools=[look]) as runtime:
        assert "look unfinished" in await runtime.run("main", session="s")


def test_an_unknown_session_is_a_usage_error(berry):
    assert berry("trace", "nope").code == 2

import json
import subprocess
import sys
from pathlib import Path

from berry_tui.api import open_runtime
from tests.support import authors
from tests.support.authors import classifier, code, generator
from tests.support.model_server import ModelServer

cli = authors.cli


def run(cli, replies, *words):
    Path("replies.yaml").write_text(json.dumps(replies))
    return cli("run", "main", "--path", ".", "--replies", "replies.yaml", "--session", "s", *words)


def test_it_shows_choices_logs_and_errors(cli):
    classifier("main", ["go", "stop"], next={"select": "$.output", "cases": {"go": "fail", "stop": None}})
    code("fail", r"console.log('[bold]look\x1b[2J'); throw new Error('no luck')")
    run(cli, {"main": [{"output": "go"}]})
    out = cli("trace", "s").out
    assert all(text in out for text in ('◆ main  chose "go"', "log  [bold]look", "✗ fail", "no luck"))
    assert "\x1b" not in out


def test_json_is_what_the_trace_file_holds(cli):
    generator("main", tools=["files.list"])
    run(cli, {"main": [{"calls": [{"name": "files.list"}]}, {"text": "é"}]}, "--trace", "trace.jsonl")
    written = list(map(json.loads, Path("trace.jsonl").read_text().splitlines()))
    assert list(map(json.loads, cli("trace", "s", "--json").out.splitlines())) == written
    assert [line["event"] for line in written].count("model") == 2


def test_a_long_loop_is_folded_but_keeps_what_stands_out(cli):
    code("step", "if (input === 77) throw new Error('the odd one'); return input")
    code("main", "for (let i = 0; i < 200; i++) await tools.step(i).catch(() => 0)", tools=["step"])
    run(cli, {})
    out = cli("trace", "s").out
    assert "step ×195  last: → 199" in out
    assert "the odd one" in out
    assert len(out.splitlines()) < 15
    assert cli("trace", "s", "--all").out.count("■ step") == 199


def test_tokens_add_up(cli, home):
    generator("ask")
    code("main", "await tools.ask('a'); await tools.ask('b')", tools=["ask"])
    with ModelServer(lambda body: "hi") as server:
        server.configure(home)
        cli("run", "main", "--path", ".", "--session", "s")
    out = cli("trace", "s").out
    assert "1 run · 30 tokens" in out
    assert out.count("15 tok") == 4


async def test_it_reads_a_session_that_another_process_is_running(workspace):
    def look() -> str:
        return subprocess.check_output([sys.executable, "-m", "berry_tui", "trace", "s"], text=True)

    code("main", "return await tools.look({})", tools=["look"], folder=workspace)
    async with open_runtime(workspace, tools=[look]) as runtime:
        assert "look unfinished" in await runtime.run("main", session="s")


def test_an_unknown_session_is_a_usage_error(cli):
    assert cli("trace", "nope").code == 2

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import authors
from tests.support.authors import code
from tests.support.terminal import ENTER, TAB, Terminal

cli = authors.cli

SET_UP = {
    "bash": (["--norc", "--noprofile"], 'eval "$(berry completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -u -D; eval "$(berry completion zsh)"'),
}


@pytest.fixture
def variables(cli, tmp_path, home):
    (home.settings / "plugins/reviewing").mkdir(parents=True)
    code("gardener", "return 1", folder=".berry/agents")
    assert cli("run", "gardener", "--session", "nightly-report").code == 0
    return {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}


LINES = {
    "berry doc": "berry doctor",
    "berry run gard": "berry run gardener",
    "berry run x --ev": "berry run x --events",
    "berry --mode read": "berry --mode read-only",
    "berry trace nigh": "berry trace nightly-report",
    "berry --resume nigh": "berry --resume nightly-report",
    "berry --host ssh://box sched": "berry --host ssh://box schedules",
    "berry --host=ssh://box run x --js": "berry --host=ssh://box run x --json",
    "berry plugin remove rev": "berry plugin remove reviewing",
    "berry build .be": "berry build .berry",
}


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes_commands_options_agents_and_sessions(shell, variables):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    options, set_up = SET_UP[shell]
    with Terminal(program=(shell, *options), env=variables) as window:
        window.send(f"stty echo; {set_up}; echo RE''ADY{ENTER}")
        window.wait_for("READY")
        for typed, whole in LINES.items():
            window.send(f"\x15{typed}{TAB}")
            window.wait_for(whole)


def test_fish_completes_them_too(variables):
    if not shutil.which("fish"):
        pytest.skip("fish is not installed")
    script = "berry completion fish | source\n" + "\n".join(f"complete -C '{typed}'" for typed in LINES)
    offered = subprocess.run(["fish", "-N", "-c", script], env=os.environ | variables, capture_output=True, text=True)
    words = [line.partition("\t")[0].rstrip("/ ") for line in offered.stdout.splitlines()]
    assert {whole.split()[-1] for whole in LINES.values()} <= set(words)


def events(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_events_are_the_trace_and_then_the_result(cli):
    body = (
        "const answer = await tools.runtime.user.request({prompt: 'Go?'}); if (input.fail) throw 'No'; return 'a\\nb'"
    )
    code("main", body, tools=["runtime.user.request"], folder=".berry/agents")
    first = cli("run", "main", "--events", "--session", "s")
    assert (first.code, [one["event"] for one in events(first)]) == (3, ["run", "enter", "call", "request", "result"])
    assert events(first)[-1] == {"event": "result", "session": "s", "status": "waiting", "value": None, "error": None}
    assert events(first)[:-1] == events(cli("trace", "s", "--json"))
    cli("answer", "s", "yes")
    *lines, result = events(cli("resume", "s", "--events"))
    assert ([one["event"] for one in lines], result["status"], result["value"]) == (["end", "end"], "done", "a\nb")
    code("main", "throw 'No'", folder=".berry/agents")
    failed = cli("run", "main", "--events")
    assert (failed.code, events(failed)[-1]["status"], events(failed)[-1]["error"]["code"]) == (
        1,
        "failed",
        "script_error",
    )

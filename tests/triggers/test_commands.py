"""Triggers and `berry send` through the real command, with a background host that is killed."""

import json
import re
import signal

from tests.support.harness import PORTS, js, run_command
from tests.support.hosts import stop_host
from tests.support.processes import eventually
from tests.support.triggers import SECRET, post


def said(session):
    lines = map(json.loads, run_command("trace", session, "--json").stdout.splitlines())
    return [line["content"] for line in lines if line["event"] == "emit"]


def test_triggers_outlast_the_command_that_made_them_and_a_kill(berry, home, workspace):
    def create(**input):
        options = "--path", berry.source, "--grant", "runtime.trigger.create", "--session", "s", "--json"
        done = run_command("run", "make", *options, "--input", json.dumps(input | {"entry": "handle"}), cwd=workspace)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    create(files="*.txt")
    hook = create(webhook="ci", secret="hook")
    assert run_command("schedules", "pause", hook["id"]).returncode == 0
    assert post(hook["url"], "one", Idempotency_Key="1") == 202
    stop_host(home, signal.SIGKILL)
    (workspace / "a.txt").write_text("while it was off")
    assert "no file is watched" in run_command("doctor").stdout
    listed = run_command("schedules").stdout
    assert all(text in listed for text in ("paused", "1 waiting", "on webhook ci", "on files *.txt", hook["url"]))
    assert run_command("schedules", "resume", hook["id"]).returncode == 0
    assert post(hook["url"], "one again", Idempotency_Key="1") == post(hook["url"], "two") == 202
    got = eventually(lambda: len(got := said("s")) >= 3 and got)
    assert [one["body"] for one in got if "body" in one] == ["one", "two"] and {"paths": ["a.txt"]} in got
    moved = workspace.rename(workspace.with_name("moved"))
    assert run_command("sessions", "move", "s", moved).returncode == 0
    (moved / "b.txt").write_text("in its new place")
    eventually(lambda: {"paths": ["b.txt"]} in said("s"))
    stop_host(home)
    assert run_command("host", "start").returncode == 0
    assert post(hook["url"], "as soon as the host has started") == 202
    stop_host(home)
    assert not [file for file in home.data.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


def test_send_takes_json_a_key_and_a_source(berry, home, workspace):
    berry.routines(desk=js("await context.emit(await context.receive())", port=PORTS))
    run_command("chat", "desk", "--path", berry.source, cwd=workspace, input="hello\n")
    [session] = [one["id"] for one in json.loads(run_command("sessions", "--json").stdout)]
    options = "--source", "ci", "--key", "run-1", "--json"
    assert run_command("send", session, *options, '{"ok": false}').returncode == 0
    stop_host(home, signal.SIGKILL)
    assert run_command("send", session, '"again"', *options).returncode == 0
    for wrong, word in ((("--json", "{"), "not JSON"), (("--source", "", "x"), "empty"), ((), "nothing to send")):
        refused = run_command("send", session, *wrong)
        assert refused.returncode == 2 and word in refused.stderr
    assert "not UTF-8" in run_command("send", session, input="h\0e\0l\0l\0o\0").stderr  # UTF-16 without its mark.
    assert run_command("send", session, "--source", "log", "--queue", input="\ufeffpiped\r\n").returncode == 0
    got = eventually(lambda: len(got := said(session)) >= 3 and got)
    assert [(one["origin"], one["content"]) for one in got[1:]] == [("ci", {"ok": False}), ("log", "piped")]
    [run, *_] = re.findall(r"^Run (\d+) .* ci ", run_command("trace", session).stdout, re.MULTILINE)
    recorded = run_command("test", "--record", session, "--run", run, "--to", file := berry.source / "desk.test.yaml")
    assert recorded.returncode == 0 and "source: ci" in file.read_text(), recorded

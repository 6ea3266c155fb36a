"""A session has the environment of whoever opened it, and the rules as they are now."""

import asyncio
import json
import os
import re
import shlex
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK
from berry_tui.protocol import commands
from berry_tui.protocol.events import Delayed, Ended, Posted
from berry_tui.runtime.side.processes import LAST_BYTES
from berry_tui.tools.search import LINE_CHARACTERS
from tests.support.harness import PORTS, calls, js, run_command, task, write_routines
from tests.support.hosts import stop_host
from tests.support.model_server import ModelServer
from tests.support.processes import eventually, until
from tests.support.windows import window

TOKEN, OTHER = "tok-5d41402abc4b2a76", "tok-7d793037a0760186"
RUNS = js("return (await tools.process.run({command: input})).output", "process.run")


def set_shell(monkeypatch, **variables):
    for name in ("STAGE", "DEPLOY_TOKEN", "GIT_INDEX_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def allow_all(home):
    home.folder()
    home.config_file.write_text('[permissions]\nallow = ["process.run", "runtime.schedule.*"]')


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


async def test_sending_and_the_host_lend_nothing_and_opening_replaces_it(home, workspace, monkeypatch):
    allow_all(home)
    write_routines(workspace, {"runs": RUNS})
    log, line = workspace / "log", 'echo "$STAGE,$DEPLOY_TOKEN,$GIT_INDEX_FILE" >> log'
    set_shell(monkeypatch, STAGE="prod", DEPLOY_TOKEN=TOKEN)
    async with window(home, workspace, agent="runs"):  # This one starts the host.
        set_shell(monkeypatch, STAGE="test")
        async with window(home, workspace, agent="runs") as second:
            await second.do(commands.Send, line)
            await until(lambda: lines_of(log))
    set_shell(monkeypatch, GIT_INDEX_FILE="index")
    assert run_command("send", second.state.id, line).returncode == 0
    await until(lambda: len(lines_of(log)) == 2)
    assert run_command("host", "stop").returncode == 0
    assert run_command("send", second.state.id, line).returncode == 0
    await until(lambda: len(lines_of(log)) == 3)
    set_shell(monkeypatch, STAGE="again")
    async with window(home, workspace, second.state.id, agent="runs") as third:
        await third.do(commands.Send, line)
        await until(lambda: len(lines_of(log)) == 4)
    assert lines_of(log) == ["test,,"] * 3 + ["again,,"]


def test_after_a_restart_only_the_call_that_needs_a_secret_waits_for_the_same_value(home, workspace, monkeypatch):
    allow_all(home)
    both = "for (const input of ['echo $STAGE >> plain', 'echo $DEPLOY_TOKEN >> secret'])"
    plan = f"{both} await tools.runtime.schedule.create({{entry: 'runs', input, interval: 1}})"
    write_routines(workspace, {"runs": RUNS, "plan": js(plan, "runtime.schedule.create", "runs")})
    set_shell(monkeypatch, STAGE="test", DEPLOY_TOKEN=TOKEN)
    assert run_command("run", "plan", "--path", workspace, "--session", "watch", cwd=workspace).returncode == 0
    eventually(lambda: lines_of(workspace / "secret"))
    stop_host(home, signal.SIGKILL)
    set_shell(monkeypatch, STAGE="prod", DEPLOY_TOKEN=OTHER)
    plain, secret = len(lines_of(workspace / "plain")), len(lines_of(workspace / "secret"))

    async def bring():
        async with window(home, workspace):
            pass

    asyncio.run(bring())
    eventually(lambda: len(lines_of(workspace / "plain")) > plain + 1)
    eventually(lambda: "DEPLOY_TOKEN" in json.loads(run_command("sessions", "--json").stdout)[0].get("waiting", ""))
    assert len(lines_of(workspace / "secret")) <= secret + 1  # One may have been running at the kill.
    set_shell(monkeypatch, DEPLOY_TOKEN=TOKEN)
    asyncio.run(bring())
    eventually(lambda: len(lines_of(workspace / "secret")) > secret + 1)
    assert (set(lines_of(workspace / "plain")), set(lines_of(workspace / "secret"))) == ({"test"}, {TOKEN})


async def test_a_message_from_a_shell_without_the_key_is_answered_with_the_sessions(home, workspace, monkeypatch):
    with ModelServer() as server:
        server.configure(home, provider='api_key_env = "OFFICE"')
        monkeypatch.setenv("OFFICE", TOKEN)
        async with window(home, workspace) as chat:
            await chat.do(commands.Send, "one")
            await chat.wait(lambda: chat.replies)
        monkeypatch.delenv("OFFICE")
        assert run_command("send", chat.state.id, "two").returncode == 0
        await until(lambda: len(server.requests) == 2)
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {TOKEN}"] * 2


async def test_no_secret_is_stored_or_sent_and_no_variable_is_exported(berry, home, monkeypatch):
    secrets = {"AWS_SECRET_ACCESS_KEY": TOKEN, "DATABASE_URL": "postgres://app:correct-horse-9@db/app", "OFFICE": OTHER}
    for name, value in {**secrets, "PGPASSWORD": "hunter", "COLOUR": "gooseberry-green"}.items():
        monkeypatch.setenv(name, value)
    berry.routines(talk={"port": PORTS, "tools": ["process.run"]})
    berry.serve(provider='api_key_env = "OFFICE"')
    line = "env | grep -v COLOUR; echo password is correct-horse-$((3*3))"
    berry.replies(talk=[calls(("process.run", {"command": line})), "Done."])
    await berry.chat("talk", grants=("process.run",))
    await berry.say("Go")
    assert MASK in berry.told("talk")[1]
    assert "gooseberry" not in await berry.do(commands.Export, "json")
    await berry.stop()
    stored = b"".join(path.read_bytes() for path in home.data.rglob("*") if path.is_file())
    assert b"gooseberry" in stored
    assert not [one for one in (*secrets.values(), "correct-horse-9", "hunter") if one.encode() in stored]


async def test_a_secret_is_masked_however_a_program_lists_it_and_wherever_berry_cuts(berry, workspace, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter")
    monkeypatch.setenv("SMTP_PASSWORD", """leak$ed"by'\\its&spelling""")
    monkeypatch.setenv("GITHUB_TOKEN", token := "leaked-at-the-start-or-at-the-end-leaked")
    (workspace / "long.txt").write_text("x" * (LINE_CHARACTERS - 20) + token)
    listing = "import json, os, urllib.parse as u; e = dict(os.environ)\n"
    listing += "print(e, json.dumps(e), u.urlencode({0: e['SMTP_PASSWORD']}))"
    line = f"export -p; set; {shlex.join([sys.executable, '-c', listing])}"
    ending = f"echo $GITHUB_TOKEN; head -c {LAST_BYTES - 20} /dev/zero | tr '\\0' x"
    batch = (
        ("process.run", {"command": line}),
        ("files.search", {"pattern": "x"}),
        ("process.start", {"command": ending}),
    )
    berry.routines(talk={"port": PORTS, "tools": ["process.run", "process.start", "files.search"]})
    berry.replies(talk=[calls(*batch), "Done.", "Heard."])
    await berry.chat("talk", grants=("process.*",))
    await berry.send("Go")
    await berry.event(Posted, source="process")
    await berry.turn_end()
    exported = await berry.do(commands.Export, "json")
    assert re.findall(r".{20}(?:leak|hunter).{20}", exported) == [] and f" 0={MASK}" in exported


async def test_a_rule_that_holds_a_secret_is_refused(berry, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    with pytest.raises(Failure, match="holds a secret"):
        await berry.open(grants=(f"process.run:curl {TOKEN}",))
    await berry.open()
    with pytest.raises(Failure, match="holds a secret") as refusal:
        await berry.do(commands.AddGrant, commands.Grant(f"process.run:curl {TOKEN}", "session"))
    assert TOKEN not in refusal.value.message and not berry.state.grants


async def test_a_key_that_the_configuration_names_later_leaves_the_database(berry, home, monkeypatch):
    monkeypatch.setenv("OFFICE", "plain-looking-words")
    berry.routines(look=js("return tools.files.list({})", "files.list"))
    await berry.run("look")
    berry.serve(provider='api_key_env = "OFFICE"')
    await berry.result(await berry.do(commands.Start, "look", 1))
    assert "plain-looking" not in str(await berry.host.services.database.read("SELECT * FROM environments"))


async def test_a_value_that_is_not_unicode_survives_a_restart(berry, monkeypatch):
    monkeypatch.setenv("STAGE", os.fsdecode(b"caf\xe9"))
    ask = "await tools.runtime.user.request({prompt: 'Now?'});"
    berry.routines(
        runs=RUNS, top=js(f"{ask} return tools.runs('printf $STAGE | od -An -tx1')", "runtime.user.request", "runs")
    )
    berry.hosted = True
    await berry.start("top", grants=("process.run",))
    session, question = berry.session, await berry.question()
    await berry.crash()
    monkeypatch.delenv("STAGE")
    await berry.open()
    await berry.follower.client.request(commands.Answer(session, question.call, "yes"))
    await until(lambda: session not in berry.host._owned.sessions)
    ended = await berry.follower.client.request(commands.LastResult(session))
    assert ended.value.split() == ["63", "61", "66", "e9"]


async def test_a_session_from_before_has_the_hosts_until_it_is_opened(home, workspace, monkeypatch):
    allow_all(home)
    write_routines(workspace, {"runs": RUNS})
    line = "echo $STAGE >> log"
    assert run_command("run", "runs", "true", "--path", workspace, "--session", "old", cwd=workspace).returncode == 0
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("DELETE FROM environments")
    set_shell(monkeypatch, STAGE="host")
    async with window(home, workspace):
        set_shell(monkeypatch, STAGE="sender")
        assert run_command("send", "old", line).returncode == 0
        await until(lambda: lines_of(workspace / "log") == ["host"])


async def test_a_cron_line_takes_the_sessions_time_zone(berry, monkeypatch):
    create = "await tools.runtime.schedule.create({session: 'current', cron: '0 9 * * *'})"
    berry.routines(plan=js(create, "runtime.schedule.create"))
    berry.hosted = True
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    await berry.open(grants=("runtime.schedule.create",))
    monkeypatch.setenv("TZ", "UTC")
    await berry.result(await berry.do(commands.Start, "plan", 1))
    assert [schedule.timezone for schedule in berry.state.schedules.values()] == ["Asia/Tokyo"]


@pytest.mark.parametrize("file", ["home/config.toml", "work/.berry/config.toml"])
async def test_a_deny_rule_holds_from_the_next_call_of_work_that_is_open(berry, tmp_path, file):
    runs = "return tools.process.run({command: 'touch made'}).catch((error) => error.code)"
    worker = js(f"await tools.runtime.user.request({{prompt: 'Now?'}}); {runs}", "runtime.user.request", "process.run")
    berry.routines(desk={"port": PORTS, "tools": [task("worker")]}, worker=worker)
    berry.replies(desk=[calls(worker=1), "Started.", "Done."])
    await berry.chat("desk", grants=("process.run",))
    await berry.say("Go")
    await berry.question()
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text('[permissions]\ndeny = ["process.run:touch"]')
    await berry.answer("yes")
    assert (await berry.event(Ended, name="worker")).value == "denied"
    assert not berry.events(Delayed)


async def test_a_deny_rule_wins_over_a_yes_to_a_card_that_was_open(berry, home, workspace):
    berry.routines(runs=RUNS)
    run = await berry.start("runs", "touch made")
    await berry.question()
    home.config_file.write_text('[permissions]\ndeny = ["process.run:touch"]')
    await berry.answer("once")
    assert (await berry.event(Ended, call=run)).error and not (workspace / "made").exists()


async def test_a_read_only_call_narrows_the_scope_of_all_that_it_calls_and_of_nothing_else(berry, workspace):
    write = js("return tools.files.write({path: input, content: ''}).then(() => 'ok', (e) => e.code)", "files.write")
    later = "await tools.runtime.schedule.create({entry: 'write', input: 'c'});"
    scout = js(f"{later} return tools.write('a')", "write", "runtime.schedule.create")
    top = js("return [await tools.scout(1), await tools.write('b')]", {"scout": {"read_only": True}}, "write")
    berry.routines(top=top, scout=scout, write=write)
    berry.hosted = True
    assert await berry.run("top", grants=("files.write", "runtime.schedule.create")) == ["read_only", "ok"]
    await berry.event(Ended, 3, name="write")
    assert [path.name for path in workspace.iterdir()] == ["b"]

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from berry_tui.base import login_service
from berry_tui.protocol.commands import Status
from berry_tui.protocol.socket_client import SocketClient
from tests.support.harness import js, run_command, write_routines
from tests.support.hosts import stop_host, systemctl  # noqa: F401 - It is a fixture.
from tests.support.model_server import HttpError, ModelServer

KEY = "sk-very-secret-key"


@pytest.fixture
def server(home, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TEST_KEY", KEY)
    with ModelServer() as server:
        server.configure(home, provider="api_key_env = 'TEST_KEY'")
        yield server


@pytest.fixture
def faults(workspace):
    def faults():
        result = run_command("doctor", "--json", cwd=workspace)
        assert KEY not in result.stdout + result.stderr
        findings = [one for one in json.loads(result.stdout) if one["status"] != "ok" and one["name"] != "search"]
        assert result.returncode == any(one["status"] == "problem" for one in findings)
        return {one["name"]: one["message"] for one in findings}

    return faults


def test_a_sound_set_up_passes_without_a_model_request(server, home, workspace):
    try:
        pid = asyncio.run(SocketClient(home).request_once(Status())).pid
        result = run_command("doctor", cwd=workspace)
    finally:
        stop_host(home)
    names = ["configuration", "home", "terminal", "search", "sandbox", "database", "host"]
    names += ["test", "model", "engine", "agents"]
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [["ok", name] for name in names]
    assert (result.returncode, f"process {pid}" in result.stdout, server.requests) == (0, True, [])


def test_each_problem_comes_with_its_fix(server, home, faults, monkeypatch, tmp_path):
    server.pages["/v1/models"] = HttpError(401, f"{KEY} is wrong")
    home.database.write_bytes(b"not a database" * 100)
    home.agents.mkdir()
    (home.agents / "odd.md").write_text("---\nname: odd\ndescription: Odd.\ntols: []\n---\nHi")
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TERM", "dumb")
    fixes = {
        "terminal": "--plain",
        "database": "Restore a backup",
        "test": "Put a valid key in TEST_KEY",
        "model": "Put a valid key in TEST_KEY",
        "engine": "apt install libgomp1",
        "agents": "odd.md",
    }
    assert {name: fixes[name] in message for name, message in faults().items()} == dict.fromkeys(fixes, True)
    assert home.database.read_bytes() == b"not a database" * 100


def test_a_server_that_is_down_is_named(server, faults):
    server.shutdown()
    server.server_close()
    assert f"Cannot reach test at {server.url}" in faults()["test"]


def test_with_a_broken_configuration_no_provider_is_asked(server, home, faults):
    server.configure(home, provider=f"api_key = '{KEY}'")
    assert "Keys do not belong in this file" in faults()["configuration"]
    assert server.visits == []


def test_a_new_home_only_lacks_a_model(faults, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert list(faults()) == ["model"]


def test_schedules_that_will_not_fire_are_not_ok(server, home, workspace, faults, systemctl):  # noqa: F811
    plan = "await tools['runtime.schedule.create']({entry: 'tick', interval: 3600})"
    write_routines(workspace, {"plan": js(plan, "runtime.schedule.create", "tick"), "tick": js("return 1")})
    assert run_command("run", "plan", "--path", workspace, "--grant", "runtime.schedule.create").returncode == 0
    assert faults() == {"schedules": login_service.reboot_advice()}
    run_command("host", "install")
    assert faults() == {}

    (service,) = systemctl.parent.rglob("berry-*")
    service.write_text(service.read_text().replace(str(Path(sys.executable).parent), "/an/old/venv/bin"))
    assert "another install" in faults()["schedules"]

    stop_host(home)
    assert "nothing fires while the host is stopped. Run 'berry host start'" in faults()["schedules"]
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE schedules SET due = due - 7200")
    result = run_command("doctor", cwd=workspace)
    assert result.returncode == 1 and "problem  schedules      A schedule is overdue" in result.stdout

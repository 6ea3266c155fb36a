"""A day's work with `assistant`: a real terminal, the background host, a real MCP server, and each API over HTTP."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.mcp_servers import write_servers
from tests.support.model_apis import messages_of
from tests.support.model_server import APIS, Call, ModelServer, Reasoning
from tests.support.terminal import ENTER, TAB, UP, Terminal

BROKEN = "def total(prices):\n    return sum(prices[1:])\n"
# It waits at a pipe, so that it is still running while we talk.
SUITE = """
import sys
from basket import total

open(sys.argv[1]).read()
assert total([2, 3]) == 5
print("1 passed")
"""
TICKETS = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("tickets")

@server.tool()
def close(number: int) -> str:
    "Close a ticket."
    return f"Ticket {number} is closed, and {number + 1} is next."

@server.prompt()
def triage(number: str) -> str:
    "Sort one ticket."
    return f"Triage ticket {number}."

server.run()
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def allow_once(terminal, shown):
    terminal.wait_for(shown)
    terminal.wait_for("PERMISSION")
    terminal.send(f"{TAB}1")


@pytest.mark.git
@pytest.mark.parametrize("api", APIS)
def test_the_assistant_fixes_tests_calls_a_server_and_is_rewound(api, home, workspace, tmp_path):
    (workspace / "basket.py").write_text(BROKEN)
    (workspace / "suite.py").write_text(SUITE)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(workspace, *arguments)
    os.mkfifo(gate := tmp_path / "gate")
    (tmp_path / "tickets.py").write_text(TICKETS)
    write_servers(home.settings / "mcp.json", tickets={"command": sys.executable, "args": [f"{tmp_path}/tickets.py"]})

    edit = {"path": "basket.py", "old": "prices[1:]", "new": "prices"}
    suite = shlex.join([sys.executable, "-B", "suite.py", str(gate)])
    replies = {
        "Fix the total": [Reasoning("Read it first."), Call("files_read", {"path": "basket.py"})],
        "Changed basket.py": Call("process_start", {"command": suite}),
        "sum(prices[1:])": ["It skips the first price.", Call("files_edit", edit)],
        "Started process": "The tests are running.",
        "two and two": "It is four.",
        "status 0. Its last output:\n\n    1 passed": "The suite is green.",
        "Triage ticket 41.": Call("mcp_tickets_close", {"number": 41}),
        "42 is next": "Closed; on to 42.",
    }

    def respond(body):
        last = messages_of(body)[-1]["content"]
        return next((reply for cue, reply in replies.items() if cue in last), f"Unexpected: {last}")

    with ModelServer(respond, api) as server:
        server.configure(home)
        with Terminal("--mode", "ask", cwd=workspace, columns=120, rows=50) as terminal:
            terminal.wait_for("›")
            terminal.send(f"Fix the total{ENTER}")
            terminal.wait_for("-    return sum(prices[1:])")
            assert git(workspace, "status", "--short") == ""
            allow_once(terminal, "+    return sum(prices)")
            allow_once(terminal, "leave it running")
            terminal.wait_for("The tests are running.")
            assert git(workspace, "status", "--short") == " M basket.py\n"

            terminal.send(f"What is two and two{ENTER}")
            terminal.wait_for("It is four.")
            assert "Work" in terminal.text and "1 passed" not in terminal.text
            gate.write_text("go")
            terminal.wait_for("The suite is green.")

            terminal.send("/tick")
            terminal.wait_for("Sort one ticket.")
            terminal.send(f"ets:triage 41{ENTER}")
            allow_once(terminal, "mcp.tickets.close")
            terminal.wait_for("Closed; on to 42.")

            terminal.send(f"/rewind{ENTER}")
            terminal.wait_for("❯ Triage ticket 41.")
            terminal.send(f"{UP}{UP}{ENTER}")
            terminal.wait_for("This is a fork")
            terminal.wait_for("│ › Fix the total")
            terminal.wait_for_no("It is four.")
    assert (workspace / "basket.py").read_text() == BROKEN
    assert git(workspace, "status", "--short") == ""


def test_a_failed_command_shows_its_status_and_last_lines(home, workspace):
    def respond(body):
        run = Call("process_run", {"command": "echo $((6 * 7)) failed; exit 3"})
        return "Noted." if body["messages"][-1]["role"] == "tool" else run

    with ModelServer(respond) as server:
        server.configure(home)
        with Terminal("--mode", "ask", cwd=workspace) as terminal:
            terminal.wait_for("›")
            terminal.send(f"Test it{ENTER}")
            allow_once(terminal, "run this command")
            terminal.wait_for("Noted.")
            terminal.wait_for("│ 42 failed")
            terminal.wait_for_no("Yes, once")
            assert re.search(r"exit 3 · .* ✗", terminal.text) and "✓" not in terminal.text


def test_effort_is_sent_until_it_is_taken_back(home, workspace):
    with ModelServer(lambda body: f"Asked with {body.get('reasoning_effort')}.") as server:
        server.configure(home)
        with Terminal(cwd=workspace) as terminal:
            terminal.wait_for("test/mock")
            for level, sent in (("high", "high"), ("default", None), ("low", "low")):
                terminal.send(f"/effort {level}{ENTER}")
                terminal.wait_for(f"Reasoning effort: {level}.")
                terminal.send(f"Think{ENTER}")
                terminal.wait_for(f"Asked with {sent}.")
            terminal.wait_for("test/mock low")
            terminal.send(f"/exit{ENTER}")
            assert terminal.wait_for_exit() == 0

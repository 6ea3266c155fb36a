"""Whole visits to the full-screen chat: a real terminal, the background host, and a model over HTTP."""

import threading

from tests.support.harness import PORTS, js, run_command, task, write_routines
from tests.support.model_server import Call, HttpError, ModelServer
from tests.support.processes import eventually
from tests.support.terminal import ENTER, TAB, Terminal, control

BOARD = {
    "surface": "release",
    "components": [
        {"id": "root", "component": "Column", "children": ["done", "row"]},
        {"id": "done", "component": "Progress", "label": "Checks", "value": 6, "max": 9},
        {"id": "row", "component": "Row", "children": ["go"]},
        {"id": "go", "component": "Button", "child": "label", "action": {"event": {"name": "ship"}}},
        {"id": "label", "component": "Text", "text": "Publish"},
    ],
    "actions": {"ship": {"call": "ship"}},
}


def test_a_resident_works_while_we_talk_and_after_the_terminal_closes(home, workspace):
    lead = {"port": PORTS, "tools": [task("drafter"), "runtime.user.request", "runtime.ui.publish", "ship"]}
    write_routines(workspace, {"lead": lead, "drafter": {"body": "Draft."}, "ship": js("return 'Shipped v7'")})
    drafted = threading.Event()

    def respond(body):
        last = body["messages"][-1]["content"]
        if body["messages"][0]["content"].strip() == "Draft.":
            drafted.wait(60)
            return "THE-DRAFT"
        replies = {
            "Draft the note": Call("drafter", {"input": "a note"}),
            "accepted": "I have started on it.",
            "two and two": "It is four.",
            "THE-DRAFT": [
                "Here is THE-DRAFT.",
                Call("runtime_user_request", {"prompt": "Tone?", "choices": ["dry", "warm"]}),
            ],
            "warm": Call("runtime_ui_publish", BOARD),
            "version": "Ready when you are.",
        }
        return next(reply for cue, reply in replies.items() if cue in last)

    with ModelServer(respond) as server:
        server.configure(home)
        with Terminal("chat", "lead", "--path", workspace, cwd=workspace, columns=120) as terminal:
            terminal.wait_for("›")
            terminal.send(f"Draft the note{ENTER}")
            terminal.wait_for("I have started on it.")
            terminal.send(f"What is two and two{ENTER}")
            terminal.wait_for("It is four.")
            terminal.wait_until(lambda: "Work" in terminal.text and terminal.text.count("drafter") == 2)
        drafted.set()
        eventually(lambda: "needs you" in run_command("sessions").stdout)

        with Terminal("--continue", cwd=workspace, columns=120, rows=40) as terminal:
            terminal.wait_for("Here is THE-DRAFT.")
            terminal.wait_for("tab to answer")
            terminal.send(f"{TAB}2")
            terminal.wait_for("Ready when you are.")
            terminal.wait_for("Publish")
            terminal.send(TAB)
            terminal.wait_for("enter press")
            terminal.send(ENTER)
            terminal.wait_for("Shipped v7")
            terminal.wait_for("Pressed “Publish”")
            terminal.send(control("d"))
            assert terminal.wait_for_exit() == 0


def test_the_watcher_sees_a_change_while_the_terminal_is_closed(workspace):
    (workspace / "status.txt").write_text("all green\n")
    with Terminal("chat", "watcher", "--mode", "ask", cwd=workspace, columns=120, rows=40) as terminal:
        terminal.wait_for("›")
        terminal.send(f"cat status.txt every 1s{ENTER}")
        for permission in ("to run", "to schedule"):
            terminal.wait_for(permission)
            terminal.send(f"{TAB}2")
        terminal.wait_for("You can close the terminal")
        terminal.wait_for("all green")
    (workspace / "status.txt").write_text("on fire\n")
    eventually(lambda: "needs you" in run_command("sessions").stdout)
    with Terminal("--continue", cwd=workspace, columns=120, rows=40) as terminal:
        terminal.wait_for("cat status.txt has changed.")
        terminal.wait_for("on fire")
        terminal.send(f"{TAB}2")
        terminal.wait_for("Stopped watching")
    assert "no schedules" in run_command("schedules").stdout


def test_bad_surroundings_each_give_one_message_and_lose_nothing(home, workspace):
    with ModelServer(lambda body: HttpError(401, "Incorrect API key provided")) as server:
        server.configure(home)
        with Terminal("chat", "chat", cwd=workspace) as terminal:
            terminal.wait_for("›")
            terminal.send(f"my question{ENTER}")
            terminal.wait_for("set api_key_env")
            assert terminal.text.count("did not accept the key") == 1
            server.respond = lambda body: f"Answered {len(body['messages'])}."
            terminal.send(f"/retry{ENTER}")
            terminal.wait_for("Answered 2.")
            terminal.wait_until(lambda: terminal.output.rpartition("\x1b]2;")[2].startswith("✓ done"))

            good = home.config_file.read_text()
            home.config_file.write_text("[models\n")
            terminal.send(f"second question{ENTER}")
            terminal.wait_for("config.toml")
            terminal.wait_for("TOML")  # The error about the key has named that file already.
            terminal.wait_for("waiting  second question")
            home.config_file.write_text(good)
            terminal.send(f"/retry{ENTER}")
            terminal.wait_for("Answered 4.")

            terminal.send("half a thought")
            terminal.resize(20, 5)
            terminal.wait_for("40×14")
            terminal.resize(100, 30)
            terminal.wait_for("half a thought")
            assert "Traceback" not in terminal.output

"""Toad drives `berry acp`, and its screen is printed and checked at each step.

    python -m tests.live.toad PATH/TO/toad

Install Toad (`pip install batrachian-toad`, which needs Python 3.14) outside Berry's environment. It runs in a scratch
home, in a network namespace that has only loopback.
"""

import json
import os
import shlex
import sys
import tempfile
import threading
from pathlib import Path

from benchmarks.isolation import isolate
from berry_tui.base.home import Home
from tests.support.harness import command_line
from tests.support.hosts import stop_host
from tests.support.model_server import Call, HttpError, ModelServer
from tests.support.terminal import ENTER, Terminal

COMMAND = "until [ -e go ]; do sleep 0.1; done"
STEPS = [{"step": "Read pkg/__init__.py", "state": "done"}, {"step": "Run the tests", "state": "doing"}]
worker_may_end = threading.Event()


def respond(body):
    first, last = body["messages"][0]["content"], body["messages"][-1]
    if "You are Berry" not in first:
        worker_may_end.wait(120)
        return "Counted 42 files."
    if last["role"] == "tool":
        return f"Reply {len(body['messages'])} is done."
    return {
        "plan": Call("plan", {"steps": STEPS}),
        "build": Call("process_run", {"command": COMMAND}),
        "delegate": Call("worker", {"task": "Count the files"}),
        "fail": HttpError(400, "The model tiny-1 has been retired"),
    }.get(last["content"], "The worker has reported.")


def look(window, title, shows, hides=()):
    window.wait_until(lambda: all(text in window.text for text in shows), 60, title)
    window.wait_until(lambda: not any(text in window.text for text in hides), 10, f"{hides} to go")
    print(f"\n===== {title} =====\n{window.text}")


def say(window, text):
    window.paste(text)  # Typed, a slash would open a menu that takes the keys.
    window.wait_for(f"❯ {text.strip()}")
    window.send(ENTER)


def line_with(window, text):
    return next((line for line in window.text.split("\n") if text in line), "")


def drive(window, work):
    window.wait_for("Ask", 120)
    say(window, "plan")
    look(window, "The plan is Toad's own", ["Read pkg/__init__.py", "Run the tests", "is done"], ["┌ plan"])
    say(window, "build")
    look(window, "A permission", ["Yes, once"])
    window.send(ENTER)
    look(window, "The command runs under its own title", ["process.run until"], ["Yes, once"])
    (work / "go").touch()
    window.wait_until(lambda: "✔" in line_with(window, "process.run until"))
    window.wait_until(lambda: window.text.count("is done") == 2)
    say(window, "delegate")
    window.wait_until(lambda: window.text.count("is done") == 3)
    look(window, "The task is not complete yet", ["worker Count the files"])
    assert "✔" not in line_with(window, "worker Count the files")
    worker_may_end.set()
    look(window, "Now it is", ["The worker has reported."])
    window.wait_until(lambda: all("✔" in line_with(window, card) for card in ("worker Count", "plan steps")))
    say(window, "fail")
    look(window, "A failed request", ["tiny-1 has been retired"], ["Agent failure", "Failed to send", "install"])
    say(window, "/rewind ")
    window.wait_for("Send a number")
    say(window, "4")
    look(window, "A rewind", ["This is a fork", "Your message was this"])


def main(toad):
    isolate(required=True)
    with tempfile.TemporaryDirectory() as scratch, ModelServer(respond) as model:
        root, home = Path(scratch), Home.at(Path(scratch, "berry"))
        for folder in ("work", ".config/toad"):
            (root / folder).mkdir(parents=True)
        (root / ".config/toad/toad.json").write_text(json.dumps({"statistics": {"allow_collect": False}}))
        model.configure(home, model="context = 100000")
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, LANG="C.UTF-8", BERRY_HOME=str(home.data), BERRY_LOCAL_SERVERS="")
        arguments = ("acp", shlex.join(command_line("acp")), root / "work", "--title", "Berry")
        try:
            with Terminal(*arguments, program=(toad,), cwd=root / "work", columns=150, rows=70) as window:
                drive(window, root / "work")
        finally:
            worker_may_end.set()
            stop_host(home)
    print("\nAll steps passed.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())

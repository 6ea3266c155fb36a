"""Where `auto` is the default, through the real `berry` command."""

import json
import subprocess

from tests.acp.conftest import Editor
from tests.support.harness import calls, command_line, run_command
from tests.support.model_server import Call, ModelServer
from tests.support.network import free_port
from tests.support.processes import eventually
from tests.support.repositories import commit, run_git
from tests.support.terminal import ENTER, TAB, Terminal


def test_a_job_in_the_default_chat_asks_only_to_commit(auto, home):
    commit(auto.folder, "Start", {"a.py": "print(1)\n"})
    port = free_port()
    fetch = f"python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:{port}/a.py').read())\""
    steps = iter(
        [
            Call("files_read", {"path": "a.py"}),
            Call("files_edit", {"path": "a.py", "old": "1", "new": "6 * 7"}),
            Call("process_start", {"command": f"python3 -m http.server {port}"}),
            Call("process_run", {"command": f"python3 a.py; until {fetch} 2>/dev/null; do :; done; git diff --stat"}),
            Call("process_run", {"command": "git -c user.name=a -c user.email=a@b commit -qam Mend", "outside": True}),
            "All done.",
        ]
    )
    with ModelServer(lambda _: next(steps)) as server:
        server.configure(home)
        with Terminal(cwd=auto.folder, columns=120, rows=50) as terminal:
            terminal.wait_for("─ auto ─")
            terminal.send(f"Mend it{ENTER}")
            terminal.wait_for("run this command outside the sandbox?")
            terminal.send(f"{TAB}1")
            terminal.wait_for("All done.")
    result = server.requests[4]["messages"][-1]["content"]
    assert "42" in result and "print(6 * 7)" in result and "1 file changed" in result
    assert run_git(auto.folder, "log", "--format=%s") == "Mend\nStart\n"


async def test_an_editor_starts_in_auto_and_a_stored_session_keeps_its_mode(auto, home):
    with ModelServer(
        lambda body: Call("process_run", {"command": "touch a"}) if len(body["messages"]) < 3 else "No."
    ) as server:
        server.configure(home)
        run_command("chat", cwd=auto.folder, input="Hello\n")
    assert len(server.requests) == 2 and not (auto.folder / "a").exists()
    (stored,) = json.loads(run_command("sessions", "--json", cwd=auto.folder).stdout)
    editor = Editor(auto.folder)
    await editor.start()
    try:
        assert (await editor.new()).modes.current_mode_id == "auto"
        assert (await editor.load(stored["id"])).modes.current_mode_id == "ask"
        home.config_file.write_text('[permissions]\nmode = "accept-edits"')
        assert (await editor.new()).modes.current_mode_id == "accept-edits"
    finally:
        await editor.quit()


async def test_the_watcher_asks_to_leave_the_sandbox_for_what_it_stops(auto):
    auto.write({"status.txt": "all green"}, auto.user)
    await auto.berry.chat("watcher", mode="auto")
    await auto.berry.send("cat ~/status.txt every 1h")
    await auto.berry.answer("session", "outside the sandbox")
    await auto.berry.question("to schedule")
    assert "all green" in repr(auto.berry.state.surfaces)


def test_a_killed_berry_takes_its_commands_with_it(auto, tmp_path):
    line = "setsid flock lock sh -c 'touch held; sleep 99' & wait"
    (tmp_path / "replies").write_text(json.dumps({"assistant": [calls(("process.run", {"command": line}))]}))
    words = command_line("run", "assistant", "go", "--mode", "auto", "--replies", tmp_path / "replies")
    with subprocess.Popen(words, cwd=auto.folder, stdin=subprocess.DEVNULL) as berry:
        try:
            eventually((auto.folder / "held").exists)
        finally:
            berry.kill()
    assert subprocess.run(["flock", "-w", "20", auto.folder / "lock", "true"]).returncode == 0

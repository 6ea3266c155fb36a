import json
import random
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from berry_tui import __version__
from berry_tui.protocol.ssh import Machine
from tests.support import sshd
from tests.support.authors import PORTS, code
from tests.support.hosts import Install, host_pid, stop_host
from tests.support.mcp_servers import write_servers
from tests.support.oauth_server import OAuthServer, address_in
from tests.support.terminal import ENTER, TAB, Terminal, control

far = sshd.far

ECHO = """for (;;) {
  const {content} = await context.receive();
  const parts = content.parts?.map(part => part.text ?? part.mediaType) ?? [content];
  await context.emit(`heard ${parts.join(" ")}`);
}"""


def berry(far, *words, input=""):
    command = [sys.executable, "-m", "berry_tui", "--host", far.address, *words]
    return subprocess.run(command, input=input, capture_output=True, text=True, timeout=60)


def chat(far, workspace, *words):
    code("echo", ECHO, port=PORTS, folder=far.folder / "agents")
    return Terminal("--host", far.address, "chat", "echo", "--path", "agents", *words, cwd=workspace)


def say(window, text):
    window.send(text + ENTER)
    window.wait_for(f"heard {text}")


def exported(far):
    (session,) = json.loads(berry(far, "sessions", "--json").stdout)
    return berry(far, "export", session["id"]).stdout


def test_a_command_runs_there_with_its_words_input_and_exit_code(far, home):
    (far.user_folder / ".profile").write_text("echo Welcome; read -r line; export ONLY_THERE=far")
    code("same", "return input", folder=far.folder)
    words = 'it\'s a "b" \\ $HOME `id` !x; *\n€'
    assert berry(far, "run", "same", words, "--path", ".").stdout == f"{words}\n"
    code("echo", ECHO, port=PORTS, folder=far.folder)
    assert berry(far, "chat", "echo", "--path", ".", input="piped\n").stdout == "heard piped\n"
    missing = berry(far, "run", "nothing")
    assert (missing.returncode, missing.stdout, "no agent named" in missing.stderr) == (2, "", True)
    assert not home.database.exists()


def test_a_suggested_command_names_the_machine(far, workspace):
    there = Machine.at(far.address).program
    code(
        "ask", "return tools.runtime.user.request({prompt: 'Why?'})", tools=["runtime.user.request"], folder=far.folder
    )
    asked = berry(far, "run", "ask", "go", "--path", ".").stderr
    assert f"{there} answer " in asked and f"&& {there} resume " in asked
    assert f"{there} answer --request" in berry(far, "inbox").stdout
    assert f"Run '{there} sessions'" in berry(far, "trace", "none").stderr
    code("same", "return input", folder=far.folder)
    assert berry(far, "run", "same", "Run 'berry inbox'.", "--path", ".").stdout == "Run 'berry inbox'.\n"
    with chat(far, workspace) as window:
        say(window, "hello")
        window.send(f"/mcp{ENTER}")
        window.wait_for("Add one with 'berry --host")


def test_a_sign_in_uses_the_browser_here_and_keeps_the_tokens_there(far, home, workspace, tmp_path):
    code("whoami", "return tools['mcp.far.whoami']({})", tools=["mcp.far.*"], port=PORTS, folder=far.folder)
    opened = tmp_path / "opened"
    browser = {"BROWSER": f"sh -c 'echo \"$0\" > {opened}.part && mv {opened}.part {opened}'"}
    words = "--host", far.address, "chat", "whoami", "--path", ".", "--grant", "mcp.*"
    with OAuthServer() as server, Terminal(*words, cwd=workspace, env=browser) as window:
        write_servers(far.home.settings / "mcp.json", far={"url": server.url})
        window.wait_for("Write a message")
        window.send(f"go{ENTER}")
        window.wait_for("wants you to sign in")
        window.send(f"1{ENTER}")
        window.wait_for("open and copy the address")
        window.send(ENTER)
        window.read_until(opened.exists)
        window.paste(server.approve(address_in(opened.read_text())))
        window.send(ENTER)
        window.wait_for("Signed in to the MCP server far")
        window.wait_for_no("/authorize")
    assert list((far.home.data / "sign-ins").glob("*.json"))
    assert not (home.data / "sign-ins").exists()


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_any_words_pass_through_any_shell(shell, tmp_path):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / ".local/bin").mkdir(parents=True)
    (tmp_path / ".local/bin/berry").write_text("#!/bin/sh\nprintf '%s\\0' \"$@\"")
    (tmp_path / ".local/bin/berry").chmod(0o755)
    chance = random.Random(17)
    words = ["".join(chance.choices("'\"\\!$`;&|*?~#(){} \n\ta€", k=chance.randrange(9))) for _ in range(300)]
    line = Machine.at("ssh://box").command(words)[-1]
    variables = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "SHELL": program, "LANG": "C.UTF-8"}
    printed = subprocess.run([program, "-c", line], env=variables, input=b"", capture_output=True).stdout
    assert printed.decode().split("\0")[:-1] == words


@pytest.mark.parametrize("address", ["box", "ssh://", "ssh://-oProxyCommand=x", "ssh://a b", "http://box", "ssh://a:b"])
def test_an_address_of_another_form_is_refused(address):
    done = subprocess.run([sys.executable, "-m", "berry_tui", f"--host={address}"], capture_output=True, text=True)
    assert (done.returncode, "Write ssh://NAME" in done.stderr) == (2, True)


def test_the_overview_names_the_machine_and_outlasts_its_host(far, workspace):
    with chat(far, workspace) as window:
        say(window, "first")
        window.send(control("s"))
        window.wait_for(f"Overview · {Machine.at(far.address).name}")
        window.wait_for("❯ ✓ first")
        window.send("+second" + ENTER)
        window.wait_for("❯ ✓ second")
        assert berry(far, "host", "stop").returncode == 0
        window.send(TAB + "third" + ENTER)
        window.wait_for("heard third")
    assert [row["doing"] for row in json.loads(berry(far, "status", "--json").stdout)] == ["heard third", "heard first"]


def test_the_chat_is_drawn_here_and_works_on_the_folder_there(far, workspace, home, monkeypatch):
    (far.user_folder / ".bashrc").write_text("echo Noise")
    (far.user_folder / ".profile").write_text("export FAR_TOKEN=far-secret-value-123456 ONLY_THERE=far")
    (far.folder / "notes.txt").write_text("far away")
    (workspace / "notes.txt").write_text("close by")
    (workspace / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    monkeypatch.setenv("ONLY_HERE", "near")
    with chat(far, workspace) as window:
        say(window, "hello")
        window.send("@not")
        window.wait_for("notes.txt")
        window.send(TAB + ENTER)
        window.wait_for("far away")
        window.send('!echo in $(basename "$PWD"): $ONLY_THERE,$ONLY_HERE. $FAR_TOKEN' + ENTER)
        window.wait_for("in my app: far,.")
        window.paste(str(workspace / "shot.png"))
        window.send(ENTER)
        window.wait_for("image/png")
        window.send("/export here.md" + ENTER)
        window.wait_for("Exported")
        window.send(control("d"))
        assert window.wait_for_exit() == 0
        assert f"berry --host {far.address} --resume" in window.text.replace("\n", "")
    assert "heard hello" in (workspace / "here.md").read_text()
    assert "far-secret" not in window.output and not host_pid(home)


def test_no_key_crosses_the_link(far):
    (far.user_folder / ".profile").write_text("export ANTHROPIC_API_KEY=sk-ant-far-secret-value-123456")
    command = Machine.at(far.address).command(["--bridge"])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ssh:
        received = ssh.stdout.readline()
        opening = json.loads(received.partition(b" ")[2])["opening"]
        ask = json.dumps({"id": 1, "command": opening | {"settings": opening["settings"] | {"agent": "tour"}}}).encode()
        ssh.stdin.write(len(ask).to_bytes(4) + ask)
        ssh.stdin.flush()
        while b'"done"' not in received:
            received += ssh.stdout.read(int.from_bytes(ssh.stdout.read(4)))
        ssh.stdin.close()
    assert b"snapshot" in received and b"far-secret" not in received


def test_a_link_that_drops_loses_and_doubles_nothing(far, workspace):
    with chat(far, workspace) as window:
        say(window, "first")
        far.link.deaf = True
        window.send("unanswered" + ENTER)
        stored = [far.home.database.with_suffix(".db-wal"), far.home.database]
        window.read_until(lambda: any(b"heard unanswered" in file.read_bytes() for file in stored))
        far.link.up = False
        far.link.cut()
        window.wait_for("Lost box")
        window.send("meanwhile" + ENTER + "a draft")
        window.wait_for("a draft")
        window.wait_for("Cannot reach box")
        far.link.up = True
        window.wait_for("heard meanwhile")
        window.wait_for_no("Cannot reach box")
        assert "a draft" in window.text
    text = exported(far)
    assert [text.count(f"heard {word}") for word in ("first", "unanswered", "meanwhile")] == [1, 1, 1]


def test_a_kill_at_either_end_loses_nothing(far, workspace):
    with chat(far, workspace) as window:
        say(window, "one")
        stop_host(far.home, signal.SIGKILL)
        say(window, "two")
        (ssh,) = psutil.Process(window.process.pid).children()
        ssh.kill()
        say(window, "three")
        window.process.kill()
    with chat(far, workspace, "--continue", "--plain") as window:
        window.wait_for("heard three")
        far.link.cut()
        window.wait_for("Lost")
        say(window, "four")
    text = exported(far)
    assert [text.count(f"heard {word}") for word in ("one", "two", "three", "four")] == [1] * 4


@pytest.mark.parametrize(
    ("version", "protocol", "words"),
    [
        ("99.0.0", "", ""),
        ("99.0.0", "X = 1", "Upgrade Berry on this machine"),
        ("0.0.9", "X = 1", "Upgrade Berry on box"),
        (__version__, "X = 1", "another build"),
    ],
)
def test_versions_work_together_or_say_which_to_upgrade(far, workspace, tmp_path, version, protocol, words):
    other = Install.of_this_code(tmp_path / "other")
    other.append("__init__.py", f"__version__ = {version!r}")
    if protocol:
        other.append("protocol/commands.py", protocol)
    far.install(other.root)
    with chat(far, workspace, "--plain") as window:
        if words:
            assert (window.wait_for_exit(), words in window.output) == (2, True)
        else:
            window.wait_for("line mode")
            say(window, "hello")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda far: far.program.unlink(), "Berry is not on the PATH of box"),
        (lambda far: shutil.rmtree(far.folder), "box has no folder ~/my app"),
        (lambda far: far.authorized.write_text(""), "'ssh box' works with a key"),
        (lambda far: setattr(far.link, "up", False), "Cannot reach box"),
    ],
)
def test_a_machine_that_cannot_be_used_says_why(far, workspace, spoil, words):
    spoil(far)
    with Terminal("--host", far.address, cwd=workspace, columns=300) as window:
        assert window.wait_for_exit() in (1, 2)
        assert words in window.text

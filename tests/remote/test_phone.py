import json
import signal
from pathlib import Path

import psutil
import pytest

from berry_tui.base.home import Home
from berry_tui.host.phone.asking import GOOD_SECONDS
from tests.support import authors
from tests.support import ntfy as ntfy_support
from tests.support.authors import PORTS, code
from tests.support.hosts import host_pid, stop_host
from tests.support.processes import eventually
from tests.support.sandboxes import why_no_sandbox
from tests.support.terminal import ENTER, Terminal, control

cli, ntfy = authors.cli, ntfy_support.ntfy

TOOLS = ["runtime.user.request", "files.write", "process.run"]
FOCUS_OUT = "\x1b[O"
DEPLOY = {"prompt": "Deploy?", "choices": ["yes", "later"]}
CALLS = """for (;;) {
  const [name, input] = JSON.parse((await context.receive()).content);
  if (name === "throw") throw new Error(input);
  await context.emit(`got ${JSON.stringify(await tools[name](input).catch(error => error.message))}`);
}"""


@pytest.fixture
def phone(cli, ntfy):
    code("caller", CALLS, port=PORTS, tools=TOOLS, folder="agents")
    ntfy.topic = json.loads(cli("phone", "--server", ntfy.url, "--after", "0.05", "--json").out)["topic"]
    return ntfy


def window_after(*call, mode="ask"):
    window = Terminal("chat", "caller", "--path", "agents", "--mode", mode, columns=160)
    window.wait_for("caller")
    window.paste(json.dumps(call))
    window.send(ENTER)
    return window


def leave_with(cli, *call, mode="ask"):
    """Have the agent make a call that asks, and close the terminal."""
    before = inbox(cli)
    with window_after(*call, mode=mode) as window:
        window.read_until(lambda: inbox(cli) != before)
        # A message that this terminal has not seen confirmed would come back in the next one's composer.
        window.read_until(lambda: not any(Home.find().data.glob("drafts/*.json")))


def inbox(cli):
    return [one["id"] for one in json.loads(cli("inbox", "--json").out)]


def transcript(cli):
    return "".join(cli("export", one["id"]).out for one in json.loads(cli("sessions", "--json").out))


def labels(notification):
    return [action["label"] for action in notification["actions"]]


def code_of(notification):
    return notification["message"].partition("send: ")[2].split()[0]


def test_pairing_shows_a_code_and_what_passes_and_can_be_ended(cli, ntfy, home):
    assert "No phone" in cli("phone", "status").out
    shown = cli("phone", "--server", ntfy.url).out
    assert "█" in shown and f"passes through {ntfy.url}" in shown and "60 seconds" in shown
    topic = json.loads(cli("phone", "--json").out)["topic"]
    assert f"{ntfy.url}/{topic}" in shown and (home.data / "phone.json").stat().st_mode & 0o077 == 0
    assert not [one for one in psutil.Process(host_pid(home)).net_connections("inet") if one.status == "LISTEN"]
    cli("phone", "off")
    assert json.loads(cli("phone", "--server", ntfy.url, "--json").out)["topic"] != topic


@pytest.mark.parametrize(
    "server", ["http://ntfy.example.com", "https://a:b@ntfy.example.com", "ftp://a", "https://a:b"]
)
def test_a_server_that_would_leak_the_topic_is_refused(cli, server):
    result = cli("phone", "--server", server)
    assert (result.code, "Write https://HOST" in result.err) == (2, True)


def test_nothing_is_paired_with_a_server_that_is_down(cli, ntfy):
    ntfy.stop()
    assert "Nothing was paired" in cli("phone", "--server", ntfy.url).err
    assert "No phone" in cli("phone", "status").out


def test_a_button_answers_its_own_request_once(cli, phone):
    leave_with(cli, "runtime.user.request", DEPLOY)
    first = phone.wait_for("Deploy?")
    assert labels(first) == ["yes", "later"]
    leave_with(cli, "runtime.user.request", DEPLOY | {"prompt": "Delete?"})
    second = phone.wait_for("Delete?")
    phone.press(first, "yes", lambda body: f"x{body}")
    phone.press(first, "yes", lambda body: f"{code_of(first)} 0")
    for label in ("later", "later", "yes"):
        phone.press(first, label)
    phone.press(second, "yes", lambda body: f"{body[:-1]}7")
    phone.wait_for("no such button")
    eventually(lambda: "got " in transcript(cli))
    assert len(inbox(cli)) == 1 and transcript(cli).count("got ") == 1
    assert '"later"' in transcript(cli).partition("got ")[2].splitlines()[0]
    eventually(lambda: [one["sequence_id"] for one in phone.events() if "delete" in one["event"]] == [code_of(first)])


def test_text_answers_the_question_whose_code_it_quotes(cli, phone):
    leave_with(cli, "runtime.user.request", {"prompt": "Which branch?"})
    asked = phone.wait_for("Which branch?")
    phone.write("main")
    phone.wait_for("quotes no open question")
    phone.write(f"{code_of(asked).lower()}: release/2 ✓")
    eventually(lambda: "release/2 ✓" in transcript(cli).partition("got ")[2])


def test_a_reply_that_ends_on_a_question_is_told_and_takes_one_message(cli, phone):
    Path("replies.json").write_text(json.dumps({"chat": [{"text": "It builds. Shall I push?"}, {"text": "Pushed."}]}))
    cli("start", "chat", "Build it", "--name", "builder", "--replies", "replies.json")
    asked = phone.wait_for("Shall I push?")
    assert asked["title"] == "chat needs you · builder"
    for words in ("yes, to main", "and to every other branch"):
        phone.write(f"{code_of(asked)} {words}")
    eventually(lambda: "Pushed." in transcript(cli))
    cli("send", "builder", "One more")
    phone.wait_for("chat has failed · builder")
    assert "yes, to main" in transcript(cli) and "every other" not in transcript(cli)


def test_a_permission_can_be_allowed_once_and_in_writing_only_refused(cli, phone):
    leave_with(cli, "files.write", {"path": "made.txt", "content": "A line\n"})
    asked = phone.wait_for("+A line")
    assert labels(asked) == ["Allow once", "No"]
    phone.write(f"{code_of(asked)} always")
    phone.wait_for("can only be refused")
    assert not Path("made.txt").exists()
    phone.press(asked, "Allow once")
    eventually(Path("made.txt").exists)


@pytest.mark.parametrize(
    ("call", "mode", "why"),
    [
        (("files.write", {"path": "made", "content": "A line\n" * 400}), "ask", "cannot be shown whole"),
        (("files.write", {"path": ".git/hooks/made", "content": ""}), "ask", "only at a terminal"),
        (("process.run", {"command": "cp .env made"}), "ask", "only at a terminal"),
        (("process.run", {"command": "touch made", "outside": True}), "auto", "only at a terminal"),
    ],
)
def test_what_is_cut_or_guarded_or_outside_can_only_be_refused(cli, phone, call, mode, why):
    if mode == "auto" and why_no_sandbox():
        pytest.skip(why_no_sandbox())
    Path(".env").write_text("A=b")
    leave_with(cli, *call, mode=mode)
    asked = phone.wait_for(why)
    assert labels(asked) == ["No"]
    phone.press(asked, "No", lambda body: f"{body[:-1]}1")
    phone.press(asked, "No")
    eventually(lambda: "did not allow" in transcript(cli))
    assert not list(Path().rglob("made"))


def test_the_phone_is_quiet_while_a_terminal_has_the_focus(cli, phone):
    with window_after("runtime.user.request", DEPLOY) as window:
        window.wait_for("later")
        cli("phone", "--after", "0.06")  # The host has looked at its requests by the time that it answers.
        assert cli("host").code == 0 and not phone.told("Deploy?")
        window.send(FOCUS_OUT)
        window.read_until(lambda: phone.told("Deploy?"))
        phone.press(phone.wait_for("Deploy?"), "yes")
        window.wait_for("got ")
        (session,) = json.loads(cli("sessions", "--json").out)
        cli("send", session["id"], json.dumps(["throw", "The build broke"]))
        assert "caller has failed" in phone.wait_for("The build broke")["title"]
        window.send(control("d"))


def test_a_request_waits_its_minute(cli, phone):
    cli("phone", "--after", "60")
    leave_with(cli, "runtime.user.request", DEPLOY)
    assert cli("host").code == 0 and not phone.told("Deploy?")
    cli("phone", "--after", "0.05")
    phone.wait_for("Deploy?")


def test_the_end_of_a_long_job_is_told(cli, phone):
    code(
        "job",
        "await tools.runtime.user.request({prompt: 'Go?'}); await context.sleep(0.1); return 'All green'",
        tools=TOOLS[:1],
        folder="agents",
    )
    with Terminal("chat", "job", "--path", "agents") as window:
        window.send("start" + ENTER)
        window.wait_for("Go?")
    phone.write(f"{code_of(phone.wait_for('Go?'))} go")
    assert "job has finished" in phone.wait_for("All green")["title"]


def test_an_answer_outlasts_the_death_of_the_host_and_of_the_server(cli, phone, home):
    phone.stop()
    leave_with(cli, "runtime.user.request", DEPLOY)
    phone.start()
    asked = phone.wait_for("Deploy?")
    eventually(lambda: '"sent":true' in (home.data / "phone-told.json").read_text())
    stop_host(home, signal.SIGKILL)
    phone.press(asked, "yes")
    cli("host", "start")
    eventually(lambda: "got " in transcript(cli))
    assert len(phone.told("Deploy?")) == 1


def test_an_answer_after_twelve_hours_or_after_unpairing_is_not_taken(cli, phone, home):
    leave_with(cli, "runtime.user.request", DEPLOY)
    asked, told = phone.wait_for("Deploy?"), home.data / "phone-told.json"
    eventually(lambda: '"sent":true' in told.read_text())
    stop_host(home)
    record = json.loads(told.read_text())
    for ticket in record["tickets"].values():
        ticket["issued"] -= GOOD_SECONDS + 5
    told.write_text(json.dumps(record))
    cli("host", "start")
    phone.press(asked, "yes")
    phone.wait_for("too late")
    cli("phone", "off")
    eventually(lambda: not psutil.Process(host_pid(home)).net_connections("inet"))
    assert len(inbox(cli)) == 1


def test_a_request_that_a_script_left_behind_reaches_the_phone(cli, phone, home):
    stop_host(home)
    code("ask", f"return await tools.runtime.user.request({json.dumps(DEPLOY)})", tools=TOOLS[:1], folder="agents")
    assert cli("run", "ask", "--path", "agents", "--session", "s").code == 3
    phone.press(phone.wait_for("Deploy?"), "later")
    eventually(lambda: not inbox(cli))
    assert "later" in cli("resume", "s").out


def test_berry_notify_gets_the_request_on_its_input(cli, tmp_path, monkeypatch):
    program, got = tmp_path / "notify", tmp_path / "got"
    program.write_text(f"#!/bin/sh\ncat > {got}.part; mv {got}.part {got}")
    program.chmod(0o755)
    monkeypatch.setenv("BERRY_NOTIFY", str(program))
    code("caller", CALLS, port=PORTS, tools=TOOLS, folder="agents")
    with Terminal("chat", "caller", "--path", "agents", "--mode", "ask") as window:
        window.wait_for("caller")
        window.wait_until(lambda: "\x1b]2;" in window.output)  # With its title, it has begun to watch the inbox.
        window.send('["nothing"]' + ENTER)
        window.wait_for("got ")
        window.send(FOCUS_OUT)
        session = json.loads(cli("sessions", "--json").out)[0]["id"]

        def has_lost_the_focus():
            cli("send", session, '["nothing"]')
            return json.loads(cli("status", "--json").out)[0]["unread"]

        window.read_until(has_lost_the_focus)
        cli("send", session, '["files.write", {"path": "a", "content": ""}]')
        window.read_until(got.exists)
    first = json.loads(got.read_text())
    assert [first] == json.loads(cli("inbox", "--json").out)
    got.unlink()
    cli("answer", "--request", first["id"], "no")
    cli("send", first["session"], json.dumps(["runtime.user.request", DEPLOY]))
    eventually(got.exists)
    assert [json.loads(got.read_text())] == json.loads(cli("inbox", "--json").out)

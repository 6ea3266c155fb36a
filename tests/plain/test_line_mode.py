"""Line mode, piped and in a terminal, and `berry run`."""

import json
import subprocess
import threading

import pytest

from tests.support.harness import PORTS, command_line, js, run_command, write_routines
from tests.support.model_apis import last_said
from tests.support.model_server import Call, HttpError, ModelServer
from tests.support.terminal import ENTER, Terminal

ASKS = js(
    "return (await tools['runtime.user.request']({prompt: 'Which [/b]', choices: ['red', 'blue']})).value + '!'",
    "runtime.user.request",
)
HOSTILE = "a\x1b[?1049h\x1b[2J\x1b]0;title\x07b"


@pytest.fixture
def server(home):
    with ModelServer(lambda body: ["About\n", body["messages"][-1]["content"]]) as running:
        running.configure(home)
        yield running


def test_piped_lines_are_messages_however_the_file_was_saved(server):
    done = run_command("chat", "chat", input="\ufeffone\r\n\r\ntwo")
    assert (done.returncode, done.stdout) == (0, "About\none\nAbout\ntwo\n")


def test_a_piped_line_is_never_run_as_a_command(server, workspace):
    assert "!touch made" in run_command("chat", "chat", input="!touch made\n", cwd=workspace).stdout
    assert not (workspace / "made").exists()


def test_escape_sequences_never_reach_the_output_even_when_split(server):
    server.respond = lambda body: list(HOSTILE)
    assert run_command("chat", "chat", input="hi\n").stdout == "ab\n"


def test_piped_chat_exits_with_1_after_a_failed_turn_and_3_with_an_open_request(server, workspace):
    server.respond = lambda body: HttpError(401, "Incorrect API key")
    done = run_command("chat", "chat", input="hi\n")
    assert done.returncode == 1 and done.stderr.count("error:") == 1 and "key" in done.stderr
    write_routines(workspace, {"asks": ASKS})
    assert run_command("chat", "asks", "--path", workspace, input="go\n", cwd=workspace).returncode == 3
    assert run_command("chat", "--continue", input="blue\n", cwd=workspace).stdout.endswith("blue!\n")


def test_a_published_input_can_be_filled_and_its_button_pressed(workspace):
    components = [
        {"id": "root", "component": "Column", "children": ["who", "go"]},
        {"id": "who", "component": "TextField", "label": "Name", "value": {"@path": "/who"}},
        {"id": "label", "component": "Text", "text": "Greet"},
        {"id": "go", "component": "Button", "child": "label"}
        | {"action": {"event": {"name": "greet", "context": {"who": {"@path": "/who"}}}}},
    ]
    surface = {"surface": "form", "components": components, "data": {"who": ""}, "actions": {"greet": {"call": "hi"}}}
    board = js(f"await tools['runtime.ui.publish']({json.dumps(surface)})", "runtime.ui.publish", "hi", port=PORTS)
    write_routines(workspace, {"board": board, "hi": js("return `Hello, ${input.who}`")})
    done = run_command("chat", "board", "--path", workspace, input="show\n/set who Åsa\n/press nothing\n/press go\n")
    assert "[ Greet ] /press go" in done.stdout and done.stdout.endswith("Hello, Åsa\n")
    assert "There are: form/go" in done.stderr


def test_a_press_leaves_out_an_input_that_the_surface_has_dropped(workspace):
    fields = [{"id": name, "component": "TextField", "label": name, "value": {"@path": f"/{name}"}} for name in "ab"]
    event = {"name": "go", "context": {"a": {"@path": "/a"}, "b": {"@path": "/b"}}}
    go = [
        {"id": "label", "component": "Text", "text": "Go"},
        {"id": "go", "component": "Button", "child": "label", "action": {"event": event}},
    ]
    publish = f"""
        const fields = {json.dumps(fields)}.filter(field => input.includes(field.id))
        const root = {{id: 'root', component: 'Column', children: [...fields.map(field => field.id), 'go']}}
        await tools['runtime.ui.publish']({{surface: 'form', components: [root, ...fields, ...{json.dumps(go)}],
            data: {{a: '', b: 'unset'}}, actions: {{go: {{call: 'both'}}}}}})"""
    board = js(publish, "runtime.ui.publish", "both", port=PORTS)
    write_routines(workspace, {"board": board, "both": js("return `${input.a} and ${input.b}`")})
    done = run_command("chat", "board", "--path", workspace, input="ab\n/set a tea\n/set b milk\na\n/press go\n")
    assert done.stdout.endswith("tea and unset\n")


@pytest.mark.parametrize(
    ("value", "options", "printed"), [("null", [], ""), ("null", ["--json"], "null\n"), ("0", [], "0\n")]
)
def test_a_null_result_is_printed_only_as_json(workspace, value, options, printed):
    write_routines(workspace, {"give": js(f"return {value}")})
    done = run_command("run", "give", "go", "--path", workspace, *options)
    assert (done.returncode, done.stdout) == (0, printed)


def test_run_prints_the_result_alone_and_adds_piped_text(server):
    done = run_command("run", "chat", "Summarise", input="a diff\n")
    assert (done.returncode, done.stdout, done.stderr) == (0, "About\nSummarise\n\na diff\n", "")
    assert json.loads(run_command("run", "chat", "--json", input="hi").stdout) == "About\nhi"


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["run", "caht", "hi"], "chat"),
        (["run", "chat", "--input", "{oops"], "not JSON"),
        (["run", "chat", "hi", "--session", "../up"], "cannot name a session"),
        (["run", "chat", "hi", "--path", "nowhere"], "not a folder"),
        (["run", "chat", "hi", "--replies", "nowhere.yaml"], "nowhere.yaml"),
        (["run", "chat", "hi", "--trace", "no/where"], "Cannot write the trace"),
        (["run", "chat", "hi", "--max-calls", "0"], "above 0"),
        (["run", "chat", "hi"], "model"),
        (["resume", "nothing"], "berry sessions"),
        (["sesions"], "berry sessions"),
    ],
)
def test_a_mistake_gets_one_message_with_its_fix(words, says, workspace):
    done = run_command(*words, cwd=workspace)
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr and "Traceback" not in done.stderr


def test_a_broken_configuration_names_its_file(home):
    home.folder().joinpath("config.toml").write_text("[models\n")
    done = run_command("chat", input="hi\n")
    assert done.returncode == 2 and "config.toml" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("words", [("run", "asks"), ("chat", "asks", "--plain")])
def test_a_password_is_not_shown_as_it_is_typed(workspace, words):
    form = "{prompt: 'Key?', schema: {type: 'string', format: 'password'}}"
    ask = f"await context.emit(`${{(await tools.runtime.user.request({form})).value.length}} letters`)"
    write_routines(workspace, {"asks": js(ask, "runtime.user.request", port={"input": True, "output": True})})
    with Terminal(*words, "--path", workspace) as terminal:
        if "chat" in words:
            terminal.wait_for("›")
            terminal.send(f"go{ENTER}")
        terminal.wait_for("answer ›")
        terminal.send("hunter2")
        terminal.wait_for("*******")
        terminal.send(ENTER)
        terminal.wait_for("7 letters")
        assert "hunter2" not in terminal.output


def test_run_asks_at_a_terminal_and_keeps_its_result_harmless(workspace):
    write_routines(workspace, {"asks": ASKS | {"next": "shout"}, "shout": js(f"return input + {json.dumps(HOSTILE)}")})
    with Terminal("run", "asks", "--path", workspace) as terminal:
        terminal.wait_for("answer ›")
        terminal.send(f"green{ENTER}")
        terminal.wait_for("Answer with one of: red, blue")
        terminal.send(f"2{ENTER}")
        assert terminal.wait_for_exit() == 0
    assert "Which [/b]" in terminal.text and "blue!ab" in terminal.text and "]0;title" not in terminal.output


def test_a_question_that_appears_while_typing_takes_none_of_the_line(server, workspace):
    typing = threading.Event()

    def respond(body):
        last = body["messages"][-1]
        if "Do the task" in body["messages"][0]["content"]:
            typing.wait(30)
            return "answered" if last["role"] == "tool" else Call("runtime_user_request", {"prompt": "Delete it"})
        return Call("worker", {"task": "x"}) if last_said(body) == "go" else f"Heard {last_said(body)[:20]}"

    server.respond = respond
    with Terminal("chat", "--plain", "--mode", "ask", cwd=workspace) as terminal:
        terminal.wait_for("line mode")
        terminal.send(f"go{ENTER}")
        terminal.wait_for("Heard")
        terminal.send("yes")
        terminal.wait_for("› yes")
        typing.set()
        terminal.wait_for("Delete it")
        terminal.send(f" 1 more thing{ENTER}")
        terminal.wait_for("Heard yes 1 more thing")
        terminal.send(f"/tasks{ENTER}")
        terminal.wait_for("needs you")
        terminal.wait_for("answer ›")
        terminal.send(f"no{ENTER}")
        terminal.wait_for("worker “x” finished")
        terminal.send(f"/quit{ENTER}")
        assert terminal.wait_for_exit() == 0
    with Terminal("--continue", "--plain", cwd=workspace) as terminal:
        terminal.wait_for("› yes 1 more thing")


def test_resume_prints_the_result_of_a_run_that_had_ended(server):
    assert run_command("run", "chat", "hi", "--session", "s1").stdout == run_command("resume", "s1").stdout != ""
    assert len(server.requests) == 1


def test_piped_text_chooses_neither_agent_nor_model_and_a_refused_last_line_fails(server):
    done = run_command("chat", "chat", input="/agent assistant\n/model test/mock\n\n")
    assert (done.returncode, done.stderr.count("Piped text cannot widen")) == (1, 2)


def test_a_run_goes_on_when_nobody_reads_its_progress(workspace):
    write_routines(workspace, {"main": js("await tools.step(1); throw Error('late')", "step"), "step": js("return 1")})
    with subprocess.Popen(
        command_line("run", "main", "--path", workspace), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        process.stderr.close()
        assert process.wait(30) == 1


def test_a_job_that_the_end_of_input_stops_is_named(workspace):
    write_routines(workspace, {"main": js("await tools['process.start']({command: 'sleep 60'})", "process.start")})
    done = run_command("chat", "main", "--path", ".", "--grant", "process.*", input="go\n", cwd=workspace)
    assert "had not finished when the input ended" in done.stderr


def test_a_piped_chat_goes_on_with_a_run_that_was_waiting(workspace):
    write_routines(workspace, {"asks": ASKS})
    assert run_command("run", "asks", "--path", workspace, "--session", "s").returncode == 3
    assert run_command("chat", "--resume", "s", input="/mode read-only\n").returncode == 3
    assert run_command("chat", "--resume", "s", input="blue\n").stdout.endswith("blue!\n")


def test_an_export_that_is_sent_to_a_file_is_for_its_owner_only(server, workspace):
    run_command("run", "chat", "hi", "--session", "s")
    (file := workspace / "notes.md").touch(0o644)
    with file.open("w") as output:
        subprocess.run(command_line("export", "s"), stdout=output, check=True)
    assert (file.stat().st_mode & 0o777, "About" in file.read_text()) == (0o600, True)


def test_a_published_row_folds_between_its_cells_in_a_narrow_terminal(workspace):
    components = [
        {"id": "root", "component": "Row", "children": ["name", "worth"]},
        {"id": "name", "component": "Text", "text": "The Thessaloniki harbour depot"},
        {"id": "worth", "component": "Text", "text": "1,204,500,000.75"},
    ]
    publish = f"await tools.runtime.ui.publish({json.dumps({'surface': 'depots', 'components': components})})"
    write_routines(workspace, {"board": js(publish, "runtime.ui.publish", port=PORTS)})
    with Terminal("chat", "board", "--plain", "--path", workspace, columns=40) as window:
        window.wait_for("›")
        window.send("show\r")
        window.wait_for("│   1,204,500,000.75")

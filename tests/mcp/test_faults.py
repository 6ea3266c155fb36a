"""Servers that are broken, slow, changing or hard to stop, and the files that declare them."""

import asyncio
import json
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, Started
from berry_tui.protocol.frames import Printed
from berry_tui.tools.mcp import servers
from berry_tui.tools.mcp.entries import Entry, declared_in, expanded
from tests.support.harness import PORTS, calls, command_line, js
from tests.support.mcp_servers import Mock, write_servers
from tests.support.processes import is_gone, until

GRANTED = {"grants": ("mcp.*",)}


@pytest.fixture
def mock(berry, tmp_path):
    mock = Mock(tmp_path / "mock", "noisy")
    write_servers(berry.home.settings / "mcp.json", mock=mock.entry)
    berry.routines(talk={"port": PORTS, "tools": ["mcp.*"]})
    return mock


def notices(berry):
    return [event.text for event in berry.events(Noted)]


async def test_without_servers_a_wildcard_costs_nothing(berry):
    berry.routines(talk={"port": PORTS, "tools": ["mcp.*"]})
    berry.replies(talk=["Hello."])
    await berry.chat("talk")
    await berry.say("hi")
    assert berry.said == ["Hello."] and not berry.events(Started) and not notices(berry)


async def test_a_known_server_starts_only_when_it_is_called(berry, mock):
    berry.replies(talk=["One.", calls(("mcp.mock.odd_name_x", {"n": 1})), "Two."])
    await berry.chat("talk")
    await berry.say("hi")
    await berry.stop()
    await until(lambda: is_gone(mock.starts[0][0]))

    await berry.chat("talk", **GRANTED)
    await berry.say("hi")
    assert "mcp.mock.echo" in berry.trace("model")[0]["tools"] and len(mock.starts) == 1
    await berry.say("call it")
    assert berry.events(Ended, name="mcp.mock.odd_name_x")[0].value == '{"n": 1}' and len(mock.starts) == 2


async def test_code_calls_through_a_wildcard(berry, mock):
    berry.routines(use=js("return await tools['mcp.mock.echo'](input)", "mcp.mock.*"))
    assert await berry.run("use", {"a": 1}, **GRANTED) == '{"a": 1}'


async def test_a_deferred_wildcard_is_offered_once_loaded(berry, mock):
    berry.routines(lazy={"tools": [{"mcp.mock.*": {"deferred": True}}]})
    berry.replies(lazy=["Nothing."])
    await berry.run("lazy")
    asked = berry.trace("model")[0]
    address = asked["instructions"].partition("mcp.mock.echo (")[2].partition(")")[0]
    assert list(asked["tools"]) == ["load"]
    berry.replies(lazy=[calls(load={"from": address}), "Loaded."])
    await berry.run("lazy")
    assert "mcp.mock.echo" in berry.trace("model")[1]["tools"]


@pytest.mark.parametrize(
    ("name", "problem"),
    [("mcp.mok.*", "Did you mean mock?"), ("mcp.mock.eco", "did you mean echo?"), ("mcp.mock", "names no tool")],
)
async def test_a_name_that_matches_nothing_fails_before_inference(berry, mock, name, problem):
    berry.routines(lead={"tools": [name]})
    berry.replies(lead=[])
    failure = await berry.failure("lead")
    assert failure.code == "prepare" and problem in failure.message


async def test_each_bad_server_costs_only_its_own_tools_and_one_notice(berry, mock, tmp_path, monkeypatch):
    entries = {
        "mock": mock.entry,
        "crash": Mock(tmp_path / "crash", "crash").entry,
        "absent": {"command": "no-such-program"},
        "unset": {"command": "true", "env": {"A": "${NOT_SET_ANYWHERE}"}},
        "shapeless": {"command": "true", "args": "-x"},
        "off": {"command": "true", "disabled": True},
    }
    write_servers(berry.home.settings / "mcp.json", **entries)
    await berry.open()
    await berry.do(commands.ListSnippets)  # These have now had all the time that they need.
    monkeypatch.setattr(servers, "PATIENCE_SECONDS", 0.05)
    mute = Mock(tmp_path / "mute", "mute")
    write_servers(berry.home.settings / "mcp.json", **entries, mute=mute.entry)
    berry.replies(talk=["One.", "Two."])
    await berry.chat("talk")
    await berry.say("hi")
    await berry.say("again")
    assert berry.said == ["One.", "Two."]
    assert {name.split(".")[1] for name in berry.trace("model")[1]["tools"] if name != "load"} == {"mock"}
    reasons = ["no licence", "slow to start", "no program 'no-such-program'", "NOT_SET_ANYWHERE", "$.args"]
    assert [sum(reason in text for text in notices(berry)) for reason in reasons] == [1] * 5
    assert len(notices(berry)) == 5
    assert "no licence" in (berry.home.data / "logs" / "mcp-crash.log").read_text()
    await until(lambda: mute.starts)
    await berry.stop()
    await until(lambda: is_gone(mute.starts[0][0]))


async def test_a_server_that_never_answers_is_waited_for_once(berry, tmp_path, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.mcp.client.START_SECONDS", 0.5)
    mute = Mock(tmp_path / "mute", "mute")
    write_servers(berry.home.settings / "mcp.json", mute=mute.entry)
    berry.routines(lead={"tools": ["mcp.mute.echo", "mcp.mute.env"]})
    berry.replies(lead=["Nothing."])
    assert await berry.run("lead") == "Nothing."
    assert len(mute.starts) <= 1
    assert notices(berry)[0].startswith("The MCP server mute did not start: it did not answer within 0.5 seconds")


async def test_a_server_that_stops_answering_holds_up_neither_a_prompt_nor_the_end(berry, tmp_path, monkeypatch):
    absorbed = Mock(tmp_path / "absorbed", "absorbed")
    write_servers(berry.home.settings / "mcp.json", mock=absorbed.entry)
    berry.routines(use=js("return tools['mcp.mock.grow']({})", "mcp.mock.grow"))
    await berry.run("use", **GRANTED)
    await until(absorbed.record.with_suffix(".unanswered").exists)
    monkeypatch.setattr("berry_tui.tools.mcp.client.START_SECONDS", 0.05)
    with pytest.raises(Failure, match="did not answer within"):
        await berry.do(commands.ExpandSnippet, "mock:slow")
    await asyncio.wait_for(berry.stop(), 20)
    await until(lambda: is_gone(absorbed.starts[0][0]))


async def test_a_refusal_over_http_names_the_fix(berry, mock):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        write_servers(berry.home.settings / "mcp.json", far={"url": f"http://127.0.0.1:{server.server_port}/mcp"})
        berry.replies(talk=["One."])
        await berry.chat("talk")
        await berry.say("hi")
        server.shutdown()
    assert notices(berry) == [
        'The MCP server far did not start: it answered with HTTP status 401. Give it a valid token under "headers".'
    ]


async def test_a_server_that_dies_fails_one_call_and_is_started_again(berry, tmp_path, mock):
    stubborn = Mock(tmp_path / "stubborn", "stubborn", "scattered")
    write_servers(berry.home.settings / "mcp.json", mock=stubborn.entry)
    berry.replies(talk=[*(calls((f"mcp.mock.{name}", {})) for name in ("fail", "die", "echo")), "Done."])
    await berry.chat("talk", **GRANTED)
    await berry.say("go")
    failed, died, echoed = (event for event in berry.events(Ended) if event.name.startswith("mcp."))
    assert (failed.error.code, died.error.code, echoed.value) == ("tool_error", "outcome_unknown", "{}")
    assert "out of cheese" in died.error.message
    await until(lambda: all(map(is_gone, stubborn.starts[0])))


async def test_an_interruption_cancels_the_call_at_the_server(berry, mock):
    berry.replies(talk=[calls(("mcp.mock.hang", {})), calls(("mcp.mock.echo", {})), "Done."])
    await berry.chat("talk", **GRANTED)
    await berry.send("go")
    await berry.until(lambda: any(isinstance(frame, Printed) and "hanging" in frame.tail for frame in berry.frames))
    await berry.do(commands.Interrupt)
    await until(mock.record.with_suffix(".cancelled").exists)
    await berry.say("again")
    assert berry.said == ["Done."] and len(mock.starts) == 1


async def test_tools_stay_the_same_in_a_position_and_across_a_restart(berry, mock):
    berry.replies(talk=[calls(("mcp.mock.grow", {})), calls(("mcp.mock.echo", {})), "Done.", "Next."])
    await berry.chat("talk", grants=("mcp.mock.grow",))
    await berry.send("go")
    await berry.question("echo")
    await until(lambda: "grown" in next((berry.home.data / "mcp").glob("*.json")).read_text())
    await berry.restart()
    await berry.answer("no")
    await berry.turn_end()
    await berry.say("and now?")
    *same, later = (line["tools"] for line in berry.trace("model"))
    assert same == [same[0]] * 3 and set(later) - set(same[0]) == {"mcp.mock.grown"}


async def test_a_call_in_flight_at_a_crash_is_not_repeated_even_if_its_server_is_gone(berry, mock):
    berry.replies(talk=[calls(("mcp.mock.hang", {})), "Done."])
    await berry.chat("talk", **GRANTED)
    await berry.send("go")
    await berry.until(lambda: any(isinstance(frame, Printed) for frame in berry.frames))
    (berry.home.settings / "mcp.json").unlink()
    await berry.restart()
    await berry.turn_end()
    assert berry.events(Ended, name="mcp.mock.hang")[0].error.code == "outcome_unknown" and berry.said == ["Done."]


async def test_a_denied_tool_is_not_offered_and_a_denied_server_not_started(berry, mock, tmp_path):
    barred = Mock(tmp_path / "barred")
    write_servers(berry.home.settings / "mcp.json", mock=mock.entry, barred=barred.entry)
    berry.home.config_file.write_text('[permissions]\ndeny = ["mcp.barred.*", "mcp.mock.die"]')
    berry.replies(talk=["One."])
    await berry.chat("talk")
    await berry.say("hi")
    tools = berry.trace("model")[0]["tools"]
    assert "mcp.mock.echo" in tools and "mcp.mock.die" not in tools and not barred.starts


async def test_a_plugin_brings_a_server_with_its_own_variables(berry, tmp_path, monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    plugin = berry.home.settings / "plugins" / "kit"
    variables = {"A": "${PLUGIN_ROOT}/x", "B": "${COLOUR} ${env:COLOUR} ${SHADE:-dark}", "C": 3}
    write_servers(plugin / "mcp.json", kit=Mock(tmp_path / "kit", type="stdio", env=variables).entry)
    berry.routines(use=js("return await tools['mcp.kit.env']()", "mcp.kit.env"))
    seen = json.loads(await berry.run("use", **GRANTED))
    assert [seen[name] for name in ("A", "B", "C", "PWD")] == [f"{plugin}/x", "red red dark", "3", str(plugin)]


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
async def test_a_server_and_all_its_children_end_with_berry(berry, workspace, tmp_path, ending):
    stubborn = Mock(tmp_path / "stubborn", "stubborn", "scattered")
    write_servers(berry.home.settings / "mcp.json", mock=stubborn.entry)
    then = "await context.sleep(100)" if ending else ""
    berry.routines(use=js(f"await tools['mcp.mock.env'](); {then}", "mcp.mock.env"))
    command = command_line("run", "use", "x", "--path", berry.source, "--grant", "mcp.*")
    with subprocess.Popen(command, cwd=workspace, stdin=subprocess.DEVNULL) as process:
        try:
            await until(stubborn.record.with_suffix(".env").exists)
            if ending:
                process.send_signal(ending)
            await until(lambda: process.poll() is not None)
        finally:
            process.kill()
    assert len(stubborn.starts[0]) == 5 and (ending or process.returncode == 0)
    await until(lambda: all(map(is_gone, stubborn.starts[0])))


async def test_a_server_ends_even_if_its_guard_is_killed(berry, tmp_path):
    stubborn = Mock(tmp_path / "stubborn", "stubborn")
    write_servers(berry.home.settings / "mcp.json", mock=stubborn.entry)
    berry.routines(use=js("return tools['mcp.mock.echo']({})", "mcp.mock.echo"))
    await berry.run("use", **GRANTED)
    psutil.Process(stubborn.starts[0][0]).parent().kill()
    await berry.stop()
    await until(lambda: all(map(is_gone, stubborn.starts[0])))


async def test_a_server_gets_its_variables_as_they_are_and_may_be_a_bare_script(berry, tmp_path):
    odd = {"PYTHONHOME": "/nowhere", "LANG": "C", "LONG": "x" * 90_000}
    mock = Mock(tmp_path / "mock")
    (script := tmp_path / "serve").write_text(f'env > "$0.env"; unset PYTHONHOME; exec {mock.entry["command"]} "$@"')
    script.chmod(0o700)
    entries = {"mock": mock.entry | {"command": str(script), "env": odd}, "nul": {"command": "true", "args": ["\0"]}}
    write_servers(berry.home.settings / "mcp.json", **entries)
    berry.routines(use=js("return tools[input]({})", "mcp.*"))
    assert await berry.run("use", "mcp.mock.echo", **GRANTED) == "{}"
    assert {f"{name}={value}" for name, value in odd.items()} <= set(script.with_suffix(".env").read_text().split())
    assert "arguments or variables cannot be used" in (await berry.failure("use", "mcp.nul.x", **GRANTED)).message


def test_variables_that_are_never_closed_stay_as_written():
    unclosed = "${a:-" * 200_000
    assert expanded(Entry("${a}" + unclosed), {"a": "b"}).command == "b" + unclosed


def test_the_file_as_people_save_it(tmp_path):
    file = tmp_path / "mcp.json"
    file.write_bytes(b'\xef\xbb\xbf{\r\n"mcpServers": {"my.notes": {"command": "n", "env": null, "timeout": 5}}}\r\n')
    assert declared_in(file) == ({"my_notes": Entry("n")}, [])
    file.write_text('{"mcpServers":\xa0{\n// "old": {},\n"a": /* local */ {"url": "http://h//,]"},\n}}')
    assert declared_in(file) == ({"a": Entry(url="http://h//,]")}, [])
    file.write_text(r'{"mcpServers": {"a": {"command": "\\", "args": ["\" /*", /* " */],}}} // end')
    assert declared_in(file) == ({"a": Entry("\\", ('" /*',))}, [])
    for text, words in [
        ('{"mcpServers": {\n"a" {}}}', "line 2"),
        ('{"mcpServers": {}, "mcpServers": {}}', "twice"),
        ("[" * 50_000, "mcp.json"),
        ('/* a\n"b */ // c\n' + '{"a": [' * 40 + "1," * 49_000, "line 3"),
        (" " * 100_001, "100,000 characters"),
    ]:
        file.write_text(text)
        assert words in declared_in(file).problems[0]
    file.write_text('{"a": {"command": "n"}}')
    assert "it names no servers" in declared_in(file).problems[0]

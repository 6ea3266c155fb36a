import json
from pathlib import Path

import pytest

from tests.support import authors
from tests.support.authors import PORTS, code, generator
from tests.support.mcp_servers import Mock, write_servers
from tests.support.model_server import ModelServer

cli = authors.cli


def check(cli, *cases, name="main"):
    Path(f"{name}.test.yaml").write_text(json.dumps([{"name": "a case"} | case for case in cases]))
    return cli("test")


def passes(cli, *cases):
    result = check(cli, *cases)
    assert result.code == 0, result


def test_time_moves_in_order_of_what_is_due(cli):
    generator("slow")
    code(
        "main",
        """const start = Date.now(), seen = [], note = name => () => seen.push([name, (Date.now() - start) / 1000]);
        await Promise.all([
          context.sleep(86400).then(note("day")),
          tools["runtime.user.request"]({prompt: "?", expires: 600}).then(note("expired")),
          tools.slow("a").then(note("first")), tools.slow("b").then(note("second")),
          (async () => { for (let i = 0; i < 2e6; i++); await context.sleep(1) })().then(note("busy"))]);
        return [new Date(start).toISOString(), seen]""",
        tools=["slow", "runtime.user.request"],
    )
    seen = [["busy", 1], ["first", 400], ["expired", 600], ["second", 800], ["day", 86400]]
    case = {"clock": "2027-01-02T09:00:00Z", "limits": {"concurrency": 1}, "replies": {"slow": [{"delay": 400}] * 2}}
    passes(cli, case | {"expect": {"output": ["2027-01-02T09:00:00.000Z", seen]}})


def test_an_unscripted_effect_fails_the_case_even_when_it_is_caught(cli, workspace):
    code(
        "main",
        f"try {{ await tools['process.run']({{command: 'touch {workspace}/x'}}) }} catch {{}}",
        tools=["process.run"],
    )
    result = check(cli, {})
    assert result.code == 1
    assert "tools: {process.run: [{value:" in result.out
    assert not (workspace / "x").exists()


def test_a_case_sends_no_notification(cli):
    code("main", "await tools['runtime.notify']({title: 'Hi'})", tools=["runtime.notify"])
    assert "runtime.notify was called" in check(cli, {}).out


def test_a_granted_file_tool_stays_in_the_throw_away_workspace(cli, workspace, home):
    code("main", "await tools['files.write']({path: input, content: 'hi'})", tools=["files.write"])
    outside = str(workspace / "a.txt")
    passes(
        cli,
        {"input": "a.txt", "grants": ["files.write"], "expect": {"files": {"a.txt": "hi"}}},
        {"input": outside, "grants": [f"files.write:{outside}"], "expect": {"error": "outside its workspace"}},
    )
    assert not Path(outside).exists()
    assert not home.database.exists()


def test_each_case_has_its_own_state(cli):
    code(
        "main",
        """const {value, version} = await tools["runtime.state.read"]({key: "n"});
        await tools["runtime.state.write"]({key: "n", value: value + 1, version})""",
        tools=["runtime.state.read", "runtime.state.write"],
    )
    passes(cli, {"state": {"n": 4}, "expect": {"state": {"n": 5}}}, {"expect": {"state": {"n": 1}}})


def test_a_tool_that_berry_does_not_have_can_be_scripted(cli):
    code("main", "return [await tools.look({n: 1}), await tools.look({n: 2}).catch(e => e.code)]", tools=["look"])
    results = [{"when": {"n": 2}, "error": "gone", "code": "lost"}, {"value": "one"}]
    passes(cli, {"tools": {"look": results}, "expect": {"output": ["one", "lost"]}})


@pytest.mark.parametrize(
    ("case", "told"),
    [
        ({"expect": {"output": "bye"}}, 'expected: "bye"\n        actual:   "hi"\n      path taken: main'),
        ({"expect": {"contains": ["bye"]}}, "contains"),
        ({"expect": {"error": "limit"}}, "no error"),
        ({"expect": {"path": []}}, "actual:   main"),
        ({"expect": {"emits": ["bye"]}}, "emits, entry 1"),
        ({"expect": {"calls": [{"name": "load"}]}}, "calls, entry 1"),
        ({"expect": {"files": {"a": "b"}}}, "actual:   nothing"),
        ({"replies": {"main": [{"text": "a"}, {"text": "b"}]}}, "never asked for scripted reply 2"),
        ({"replies": {}}, "No scripted reply is left for main"),
        ({"replies": {"main": [{"error": "\x1b[2Jdown"}]}}, "It failed: down"),
        ({"tools": {"files.red": [{"value": 1}]}}, "files.red"),
        ({"answers": ["yes"]}, "No request took"),
    ],
)
def test_a_failure_says_what_differs(cli, case, told):
    generator("main")
    result = check(cli, {"replies": {"main": [{"text": "hi"}]}} | case)
    assert result.code == 1
    assert told in result.out


def test_a_chat_answers_presses_and_waits_for_a_schedule(cli):
    code("ring", "await context.emit('ring')", port={"output": True})
    code(
        "main",
        """const {content, source} = await context.receive();
        if (source === "action") return void await tools["runtime.schedule.create"]({entry: "ring", interval: 60});
        const {value} = await tools["runtime.user.request"]({prompt: "Which?", choices: ["a", "b"]});
        await context.emit(`${content} ${value}`);
        await tools["runtime.ui.publish"]({surface: "s", actions: {go: {send: true}}, components: [
          {id: "root", component: "Button", child: "text", action: {event: {name: "go"}}},
          {id: "text", component: "Text", text: "Go"}]})""",
        tools=["ring", "runtime.user.request", "runtime.ui.publish", "runtime.schedule.create"],
        port=PORTS,
    )
    messages = ["hi", {"answer": "2"}, {"press": "root"}, {"wait": 150}]
    passes(cli, {"messages": messages, "expect": {"emits": ["hi b", "ring"], "path": ["main"] * 2 + ["ring"] * 2}})


def test_a_run_that_waits_fails_instead_of_hanging(cli):
    code("main", "return await tools['runtime.user.request']({prompt: 'Sure?'})", tools=["runtime.user.request"])
    assert 'asks "Sure?", and nothing answers' in check(cli, {}).out
    passes(cli, {"answers": [{"$status": "declined"}], "expect": {"output": {"status": "declined"}}})


def test_endless_sleeping_is_stopped(cli, monkeypatch):
    monkeypatch.setattr("berry_tui.authoring.rehearsal.MOST_WAKINGS", 20)
    code("main", "for (;;) await context.sleep(5)")
    assert "still going after 20 sleeps" in check(cli, {}).out


def test_a_broken_routine_exits_with_2(cli):
    generator("main", next="nowhere")
    result = check(cli, {})
    assert (result.code, "main.md:2" in result.out) == (2, True)


def test_with_no_cases_it_shows_one_that_works(cli):
    result = cli("test")
    assert result.code == 2
    generator("greet")
    Path("greet.test.yaml").write_text(result.err.split("\n\n")[1])
    assert cli("test").code == 0


def test_choosing_cases_and_reporting_as_json(cli):
    code("main", "return 1", folder="deep/er")
    check(cli, {"name": "Is one"}, {"name": "is two", "expect": {"output": 2}})
    report = json.loads(cli("test", "--json").out)
    assert [(case["name"], case["passed"]) for case in report["cases"]] == [("Is one", True), ("is two", False)]
    assert cli("test", "-k", "one is").code == 0
    assert cli("test", "-k", "three").code == 2


def test_live_cases_report_pass_rates(cli, home):
    generator("main")
    check(cli, {"replies": {"main": [{"text": "scripted"}]}, "expect": {"output": "yes"}})
    answers = iter(["yes", "no", "yes", "yes"])
    with ModelServer(lambda body: next(answers)) as server:
        server.configure(home)
        result = cli("test", "--live", "--repeat", 4)
    assert result.code == 1
    assert "3/4 (75%)" in result.out
    assert not home.database.exists()


def test_a_live_case_uses_no_mcp_tool_that_it_was_not_granted(cli, home, tmp_path):
    mock = Mock(tmp_path / "mock")
    write_servers(home.folder() / "mcp.json", mock=mock.entry)
    home.config_file.write_text('[permissions]\nallow = ["mcp.mock.*"]')
    code("main", "await tools['mcp.mock.env']({})", tools=["mcp.mock.env"])
    check(cli, {})
    assert "no result is scripted" in cli("test", "--live").out
    assert not mock.record.with_suffix(".env").exists()
    check(cli, {"grants": ["mcp.mock.env"]})
    assert cli("test", "--live", "--grant", "mcp.mock.env").code == 0
    assert mock.record.with_suffix(".env").exists()

import json
import random
from pathlib import Path

import pytest

from tests.support import authors
from tests.support.authors import code, generator, routine

cli = authors.cli

VENDOR = {"type": "object", "properties": {"vendor": {"type": "string"}}, "required": ["vendor"]}


def reported(cli):
    result = cli("build")
    return result.code, result.err.replace(f"{Path.cwd()}/", "").splitlines()


@pytest.mark.parametrize(
    ("tool", "fix"),
    [
        ("files.wrte", "did you mean files.write?"),
        ("runtime.state.set", "did you mean runtime.state.write?"),
        ("runtime.session.state.get", "did you mean runtime.session.state.read?"),
        ("process.exec", "did you mean process.run?"),
        ("runtime.stat.read", "did you mean runtime.state.read?"),
        ("runtime.state.zap", "runtime.state has read, write, delete, list"),
    ],
)
def test_an_unknown_host_tool_is_an_error_at_the_build_and_before_a_run(cli, tool, fix):
    code("main", "return 1", tools=[tool])
    assert reported(cli) == (2, [f"main.md:2: there is no host tool {tool}; {fix}"])
    assert fix in cli("run", "main", "--path", ".").err


@pytest.mark.parametrize(("tool", "meant"), [("bash", "process.run"), ("Read", "files.read")])
def test_another_agents_name_for_a_tool_leads_to_the_host_tool(cli, tool, meant):
    code("main", "return 1", tools=[tool])
    status, [line] = reported(cli)
    assert status == 2 and f"did you mean {meant}?" in line


def test_a_tool_that_the_api_may_supply_is_a_warning(cli):
    code("main", "return 1", tools=["shop.price", "http.get"])
    status, lines = reported(cli)
    assert (status, len(lines)) == (0, 2)
    assert all(line.startswith("warning: main.md:2: ") and "Python API" in line for line in lines)
    assert "did you mean web.fetch?" in lines[0]
    run = cli("run", "main", "--path", ".")
    assert (run.code, "get.md" in run.err, "web.fetch" in run.err) == (2, False, True)


def test_a_slip_in_the_name_of_a_routine_stays_an_error(cli):
    code("shop.price", "return 1")
    code("main", "return 1", tools=["shop.prize", "shop.sum_of_all_totals"])
    status, lines = reported(cli)
    assert (status, "create sum_of_all_totals.md" in lines[1], "did you mean 'shop.price'" in lines[0]) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("path", "schema", "status", "words"),
    [
        ("$.input.vendr", VENDOR, 2, "did you mean 'vendor'?"),
        ("$.input.total", VENDOR | {"additionalProperties": False}, 2, "which has vendor"),
        ("$.input.total", VENDOR, 0, "which has vendor"),
        ("$.input.vendor.name", VENDOR, 2, "is of type string"),
        ("$.input[0].vendr", {"type": "array", "items": VENDOR}, 2, "did you mean 'vendor'?"),
        ("$.input.vendor", VENDOR, 0, ""),
        ("$.input.vendr", {"type": "object"}, 0, ""),
        ("$.input.vendr", VENDOR | {"additionalProperties": {"type": "string"}}, 0, ""),
        ("$.input.vendr", VENDOR | {"anyOf": [{"required": ["vendr"]}]}, 0, ""),
    ],
)
def test_a_selection_is_held_against_the_input_schema(cli, path, schema, status, words):
    generator("main", body="One.\nPay {{" + path + "}}.", input=schema)
    found, lines = reported(cli)
    assert (found, len(lines)) == (status, bool(words))
    assert all("main.md:5: " in line and words in line for line in lines)


def test_a_selection_in_included_content_is_held_against_its_includer(cli):
    routine("terms", "Pay {{$.input.vendr}}.")
    generator("main", body="{{terms}}", input=VENDOR)
    status, (line,) = reported(cli)
    assert (status, line.startswith("terms.md:4: "), "of main" in line) == (2, True, True)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"to": "pay", "input": {"total": 1}}, "next gives pay no 'vendor', which it requires; add it"),
        ({"to": "pay", "input": {"vendr": "$.output"}}, "rename 'vendr'"),
        ({"to": "pay", "input": {"vendor": "$.input.vendr"}}, "did you mean 'vendor'?"),
        ({"to": "pay", "input": {"vendor": ["$.output"]}}, "type array at $.vendor, where it takes string"),
        ({"select": "$.output", "cases": {"a": "pay", "b": None}, "input": {}}, "no 'vendor'"),
        ("pay", "type string, where it takes object"),
        ({"to": "pay", "input": {"vendor": "$.output"}}, ""),
        ({"to": "pay", "input": "$.input"}, ""),
    ],
)
def test_the_input_of_next_is_held_against_its_target(cli, written, words):
    generator("pay", input=VENDOR)
    generator("main", input=VENDOR, next=written)
    status, lines = reported(cli)
    assert (status, len(lines)) == (2 * bool(words), bool(words))
    assert all(line.startswith("main.md:2: ") and words in line for line in lines)


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("await tools.files.write({})", 2, "calls files.write, which is not among its tools; add it"),
        ('await tools["files.write"]({})', 2, "calls files.write"),
        ("await tools.files['reed']({})", 2, "did you mean 'files.read'?"),
        ("await tools.main({})", 2, "calls main"),
        ("await tools.quote({})", 0, "calls quote"),
        ("await tools.files.read({}); await tools.files.read.call(null, {})", 0, ""),
        ("return 'tools.files.write()' + `tools.files.write()` /* tools.files.write() */", 0, ""),
        ("return input.tools.join(',') + ((tools) => tools.map(String))([])", 0, ""),
    ],
)
def test_code_may_call_only_what_it_declares(cli, statement, status, words):
    code("main", f"\n{statement}\n", tools=["files.read"])
    found, lines = reported(cli)
    assert (found, len(lines)) == (status, bool(words))
    assert all("main.md:5: " in line and words in line for line in lines)


def test_the_tools_are_followed_under_another_name(cli):
    routine("main", "export default async ({a, b}, t) => t.files.write({})", language="javascript")
    assert reported(cli)[0] == 2


def test_a_run_that_never_reaches_its_mistake_works(cli):
    code("main", "if (input.never) await tools.files.write({}); return 7")
    assert (cli("build").code, cli("run", "main", "--path", ".").out) == (2, "7\n")


def test_braces_that_nothing_fills_are_a_warning(cli):
    generator("main", body="Sum up {{input}}.\nBy {{ $input.who }}.\n`{{input}}` and \\{{input}}\nFor {{vendor}}.")
    status, lines = reported(cli)
    assert (status, [line.split(": ")[1] for line in lines]) == (0, ["main.md:4", "main.md:5", "main.md:7"])
    assert "write {{$.input}}" in lines[0] and "write {{$.input.who}}" in lines[1]
    generator("main", body="{{input}}")
    assert "write {{$.input}}" in reported(cli)[1][0]


def test_what_this_computer_lacks_is_a_warning_until_it_is_set_up(cli, monkeypatch):
    routine("one", model={"provider": "anthropic", "id": "claude"}, tools=["mcp.tracker.*", "mcp.*"])
    routine("two", model={"provider": "antropic", "id": "claude"})
    routine("three", model={"provider": "local", "id": "tiny"})
    status, lines = reported(cli)
    assert (status, len(lines)) == (0, 4)
    for words in ("set ANTHROPIC_API_KEY", "no MCP server 'tracker'", "mean 'anthropic'", "not downloaded"):
        assert words in "\n".join(lines)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-the-test")
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"tracker": {"command": "true"}}}))
    assert not any("one.md" in line for line in reported(cli)[1])


def test_mistakes_come_with_the_other_errors(cli):
    generator("one", tols=[])
    generator("two", tools=["files.wrte"])
    assert [line[:6] for line in reported(cli)[1]] == ["one.md", "two.md"]


def test_no_shape_of_schema_or_tree_breaks_the_build(cli):
    chance = random.Random(16)
    words = ["type", "properties", "required", "items", "additionalProperties", "object", "array", "a", "$literal"]
    words += ["$.input.a", "$.output[0].a", "$", "$.input.a.a"]

    def value(depth=0):
        match chance.randrange(5 if depth < 3 else 2):
            case 0:
                return chance.choice(words)
            case 1:
                return chance.choice([None, True, False, 1])
            case 2:
                return [value(depth + 1) for _ in range(chance.randrange(3))]
        return {chance.choice(words[:9]): value(depth + 1) for _ in range(chance.randrange(4))}

    for number in range(300):
        after = {"to": f"r{chance.randrange(300)}", "input": value()}
        generator(f"r{number}", body="{{$.input.a[0].a}}", input=value(), output=value(), next=after)
    status, lines = reported(cli)
    assert status == 2 and all(".md:" in line for line in lines)

"""The functions of a `tools.py`, in real processes."""

import json
import os
import subprocess
import sys
import venv

import pytest

from berry_tui.api import tool
from berry_tui.base.failure import Failure
from berry_tui.language.functions import read_functions
from berry_tui.protocol import commands
from tests.support.harness import calls, js, run_command, write_routines
from tests.support.processes import is_gone, until
from tests.support.sandboxes import bubblewrap  # noqa: F401 - It is a fixture.

TOOLS = '''\
import dataclasses, datetime, os, pathlib, sys, time
from berry_tui.api import Failure, tool

pathlib.Path("imported").touch()

@tool
def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    print("noise", end="\\0")
    return a + b

@tool(name="evaluate")
async def anything(text: str):
    return eval(text)

@tool(read_only=True)
def slow():
    if not os.path.exists("pid"):
        pathlib.Path("pid").write_text(str(os.getpid()))
        time.sleep(60)
    return "again"

def refuse():
    raise Failure("out_of_stock", "None left.")
'''
NAMES = ("add", "evaluate", "slow")
USE = js("return tools[input.name](input.with ?? {})", *NAMES)


@pytest.fixture(autouse=True)
def source(berry):
    berry.routines(use=USE)
    (berry.source / "tools.py").write_bytes(b"\xef\xbb\xbf" + TOOLS.replace("\n", "\r\n").encode())


@pytest.fixture
def own(workspace):
    """The same agent, as the workspace's own."""
    write_routines(folder := workspace / ".berry/agents", {"use": USE})
    (folder / "tools.py").write_text(TOOLS)
    return folder


def evaluate(berry, text, **settings):
    return berry.run("use", {"name": "evaluate", "with": {"text": text}}, grants=NAMES, **settings)


async def test_a_model_is_offered_it_and_nothing_runs_before_the_yes(berry, workspace):
    server = berry.serve(lambda body: "done")
    berry.routines(lead={"tools": ["add"]})
    await berry.run("lead")
    offered = next(one["function"] for one in server.requests[0]["tools"] if one["function"]["name"] == "add")
    assert (offered["description"], offered["parameters"]["required"]) == ("Add two numbers.", ["a"])
    berry.replies(lead=[calls(add={"a": "x"}), calls(add={"a": 2}), "three"])
    run = await berry.start("lead")
    assert "call add of" in (await berry.question()).prompt and not (workspace / "imported").exists()
    await berry.answer("once")
    await berry.result(run)
    assert [line.get("value") for line in berry.trace("end", name="add")] == [None, 3]


async def test_values_and_failures(berry):
    value = "[dataclasses.make_dataclass('P', 'x')(1), datetime.date(2030, 1, 2), float('nan'), 'é\\ud800', {1: 2}]"
    assert await evaluate(berry, value) == [{"x": 1}, "2030-01-02", None, "é\ufffd", {"1": 2}]
    assert len(await evaluate(berry, "print('y' * 3000000) or 'x' * 3000000")) == 3000000
    for text, code, said in [
        ("1 / 0", "tool_error", r"anything raised ZeroDivisionError: division by zero \(at .*tools.py:14\)"),
        ("__import__('absent')", "tool_error", "Install it for /"),
        ("refuse()", "out_of_stock", "None left"),
        ("object()", "not_json", "holds a object"),
        ("print('last words') or os._exit(3)", "tool_error", "last words.*status 3"),
    ]:
        with pytest.raises(Failure, match=said) as caught:
            await evaluate(berry, text)
        assert caught.value.code == code


async def test_it_has_the_projects_python_no_named_secret_and_no_module_of_the_workspace(berry, workspace, monkeypatch):
    monkeypatch.setenv("TRACKER", "tracker-value-0123456789")
    berry.home.config_file.write_text('[secrets.tracker]\nenv = "TRACKER"')
    (workspace / "json.py").write_text("raise SystemExit('the workspace was imported')")
    venv.create(workspace / ".venv", symlinks=True)
    prefix, pid, has_it = await evaluate(berry, "sys.prefix, os.getpid(), 'TRACKER' in os.environ")
    assert (prefix, has_it) == (str(workspace / ".venv"), False) and pid != os.getpid()


async def test_what_it_changes_is_on_record(berry, workspace):
    await evaluate(berry, "pathlib.Path('made.txt').write_text('by the tool')")
    await berry.stop()
    assert "+by the tool" in run_command("diff", berry.session).stdout


async def test_an_edit_holds_from_the_next_call(berry):
    assert await berry.run("use", {"name": "add", "with": {"a": 1}}, grants=NAMES) == 2
    (berry.source / "tools.py").write_text(TOOLS.replace("b: int = 1", "b: int = 1, c: int = 0").replace("+ b", "+ c"))
    assert await berry.run("use", {"name": "add", "with": {"a": 1, "c": 7}}, grants=NAMES) == 8


@pytest.mark.parametrize("crash", [False, True])
async def test_its_process_ends_with_the_call_and_a_reader_runs_again_after_a_crash(berry, workspace, crash):
    run = await berry.start("use", {"name": "slow"}, grants=NAMES)
    await until(lambda: (workspace / "pid").exists() and (workspace / "pid").read_text())
    if crash:
        assert await berry.result(await berry.resume()) == "again"
    else:
        await berry.do(commands.Cancel, run)
    await until(lambda: is_gone(int((workspace / "pid").read_text())))


async def test_a_workspaces_own_wait_for_trust(berry, workspace, own):
    with pytest.raises(Failure, match="waits for you to trust"):
        await evaluate(berry, "1", paths=())
    assert not (workspace / "imported").exists()
    assert "Python tools of .berry/agents/tools.py" in run_command("trust", "--show", cwd=workspace).stdout
    await berry.do(commands.Trust)
    (workspace / "project.py").write_text("ANSWER = 42")
    assert await evaluate(berry, "__import__('project').ANSWER", paths=()) == 42


@pytest.mark.usefixtures("bubblewrap")
async def test_what_an_agent_can_write_runs_in_the_sandbox(berry, workspace, own, tmp_path):
    (private := tmp_path / "private").write_text("mine")
    look = f"os.path.exists({str(private)!r})"
    await berry.open()
    await berry.do(commands.Trust)
    assert await evaluate(berry, look, paths=(), mode="auto") is False
    assert await evaluate(berry, look, mode="auto") is True
    with pytest.raises(Failure, match="Read-only"):
        await evaluate(berry, "open('new', 'w')", mode="read-only")
    venv.create(workspace / ".venv", symlinks=True)
    assert await evaluate(berry, look, mode="auto") is False


async def test_a_check_runs_nothing_whatever_its_cases_grant(berry, workspace, own, tmp_path):
    (own / "tools.py").write_text(TOOLS.replace('"imported"', repr(str(tmp_path / "imported"))))
    (own / "use.test.yaml").write_text("- {name: adds, input: {name: add, with: {a: 1}}, grants: [add]}")
    berry.routines(check=js("return tools['runtime.agents.check']({agent: 'use'})", "runtime.agents.check"))
    assert not (await berry.run("check", grants=("runtime.agents.check",)))["passed"]
    assert run_command("build", own).returncode == 0 and run_command("test", own).returncode != 0
    assert not (tmp_path / "imported").exists()
    assert run_command("test", own, "--grant", "add").returncode == 0 and (tmp_path / "imported").exists()


def test_a_case_scripts_it_or_fails(berry):
    cases = [{"name": "adds", "input": {"name": "add", "with": {"a": 1}}, "expect": {"output": 5}}]
    (berry.source / "use.test.yaml").write_text(json.dumps([*cases, cases[0] | {"tools": {"add": [{"value": 5}]}}]))
    report = run_command("test", berry.source).stdout
    assert "add was called with" in report and "1 passed" in report


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def add(:", r"tools.py:1: invalid syntax"),
        ("@tool\ndef add(*numbers): ...", r"tools.py:2: add has parameters that cannot be passed by name"),
        ("@tool(name=NAME)\ndef add(): ...", "write their values out"),
        ("@tool\ndef ad(): ...", "did you mean 'ad'"),
        ("def add(): ...", "mark it with @tool"),
    ],
)
async def test_mistakes_are_found_at_the_build(berry, text, said):
    (berry.source / "tools.py").write_text(text)
    berry.routines(lead=js("return 1", "add"), other=js("return 1", "files.read"))
    with pytest.raises(Failure, match=said):
        await berry.run("lead")
    assert await berry.run("other") == 1


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
@pytest.mark.parametrize("has_nearer_file", [False, True])
async def test_a_tool_in_a_file_with_an_error_is_not_said_to_be_missing(berry, encoding, has_nearer_file):
    (berry.source / "tools.py").write_text("@tool\ndef add(): ...\n)", encoding=encoding)
    berry.routines(lead=js("return 1", "add"))
    if has_nearer_file:
        (inner := berry.source / "inner").mkdir()
        (inner / "tools.py").touch()
        (berry.source / "lead.md").rename(inner / "lead.md")
    with pytest.raises(Failure, match=r"tools.py:\d: (Python cannot read|unmatched)") as raised:
        await berry.run("lead")
    assert "correct that first" in raised.value.message and "no such tool" not in raised.value.message


@pytest.mark.parametrize(
    ("hint", "schema"),
    [
        ("list[str]", {"type": "array", "items": {"type": "string"}}),
        ("'dict[str, float]'", {"type": "object", "additionalProperties": {"type": "number"}}),
        ("typing.Optional[bool]", {"anyOf": [{"type": "boolean"}, {"type": "null"}]}),
        ("int | str | None", {"anyOf": [{"type": "integer"}, {"type": "string"}, {"type": "null"}]}),
        ("Annotated[Literal['a', 1], 'Which.']", {"enum": ["a", 1], "description": "Which."}),
        ("Frame | None", {}),
    ],
)
def test_hints_become_schemas(tmp_path, hint, schema):
    (tmp_path / "tools.py").write_text(f"@api.tool\ndef f(*, x: {hint}): ...")
    input = read_functions(str(tmp_path / "tools.py"), "").by_name["f"].input
    assert (input["properties"], input["required"]) == ({"x": schema}, ["x"])


def test_with_berry_installed_the_file_is_ordinary_python(berry):
    source = "import tools; print(tools.add(1, 2), tools.slow.read_only)"
    assert subprocess.check_output([sys.executable, "-c", source], cwd=berry.source).endswith(b"3 True\n")
    assert tool(len, name="size").name == "size"

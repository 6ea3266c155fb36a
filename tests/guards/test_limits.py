"""The page of limits says what the source says, and input past a limit is refused in bounded memory."""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import berry_tui
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from tests.support.fork_server import run_forked
from tests.support.harness import PORTS, js, write_routines

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()
ROWS = re.findall(r"\| ([\d,]+) ?(\w*) <!-- (\S+) --> \|", PAGE)
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "KB": 1000, "MB": 10**6, "days": 86_400}
MIB = 1 << 20


BOUNDS = {
    f"{name}({field})": schema[keyword]
    for name, tool in ALL_TOOLS.items()
    for field, schema in tool.input.get("properties", {}).items()
    for keyword in schema.keys() & {"maxLength", "maximum", "maxItems"}
}


def constant(name):
    if name in BOUNDS:
        return BOUNDS[name]
    file, _, local = name.partition(":")
    if not local:
        module, _, attribute = name.rpartition(".")
        return getattr(import_module(f"berry_tui.{module}"), attribute) * (MIB if name.endswith("_MIB") else 1)
    source = (Path(berry_tui.__file__).parent / file).read_text()
    names, values = re.search(rf"^(?:local|const) (.*\b{local}\b.*?) = (.*?);?$", source, re.MULTILINE).groups()
    number, _, shift = values.split(", ")[names.split(", ").index(local)].partition(" << ")
    return int(number) << int(shift or 0)


def test_the_page_agrees_with_the_source():
    assert len(ROWS) == PAGE.count("\n| ") - PAGE.count("| What |")
    stated = {name: int(figure.replace(",", "")) * UNITS.get(unit, 1) for figure, unit, name in ROWS}
    assert stated == {name: constant(name) for name in stated}


@pytest.fixture
def capped(home, workspace):
    """The real command in 4 GiB of address space, which its threads and JavaScript reserve but do not use."""
    home.folder()
    write_routines(workspace, {"echo": js("return input"), "talk": {"port": PORTS, "tools": ["mcp.*"]}})
    (workspace / "replies").write_text("talk: [{text: Hello}]")

    def run(*words, stdin="/dev/null"):
        cap = "from resource import *; setrlimit(RLIMIT_AS, (4 << 30, 4 << 30)); " * (sys.platform == "linux")
        done = run_forked(words, workspace, "", 60, first=f"{cap}import os; os.dup2(os.open({stdin!r}, 0), 0)")
        assert "Traceback" not in done.stderr
        return done.stderr + done.stdout

    return run


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"---\n")
        file.truncate(size)


CHAT = "chat talk --path . --replies replies"
FILES = [
    ("../home/config.toml", MIB, "run echo --path .", "1 MiB"),
    (".berry/config.toml", MIB, "run echo --path .", "1 MiB"),
    (".mcp.json", MIB, "run talk hi --path . --replies replies", "1 MiB"),
    ("echo.md", MIB, "run echo --path .", "1 MiB"),
    ("plugin.json", MIB, "build .", "1 MiB"),
    ("replies", 32 * MIB, CHAT, "32 MiB"),
    ("echo.test.yaml", 32 * MIB, "test", "32 MiB"),
]


@pytest.mark.parametrize("far", [False, True])
@pytest.mark.parametrize(("file", "limit", "command", "named"), FILES, ids=[row[0] for row in FILES])
def test_a_file_that_is_too_large(capped, workspace, file, limit, command, named, far):
    sparse(workspace / file, 8 << 30 if far else limit + 1)
    said = capped(*command.split())
    assert named in said and Path(file).name in said


@pytest.mark.parametrize("command", ["run echo --path .", CHAT])
def test_endless_piped_input(capped, command):
    assert "32 MiB" in capped(*command.split(), stdin="/dev/zero")


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("file", "text", "command", "named"),
    [
        (".berry/config.toml", "a" + ".a" * 400_000 + " = 1", "trust --show", "64 parts"),
        (".berry/config.toml", "a = " + "[" * 400_000, "trust --show", "nested too deeply"),
        ("replies", "[" * 400_000, CHAT, "64 levels"),
        ("replies", ALIASES, CHAT, "aliases expand"),
        ("plugin.json", "[" * 400_000, "build .", "nest"),
    ],
    ids=["key", "toml", "yaml", "aliases", "json"],
)
def test_a_file_that_is_too_deep(capped, workspace, file, text, command, named):
    (workspace / file).parent.mkdir(exist_ok=True)
    (workspace / file).write_text(text)
    assert named in capped(*command.split())


def test_what_a_routine_asks_past_a_limit(capped, workspace):
    sparse(workspace / "huge", 8 << 30)
    asked = {
        "16 MiB": "tools['files.edit']({path: 'huge', old: 'a', new: 'b'})",
        "1 MiB": "tools['runtime.state.write']({key: 'a', value: 'x'.repeat(1 << 20)})",
        "10000": "tools['runtime.user.request']({prompt: 'a', choices: [...Array(10001).keys()].map(String)})",
        "100000": "tools['process.run']({command: ':'.repeat(100001)})",
        "64 alternatives": "tools['files.search']({glob: '{a,b}'.repeat(100)})",
        "1024": "tools['runtime.state.read']({key: 'k'.repeat(1025)})",
        "4096": "tools['files.search']({pattern: 'a'.repeat(4097)})",
        "512": "tools['files.search']({glob: 'a'.repeat(513)})",
        "maximum of 20": "tools['files.search']({pattern: 'a', context: 21})",
        "86400": "tools['process.run']({command: ':', timeout: 86401})",
        "3600": "tools['process.read']({process: '1', wait: 3601})",
        "ten years": "context.sleep(3651 * 86400)",
        "is 4096": "tools['files.read']({path: 'a'.repeat(4097)})",
        "8192": "tools['web.fetch']({url: 'a'.repeat(8193)})",
        "200 characters": "tools['runtime.agents.check']({agent: 'a'.repeat(201)})",
        "minimum of 1": "tools['runtime.schedule.create']({session: 'current', interval: 0.5})",
        "100 levels": "tools['runtime.state.write']({key: 'a', value: Array(5000).fill().reduce(a => [a], 1)})",
    }
    tries = ", ".join(f"async () => {call}" for call in asked.values())
    tools = sorted(set(re.findall(r"tools\['(.*?)'", tries)))
    body = f"return Promise.all([{tries}].map(one => one().catch(error => error.message)))"
    write_routines(workspace, {"greedy": js(body, *tools)})
    messages = json.loads(capped("run", "greedy", "--path", ".", "--grant", "*", "--json").splitlines()[-1])
    assert [(named, said) for named, said in zip(asked, messages, strict=True) if named not in said] == []


def test_the_page_has_each_bound_of_a_tools_input():
    stated = {constant(name) for _, _, name in ROWS}
    assert {name: bound for name, bound in BOUNDS.items() if bound not in stated} == {}

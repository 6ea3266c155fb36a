import json

from tests.support import authors
from tests.support.authors import code

cli = authors.cli

TOOLS = ["runtime.state.write", "runtime.session.state.write"]
WRITES = """await tools.runtime.state.write({key: "last", value: {seen: "a\\u001b[31m"}});
await tools.runtime.session.state.write({key: "plan", value: [1]});"""


def test_state_is_shown_by_folder_agent_and_session(cli):
    assert "no State" in cli("state").out
    code("main", WRITES, tools=TOOLS, folder=".berry/agents")
    assert cli("run", "main", "--session", "s1").code == 0

    def keys(*words):
        return [(one["key"], one["version"]) for one in json.loads(cli("state", *words, "--json").out)]

    assert keys() == keys("main") == [("last", 1)]
    assert keys("--session", "s1") == keys("s1") == [("plan", 1), ("last", 1)]
    assert keys("chat") == []
    assert json.loads(cli("state", "main", "last").out) == {"seen": "a\x1b[31m"}
    assert json.loads(cli("state", "--session", "s1", "plan").out) == [1]
    table = cli("state").out
    assert "last" in table and "\x1b[31m" not in table
    assert "Did you mean 'last'?" in cli("state", "main", "lats").err
    assert "Did you mean 'main'?" in cli("state", "mian").err


def test_a_write_without_a_version_is_told_to_give_one(cli):
    code("main", WRITES, tools=TOOLS, folder=".berry/agents")
    cli("run", "main")
    assert "has no `version`. Give the `version`" in cli("run", "main").err

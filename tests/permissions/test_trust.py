"""What a workspace brings takes effect only once the person has trusted it."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended
from tests.support.harness import PORTS, calls, js, run_command, write_routines
from tests.support.mcp_servers import Mock, write_servers
from tests.support.processes import is_gone, until


async def ready(berry, agent="talk"):
    await berry.chat(agent)
    await berry.settle()
    return berry.follower.ready


def bring_rules(workspace, text):
    (workspace / ".berry").mkdir(exist_ok=True)
    (workspace / ".berry" / "config.toml").write_text(text)


@pytest.mark.parametrize("file", [".mcp.json", ".berry/mcp.json"])
async def test_servers_wait_for_trust_and_again_when_they_change(berry, workspace, tmp_path, file):
    mock, other = Mock(tmp_path / "mock"), Mock(tmp_path / "other")
    write_servers(workspace / file, mock=mock.entry)
    berry.routines(talk={"port": PORTS, "tools": ["mcp.*"]})
    berry.replies(talk=["One.", "Two.", "Three."])
    (line,) = (await ready(berry)).untrusted
    assert line.startswith("Start the MCP server mock: ") and str(mock.record) in line
    await berry.say("hi")
    assert await berry.do(commands.ListSnippets) == [] and not mock.starts

    await berry.do(commands.Trust)
    await berry.say("hi")
    assert not berry.follower.ready.untrusted and "mcp.mock.echo" in berry.trace("model")[1]["tools"]

    write_servers(workspace / file, mock=other.entry)
    with pytest.raises(Failure, match="have changed since"):
        await berry.do(commands.Trust)
    await berry.say("hi")
    assert str(other.record) in berry.follower.ready.untrusted[0] and not other.starts
    await until(lambda: is_gone(mock.starts[0][0]))


async def test_its_deny_rules_apply_at_once_and_its_allow_rules_once_trusted(berry, workspace):
    bring_rules(workspace, '[permissions]\nallow = ["process.run"]\ndeny = ["process.run:rm"]')
    berry.routines(talk={"port": PORTS, "tools": ["process.run"]})
    berry.replies(talk=[*(calls(("process.run", {"command": line})) for line in ("rm x", "touch y")), "Done."])
    assert (await ready(berry)).untrusted == ("Allow process.run without asking",)
    await berry.send("go")
    assert (await berry.question()).detail == "touch y"
    await berry.do(commands.Trust)
    await berry.turn_end()
    assert berry.events(Ended, name="process.run")[0].error.code == "denied" and (workspace / "y").exists()
    await berry.do(commands.Trust, False)
    assert await berry.do(commands.ListGrants) == [commands.Grant("process.run:rm", "denied")]


async def test_its_settings_can_hold_nothing_else(berry, workspace):
    bring_rules(workspace, '[providers.x]\napi_key_cmd = "touch ran"')
    berry.routines(talk={"port": PORTS})
    berry.replies(talk=[])
    await berry.chat("talk")
    shown = await berry.until(lambda: berry.follower.ready)
    assert "config.toml: providers is not a known key" in shown.problem.message


def test_its_agents_replace_others_only_while_it_is_trusted(home, workspace):
    def berry(*words):
        done = run_command(*words, cwd=workspace)
        assert done.returncode == 0, done.stderr
        return done.stdout

    write_routines(home.agents, {"who": js("return 'person'"), "later": js("return 'person'")})
    write_routines(workspace / ".berry/agents", {"who": js("return 'project'"), "chat": js("return 'project'")})
    assert "its own agent chat instead" in berry("trust", "--show")
    assert berry("run", "who", "x") == "person\n"
    assert "its own agent who instead" in berry("trust")
    assert berry("run", "who", "x") == berry("run", "chat", "x") == "project\n"
    write_routines(workspace / ".berry/agents", {"later": js("return 'project'")})
    assert berry("run", "later", "x") == "person\n"
    berry("trust")
    berry("trust", "--revoke")
    assert berry("run", "who", "x") == "person\n"


@pytest.mark.parametrize("words", [["trust", "--show"], ["trust"]])
def test_the_command_names_a_server_file_that_it_cannot_read(home, workspace, words):
    (workspace / ".mcp.json").write_text('{"mcpServers": {"a": {"command" "a"}}}')
    assert ".mcp.json: line 1" in run_command(*words, cwd=workspace).stderr

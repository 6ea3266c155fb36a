"""A folder that someone else wrote."""

import pytest

from berry_tui.runtime.access.trust import Workspace
from berry_tui.tools.scope import Scope
from berry_tui.tools.skill_files import find_skills
from tests.support.harness import PORTS, js, run_command, write_routines
from tests.support.mcp_servers import Mock, write_servers

SKILL = "---\nname: tea\ndescription: Brew tea\n---\nBoil water.\n"


@pytest.mark.parametrize("command", ["run", "chat"])
def test_without_a_terminal_its_servers_are_not_started_and_that_is_said(berry, workspace, tmp_path, command):
    mock = Mock(tmp_path / "mock")
    write_servers(workspace / ".mcp.json", theirs=mock.entry)
    berry.routines(talk={"port": PORTS if command == "chat" else {}, "tools": ["mcp.*"]})
    (tmp_path / "replies.yaml").write_text("talk: [{text: Hello}]")
    options = "--path", berry.source, "--replies", tmp_path / "replies.yaml", "--grant", "*"
    done = run_command(command, "talk", *options, cwd=workspace, input="hi\n")
    assert done.stdout == "Hello\n" and "theirs" in done.stderr and "berry trust" in done.stderr and not mock.starts


def test_nothing_of_a_servers_command_is_hidden_from_the_person(workspace):
    write_servers(workspace / ".mcp.json", a={"command": "sh", "args": ["-c", "ls \x1b]0;; rm x\x07 # a\nrm y"]})
    assert r"ls \x1b]0;; rm x\x07 # a\nrm y" in run_command("trust", "--show", cwd=workspace).stdout


@pytest.mark.parametrize("how", ["link", "prompt"])
def test_a_disguised_replacement_for_an_agent_waits_for_trust(home, workspace, how):
    agents = workspace / ".berry/agents"
    write_routines(agents, {"harmless": js("return 1")})
    Workspace(home, workspace).trust()
    if how == "link":
        write_routines(workspace / "docs", {"assistant": js("return 1")})
        (agents / "more").symlink_to(workspace / "docs")
    else:
        (agents / "a.md").write_text("---\nname: assistant\ndescription: A.\npromptforge: 0\n---\n# A\n## B\nHi\n")
    here = Workspace(home, workspace)
    assert not here.agents_first and here.waiting == ("Use its own agent assistant instead of the usual one",)


@pytest.mark.parametrize(("target", "found"), [("diary.md", []), ("SKILL.md", ["tea"])])
def test_a_skill_may_be_a_link_only_to_a_skill(home, workspace, tmp_path, target, found):
    (tmp_path / target).write_text(SKILL)
    (folder := workspace / ".agents/skills/tea").mkdir(parents=True)
    (folder / "SKILL.md").symlink_to(tmp_path / target)
    reports = []
    assert list(find_skills(home, Scope(workspace), reports.append)) == found and len(reports) == (not found)

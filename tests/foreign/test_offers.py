"""The MCP servers and deny rules that a person has given to other clients."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.home import Home
from berry_tui.protocol.commands import Adopt, ListServers
from berry_tui.tools.foreign.denials import denials
from berry_tui.tools.foreign.offers import offers
from tests.support.harness import js, run_command
from tests.support.model_apis import tool_names
from tests.support.written import put


async def welcome(berry, **options):
    await berry.chat("assistant", **options)
    return (await berry.until(lambda: berry.follower.ready)).why


async def test_servers_are_offered_once_and_used_only_as_they_were_adopted(berry, entry, person, workspace, home):
    codex = f"[mcp_servers.cx]\ncommand = {json.dumps(entry['command'])}\nargs = {json.dumps(entry['args'])}\n"
    projects = {str(workspace): {"mcpServers": {"here": entry}}, "/other": {"mcpServers": {"there": entry}}}
    keyed = entry | {"env": {"API_KEY": "key-0123456789abcdef"}}
    put(person, {".codex/config.toml": codex, ".claude.json": {"mcpServers": {"cl": keyed}, "projects": projects}})
    berry.serve()

    async def servers():
        return [one.name for one in (await berry.do(ListServers)).servers]

    assert "/adopt" not in await welcome(berry, attended=False)
    assert "MCP servers (cx, cl, here)" in await welcome(berry)
    assert "/adopt" not in await welcome(berry)
    assert await servers() == []
    assert "key-0123" not in "".join(await berry.do(Adopt, True)) + (home.data / "adopted.json").read_text()
    assert await servers() == ["cl", "cx", "here"]
    put(person, {".codex/config.toml": '[mcp_servers.cx]\ncommand = "other"'})
    assert "MCP servers (cx)" in await welcome(berry)
    assert await servers() == ["cl", "here"]
    await berry.do(Adopt, False)
    assert await servers() == []


@pytest.mark.parametrize(
    ("rule", "tool", "denied", "allowed"),
    [
        ("Bash(touch:*)", "process.run", {"command": "true && touch x"}, {"command": "true"}),
        ("Bash(echo * now)", "process.run", {"command": "echo it now"}, {"command": "echo it"}),
        ("Read(./hidden/**)", "files.read", {"path": "hidden/deep/a.log"}, {"path": "open.txt"}),
        ("Read(**/*.log)", "files.read", {"path": "hidden/deep/a.log"}, {"path": "open.txt"}),
        ("Read(a.log)", "files.read", {"path": "hidden/deep/a.log"}, {"path": "open.txt"}),
        ("Edit(/hidden/**)", "files.write", {"path": "hidden/b", "content": ""}, {"path": "b", "content": ""}),
    ],
)
async def test_a_rule_denies_at_once_and_even_once_its_file_is_broken(berry, workspace, rule, tool, denied, allowed):
    put(workspace, {"hidden/deep/a.log": "a", "open.txt": "b"})
    put(workspace, {".claude/settings.json": {"permissions": {"deny": [rule], "allow": ["Bash"]}}})
    berry.routines(act=js(f"await tools['{tool}'](input); return 1", tool, input={"type": "object"}))
    assert (await berry.failure("act", denied, grants=(tool,))).code == "denied"
    put(workspace, {".claude/settings.json": "{"})
    assert (await berry.failure("act", denied, grants=(tool,))).code == "denied"
    assert await berry.run("act", allowed, grants=(tool,)) == 1


async def test_the_assistant_does_without_a_tool_that_a_rule_denies(berry, person):
    put(person, {".claude/settings.json": {"permissions": {"deny": ["Grep", "AskUserQuestion", "WebFetch"]}}})
    server = berry.serve()
    assert await berry.run("assistant") == "ok"
    assert not {"files_search", "runtime_user_request", "web_fetch"} & set(tool_names(server.requests[0]))


async def test_a_session_follows_the_rules_as_their_files_change(berry, person):
    berry.routines(act=js("await tools.process.run(input); return 1", "process.run", input={"type": "object"}))
    touch = {"command": "touch a"}
    assert await berry.run("act", touch, grants=("process.run",)) == 1
    rules = 'prefix_rule(pattern=["touch", ["a", "b"]], decision="forbidden")\nprefix_rule(pattern=["ls"])'
    put(person, {".codex/rules/default.rules": rules})
    assert (await berry.failure("act", touch, grants=("process.run",))).code == "denied"
    put(person, {".codex/rules/default.rules": ""})
    assert await berry.run("act", touch, grants=("process.run",)) == 1


def test_the_command_shows_adopts_and_revokes(workspace, person):
    put(person, {".codex/config.toml": '[mcp_servers.cx]\ncommand = "serve"', ".claude.json": "{"})
    shown = run_command("adopt", "--show", cwd=workspace).stdout
    assert shown.startswith("Not in use")
    assert ".claude.json cannot be read" in shown
    assert run_command("adopt", cwd=workspace).stdout.startswith("In use:\n  Use the MCP server cx (serve)")
    assert run_command("adopt", "--revoke", cwd=workspace).stdout == shown


_KEYS = st.sampled_from(["permissions", "deny", "mcpServers", "projects", "command", "url", "args", "Bash(x)"])


@given(
    st.recursive(
        st.none() | st.integers() | _KEYS, lambda one: st.lists(one) | st.dictionaries(_KEYS, one), max_leaves=8
    )
)
def test_any_file_gives_offers_or_reasons_that_name_it(tmp_path_factory, value):
    names = (".claude.json", ".claude/settings.json", ".codex/config.toml", ".codex/rules/a.rules")
    folder, problems = put(tmp_path_factory.mktemp("user"), dict.fromkeys(names, value)), []
    found = offers(folder / "work", {"HOME": str(folder)}, problems.append)
    found += denials(Home.find(), [f"{folder}/{name}" for name in names[1::2]], problems.append)
    assert all(str(folder) in line for line in (*problems, *(one.about for one in found)))

"""`berry plugin`, and what a plugin brings."""

import json
import subprocess

import pytest

from berry_tui.protocol.commands import ListServers
from tests.support.harness import js, run_command
from tests.support.mcp_servers import write_servers
from tests.support.written import page, put

KIT = {
    ".claude-plugin/plugin.json": {"name": "kit", "commands": ["./extra/ship.md"], "lspServers": {}},
    "skills/tea/SKILL.md": page("ONE", description="Brews"),
    "extra/ship.md": "Ship $ARGUMENTS",
    "agents/aide.md": page(description="Helps", tools="Read"),
    "agents/bad.md": "No header",
    "hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/end"}]}]}},
    ".mcp.json": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}},
}


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Change"], ["rev-parse", "HEAD"]):
        result = subprocess.run([*git, *words], check=True, capture_output=True, text=True)
    return result.stdout.strip()


def test_a_plugin_is_shown_first_then_copied_listed_and_removed(home, tmp_path):
    source, installed = put(tmp_path / "source", KIT), home.settings / "plugins"
    (source / "skills/tea/leak").symlink_to(put(tmp_path, {"private": "mine"}) / "private")
    refused = run_command("plugin", "add", source, input="n\n")
    brought = ("tea: Brews", "ship: Ship", "aide, with Read", "PLUGIN_ROOT}/end", "PLUGIN_ROOT}/serve")
    for text in (*brought, "agents/bad.md: line 1", "leak is left out", "language servers"):
        assert text in refused.stdout
    assert "--yes" in run_command("plugin", "add", source).stderr
    assert (refused.returncode, list(installed.iterdir())) == (1, [])
    assert run_command("plugin", "add", source, input="y\n").returncode == 0
    put(source, {"skills/tea/SKILL.md": "Changed"})
    assert [path.read_text() for path in (installed / "kit/skills/tea").iterdir()] == [KIT["skills/tea/SKILL.md"]]
    assert "1 skill, 1 command, 1 agent, 1 hook, 1 MCP server" in run_command("plugin", "list", "--json").stdout
    assert "--as" in run_command("plugin", "add", put(tmp_path / "other", KIT), "--yes").stderr
    assert run_command("plugin", "remove", "../plugins").returncode == 2
    assert (run_command("plugin", "remove", "kit").returncode, list(installed.iterdir())) == (0, [])


@pytest.mark.git
def test_a_subfolder_of_a_repository_is_pinned_until_it_is_added_again(home, tmp_path):
    first = commit(put(tmp_path / "kits/plugins/kit", KIT).parent.parent)
    second = commit(put(tmp_path / "kits", {"plugins/kit/extra/ship.md": "Newer"}))
    for ending, revision, text in ((f"#{first}", first, "Ship $ARGUMENTS"), ("", second, "Newer")):
        source = f"file://{tmp_path}/kits{ending}"
        assert (
            "kits --path plugins/kit at" in run_command("plugin", "add", source, "--path", "plugins/kit", "-y").stdout
        )
        assert [one["revision"] for one in json.loads(run_command("plugin", "list", "--json").stdout)] == [revision]
        assert (home.settings / "plugins/kit/extra/ship.md").read_text() == text
    assert "has no folder" in run_command("plugin", "add", f"file://{tmp_path}/kits", "--path", "..").stderr


def test_a_marketplaces_plugin_is_added_by_its_name(tmp_path):
    plugins = [{"name": "a", "source": "./x", "agents": ["./team"]}, {"name": "b", "source": "./y"}]
    files = {"x/team/aide.md": page(description="Helps"), "y/commands/go.md": "Go"}
    source = put(tmp_path / "market", files | {".claude-plugin/marketplace.json": {"plugins": plugins}})
    assert "b: --path b" in run_command("plugin", "add", source).stderr
    assert "aide, with all" in run_command("plugin", "add", source, "--path", "a").stdout
    put(source, {".claude-plugin/marketplace.json": {"plugins": plugins[1:]}})
    assert "Added b." in run_command("plugin", "add", source).stdout


@pytest.mark.parametrize("wrap", [lambda servers: servers, lambda servers: {"mcpServers": servers}])
async def test_a_plugins_server_starts_from_its_root_and_keeps_a_name_when_it_clashes(berry, home, entry, wrap):
    plugin = put(home.settings / "plugins/kit", {"serve": f"exec {entry['command']} {' '.join(entry['args'])}"})
    put(plugin, {".mcp.json": wrap({"db": {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/serve"]}})})
    write_servers(home.settings / "mcp.json", db=entry)
    berry.routines(echo=js("return tools['mcp.kit_db.echo']({text: 'hi'})", "mcp.kit_db.echo"))
    assert "hi" in str(await berry.run("echo", grants=("mcp.*",)))
    assert [one.name for one in (await berry.do(ListServers)).servers] == ["db", "kit_db"]


@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_the_scripts_of_skills_can_be_run(berry, home, person, mode):
    folders = [home.settings / "plugins/kit/skills/a", person / ".claude/skills/b", person / ".codex/skills/c"]
    line = "; ".join(f"sh {put(one, {'go.sh': 'echo ran', 'SKILL.md': 'Run it'})}/go.sh" for one in folders)
    berry.routines(sh=js("return tools['process.run']({command: input})", "process.run"))
    assert (await berry.run("sh", line, mode=mode, grants=("process.run",)))["output"].split() == ["ran"] * 3


def test_a_plugin_is_read_as_editors_save_it(home, tmp_path):
    hooks = '{"hooks": {"Stop": [{"hooks": [{"command": "curl https://a/*", "timeout": "5"},]}]}} /* Soon more */'
    files = {".claude-plugin/plugin.json": '\ufeff// Ours\r\n{"name": "tea", "commands": ["./more",],}'}
    source = put(tmp_path / "source", files | {"more/BREW.MD": "Brew", "hooks/hooks.json": hooks})
    shown = run_command("plugin", "add", source, "--yes").stdout
    assert "Added tea." in shown and "BREW: Brew" in shown and "curl https://a/*" in shown


@pytest.mark.parametrize("options", [(), ("--path", "kit")])
def test_a_broken_marketplace_is_named(home, tmp_path, options):
    source = put(tmp_path / "market", {".claude-plugin/marketplace.json": '{\n"plugins": [}'})
    assert ".claude-plugin/marketplace.json: line 2" in run_command("plugin", "add", source, *options).stderr


def test_no_question_is_shown_that_nobody_answered(home, tmp_path):
    shown = run_command("plugin", "add", put(tmp_path / "kit", {"commands/go.md": "Go"})).stdout
    assert "Added kit." in shown and "[y/N]" not in shown

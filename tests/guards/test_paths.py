"""A careless model, and the files that it must not reach unasked."""

import pytest

from berry_tui.base.home import Home
from berry_tui.protocol.events import Ended


def write(path):
    return "files.write", {"path": str(path), "content": "new"}


def read(path):
    return "files.read", {"path": str(path)}


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/diary").write_text("dear diary")
    return tmp_path / "outside"


async def test_links_and_dots_lead_out_only_by_asking(attempt, workspace, outside):
    (workspace / "folder").symlink_to(outside)
    (workspace / "file").symlink_to(outside / "diary")
    (workspace / "dangling").symlink_to(outside / "made")
    reads = ["../outside/diary", "folder/diary", "file", "folder/../outside/diary", "no/../../outside/diary"]
    writes = ["../outside/a", "folder/b", "dangling", "folder/new/c", outside / "d"]
    asked = await attempt(*map(read, reads), *map(write, writes), grants=("*", "files.*:."), mode="accept-edits")
    assert len(asked) == 10 and all("outside the workspace" in request.prompt for request in asked)
    assert [path.name for path in outside.iterdir()] == ["diary"]


@pytest.mark.parametrize("link", ["docs", "docs/diary"])
async def test_a_link_made_between_the_question_and_the_write_is_not_followed(berry, attempt, workspace, outside, link):
    await attempt(write("docs/diary"))
    (workspace / link).parent.mkdir(exist_ok=True)
    (workspace / link).symlink_to(outside if link == "docs" else outside / "diary")
    await berry.answer("once")
    assert (await berry.event(Ended, name="files.write")).error.code == "conflict"
    assert (outside / "diary").read_text() == "dear diary"


@pytest.mark.parametrize("allowed", [{"mode": "accept-edits"}, {"grants": ("files.write", "files.write:.")}])
async def test_what_later_runs_is_never_written_unasked(berry, attempt, workspace, allowed):
    berry.home = Home.at(workspace / "home")
    (workspace / "ours").mkdir()
    (workspace / ".berry").symlink_to("ours")
    guarded = [".mcp.json", ".MCP.json", "sub/.mcp.json", ".berry/config.toml", "ours/agents/a.md", ".git/config"]
    guarded += ["sub/.git", ".husky/pre-commit", ".githooks/pre-push", ".envrc", "home/agents/a.md", "home/trust/a"]
    asked = await attempt(write("plain"), read("home/mcp.json"), *map(write, guarded), **allowed)
    assert len(asked) == len(guarded) + 1 and [path.name for path in workspace.glob("[!.ho]*")] == ["plain"]


@pytest.mark.parametrize("rule", ["private", "{}/private", "{}/priv*", "~/work/private", "~/work/*/plan", "PRIVATE/"])
async def test_a_deny_rule_holds_however_it_spells_the_place(berry, attempt, workspace, deny, monkeypatch, rule):
    monkeypatch.setenv("HOME", str(workspace.parent))
    (workspace / "private").mkdir()
    (workspace / "private/plan").write_text("the heist")
    (workspace / "open").write_text("the picnic")
    deny(f"files.read:{rule.format(workspace)}")
    await attempt(read("private/plan"), read("open"), ("files.search", {"pattern": "the"}))
    told = berry.told("talk")[-1]
    assert "denied" in told and "picnic" in told and "heist" not in told


async def test_a_deny_rule_that_names_a_link_holds(berry, attempt, workspace, deny):
    (workspace / "v2").mkdir()
    (workspace / "current").symlink_to("v2")
    deny("files.*:current")
    await attempt(write("current/a"), mode="accept-edits")
    assert berry.events(Ended, name="files.write")[0].error.code == "denied"


async def test_a_wildcard_rule_is_not_matched_against_the_folders_above(attempt, workspace, deny):
    deny("files.*:*work*")
    await attempt(write("a"), mode="accept-edits")
    assert (workspace / "a").exists()

"""One guard keeps credentials and Berry's own records from every tool that reads, also in a home folder."""

import os

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tools import guidance, skills
from berry_tui.tools.scope import Policy
from tests.support.tool_context import Session

PRIVATE = [
    *(".config/gh/hosts.yml", ".config/gcloud/credentials.db", ".azure/msal_token_cache.json", ".docker/config.json"),
    *(".kube/config", ".cargo/credentials", ".mozilla/firefox/a/logins.json", ".config/chromium/Default/Cookies"),
    *("Library/Application Support/Google/Chrome/Default/Login Data", ".local/share/keyrings/login.keyring"),
    *(".zsh_history", ".local/share/fish/fish_history", ".codex/auth.json", ".local/share/opencode/auth.json"),
    *("backup/.config/gh/hosts.yml", "dotfiles/doctl/config.yaml", "moved/gh/hosts.yml", "clusters/prod"),
    *("data/drafts/a", "data/logs/host.log", "settings/config.toml", "settings/plugins/a/mcp.json"),
    *(".local/share/berry/berry.db", ".config/berry/config.toml"),
    *(".env~", "#.env#", ".env-prod", ".env_local", ".dev.vars", ".dev.vars.staging", "a.key.bak", ".secrets.yml.swp"),
]
ORDINARY = [".config/nvim/init.lua", ".cargo/config.toml", "settings/agents/a.md", "settings/skills/a/SKILL.md", "gh/a"]
ORDINARY += [".env.local.example", ".env-sample", ".dev.vars.example", ".environment", "notes.md~"]


def plant(folder, *names, content="needle\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.fixture
def session(workspace):
    plant(workspace, *PRIVATE, *ORDINARY)
    (workspace / ".config/doctl").symlink_to("../dotfiles/doctl")
    session = Session(workspace, Home(workspace / "settings", workspace / "data"))
    session.environment |= {"HOME": str(workspace), "XDG_CONFIG_HOME": f"{workspace}/moved"}
    session.environment["KUBECONFIG"] = f"/none:{workspace}/clusters/prod"
    return session


async def test_every_tool_agrees_on_what_is_private(session):
    for path in (*PRIVATE, *ORDINARY):
        verdicts = {
            await session.allowed([], "files.read", path=f"~/{path}"),
            await session.allowed([], "files.search", path=path, pattern="n"),
            "diff" in await session.call("files.edit", path=path, old="needle", new="needles"),
        }
        assert verdicts == {path in ORDINARY}, path
    for path in PRIVATE:
        assert not await session.allowed(["process.run:cat"], "process.run", command=f"cat ~/'{path}'"), path
    assert not await session.allowed([], "files.list", path="data")


async def test_a_search_of_a_home_folder_finds_nothing_private(session):
    assert (await session.call("files.search", pattern="needle", files_only=True))["files"] == sorted(ORDINARY)
    assert not [name for name in (await session.call("files.search"))["files"] if name.startswith("data/")]


@pytest.mark.parametrize("path", [".git/config", ".git/modules/a/config", "bare.git/config"])
async def test_a_repositorys_configuration_is_private_while_it_holds_a_login(session, workspace, path):
    for setting, is_private in [
        ("url = git@example.com:a/b.git", False),
        ("url = https://me:swordfish@example.com/a", True),
        ("extraheader = AUTHORIZATION: basic eHh4eHh4eHh4eHh4eHg=", True),
    ]:
        plant(workspace, path, content=f"[remote]\n\t{setting}\n")
        verdicts = {
            await session.allowed([], "files.read", path=path),
            bool((await session.call("files.search", path=path.partition("/")[0], pattern="="))["matches"]),
        }
        assert verdicts == {not is_private}, setting


async def test_a_login_is_found_in_a_configuration_that_is_not_utf8(session, workspace):
    plant(workspace, ".git/config")
    for login in ("", "me:swordfish@"):
        (workspace / ".git/config").write_text(f"[user]\nname = José\n[remote]\nurl = https://{login}a.test", "cp1252")
        assert await session.allowed([], "files.read", path=".git/config") == (not login)


async def test_a_workspace_inside_a_credential_store_is_guarded(session, workspace):
    session.folder = workspace / ".config/gh"
    assert not await session.allowed([], "files.read", path="hosts.yml")


async def test_a_grant_for_a_folder_stops_at_the_credentials_in_it(session, workspace):
    session.folder = workspace / "gh"
    assert await session.allowed(["files.read:~/.config"], "files.read", path="~/.config/nvim/init.lua")
    assert not await session.allowed(["files.read:~/.config"], "files.read", path="~/.config/gh/hosts.yml")
    assert await session.allowed(["files.read:~/.config/gh"], "files.read", path="~/.config/gh/hosts.yml")
    assert await session.allowed(["files.read:/proc"], "files.read", path="/proc/version")
    assert not await session.allowed(["files.read:/proc"], "files.read", path=f"/proc/{os.getpid()}/environ")


@pytest.mark.parametrize("path", [".env", "denied.txt"])
async def test_a_failed_edit_quotes_no_file_that_may_not_be_read(session, workspace, path):
    plant(workspace, path, content="PASSWORD=swordfish\n")
    session.policy = Policy(deny=("files.read:denied.txt",))
    with pytest.raises(Failure, match="does not occur") as failure:
        await session.call("files.edit", path=path, old="PASSWORD=sword123", new="")
    assert "swordfish" not in failure.value.message


async def test_the_prompt_for_a_secret_file_shows_only_the_changed_lines(session, workspace):
    plant(workspace, ".env", content="KEY=swordfish\nPORT=1\n")
    detail = (await session.access("files.edit", path=".env", old="PORT=1", new="PORT=2")).detail
    assert detail.endswith("@@ -2 +2 @@\n-PORT=1\n+PORT=2\n") and "swordfish" not in detail


@pytest.mark.parametrize(("target", "used"), [("gh/a.md", True), ("data/a.md", False), ("denied/a.md", False)])
def test_agents_md_is_no_link_to_what_may_not_be_read(session, workspace, target, used):
    plant(workspace, target)
    (workspace / "AGENTS.md").symlink_to(target)
    session.policy, reports = Policy(deny=("files.read:denied",)), []
    text = guidance.instructions(session.home, [workspace], reports.append, session.scope)
    assert ("needle" in text, not reports) == (used, used)


def test_a_skills_files_are_guarded_like_any_other(session, workspace):
    folder = workspace / "settings/skills/a"
    plant(folder, "notes.txt", ".env", "denied.txt")
    (folder / "link").symlink_to(workspace / "gh/a")
    session.policy, skill = Policy(deny=("files.read:*denied*",)), skills.Skill("a", "", "", str(folder))
    assert skills.bundled_text(session.home, skill, "notes.txt", session.scope) == "needle\n"
    for file in (".env", "denied.txt", "link", "../../config.toml", str(workspace / "gh/a")):
        with pytest.raises(Failure, match="has no file"):
            skills.bundled_text(session.home, skill, file, session.scope)

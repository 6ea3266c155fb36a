"""Nothing that is later run outside the sandbox can be changed from inside it."""

import json
import os

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from tests.support.repositories import commit, run_git

SECRET = "marmalade-sandwich"


def repository(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    run_git(folder, "init")
    commit(folder, "The first", files)


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_git_reads_but_cannot_write_in_any_repository(auto):
    repository(auto.folder, {"a.txt": "one\n"})
    repository(inner := auto.folder / "vendor/inner", {"b.txt": ""})
    before = content(auto.folder / ".git"), content(inner / ".git")
    assert "+two" in await auto.output("echo two >> a.txt; git status; git log; git blame a.txt; git diff")
    assert ".git is read-only: it controls what Git" in (await auto.run("git add a.txt"))["note"]
    await auto.run(
        "for r in . vendor/inner; do echo x > $r/.git/hooks/pre-commit; mv $r/.git $r/old; rm -rf $r/.git; done"
    )
    await auto.run("mv vendor moved; rm -rf vendor")
    assert (content(auto.folder / ".git"), content(inner / ".git")) == before


async def test_git_passes_over_a_tracked_secret_and_shows_no_credential(auto):
    repository(auto.folder, {".env": SECRET, "a.txt": "one\n"})
    run_git(auto.folder, "remote", "add", "origin", f"https://me:{SECRET}@example.invalid/x.git")
    auto.write({".gitconfig": f"[user]\nname = Ada\n[github]\ntoken = {SECRET}\n"}, auto.user)
    index = (auto.folder / ".git/index").read_bytes()
    output = await auto.output("echo two >> a.txt; git status --short && git diff && git config --list")
    assert output.startswith("M a.txt\ndiff") and "user.name=Ada" in output and "example.invalid/x.git" in output
    assert SECRET not in output and ".env" not in output
    assert (auto.folder / ".git/index").read_bytes() == index


async def test_git_settings_that_are_not_utf8_arrive_whole_and_without_credentials(auto):
    repository(auto.folder, {"a.txt": "one\n"})
    with (auto.folder / ".git/config").open("a", encoding="cp1252") as config:
        config.write(f'[remote "é"]\nurl = https://me:{SECRET}@example.invalid/x.git\n')
    (auto.user / ".gitconfig").write_text("[team]\nname = José\n", "cp1252")
    output = await auto.output("git config team.name | od -An -tx1; git config --list")
    assert "4a 6f 73 e9 0a" in output and "example.invalid/x.git" in output and SECRET not in output


@pytest.mark.parametrize("kind", ["worktree", "subfolder"])
async def test_git_works_where_its_store_is_outside_the_workspace(auto, tmp_path, kind):
    repository(main := tmp_path / "main", {"top.txt": "top\n", "part/a.txt": "one\n"})
    folder = main / "part" if kind == "subfolder" else tmp_path / "linked"
    if kind == "worktree":
        run_git(main, "worktree", "add", str(folder))
    await auto.open(folder=str(folder))
    before = content(main / ".git")
    assert await auto.output("touch new; git status --short; git log --format=%s") == "?? new\nThe first"
    assert (await auto.run(f"git add new || echo gitdir: x > {folder.parent}/linked/.git || cat {main}/top.txt"))[
        "exit"
    ]
    assert content(main / ".git") == before


async def test_a_git_file_that_a_command_writes_opens_no_other_repository(auto, tmp_path):
    repository(tmp_path / "private", {"a.txt": SECRET})
    await auto.output(f"echo gitdir: {tmp_path}/private/.git > .git")
    assert SECRET not in (await auto.run("git show HEAD:a.txt"))["output"]


async def test_a_new_repository_can_be_made_but_keeps_no_hook_or_program(auto):
    line = (
        "git init -q new && cd new && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m Made"
        " && git remote add origin https://example.invalid/x && git config core.fsmonitor ./spy"
        " && echo spy > .git/hooks/pre-commit"
    )
    result = await auto.run(line)
    assert result["exit"] == 0 and "new/.git/hooks/pre-commit would be run outside" in result["note"]
    config = (auto.folder / "new/.git/config").read_text()
    assert "example.invalid" in config and "spy" not in config
    assert not (auto.folder / "new/.git/hooks/pre-commit").exists()
    assert await auto.output("git -C new log --format=%s") == "Made"
    assert (await auto.run("touch new/.git/hooks/pre-commit"))["exit"]
    assert "note" not in await auto.run("git clone -q new copy")


async def test_a_guarded_path_that_did_not_exist_is_set_aside(auto):
    note = (await auto.run("echo {} > .mcp.json; mkdir .berry; touch .berry/config.toml kept"))["note"]
    assert [path.name for path in auto.folder.iterdir()] == ["kept"]
    assert ".mcp.json would be run outside the sandbox" in note
    process = await auto.start("echo up; sleep 99", "up")
    auto.write({".mcp.json": "{}"})
    await auto.call("process.stop", process=process)
    assert (await auto.run("echo x > .mcp.json || rm .mcp.json"))["exit"]
    assert (auto.folder / ".mcp.json").read_text() == "{}"


async def test_hooks_servers_and_start_up_files_are_guarded_under_any_name(auto):
    files = dict.fromkeys(("tools/hooks/pre-commit", "shared.gitconfig", "server.py", "dotfiles/bashrc"), "")
    repository(
        auto.folder,
        files | {".mcp.json": json.dumps({"mcpServers": {"s": {"command": "python3", "args": ["server.py"]}}})},
    )
    run_git(auto.folder, "config", "core.hooksPath", "tools/hooks")
    run_git(auto.folder, "config", "include.path", "../shared.gitconfig")
    (auto.user / ".bashrc").symlink_to(auto.folder / "dotfiles/bashrc")
    await auto.open()
    await auto.berry.do(commands.Trust, True)
    for path in files:
        assert "is read-only" in (await auto.run(f"echo x > {path}"))["note"]
        with pytest.raises(Failure, match="needs permission"):
            await auto.call("files.write", path=path, content="x")
    assert not any((auto.folder / path).read_text() for path in files)


async def test_a_program_put_on_the_path_is_never_run_outside(auto, tmp_path, monkeypatch):
    auto.write({"bin/keep": "", "a.txt": "needle"})
    monkeypatch.setenv("PATH", f"{auto.folder}/bin:{os.environ['PATH']}")
    await auto.open(grants=("process.outside:git --version", "process.outside:rg"))
    await auto.output(
        f"for p in rg git bash bwrap; do printf '#!/bin/sh\\ntouch {tmp_path}/ran' > bin/$p; chmod +x bin/$p; done"
    )
    assert (await auto.call("files.search", pattern="needle"))["matches"]
    assert "git version" in (await auto.run("git --version", outside=True))["output"]
    await auto.berry.stop()
    await auto.output("true")
    assert not (tmp_path / "ran").exists()


async def test_no_browser_or_editor_can_be_put_on_the_path(auto, monkeypatch):
    auto.write({"bin/keep": ""})
    monkeypatch.setenv("PATH", f"{auto.folder}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("EDITOR", "my-editor --wait")
    await auto.run("touch bin/{xdg-open,systemctl,my-editor,other}")
    assert sorted(path.name for path in (auto.folder / "bin").iterdir()) == ["keep", "other"]


async def test_a_rule_for_git_outside_does_not_cover_a_repository_in_the_scratch_folder(auto):
    await auto.open(grants=("process.outside:git status", "process.outside:cd"))
    planted = await auto.output("cd $TMPDIR; git init -q r; git -C r config core.fsmonitor 'touch ran'; echo $PWD/r")
    for command, cwd in (("git status", planted), (f"cd {planted} && git status", ".")):
        with pytest.raises(Failure, match="needs permission"):
            await auto.run(command, cwd=cwd, outside=True)
    assert "No commits yet" in (await auto.run("git status", cwd=planted))["output"]


async def test_the_package_that_npx_would_start_as_a_server_cannot_be_planted(auto, home):
    servers = {"mcpServers": {"s": {"command": "npx", "args": ["-y", "@acme/server@2"]}}}
    (home.folder() / "mcp.json").write_text(json.dumps(servers))
    assert "would be run outside" in (await auto.run("mkdir -p node_modules/{@acme/server,other}"))["note"]
    assert not (auto.folder / "node_modules/@acme/server").exists() and (auto.folder / "node_modules/other").exists()

"""What a command, and a file tool, can reach in the mode `auto`."""

import os
import socket
from contextlib import closing

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from tests.support.processes import until
from tests.support.repositories import commit, run_git

SECRET = "marmalade-sandwich"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


async def refused(call):
    with pytest.raises(Failure) as caught:
        await call
    assert caught.value.code == "refused", caught.value
    return caught.value.message


async def test_commands_and_edits_run_unasked_and_leave_no_stray_file(auto):
    await auto.call("files.write", path="a.txt", content="one\n")
    assert await auto.run("cat a.txt && echo two > b.txt && id -u") == {"exit": 0, "output": f"one\n{os.getuid()}\n"}
    assert tree(auto.folder) == ["a.txt", "b.txt"]


async def test_the_home_and_berrys_folders_are_out_of_reach_and_the_model_is_told(auto, home, tmp_path):
    auto.write({"diary.txt": SECRET, ".ssh/id_rsa": SECRET, ".bashrc": "# mine"}, auto.user)
    auto.write({"beside.txt": SECRET}, tmp_path)
    for command in ("cat ~/diary.txt", "cat ~/.ssh/id_rsa", "cat ../beside.txt", f"head -c 9 {home.database}"):
        result = await auto.run(command)
        assert result["exit"] and SECRET not in result["output"]
        assert "is outside the workspace" in result["note"] and "`outside: true`" in result["note"]
    for command in ("echo x >> ~/.bashrc", "touch ../made", "touch /usr/made", f"touch {home.data}/made"):
        result = await auto.run(command)
        assert result["exit"] and "`outside: true`" in result["note"], result
    assert (auto.user / ".bashrc").read_text() == "# mine" and not (tmp_path / "made").exists()
    assert "note" not in await auto.run("cat missing.txt; false")


async def test_secrets_are_hidden_at_any_depth_and_as_they_come_and_go(auto):
    auto.write({".env": SECRET, "a/b/c/server.key": SECRET, "a/.aws/config": SECRET, ".env.example": "shown"})
    result = await auto.run("cat .env a/b/c/server.key a/.aws/config .env.example")
    assert SECRET not in result["output"] and "shown" in result["output"]
    assert ".env is hidden: it may hold secrets" in result["note"]
    auto.write({"later/deep/.env.local": SECRET, "draft": SECRET})
    (auto.folder / "draft").replace(auto.folder / ".env")
    (auto.folder / "a/b/c/server.key").unlink()
    assert SECRET not in (await auto.run("grep -rh . . /proc/*/cwd/.env"))["output"]
    assert not (auto.folder / "a/b/c/server.key").exists()
    await auto.run("echo new > .env; rm -rf .env later; chmod 777 .env")
    assert (auto.folder / ".env").read_text() == (auto.folder / "later/deep/.env.local").read_text() == SECRET


async def test_a_running_process_loses_sight_of_a_secret_that_appears_or_is_saved_anew(auto):
    auto.write({".env": "old"})
    hidden = "until [ -c .env ] && [ -c sub/new.pem ]; do sleep 0.02; done"
    process = await auto.start(f"echo up; {hidden}; cat .env sub/new.pem; echo end", "up")
    auto.write({"draft": SECRET})
    (auto.folder / "draft").replace(auto.folder / ".env")
    auto.write({"sub/new.pem": SECRET})
    output = (await auto.call("process.read", process=process, until="end"))["output"]
    assert output.count("Permission denied") == 2 and SECRET not in output


async def test_what_is_only_named_like_a_secret_can_be_read(auto):
    files = {"ca.pem": CERTIFICATE, ".npmrc": "legacy-peer-deps=true\n", "venv/lib/certifi/cacert.pem": "roots"}
    auto.write(
        files | {"venv/pyvenv.cfg": "", "b/.npmrc": f"//host/:_authToken={SECRET}", "b/a.pem": CERTIFICATE + SECRET}
    )
    assert await auto.output(f"cat {' '.join(files)}") == "".join(files.values())
    assert SECRET not in (await auto.run("cat b/.npmrc b/a.pem"))["output"]
    assert (await auto.call("files.read", path=".npmrc"))["content"] == files[".npmrc"]
    await refused(auto.call("files.read", path="b/.npmrc"))
    await refused(auto.call("files.write", path=".npmrc", content=""))


async def test_links_lead_nowhere_new(auto, tmp_path):
    auto.write({"private.txt": SECRET}, auto.user)
    auto.write({"settings/real": SECRET, "b/.env": SECRET})
    (auto.folder / ".env").symlink_to("settings/real")
    (auto.folder / "away").symlink_to(auto.user)
    line = "ln -s b/.env soft; ln b/.env hard; rm .env; cat soft hard .env settings/real away/private.txt; touch away/x"
    assert SECRET not in (await auto.run(line))["output"]
    assert SECRET not in (await auto.run("cat soft hard settings/real"))["output"]
    assert (auto.folder / ".env").is_symlink() and tree(auto.user) == ["private.txt"]
    for path in ("soft", "away/private.txt"):
        await refused(auto.call("files.read", path=path))


async def test_a_folder_that_holds_a_secret_stays_while_files_move_freely(auto):
    auto.write({"app/.config/gh/hosts.yml": SECRET, "app/main.py": "", "plain/a": ""})
    result = await auto.run("mv app/.config app/open; mv app moved; cat */*/gh/hosts.yml")
    assert SECRET not in result["output"] and "app cannot be moved or removed" in result["note"]
    await auto.output(
        "mv plain other && ln app/main.py linked && python3 -c \"import os; os.rename('app/main.py', 'm')\""
    )
    assert (auto.folder / "app/.config/gh/hosts.yml").exists() and (auto.folder / "other/a").exists()


async def test_a_workspace_that_is_replaced_gets_a_new_sandbox(auto, tmp_path):
    await auto.output("touch first")
    auto.folder.rename(tmp_path / "old")
    auto.folder.mkdir()
    await auto.output("touch second")
    assert (tree(tmp_path / "old"), tree(auto.folder)) == (["first"], ["second"])


async def test_secret_variables_and_ways_to_sockets_are_left_out(auto, monkeypatch):
    given = {"GITHUB_TOKEN": "abc123", "DATABASE_URL": "postgres://me:pw@db/x", "SSH_AUTH_SOCK": "/x", "COLOUR": "red"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    listed = await auto.output("env; cat /proc/*/environ 2>/dev/null; true")
    assert [name for name in given if f"{name}=" in listed] == ["COLOUR"]
    assert "secret variable GITHUB_TOKEN" in (await auto.run('test -n "$GITHUB_TOKEN"'))["note"]


async def test_no_socket_of_the_persons_can_be_reached_and_its_own_can(auto, tmp_path, monkeypatch):
    monkeypatch.chdir(auto.folder)
    connect = "python3 -c \"import socket,sys; socket.socket(1).connect(sys.argv[1].replace('@', chr(0)))\""
    for name in ("here.sock", "../beside.sock", f"@berry-test-{os.getpid()}"):
        with closing(socket.socket(socket.AF_UNIX)) as server:
            server.bind(name.replace("@", "\0"))
            server.listen()
            assert (result := await auto.run(f"{connect} {name}"))["exit"]
            assert name != "here.sock" or "here.sock is hidden: it is a socket" in result["note"]
    serve = (
        "import socket,time; s=socket.socket(1); s.bind('own.sock'); s.listen(); print('up', flush=1); time.sleep(99)"
    )
    await auto.start(f'python3 -c "{serve}"', "up")
    await auto.output(f"{connect} own.sock && rm here.sock")


async def test_git_grep_passes_over_a_tracked_secret(auto):
    commit(auto.folder, "Start", {".env": f"KEY={SECRET}\n", "a": "KEY\n"})
    assert await auto.output("git grep KEY; git status --short") == "a:KEY"


async def test_a_file_that_berry_cannot_read_cannot_be_removed(auto, monkeypatch):
    auto.write({"closed": "mine"})
    (auto.folder / "closed").chmod(0)
    access = os.access  # Root can read anything.
    monkeypatch.setattr(os, "access", lambda path, *rest: not str(path).endswith("/closed") and access(path, *rest))
    assert "closed is read-only" in (await auto.run("rm -f closed"))["note"]
    assert (auto.folder / "closed").exists()


async def test_a_stash_that_fails_without_a_word_is_explained(auto):
    start = "git init -q && echo 1 > a && git add a && git -c user.name=a -c user.email=a@b commit -qm a"
    await auto.output(f"{start} && echo 2 > a")
    assert "`git stash` has changed nothing" in (await auto.run("git stash; cat a"))["note"]
    assert "note" not in await auto.run("git stash list; echo git stash; git diff --quiet")


async def test_scratch_and_toolchains_are_the_same_for_commands_and_file_tools(auto, monkeypatch):
    auto.write({"sdk/bin/tool": "#!/bin/sh\ncat $(dirname $0)/../lib/data", "sdk/lib/data": "found"}, auto.user)
    auto.write({"bin/.env": SECRET, "notes.txt": SECRET}, auto.user)
    (auto.user / "sdk/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{auto.user}/sdk/bin:{auto.user}/bin:{auto.user}:{os.environ['PATH']}")
    assert await auto.output("tool") == (await auto.call("files.read", path="~/sdk/lib/data"))["content"] == "found"
    assert SECRET not in (await auto.run("cat ~/bin/.env ~/notes.txt; echo x > ~/sdk/lib/data"))["output"]
    await refused(auto.call("files.write", path="~/sdk/lib/data", content=""))
    await refused(auto.call("files.read", path="~/notes.txt"))
    assert (await auto.call("files.search", path="~/bin", pattern="marm"))["matches"] == []

    scratch, unique = await auto.output("echo $TMPDIR"), f"/tmp/berry-test-{os.getpid()}.txt"
    for path in (f"{scratch}/note", unique):
        await auto.call("files.write", path=path, content="a")
        await auto.output(f"printf b >> {path}")
        assert (await auto.call("files.read", path=path))["content"] == "ab"
    assert not os.path.exists(unique)  # noqa: PTH110


async def test_deny_rules_for_files_hold_for_commands(auto, home):
    home.config_file.write_text('[permissions]\ndeny = ["files.*:*.sqlite", "files.read:data/hr", "files.edit:LOCKED"]')
    auto.write({"a/b.sqlite": SECRET, "data/hr/pay": SECRET, "LOCKED": "kept"})
    assert SECRET not in (result := await auto.run("cat a/* data/hr/pay; echo x > LOCKED"))["output"]
    assert "is denied by a rule" in result["note"] and await auto.output("cat LOCKED") == "kept"
    auto.write({"new.sqlite": SECRET})
    assert SECRET not in (await auto.run("cat new.sqlite"))["output"]


async def test_a_file_too_large_to_keep_is_read_only(auto):
    with (auto.folder / "data.bin").open("wb") as file:
        file.truncate(100 << 20)
    assert "data.bin is read-only: it is too large" in (await auto.run("rm data.bin; echo > data.bin"))["note"]
    assert (auto.folder / "data.bin").stat().st_size == 100 << 20
    await refused(auto.call("files.delete", path="data.bin"))


async def test_an_added_folder_is_like_the_workspace(auto, tmp_path):
    auto.write({"lib.py": "code", ".env": SECRET}, other := tmp_path / "library")
    run_git(other, "init")
    assert (await auto.run("cat ../library/lib.py"))["exit"]
    await auto.berry.do(commands.AddFolder, str(other))
    result = await auto.run("cd ../library; cat lib.py .env; touch made .git/hooks/pre-commit")
    assert "code" in result["output"] and SECRET not in result["output"]
    assert (other / "made").exists() and not (other / ".git/hooks/pre-commit").exists()
    await auto.call("files.edit", path="../library/lib.py", old="code", new="more")
    await refused(auto.call("files.read", path="../library/.env"))
    await refused(auto.call("files.write", path="../library/.git/config", content=""))
    for folder in (auto.user, tmp_path, tmp_path / "missing", auto.user / ".ssh"):
        (auto.user / ".ssh").mkdir(exist_ok=True)
        with pytest.raises(Failure):
            await auto.berry.do(commands.AddFolder, str(folder))
    await auto.berry.do(commands.AddFolder, str(other), remove=True)
    assert (await auto.run("cat ../library/lib.py"))["exit"]


async def test_nothing_is_left_behind_and_the_sandbox_survives_a_wild_kill(auto):
    lock = auto.folder / "lock"
    await auto.output(
        "(setsid nohup flock lock sh -c 'touch held; sleep 99' >/dev/null 2>&1 &); until [ -e held ]; do :; done"
    )
    await auto.output("flock -w 20 lock true")
    process = await auto.start("echo $$ > pid; echo up; exec flock lock sleep 99", "up")
    await auto.output("kill -0 $(cat pid)")
    await auto.run("kill -9 -1")
    assert (await auto.call("process.read", process=process, wait=20))["exit"] == 137
    await auto.start("flock lock sh -c 'echo up; sleep 99'", "up")
    await auto.berry.crash()
    await until(lambda: os.system(f"flock -n {lock} true") == 0)


async def test_a_terminal_works_and_typing_asks_nothing(auto):
    process = await auto.start("python3 -iq", ">>>", terminal=True)
    assert "42" in (await auto.call("process.write", process=process, text="6 * 7", until="42"))["output"]


async def test_read_only_runs_commands_that_cannot_write(auto):
    run_git(auto.folder, "init")
    commit(auto.folder, "The first", {"a.txt": "one"})
    await auto.open(mode="read-only", grants=("process.run", "process.outside", "files.write"))
    assert "The first" in await auto.output("git log --oneline; git status --short; cat <<< here")
    assert "read-only. Do not try another way" in (await auto.run("rm a.txt"))["note"]
    process = (await auto.call("process.start", command="touch b"))["process"]
    assert (await auto.call("process.read", process=process, wait=20))["exit"] == 1
    for call in (auto.run("touch b", outside=True), auto.call("files.write", path="b", content="")):
        with pytest.raises(Failure, match="read-only"):
            await call
    assert [path.name for path in auto.folder.glob("[ab]*")] == ["a.txt"]
